//! One item: its payloads, its facts and its history.

use axum::{Extension, extract::Path};
use maud::{Markup, html};

use super::{act, correct, question, timeline};
use crate::{
    domain::Permission,
    http::console::{
        Answer, Visit, form::Form, layout::Page, paths, payload, search::Search, show,
    },
    proto::{Item, ItemState, Queue},
    ui::{format, items, queues, words::word},
};

pub async fn find(visit: &Visit, (queue, item): &(String, String)) -> Answer<(Queue, Item)> {
    let queue = queues::get(&visit.client, queue).await?;
    let item = items::find(&visit.client, &queue.id, item).await?;
    Ok((queue, item))
}

pub async fn show(
    Extension(visit): Extension<Visit>,
    Path(names): Path<(String, String)>,
) -> Answer<Page> {
    let (queue, item) = find(&visit, &names).await?;
    page(&visit, &queue, &item, None).await
}

/// `refused` is a correction that was not taken.
pub async fn page(
    visit: &Visit,
    queue: &Queue,
    item: &Item,
    refused: Option<Form>,
) -> Answer<Page> {
    let events = items::history(&visit.client, item, timeline::MAX_EVENTS).await?;
    let can_correct = item.state() == ItemState::Error && visit.may(Permission::ChangeItems);
    let form = refused.or_else(|| can_correct.then(|| correct::form(item)));
    // Someone who has just dealt with one error is likely to want the next.
    let errors = match visit.notice {
        Some(_) => {
            queues::stats(&visit.client, &queue.id, None).await?.counts.map_or(0, |it| it.error)
        }
        None => 0,
    };
    let results = [("Output", &item.output), ("Saved progress", &item.progress)];
    let content = html! {
        @if errors > 0 {
            p.onward {
                a href={ (paths::queue(queue)) "?state=error" } {
                    "Go to the " (show::items(errors)) " in error"
                }
            }
        }
        #heading data-live { (heading(visit, queue, item)) (failure(item)) }
        .columns {
            div {
                section #input.card data-live {
                    @match &form {
                        Some(form) => (correct::view(queue, item, form)),
                        None => {
                            h2 { "Input" }
                            @if item.input.is_empty() { p.quiet { "It has no input." } }
                            @else { (payload::view(&item.input)) }
                        },
                    }
                }
                #results data-live {
                    @for (name, text) in results {
                        @if !text.is_empty() {
                            section.card { h2 { (name) } (payload::view(text)) }
                        }
                    }
                    section.card { h2 { "History" } (timeline::view(&events, item, visit.zone())) }
                }
            }
            section #facts.card data-live { h2 { "Details" } (facts(visit, queue, item)) }
        }
    };
    let status = form.map(|form| form.status()).unwrap_or_default();
    Ok(Page::new(show::title(item), content).under_queue(queue).status(status).live())
}

fn heading(visit: &Visit, queue: &Queue, item: &Item) -> Markup {
    let (title, path) = (show::title(item), paths::item(queue, &item.id));
    // What is worth offering. The service has the last word, on the page that follows.
    let (deeds, can_edit): (&[&str], _) = match item.state() {
        ItemState::Queued => (&["hold", "complete", "cancel", "delete"], true),
        ItemState::OnHold => (&["resume", "complete", "cancel", "delete"], true),
        // Its Retry is with the input, so that no correction is left behind.
        ItemState::Error => (&["complete", "review", "delete"], true),
        ItemState::Processing => (&["hold", "cancel"], false),
        ItemState::Processed | ItemState::Unspecified => (&["retry", "delete"], false),
    };
    html! {
        .heading {
            div {
                .title { h1 { (title) } span #state { (show::state(item)) " " (show::sla(item)) } }
                @if item.name != title { p.quiet { (item.name) } }
            }
            @if visit.may(Permission::ChangeItems) {
                form.buttons method="post" action={ (paths::queue(queue)) "/act" } {
                    input type="hidden" name="id" value=(item.id);
                    input type="hidden" name=(question::title_of(&item.id)) value=(title);
                    input type="hidden" name="alone" value="true";
                    input type="hidden" name="back" value=(path);
                    (act::buttons(visit, deeds))
                    @if can_edit { a.button href={ (path) "/edit" } { "Edit" } }
                }
            }
        }
    }
}

fn failure(item: &Item) -> Markup {
    let failure = item.last_failure.as_ref().filter(|_| item.state() == ItemState::Error);
    html! {
        @if let Some(failure) = failure.filter(|it| !it.code.is_empty() || !it.message.is_empty()) {
            .alert { (timeline::failure(failure)) }
        }
    }
}

fn facts(visit: &Visit, queue: &Queue, item: &Item) -> Markup {
    let search = Search { queue, form: &Form::default() };
    let link = |name, value: &str| {
        html! {
            @if !value.is_empty() { a href=(search.only(&[(name, value)])) { bdi { (value) } } " " }
        }
    };
    let text = |text: &str| html! { (text) };
    let time = |time| text(&show::time(time, visit.zone()));
    let review =
        item.review.iter().flat_map(|it| [show::label(&word(it.status())), it.reviewer.clone()]);
    let facts = [
        ("Reference", link("reference", &item.reference)),
        ("Priority", text(&format::priority(item.priority))),
        ("Tags", html! { @for tag in &item.tags { (link("tag", tag)) } }),
        ("Batch", link("batch", &item.batch)),
        ("Ordering key", text(&item.ordering_key)),
        ("Notes", text(&item.notes)),
        ("Review", text(&format::join(review, ", by "))),
        ("Worker", link("worker", &item.worker)),
        ("Attempts", text(&format::nonzero(item.attempt))),
        ("Retries used", text(&format::nonzero(item.retry_count))),
        ("Requeues used", text(&format::nonzero(item.requeue_count))),
        ("Created", time(item.create_time)),
        ("Not before", time(item.defer_time)),
        ("Due", time(item.due_time)),
        ("Expires", time(item.expire_time)),
        ("Last started", time(item.start_time)),
        ("Lease ends", time(item.lease_expire_time)),
        ("Finished", time(item.finish_time)),
        ("Id", html! { code { (item.id) } }),
    ];
    html! {
        dl.facts {
            @for (name, value) in facts.iter().filter(|(_, value)| !value.0.is_empty()) {
                dt { (name) } dd { (value) }
            }
        }
    }
}
