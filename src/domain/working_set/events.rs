//! Recording events.

use super::WorkingSet;
use crate::{
    domain::{Event, Item, Text, Trail},
    proto::{self, EventType},
};

/// Who or what is behind an event.
pub(in crate::domain) struct Cause<'a> {
    pub by_worker: bool,
    pub key_name: Option<&'a str>,
    pub notes: &'a Text,
}

impl Cause<'_> {
    pub const SILENT: Self = Self { by_worker: false, key_name: None, notes: &Text::Empty };
}

impl WorkingSet {
    pub(super) fn record_item_event(
        &mut self,
        item: &mut Item,
        event_type: EventType,
        cause: &Cause,
    ) {
        item.version += 1;
        if item.version <= Trail::EVENTS_COVERED {
            item.trail.add(self.head.mark.number + 1);
        }
        let failed = event_type == EventType::ItemFailed;
        let has_failure = failed || event_type == EventType::ItemRetryScheduled;
        let worker = item.worker.as_deref().filter(|_| cause.by_worker);
        let event = Event {
            worker: worker.unwrap_or_default().to_owned(),
            key_name: cause.key_name.unwrap_or_default().to_owned(),
            notes: cause.notes.as_str().to_owned(),
            item_number: item.key.number(),
            item_id: item.id.as_bytes().to_vec(),
            item_version: item.version,
            state: item.state.into(),
            attempt: item.attempt,
            failure: has_failure.then(|| Box::new(proto::Failure::from(&item.last_failure))),
            error_kind: if failed { item.error_kind.into() } else { 0 },
            ..Event::default()
        };
        self.record(event_type, event);

        let now = self.now();
        let reading = self.head.counters.activity.count(event_type, item, cause.by_worker, now);
        self.changes.activity = self.changes.activity.or(reading);
    }

    pub(in crate::domain) fn record_queue_event(
        &mut self,
        event_type: EventType,
        key_name: Option<&str>,
    ) {
        let key_name = key_name.unwrap_or_default().to_owned();
        self.record(event_type, Event { key_name, ..Event::default() });
    }

    pub(super) fn record(&mut self, event_type: EventType, event: Event) {
        let counters = &mut self.head.counters;
        counters.last_sequence += 1;
        let sequence = counters.last_sequence;
        let event = Event { sequence, event_type: event_type.into(), time: counters.time, ..event };
        for notification in
            self.queue.rules.notifications.iter().filter(|it| it.filter.includes(&event))
        {
            let name = &notification.settings.name;
            match self.to_send.iter_mut().find(|(pending, _)| pending == name) {
                Some((_, sequences)) => *sequences = *sequences.start()..=sequence,
                None => self.to_send.push((name.clone(), sequence..=sequence)),
            }
        }
        self.events.push(event);
        self.require_entry();
    }

    /// The events of this transaction that their items' trails do not cover.
    pub fn history(&self) -> impl Iterator<Item = &Event> {
        self.events.iter().filter(|event| {
            event.item_version > Trail::EVENTS_COVERED
                && self.item(self.queue.key.item(event.item_number)).is_some()
        })
    }
}
