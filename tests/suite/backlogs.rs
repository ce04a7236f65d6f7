//! Order and contents where a cache could get them wrong: big backlogs, restarts, two replicas.

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::support::*;

cases! {
    a_backlog_keeps_its_order_as_it_grows_across_restarts,
    replicas_that_take_turns_keep_one_order,
    a_backlog_larger_than_memory_should_hold_keeps_its_order,
    large_inputs_keep_their_order_and_contents,
    lines_keep_their_order_when_they_outgrow_memory_and_when_they_fit_again,
    thousands_of_timers_that_fall_due_together_all_fire,
    a_lease_that_ran_out_is_lost_though_thousands_of_timers_come_first,
    one_item_is_leased_when_the_planner_thinks_the_tables_empty,
    timers_fire_in_each_of_many_queues,
    a_prefix_that_matches_very_many_items_keeps_the_order,
    a_filter_that_passes_over_thousands_sees_every_change_among_them,
    a_filter_over_several_states_finds_its_few_matches_in_either_order,
}

/// What the queue should hold, in the order of handing out.
struct Backlog {
    random: StdRng,
    created: usize,
    ready: BTreeMap<(i32, i64, usize), NewItem>,
}

impl Backlog {
    fn new() -> Self {
        Self { random: StdRng::seed_from_u64(1), created: 0, ready: BTreeMap::new() }
    }

    async fn add(&mut self, q: &TestQueue, count: usize, input_sizes: &[usize]) {
        let mut items = Vec::new();
        for _ in 0..count {
            self.created += 1;
            let priority = self.random.random_range(1..=4) * 100;
            let due = self.random.random_bool(0.3).then(|| self.random.random_range(0..50));
            let size = input_sizes[self.created % input_sizes.len()];
            let input = format!("{}{}", self.created, text(size));
            let due_time = due.map(|seconds| timestamp(seconds, 0));
            let item =
                item!(id = new_id(), input = input, priority = priority, due_time = due_time);
            self.ready.insert((priority, due.unwrap_or(i64::MAX), self.created), item.clone());
            items.push(item);
        }
        q.create_all(items).await;
    }

    /// Takes and checks some items; completes most, and puts every seventh back if asked to.
    async fn work(&mut self, q: &TestQueue, max_items: i32, put_back: bool) {
        let leases = q.take_up_to(max_items).await;
        assert!(!leases.is_empty(), "{} items are ready", self.ready.len());
        let (mut outcomes, mut returned) = (Vec::new(), Vec::new());
        for (n, lease) in leases.iter().enumerate() {
            let (place, expected) = self.ready.pop_first().unwrap();
            assert_eq!(lease.id(), expected.id, "at {place:?}");
            assert!(lease.item().input == expected.input, "at {place:?}");
            if put_back && n % 7 == 0 {
                returned.push((place, expected));
                outcomes.push(outcome(lease, release!()));
            } else {
                outcomes.push(outcome(lease, complete!()));
            }
        }
        self.ready.extend(returned);
        let results = q.try_settle(outcomes).await.unwrap();
        assert!(results.iter().all(|result| result.refusal.is_none()));
    }

    async fn finish(mut self, q: &TestQueue) {
        while !self.ready.is_empty() {
            self.work(q, 1000, false).await;
        }
        q.assert_idle().await;
        assert_eq!(q.counts().await, msg!(ItemCounts, processed = self.created as i64));
    }
}

async fn a_backlog_keeps_its_order_as_it_grows_across_restarts(w: &World) {
    let (q, mut backlog) = (w.queue().await, Backlog::new());
    backlog.add(&q, 4000, &[10]).await;
    for _ in 0..2 {
        w.restart().await;
        for max_items in [1, 300, 1000] {
            backlog.work(&q, max_items, true).await;
            backlog.add(&q, 200, &[10, 3 * KIB]).await;
        }
    }
    backlog.finish(&q).await;
}

async fn replicas_that_take_turns_keep_one_order(w: &World) {
    let (q, mut backlog) = (w.queue().await, Backlog::new());
    let replicas = [&q, &w.replica(&q).await];
    for turn in 0..40 {
        backlog.add(replicas[turn % 2], 30, &[0, 2 * KIB - 2, 5 * KIB]).await;
        backlog.work(replicas[turn / 3 % 2], 20, true).await;
    }
    backlog.finish(&q).await;
}

async fn a_backlog_larger_than_memory_should_hold_keeps_its_order(w: &World) {
    let (q, mut backlog) = (w.queue().await, Backlog::new());
    for _ in 0..5 {
        backlog.add(&q, 5000, &[2000]).await;
        backlog.work(&q, 100, true).await;
    }
    backlog.finish(&q).await;
}

async fn large_inputs_keep_their_order_and_contents(w: &World) {
    let (q, mut backlog) = (w.queue().await, Backlog::new());
    for _ in 0..2 {
        backlog.add(&q, 30, &[MIB - 2, 0, 100 * KIB]).await;
        backlog.work(&q, 30, true).await;
        w.restart().await;
    }
    backlog.finish(&q).await;
}

async fn lines_keep_their_order_when_they_outgrow_memory_and_when_they_fit_again(w: &World) {
    const KEYS: usize = 3;
    let q = w.queue().await;
    let item = |n: usize, bytes| {
        item!(name = n.to_string(), ordering_key = (n % KEYS).to_string(), input = text(bytes))
    };
    q.create_all((0..300).map(|n| item(n, 10))).await;
    for n in 300..345 {
        q.create(item(n, 900_000)).await;
    }
    for first in (0..405).step_by(KEYS) {
        match first {
            120 => w.restart().await,
            240 => drop(q.create_all((345..405).map(|n| item(n, 10))).await),
            _ => {}
        }
        let leases = q.take_up_to(10).await;
        let names = leases.iter().map(|lease| lease.item().name.parse::<usize>().unwrap());
        assert!(names.eq(first..first + KEYS), "at {first}");
        join_all(leases.iter().map(|lease| q.report(lease, complete!()))).await;
    }
    q.assert_idle().await;
}

async fn thousands_of_timers_that_fall_due_together_all_fire(w: &World) {
    let q = w.queue().await;
    q.fill(2500).await;
    q.drain().await;
    q.create_all(vec![item!(defer_time = w.after(HOUR)); 2500]).await;
    w.advance(HOUR);
    eventually("every timer", async || q.stats().await.last_sequence == 5 * 2500).await;
    let stats = q.stats().await;
    assert_eq!((stats.ready, stats.counts.unwrap().error), (2500, 2500));
}

async fn a_lease_that_ran_out_is_lost_though_thousands_of_timers_come_first(w: &World) {
    let q = w.queue().await;
    let lease = q.start(item!()).await;
    q.create_all(vec![item!(defer_time = w.after(10 * MINUTE)); 5000]).await;
    w.advance(HOUR);
    q.try_report(&lease, extend!()).await.refused("LEASE_LOST");
}

async fn one_item_is_leased_when_the_planner_thinks_the_tables_empty(w: &World) {
    let q = w.queue().await;
    w.database().execute("ANALYZE").await;
    q.fill(1000).await;
    w.restart().await;
    assert_eq!(q.take().await.name(), "0");
    assert_eq!(q.counts().await, msg!(ItemCounts, queued = 999, processing = 1));
}

async fn timers_fire_in_each_of_many_queues(w: &World) {
    w.api().await;
    let queues = join_all((0..150).map(|_| w.queue())).await;
    let leases = join_all(queues.iter().map(|q| q.start(item!()))).await;
    w.advance(HOUR);
    for (q, lease) in queues.iter().zip(leases) {
        q.reaches(lease.id(), Error).await;
    }
}

async fn a_filter_that_passes_over_thousands_sees_every_change_among_them(w: &World) {
    let q = w.queue().await;
    let passed_over = q.create_all((0..3000).map(|_| item!(tags = ["slow".to_owned()]))).await;
    let take = async |max_items| {
        let filter = only!(excluded_tags = ["slow".to_owned()]);
        q.try_dequeue(DequeueRequest { max_items, ..filter }).await.unwrap().leases
    };
    let names = |leases: &[Lease]| Vec::from_iter(leases.iter().map(|it| it.item().name.clone()));
    let held = q.create_all(["a", "held", "b", "c"].map(|name| item!(name = name))).await.remove(1);
    let first = take(1).await;
    assert_eq!(names(&first), ["a"]);

    q.report(&first[0], release!()).await;
    q.create(item!(name = "urgent", priority = 1)).await;
    q.edit(&passed_over[2000], "name tags", msg!(Item, name = "untagged")).await;
    q.act_on(Action::Hold, &held).await;
    assert_eq!(names(&take(4).await), ["urgent", "untagged", "a", "b"]);
    assert_eq!(names(&take(4).await), ["c"]);
    assert!(take(1).await.is_empty());

    // More matches than are remembered, and one that comes and goes.
    let ids = q.create_all((0..2500).map(|n| item!(name = n.to_string()))).await;
    q.act_on(Action::Cancel, &ids[0]).await;
    q.act_on(Action::Resume, &held).await;
    let mut taken = Vec::new();
    for _ in 0..26 {
        taken.extend(names(&take(100).await));
    }
    let expected = ["held".to_owned()].into_iter().chain((1..2500).map(|n| n.to_string()));
    assert_eq!(taken, Vec::from_iter(expected));
}

async fn a_prefix_that_matches_very_many_items_keeps_the_order(w: &World) {
    let q = w.queue().await;
    let mut ids = Vec::new();
    for round in 0..2 {
        q.add("no match").await;
        // The references sort in another order than the items.
        let references = (0..5100).map(|n| format!("R{}-{round}", 9999 - n));
        ids.extend(q.create_all(references.map(|text| item!(reference = text))).await);
    }
    let filter = filter!(reference_prefix = "R".to_owned());
    let request = listing!(filter = filter, page_size = 1000, order = ItemOrder::NewestFirst);
    ids.reverse();
    assert!(each!(q.list(request).await, id) == ids);
}

async fn a_filter_over_several_states_finds_its_few_matches_in_either_order(w: &World) {
    let q = w.queue().await;
    let is_wanted = |n: &usize| n % 1500 == 7;
    let items = (0..9500).map(|n| {
        let tags = if is_wanted(&n) { words("wanted") } else { Vec::new() };
        item!(name = n.to_string(), tags = tags, on_hold = n % 3000 < 1000)
    });
    q.create_all(items).await;
    let mut names = Vec::from_iter((0..9500).filter(is_wanted).map(|n| n.to_string()));
    let filter = filter!(states = [Queued as i32, OnHold as i32], tags = words("wanted"));
    for order in [ItemOrder::OldestFirst, ItemOrder::NewestFirst] {
        let listing = listing!(filter = filter.clone(), order = order, page_size = 4);
        assert_eq!(each!(q.list(listing).await, name), names);
        names.reverse();
    }
}
