//! An item's history, newest first.

use std::time::SystemTime;

use maud::{Markup, html};

use crate::{
    files::Zone,
    http::console::show,
    proto::{ErrorKind, Event, EventType, Failure, Item},
    ui::words::word,
};

pub const MAX_EVENTS: usize = 200;
/// Of a note or a failure's text, each of which may be 64 KiB. The latest are shown whole above.
const TEXT_CHARS: usize = 2000;

pub fn view(events: &[Event], item: &Item, zone: Zone) -> Markup {
    html! {
        ol.timeline {
            @for (index, event) in events.iter().enumerate().rev() {
                li class=(word(event.r#type())) {
                    p {
                        b { (what(event)) }
                        @if !event.actor.is_empty() { " by " bdi { (event.actor) } }
                        @if let Some(span) = took(&events[..index], event) {
                            span.quiet { " after " (span) }
                        }
                    }
                    span.when { (show::time(event.time, zone)) }
                    @let message = event.failure.as_ref().map_or("", |it| &it.message);
                    @if let Some(it) = &event.failure {
                        @let message = show::shortened(message, TEXT_CHARS);
                        (failure(&Failure { message, ..it.clone() }))
                    }
                    @if !event.notes.is_empty() && event.notes != message {
                        p.words { (show::shortened(&event.notes, TEXT_CHARS)) }
                    }
                }
            }
        }
        @if events.len() == MAX_EVENTS && item.version > MAX_EVENTS as i64 {
            p.quiet {
                "These are the latest " (MAX_EVENTS) " events. " code {
                    "workqueue item show"
                } " prints them all."
            }
        }
    }
}

pub fn failure(failure: &Failure) -> Markup {
    html! {
        p.words {
            @if !failure.code.is_empty() { code { (failure.code) } " " }
            (failure.message)
        }
    }
}

fn what(event: &Event) -> String {
    let cause = event.failure.as_ref().map(|it| show::error_kind(it.kind())).unwrap_or_default();
    match (event.r#type(), event.error_kind()) {
        (EventType::ItemDequeued, _) => format!("Attempt {} started", event.attempt),
        (EventType::ItemRetryScheduled, _) => format!("{cause}, to be retried"),
        (EventType::ItemFailed, ErrorKind::DeadLetter) => format!("{cause}, given up"),
        (EventType::ItemFailed, kind) => show::error_kind(kind),
        (EventType::ItemReopened, _) => "Retried".to_owned(),
        (EventType::ItemUpdated, _) => "Edited".to_owned(),
        (EventType::ItemRequeued, _) => "Put back for later".to_owned(),
        (EventType::SlaAtRisk, _) => "At risk of being late".to_owned(),
        (EventType::SlaBreached, _) => "Overdue".to_owned(),
        (other, _) => show::label(&word(other)),
    }
}

/// How long the attempt ran, if this event ended one.
fn took(earlier: &[Event], event: &Event) -> Option<String> {
    let is_sla = |it: &Event| matches!(it.r#type(), EventType::SlaAtRisk | EventType::SlaBreached);
    let start = earlier.iter().rfind(|it| !is_sla(it))?;
    if start.r#type() != EventType::ItemDequeued || is_sla(event) {
        return None;
    }
    let [start, end] = [start.time?, event.time?].map(SystemTime::try_from);
    end.ok()?.duration_since(start.ok()?).ok().map(show::roughly)
}
