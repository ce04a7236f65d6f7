//! Queues as people read them.

use futures_util::{StreamExt, TryStreamExt, stream};
use prost::Name;
use serde::Serialize;
use tonic::{Code, Status};

use crate::{
    cli::{
        format,
        output::{self, Json, OutputArgs},
    },
    client::Client,
    proto::{ListQueuesRequest, Queue, json::reflect},
    ui::{
        queues::{by_state, stats, status},
        rules,
    },
};

const CALLS_AT_ONCE: usize = 16;

pub async fn list(client: &Client, output: OutputArgs) -> anyhow::Result<()> {
    let mut queues = Vec::new();
    let mut request = ListQueuesRequest::default();
    loop {
        let page = client.queues().list_queues(request.clone()).await?.into_inner();
        queues.extend(page.queues);
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            break;
        }
    }
    if output.json {
        return output.show(Vec::from_iter(queues.iter().map(Json)), String::new);
    }
    if queues.is_empty() {
        output::note("There are no queues. Create one with `workqueue queue create NAME`.");
        return Ok(());
    }
    let rows = stream::iter(&queues).map(|queue| row(client, queue)).buffered(CALLS_AT_ONCE);
    let rows: Vec<_> = output::busy("Counting items", rows.try_collect()).await?;
    let header =
        ["NAME", "QUEUED", "PROCESSING", "ON HOLD", "PROCESSED", "ERROR", "PAUSED", "DESCRIPTION"];
    output::print(output::table(header, &Vec::from_iter(rows.into_iter().flatten())))
}

/// `None` for a queue that has been deleted meanwhile.
async fn row(client: &Client, queue: &Queue) -> Result<Option<[String; 8]>, Status> {
    let counts = match stats(client, &queue.id, None).await {
        Err(status) if status.code() == Code::NotFound => return Ok(None),
        stats => stats?.counts.unwrap_or_default(),
    };
    let [queued, processing, on_hold, processed, error] =
        by_state(&counts).map(|count| count.to_string());
    let paused = match (queue.dequeue_paused, queue.enqueue_paused) {
        (false, false) => "",
        (true, false) => "dequeue",
        (false, true) => "enqueue",
        (true, true) => "both",
    };
    let (name, description) = (queue.name.clone(), queue.description.clone());
    Ok(Some([name, queued, processing, on_hold, processed, error, paused.to_owned(), description]))
}

pub fn describe(queue: &Queue) -> String {
    let facts = [
        ("name", queue.name.clone()),
        ("id", queue.id.clone()),
        ("status", status(queue).to_owned()),
        ("created", format::time(queue.create_time)),
    ];
    let facts = facts.into_iter().map(|(label, value)| (label.to_owned(), value));
    output::details(&Vec::from_iter(facts.chain(settings(queue))))
}

fn settings(queue: &Queue) -> Vec<(String, String)> {
    fn entry(kind: &str, name: &str, message: &impl Name) -> (String, String) {
        (format!("{kind} {name}"), serde_json::to_string(&reflect(message)).unwrap_or_default())
    }
    let mut settings = rules::in_force(queue);
    settings.extend(queue.notifications.iter().map(|it| entry("notification", &it.name, it)));
    settings.extend(queue.schedules.iter().map(|it| entry("schedule", &it.name, it)));
    settings
}

#[derive(Serialize)]
pub struct Change {
    rule: String,
    from: Option<String>,
    to: Option<String>,
}

pub fn changes(before: &Queue, after: &Queue) -> Vec<Change> {
    let (before, after) = (settings(before), settings(after));
    let value = |settings: &[(String, String)], rule: &str| {
        settings.iter().find(|(name, _)| name == rule).map(|(_, value)| value.clone())
    };
    let removed = before.iter().filter(|(rule, _)| value(&after, rule).is_none());
    let changes = after.iter().chain(removed).map(|(rule, _)| Change {
        rule: rule.clone(),
        from: value(&before, rule),
        to: value(&after, rule),
    });
    changes.filter(|change| change.from != change.to).collect()
}

/// The version alone may differ, where a default was written out.
pub fn differ(before: &Queue, after: &Queue) -> bool {
    *before != Queue { version: before.version, ..after.clone() }
}

/// What an update changed. `verb` is such as "Updated".
pub fn update(verb: &str, before: &Queue, after: &Queue) -> String {
    if !differ(before, after) {
        return format!("The queue {} is unchanged.", after.name);
    }
    let show = |value: Option<String>| output::one_line(value.as_deref().unwrap_or("(none)"));
    let lines = changes(before, after)
        .into_iter()
        .map(|Change { rule, from, to }| format!("\n  {rule}: {} -> {}", show(from), show(to)));
    format!("{verb} the queue {}.{}", after.name, String::from_iter(lines))
}
