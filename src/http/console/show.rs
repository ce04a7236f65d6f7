//! Numbers, times and states as the pages show them.

use std::time::{Duration, SystemTime};

use clap::ValueEnum;
use maud::{Markup, html};
use prost_types::Timestamp;

use crate::{
    files::Zone,
    proto::{ErrorKind, Item, ItemState, Queue, QueueStats, ReviewStatus, SlaStatus},
    ui::{format::clock, words::word},
};

/// Such as 12,345.
pub fn count(count: i64) -> String {
    let digits = count.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    Vec::from_iter(groups).join(",")
}

pub fn items(number: i64) -> String {
    format!("{} item{}", count(number), if number == 1 { "" } else { "s" })
}

/// To two or three figures.
pub fn roughly(span: Duration) -> String {
    let (seconds, minutes, hours) = (span.as_secs(), span.as_secs() / 60, span.as_secs() / 3600);
    match seconds {
        0 => format!("{} ms", span.as_millis()),
        1..10 => format!("{:.1} s", span.as_secs_f64()),
        10..120 => format!("{seconds} s"),
        _ if hours == 0 => format!("{minutes} min"),
        _ if hours < 48 => format!("{hours} h {} min", minutes % 60),
        _ => format!("{} days", hours / 24),
    }
}

pub fn longest_wait(stats: &QueueStats) -> Option<String> {
    let since = SystemTime::try_from(stats.oldest_ready_time?).ok()?;
    Some(roughly(since.elapsed().unwrap_or_default()))
}

/// To the minute, and without this year.
pub fn short_time(time: Option<Timestamp>, zone: Zone) -> String {
    let this_year = clock(Some(SystemTime::now().into()), zone, "%Y");
    let is_this_year = clock(time, zone, "%Y").get(..4) == this_year.get(..4);
    clock(time, zone, if is_this_year { "%-d %b %H:%M" } else { "%-d %b %Y %H:%M" })
}

pub fn time(time: Option<Timestamp>, zone: Zone) -> String {
    clock(time, zone, "%-d %b %Y %T")
}

pub fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// The names in the services' messages that mean nothing to someone who never sees the API.
const PLAIN_WORDS: [(&str, &str); 9] = [
    ("QUEUED", "queued"),
    ("PROCESSING", "being processed"),
    ("PROCESSED", "processed"),
    ("ON_HOLD", "on hold"),
    ("is ERROR", "is in error"),
    ("in ERROR", "in error"),
    ("with include_processed", "if you tick the box below"),
    ("with revoke_leases", "if you tick the box below"),
    ("while enqueue_paused is set", "until that is resumed, under Rules"),
];

/// From one of the services' messages, which are clauses. What it quotes is left as it is.
pub fn sentence(clause: &str) -> String {
    let (own, quoted) = clause.split_at(clause.find('"').unwrap_or(clause.len()));
    let own =
        PLAIN_WORDS.iter().fold(own.to_owned(), |text, (api, plain)| text.replace(api, plain));
    capitalised(&own) + quoted + if clause.ends_with(['.', '?']) { "" } else { "." }
}

/// A flag or one of its values, such as on-hold, as a label.
pub fn label(word: &str) -> String {
    let words = word.split('-').map(|word| match word {
        "sla" => "SLA",
        "it" => "IT",
        "breached" => "overdue",
        word => word,
    });
    capitalised(&Vec::from_iter(words).join(" "))
}

pub fn error_kind(kind: ErrorKind) -> String {
    let is_exception = kind.as_str_name().ends_with("_EXCEPTION");
    label(&word(kind)) + if is_exception { " exception" } else { "" }
}

/// An enum's values for a field, after the one for leaving it open.
pub fn options<T: ValueEnum>(open: Option<&str>) -> Vec<(String, String)> {
    let words = T::value_variants().iter().cloned().map(word);
    let open = open.map(|open| (String::new(), open.to_owned()));
    open.into_iter().chain(words.map(|word| (word.clone(), label(&word)))).collect()
}

/// The class picks a sign as well as a colour.
pub fn badge(class: &str, text: &str) -> Markup {
    html! { span class={ "badge " (class) } { (text) } }
}

pub fn state(item: &Item) -> Markup {
    let state = word(item.state());
    let review = item.review.as_ref().map(|review| review.status());
    html! {
        @match item.error_kind() {
            ErrorKind::Unspecified => (badge(&state, &label(&state))),
            ErrorKind::Cancelled => (badge("cancelled", "Cancelled")),
            kind => (badge("error", &error_kind(kind))),
        }
        @if let Some(status) = review.filter(|status| *status != ReviewStatus::Unreviewed) {
            " " (badge("plain", &label(&word(status))))
        }
    }
}

pub fn sla(item: &Item) -> Markup {
    let is_finished = matches!(item.state(), ItemState::Processed | ItemState::Error);
    match item.sla_status() {
        SlaStatus::AtRisk => badge("warning", "At risk"),
        SlaStatus::Breached if is_finished => badge("plain", "Late"),
        SlaStatus::Breached => badge("danger", "Overdue"),
        SlaStatus::OnTrack | SlaStatus::Unspecified => html! {},
    }
}

/// What holds a queue back.
pub fn holdups(queue: &Queue, stats: &QueueStats) -> Markup {
    let is_stuck = stats.notifications.iter().any(|it| !it.last_error.is_empty());
    html! {
        @if queue.dequeue_paused { (badge("on-hold", "Paused")) " " }
        @if queue.enqueue_paused { (badge("on-hold", "Takes no new items")) " " }
        @if stats.circuit_open { (badge("danger", "Circuit open")) " " }
        @if is_stuck { (badge("warning", "Notification failing")) " " }
    }
}

/// The end of an id, since its beginning is a time.
pub fn title(item: &Item) -> String {
    let own = [&item.reference, &item.name].into_iter().find(|text| !text.trim().is_empty());
    own.cloned().unwrap_or_else(|| format!("Item …{}", &item.id[item.id.len().saturating_sub(8)..]))
}

pub fn shortened(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
