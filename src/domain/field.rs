//! Checks of single fields. Each refusal names the field, the rule and the value given.

use std::{ops::RangeInclusive, sync::Arc, time::Duration};

use uuid::Uuid;

use super::{Error, Result, Time};

pub const MAX_LABEL_CHARS: usize = 256;
pub const MAX_PAYLOAD_BYTES: usize = 1 << 20;
const MAX_QUOTED_BYTES: usize = 100;
const DAY: u64 = 24 * 60 * 60;

/// A range of durations, and how to say it.
pub struct Bounds(RangeInclusive<Duration>, &'static str);

const fn seconds(least: u64, most: u64, text: &'static str) -> Bounds {
    Bounds(Duration::from_secs(least)..=Duration::from_secs(most), text)
}

pub const LEASE: Bounds = seconds(1, 7 * DAY, "1 second to 7 days");
pub const DELAY: Bounds = seconds(0, 36_525 * DAY, "0 to 100 years");
pub const SPAN: Bounds = seconds(1, 36_525 * DAY, "1 second to 100 years");
pub const PERIOD: Bounds = seconds(1, DAY, "1 second to 1 day");
pub const WINDOW: Bounds = seconds(0, 90 * DAY, "0 to 90 days");
pub const SEARCH: Bounds = seconds(0, 2, "0 to 2 seconds");
pub const WAIT: Bounds = seconds(0, 300, "0 to 5 minutes");

/// A caller's text, made short and safe for a message.
pub fn quote(text: &str) -> String {
    let quoted = format!("{:?}", &text[..text.floor_char_boundary(MAX_QUOTED_BYTES)]);
    if quoted.len() <= MAX_QUOTED_BYTES {
        return quoted;
    }
    let end = quoted.floor_char_boundary(MAX_QUOTED_BYTES - 1);
    format!("{}...\"", &quoted[..end])
}

/// Puts the path of the enclosing message before the field that an error names.
pub fn within<T>(parent: &str, result: Result<T>) -> Result<T> {
    result.map_err(|error| error.within(parent))
}

/// What `meaning` makes of each path of an update mask.
pub fn mask<T>(paths: &[String], of: &str, meaning: impl Fn(&str) -> Option<T>) -> Result<Vec<T>> {
    let invalid = |problem| Error::invalid("update_mask", problem);
    if paths.is_empty() {
        return Err(invalid("must name the fields to change, or \"*\" for all".to_owned()));
    }
    let unknown = |path| invalid(format!("{} is no field of {of} that can change", quote(path)));
    paths.iter().map(|path| meaning(path).ok_or_else(|| unknown(path))).collect()
}

pub fn between(field: &str, number: i32, least: i32, most: i32) -> Result<i32> {
    if !(least..=most).contains(&number) {
        return Err(Error::invalid(field, format!("must be {least} to {most}, but is {number}")));
    }
    Ok(number)
}

pub fn max_chars(field: &str, text: &str, limit: usize) -> Result<()> {
    let length = text.chars().count();
    if length > limit {
        let problem = format!("must be at most {limit} characters, but has {length}");
        return Err(Error::invalid(field, problem));
    }
    Ok(())
}

/// A name or a reference. It may be empty.
pub fn label(field: &str, text: &str, limit: usize) -> Result<()> {
    max_chars(field, text, limit)?;
    if text.chars().any(char::is_control) {
        let problem = format!("must have no control characters, but is {}", quote(text));
        return Err(Error::invalid(field, problem));
    }
    Ok(())
}

pub fn required_label(field: &str, text: &str, limit: usize) -> Result<()> {
    not_empty(field, text)?;
    label(field, text, limit)
}

pub fn optional_label(field: &str, text: &str) -> Result<Option<Arc<str>>> {
    label(field, text, MAX_LABEL_CHARS)?;
    Ok((!text.is_empty()).then(|| text.into()))
}

pub fn not_empty(field: &str, text: &str) -> Result<()> {
    if text.is_empty() {
        return Err(Error::invalid(field, "must not be empty"));
    }
    Ok(())
}

pub fn required<T>(field: &str, value: Option<T>) -> Result<T> {
    value.ok_or_else(|| Error::invalid(field, "is required"))
}

pub fn payload(field: &str, text: &str) -> Result<()> {
    if text.len() > MAX_PAYLOAD_BYTES {
        let problem = format!("must be at most 1 MiB, but has {} bytes", text.len());
        return Err(Error::invalid(field, problem));
    }
    Ok(())
}

pub fn at_most<T>(field: &str, entries: &[T], limit: usize) -> Result<()> {
    if entries.len() > limit {
        let given = entries.len();
        let problem = format!("must have at most {limit} entries, but has {given}");
        return Err(Error::invalid(field, problem));
    }
    Ok(())
}

pub fn not_negative(field: &str, number: i32) -> Result<usize> {
    usize::try_from(number)
        .map_err(|_| Error::invalid(field, format!("must not be negative, but is {number}")))
}

/// How many entries to return: 0 asks for the default, and anything over 1,000 counts as 1,000.
pub fn count(field: &str, number: i32, default: usize) -> Result<usize> {
    Ok(match not_negative(field, number)? {
        0 => default,
        number => number.min(1000),
    })
}

pub fn uuid(field: &str, text: &str) -> Result<Uuid> {
    Uuid::try_parse(text)
        .map_err(|_| Error::invalid(field, format!("must be a UUID, but is {}", quote(text))))
}

pub fn optional_uuid(field: &str, text: &str) -> Result<Option<Uuid>> {
    (!text.is_empty()).then(|| uuid(field, text)).transpose()
}

/// An id by which a repeat is recognised. All zeros is what a UUID that was never set looks like
/// in many languages, and would make every call a repeat of the first.
pub fn repeat_id(field: &str, text: &str) -> Result<Option<Uuid>> {
    match optional_uuid(field, text)? {
        Some(id) if id.is_nil() => Err(Error::invalid(field, "must be a new UUID, not all zeros")),
        id => Ok(id),
    }
}

pub fn variant<T: TryFrom<i32>>(field: &str, number: i32) -> Result<T> {
    T::try_from(number).map_err(|_| Error::invalid(field, format!("has no value {number}")))
}

pub fn duration(
    field: &str,
    given: Option<prost_types::Duration>,
    Bounds(range, text): Bounds,
) -> Result<Option<Duration>> {
    let Some(given) = given else { return Ok(None) };
    // prost overflows on the most negative seconds.
    match Some(given).filter(|given| given.seconds >= 0).map(Duration::try_from) {
        Some(Ok(duration)) if range.contains(&duration) => Ok(Some(duration)),
        _ => {
            let seconds = given.seconds as f64 + f64::from(given.nanos) / 1e9;
            let problem = format!("must be {text}, but is {seconds}s");
            Err(Error::invalid(field, problem))
        }
    }
}

pub fn time(field: &str, given: Option<prost_types::Timestamp>) -> Result<Option<Time>> {
    let Some(prost_types::Timestamp { seconds, nanos }) = given else {
        return Ok(None);
    };
    if !(0..=Time::MAX.0 / 1_000_000).contains(&seconds) || !(0..1_000_000_000).contains(&nanos) {
        let problem =
            format!("must lie in the years 1970 to 9999, but is {seconds} s and {nanos} ns");
        return Err(Error::invalid(field, problem));
    }
    Ok(Some(Time(seconds * 1_000_000 + i64::from(nanos / 1000))))
}

/// The distinct values of a list to match against, in which UNSPECIFIED would be a mistake.
pub fn variants<T: TryFrom<i32> + PartialEq>(field: &str, numbers: &[i32]) -> Result<Vec<T>> {
    let mut values = Vec::new();
    for &number in numbers {
        if number == 0 {
            return Err(Error::invalid(field, "must not hold UNSPECIFIED"));
        }
        let value = variant(field, number)?;
        if !values.contains(&value) {
            values.push(value);
        }
    }
    Ok(values)
}
