//! `workqueue queue stats`.

use std::time::{Duration, SystemTime};

use crate::{
    cli::{
        format::{self, nonzero},
        output::{self, Json, OutputArgs},
        words::word,
    },
    client::Client,
    proto::{ActivityBucket, Queue, QueueStats},
    ui::queues,
};

pub async fn show(
    client: &Client,
    queue: &str,
    window: Option<prost_types::Duration>,
    output: OutputArgs,
) -> anyhow::Result<()> {
    let queue = queues::get(client, queue).await?;
    let stats = queues::stats(client, &queue.id, window).await?;
    output.show(Json(&stats), || {
        let activity = window.map(|_| activity(&stats.activity));
        format::join([summary(&queue, &stats), activity.unwrap_or_default()], "\n\n")
    })
}

fn summary(queue: &Queue, stats: &QueueStats) -> String {
    let counts = stats.counts.clone().unwrap_or_default();
    let waited =
        stats.oldest_ready_time.and_then(|it| SystemTime::try_from(it).ok()?.elapsed().ok());
    let drain = stats.drain_estimate.and_then(|estimate| estimate.try_into().ok());
    let roughly = |span: Option<Duration>| {
        format::duration(span.and_then(|it| Duration::from_secs(it.as_secs()).try_into().ok()))
    };
    let circuit = stats.circuit_open.then_some("open: only probes are handed out");
    let behind = |sequence: i64| format!("{} events behind", stats.last_sequence - sequence);

    let mut rows = Vec::new();
    let mut row = |label: &str, value: String| rows.push((label.to_owned(), value));
    row("status", queues::status(queue).to_owned());
    row("circuit", circuit.unwrap_or_default().to_owned());
    row("queued", counts.queued.to_string());
    row("  ready", nonzero(stats.ready));
    row("  deferred", nonzero(counts.queued - stats.ready - stats.blocked));
    row("  blocked", nonzero(stats.blocked));
    row("processing", counts.processing.to_string());
    row("on hold", counts.on_hold.to_string());
    row("processed", counts.processed.to_string());
    row("error", counts.error.to_string());
    for error in &counts.errors {
        row(&format!("  {}", word(error.kind())), nonzero(error.count));
    }
    row("SLA at risk", nonzero(stats.sla_at_risk));
    row("SLA breached", nonzero(stats.sla_breached));
    row("longest wait", roughly(waited));
    row("drained in", roughly(drain));
    for it in &stats.notifications {
        let missed = if it.missed > 0 { format!("{} missed", it.missed) } else { String::new() };
        let parts = [behind(it.sent_sequence), missed, it.last_error.clone()];
        row(&format!("notification {}", it.name), format::join(parts, "; "));
    }
    for it in &stats.subscriptions {
        row(&format!("subscription {}", it.name), behind(it.saved_sequence));
    }
    output::details(&rows)
}

/// Leaves out the steps in which nothing happened.
fn activity(steps: &[ActivityBucket]) -> String {
    let row = |step: &ActivityBucket| {
        let counts = [step.created, step.processed, step.failed, step.retried];
        let [created, processed, failed, retried] = counts.map(|count| count.to_string());
        let [wait, handling] = [step.mean_wait, step.mean_handling].map(format::duration);
        let start = format::time(step.start_time);
        (counts != [0; 4]).then_some([start, created, processed, failed, retried, wait, handling])
    };
    let rows: Vec<_> = steps.iter().filter_map(row).collect();
    if rows.is_empty() {
        return "Nothing happened in that time.".to_owned();
    }
    let header = ["FROM", "CREATED", "PROCESSED", "FAILED", "RETRIED", "MEAN WAIT", "MEAN WORK"];
    output::table(header, &rows)
}
