//! The checker can fail: behind a shim that breaks one guarantee, it names that guarantee.

use std::time::Duration;

use super::{
    findings::{
        Findings,
        Guarantee::{self, *},
    },
    liar::Lie,
    round::Plan,
    site::Store,
};
use crate::support::*;

cases! {
    an_honest_shim_passes @ sqlite,
    a_stale_lease_that_is_accepted_is_caught @ sqlite,
    a_skipped_event_is_caught @ sqlite,
    a_reply_before_its_commit_is_caught @ sqlite,
    ignored_rules_are_caught @ sqlite,
    half_done_and_twice_done_calls_are_caught @ sqlite,
    false_reads_are_caught @ sqlite,
    a_wrong_input_and_a_refused_repeat_are_caught @ sqlite,
    items_that_end_in_error_unasked_are_caught @ sqlite,
    a_run_in_which_nothing_is_worked_on_fails @ sqlite,
}

async fn findings_behind(lie: Lie) -> Findings {
    let mut plan = Plan { lie: Some(lie), items: 300, ..Plan::short(Store::Sqlite, &[]) };
    if lie == Lie::HandsOutNothing {
        plan.patience = Duration::from_secs(1);
    }
    plan.run().await.findings
}

/// These, and no breach of any other guarantee.
async fn assert_caught(lie: Lie, breaches: &[(Guarantee, &'static str)]) {
    let findings = findings_behind(lie).await;
    for (guarantee, breach) in breaches {
        findings.assert_has(*guarantee, breach);
    }
    let is_expected = |found| breaches.iter().any(|(guarantee, _)| *guarantee == found);
    assert!(findings.guarantees().all(is_expected), "it found too much:\n{findings}");
}

async fn an_honest_shim_passes(_: &World) {
    findings_behind(Lie::None).await.assert_none();
}

async fn a_stale_lease_that_is_accepted_is_caught(_: &World) {
    assert_caught(Lie::AcceptsStaleLeases, &[(OneLease, "a stale lease was accepted")]).await;
}

async fn a_skipped_event_is_caught(_: &World) {
    let breach = (CompleteStreams, "a watcher's events differ from a replay");
    assert_caught(Lie::SkipsEvents, &[breach]).await;
}

async fn a_reply_before_its_commit_is_caught(_: &World) {
    let findings = findings_behind(Lie::RepliesBeforeCommit).await;
    findings.assert_has(Durable, "an acknowledged item is gone");
    findings.assert_has(Durable, "an acknowledged outcome is gone");
}

async fn ignored_rules_are_caught(_: &World) {
    let breaches = [
        (Unique, "two items have one reference"),
        (NeverEarly, "an item was handed out before its time"),
        (WithinLimits, "an expired item was handed out"),
        (WithinLimits, "an item was handed out before its turn"),
        (WithinLimits, "max_processing was passed"),
        (WithinLimits, "the rate limit was passed"),
    ];
    assert_caught(Lie::IgnoresRules, &breaches).await;
}

async fn half_done_and_twice_done_calls_are_caught(_: &World) {
    let breaches = [
        (Atomic, "a refused call created an item"),
        (Chained, "an item was completed without its follow-up"),
        (NeverEarly, "a lease ended before its time"),
        (SafeRepeats, "a repeated dequeue took more items"),
    ];
    assert_caught(Lie::MishandlesCalls, &breaches).await;
}

async fn false_reads_are_caught(_: &World) {
    let breaches = [
        (Serial, "a read missed an acknowledged change"),
        (ExactCounts, "counts differ from the events"),
        (CompleteStreams, "the events do not replay to the listed state"),
    ];
    assert_caught(Lie::FalsifiesReads, &breaches).await;
}

async fn a_wrong_input_and_a_refused_repeat_are_caught(_: &World) {
    let findings = findings_behind(Lie::MisleadsWorkers).await;
    findings.assert_has(Durable, "a worker was given another input");
    findings.assert_has(SafeRepeats, "an accepted outcome's repeat was refused");
}

async fn items_that_end_in_error_unasked_are_caught(_: &World) {
    let findings = findings_behind(Lie::EndsItemsUnasked).await;
    findings.assert_has(NeverEarly, "an item expired before its time");
    findings.assert_has(Durable, "an outcome was stored as another");
}

async fn a_run_in_which_nothing_is_worked_on_fails(_: &World) {
    let findings = findings_behind(Lie::HandsOutNothing).await;
    findings.assert_has(MeaningfulRun, "too little happened");
    findings.assert_has(Recovers, "a queue did not drain");
}
