//! `/metrics`.

use std::collections::BTreeSet;

use crate::support::*;

cases! {
    calls_are_counted_alike_by_grpc_and_by_json,
    a_call_that_is_given_up_counts_as_cancelled @ sqlite,
    streams_and_waits_are_shown_while_they_last @ sqlite,
    no_request_can_add_a_label @ sqlite,
    commits_are_counted_with_their_size_and_failures,
    a_queues_figures_are_those_of_its_statistics,
    each_queue_has_its_own_oldest_ready_item,
    subscribers_and_notifications_show_their_lag,
    names_stay_text,
    queues_beyond_the_first_thousand_are_shown_and_deleted_ones_are_not,
    it_needs_a_key_whose_queues_bound_it,
    a_web_page_cannot_read_it @ sqlite,
    the_manual_and_the_alerts_name_what_is_served @ postgres,
}

fn calls(method: &str, code: &str, reason: &str) -> String {
    format!(r#"calls_total{{method="{method}",code="{code}",reason="{reason}"}}"#)
}

async fn post(api: &Api, method: &str, body: &'static str) -> u16 {
    HttpCall::new(api.address(), &format!("/workqueue.v1.{method}"), body).send().await.status
}

async fn named(w: &World, name: &str) -> TestQueue {
    w.queue_with(rules!(name = name)).await
}

async fn calls_are_counted_alike_by_grpc_and_by_json(w: &World) {
    let q = named(w, "Q").await;
    q.rules().await;
    TestQueue::named(&q.api, "absent").try_rules().await.refused("QUEUE_NOT_FOUND");
    for (body, status) in [(r#"{"queue": "Q"}"#, 200), (r#"{"queue": "absent"}"#, 404), ("{", 400)]
    {
        assert_eq!(post(&q.api, "QueueService/GetQueue", body).await, status);
    }
    q.try_watch(watch!(cursor = "garbage")).await.map(drop).invalid("cursor");
    let watch = HttpCall::new(q.api.address(), "/workqueue.v1.ItemService/Watch", "");
    watch.header("content-type", "application/connect+json").send().await.end().await;

    let page = q.api.scrape().await;
    assert_eq!(page.get(&calls("GetQueue", "OK", "")), 2.0);
    assert_eq!(page.get(&calls("GetQueue", "NOT_FOUND", "QUEUE_NOT_FOUND")), 2.0);
    assert_eq!(page.get(&calls("GetQueue", "INVALID_ARGUMENT", "INVALID_FIELD")), 1.0);
    assert_eq!(page.get(&calls("Watch", "INVALID_ARGUMENT", "INVALID_FIELD")), 2.0);
    assert_eq!(page.get(&calls("Dequeue", "OK", "")), 0.0);
    assert_eq!(page.get(r#"call_duration_seconds_count{method="GetQueue"}"#), 5.0);
    assert!(page.get(r#"call_duration_seconds_sum{method="GetQueue"}"#) > 0.0);
}

async fn a_call_that_is_given_up_counts_as_cancelled(w: &World) {
    let q = w.queue().await;
    q.waiter().await.cancel().await;
    q.api.metric_becomes(&calls("Dequeue", "CANCELLED", ""), 1.0).await;
}

async fn streams_and_waits_are_shown_while_they_last(w: &World) {
    let q = w.queue().await;
    let held = (q.watch(watch!()).await, q.watch(watch!()).await, q.waiter().await);
    // Each watcher has a connection of its own, and so has the scrape.
    for (gauge, value) in [("watchers", 2.0), ("dequeues", 1.0), ("connections", 4.0)] {
        q.api.metric_becomes(gauge, value).await;
    }
    held.2.cancel().await;
    drop((held.0, held.1));
    for gauge in ["watchers", "dequeues"] {
        q.api.metric_becomes(gauge, 0.0).await;
    }
}

async fn no_request_can_add_a_label(w: &World) {
    let api = w.api().await;
    let before = api.scrape().await.0.into_keys();
    assert_eq!(post(&api, "QueueService/Invented", "{}").await, 404);
    assert_eq!(post(&api, "Invented/GetQueue", "{}").await, 404);
    assert!(api.scrape().await.0.into_keys().eq(before));
}

async fn commits_are_counted_with_their_size_and_failures(w: &World) {
    let q = w.queue().await;
    for _ in 0..3 {
        q.add("").await;
    }
    let page = q.api.scrape().await;
    assert!(page.get("commits_total") >= 3.0);
    assert!(page.get("commit_commands_sum") >= 3.0);
    assert!(page.get("commit_duration_seconds_sum") > 0.0);
    assert_eq!(page.get("commit_failures_total"), 0.0);

    w.database().execute("ALTER TABLE wq_item_bodies RENAME COLUMN input_hash TO broken").await;
    q.try_create(item!()).await.refused("STORE_UNAVAILABLE");
    assert_eq!(q.api.scrape().await.get("commit_failures_total"), 1.0);
}

async fn a_queues_figures_are_those_of_its_statistics(w: &World) {
    let q = w.queue_with(rules!(name = "Q", circuit_breaker = breaker(1))).await;
    for state in [Processed, Processed, Processing, OnHold, Error] {
        q.add_in(state).await;
    }
    q.create_all(vec![item!(ordering_key = "k"); 4]).await;
    q.create(item!(due_time = w.after(-HOUR))).await;
    q.pause_dequeue(true).await;

    let page = w.replica(&q).await.api.scrape().await;
    for (metric, label, expected) in [
        ("items", r#",state="queued""#, 5),
        ("items", r#",state="processing""#, 1),
        ("items", r#",state="on_hold""#, 1),
        ("items", r#",state="processed""#, 2),
        ("items", r#",state="error""#, 1),
        ("error_items", r#",kind="generic_exception""#, 1),
        ("ready_items", "", 2),
        ("blocked_items", "", 3),
        ("sla_items", r#",status="at_risk""#, 0),
        ("sla_items", r#",status="breached""#, 1),
        ("dequeue_paused", "", 1),
        ("enqueue_paused", "", 0),
        ("circuit_open", "", 1),
        ("activity_total", r#",event="created""#, 10),
        ("activity_total", r#",event="processed""#, 2),
        ("activity_total", r#",event="failed""#, 1),
        ("activity_total", r#",event="retried""#, 0),
    ] {
        let series = format!(r#"queue_{metric}{{queue="Q"{label}}}"#);
        assert_eq!(page.get(&series), f64::from(expected), "{series}");
    }
}

async fn each_queue_has_its_own_oldest_ready_item(w: &World) {
    let (old, _, deferred) =
        (named(w, "old").await, named(w, "empty").await, named(w, "deferred").await);
    old.add("").await;
    deferred.create(item!(defer_time = w.after(HOUR))).await;
    w.advance(2 * HOUR);
    deferred.until("the item to be ready", |stats| stats.ready == 1).await;
    w.advance(3 * HOUR);
    old.add("").await;

    let page = old.api.scrape().await;
    let age = |queue| page.get(&format!(r#"queue_oldest_ready_age_seconds{{queue="{queue}"}}"#));
    assert_eq!(["old", "deferred"].map(|queue| (age(queue) / 3600.0).round()), [5.0, 3.0]);
    assert_eq!(age("empty"), 0.0);
}

/// A queue named Q with every kind of figure. Its receiver refuses the events.
async fn lagging(w: &World, receiver: &Receiver) -> TestQueue {
    w.allow_webhooks(&["127.0.0.1"]);
    named(w, "other").await.watch(watch!(subscription = "elsewhere")).await;
    let q =
        w.queue_with(rules!(name = "Q", notifications = [webhook("hook", &receiver.url())])).await;
    q.watch(watch!(subscription = "billing")).await;
    q.add_in(Error).await;
    q.fails_with("hook", "500").await;
    q
}

async fn subscribers_and_notifications_show_their_lag(w: &World) {
    let receiver = Receiver::answering(500);
    let q = lagging(w, &receiver).await;
    let figures = async || {
        let page = q.api.scrape().await;
        [
            r#"queue_subscriber_lag_events{queue="other",subscription="elsewhere"}"#,
            r#"queue_subscriber_lag_events{queue="Q",subscription="billing"}"#,
            r#"queue_notification_lag_events{queue="Q",notification="hook"}"#,
            r#"queue_notification_failing{queue="Q",notification="hook"}"#,
        ]
        .map(|series| page.get(series))
    };
    assert_eq!(figures().await, [0.0, 3.0, 3.0, 1.0]);

    q.try_save("billing", &q.cursor().await).await.unwrap();
    receiver.answer(200);
    w.advance(10 * MINUTE);
    q.all_sent("hook").await;
    assert_eq!(figures().await, [0.0; 4]);
}

async fn names_stay_text(w: &World) {
    let q = named(w, r#"Rück"} 1 \n\"#).await;
    q.watch(watch!(subscription = r#"",a="b"#)).await;
    let series = r#"queue_subscriber_lag_events{queue="Rück\"} 1 \\n\\",subscription="\",a=\"b"}"#;
    assert_eq!(q.api.scrape().await.get(series), 0.0);
}

async fn queues_beyond_the_first_thousand_are_shown_and_deleted_ones_are_not(w: &World) {
    let deleted = named(w, "deleted").await;
    for number in 0..1001 {
        named(w, &number.to_string()).await;
    }
    deleted.try_delete(true).await.unwrap();
    TestQueue::named(&deleted.api, "1000").add("").await;

    // A very busy machine may miss the time limit.
    deleted.api.metric_becomes(r#"queue_ready_items{queue="1000"}"#, 1.0).await;
    let is_whole = async || {
        let series = deleted.api.scrape().await.0.into_keys();
        series.filter(|series| series.starts_with("workqueue_queue_ready_items")).count() == 1001
    };
    eventually("every queue but the deleted one", is_whole).await;
}

async fn it_needs_a_key_whose_queues_bound_it(w: &World) {
    let api = named(w, "Mine").await.api;
    named(w, "Theirs").await.watch(watch!(subscription = "private")).await;
    named(w, "Mine too").await;
    let key = w.create_key("scraper", "reader", &["mine", "Mine too"]).await;
    eventually("a refusal", async || api.http_get("/metrics").send().await.status == 401).await;
    let bearing =
        |key: &str| api.http_get("/metrics").header("authorization", &format!("Bearer {key}"));
    assert_eq!(bearing("wrong").send().await.status, 401);

    let page = Scrape::of(bearing(&key)).await;
    let queues =
        page.0.keys().filter_map(|series| series.split_once("queue=\"")?.1.split('"').next());
    assert_eq!(BTreeSet::from_iter(queues), BTreeSet::from(["Mine", "Mine too"]));
    assert!(!format!("{page:?}").contains("private"));
}

async fn a_web_page_cannot_read_it(w: &World) {
    let api = w.api().await;
    for (name, value) in [("host", "page.example"), ("origin", "https://page.example")] {
        assert_eq!(api.http_get("/metrics").header(name, value).send().await.status, 403);
    }
}

fn metrics_in(text: &str) -> BTreeSet<&str> {
    let words = text.split(|c: char| !c.is_ascii_lowercase() && c != '_');
    words.filter(|word| word.starts_with("workqueue_")).collect()
}

async fn the_manual_and_the_alerts_name_what_is_served(w: &World) {
    let q = lagging(w, &Receiver::answering(500)).await;
    let series = Vec::from_iter(q.api.scrape().await.0.into_keys()).join(" ");
    let served = metrics_in(&series);
    let alerts = metrics_in(include_str!("../../../deploy/prometheus/alerts.yaml"));
    assert!(alerts.len() > 10);
    assert_eq!(&alerts - &served, BTreeSet::new(), "alerts name metrics that are not served");

    let family = |name: &&str| {
        name.trim_end_matches("_bucket")
            .trim_end_matches("_sum")
            .trim_end_matches("_count")
            .to_owned()
    };
    let listed = metrics_in(include_str!("../../../docs/monitoring.md"));
    assert_eq!(BTreeSet::from_iter(listed.iter().map(family)), served.iter().map(family).collect());
}
