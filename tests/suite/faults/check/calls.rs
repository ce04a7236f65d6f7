//! Each write's answer against the journal.

use foldhash::{HashMap, HashSet};

use super::ledger::{Ledger, time};
use crate::{
    faults::{
        findings::{Findings, Guarantee::*},
        history::{Answer, Grant, History, Settlement},
    },
    support::*,
};

pub fn check_creations(history: &History, ledger: &Ledger, findings: &mut Findings) {
    for creation in &history.creations {
        let items = &creation.items;
        let stored = items.iter().filter(|item| ledger.items.contains_key(&*item.id)).count();
        let holders = match &creation.holders {
            Answer::Done(holders) => holders,
            Answer::Refused(reason) if stored > 0 => {
                findings.add(Atomic, "a refused call created an item", (reason, items));
                continue;
            }
            Answer::Unknown if !creation.is_contested && ![0, items.len()].contains(&stored) => {
                findings.add(Atomic, "a batch was created in part", items);
                continue;
            }
            _ => continue,
        };
        for (item, holder) in items.iter().zip(holders) {
            let Some(held) = ledger.items.get(&**holder) else {
                findings.add(Durable, "an acknowledged item is gone", (holder, item));
                continue;
            };
            let is_holder = held.offer.is_some_and(|offer| offer.reference == item.reference);
            if *holder != item.id && (!is_holder || ledger.items.contains_key(&*item.id)) {
                findings.add(Unique, "a duplicate was answered with the wrong item", (item, held));
            }
        }
    }
}

pub fn check_leases(history: &History, ledger: &Ledger, findings: &mut Findings) {
    for grant in &history.grants {
        let offer = ledger.items.get(&*grant.item).and_then(|item| item.offer);
        if offer.is_some_and(|offer| offer.input != grant.input) {
            findings.add(Durable, "a worker was given another input", (grant, offer));
        }
        match ledger.attempt(&grant.item, grant.attempt) {
            Some(attempt) if attempt.worker == grant.worker && attempt.start == grant.start => {
                if attempt.timed_out.is_some_and(|end| end < grant.expiry) {
                    findings.add(NeverEarly, "a lease ended before its time", (grant, attempt));
                }
            }
            Some(other) if other.start <= grant.start => {
                findings.add(OneLease, "two workers were given one attempt", (grant, other));
            }
            _ => findings.add(Durable, "an acknowledged lease is gone", grant),
        }
    }
}

pub fn check_outcomes(history: &History, ledger: &Ledger, findings: &mut Findings) {
    let grants = history.grants.iter().map(|grant| ((&*grant.item, grant.attempt), grant));
    let grants = HashMap::from_iter(grants);
    for sent in &history.settlements {
        let grant = grants[&(&*sent.item, sent.attempt)];
        match (ledger.outcomes.get(&*sent.tag), &sent.answer) {
            (Some(event), Answer::Refused(_)) => {
                findings.add(Atomic, "a refused outcome took effect", (sent, event));
            }
            (Some(event), _) => {
                let is_own = event.item_id == sent.item && event.actor == grant.worker;
                if !is_own || has_run_out(grant, sent, time(event)) {
                    findings.add(OneLease, "a stale lease was accepted", (grant, sent, event));
                } else if !is_stored_as(sent, event.r#type()) {
                    findings.add(Durable, "an outcome was stored as another", (sent, event));
                }
                let next = ledger.attempt(&sent.item, sent.attempt + 1);
                let is_latest = next.is_none_or(|next| next.start > sent.answered);
                if sent.answer == Answer::LostOnRepeat && is_latest {
                    findings.add(SafeRepeats, "an accepted outcome's repeat was refused", sent);
                }
            }
            (None, Answer::Done(())) => {
                if has_run_out(grant, sent, sent.sent) || had_ended(ledger, sent, sent.sent) {
                    findings.add(OneLease, "a stale lease was accepted", (grant, sent));
                } else {
                    findings.add(Durable, "an acknowledged outcome is gone", sent);
                }
            }
            (None, Answer::Refused(reason)) if reason == "LEASE_LOST" => {
                let attempt = ledger.attempt(&sent.item, sent.attempt);
                let is_stored = attempt.is_some_and(|it| it.start == grant.start);
                if is_stored && !had_ended(ledger, sent, sent.answered) {
                    findings.add(NeverEarly, "a live lease was refused", (sent, attempt));
                }
            }
            (None, _) => {}
        }
    }
}

/// No item here runs out of requeues, so only a failure may end in ERROR.
fn is_stored_as(sent: &Settlement, event: EventType) -> bool {
    event == sent.event || (sent.event, event) == (ItemRetryScheduled, ItemFailed)
}

/// Whether the lease was by then too old for this outcome, even if no timer had fired yet.
fn has_run_out(grant: &Grant, sent: &Settlement, moment: i64) -> bool {
    sent.event != ItemProcessed && !grant.may_last_longer && grant.expiry < moment
}

/// Whether the journal had by then closed the lease to this outcome.
fn had_ended(ledger: &Ledger, sent: &Settlement, moment: i64) -> bool {
    let Some(attempt) = ledger.attempt(&sent.item, sent.attempt) else { return false };
    let next = ledger.attempt(&sent.item, sent.attempt + 1).map(|next| next.start);
    let timeout = attempt.timed_out.filter(|_| sent.event != ItemProcessed);
    [attempt.settled, timeout, next].into_iter().flatten().any(|end| end <= moment)
}

pub fn check_follow_ups(
    history: &History,
    payments: &Ledger,
    receipts: &Ledger,
    findings: &mut Findings,
) {
    let accepted = history.settlements.iter().filter(|it| payments.outcomes.contains_key(&*it.tag));
    let due = HashSet::from_iter(accepted.filter_map(|it| it.follow_up.as_deref()));
    for id in due.iter().filter(|id| !receipts.items.contains_key(**id)) {
        findings.add(Chained, "an item was completed without its follow-up", id);
    }
    for id in receipts.items.keys().filter(|id| !due.contains(**id)) {
        findings.add(Chained, "a follow-up exists without its completion", id);
    }
}
