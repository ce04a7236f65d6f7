//! A small store with every feature in use, and the proof that a store is that one.
//!
//! It is made in the year 2200, and the clock is moved there to read it. So its leases are live and
//! its timers still to come, whatever today's date is.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::support::*;

const YEAR_2200: i64 = 7_258_118_400;
const INPUT: &str = "{\"customer\": \"Åsa\", \"amount\": 12.50}";
const OUTPUT: &str = "paid\0in full";

/// What the store's clients hold.
#[derive(Deserialize, Serialize)]
pub struct Held {
    lease_token: String,
    request_id: String,
    cursor: String,
    removed_id: String,
    admin_key: String,
    reader_key: String,
    revoked_key: String,
}

fn go_to(w: &World, seconds: i64) {
    w.advance_to(SystemTime::UNIX_EPOCH + Duration::from_secs((YEAR_2200 + seconds) as u64));
}

fn invoice(reference: &str) -> NewItem {
    item!(name = reference.to_lowercase(), reference = reference, input = INPUT)
}

fn invoice_rules() -> Queue {
    let failures = vec![ItemFailed as i32];
    let yearly = item!(name = "closing", input = "{}");
    rules!(
        name = "Invoices",
        description = "Supplier invoices",
        unique_references = UniqueReferences::Always,
        input_schema = schema(r#"{"type": "object"}"#),
        lease_duration = secs(DAY),
        retry_policy = policy!(max_retries = 3, initial_delay = secs(DAY)),
        sla = secs(10 * DAY),
        time_to_live = secs(30 * DAY),
        max_processing = 5,
        rate_limit = rate(100, 1, 100),
        circuit_breaker = breaker(5),
        retention = msg!(Retention, processed = secs(HOUR), events = secs(HOUR)),
        notifications = [Notification { event_types: failures, ..email(&[TEAM], "{name}", "") }],
        schedules = [msg!(Schedule, name = "yearly", cron = "0 0 31 12 *", item = yearly)],
    )
}

/// Leaves the servers stopped.
pub async fn make(w: &World) -> Held {
    let relay = Relay::down();
    w.use_relay(&relay);
    go_to(w, 0);
    let admin_key = w.create_key("accounts", "admin", &[]).await;
    let reader_key = w.create_key("auditor", "reader", &["orders"]).await;
    let revoked_key = w.create_key("former", "admin", &[]).await;
    w.revoke_key("former").await;
    let q = TestQueue::create_on(w.api().await.with_key(&admin_key), invoice_rules()).await;

    // Retention takes the first item and the events of both.
    let trimmed = q.cursor().await;
    q.create(invoice("REMOVED")).await;
    let removed_id = q.work(complete!()).await.id;
    q.create(invoice("RETRIED")).await;
    let outage = msg!(Failure, kind = ItException, code = "ERP", message = "timed out");
    q.work(fail!(failure = outage, notes = "try later")).await;
    w.advance(2 * HOUR);
    q.loses(&removed_id).await;
    eventually("trimming", async || q.try_watch(watch!(cursor = &trimmed)).await.is_err()).await;

    q.create(invoice("REFUSED")).await;
    let refused = q.work(fail!(failure = failure(BusinessException))).await;
    let review = msg!(Review, status = ReviewStatus::InReview, reviewer = "accounts");
    q.try_review(by_id(&refused.id), review).await.unwrap();
    q.load("march.csv", [invoice("PAID")], true).await;
    q.work(complete!(output = OUTPUT)).await;

    let request_id = new_id();
    let in_order = |reference| NewItem { ordering_key: "acme".into(), ..invoice(reference) };
    q.create_all([in_order("LEASED"), in_order("BLOCKED")]).await;
    let lease = q.take_with(dequeue!(worker = "robot-1", request_id = &request_id)).await;
    q.report(&lease, extend!(progress = "page 2".to_owned())).await;

    let cursor = q.cursor().await;
    q.try_save("billing", &cursor).await.unwrap();
    let tagged = NewItem { tags: words("eu urgent"), priority: 100, ..invoice("TAGGED") };
    let held = NewItem { on_hold: true, ..invoice("HELD") };
    q.load("april.csv", [invoice("READY"), tagged, held], false).await;

    let orders = rules!(name = "orders", unique_references = UniqueReferences::WhileOpen);
    let orders = TestQueue::create_on(q.api.clone(), orders).await;
    let order = orders.create(item!(reference = "OPEN", on_hold = true)).await;
    orders.act_on(Action::Resume, &order.id).await;
    orders.pause_dequeue(true).await;

    eventually("a failed mail", async || !q.sending("mail").await.last_error.is_empty()).await;
    w.stop().await;
    Held {
        lease_token: lease.token,
        request_id,
        cursor,
        removed_id,
        admin_key,
        reader_key,
        revoked_key,
    }
}

/// Uses the database up.
pub async fn check(database: Database, held: &Held) {
    // With a clock of its own, which has not yet passed the sample's time.
    let w = &World::new(database);
    let relay = Relay::start(None);
    w.use_relay(&relay);
    go_to(w, 2 * HOUR + 30 * MINUTE);
    check_keys(&w.api().await, held).await;
    let api = w.api().await.with_key(&held.admin_key);
    let q = TestQueue::named(&api, "invoices");

    check_rules_and_statistics(&q).await;
    check_items(&q).await;
    for request in [watch!(cursor = &held.cursor), watch!(subscription = "billing")] {
        assert_eq!(q.watch(request).await.names(3).await, ["ready", "tagged", "held"]);
    }
    assert_eq!(relay.mail(0).await.subject(), "refused");
    let holder = q.try_create(invoice("REMOVED")).await.duplicate_of();
    assert_eq!(holder.as_ref(), Some(&held.removed_id));
    check_that_work_goes_on(w, &q, held).await;

    let orders = TestQueue::named(&api, "orders");
    assert_eq!(orders.why_idle().await, IdleReason::Paused);
    orders.try_create(item!(reference = "OPEN")).await.duplicate_of().unwrap();
    let new = TestQueue::create_on(api, rules!(name = "new")).await;
    new.add("first").await;
    assert_eq!(new.ready().await, "first");
    w.end().await;
}

async fn check_keys(api: &Api, held: &Held) {
    let read = async |api: &Api, queue| TestQueue::named(api, queue).try_stats().await;
    read(api, "orders").await.refused("INVALID_KEY");
    read(&api.with_key(&held.revoked_key), "orders").await.refused("INVALID_KEY");
    let reader = api.with_key(&held.reader_key);
    read(&reader, "orders").await.unwrap();
    read(&reader, "invoices").await.refused("NOT_ALLOWED");
    TestQueue::named(&reader, "orders").try_create(item!()).await.refused("NOT_ALLOWED");
}

async fn check_rules_and_statistics(q: &TestQueue) {
    let (rules, given) = (q.rules().await, invoice_rules());
    assert_eq!((rules.name, rules.description), (given.name, given.description));
    assert_eq!((rules.input_schema, rules.sla), (given.input_schema, given.sla));
    assert_eq!((rules.rate_limit, rules.max_processing), (given.rate_limit, 5));
    assert_eq!(each!(rules.schedules, cron), each!(given.schedules, cron));

    let request = msg!(GetQueueStatsRequest, queue = &q.name, activity_window = secs(DAY));
    let stats = q.api.get_queue_stats(request).await.unwrap().stats.unwrap();
    assert_eq!((stats.ready, stats.blocked), (2, 1));
    let mut hours = [[0; 4]; 2];
    for step in &stats.activity {
        let hour = &mut hours[usize::from(step.start_time.unwrap().seconds > YEAR_2200 + HOUR)];
        let counts = [step.created, step.processed, step.failed, step.retried];
        hour.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
    }
    assert_eq!(hours, [[2, 1, 0, 1], [7, 1, 1, 0]]);
    q.assert_counts_are_exact().await;

    let (march, april) = (q.get_batch("march.csv").await, q.get_batch("april.csv").await);
    assert!(march.sealed && march.finish_time.is_some() && !april.sealed);
    assert_eq!(april.counts, Some(msg!(ItemCounts, queued = 2, on_hold = 1)));
}

async fn check_items(q: &TestQueue) {
    let items = q.items().await;
    assert_eq!(each!(items, name), words("retried refused paid leased blocked ready tagged held"));
    assert_eq!(
        each!(items, state()),
        [Queued, Error, Processed, Processing, Queued, Queued, Queued, OnHold]
    );
    assert_eq!(each!(items, input), [INPUT; 8]);
    let [retried, refused, paid, leased, ..] = &items[..] else { unreachable!() };
    assert_eq!((&*retried.notes, retried.retry_count), ("try later", 1));
    assert_eq!(retried.last_failure.as_ref().unwrap().code, "ERP");
    assert_eq!(q.event_types(&retried.id).await, [ItemCreated, ItemDequeued, ItemRetryScheduled]);
    assert_eq!(refused.review.as_ref().unwrap().reviewer, "accounts");
    assert_eq!(q.history(&retried.id).await[0].key_name, "accounts");
    assert_eq!((&*paid.output, &*paid.batch), (OUTPUT, "march.csv"));
    assert_eq!(q.event_types(&paid.id).await, [ItemCreated, ItemDequeued, ItemProcessed]);
    assert_eq!((&*leased.worker, &*leased.progress), ("robot-1", "page 2"));
    assert_eq!(seconds_between(leased.create_time, leased.due_time), (10 * DAY) as f64);
    assert_eq!(q.ready().await, "tagged ready");
}

async fn check_that_work_goes_on(w: &World, q: &TestQueue, held: &Held) {
    let lease = q.take_with(dequeue!(worker = "robot-1", request_id = &held.request_id)).await;
    assert_eq!(lease.token, held.lease_token);
    assert_eq!(q.report(&lease, complete!()).await.state(), Processed);
    assert_eq!(q.taken(only!(tags = words("eu"))).await, "tagged");
    assert_eq!(q.taken(only!(batch = "april.csv".to_owned())).await, "ready");
    assert_eq!(q.ready().await, "blocked");
    w.advance(DAY);
    eventually("the retry", async || q.ready().await == "retried blocked").await;
}
