//! Watch: where a stream begins, what it carries, and its cursors.

use crate::support::*;

cases! {
    by_default_new_items_are_pushed_from_now_on,
    event_types_choose_what_is_pushed,
    timers_push_their_events_with_nobody_calling,
    an_event_carries_its_item_as_of_then_or_later,
    a_cursor_resumes_on_any_replica_and_after_a_restart,
    the_first_message_of_a_replay_skips_nothing,
    a_cursor_resumes_in_the_middle_of_one_commit,
    watchers_that_keep_up_share_each_read,
    silence_brings_a_message_with_a_fresh_cursor,
    a_subscriber_that_does_not_read_holds_nobody_up_and_misses_nothing,
    malformed_watches_are_refused,
    another_queues_cursor_has_expired,
    a_restore_expires_the_cursors_of_undone_history_and_no_others,
    a_restore_ends_the_leases_that_it_undid,
}

async fn by_default_new_items_are_pushed_from_now_on(w: &World) {
    let q = w.queue().await;
    q.add("before").await;
    let watchers = [q.watch(watch!()).await, w.replica(&q).await.watch(watch!()).await];
    q.work(complete!()).await;
    w.queue().await.add("elsewhere").await;
    let item = q.create(item!(name = "after", input = "{}")).await;
    let expected = msg!(
        Event,
        sequence = 4,
        r#type = ItemCreated,
        time = item.create_time,
        queue = &q.name,
        item_id = &item.id,
        state = Queued,
        item = item.clone()
    );
    for mut watcher in watchers {
        assert_eq!(watcher.read(1).await, std::slice::from_ref(&expected));
    }
}

async fn event_types_choose_what_is_pushed(w: &World) {
    let q = w.queue().await;
    let types = [ItemFailed as i32, ItemReady as i32];
    let mut live = q.watch(watch!(event_types = types)).await;
    q.add("a").await;
    q.work(release!()).await;
    q.work(fail!(no_retry = true)).await;
    let mut replay = q.watch(watch!(event_types = types, from_start = true)).await;
    for events in [live.read(2).await, replay.read(2).await] {
        assert_eq!(each!(events, r#type()), [ItemReady, ItemFailed]);
        assert_eq!(each!(events, sequence), [4, 6]);
    }
}

async fn timers_push_their_events_with_nobody_calling(w: &World) {
    let q = w.queue().await;
    q.start(item!()).await;
    q.create(item!(defer_time = w.after(DAY))).await;
    w.restart().await;
    let mut watcher = q.watch(watch!(all_events = true)).await;
    for (wait, expected) in [(HOUR, ItemFailed), (DAY, ItemReady)] {
        w.advance(wait);
        assert_eq!(each!(watcher.read(1).await, r#type()), [expected]);
    }
}

async fn an_event_carries_its_item_as_of_then_or_later(w: &World) {
    let q = w.queue().await;
    let mut watcher = q.watch(watch!(event_types = [ItemProcessed as i32])).await;
    q.create(item!(input = text(10 * KIB))).await;
    let item = q.work(complete!(output = text(20 * KIB), notes = text(5 * KIB))).await;
    assert!(watcher.read(1).await[0].item() == &item);
    let events = q.events().await;
    assert_eq!(each!(events, state()), [Queued, Processing, Processed]);
    assert!(events.iter().all(|event| event.item().input == item.input));
}

async fn a_cursor_resumes_on_any_replica_and_after_a_restart(w: &World) {
    let q = w.queue().await;
    let mut watcher = q.watch(watch!()).await;
    let at_start = watcher.cursor.clone();
    q.add("a").await;
    watcher.read(1).await;
    q.add("b").await;
    let other = w.replica(&q).await;
    w.restart().await;

    let mut resumed = other.watch(watch!(cursor = watcher.cursor)).await;
    q.add("c").await;
    assert_eq!(resumed.names(2).await, ["b", "c"]);
    assert_eq!(q.watch(watch!(cursor = at_start)).await.names(3).await, ["a", "b", "c"]);
}

async fn the_first_message_of_a_replay_skips_nothing(w: &World) {
    let q = w.queue().await;
    q.fill(2).await;
    let cursor = q.watch(watch!(from_start = true)).await.cursor;
    assert_eq!(q.watch(watch!(cursor = cursor)).await.names(2).await, ["0", "1"]);
}

async fn watchers_that_keep_up_share_each_read(w: &World) {
    let q = w.queue().await;
    let mut watchers = join_all((0..30).map(|_| q.watch(watch!()))).await;
    let mut reads_after = async |items| {
        for _ in 0..items {
            q.add("shared").await;
            for watcher in &mut watchers {
                assert_eq!(watcher.names(1).await, ["shared"]);
            }
        }
        q.api.scrape().await.get("watch_reads_total")
    };
    let (before, after) = (reads_after(1).await, reads_after(10).await);
    // After 10 seconds of silence each would look for itself, which a busy machine may allow once.
    assert!((10.0..=40.0).contains(&(after - before)), "{before} reads, then {after}");
}

async fn a_cursor_resumes_in_the_middle_of_one_commit(w: &World) {
    let q = w.queue().await;
    let mut cursor = q.cursor().await;
    // Too much for one message.
    let ids = q.create_all(vec![item!(input = text(MIB / 2)); 10]).await;
    let mut seen = Vec::new();
    while seen.len() < ids.len() {
        let mut watcher = q.watch(watch!(cursor = cursor)).await;
        seen.extend(each!(watcher.read(1).await, item_id));
        cursor = watcher.cursor;
    }
    assert_eq!(seen, ids);
}

async fn silence_brings_a_message_with_a_fresh_cursor(w: &World) {
    let q = w.queue().await;
    let mut watcher = q.watch(watch!(event_types = [ItemFailed as i32])).await;
    q.add("filtered out").await;
    for _ in 0..2 {
        w.advance(10);
        assert_eq!(watcher.try_next().await.unwrap(), []);
    }
    q.add("next").await;
    assert_eq!(q.watch(watch!(cursor = watcher.cursor)).await.names(1).await, ["next"]);
}

async fn a_subscriber_that_does_not_read_holds_nobody_up_and_misses_nothing(w: &World) {
    let q = w.queue().await;
    let (mut stalled, mut prompt) = (q.watch(watch!()).await, q.watch(watch!()).await);
    let mut ids = Vec::new();
    for _ in 0..24 {
        let created = q.create_all(vec![item!(input = text(64 * KIB)); 16]).await;
        assert_eq!(each!(prompt.read(16).await, item_id), created);
        ids.extend(created);
    }
    assert_eq!(each!(stalled.read(ids.len()).await, item_id), ids);
}

async fn malformed_watches_are_refused(w: &World) {
    let q = w.queue().await;
    let cursor = q.cursor().await;
    let requests = [
        ("cursor", watch!(cursor = "not a cursor!")),
        ("cursor", watch!(cursor = &cursor[..cursor.len() / 2])),
        ("event_types", watch!(event_types = [0])),
        ("event_types", watch!(event_types = [1, 99])),
        ("subscription", watch!(subscription = characters(101))),
        ("subscription", watch!(subscription = "a\0b")),
    ];
    for (field, request) in requests {
        q.try_watch(request).await.invalid(field);
    }
}

async fn another_queues_cursor_has_expired(w: &World) {
    let (q, other) = (w.queue().await, w.queue().await);
    // Both at the very start, then both at the same sequence number.
    for _ in 0..2 {
        let foreign = other.cursor().await;
        q.try_watch(watch!(cursor = &foreign)).await.refused("CURSOR_EXPIRED");
        q.try_save("billing", &foreign).await.refused("CURSOR_EXPIRED");
        join(q.add("a"), other.add("a")).await;
    }
}

async fn a_restore_expires_the_cursors_of_undone_history_and_no_others(w: &World) {
    let q = w.queue().await;
    q.add("kept").await;
    let kept = q.cursor().await;
    let backup = w.back_up().await;
    let still_kept = q.cursor().await;
    q.add("undone").await;
    let undone = q.cursor().await;
    w.restore(backup).await;

    // First it lies ahead of the history; then new history has taken its numbers.
    for name in ["a", "b", "c"] {
        q.try_watch(watch!(cursor = &undone)).await.refused("CURSOR_EXPIRED");
        q.try_save("billing", &undone).await.refused("CURSOR_EXPIRED");
        q.add(name).await;
    }
    for cursor in [kept, still_kept] {
        assert_eq!(q.watch(watch!(cursor = cursor)).await.names(3).await, ["a", "b", "c"]);
    }
}

async fn a_restore_ends_the_leases_that_it_undid(w: &World) {
    let q = w.queue().await;
    q.add("a").await;
    let backup = w.back_up().await;
    let undone = q.take().await;
    w.restore(backup).await;
    assert_eq!(q.take().await.item().attempt, undone.item().attempt);
    q.assert_lost(&undone).await;
}
