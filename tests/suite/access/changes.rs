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
