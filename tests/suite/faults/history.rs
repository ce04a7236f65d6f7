//! What the clients of one queue asked for, and what they were told.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    time::SystemTime,
};

use prost_types::Timestamp;

use crate::support::*;

/// Since 1970. The store and the clients are on one machine, and share its clock.
pub type Micros = i64;

pub fn micros(time: Option<Timestamp>) -> Option<Micros> {
    time.map(|time| time.seconds * 1_000_000 + i64::from(time.nanos) / 1000)
}

pub fn now() -> Micros {
    micros(Some(SystemTime::now().into())).unwrap()
}

/// What a call came to, over all its repeats.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer<T> {
    Done(T),
    /// For this reason, and no earlier try can have taken effect.
    Refused(String),
    /// It may have taken effect, or may yet.
    Unknown,
    /// The same, and its repeat got LEASE_LOST.
    LostOnRepeat,
}

impl<T> Answer<T> {
    /// Of a call whose last try failed for this reason.
    pub fn failed(reason: String, was_in_doubt: bool) -> Self {
        match (was_in_doubt, &*reason) {
            (false, _) => Self::Refused(reason),
            (true, "LEASE_LOST") => Self::LostOnRepeat,
            (true, _) => Self::Unknown,
        }
    }

    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Answer<U> {
        match self {
            Self::Done(reply) => Answer::Done(change(reply)),
            Self::Refused(reason) => Answer::Refused(reason),
            Self::Unknown => Answer::Unknown,
            Self::LostOnRepeat => Answer::LostOnRepeat,
        }
    }
}

#[derive(Default)]
pub struct History {
    pub creations: Vec<Creation>,
    pub grants: Vec<Grant>,
    pub settlements: Vec<Settlement>,
    pub readings: Vec<Reading>,
    pub streams: Vec<Stream>,
}

pub struct Creation {
    pub items: Vec<NewItem>,
    /// Other calls race for the same references, so each item may be skipped.
    pub is_contested: bool,
    /// For each item, its own id or that of the item that had its reference.
    pub holders: Answer<Vec<String>>,
}

/// A lease that a worker was given.
#[derive(Debug)]
pub struct Grant {
    pub item: String,
    pub attempt: i32,
    pub input: String,
    /// Each dequeue has a name of its own.
    pub worker: String,
    pub start: Micros,
    /// As last acknowledged.
    pub expiry: Micros,
    /// A heartbeat had a try with an unknown outcome.
    pub may_last_longer: bool,
}

/// An outcome that a worker reported.
#[derive(Debug)]
pub struct Settlement {
    /// Its notes, by which its event is known.
    pub tag: String,
    pub item: String,
    pub attempt: i32,
    /// The type of the event that it should make. A failure may also give ITEM_FAILED.
    pub event: EventType,
    /// How long the item must then wait.
    pub delay: Micros,
    /// The id of the receipt that it creates.
    pub follow_up: Option<String>,
    pub sent: Micros,
    pub answered: Micros,
    pub answer: Answer<()>,
}

/// A queue's statistics.
#[derive(Debug)]
pub struct Reading {
    /// An item that had been acknowledged before the reading began.
    pub witness: Option<String>,
    pub sequence: i64,
    pub counts: Counts,
}

/// By the number of the state.
pub type Counts = [i64; 6];

pub fn counts(stats: &QueueStats) -> Counts {
    let counts = stats.counts.as_ref().unwrap();
    [0, counts.queued, counts.processing, counts.processed, counts.on_hold, counts.error]
}

/// What one watcher got, over all its connections.
#[derive(Default)]
pub struct Stream {
    /// Otherwise only ITEM_CREATED.
    pub all_events: bool,
    pub events: Vec<Glimpse>,
    /// Its cursor was, so it goes no further.
    pub was_refused: bool,
}

/// Enough of an event to tell it from any other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Glimpse {
    pub sequence: i64,
    digest: u64,
}

impl Glimpse {
    pub fn of(event: &Event) -> Self {
        let mut hasher = DefaultHasher::new();
        (event.r#type, event.state, event.attempt, micros(event.time)).hash(&mut hasher);
        (&event.item_id, &event.actor, &event.notes).hash(&mut hasher);
        Self { sequence: event.sequence, digest: hasher.finish() }
    }
}
