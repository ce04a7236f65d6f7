use prost::encoding::{decode_varint, encode_varint};

use super::QueueKey;
use crate::proto::{Batch, ErrorKind, EventType, Failure, ItemState};

/// An event as it is stored. Its tags are part of the storage format.
#[derive(Clone, prost::Message)]
pub struct Event {
    #[prost(int64, tag = 1)]
    pub sequence: i64,
    #[prost(enumeration = "EventType", tag = 2)]
    pub event_type: i32,
    /// In microseconds.
    #[prost(int64, tag = 3)]
    pub time: i64,
    #[prost(string, tag = 4)]
    pub worker: String,
    #[prost(string, tag = 5)]
    pub notes: String,
    /// The item's number in its queue; 0 on a queue's own event.
    #[prost(int64, tag = 6)]
    pub item_number: i64,
    #[prost(bytes, tag = 7)]
    pub item_id: Vec<u8>,
    #[prost(int64, tag = 8)]
    pub item_version: i64,
    #[prost(enumeration = "ItemState", tag = 9)]
    pub state: i32,
    #[prost(int32, tag = 10)]
    pub attempt: i32,
    #[prost(message, boxed, tag = 11)]
    pub failure: Option<Box<Failure>>,
    #[prost(enumeration = "ErrorKind", tag = 12)]
    pub error_kind: i32,
    #[prost(message, boxed, tag = 13)]
    pub batch: Option<Box<Batch>>,
    #[prost(string, tag = 14)]
    pub key_name: String,
}

/// Which events someone wants, as sets of bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct EventFilter {
    types: u64,
    /// Of ITEM_FAILED. Every other event has the kind 0, which is always in.
    error_kinds: u64,
}

impl EventFilter {
    pub const ALL: Self = Self { types: u64::MAX, error_kinds: u64::MAX };

    /// No kinds means all.
    pub fn new(types: &[EventType], kinds: &[ErrorKind]) -> Self {
        let none = if kinds.is_empty() { u64::MAX } else { 1 };
        Self {
            types: types.iter().fold(0, |bits, event_type| bits | 1 << *event_type as i32),
            error_kinds: kinds.iter().fold(none, |bits, kind| bits | 1 << *kind as i32),
        }
    }

    pub fn includes(self, event: &Event) -> bool {
        let has = |bits: u64, number: i32| bits.unbounded_shr(number as u32) & 1 == 1;
        has(self.types, event.event_type) && has(self.error_kinds, event.error_kind)
    }
}

impl Event {
    pub fn actor(&self) -> &str {
        if self.worker.is_empty() { &self.key_name } else { &self.worker }
    }

    /// The bytes of everything in it that has no fixed size.
    pub fn text_size(&self) -> usize {
        let failure = self.failure.as_ref();
        let failure_size = failure.map_or(0, |failure| failure.code.len() + failure.message.len());
        self.actor().len()
            + self.key_name.len()
            + self.notes.len()
            + failure_size
            + self.batch.as_ref().map_or(0, |batch| batch.name.len())
    }
}

/// The numbers of the journal entries that hold an item's first events, as varints.
///
/// It spares an index over events. The few items that have more events than it covers get a
/// history row for each of the rest.
#[derive(Clone, Debug, Default)]
pub struct Trail(pub Vec<u8>);

impl Trail {
    pub const EVENTS_COVERED: i64 = 8;

    pub fn entries(&self) -> impl Iterator<Item = i64> {
        let mut rest = self.0.as_slice();
        std::iter::from_fn(move || {
            let number = (!rest.is_empty()).then(|| decode_varint(&mut rest))?;
            // A larger one would make the key of another queue's entry.
            number.ok()?.try_into().ok().filter(|number| *number <= QueueKey::MAX_NUMBER)
        })
    }

    pub(super) fn add(&mut self, entry: i64) {
        if self.entries().last() != Some(entry) {
            encode_varint(entry as u64, &mut self.0);
        }
    }
}
