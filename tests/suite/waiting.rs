//! A Dequeue that waits, and what wakes it.

use std::time::{Duration, Instant};

use crate::support::*;

cases! {
    an_item_wakes_one_of_many_waiters,
    a_new_item_wakes_a_worker_on_any_replica,
    the_end_of_a_delay_wakes_a_worker,
    a_delay_ends_by_itself_in_real_time,
    a_timer_set_by_a_replica_that_is_gone_still_wakes_a_worker @ postgres,
    a_retried_timeout_wakes_a_worker,
    a_release_a_resume_and_a_retry_each_wake_a_worker,
    the_end_of_a_pause_wakes_a_worker,
    a_batch_wakes_as_many_workers_as_it_has_items,
    a_wait_that_runs_out_says_why,
    a_wait_ends_in_time_for_the_deadline,
    a_cancelled_wait_is_handed_nothing,
    two_waits_with_one_request_id_take_one_item,
    large_items_reach_every_one_of_many_waiting_workers,
}

/// A queue, and the same through the replica where the worker waits.
async fn two_sides(w: &World) -> (TestQueue, TestQueue) {
    let q = w.queue_with(rules!(retry_policy = policy!(initial_delay = secs(HOUR)))).await;
    let other = w.replica(&q).await;
    (q, other)
}

async fn a_new_item_wakes_a_worker_on_any_replica(w: &World) {
    let (q, other) = two_sides(w).await;
    for side in [&q, &other] {
        let waiter = side.waiter_with(dequeue!(max_items = 10, worker = "ann")).await;
        let created = q.add("a").await;
        // As it was created, even if the same commit handed it out.
        assert_eq!((created.state(), created.attempt), (Queued, 0));
        let lease = waiter.lease().await;
        assert_eq!((lease.id(), &*lease.item().worker), (&*created.id, "ann"));
    }
}

async fn the_end_of_a_delay_wakes_a_worker(w: &World) {
    let (q, other) = two_sides(w).await;
    let waiter = other.waiter().await;
    q.create(item!(defer_time = w.after(HOUR))).await;
    w.advance(HOUR);
    let mut lease = waiter.lease().await;

    for report in [fail!(), requeue!(until = delay(HOUR))] {
        let waiter = other.waiter().await;
        q.report(&lease, report).await;
        w.advance(HOUR);
        lease = waiter.lease().await;
    }
    assert_eq!(lease.item().attempt, 3);
}

async fn a_delay_ends_by_itself_in_real_time(w: &World) {
    let (q, other) = two_sides(w).await;
    let lease = q.start(item!()).await;
    let waiter = other.waiter().await;
    let deferred = q.report(&lease, fail!(retry_delay = millis(200))).await;
    assert!(moment(waiter.lease().await.item().start_time) >= moment(deferred.defer_time));
}

async fn a_timer_set_by_a_replica_that_is_gone_still_wakes_a_worker(w: &World) {
    let q = w.queue().await;
    let waiter = q.waiter().await;
    let leaver = w.try_start().await.unwrap();
    let through_leaver = TestQueue::named(&Api::connect(leaver.address()), &q.name);
    let item = through_leaver.create(item!(defer_time = w.after(HOUR))).await;
    leaver.stop().await;
    w.advance(HOUR);
    assert_eq!(waiter.lease().await.id(), item.id);
}

async fn a_retried_timeout_wakes_a_worker(w: &World) {
    let q = w.queue_with(instant_retries(1)).await;
    q.start(item!()).await;
    let waiter = w.replica(&q).await.waiter().await;
    w.advance(HOUR);
    assert_eq!(waiter.lease().await.item().attempt, 2);
}

async fn a_release_a_resume_and_a_retry_each_wake_a_worker(w: &World) {
    let (q, other) = two_sides(w).await;
    let mut lease = q.start(item!()).await;
    let ways_back = [
        (release!(), None),
        (release!(on_hold = true), Some(Action::Resume)),
        (fail!(no_retry = true), Some(Action::Retry)),
    ];
    for (report, action) in ways_back {
        let waiter = other.waiter().await;
        q.report(&lease, report).await;
        if let Some(action) = action {
            q.act_on(action, lease.id()).await;
        }
        lease = waiter.lease().await;
    }
    assert_eq!(lease.item().attempt, 4);
}

async fn the_end_of_a_pause_wakes_a_worker(w: &World) {
    let (q, other) = two_sides(w).await;
    q.pause_dequeue(true).await;
    let waiter = other.waiter().await;
    let id = q.add("a").await.id;
    assert_eq!(q.get(&id).await.state(), Queued);
    q.pause_dequeue(false).await;
    assert_eq!(waiter.lease().await.id(), id);
}

async fn a_batch_wakes_as_many_workers_as_it_has_items(w: &World) {
    let (q, other) = two_sides(w).await;
    let waiters = join_all([&q, &other].repeat(4).into_iter().map(TestQueue::waiter)).await;
    q.fill(8).await;
    let leases = join_all(waiters.into_iter().map(|waiter| waiter.lease())).await;
    let mut names = each!(leases, name());
    names.sort();
    assert_eq!(names.concat(), "01234567");
}

async fn a_wait_that_runs_out_says_why(w: &World) {
    let q = w.queue().await;
    for (paused, why) in [(false, IdleReason::NothingReady), (true, IdleReason::Paused)] {
        q.pause_dequeue(paused).await;
        let began = Instant::now();
        let reply = q.try_dequeue(dequeue!(wait = millis(100))).await.unwrap();
        assert!(began.elapsed() >= Duration::from_millis(100));
        assert_eq!(reply, msg!(DequeueResponse, idle_reason = why));
    }
}

async fn a_wait_ends_in_time_for_the_deadline(w: &World) {
    let q = w.queue().await;
    // A starved machine can miss any margin, so one answer in time is enough.
    let answered = async || {
        let mut request = tonic::Request::new(dequeue!(queue = &q.name, wait = secs(MINUTE)));
        request.set_timeout(Duration::from_millis(500));
        let reply = q.api.dequeue(request).await;
        reply.is_ok_and(|reply| reply.idle_reason() == IdleReason::NothingReady)
    };
    eventually("an empty reply before the deadline", answered).await;
}

async fn a_cancelled_wait_is_handed_nothing(w: &World) {
    let q = w.queue().await;
    q.waiter_with(dequeue!(worker = "gone")).await.cancel().await;
    assert_eq!(q.start(item!()).await.item().attempt, 1);
}

async fn two_waits_with_one_request_id_take_one_item(w: &World) {
    let (q, other) = two_sides(w).await;
    let request = dequeue!(request_id = new_id());
    let first = q.waiter_with(request.clone()).await;
    let repeat = other.waiter_with(request).await;
    q.fill(2).await;
    assert_eq!(first.lease().await, repeat.lease().await);
    assert_eq!(q.take().await.name(), "1");
}

async fn large_items_reach_every_one_of_many_waiting_workers(w: &World) {
    let q = w.queue().await;
    let waiters = join_all((0..24).map(|_| q.waiter())).await;
    for _ in 0..2 {
        q.create_all(vec![item!(input = text(MIB), defer_time = w.after(HOUR)); 12]).await;
    }
    w.advance(HOUR);
    let leases = join_all(waiters.into_iter().map(|waiter| waiter.lease())).await;
    assert!(leases.iter().all(|lease| lease.item().input.len() == MIB));
    assert_eq!(q.counts().await, msg!(ItemCounts, processing = 24));
}

async fn an_item_wakes_one_of_many_waiters(w: &World) {
    let q = w.queue().await;
    let mut waiters = Vec::new();
    for _ in 0..10 {
        waiters.push(q.waiter().await);
    }
    q.add("for one").await;
    assert_eq!(waiters.remove(0).lease().await.item().name, "for one");
    assert_eq!(q.api.scrape().await.get("dequeue_wakes_total"), 1.0);
}
