//! Replays a journal, and holds each event to the queue's rules.

use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::{
    faults::{
        findings::{Findings, Guarantee::*},
        history::{Counts, History, Micros, micros},
    },
    property::is_transition,
    support::*,
};

#[derive(Default)]
pub struct Ledger<'a> {
    pub items: HashMap<&'a str, Replayed<'a>>,
    /// The events that workers' outcomes made, by their tags.
    pub outcomes: HashMap<&'a str, &'a Event>,
    /// After each event, beginning with none.
    pub counts: Vec<Counts>,
    /// The open items of each ordering key, by the sequence of their creation.
    lines: HashMap<&'a str, BTreeSet<i64>>,
    /// For each dequeue: when it took its items, and how many it still holds.
    claims: HashMap<&'a str, (Micros, usize)>,
    /// When the rate limit will have caught up with the items that were handed out.
    paced_until: Micros,
}

#[derive(Debug, Default)]
pub struct Replayed<'a> {
    /// What a producer sent. A follow-up has none.
    pub offer: Option<&'a NewItem>,
    pub created: i64,
    pub state: ItemState,
    pub attempts: Vec<Attempt<'a>>,
    pub output: &'a str,
    retries: i32,
    not_before: Micros,
}

#[derive(Debug)]
pub struct Attempt<'a> {
    pub worker: &'a str,
    pub start: Micros,
    pub timed_out: Option<Micros>,
    /// When an outcome was accepted. A Complete may follow a timeout.
    pub settled: Option<Micros>,
}

impl<'a> Ledger<'a> {
    pub fn replay(
        rules: &Queue,
        history: &'a History,
        events: &'a [Event],
        findings: &mut Findings,
    ) -> Self {
        let offers = history.creations.iter().flat_map(|creation| &creation.items);
        let offers = HashMap::from_iter(offers.map(|item| (&*item.id, item)));
        let delays = HashMap::from_iter(history.settlements.iter().map(|it| (&*it.tag, it.delay)));
        let mut ledger = Self { counts: vec![Counts::default()], ..Self::default() };
        let mut latest = 0;
        for event in events {
            if time(event) < latest {
                findings.add(NeverEarly, "a queue's time went back", event);
            }
            latest = time(event);
            let mut item = ledger.items.remove(&*event.item_id).unwrap_or_default();
            match (item.state, event.r#type()) {
                (ItemState::Unspecified, ItemCreated) => {
                    item.offer = offers.get(&*event.item_id).copied();
                    item.created = event.sequence;
                    item.not_before = item.offer.and_then(|it| micros(it.defer_time)).unwrap_or(0);
                }
                (_, ItemCreated) => findings.add(SafeRepeats, "an item was created twice", event),
                (Processing, ItemDequeued) => {
                    findings.add(OneLease, "an item was handed out under a live lease", event);
                }
                (from, kind) if !is_transition(from, kind, event.state()) => {
                    findings.add(Serial, "an event does not follow from the last", (from, event));
                }
                _ => {}
            }
            if event.r#type() == ItemDequeued {
                ledger.check_limits(rules, &item, event, findings);
                ledger.begin_attempt(&mut item, event, findings);
            } else if ![ItemCreated, ItemReady].contains(&event.r#type()) {
                let delay = delays.get(&*event.notes).copied();
                ledger.end_attempt(&mut item, event, delay, findings);
            }
            item.retries += i32::from(event.r#type() == ItemRetryScheduled);
            if Some(item.retries) > rules.retry_policy.unwrap_or_default().max_retries {
                findings.add(WithinLimits, "an item was retried too often", event);
            }
            ledger.enter_state(item, event);
        }
        ledger
    }

    pub fn attempt(&self, item: &str, number: i32) -> Option<&Attempt<'a>> {
        self.items.get(item)?.attempts.get(usize::try_from(number - 1).ok()?)
    }

    fn check_limits(
        &mut self,
        rules: &Queue,
        item: &Replayed,
        event: &Event,
        found: &mut Findings,
    ) {
        if time(event) < item.not_before {
            found.add(NeverEarly, "an item was handed out before its time", (item, event));
        }
        if item.offer.and_then(|it| micros(it.expire_time)).is_some_and(|it| it <= time(event)) {
            found.add(WithinLimits, "an expired item was handed out", (item, event));
        }
        if self.lines.get(item.key()).is_some_and(|line| line.first() != Some(&item.created)) {
            found.add(WithinLimits, "an item was handed out before its turn", (item, event));
        }
        let running = self.counts.last().unwrap()[Processing as usize];
        if rules.max_processing > 0 && running >= rules.max_processing.into() {
            found.add(WithinLimits, "max_processing was passed", event);
        }
        if let Some(rate) = rules.rate_limit {
            let interval = rate.period.unwrap().seconds * 1_000_000 / i64::from(rate.items);
            self.paced_until = self.paced_until.max(time(event)) + interval;
            // The millisecond allows for rounding.
            if self.paced_until - time(event) > interval * i64::from(rate.burst) + 1000 {
                found.add(WithinLimits, "the rate limit was passed", event);
            }
        }
    }

    fn begin_attempt(&mut self, item: &mut Replayed<'a>, event: &'a Event, found: &mut Findings) {
        let (worker, start) = (&*event.actor, time(event));
        item.attempts.push(Attempt { worker, start, timed_out: None, settled: None });
        if event.attempt as usize != item.attempts.len() {
            found.add(Serial, "attempts are not numbered in order", event);
        }
        let (taken, live) = self.claims.entry(worker).or_default();
        if *live > 0 && *taken != start {
            found.add(SafeRepeats, "a repeated dequeue took more items", event);
        }
        (*taken, *live) = (start, *live + 1);
    }

    /// `delay` is that of the outcome that made the event, if one did.
    fn end_attempt(
        &mut self,
        item: &mut Replayed<'a>,
        event: &'a Event,
        delay: Option<Micros>,
        found: &mut Findings,
    ) {
        let failure = event.failure.as_ref().map(Failure::kind);
        if failure == Some(Expired) {
            let expiry = item.offer.and_then(|it| micros(it.expire_time));
            if item.state != Queued || expiry.is_none_or(|expiry| time(event) < expiry) {
                found.add(NeverEarly, "an item expired before its time", (item, event));
            }
            return;
        }
        let Some(attempt) = item.attempts.last_mut() else {
            return found.add(Atomic, "an outcome exists that nobody sent", event);
        };
        if item.state == Processing {
            self.claims.entry(attempt.worker).and_modify(|(_, live)| *live -= 1);
        }
        if let Some(delay) = delay {
            let is_late = attempt.timed_out.is_some() && event.r#type() != ItemProcessed;
            let is_repeat = self.outcomes.insert(&event.notes, event).is_some();
            if attempt.settled.replace(time(event)).is_some() || is_late || is_repeat {
                found.add(OneLease, "a lease has two outcomes", (&attempt, event));
            }
            item.not_before = time(event) + delay;
            item.output = if event.r#type() == ItemProcessed { &event.notes } else { "" };
            return;
        }
        match failure {
            Some(ProcessingTimeout) => attempt.timed_out = Some(time(event)),
            _ => found.add(Atomic, "an outcome exists that nobody sent", event),
        }
    }

    fn enter_state(&mut self, mut item: Replayed<'a>, event: &'a Event) {
        let mut counts = *self.counts.last().unwrap();
        counts[item.state as usize] -= 1;
        counts[event.state() as usize] += 1;
        counts[ItemState::Unspecified as usize] = 0;
        self.counts.push(counts);

        item.state = event.state();
        if !item.key().is_empty() {
            // The one queue with ordering keys skips errors.
            let line = self.lines.entry(item.key()).or_default();
            match item.state {
                Processed | Error => line.remove(&item.created),
                _ => line.insert(item.created),
            };
        }
        self.items.insert(&event.item_id, item);
    }
}

impl<'a> Replayed<'a> {
    fn key(&self) -> &'a str {
        self.offer.map_or("", |offer| &offer.ordering_key)
    }
}

pub fn time(event: &Event) -> Micros {
    micros(event.time).unwrap()
}
