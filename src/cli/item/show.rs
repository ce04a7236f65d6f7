//! `workqueue item show`.

use serde::Serialize;

use super::{Named, find};
use crate::{
    cli::{
        format::{self, nonzero, time},
        output::{self, Json, OutputArgs},
        words::word,
    },
    client::Client,
    proto::{Event, Item},
    ui::items,
};

#[derive(Serialize)]
struct Shown<'a> {
    #[serde(flatten)]
    item: Json<'a, Item>,
    history: Vec<Json<'a, Event>>,
}

pub async fn run(client: &Client, named: Named, output: OutputArgs) -> anyhow::Result<()> {
    let item = find(client, &named.queue, &named.item).await?;
    let events = items::history(client, &item, usize::MAX).await?;
    let shown = Shown { item: Json(&item), history: events.iter().map(Json).collect() };
    output.show(shown, || format!("{}\n\n{}", describe(&item), history(&events)))
}

fn describe(item: &Item) -> String {
    let review = item.review.iter().flat_map(|it| [word(it.status()), it.reviewer.clone()]);
    output::details(&[
        ("id", item.id.clone()),
        ("reference", item.reference.clone()),
        ("name", item.name.clone()),
        ("state", format::join([word(item.state()), word(item.error_kind())], ": ")),
        ("last failure", format::failure(item.last_failure.as_ref())),
        ("review", format::join(review, ", by ")),
        ("priority", format::priority(item.priority)),
        ("tags", item.tags.join(", ")),
        ("ordering key", item.ordering_key.clone()),
        ("batch", item.batch.clone()),
        ("created", time(item.create_time)),
        ("deferred to", time(item.defer_time)),
        ("due", format::join([time(item.due_time), word(item.sla_status())], ", ")),
        ("expires", time(item.expire_time)),
        ("started", time(item.start_time)),
        ("lease ends", time(item.lease_expire_time)),
        ("finished", time(item.finish_time)),
        ("worker", item.worker.clone()),
        ("attempts", nonzero(item.attempt)),
        ("retries", nonzero(item.retry_count)),
        ("requeues", nonzero(item.requeue_count)),
        ("notes", item.notes.clone()),
        ("progress", item.progress.clone()),
        ("input", item.input.clone()),
        ("output", item.output.clone()),
    ])
}

/// Not a table, which would cut the remarks: this is the one place to read them in full.
fn history(events: &[Event]) -> String {
    let line = |event: &Event| {
        let remarks = output::one_line(&format::remarks(event));
        let line = format!("\n{}  {:15}  {remarks}", time(event.time), word(event.r#type()));
        line.trim_end().to_owned()
    };
    format!("History{}", String::from_iter(events.iter().map(line)))
}
