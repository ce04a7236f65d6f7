//! What a queue has done over time. The tags here are part of the storage format.

use std::time::Duration;

use super::{Item, Time};
use crate::proto::{ActivityBucket, EventType};

const MINUTE: i64 = 60_000_000;
const MAX_BUCKETS: i64 = 200;

/// Running totals. They are stored at the start of each minute in which they change, so that any
/// stretch of time is the difference of two readings.
#[derive(Clone, Copy, prost::Message)]
pub struct Activity {
    /// Of the latest change, since 1970.
    #[prost(int64, tag = 1)]
    pub minute: i64,
    #[prost(int64, tag = 2)]
    created: i64,
    #[prost(int64, tag = 3)]
    processed: i64,
    #[prost(int64, tag = 4)]
    failed: i64,
    #[prost(int64, tag = 5)]
    retried: i64,
    /// Of the items that workers processed: how many, and their microseconds, which wrap around.
    #[prost(int64, tag = 6)]
    worked: i64,
    #[prost(uint64, tag = 7)]
    waiting: u64,
    #[prost(uint64, tag = 8)]
    handling: u64,
}

impl Activity {
    /// A reading is needed for as long as the longest window, and its first step, reach back.
    pub const MINUTES_KEPT: i64 = 92 * 24 * 60;

    /// Returns the reading to store, if this is the first change in its minute.
    pub(super) fn count(
        &mut self,
        event: EventType,
        item: &Item,
        by_worker: bool,
        now: Time,
    ) -> Option<Self> {
        let reading = Self { minute: now.0 / MINUTE, ..*self };
        match event {
            EventType::ItemCreated => self.created += 1,
            EventType::ItemProcessed => self.processed += 1,
            EventType::ItemFailed => self.failed += 1,
            EventType::ItemRetryScheduled => self.retried += 1,
            _ => return None,
        }
        if let Some(start) =
            item.start_time.filter(|_| event == EventType::ItemProcessed && by_worker)
        {
            self.worked += 1;
            self.waiting = self.waiting.wrapping_add((start.0 - item.create_time.0) as u64);
            self.handling = self.handling.wrapping_add((now.0 - start.0) as u64);
        }
        (std::mem::replace(&mut self.minute, reading.minute) != reading.minute).then_some(reading)
    }

    /// The first minutes of equal steps that cover the window. The last step is under way.
    pub fn steps(window: Duration, now: Time) -> Vec<i64> {
        let end = now.0 / MINUTE + 1;
        let minutes = end - (now.0 - window.as_micros() as i64) / MINUTE;
        let step = (minutes + MAX_BUCKETS - 1) / MAX_BUCKETS;
        (1..=(minutes + step - 1) / step).rev().map(|back| end - back * step).collect()
    }

    /// All that has happened since the queue was made.
    pub fn totals(&self) -> ActivityBucket {
        Self::default().until(self, 0)
    }

    /// What happened from this reading, at the start of `minute`, to a later one.
    pub fn until(&self, later: &Self, minute: i64) -> ActivityBucket {
        let worked = u64::try_from(later.worked - self.worked).unwrap_or(0);
        let mean = |from: u64, to: u64| {
            Duration::from_micros(to.wrapping_sub(from).checked_div(worked)?).try_into().ok()
        };
        ActivityBucket {
            start_time: Some(Time(minute * MINUTE).into()),
            created: later.created - self.created,
            processed: later.processed - self.processed,
            failed: later.failed - self.failed,
            retried: later.retried - self.retried,
            mean_wait: mean(self.waiting, later.waiting),
            mean_handling: mean(self.handling, later.handling),
        }
    }
}

/// How fast workers have been finishing items while there were any to finish. Both parts fade.
#[derive(Clone, Copy, prost::Message)]
pub struct Pace {
    #[prost(double, tag = 1)]
    finished: f64,
    #[prost(double, tag = 2)]
    busy_seconds: f64,
}

impl Pace {
    /// In this long, the past loses about two thirds of its weight.
    const MEMORY_SECONDS: f64 = 10.0 * 60.0;
    /// What is left of one item after about three quarters of an hour.
    const FORGOTTEN: f64 = 0.01;

    pub(super) fn fade(&mut self, seconds: f64, busy: bool) {
        let kept = (-seconds / Self::MEMORY_SECONDS).exp();
        let added = if busy { Self::MEMORY_SECONDS * (1.0 - kept) } else { 0.0 };
        self.finished *= kept;
        self.busy_seconds = self.busy_seconds * kept + added;
    }

    pub(super) fn count_finished(&mut self) {
        self.finished += 1.0;
    }

    /// How long this many items will take, if there is a pace.
    pub fn estimate(&self, items: i64) -> Option<Duration> {
        let seconds = items as f64 * self.busy_seconds / self.finished;
        Duration::try_from_secs_f64(seconds).ok().filter(|_| self.finished > Self::FORGOTTEN)
    }
}
