//! What the engine counts about itself, for `/metrics`.

use std::time::Duration;

use prometheus_client::metrics::{
    counter::Counter,
    gauge::Gauge,
    histogram::{Histogram, exponential_buckets},
};

/// In seconds: from a fast disk's sync to the longest that a queue may be held up.
pub const LATENCY_BUCKETS: [f64; 14] =
    [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0];

pub struct Metrics {
    /// From asking for the locks to the end of the commit.
    pub commit_seconds: Histogram,
    /// How many commands shared each commit.
    pub commit_commands: Histogram,
    pub commit_failures: Counter,
    /// 1 while this replica hears the others' notices.
    pub hears_replicas: Gauge,
    /// How often it has stopped hearing them.
    pub hearing_breaks: Counter,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            commit_seconds: Histogram::new(LATENCY_BUCKETS),
            commit_commands: Histogram::new(exponential_buckets(1.0, 4.0, 7)),
            commit_failures: Counter::default(),
            hears_replicas: Gauge::default(),
            hearing_breaks: Counter::default(),
        }
    }
}

impl Metrics {
    pub(super) fn count_commit(&self, succeeded: bool, took: Duration, commands: usize) {
        if succeeded {
            self.commit_seconds.observe(took.as_secs_f64());
            self.commit_commands.observe(commands as f64);
        } else {
            self.commit_failures.inc();
        }
    }
}
