//! Durations, times, and waiting for something to happen.

use std::time::{Duration, SystemTime};

use prost_types::Timestamp;

pub const MINUTE: i64 = 60;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;
/// The contract does not say how long a year is, so "100 years" lies between these two.
pub const SHORT_CENTURY: i64 = 100 * 365 * DAY;
pub const OVER_A_CENTURY: i64 = 100 * 366 * DAY + 1;

/// How long to wait for what must happen. Long enough for a starved machine: it is no test of speed.
pub const PATIENCE: Duration = Duration::from_secs(30);

pub fn secs(seconds: i64) -> prost_types::Duration {
    prost_types::Duration { seconds, nanos: 0 }
}

pub fn millis(millis: u64) -> prost_types::Duration {
    Duration::from_millis(millis).try_into().unwrap()
}

pub fn timestamp(seconds: i64, nanos: i32) -> Timestamp {
    Timestamp { seconds, nanos }
}

#[track_caller]
pub fn moment(time: Option<Timestamp>) -> SystemTime {
    time.expect("the time is unset").try_into().unwrap()
}

#[track_caller]
pub fn seconds_between(from: Option<Timestamp>, to: Option<Timestamp>) -> f64 {
    let span = moment(to).duration_since(moment(from));
    span.expect("the times are in the wrong order").as_secs_f64()
}

pub async fn patiently<T>(what: &str, future: impl Future<Output = T>) -> T {
    let outcome = tokio::time::timeout(PATIENCE, future).await;
    outcome.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

pub async fn eventually(what: &str, holds: impl AsyncFnMut() -> bool) {
    assert!(within(PATIENCE, holds).await, "gave up waiting for {what}");
}

/// Whether the condition came to hold in time.
pub async fn within(patience: Duration, mut holds: impl AsyncFnMut() -> bool) -> bool {
    let poll = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(patience, poll).await.is_ok()
}
