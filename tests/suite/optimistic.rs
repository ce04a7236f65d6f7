//! On PostgreSQL, a replica runs the rules on what it remembers, and checks that as it commits.

use std::time::Duration;

use futures_util::FutureExt;

use crate::support::*;

cases! {
    a_commit_that_never_arrived_is_run_again @ postgres,
    a_commit_whose_answer_was_lost_is_not_run_again @ postgres,
    a_commit_that_arrives_late_is_judged_at_its_own_time @ postgres,
    nothing_is_written_on_what_another_replica_has_outdated @ postgres,
    nothing_is_answered_from_what_another_replica_has_outdated @ postgres,
    a_repeated_wait_gets_the_leases_that_another_replica_gave @ postgres,
}

/// Dequeues until a commit meets the mishap, and gives that reply. Run twice, it would take two items.
async fn dequeue_until(w: &World, mishap: Mishap) -> Reply<DequeueResponse> {
    let (link, _server, q) = linked(w).await;
    q.fill(1000).await;
    // Another kind of transaction would claim its locks in a message of its own.
    let mut sprung = Box::pin(link.trap_all(&[CLAIM, "in one statement"], mishap));
    for taken in 1..1000 {
        let reply = q.try_dequeue(dequeue!(worker = "in one statement")).await;
        if (&mut sprung).now_or_never().is_some() {
            assert_eq!(q.counts().await.processing, taken);
            q.take().await;
            q.assert_counts_are_exact().await;
            return reply;
        }
        reply.unwrap();
    }
    panic!("no commit was a single statement");
}

async fn a_commit_that_never_arrived_is_run_again(w: &World) {
    assert_eq!(dequeue_until(w, Mishap::CutBefore).await.unwrap().leases.len(), 1);
}

async fn a_commit_whose_answer_was_lost_is_not_run_again(w: &World) {
    let reply = dequeue_until(w, Mishap::CutAfter).await;
    // On a busy machine it may have come too late to be taken, and then it is run again.
    if reply.is_err() {
        reply.refused("STORE_UNAVAILABLE");
    }
}

async fn a_commit_that_arrives_late_is_judged_at_its_own_time(w: &World) {
    let (link, _server, q) = linked(w).await;
    q.add("first").await;
    q.add("second").await;
    link.set_delay(Duration::from_millis(200));
    let sent = w.after(0);
    let late = q.add("late").await;
    assert!(seconds_between(Some(sent), late.create_time) >= 0.2);
    link.set_delay(Duration::ZERO);
    assert_eq!(each!(q.items().await, name), ["first", "second", "late"]);
}

/// Leaves a replica sure of what it knows of a queue.
async fn settle_down(w: &World, q: &TestQueue) {
    q.try_dequeue(only!(reference = "none".to_owned())).await.unwrap();
    w.advance(2);
}

async fn nothing_is_written_on_what_another_replica_has_outdated(w: &World) {
    let q = w.queue_with(rules!(unique_references = UniqueReferences::Always as i32)).await;
    let other = w.replica(&q).await;
    for name in ["a", "b", "c"] {
        q.create(item!(name = name, ordering_key = "k")).await;
    }

    settle_down(w, &q).await;
    let lease = other.take_with(dequeue!()).await;
    q.assert_idle().await;

    settle_down(w, &q).await;
    other.report(&lease, complete!()).await;
    q.try_report(&lease, fail!()).await.refused("LEASE_LOST");

    settle_down(w, &q).await;
    other.create(item!(name = "urgent", priority = 1, reference = "r")).await;
    assert_eq!(q.take_with(dequeue!()).await.item().name, "urgent");

    settle_down(w, &q).await;
    other.try_delete(true).await.unwrap();
    q.try_create(item!()).await.refused("QUEUE_NOT_FOUND");
}

async fn nothing_is_answered_from_what_another_replica_has_outdated(w: &World) {
    let q = w.queue_with(rules!(enqueue_paused = true)).await;
    let other = w.replica(&q).await;

    settle_down(w, &q).await;
    other.update("enqueue_paused", rules!()).await;
    q.add_in(Processed).await;

    settle_down(w, &q).await;
    other.add("elsewhere").await;
    assert_eq!(q.take_with(dequeue!()).await.item().name, "elsewhere");
    q.assert_counts_are_exact().await;
}

async fn a_repeated_wait_gets_the_leases_that_another_replica_gave(w: &World) {
    let q = w.queue().await;
    let other = w.replica(&q).await;
    q.add_in(Processed).await;
    settle_down(w, &q).await;

    other.add("only").await;
    let request = dequeue!(request_id = new_id(), wait = secs(5 * MINUTE));
    let first = other.take_with(request.clone()).await;
    assert_eq!(patiently("the repeat", q.take_with(request)).await.token, first.token);
}
