//! More than the server can carry. `benches/overload.rs` measures the memory.

use std::convert::Infallible;

use axum::body::{Body, Bytes};
use futures_util::{
    StreamExt,
    stream::{self, FuturesUnordered},
};
use tonic::transport::Endpoint;
use tonic_types::StatusExt;
use workqueue::server::Limits;

use crate::{server::assert_serving, support::*};

cases! {
    calls_that_pile_up_are_refused_as_overloaded_and_change_nothing @ postgres,
    a_call_does_not_wait_long_behind_others @ postgres,
    outcomes_and_dequeues_pass_the_calls_that_wait @ postgres,
    a_flood_of_writes_leaves_room_for_outcomes_reads_and_health @ postgres,
    large_uploads_leave_room_for_small_calls_and_outcomes @ sqlite,
    replies_that_nobody_reads_are_bounded_and_then_dropped,
    watchers_that_stop_reading_are_cut_off_only_when_memory_is_short,
}

/// The most that may be unsent, with the replies that were being made as it filled.
const UNSENT_BYTES: usize = (48 + 32) * MIB;

#[track_caller]
fn overloaded<T>(reply: Reply<T>) {
    let delay = reply.refused("OVERLOADED").get_details_retry_info().unwrap().retry_delay;
    assert!(!delay.unwrap().is_zero());
}

/// A client that takes only the first few bytes of each reply, until it reads.
fn with_small_window(q: &TestQueue) -> Api {
    let endpoint = Endpoint::from_shared(format!("http://{}", q.api.address())).unwrap();
    Api::through(q.api.address(), endpoint.initial_stream_window_size(1024).connect_lazy())
}

async fn calls_that_pile_up_are_refused_as_overloaded_and_change_nothing(w: &World) {
    let q = w.queue().await;
    w.database().stall_writes().await;
    let offer = || q.try_batch(batch!(items = vec![item!(input = text(MIB)); 15]));
    let mut calls: FuturesUnordered<_> = (0..10).map(|_| offer()).collect();
    overloaded(patiently("a refusal", calls.next()).await.unwrap());

    w.database().resume_writes().await;
    let replies: Vec<_> = calls.collect().await;
    let created = replies.into_iter().flatten().flatten().count();
    assert_ne!(created, 0);
    assert_eq!(q.counts().await.queued, created as i64);
    assert_eq!(q.add("room again").await.state(), Queued);
}

async fn a_call_does_not_wait_long_behind_others(w: &World) {
    let q = w.queue().await;
    w.database().stall_writes().await;
    // Each fills a transaction: one is being written, and one is next.
    let offer = || q.try_batch(batch!(items = vec![item!(); 4000]));
    let mut calls: FuturesUnordered<_> = (0..4).map(|_| offer()).collect();
    for _ in 0..2 {
        overloaded(patiently("a refusal", calls.next()).await.unwrap());
    }
    overloaded(q.try_create(item!()).await);

    w.database().resume_writes().await;
    assert!(calls.all(async |reply| reply.is_ok()).await);
    q.add("room again").await;
    assert_eq!(q.counts().await.queued, 8001);
}

async fn outcomes_and_dequeues_pass_the_calls_that_wait(w: &World) {
    let q = w.queue().await;
    let lease = q.start(item!()).await;
    q.add("ready").await;
    w.database().stall_writes().await;
    // Each fills a transaction by its size.
    let offer = |_| q.try_batch(batch!(items = vec![item!(input = text(MIB)); 8]));
    let worker = async {
        eventually("the flood", async || w.traffic().request_bytes > 32 * MIB).await;
        let resume = async {
            eventually("the worker's calls", async || w.traffic().dequeues == 1).await;
            w.database().resume_writes().await;
        };
        tokio::join!(biased; q.report(&lease, complete!()), q.take(), resume);
    };
    join(join_all((0..4).map(offer)), worker).await;

    // Three events came before the flood, and only two of its calls were in the writer.
    for id in [lease.id(), &q.try_page(listing!(page_size = 2)).await.unwrap().items[1].id] {
        assert!(q.last_event(id).await.sequence <= 3 + 2 * 8 + 2);
    }
}

async fn a_flood_of_writes_leaves_room_for_outcomes_reads_and_health(w: &World) {
    w.set_limits(Limits { calls: 20, ..Limits::default() });
    let q = w.queue().await;
    let lease = q.start(item!()).await;
    w.database().stall_writes().await;
    let mut flood: FuturesUnordered<_> = (0..200).map(|_| q.try_create(item!())).collect();
    for _ in 20..200 {
        overloaded(patiently("a refusal", flood.next()).await.unwrap());
    }
    let body = format!(r#"{{"queue": "{}", "item": {{}}}}"#, q.name);
    let call = HttpCall::new(q.api.address(), "/workqueue.v1.ItemService/CreateItem", body);
    assert_eq!(call.send().await.json(429).await["code"], "resource_exhausted");
    assert_serving(&q.api, "").await;
    assert_eq!(q.counts().await.processing, 1);

    let resume = async {
        eventually("the heartbeat and the pause", async || w.traffic().calls == 22).await;
        w.database().resume_writes().await;
    };
    tokio::join!(q.report(&lease, extend!()), q.pause_dequeue(true), resume);
    assert!(flood.all(async |reply| reply.is_ok()).await);
    assert_eq!(q.counts().await.queued, 20);
}

async fn large_uploads_leave_room_for_small_calls_and_outcomes(w: &World) {
    let q = w.queue().await;
    let start = Bytes::from(" ".repeat(12 * MIB));
    let upload = |_| {
        let body = stream::iter([Ok::<_, Infallible>(start.clone())]).chain(stream::pending());
        let path = "/workqueue.v1.ItemService/CreateItems";
        HttpCall::new(q.api.address(), path, Body::from_stream(body)).over(VERSIONS[1]).send()
    };
    let meanwhile = async {
        eventually("the uploads", async || w.traffic().request_bytes == 36 * MIB).await;
        overloaded(q.try_create(item!(input = text(MIB))).await);
        let lease = q.start(item!()).await;
        q.report(&lease, complete!(output = text(MIB))).await;
    };
    tokio::select! {
        _ = join_all((0..3).map(upload)) => panic!("an endless upload was answered"),
        () = meanwhile => {}
    }
    eventually("their memory", async || w.traffic().request_bytes == 0).await;
    q.create(item!(input = text(MIB))).await;
}

async fn replies_that_nobody_reads_are_bounded_and_then_dropped(w: &World) {
    let q = w.queue().await;
    q.create_all(vec![item!(input = text(MIB)); 3]).await;
    let link = Link::to(q.api.address());
    let far = TestQueue::named(&Api::connect(link.address), &q.name);
    far.stats().await;
    // The requests go at once, and their 300 MiB of replies come back at a trickle.
    link.set_delay(std::time::Duration::from_secs(3));
    let lists = join_all((0..100).map(|_| far.try_page(listing!())));
    let mut most = 0;
    let cut_off = eventually("the reader to be cut off", async || {
        most = most.max(w.traffic().unsent_bytes);
        w.traffic().connections == 1
    });
    let (replies, ()) = join(lists, async {
        cut_off.await;
        link.cut();
    })
    .await;
    assert!(replies.iter().all(Result::is_err));
    assert!((24 * MIB..UNSENT_BYTES).contains(&most), "{most}");
    eventually("its memory", async || w.traffic().unsent_bytes == 0).await;
    assert_eq!(q.items().await.len(), 3);
}

async fn watchers_that_stop_reading_are_cut_off_only_when_memory_is_short(w: &World) {
    let q = w.queue().await;
    q.create_all(vec![item!(input = text(MIB)); 6]).await;
    let from_start = || watch!(queue = &q.name, from_start = true);
    let mut paused = with_small_window(&q).watch(from_start()).await.unwrap();
    eventually("its messages", async || w.traffic().unsent_bytes > 6 * MIB).await;
    // Nothing shows that the server has looked at it and left it alone.
    tokio::time::sleep(std::time::Duration::from_secs(3)).await;
    assert_eq!(w.traffic().watchers, 1);
    assert_eq!(paused.message().await.unwrap().unwrap().events, []);
    drop(paused);

    let crowd = with_small_window(&q);
    let _unread = join_all((0..60).map(|_| crowd.watch(from_start()))).await;
    let mut most = 0;
    let cut_off = async || {
        most = most.max(w.traffic().unsent_bytes);
        w.traffic().watchers == 0
    };
    eventually("the crowd to be cut off", cut_off).await;
    assert!((24 * MIB..UNSENT_BYTES).contains(&most), "{most}");
    assert_eq!(q.watch(from_start()).await.read(6).await.len(), 6);
}
