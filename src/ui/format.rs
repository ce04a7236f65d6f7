//! Values as people read them. What is unset is empty.

use chrono::DateTime;
use prost_types::{Duration, Timestamp};

use super::words::word;
use crate::{
    client::PRIORITIES,
    files::Zone,
    proto::{Event, Failure},
};

/// In local time.
pub fn time(time: Option<Timestamp>) -> String {
    time_in(time, Zone::default())
}

pub fn time_in(time: Option<Timestamp>, zone: Zone) -> String {
    clock(time, zone, "%F %T")
}

/// A time that daylight saving repeats is followed by its offset.
pub fn clock(time: Option<Timestamp>, zone: Zone, pattern: &str) -> String {
    let Some(time) = time.and_then(|time| DateTime::from_timestamp(time.seconds, 0)) else {
        return String::new();
    };
    let time = zone.clock_time(time);
    match zone.moment(time.naive_local()).single() {
        Some(_) => time.format(pattern).to_string(),
        None => format!("{} {}", time.format(pattern), time.offset()),
    }
}

/// Such as 1h30m. Days are the largest unit, since months and years vary.
pub fn duration(duration: Option<Duration>) -> String {
    let Some(Duration { seconds, nanos }) = duration else { return String::new() };
    let parts = [
        (seconds / 86_400, "d"),
        (seconds / 3600 % 24, "h"),
        (seconds / 60 % 60, "m"),
        (seconds % 60, "s"),
        (i64::from(nanos) / 1_000_000, "ms"),
    ];
    let parts = parts.iter().filter(|(count, _)| *count > 0);
    let text: String = parts.map(|(count, unit)| format!("{count}{unit}")).collect();
    if text.is_empty() { "0s".to_owned() } else { text }
}

pub fn priority(number: i32) -> String {
    let named = PRIORITIES.iter().find(|(_, value)| *value == number);
    named.map_or_else(|| number.to_string(), |(name, _)| (*name).to_owned())
}

pub fn items(count: impl Into<i128>) -> String {
    let count = count.into();
    format!("{count} item{}", if count == 1 { "" } else { "s" })
}

pub fn nonzero(count: impl Into<i64>) -> String {
    Some(count.into()).filter(|count| *count != 0).map(|it| it.to_string()).unwrap_or_default()
}

pub fn failure(failure: Option<&Failure>) -> String {
    let parts = failure.map(|it| [word(it.kind()), it.code.clone(), it.message.clone()]);
    join(parts.into_iter().flatten(), ": ")
}

/// What an event says beyond its type and its item.
pub fn remarks(event: &Event) -> String {
    let actor = match (&*event.actor, &*event.key_name) {
        ("", _) => String::new(),
        (actor, key) if key.is_empty() || key == actor => format!("by {actor}"),
        (worker, key) => format!("by {worker} with the key {key}"),
    };
    let failure = failure(event.failure.as_ref());
    // Cancelling gives its notes as the failure's message too.
    let notes = if failure.ends_with(&event.notes) { "" } else { &event.notes };
    join([actor, failure, notes.to_owned()], "; ")
}

/// Leaves out the empty parts.
pub fn join(parts: impl IntoIterator<Item = String>, separator: &str) -> String {
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(separator)
}
