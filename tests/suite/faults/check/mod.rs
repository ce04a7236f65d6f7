//! Holds what the clients saw to the queues' final journals and listings.
//!
//! A queue's journal claims to be the order in which everything happened. So no order need be
//! searched for: the journal must obey the rules, have all that was acknowledged and nothing that
//! was refused, and agree with every read. A call with an unknown outcome may be in it or not.

mod audit;
mod calls;
mod ledger;
mod reads;

pub use self::audit::{Audit, stats};
use self::ledger::Ledger;
use super::{
    clients::{Crowd, PAYMENTS, RECEIPTS},
    findings::{Findings, Guarantee},
};

pub fn check(crowd: &Crowd, audits: &[Audit], findings: &mut Findings) {
    for audit in audits {
        if let Some((due, event)) = (1..).zip(&audit.events).find(|(n, it)| it.sequence != *n) {
            // With no journal to go by, any other finding would be a guess.
            let breach = "a replay skipped or repeated an event";
            return findings.add(Guarantee::CompleteStreams, breach, (due, event));
        }
    }
    let histories = crowd.queues.each_ref().map(|queue| queue.history());
    let mut ledgers = Vec::new();
    for ((queue, history), audit) in crowd.queues.iter().zip(&histories).zip(audits) {
        let ledger = Ledger::replay(&queue.rules, history, &audit.events, findings);
        calls::check_creations(history, &ledger, findings);
        calls::check_leases(history, &ledger, findings);
        calls::check_outcomes(history, &ledger, findings);
        reads::check_listing(&queue.rules, audit, &ledger, findings);
        reads::check_readings(history, &ledger, findings);
        reads::check_streams(history, audit, findings);
        ledgers.push(ledger);
    }
    calls::check_follow_ups(&histories[PAYMENTS], &ledgers[PAYMENTS], &ledgers[RECEIPTS], findings);
    for (queue, ledger) in ledgers.iter().enumerate() {
        let unasked = ledger.items.iter().filter(|(_, item)| item.offer.is_none());
        for (id, _) in unasked.filter(|_| queue != RECEIPTS) {
            findings.add(Guarantee::Atomic, "an item exists that nobody sent", id);
        }
    }
}
