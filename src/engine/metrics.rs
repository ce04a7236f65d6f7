//! What the engine counts about itself, for `/metrics`, and what it adds to traces.

use std::time::Duration;

use opentelemetry::{KeyValue, trace::get_active_span};
use prometheus_client::{
    metrics::{
        counter::Counter,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use super::Engine;
use crate::domain::Queue;

/// In seconds: from a fast disk's sync to the longest that a queue may be held up.
pub const LATENCY_BUCKETS: [f64; 14] =
    [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0];

pub struct Metrics {
    pub commits: Counter,
    /// From asking for the locks to the end of the commit.
    pub commit_seconds: Histogram,
    /// How many commands shared each commit.
    pub commit_commands: Histogram,
    pub commit_failures: Counter,
    /// Of waiting dequeues.
    pub wakes: Counter,
    /// Of the journal, for watchers.
    pub watch_reads: Counter,
    /// 1 while this replica hears the others' notices.
    pub hears_replicas: Gauge,
    /// How often it has stopped hearing them.
    pub hearing_breaks: Counter,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            commits: Counter::default(),
            commit_seconds: Histogram::new(LATENCY_BUCKETS),
            commit_commands: Histogram::new(exponential_buckets(1.0, 4.0, 7)),
            commit_failures: Counter::default(),
            wakes: Counter::default(),
            watch_reads: Counter::default(),
            hears_replicas: Gauge::default(),
            hearing_breaks: Counter::default(),
        }
    }
}

impl Metrics {
    pub(super) fn count_commit(&self, succeeded: bool, took: Duration, commands: usize) {
        if succeeded {
            self.commits.inc();
            self.commit_seconds.observe(took.as_secs_f64());
            self.commit_commands.observe(commands as f64);
        } else {
            self.commit_failures.inc();
        }
    }
}

impl Engine {
    pub fn register_metrics(&self, registry: &mut Registry) {
        let metrics = &self.metrics;
        let help = "Transactions that the writer has committed";
        registry.register("commits", help, metrics.commits.clone());
        let help = "Transactions that failed, or whose outcome is unknown";
        registry.register("commit_failures", help, metrics.commit_failures.clone());
        let help = "From asking for a transaction's locks to the end of its commit";
        registry.register("commit_duration_seconds", help, metrics.commit_seconds.clone());
        let help = "The commands that shared each commit";
        registry.register("commit_commands", help, metrics.commit_commands.clone());
        let help = "How often a waiting dequeue was woken to look for items";
        registry.register("dequeue_wakes", help, metrics.wakes.clone());
        let help = "Reads of the journal for watchers; those who keep up share each";
        registry.register("watch_reads", help, metrics.watch_reads.clone());
        if self.store.is_shared() {
            let help = "1 while this replica hears the others' notices; at 0 it only polls";
            registry.register("hears_replicas", help, metrics.hears_replicas.clone());
            let help = "How often this replica has stopped hearing the others";
            registry.register("hearing_breaks", help, metrics.hearing_breaks.clone());
        }
    }
}

/// Names the queue in the call's span, if it is being traced.
pub(super) fn trace_queue(queue: &Queue) {
    get_active_span(|span| {
        if span.is_recording() {
            span.set_attribute(KeyValue::new("workqueue.queue", queue.name.clone()));
        }
    });
}
