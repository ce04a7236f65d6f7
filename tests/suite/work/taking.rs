//! Which items a worker takes, and when it has had enough.

use super::*;

cases! {
    so_many_commands_run_at_once_and_no_more @ sqlite,
    filters_pick_the_items @ sqlite,
    bad_arguments_are_refused_before_any_work @ sqlite,
    until_empty_waits_for_its_own_commands_and_no_others @ sqlite,
    until_empty_waits_out_a_limit @ sqlite,
    until_empty_fails_if_a_pause_or_an_open_circuit_holds_items_back @ sqlite,
}

async fn so_many_commands_run_at_once_and_no_more(w: &World) {
    let q = w.queue().await;
    q.fill(40).await;
    let mut work = Work::start(&q, "--concurrency 3 --until-empty", GATED);
    join_all(["0", "1", "2"].map(|name| work.has_started(name))).await;
    assert_eq!(q.counts().await.processing, 3);
    work.open_gate();
    assert_eq!(work.end().await.well().results(), ["processed"; 40]);
    assert_eq!(each!(q.items().await, attempt), [1; 40]);
}

async fn filters_pick_the_items(w: &World) {
    let q = w.queue().await;
    let items = [("EU-1", "a"), ("EU-2", "a b"), ("EU-3", "c"), ("US-1", "a"), ("EU-4", "a c")];
    let items = items.map(|(reference, tags)| {
        item!(reference = reference, tags = Vec::from_iter(tags.split(' ').map(String::from)))
    });
    q.create_all(items).await;
    drain(&q, "--reference-prefix EU --tag a --without-tag b", "true").await.well();
    assert_eq!(each!(q.items().await, state()), [Processed, Queued, Queued, Queued, Processed]);
}

async fn bad_arguments_are_refused_before_any_work(w: &World) {
    let q = w.queue().await;
    let id = q.add("untouched").await.id;
    drain(&q, "--lease 10ms", "true").await.badly("1 second to 7 days");
    drain(&q, "--requeue-delay 200years", "true").await.badly("100 years");
    drain(&q, "--concurrency 0", "true").await.badly("--concurrency");
    drain(&q, "--batch=", "true").await.badly("must not be empty");
    drain(&TestQueue::named(&q.api, "other"), "", "true").await.badly("there is no queue");
    assert_eq!(q.get(&id).await.attempt, 0);
}

async fn until_empty_waits_for_its_own_commands_and_no_others(w: &World) {
    let q = w.queue().await;
    q.add_in(Processing).await;
    q.create(item!(defer_time = w.after(HOUR))).await;
    q.create_all(["0", "1"].map(|name| item!(name = name, ordering_key = "k"))).await;
    let mut work = Work::start(&q, "--concurrency 2 --until-empty", GATED);
    work.has_started("0").await;
    q.add("meanwhile").await;
    work.has_started("meanwhile").await;
    work.open_gate();
    assert_eq!(work.end().await.well().results(), ["processed"; 3]);
}

async fn until_empty_waits_out_a_limit(w: &World) {
    let q = w.queue_with(rules!(rate_limit = msg!(RateLimit, items = 1, period = secs(1)))).await;
    q.fill(3).await;
    assert_eq!(drain(&q, "", "true").await.well().results(), ["processed"; 3]);
}

async fn until_empty_fails_if_a_pause_or_an_open_circuit_holds_items_back(w: &World) {
    let breaker = msg!(CircuitBreaker, failures = 1, probe_interval = secs(HOUR));
    let q = w.queue_with(rules!(dequeue_paused = true, circuit_breaker = breaker)).await;
    q.fill(2).await;
    drain(&q, "--tag other", "true").await.well();
    drain(&q, "", "true").await.badly("paused");
    q.pause_dequeue(false).await;
    assert_eq!(drain(&q, "", "false").await.badly("circuit").results(), ["retrying"]);
}
