//! One queue: how it stands, and its items.

use axum::{Extension, extract::Path};
use maud::{Markup, html};

use super::{items, overview};
use crate::{
    domain::Permission,
    http::console::{
        Answer, Visit,
        form::Form,
        layout::Page,
        paths,
        search::{self, Search},
        session::done,
        show,
    },
    proto::{Queue, QueueStats},
    ui::{format, queues},
};

pub async fn show(
    Extension(visit): Extension<Visit>,
    Path(name): Path<String>,
    mut form: Form,
) -> Answer<Page> {
    let queue = queues::get(&visit.client, &name).await?;
    let stats = queues::stats(&visit.client, &queue.id, Some(overview::window(&form))).await?;
    let batches = overview::batches(&visit, &queue).await?;
    let found = match search::filter(&mut form, &visit) {
        Some(filter) => items::find(&visit, &queue, filter, &mut form).await?,
        None => None,
    };
    let search = Search { queue: &queue, form: &form };
    let content = html! {
        a.skip href="#list" { "Skip to the items" }
        (heading(&visit, &queue, &stats))
        #circuit data-live { @if stats.circuit_open { (open_circuit(&search)) } }
        (overview::view(&visit, &search, &stats, &batches))
        (items::view(&visit, &search, &stats, found.as_ref()))
    };
    Ok(Page::new(&queue.name, content).status(form.status()).live())
}

fn heading(visit: &Visit, queue: &Queue, stats: &QueueStats) -> Markup {
    let path = paths::queue(queue);
    let (value, text) = if queue.dequeue_paused { ("false", "Resume") } else { ("true", "Pause") };
    html! {
        #heading.heading data-live {
            div {
                .title { h1 { (queue.name) } span { (show::holdups(queue, stats)) } }
                p.quiet { (queue.description) }
            }
            .buttons {
                @if visit.may(Permission::PauseQueues) {
                    form method="post" action={ (path) "/pause" } {
                        button id={ "pause-" (value) } name="dequeue" value=(value) {
                            (text) " queue"
                        }
                    }
                }
                a.button href={ (path) "/rules" } { "Rules" }
                @if visit.may(Permission::CreateItems) {
                    a.button href={ (path) "/add" } { "Add item" }
                    a.button.primary href={ (path) "/upload" } { "Upload file" }
                }
            }
        }
    }
}

fn open_circuit(search: &Search) -> Markup {
    let breaker = search.queue.circuit_breaker.unwrap_or_default();
    let failed: &[_] = match search.queue.retry_policy.and_then(|it| it.max_retries) {
        Some(0) => &[("state", "error")],
        _ => &[("state", "queued"), ("order", "oldest")],
    };
    html! {
        p.alert {
            (show::items(breaker.failures.into())) " failed in a row, so a system may be down. "
            "Workers get one item every " (format::duration(breaker.probe_interval))
            ", until one succeeds. "
            a href=(search.only(failed)) { "See the items" }
        }
    }
}

pub async fn pause(
    Extension(visit): Extension<Visit>,
    Path(name): Path<String>,
    form: Form,
) -> Answer {
    let id = queues::get(&visit.client, &name).await?.id;
    let [dequeue, enqueue] = ["dequeue", "enqueue"].map(|side| form.get(side).parse().ok());
    let queue = queues::set_paused(&visit.client, id, dequeue, enqueue).await?;
    Ok(done(&paths::queue(&queue), format!("The queue is {}.", queues::status(&queue))))
}
