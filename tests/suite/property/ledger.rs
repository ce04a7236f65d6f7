//! Replays a queue's events, and holds each to what must be true in any order of calls.

use std::collections::{BTreeMap, HashMap};

use super::script::*;
use crate::support::*;

/// What never changes about an item, and its events do not say.
#[derive(Clone, Copy, Debug, Default)]
pub struct Labels {
    pub reference: &'static str,
    pub key: &'static str,
    pub batch: &'static str,
}

impl Labels {
    pub fn of(new: New, batch: &'static str) -> Self {
        Self { reference: new.reference, key: new.key, batch }
    }
}

#[derive(Debug, Default)]
pub struct Replayed {
    pub id: String,
    pub labels: Labels,
    pub state: ItemState,
    pub error_kind: ErrorKind,
    pub review: ReviewStatus,
    pub attempt: i32,
    /// A subscriber has been told that it is there to be taken.
    pub announced: bool,
}

#[derive(Default)]
pub struct Ledger {
    pub events: Vec<Event>,
    /// Oldest first.
    pub items: Vec<Replayed>,
    /// For each batch, the items that retention has removed.
    pub retired: HashMap<&'static str, Vec<Replayed>>,
    /// The same for the batches whose last item has just gone, which may finish as they go.
    pub parting: HashMap<&'static str, Vec<Replayed>>,
    /// For each batch, whether BATCH_FINISHED has come since it last had an open item.
    pub reported: BTreeMap<String, bool>,
    /// While the circuit is open: when it opened, or let the last probe out.
    pub circuit_time: Option<prost_types::Timestamp>,
    /// When each item was handed out under the present rate limit.
    pub paced: Vec<Option<prost_types::Timestamp>>,
    paused: bool,
}

impl Ledger {
    /// Changes of rules make no events, so `rules` has all that may have been in force, and an
    /// event need only be right by one of them. `labels` are those of the event's item.
    pub fn add(&mut self, event: Event, labels: Labels, rules: &[Rules]) {
        assert_eq!(event.sequence, self.events.len() as i64 + 1, "a gap in the events");
        assert!(self.events.last().is_none_or(|last| moment(last.time) <= moment(event.time)));
        match event.r#type() {
            ItemCreated => self.create(&event, labels, rules),
            BatchFinished => self.finish_batch(event.batch.as_ref().unwrap()),
            kind @ (DequeuePaused | DequeueResumed) => {
                assert_eq!(self.paused, kind == DequeueResumed, "{event:?}");
                self.paused = !self.paused;
            }
            kind @ (CircuitOpened | CircuitClosed) => {
                assert_eq!(self.circuit_time.is_some(), kind == CircuitClosed, "{event:?}");
                self.circuit_time = event.time.filter(|_| kind == CircuitOpened);
            }
            _ => self.change(&event, rules),
        }
        if is_open(event.state()) && event.r#type() != ItemRemoved {
            self.reported.insert(labels.batch.to_owned(), false);
        }
        self.events.push(event);
    }

    pub fn of_item(&self, id: &str) -> impl Iterator<Item = &Event> {
        self.events.iter().filter(move |event| event.item_id == id)
    }

    pub fn of_type(&self, kind: EventType) -> impl Iterator<Item = &Event> {
        self.events.iter().filter(move |event| event.r#type() == kind)
    }

    /// Whether the item at this index must wait for another with its ordering key.
    pub fn is_blocked(&self, at: usize, rules: &Rules) -> bool {
        let key = self.items[at].labels.key;
        let mut line = self.items.iter().enumerate().filter(|(_, it)| it.labels.key == key);
        !key.is_empty()
            && line.any(|(index, it)| {
                it.state == Processing
                    || index < at && rules.holds_up_key(it.state, it.error_kind, it.review)
            })
    }

    fn create(&mut self, event: &Event, labels: Labels, rules: &[Rules]) {
        assert_eq!(self.of_item(&event.item_id).next(), None, "created twice");
        let is_free = |rules: &Rules| !self.is_taken(labels.reference, rules.unique);
        assert!(rules.iter().any(is_free), "a duplicate reference: {event:?}");
        let (id, state) = (event.item_id.clone(), event.state());
        let announced = state == Queued;
        self.items.push(Replayed { id, labels, state, announced, ..Replayed::default() });
    }

    fn change(&mut self, event: &Event, rules: &[Rules]) {
        let at = self.items.iter().position(|item| item.id == event.item_id);
        let at = at.unwrap_or_else(|| panic!("an event of no item: {event:?}"));
        let (item, kind) = (&self.items[at], event.r#type());
        assert!(is_transition(item.state, kind, event.state()), "{item:?} got {event:?}");
        assert_eq!(event.attempt, item.attempt + i32::from(kind == ItemDequeued), "{event:?}");
        match kind {
            ItemDequeued => self.check_dequeue(at, event, rules),
            ItemReady => {
                let has_turn = |rules| !self.is_blocked(at, rules);
                assert!(rules.iter().any(has_turn), "ready out of turn: {event:?}");
            }
            ItemReopened => {
                let is_free = |rules: &Rules| {
                    rules.unique != UniqueReferences::WhileOpen
                        || !self.is_taken(item.labels.reference, rules.unique)
                };
                assert!(rules.iter().any(is_free), "a duplicate reference: {event:?}");
            }
            ItemRemoved => return self.remove(at, event),
            _ => {}
        }

        let item = &mut self.items[at];
        (item.state, item.attempt) = (event.state(), event.attempt);
        item.announced = kind == ItemReady || item.announced && item.state == Queued;
        (item.error_kind, item.review) = match kind {
            ItemFailed => (event.error_kind(), ReviewStatus::Unreviewed),
            ItemReviewed => (item.error_kind, ReviewStatus::from_str_name(&event.notes).unwrap()),
            _ if item.state == Error => (item.error_kind, item.review),
            _ => Default::default(),
        };
    }

    fn check_dequeue(&mut self, at: usize, event: &Event, rules: &[Rules]) {
        let running = self.items.iter().filter(|item| item.state == Processing).count();
        let hours_since = |time| seconds_between(time, event.time) / HOUR as f64;
        let check = |what: &str, holds: &dyn Fn(&Rules) -> bool| {
            assert!(rules.iter().any(holds), "handed out {what}: {event:?}");
        };
        check("unannounced", &|_| self.items[at].announced);
        check("in a pause", &|_| !self.paused);
        check("out of turn", &|rules| !self.is_blocked(at, rules));
        check("past max_processing", &|it| it.max_processing.is_none_or(|most| running < most));
        check("through an open circuit", &|rules| {
            let is_due = |it: Breaker| hours_since(self.circuit_time) >= it.probe_interval as f64;
            self.circuit_time.is_none() || rules.breaker.is_some_and(is_due)
        });
        self.circuit_time = self.circuit_time.and(event.time);

        if let Some(rate) =
            rules[0].rate.filter(|_| rules.iter().all(|it| it.rate == rules[0].rate))
        {
            for (since, time) in self.paced.iter().rev().enumerate() {
                let allowed = rate.burst as f64 + rate.per_hour as f64 * hours_since(*time);
                assert!((since + 2) as f64 <= allowed + 1e-6, "past the rate limit: {event:?}");
            }
            self.paced.push(event.time);
        }
    }

    fn remove(&mut self, at: usize, event: &Event) {
        let item = self.items.remove(at);
        let batch = item.labels.batch;
        if event.notes.is_empty() {
            assert!(!is_open(item.state), "retention removed an open item: {event:?}");
            self.retired.entry(batch).or_default().push(item);
        }
        if self.items.iter().all(|item| item.labels.batch != batch) {
            let (retired, reported) = (self.retired.remove(batch), self.reported.remove(batch));
            self.parting.extend(retired.filter(|_| reported != Some(true)).map(|it| (batch, it)));
        }
    }

    fn finish_batch(&mut self, batch: &Batch) {
        let items = Vec::from_iter(self.items.iter().filter(|it| it.labels.batch == batch.name));
        assert!(batch.sealed && items.iter().all(|it| !is_open(it.state)), "early: {batch:?}");
        let counts = batch.counts.as_ref().unwrap();
        let parting = self.parting.remove(&*batch.name);
        if let Some(retired) =
            parting.filter(|_| items.is_empty() && *counts != ItemCounts::default())
        {
            return assert_counts(counts, retired.iter());
        }
        self.check_counts(batch);
        // A batch that never had an item goes without an event, and its name can then come again.
        let was_reported = self.reported.insert(batch.name.clone(), true) == Some(true);
        assert!(!was_reported || items.is_empty(), "finished twice: {batch:?}");
    }

    pub fn check_counts(&self, batch: &Batch) {
        let stored = self.items.iter().filter(|item| item.labels.batch == batch.name);
        let retired = self.retired.get(&*batch.name).into_iter().flatten();
        assert_counts(batch.counts.as_ref().unwrap(), stored.chain(retired));
    }

    fn is_taken(&self, reference: &str, rule: UniqueReferences) -> bool {
        let mut holders = self.items.iter().filter(|item| item.labels.reference == reference);
        match rule {
            _ if reference.is_empty() => false,
            UniqueReferences::Always => holders.next().is_some(),
            UniqueReferences::WhileOpen => holders.any(|item| is_open(item.state)),
            _ => false,
        }
    }
}

pub fn assert_counts<'a>(counts: &ItemCounts, items: impl Iterator<Item = &'a Replayed>) {
    let items = Vec::from_iter(items);
    let count = |state| items.iter().filter(|item| item.state == state).count() as i64;
    assert_eq!(
        [counts.queued, counts.processing, counts.processed, counts.on_hold, counts.error],
        [Queued, Processing, Processed, OnHold, Error].map(count)
    );
    for error in &counts.errors {
        let listed = items.iter().filter(|item| item.error_kind == error.kind());
        assert_eq!(error.count, listed.count() as i64, "{:?}", error.kind());
    }
    assert_eq!(each!(counts.errors, count).iter().sum::<i64>(), counts.error);
}

pub fn is_transition(from: ItemState, event: EventType, to: ItemState) -> bool {
    match (from, event, to) {
        (Queued, ItemReady, Queued)
        | (Queued, ItemDequeued, Processing)
        | (Queued | Processing | OnHold | Error, ItemProcessed, Processed)
        | (Processing, ItemRetryScheduled | ItemRequeued, Queued)
        | (Queued | Processing | OnHold, ItemFailed, Error)
        | (Processing, ItemReleased, Queued | OnHold)
        | (Queued | Processing, ItemHeld, OnHold)
        | (OnHold, ItemResumed, Queued)
        | (Processed | Error, ItemReopened, Queued | OnHold)
        | (Error, ItemReviewed, Error) => true,
        (Queued | OnHold | Error, ItemUpdated, _)
        | (Queued | Processing | OnHold, SlaAtRisk | SlaBreached, _)
        | (_, ItemRemoved, _) => from == to,
        _ => false,
    }
}
