//! The metrics that have a `queue` label.

use std::fmt;

use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, NoLabelSet},
    metrics::MetricType::{self, Counter, Gauge},
};

use crate::{engine::QueueFigures, proto::NotificationStatus};

/// Takes a sample's value, and its label's if the metric has a second label.
type Emit<'a> = &'a mut dyn FnMut(&str, i64);

struct Metric {
    name: &'static str,
    help: &'static str,
    kind: MetricType,
    label: Option<&'static str>,
    samples: fn(&QueueFigures, Emit),
}

const METRICS: [Metric; 14] = [
    Metric {
        name: "queue_items",
        help: "Items in each state.",
        kind: Gauge,
        label: Some("state"),
        samples: |queue, emit| {
            let Some(counts) = &queue.stats.counts else { return };
            emit("queued", counts.queued);
            emit("processing", counts.processing);
            emit("on_hold", counts.on_hold);
            emit("processed", counts.processed);
            emit("error", counts.error);
        },
    },
    Metric {
        name: "queue_error_items",
        help: "Items in ERROR, for each kind that has any.",
        kind: Gauge,
        label: Some("kind"),
        samples: |queue, emit| {
            for error in queue.stats.counts.iter().flat_map(|counts| &counts.errors) {
                let kind = error.kind().as_str_name().trim_start_matches("ERROR_KIND_");
                emit(&kind.to_lowercase(), error.count);
            }
        },
    },
    Metric {
        name: "queue_ready_items",
        help: "Queued items that wait for nothing but a worker.",
        kind: Gauge,
        label: None,
        samples: |queue, emit| emit("", queue.stats.ready),
    },
    Metric {
        name: "queue_blocked_items",
        help: "Queued items that wait behind their ordering key.",
        kind: Gauge,
        label: None,
        samples: |queue, emit| emit("", queue.stats.blocked),
    },
    Metric {
        name: "queue_oldest_ready_age_seconds",
        help: "How long the item that has been ready longest has been so; 0 if none is ready.",
        kind: Gauge,
        label: None,
        samples: |queue, emit| {
            let (now, since) =
                (prost_types::Timestamp::from(queue.time), queue.stats.oldest_ready_time);
            emit("", since.map_or(0, |since| (now.seconds - since.seconds).max(0)));
        },
    },
    Metric {
        name: "queue_sla_items",
        help: "Open items that are near or past their due time.",
        kind: Gauge,
        label: Some("status"),
        samples: |queue, emit| {
            emit("at_risk", queue.stats.sla_at_risk);
            emit("breached", queue.stats.sla_breached);
        },
    },
    Metric {
        name: "queue_dequeue_paused",
        help: "1 while the queue hands out no items.",
        kind: Gauge,
        label: None,
        samples: |queue, emit| emit("", queue.summary.dequeue_paused.into()),
    },
    Metric {
        name: "queue_enqueue_paused",
        help: "1 while the queue takes no new items.",
        kind: Gauge,
        label: None,
        samples: |queue, emit| emit("", queue.summary.enqueue_paused.into()),
    },
    Metric {
        name: "queue_circuit_open",
        help: "1 while the circuit breaker is open.",
        kind: Gauge,
        label: None,
        samples: |queue, emit| emit("", queue.stats.circuit_open.into()),
    },
    Metric {
        name: "queue_activity",
        help: "Items created, processed, failed and retried since the queue was made.",
        kind: Counter,
        label: Some("event"),
        samples: |queue, emit| {
            let totals = queue.summary.counters.activity.totals();
            emit("created", totals.created);
            emit("processed", totals.processed);
            emit("failed", totals.failed);
            emit("retried", totals.retried);
        },
    },
    Metric {
        name: "queue_subscriber_lag_events",
        help: "Events after a subscription's saved cursor.",
        kind: Gauge,
        label: Some("subscription"),
        samples: |queue, emit| {
            for subscription in &queue.stats.subscriptions {
                emit(&subscription.name, queue.stats.last_sequence - subscription.saved_sequence);
            }
        },
    },
    Metric {
        name: "queue_notification_lag_events",
        help: "Events that a notification has yet to deal with.",
        kind: Gauge,
        label: Some("notification"),
        samples: |queue, emit| {
            each_notification(queue, emit, |it| queue.stats.last_sequence - it.sent_sequence);
        },
    },
    Metric {
        name: "queue_notification_failing",
        help: "1 if a notification's latest try failed.",
        kind: Gauge,
        label: Some("notification"),
        samples: |queue, emit| {
            each_notification(queue, emit, |it| (!it.last_error.is_empty()).into())
        },
    },
    Metric {
        name: "queue_notification_missed_events",
        help: "Events that passed their retention before a notification reached them.",
        kind: Counter,
        label: Some("notification"),
        samples: |queue, emit| each_notification(queue, emit, |it| it.missed),
    },
];

fn each_notification(queue: &QueueFigures, emit: Emit, value: impl Fn(&NotificationStatus) -> i64) {
    queue.stats.notifications.iter().for_each(|status| emit(&status.name, value(status)));
}

pub struct Page(pub Vec<QueueFigures>);

impl Collector for Page {
    fn encode(&self, mut page: DescriptorEncoder) -> fmt::Result {
        for metric in &METRICS {
            let mut family = page.encode_descriptor(metric.name, metric.help, None, metric.kind)?;
            let mut write = |labels: &[(&str, &str)], value: i64| {
                let mut sample = family.encode_family(&labels)?;
                match metric.kind {
                    Counter => sample.encode_counter::<NoLabelSet, _, u64>(&(value as u64), None),
                    _ => sample.encode_gauge(&value),
                }
            };
            let mut result = Ok(());
            for queue in &self.0 {
                let name = ("queue", queue.summary.name.as_str());
                (metric.samples)(queue, &mut |second, value| {
                    result = result.and(match metric.label {
                        Some(label) => write(&[name, (label, second)], value),
                        None => write(&[name], value),
                    });
                });
            }
            result?;
        }
        Ok(())
    }
}

impl fmt::Debug for Page {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "the figures of {} queues", self.0.len())
    }
}
