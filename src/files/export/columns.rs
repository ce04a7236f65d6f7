//! An item as a row of texts.

use chrono::{DateTime, SecondsFormat};
use prost_types::Timestamp;

use crate::{files::Zone, proto::Item};

pub const NAMES: [&str; 20] = [
    "id",
    "name",
    "reference",
    "state",
    "priority",
    "tags",
    "batch",
    "attempts",
    "create_time",
    "defer_time",
    "due_time",
    "expire_time",
    "start_time",
    "finish_time",
    "input",
    "output",
    "notes",
    "failure_kind",
    "failure_code",
    "failure_message",
];

pub type Row = [String; NAMES.len()];

pub fn row(item: Item, zone: Zone) -> Row {
    let time = |time: Option<Timestamp>| {
        let time = time.and_then(|it| DateTime::from_timestamp(it.seconds, it.nanos as u32));
        let text = time.map(|it| zone.clock_time(it).to_rfc3339_opts(SecondsFormat::AutoSi, true));
        text.unwrap_or_default()
    };
    let state = item.state().as_str_name().strip_prefix("ITEM_STATE_").unwrap_or_default();
    // An item that ran out of retries is a DEAD_LETTER, whatever its last failure was.
    let kind = match &item.last_failure {
        _ if item.error_kind != 0 => item.error_kind().as_str_name(),
        Some(failure) => failure.kind().as_str_name(),
        None => "",
    };
    let failure = item.last_failure.unwrap_or_default();
    [
        item.id,
        item.name,
        item.reference,
        state.to_owned(),
        item.priority.to_string(),
        item.tags.join(", "),
        item.batch,
        item.attempt.to_string(),
        time(item.create_time),
        time(item.defer_time),
        time(item.due_time),
        time(item.expire_time),
        time(item.start_time),
        time(item.finish_time),
        item.input,
        item.output,
        item.notes,
        kind.strip_prefix("ERROR_KIND_").unwrap_or_default().to_owned(),
        failure.code,
        failure.message,
    ]
}
