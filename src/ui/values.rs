//! Values as people type them.

use std::time::{Duration, SystemTime};

use chrono::{FixedOffset, NaiveDate, NaiveTime};
use chrono_tz::Tz;
use prost_types::Timestamp;

use crate::{
    client::named_priority,
    files::{
        Zone,
        import::{Dates, Edge},
    },
};

/// Such as 30s, 5m or 1h30m.
pub fn duration(text: &str) -> Result<Duration, String> {
    humantime::parse_duration(text).map_err(|error| format!("{error}; write it like 30s, 5m or 2h"))
}

/// The same, for a message.
pub fn span(text: &str) -> Result<prost_types::Duration, String> {
    duration(text)?.try_into().map_err(|_| "that is too long".to_owned())
}

pub fn time_zone(name: &str) -> Result<Tz, &'static str> {
    name.parse().map_err(|_| "write it like Europe/Stockholm, America/New_York or UTC")
}

pub fn priority(text: &str) -> Result<i32, String> {
    let number = named_priority(text).or_else(|| text.parse().ok());
    // The API would take 0 for "not given", which is Normal and not the first of all.
    let number = number.filter(|number| *number > 0);
    number.ok_or_else(|| "write High, Normal, Low or a number from 10".to_owned())
}

/// A duration counts back from now, and a date means its start.
pub fn past_time(text: &str, zone: Zone) -> Result<Timestamp, String> {
    time(text, zone, SystemTime::checked_sub, Edge::Start)
}

/// A duration counts on from now, and a date means its start.
pub fn future_time(text: &str, zone: Zone) -> Result<Timestamp, String> {
    time(text, zone, SystemTime::checked_add, Edge::Start)
}

/// A duration counts on from now, and a date means its end.
pub fn deadline(text: &str, zone: Zone) -> Result<Timestamp, String> {
    time(text, zone, SystemTime::checked_add, Edge::End)
}

/// The text may name a zone other than the usual one.
fn time(
    text: &str,
    usual: Zone,
    shift: fn(&SystemTime, Duration) -> Option<SystemTime>,
    edge: Edge,
) -> Result<Timestamp, String> {
    if let Some(time) = duration(text).ok().and_then(|span| shift(&SystemTime::now(), span)) {
        return Ok(time.into());
    }
    let (clock, zone) = clock_time(text).ok_or(
        "write it like 2h, 2031-03-04, \"2031-03-04 08:00\" or 2031-03-04T08:00:00Z".to_owned(),
    )?;
    let (zone, offset) = match zone.trim() {
        "" => (usual.0, None),
        "Z" => (Some(Tz::UTC), None),
        zone => match (zone.parse::<FixedOffset>(), zone.parse::<Tz>()) {
            (Ok(offset), _) => (Some(Tz::UTC), Some(offset)),
            (_, Ok(zone)) => (Some(zone), None),
            _ => return Err(format!("{zone:?} is no zone such as Z, +01:00 or Europe/Paris")),
        },
    };
    // Import's own message names a flag that only it has.
    let time = Dates::new(None, Zone(zone)).moment(&clock, edge).map_err(|_| {
        "daylight saving skips or repeats that time; add its offset, such as +01:00".to_owned()
    })?;
    Ok(SystemTime::from(offset.map_or(time, |offset| time - offset)).into())
}

/// A date with or without a time, spelled so that it has one reading, and the text after it.
fn clock_time(text: &str) -> Option<(String, &str)> {
    // Otherwise 04-03-31 would pass for a day in the year 4.
    text.get(..4)?.parse::<u16>().ok()?;
    let (date, rest) = NaiveDate::parse_and_remainder(text, "%F").ok()?;
    let clock = rest.trim_start_matches(['T', ' ']);
    let read = |format| NaiveTime::parse_and_remainder(clock, format).ok();
    Some(match read("%T%.f").or_else(|| read("%R")) {
        Some((time, zone)) => (format!("{date} {time}"), zone),
        None => (date.to_string(), rest),
    })
}
