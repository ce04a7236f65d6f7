//! Creating items, one at a time and in bulk.

use crate::support::*;

cases! {
    an_empty_item_gets_the_defaults,
    fields_at_their_limits_come_back_unchanged,
    fields_past_their_limits_are_refused_by_name,
    a_refusal_gives_the_value_within_256_bytes,
    times_are_kept_to_the_microsecond,
    priorities_1_2_and_3_mean_high_normal_and_low,
    an_item_created_on_hold_waits_to_be_resumed,
    an_item_may_begin_with_notes,
    repeating_an_id_returns_the_earlier_item,
    the_checks_run_as_repeat_fields_pause_duplicate,
    a_batch_holds_10000_items_and_keeps_their_order,
    allow_partial_creates_the_valid_items_and_reports_the_rest,
    an_id_repeated_within_a_batch_is_created_once,
    a_request_may_be_16_mib,
    the_reply_to_10000_refused_items_fits_a_default_client,
    an_id_of_all_zeros_is_refused,
}

const YEAR_10000: i64 = 253_402_300_800;

fn bad_items() -> Vec<(&'static str, NewItem)> {
    vec![
        ("id", item!(id = "17")),
        ("name", item!(name = characters(257))),
        ("name", item!(name = "a\tb")),
        ("reference", item!(reference = characters(257))),
        ("reference", item!(reference = "a\0b")),
        ("input", item!(input = characters(MIB / 2) + "x")),
        ("priority", item!(priority = -1)),
        ("priority", item!(priority = 4)),
        ("priority", item!(priority = 9)),
        ("defer_time", item!(defer_time = timestamp(-1, 0))),
        ("defer_time", item!(defer_time = timestamp(YEAR_10000, 0))),
        ("due_time", item!(due_time = timestamp(i64::MAX, 0))),
        ("due_time", item!(due_time = timestamp(0, -1))),
        ("due_time", item!(due_time = timestamp(0, 1_000_000_000))),
    ]
}

async fn an_empty_item_gets_the_defaults(w: &World) {
    let q = w.queue().await;
    w.advance(DAY);
    let before = w.after(0);
    let item = q.create(item!()).await;
    let expected = msg!(
        Item,
        id = &item.id,
        queue = &q.name,
        priority = 200,
        state = Queued,
        create_time = item.create_time,
        version = item.version
    );
    assert_eq!(item, expected);
    assert_eq!(uuid::Uuid::try_parse(&item.id).unwrap().get_version_num(), 7);
    assert!(seconds_between(Some(before), item.create_time) < 600.0);
    assert_eq!(q.get(&item.id).await, item);
}

async fn fields_at_their_limits_come_back_unchanged(w: &World) {
    let q = w.queue().await;
    let new = item!(
        id = new_id(),
        name = characters(256),
        reference = characters(256),
        input = characters(MIB / 2),
        priority = i32::MAX,
        defer_time = timestamp(0, 0),
        due_time = timestamp(YEAR_10000 - 1, 999_999_000)
    );
    let created = q.create(new.clone()).await;
    w.restart().await;
    for item in [created, q.get(&new.id).await, q.take().await.item.unwrap()] {
        let echo = item!(
            id = item.id,
            name = item.name,
            reference = item.reference,
            input = item.input,
            priority = item.priority,
            defer_time = item.defer_time,
            due_time = item.due_time
        );
        assert!(echo == new);
    }
}

async fn fields_past_their_limits_are_refused_by_name(w: &World) {
    let q = w.queue().await;
    for (field, bad) in bad_items() {
        q.try_create(bad.clone()).await.invalid(&format!("item.{field}"));
        let request = batch!(items = [item!(), bad]);
        q.try_batch(request).await.invalid(&format!("items[1].{field}"));
    }
    assert_eq!(q.items().await, []);
    assert_eq!(q.stats().await.last_sequence, 0);
}

async fn a_refusal_gives_the_value_within_256_bytes(w: &World) {
    let q = w.queue().await;
    let status = q.try_create(item!(priority = -77)).await.invalid("item.priority");
    assert!(status.message().contains("-77"), "{status}");
    // Quoted whole, these would overflow the client's limit on headers.
    q.try_create(item!(id = characters(MIB))).await.invalid("item.id");
    let unknown = TestQueue::named(&q.api, &"😀".repeat(100));
    unknown.try_stats().await.refused("QUEUE_NOT_FOUND");
}

async fn times_are_kept_to_the_microsecond(w: &World) {
    let q = w.queue().await;
    let item = q.create(item!(due_time = timestamp(2_000_000_000, 123_456_400))).await;
    assert_eq!(item.due_time, Some(timestamp(2_000_000_000, 123_456_000)));
    assert_eq!(q.get(&item.id).await, item);
}

async fn priorities_1_2_and_3_mean_high_normal_and_low(w: &World) {
    let q = w.queue().await;
    q.create_all([0, 1, 2, 3, 10].map(|priority| item!(priority = priority))).await;
    assert_eq!(each!(q.items().await, priority), [200, 100, 200, 300, 10]);
}

async fn an_item_created_on_hold_waits_to_be_resumed(w: &World) {
    let q = w.queue().await;
    let item = q.create(item!(on_hold = true)).await;
    assert_eq!(item.state(), OnHold);
    q.assert_idle().await;
    q.act_on(Action::Resume, &item.id).await;
    assert_eq!(q.take().await.id(), item.id);
}

async fn an_item_may_begin_with_notes(w: &World) {
    let q = w.queue().await;
    let long = text(64 << 10);
    let id = q.create(item!(notes = long.clone() + "cut")).await.id;
    assert_eq!(q.get(&id).await.notes, long);

    assert_eq!(q.work(complete!(notes = "done")).await.notes, "done");
    assert_eq!(each!(q.history(&id).await, notes), [&long, "", "done"]);
}

async fn repeating_an_id_returns_the_earlier_item(w: &World) {
    let q = w.queue().await;
    let id = new_id();
    // Long enough that a server might keep it out of memory.
    let input = text(10 * KIB);
    let first = q.try_offer(item!(id = &id, input = &input), false).await.unwrap();
    assert!(first.created && !first.input_differs);
    let item = q.work(complete!()).await;

    for (input, differs) in [(input, false), (text(10 * KIB - 1) + "y", true)] {
        let reply = q.try_offer(item!(id = id.to_uppercase(), input = input), false).await;
        assert_eq!(
            reply.unwrap(),
            msg!(CreateItemResponse, item = item.clone(), input_differs = differs)
        );
        w.restart().await;
    }
    assert_eq!(q.events().await.len(), 3);
}

async fn the_checks_run_as_repeat_fields_pause_duplicate(w: &World) {
    let q = w.queue_with(unique_always()).await;
    let id = q.create(item!(reference = "R")).await.id;
    q.update("enqueue_paused", rules!(enqueue_paused = true)).await;

    let bad = item!(reference = "R", priority = 5);
    let by_id = q.try_create(NewItem { id: id.clone(), ..bad.clone() }).await;
    assert_eq!(by_id.unwrap().id, id);
    let by_reference = q.try_offer(bad.clone(), true).await;
    assert_eq!(by_reference.unwrap().item.unwrap().id, id);
    q.try_create(bad).await.invalid("item.priority");
    q.try_create(item!(reference = "R")).await.refused("ENQUEUE_PAUSED");
}

async fn a_batch_holds_10000_items_and_keeps_their_order(w: &World) {
    let q = w.queue().await;
    q.try_batch(batch!(items = vec![item!(); 10_001])).await.invalid("items");
    assert_eq!(q.fill(0).await.len(), 0);
    let ids = q.fill(10_000).await;
    assert_eq!(each!(q.list(listing!(page_size = 1000)).await, id), ids);
    assert_eq!(each!(q.take_up_to(1000).await, id()), ids[..1000]);
}

async fn allow_partial_creates_the_valid_items_and_reports_the_rest(w: &World) {
    let q = w.queue().await;
    let bad = bad_items();
    let items = bad.iter().flat_map(|(field, bad)| [bad.clone(), item!(name = *field)]);
    let request = batch!(items = Vec::from_iter(items), allow_partial = true);
    let results = q.try_batch(request).await.unwrap();

    assert_eq!(results.len(), 2 * bad.len());
    for (pair, (field, _)) in results.chunks(2).zip(&bad) {
        assert_eq!(reason(&pair[0].refusal), "INVALID_FIELD");
        assert!(pair[0].refusal.as_ref().unwrap().message.contains(field));
        assert!(!pair[0].created && pair[1].created);
        assert_eq!(q.get(&pair[1].id).await.name, *field);
    }
    assert_eq!(q.items().await.len(), bad.len());
}

async fn an_id_repeated_within_a_batch_is_created_once(w: &World) {
    let q = w.queue().await;
    let id = new_id();
    let items = ["a", "a", "b"].map(|input| item!(id = &id, input = input));
    let results = q.try_batch(batch!(items = items)).await.unwrap();
    assert_eq!(each!(results, id), [id.as_str(); 3]);
    assert_eq!(each!(results, created), [true, false, false]);
    assert_eq!(each!(results, input_differs), [false, false, true]);
    assert_eq!(each!(q.items().await, input), ["a"]);
}

async fn a_request_may_be_16_mib(w: &World) {
    let q = w.queue().await;
    let mut items = vec![item!(input = text(MIB - KIB)); 16];
    assert_eq!(q.create_all(items.clone()).await.len(), 16);
    items.push(item!(input = text(16 * KIB)));
    assert!(q.try_batch(batch!(items = items)).await.is_err());
    assert_eq!(q.counts().await.queued, 16);
}

async fn the_reply_to_10000_refused_items_fits_a_default_client(w: &World) {
    let q = w.queue().await;
    let request = batch!(items = vec![item!(id = characters(300)); 10_000], allow_partial = true);
    let results = q.try_batch(request).await.unwrap();
    assert_eq!(results.len(), 10_000);
    assert!(results.iter().all(|result| reason(&result.refusal) == "INVALID_FIELD"));
}

async fn an_id_of_all_zeros_is_refused(w: &World) {
    let (q, zeros) = (w.queue().await, uuid::Uuid::nil().to_string());
    q.try_create(item!(id = &zeros)).await.invalid("item.id");
    q.try_dequeue(dequeue!(request_id = zeros)).await.invalid("request_id");
}
