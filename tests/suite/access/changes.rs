//! How a key's creation and revocation reach running servers.

use std::{convert::Infallible, time::Duration};

use axum::body::Body;
use futures_util::stream;
use tokio::{sync::oneshot, time::sleep};

use super::{two_queues, unknown_key};
use crate::support::*;

cases! {
    a_new_key_works_at_once_on_every_replica,
    five_seconds_after_a_revocation_nothing_gets_through,
    the_first_key_ends_streams_and_waits_that_have_none,
    revoking_the_last_key_does_not_open_the_server,
    a_body_that_arrives_after_the_revocation_is_refused @ sqlite,
    a_server_with_no_keys_ignores_any_that_it_is_sent @ sqlite,
    a_server_stays_closed_if_its_store_loses_the_keys,
    a_replica_that_cannot_read_the_keys_serves_no_one,
    unknown_keys_share_their_queries @ postgres,
    reads_that_hang_hold_up_neither_workers_nor_keys_nor_readiness @ postgres,
    a_revocation_stops_an_operators_call_between_steps @ postgres,
    a_lease_that_races_a_revocation_is_given_back @ postgres,
}

/// What is promised. After it, a case may insist however slow the machine is.
const IN_FORCE: Duration = Duration::from_secs(5);

async fn is_turned_away(q: &TestQueue) {
    eventually("a refusal", async || q.try_stats().await.is_err()).await;
    q.try_stats().await.refused("INVALID_KEY");
}

async fn a_new_key_works_at_once_on_every_replica(w: &World) {
    let q = w.queue().await;
    let replica = w.replica(&q).await;
    for name in ["first", "second"] {
        let key = w.create_key(name, "operator", &[]).await;
        for q in [&q, &replica] {
            let q = TestQueue::named(&q.api.with_key(&key), &q.name);
            let id = q.add("").await.id;
            assert_eq!(q.last_event(&id).await.actor, name);
        }
    }
}

async fn five_seconds_after_a_revocation_nothing_gets_through(w: &World) {
    let (q, _) = two_queues(w).await;
    let bearer = w.as_role(&w.replica(&q).await, "worker", &[]).await;
    let (watcher, waiter) = (bearer.watch(watch!()).await, bearer.waiter().await);
    let mut bystander = q.watch(watch!()).await;
    w.revoke_key("worker").await;
    sleep(IN_FORCE).await;

    let id = q.add("secret").await.id;
    bearer.try_get(&id).await.refused("INVALID_KEY");
    watcher.end().await.refused("INVALID_KEY");
    waiter.reply().await.refused("INVALID_KEY");
    assert_eq!(q.take().await.id(), id);
    assert_eq!(bystander.names(1).await, ["secret"]);
}

async fn the_first_key_ends_streams_and_waits_that_have_none(w: &World) {
    let q = w.queue().await;
    let (watcher, waiter) = (q.watch(watch!()).await, q.waiter().await);
    let request = format!(r#"{{"queue": "{}"}}"#, q.name);
    let body = [&[0, 0, 0, 0, request.len() as u8], request.as_bytes()].concat();
    let call = HttpCall::new(q.api.address(), "/workqueue.v1.ItemService/Watch", body);
    let mut in_json = call.header("content-type", "application/connect+json").send().await;
    assert_eq!(in_json.message().await.0, 0);

    w.create_key("first", "reader", &[]).await;
    watcher.end().await.refused("INVALID_KEY");
    waiter.reply().await.refused("INVALID_KEY");
    let end = loop {
        if let (2, end) = in_json.message().await {
            break end;
        }
    };
    assert_eq!(end["error"]["code"], "unauthenticated");
}

async fn revoking_the_last_key_does_not_open_the_server(w: &World) {
    let q = w.queue().await;
    let bearer = w.as_role(&q, "admin", &[]).await;
    bearer.stats().await;
    w.revoke_key("admin").await;
    is_turned_away(&bearer).await;
    q.try_stats().await.refused("INVALID_KEY");
    w.restart().await;
    for q in [q, bearer] {
        q.try_stats().await.refused("INVALID_KEY");
    }
}

async fn a_body_that_arrives_after_the_revocation_is_refused(w: &World) {
    let (q, _) = two_queues(w).await;
    let bearer = w.as_role(&q, "producer", &[]).await;
    let (go, wait) = oneshot::channel();
    let message = prost::Message::encode_to_vec(&msg!(CreateItemRequest, queue = "Own"));
    let body = Body::from_stream(stream::once(async move {
        wait.await.unwrap();
        Ok::<_, Infallible>([&[0, 0, 0, 0, message.len() as u8], &message[..]].concat())
    }));
    let call = HttpCall::new(q.api.address(), "/workqueue.v1.ItemService/CreateItem", body)
        .over(axum::http::Version::HTTP_2)
        .header("content-type", "application/grpc")
        .header("authorization", &format!("Bearer {}", bearer.api.key().unwrap()));
    let revoke = async {
        bearer.stats().await;
        w.revoke_key("producer").await;
        is_turned_away(&bearer).await;
        go.send(()).unwrap();
    };
    assert_eq!(join(call.send(), revoke).await.0.headers["grpc-status"], "16");
    assert_eq!(q.items().await, []);
}

/// A service mesh may pass its own tokens on.
async fn a_server_with_no_keys_ignores_any_that_it_is_sent(w: &World) {
    let q = w.queue().await;
    for token in [&unknown_key(), "a.mesh.token"] {
        let id = TestQueue::named(&q.api.with_key(token), &q.name).add("").await.id;
        assert_eq!(q.last_event(&id).await.actor, "");
    }
}

async fn a_server_stays_closed_if_its_store_loses_the_keys(w: &World) {
    let q = w.queue().await;
    let bearer = w.as_role(&q, "admin", &[]).await;
    bearer.stats().await;
    w.database().execute("DELETE FROM wq_keys").await;
    is_turned_away(&bearer).await;
    q.try_stats().await.refused("INVALID_KEY");
}

async fn a_replica_that_cannot_read_the_keys_serves_no_one(w: &World) {
    let (q, _) = two_queues(w).await;
    let (watcher, waiter) = (q.watch(watch!()).await, q.waiter().await);
    w.database().execute("ALTER TABLE wq_keys RENAME TO away").await;
    sleep(IN_FORCE).await;
    q.try_create(item!()).await.refused("STORE_UNAVAILABLE");
    watcher.end().await.refused("STORE_UNAVAILABLE");
    waiter.reply().await.refused("STORE_UNAVAILABLE");

    w.database().execute("ALTER TABLE away RENAME TO wq_keys").await;
    assert_eq!(q.items().await, []);
}

/// Waits for so many of the database's connections to be held up in this way.
async fn held_up(w: &World, event: &str, count: i64) {
    let sql = format!(
        "SELECT count(*) FROM pg_stat_activity \
         WHERE datname = current_database() AND wait_event = '{event}'"
    );
    eventually("the statements to wait", async || w.database().number(&sql).await >= count).await;
}

async fn reads_that_hang_hold_up_neither_workers_nor_keys_nor_readiness(w: &World) {
    let (q, _) = two_queues(w).await;
    let (lease, revoked) = (q.start(item!()).await, w.as_role(&q, "worker", &[]).await);
    let lock = w.database().begin("LOCK TABLE wq_batches").await;
    let read = |_| q.api.list_batches(msg!(ListBatchesRequest, queue = "Own"));
    let meanwhile = async {
        // All of the pool.
        held_up(w, "relation", 7).await;
        w.revoke_key("worker").await;
        sleep(IN_FORCE + Duration::from_secs(2)).await;
        assert_eq!(q.api.http_get("/readyz").send().await.status, 200);
        revoked.try_dequeue(dequeue!()).await.refused("INVALID_KEY");
        q.settle_all(&[lease], extend!()).await;
        w.as_role(&q, "producer", &[]).await.add("with a new key").await;
        lock.rollback().await.unwrap();
    };
    join(join_all((0..7).map(read)), meanwhile).await;
}

async fn a_revocation_stops_an_operators_call_between_steps(w: &World) {
    let (q, _) = two_queues(w).await;
    let operator = w.as_role(&q, "operator", &[]).await;
    q.fill(1200).await;
    w.database().stall_writes().await;
    let revoke = async {
        held_up(w, "PgSleep", 1).await;
        w.revoke_key("operator").await;
    };
    let call = operator.try_act(Action::Hold, msg!(ItemSelection, all = true));
    patiently("the refusal", join(call, revoke)).await.0.refused("INVALID_KEY");

    w.database().resume_writes().await;
    q.add("after the step that was under way").await;
    assert_eq!(q.counts().await.on_hold, 500);
}

/// The commit that grants the lease ends before the wait has noticed, and then after.
async fn a_lease_that_races_a_revocation_is_given_back(w: &World) {
    let (q, _) = two_queues(w).await;
    w.database().stall_writes().await;
    w.database().resume_writes().await;
    for waits_for_refusal in [false, true] {
        let worker = w.as_role(&q, "worker", &[]).await;
        let waiter = worker.waiter().await;
        w.database().execute("INSERT INTO stall VALUES (1)").await;
        let race = async {
            held_up(w, "PgSleep", 1).await;
            w.revoke_key("worker").await;
            is_turned_away(&worker).await;
            if !waits_for_refusal {
                w.database().resume_writes().await;
            }
            waiter.reply().await.refused("INVALID_KEY");
            w.database().resume_writes().await;
        };
        let id = join(q.add("contested"), race).await.0.id;
        q.reaches(&id, Queued).await;
        assert_eq!(q.history(&id).await[1].key_name, "worker");
        assert_eq!(q.take().await.id(), id);
    }
}

async fn unknown_keys_share_their_queries(w: &World) {
    let (q, _) = two_queues(w).await;
    let scans = async || {
        w.stop().await;
        let sql = "SELECT seq_scan + idx_scan FROM pg_stat_user_tables WHERE relname = 'wq_keys'";
        w.database().number(sql).await
    };
    let began = std::time::Instant::now();
    let strangers = (0..1000).map(|_| TestQueue::named(&q.api.with_key(&unknown_key()), "Own"));
    for reply in join_all(strangers.map(async |q| q.try_stats().await)).await {
        reply.refused("INVALID_KEY");
    }
    let most = 20 + 10 * began.elapsed().as_secs() as i64 + 10;
    let scans = scans().await;
    assert!((1..=most).contains(&scans), "{scans} queries");
}
