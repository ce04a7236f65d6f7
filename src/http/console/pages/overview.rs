//! The figures and charts above a queue's items.

use std::cmp::Reverse;

use maud::{Markup, html};
use tonic::Status;

use crate::{
    http::console::{
        Visit, charts,
        form::Form,
        search::Search,
        show::{self, count},
    },
    proto::{Batch, ListBatchesRequest, Queue, QueueStats},
    ui::{queues::by_state, words::word},
};

const WINDOWS: [(&str, &str, i64); 4] =
    [("", "Hour", 1), ("day", "Day", 24), ("week", "Week", 7 * 24), ("month", "Month", 30 * 24)];
const BATCHES_SHOWN: i32 = 10;

pub fn window(form: &Form) -> prost_types::Duration {
    let hours = WINDOWS.iter().find(|(name, ..)| *name == form.get("window")).map_or(1, |it| it.2);
    prost_types::Duration { seconds: hours * 3600, nanos: 0 }
}

pub async fn batches(visit: &Visit, queue: &Queue) -> Result<Vec<Batch>, Status> {
    let (queue, page_token) = (queue.id.clone(), String::new());
    let request = ListBatchesRequest { queue, page_size: BATCHES_SHOWN, page_token };
    Ok(visit.client.items().list_batches(request).await?.into_inner().batches)
}

pub fn states(stats: &QueueStats) -> impl Iterator<Item = (&'static str, i64)> {
    let counts = by_state(&stats.counts.clone().unwrap_or_default());
    ["queued", "processing", "on-hold", "processed", "error"].into_iter().zip(counts)
}

/// The open items that are late or nearly so: a class, a label, their number and their address.
pub fn deadlines(
    search: &Search,
    stats: &QueueStats,
) -> [(&'static str, &'static str, i64, String); 2] {
    let link = |status| {
        search.only(&[("sla", status), ("state", "queued,processing,on-hold"), ("order", "oldest")])
    };
    [
        ("warning", "At risk", stats.sla_at_risk, link("at-risk")),
        ("danger", "Overdue", stats.sla_breached, link("breached")),
    ]
}

pub fn view(visit: &Visit, search: &Search, stats: &QueueStats, batches: &[Batch]) -> Markup {
    html! {
        #overview data-live {
            (figures(search, stats))
            .panels {
                section.card {
                    header {
                        h2 { "In and out" }
                        nav.windows aria-label="Time shown in the charts" {
                            @for (name, label, _) in WINDOWS {
                                @let is_current = name == search.form.get("window");
                                a href=(search.with("window", name))
                                    aria-current=[is_current.then_some("true")] {
                                    (label)
                                }
                            }
                        }
                    }
                    (charts::flow(&stats.activity, visit.zone()))
                }
                section.card {
                    header { h2 { "Time for an item" } }
                    (charts::times(&stats.activity, visit.zone()))
                }
                section.card { header { h2 { "Errors by kind" } } (errors(search, stats)) }
                section.card {
                    header { h2 { "Latest batches" } }
                    @if batches.is_empty() {
                        p.quiet { "None. Each uploaded file becomes a batch." }
                    } @else {
                        ul.meters { @for it in batches { (batch(visit, search, it)) } }
                    }
                }
            }
        }
    }
}

fn figures(search: &Search, stats: &QueueStats) -> Markup {
    let queued = stats.counts.as_ref().map_or(0, |counts| counts.queued);
    let drain = stats.drain_estimate.and_then(|span| std::time::Duration::try_from(span).ok());
    let is_held_back = search.queue.dequeue_paused || stats.circuit_open;
    let drain = drain
        .filter(|span| !span.is_zero() && !is_held_back)
        .map(|span| format!("≈ {}", show::roughly(span)));
    let or_dash = |text: Option<String>| text.unwrap_or_else(|| "–".to_owned());
    html! {
        dl.figures.card {
            div { dt { "Ready" } dd { (count(stats.ready)) } }
            div { dt { "Waiting for later" } dd { (count(queued - stats.ready)) } }
            div { dt { "Longest wait" } dd { (or_dash(show::longest_wait(stats))) } }
            div { dt { "Time to drain" } dd { (or_dash(drain)) } }
            @for (class, label, number, link) in deadlines(search, stats) {
                div {
                    dt { (label) }
                    dd {
                        @if number == 0 { "0" } @else {
                            a class=(class) href=(link) { (count(number)) }
                        }
                    }
                }
            }
        }
    }
}

fn errors(search: &Search, stats: &QueueStats) -> Markup {
    let counts = stats.counts.clone().unwrap_or_default();
    let mut kinds = Vec::from_iter(counts.errors.iter().filter(|it| it.count > 0));
    kinds.sort_by_key(|it| Reverse(it.count));
    html! {
        @if kinds.is_empty() { p.quiet { "No item is in error." } } @else {
            ul.meters {
                @for it in kinds {
                    li {
                        @let kind = word(it.kind());
                        @let link = search.only(&[("state", "error"), ("error-kind", &kind)]);
                        a href=(link) { (show::error_kind(it.kind())) }
                        span { (count(it.count)) }
                        (charts::meter(&[("failed", it.count)], counts.error))
                    }
                }
            }
        }
    }
}

fn batch(visit: &Visit, search: &Search, batch: &Batch) -> Markup {
    let counts = batch.counts.clone().unwrap_or_default();
    let total = by_state(&counts).iter().sum();
    // An import's batch is named by a hash, which tells a person nothing.
    let name = if batch.name.starts_with("import-") {
        format!("File of {}", show::short_time(batch.create_time, visit.zone()))
    } else {
        batch.name.clone()
    };
    html! {
        li {
            a href=(search.only(&[("batch", &batch.name)])) title=(batch.name) { (name) }
            span {
                (count(counts.processed)) " of " (count(total))
                @if counts.error > 0 { ", " (count(counts.error)) " failed" }
            }
            (charts::meter(&[("out", counts.processed), ("failed", counts.error)], total))
        }
    }
}
