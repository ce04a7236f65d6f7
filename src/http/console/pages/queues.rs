//! All queues at a glance, and creating and deleting one.

use axum::{Extension, extract::Path, response::IntoResponse};
use futures_util::{StreamExt, TryStreamExt, stream};
use maud::{Markup, html};
use tonic::{Code, Status};

use super::{overview, rules};
use crate::{
    client::Client,
    domain::Permission,
    http::console::{
        Answer, Visit, charts, form::Form, layout::Page, paths, search::Search, session::done, show,
    },
    proto::{DeleteQueueRequest, ListQueuesRequest, Queue, QueueStats},
    ui::{queues, rules::flag_for},
};

const PAGE_SIZE: i32 = 50;
/// Few, so that a page leaves the store's other readers room.
const CALLS_AT_ONCE: usize = 2;
const TREND: prost_types::Duration = prost_types::Duration { seconds: 3600, nanos: 0 };
const FIGURES: [&str; 6] =
    ["Queued", "Processing", "On hold", "Processed", "Error", "Longest wait"];
const FIRST_RULES: [&str; 4] = ["description", "unique-references", "sla", "max-retries"];

pub async fn list(Extension(visit): Extension<Visit>, form: Form) -> Answer<Page> {
    let request = ListQueuesRequest { page_size: PAGE_SIZE, page_token: form.get("page").into() };
    let page = visit.client.queues().list_queues(request).await?.into_inner();
    let rows = stream::iter(page.queues).map(|queue| row(visit.client.clone(), queue));
    let rows: Vec<_> = rows.buffered(CALLS_AT_ONCE).try_collect().await?;
    let content = html! {
        .heading {
            h1 { "Queues" }
            @if visit.may(Permission::ManageQueues) {
                .buttons { a.button.primary href="/new-queue" { "New queue" } }
            }
        }
        #queues.card data-live {
            @if rows.is_empty() && !form.has("page") { (beginning(&visit)) } @else {
                table.queues {
                    thead { tr {
                        th { "Queue" } th { "Attention" }
                        @for name in FIGURES {
                            th.number { (name) }
                        }
                        th { "Last hour" }
                    } }
                    tbody { @for row in rows { (row) } }
                }
            }
            @if form.has("page") || !page.next_page_token.is_empty() {
                nav.pages aria-label="Pages" {
                    @if form.has("page") { a href="/" { "First page" } }
                    @if !page.next_page_token.is_empty() {
                        a href=(paths::with_query("/", &[("page", &page.next_page_token)])) {
                            "Next"
                        }
                    }
                }
            }
        }
    };
    Ok(Page::new("Queues", content).live())
}

async fn row(client: Client, queue: Queue) -> Result<Markup, Status> {
    match queues::stats(&client, &queue.id, Some(TREND)).await {
        // It was deleted meanwhile.
        Err(status) if status.code() == Code::NotFound => Ok(html! {}),
        stats => Ok(cells(&queue, &stats?)),
    }
}

fn cells(queue: &Queue, stats: &QueueStats) -> Markup {
    let search = Search { queue, form: &Form::default() };
    html! {
        tr id={ "queue-" (queue.id) } data-row {
            th scope="row" {
                a href=(paths::queue(queue)) { (queue.name) }
                p.quiet { (show::shortened(&queue.description, 90)) }
            }
            td.attention {
                (show::holdups(queue, stats))
                @for (class, text, count, link) in overview::deadlines(&search, stats) {
                    @if count > 0 {
                        @let text = format!("{} {}", show::count(count), text.to_lowercase());
                        a href=(link) {
                            (show::badge(class, &text))
                        } " "
                    }
                }
            }
            @for (state, count) in overview::states(stats) {
                td.number.(state) data-label=(show::label(state)) {
                    @if count == 0 { span.quiet { "0" } } @else {
                        a href=(search.only(&[("state", state)])) { (show::count(count)) }
                    }
                }
            }
            td.number data-label="Longest wait" {
                @if let Some(wait) = show::longest_wait(stats) { (wait) } @else {
                    span.quiet { "–" }
                }
            }
            td { (charts::trend(&stats.activity)) }
        }
    }
}

fn beginning(visit: &Visit) -> Markup {
    html! {
        .beginning {
            h2 { "There is no queue yet" }
            @if visit.may(Permission::ManageQueues) {
                ol {
                    li {
                        a href="/new-queue" {
                            "Create a queue"
                        } " for one kind of work, such as invoices to post."
                    }
                    li { "Upload a spreadsheet to it. Each row becomes an item." }
                    li {
                        "Start a worker. Any program will do: it gets an item as JSON, "
                        "and what it prints is the output."
                        pre { "workqueue work Invoices -- ./post-invoice" }
                    }
                }
            } @else {
                p { "Or none that your key may see. Someone with an admin's key can create one." }
            }
        }
    }
}

pub async fn new(Extension(visit): Extension<Visit>) -> Answer<Page> {
    visit.require(Permission::ManageQueues)?;
    Ok(new_page(&Form::default()))
}

fn new_page(form: &Form) -> Page {
    let content = html! {
        form.card.stack method="post" action="/new-queue" {
            (form.alert())
            (form.field("name", "Name").hint("It cannot be changed later. Every rule can.").text())
            @for flag in FIRST_RULES { (rules::field(form, flag)) }
            .buttons { button.primary { "Create queue" } a href="/" { "Go back" } }
        }
    };
    Page::narrow("New queue", content).status(form.status())
}

pub async fn create(Extension(visit): Extension<Visit>, mut form: Form) -> Answer {
    let rules = rules::read(&mut form, &FIRST_RULES).to_queue().map_err(anyhow::Error::from)?;
    if form.is_sound() {
        let name = form.get("name").trim().to_owned();
        match queues::create(&visit.client, Queue { name, ..rules }).await {
            Ok(queue) => return Ok(done(&paths::queue(&queue), "Created the queue.")),
            Err(status) => form.refuse_as(status, |path| {
                if path == "queue.name" { Some("name") } else { flag_for(path) }
            }),
        }
    }
    Ok(new_page(&form).into_response())
}

pub async fn ask_to_delete(Extension(visit): Extension<Visit>, Path(name): Path<String>) -> Answer {
    visit.require(Permission::ManageQueues)?;
    delete_page(&visit, &queues::get(&visit.client, &name).await?, &Form::default()).await
}

async fn delete_page(visit: &Visit, queue: &Queue, form: &Form) -> Answer {
    let counts = queues::stats(&visit.client, &queue.id, None).await?.counts.unwrap_or_default();
    let items = show::items(queues::by_state(&counts).iter().sum());
    let content = html! {
        // By id, so that a new queue of the same name is left alone.
        form.card.stack method="post" action={ "/queues/" (queue.id) "/delete" } {
            p {
                "This deletes " b {
                    bdi { (queue.name) }
                } ", with its " (items) " and their history. It cannot be undone."
            }
            (form.field("name", "Type the queue's name to confirm").text())
            .buttons { button.danger { "Delete queue" } a href=(paths::queue(queue)) { "Go back" } }
        }
    };
    let page = Page::narrow("Delete this queue?", content).under_queue(queue);
    Ok(page.status(form.status()).into_response())
}

pub async fn delete(
    Extension(visit): Extension<Visit>,
    Path(name): Path<String>,
    mut form: Form,
) -> Answer {
    let queue = queues::get(&visit.client, &name).await?;
    if form.get("name").trim() != queue.name.trim() {
        form.refuse("name", "that is not its name");
        return delete_page(&visit, &queue, &form).await;
    }
    visit.client.queues().delete_queue(DeleteQueueRequest { queue: queue.id, force: true }).await?;
    Ok(done("/", format!("Deleted the queue {}.", queue.name)))
}
