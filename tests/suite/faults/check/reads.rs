//! The listing, the statistics and the live streams against the journal.

use foldhash::HashSet;

use super::{Audit, ledger::Ledger};
use crate::{
    faults::{
        findings::{Findings, Guarantee::*},
        history::{Glimpse, History},
    },
    support::*,
};

pub fn check_listing(rules: &Queue, audit: &Audit, ledger: &Ledger, findings: &mut Findings) {
    const MISMATCH: &str = "the events do not replay to the listed state";
    if audit.items.len() != ledger.items.len() {
        findings.add(CompleteStreams, MISMATCH, (audit.items.len(), ledger.items.len()));
    }
    let mut references = HashSet::default();
    for item in &audit.items {
        let is_unique = rules.unique_references() == UniqueReferences::Always;
        if is_unique && !references.insert(&item.reference) {
            findings.add(Unique, "two items have one reference", &item.reference);
        }
        let Some(replayed) = ledger.items.get(&*item.id) else {
            findings.add(CompleteStreams, MISMATCH, item);
            continue;
        };
        if (item.state(), item.attempt as usize) != (replayed.state, replayed.attempts.len()) {
            findings.add(CompleteStreams, MISMATCH, (item, replayed));
        }
        let is_as_sent = |it: &NewItem| it.input == item.input && it.reference == item.reference;
        if item.output != replayed.output || !replayed.offer.is_none_or(is_as_sent) {
            findings.add(Durable, "a payload has changed", (item, replayed));
        }
    }
}

pub fn check_readings(history: &History, ledger: &Ledger, findings: &mut Findings) {
    for reading in &history.readings {
        match ledger.counts.get(reading.sequence as usize) {
            None => findings.add(Durable, "a read saw events that are gone", reading),
            Some(counts) if *counts != reading.counts => {
                findings.add(ExactCounts, "counts differ from the events", (reading, counts));
            }
            Some(_) => {}
        }
        let witness = reading.witness.as_deref().and_then(|id| ledger.items.get(id));
        if witness.is_some_and(|item| item.created > reading.sequence) {
            findings.add(Serial, "a read missed an acknowledged change", (reading, witness));
        }
    }
}

pub fn check_streams(history: &History, audit: &Audit, findings: &mut Findings) {
    for stream in history.streams.iter().filter(|stream| !stream.was_refused) {
        // Any events since the audit are left out.
        let last = audit.events.len() as i64;
        let mut seen = stream.events.iter().copied().filter(|it| it.sequence <= last);
        for event in audit.events_for(stream).map(Some).chain([None]) {
            let got = seen.next();
            if got != event.map(Glimpse::of) {
                let breach = "a watcher's events differ from a replay";
                findings.add(CompleteStreams, breach, (got, event));
                break;
            }
        }
    }
}
