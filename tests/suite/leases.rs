//! A lease's life: heartbeats, its one outcome, running out, and being lost.

use std::time::Duration;

use crate::support::*;

cases! {
    a_release_that_allows_for_lateness_holds_an_item_that_would_be_retried,
    complete_records_the_output_and_ends_the_lease,
    a_heartbeat_keeps_a_lease_alive_and_makes_no_event,
    an_extension_counts_from_now_and_defaults_to_the_first_duration,
    a_shortened_lease_runs_out_at_its_new_time,
    the_next_attempt_sees_the_saved_progress,
    by_default_a_lease_that_runs_out_ends_the_item,
    after_a_timeout_only_complete_is_accepted,
    a_lease_is_lost_to_the_next_attempt_even_under_one_worker_name,
    repeating_an_outcome_changes_nothing_and_any_other_is_refused,
    a_repeat_does_not_overwrite_the_first_outcome,
    a_repeat_succeeds_until_another_attempt_begins,
    an_operators_action_ends_repeats_and_late_completes,
    a_lease_is_good_on_any_replica_and_after_a_restart,
    a_garbage_or_altered_token_is_a_lost_lease,
    a_token_does_not_fit_a_new_item_with_the_same_id,
    what_is_acknowledged_at_a_leases_very_end_stands,
}

async fn complete_records_the_output_and_ends_the_lease(w: &World) {
    let q = w.queue().await;
    q.fill(1).await;
    let lease = q.take_with(dequeue!(worker = "ann")).await;
    w.advance(MINUTE);
    let item = q.report(&lease, complete!(output = "{ \"a\" : 1.0 }", notes = "paid")).await;
    assert_eq!((item.state(), item.lease_expire_time), (Processed, None));
    assert_eq!([&item.output, &item.notes, &item.worker], ["{ \"a\" : 1.0 }", "paid", "ann"]);
    assert!(seconds_between(item.start_time, item.finish_time) >= 60.0);
    w.advance(DAY);
    q.assert_idle().await;
    assert_eq!(q.get(&item.id).await, item);
    assert_eq!(q.event_types(&item.id).await, [ItemCreated, ItemDequeued, ItemProcessed]);
}

async fn a_heartbeat_keeps_a_lease_alive_and_makes_no_event(w: &World) {
    let q = w.queue().await;
    let lease = q.start(item!()).await;
    for _ in 0..3 {
        w.advance(20 * MINUTE);
        assert_eq!(q.report(&lease, extend!()).await.state(), Processing);
    }
    assert_eq!(q.events().await.len(), 2);
    w.advance(30 * MINUTE);
    q.reaches(lease.id(), Error).await;
}

async fn an_extension_counts_from_now_and_defaults_to_the_first_duration(w: &World) {
    let q = w.queue().await;
    q.fill(1).await;
    let lease = q.take_with(dequeue!(lease_duration = secs(2 * HOUR))).await;
    for (asked, expected) in [(Some(7 * DAY), 7 * DAY), (None, 2 * HOUR), (Some(HOUR), HOUR)] {
        w.advance(20 * MINUTE);
        let earliest = w.after(expected);
        let request =
            msg!(ExtendLeaseRequest, lease_token = &lease.token, lease_duration = asked.map(secs));
        let expiry = q.api.extend_lease(request).await.unwrap().lease_expire_time;
        assert!(seconds_between(Some(earliest), expiry) < 600.0);
        w.restart().await;
        assert_eq!(q.get(lease.id()).await.lease_expire_time, expiry);
    }
}

async fn a_shortened_lease_runs_out_at_its_new_time(w: &World) {
    let q = w.queue().await;
    let lease = q.start(item!()).await;
    q.report(&lease, extend!(lease_duration = secs(1))).await;
    w.advance(1);
    q.reaches(lease.id(), Error).await;
}

async fn the_next_attempt_sees_the_saved_progress(w: &World) {
    let q = w.queue_with(instant_retries(1)).await;
    let lease = q.start(item!()).await;
    q.report(&lease, extend!(progress = "page 7".to_owned())).await;
    q.report(&lease, extend!()).await;
    w.advance(HOUR);
    let next = q.take().await;
    assert_eq!(next.item().progress, "page 7");
    assert_eq!(q.report(&next, extend!(progress = String::new())).await.progress, "");
}

async fn by_default_a_lease_that_runs_out_ends_the_item(w: &World) {
    let q = w.queue().await;
    q.fill(1).await;
    let lease = q.take_with(dequeue!(worker = "ann")).await;
    w.advance(30 * MINUTE);
    let item = q.reaches(lease.id(), Error).await;
    assert_eq!((item.error_kind(), item.retry_count), (ProcessingTimeout, 0));
    assert_eq!((&*item.worker, item.lease_expire_time), ("ann", None));
    assert!(moment(item.finish_time) >= moment(lease.item().lease_expire_time));
    let event = q.last_event(&item.id).await;
    assert_eq!(
        (event.r#type(), event.error_kind(), &*event.actor),
        (ItemFailed, ProcessingTimeout, "")
    );
    assert_eq!(event.failure, item.last_failure);
    assert_eq!(event.failure.unwrap().kind(), ProcessingTimeout);
}

async fn after_a_timeout_only_complete_is_accepted(w: &World) {
    for rules in [rules!(), instant_retries(1)] {
        let q = w.queue_with(rules).await;
        let lease = q.start(item!()).await;
        w.advance(HOUR);
        for report in every_report().into_iter().skip(1) {
            q.try_report(&lease, report).await.refused("LEASE_LOST");
        }
        w.restart().await;
        let item = q.report(&lease, complete!(output = "late")).await;
        assert_eq!((item.state(), item.error_kind, &*item.output), (Processed, 0, "late"));
        assert_eq!(q.report(&lease, complete!()).await, item);
        q.assert_idle().await;
        q.assert_counts_are_exact().await;
    }
}

async fn a_lease_is_lost_to_the_next_attempt_even_under_one_worker_name(w: &World) {
    let q = w.queue_with(instant_retries(1)).await;
    q.fill(1).await;
    let a = q.take_with(dequeue!(worker = "robot")).await;
    w.advance(HOUR);
    let b = q.take_with(dequeue!(worker = "robot")).await;
    q.assert_lost(&a).await;
    assert_eq!(q.report(&b, complete!(output = "b")).await.output, "b");
    q.assert_lost(&a).await;
}

async fn repeating_an_outcome_changes_nothing_and_any_other_is_refused(w: &World) {
    for accepted in every_report().into_iter().take(4) {
        let q = w.queue_with(rules!(retry_policy = policy!(initial_delay = secs(HOUR)))).await;
        let lease = q.start(item!()).await;
        let item = q.report(&lease, accepted.clone()).await;
        let stats = q.steady_stats().await;
        for restart in [false, true] {
            if restart {
                w.restart().await;
            }
            for report in every_report() {
                let reply = q.try_report(&lease, report.clone()).await;
                if report == accepted {
                    assert_eq!(reply.unwrap(), item);
                } else {
                    reply.refused("LEASE_LOST");
                }
            }
        }
        assert_eq!(q.steady_stats().await, stats);
    }
}

async fn a_repeat_does_not_overwrite_the_first_outcome(w: &World) {
    let q = w.queue().await;
    let lease = q.start(item!()).await;
    let first = q.report(&lease, complete!(output = "1", notes = "1")).await;
    assert_eq!(q.report(&lease, complete!(output = "2", notes = "2")).await, first);
    assert_eq!(q.items().await, [first]);
}

async fn a_repeat_succeeds_until_another_attempt_begins(w: &World) {
    let q = w.queue().await;
    let lease = q.start(item!()).await;
    q.report(&lease, fail!()).await;
    w.advance(MINUTE);
    assert_eq!(q.report(&lease, fail!()).await.retry_count, 1);
    q.work(fail!(no_retry = true)).await;
    q.assert_lost(&lease).await;
}

async fn an_operators_action_ends_repeats_and_late_completes(w: &World) {
    for action in [Action::Retry, Action::Complete, Action::Delete] {
        let q = w.queue().await;
        let (failed, silent) = (q.start(item!()).await, q.start(item!()).await);
        q.report(&failed, fail!(no_retry = true)).await;
        w.advance(HOUR);
        q.reaches(silent.id(), Error).await;
        assert_eq!(q.act(action, everything()).await.changed, 2);
        q.assert_lost(&failed).await;
        q.assert_lost(&silent).await;
    }
}

async fn a_lease_is_good_on_any_replica_and_after_a_restart(w: &World) {
    let q = w.queue().await;
    let lease = q.start(item!()).await;
    let other = w.replica(&q).await;
    other.report(&lease, extend!(lease_duration = secs(DAY))).await;
    // The first replica last knew the lease to end before this.
    w.advance(HOUR);
    q.assert_idle().await;
    w.restart().await;
    assert_eq!(other.report(&lease, release!()).await.state(), Queued);
}

async fn a_garbage_or_altered_token_is_a_lost_lease(w: &World) {
    let q = w.queue().await;
    let lease = q.start(item!()).await;
    let token = &lease.token;
    for garbage in ["x", "é\0", lease.id(), &token[1..], &format!("{token}AAAA"), &text(MIB)] {
        q.assert_lost(&msg!(Lease, token = garbage)).await;
    }
    for at in 0..token.len() {
        let mut altered = token.clone();
        altered.replace_range(at..=at, if token[at..].starts_with('A') { "w" } else { "A" });
        let reply = q.try_report(&msg!(Lease, token = altered), complete!()).await;
        reply.refused("LEASE_LOST");
    }
    assert_eq!(&q.get(lease.id()).await, lease.item());
}

async fn a_token_does_not_fit_a_new_item_with_the_same_id(w: &World) {
    let q = w.queue().await;
    let item = item!(id = new_id());
    let old = q.start(item.clone()).await;
    q.act(Action::Delete, selection!(all = true, revoke_leases = true)).await;
    q.start(item).await;
    q.assert_lost(&old).await;
    assert_eq!(q.event_types(old.id()).await, [ItemCreated, ItemDequeued]);
}

async fn what_is_acknowledged_at_a_leases_very_end_stands(w: &World) {
    let q = w.queue_with(instant_retries(1)).await;
    let rival = w.replica(&q).await;
    for _ in 0..10 {
        q.fill(100).await;
        let leases = q.take_up_to(100).await;
        w.advance_to(moment(leases[0].item().lease_expire_time) - Duration::from_millis(20));
        let reports = [complete!(), extend!(lease_duration = secs(DAY))];
        let calls = leases.iter().zip(reports.iter().cycle());
        let calls = calls.map(|(lease, report)| q.try_report(lease, report.clone()));
        let (replies, mut retaken) = join(join_all(calls), rival.drain()).await;
        w.advance(MINUTE);
        retaken.extend(rival.drain().await);

        let retaken_ids = each!(retaken, id());
        let now = q.try_page(listing!(order = ItemOrder::NewestFirst)).await.unwrap().items;
        for (n, (reply, item)) in replies.into_iter().zip(now.iter().rev()).enumerate() {
            assert_eq!(reply.is_err(), retaken_ids.contains(&&*item.id), "{item:?}");
            if reply.is_ok() {
                assert_eq!((item.state(), item.attempt), ([Processed, Processing][n % 2], 1));
            } else {
                reply.refused("LEASE_LOST");
            }
        }
        rival.settle_all(&retaken, complete!()).await;
    }
}

async fn a_release_that_allows_for_lateness_holds_an_item_that_would_be_retried(w: &World) {
    let q = w.queue_with(instant_retries(1)).await;
    let hold = release!(on_hold = true, even_if_late = true, notes = "may be done");
    let first = q.start(item!()).await;
    w.advance(HOUR);
    q.try_report(&first, release!(even_if_late = true)).await.invalid("even_if_late");
    q.try_report(&first, release!(on_hold = true)).await.refused("LEASE_LOST");
    let held = q.report(&first, hold.clone()).await;
    assert_eq!((held.state(), &*held.notes), (OnHold, "may be done"));
    assert_eq!(q.report(&first, hold.clone()).await, held);
    q.try_report(&first, complete!()).await.refused("LEASE_LOST");

    q.act_on(Action::Resume, first.id()).await;
    q.try_report(&first, hold.clone()).await.refused("LEASE_LOST");
    // With its retries used up, this timeout ends the item, and it stays so.
    let second = q.take().await;
    w.advance(HOUR);
    q.try_report(&second, hold).await.refused("LEASE_LOST");
    assert_eq!(q.get(second.id()).await.state(), Error);
    q.assert_counts_are_exact().await;
}
