//! The listener: how many it takes, how long it waits for them, and how it lets them go.

use std::{convert::Infallible, net::SocketAddr, time::Duration};

use axum::{body::Body, http::Version};
use futures_util::{StreamExt, stream};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    process::Command,
    time::Instant,
};
use workqueue::server::Limits;

use crate::support::*;

cases! {
    a_connection_past_the_limit_is_closed_and_the_others_go_on @ sqlite,
    with_few_open_files_the_store_keeps_its_own,
    a_low_soft_limit_on_open_files_is_raised @ sqlite,
    a_client_that_never_finishes_its_headers_is_cut_off @ sqlite,
    a_body_that_never_ends_is_given_up @ sqlite,
    a_request_over_16_mib_is_told_so @ sqlite,
    json_may_be_nested_127_deep @ sqlite,
    watchers_and_dequeues_have_limits_of_their_own @ sqlite,
    a_thousand_workers_and_a_thousand_watchers_are_served @ sqlite,
    watchers_that_vanish_are_let_go @ sqlite,
    sigterm_waits_for_no_client_and_watchers_resume_with_no_gap,
}

const LIST_QUEUES: &str = "/workqueue.v1.QueueService/ListQueues";

async fn connect(address: SocketAddr) -> TcpStream {
    TcpStream::connect(address).await.unwrap()
}

pub async fn until_closed(mut socket: TcpStream) {
    // A reset is a close too.
    let _ = patiently("the server to close", socket.read_to_end(&mut Vec::new())).await;
}

/// The binary, after the shell's `ulimit` with these arguments.
async fn serve_under(w: &World, ulimit: &str) -> Process {
    let script = format!(r#"ulimit {ulimit} && exec "$@""#);
    let plain = serve(&w.database().location()).into_std();
    let mut command = Command::new("/bin/sh");
    command.env_clear().kill_on_drop(true).args(["-c", &script, "sh"]);
    Process::start(command.arg(plain.get_program()).args(plain.get_args())).await
}

async fn a_connection_past_the_limit_is_closed_and_the_others_go_on(w: &World) {
    let never = Duration::from_secs(3600);
    w.set_limits(Limits { connections: 2, opening: never, ..Limits::default() });
    let q = w.queue().await;
    let second = connect(q.api.address()).await;
    until_closed(connect(q.api.address()).await).await;
    assert_eq!(q.add_in(Processed).await.state(), Processed);

    drop(second);
    eventually("a place", async || w.traffic().connections == 1).await;
    assert_eq!(TestQueue::named(&q.api.another_connection(), &q.name).items().await.len(), 1);
}

async fn with_few_open_files_the_store_keeps_its_own(w: &World) {
    let server = serve_under(w, "-n 128").await;
    let q = TestQueue::create_on(server.api.clone(), rules!(name = "q")).await;
    let mut crowd = Vec::new();
    for _ in 0..200 {
        crowd.push(connect(q.api.address()).await);
    }
    until_closed(crowd.pop().unwrap()).await;

    // So many reads at once open the rest of the store's connections.
    q.add_in(Processed).await;
    assert!(join_all((0..50).map(|_| q.items())).await.iter().all(|items| items.len() == 1));
    let (_, log) = server.terminate().await;
    assert!(log.contains("at most 64 connections") && !log.contains("cannot accept"), "{log}");
    assert_eq!(log.matches("all 64 are in use").count(), 1, "{log}");
}

async fn a_low_soft_limit_on_open_files_is_raised(w: &World) {
    let server = serve_under(w, "-S -n 64").await;
    let _crowd = join_all((0..200).map(|_| connect(server.api.address()))).await;
    TestQueue::create_on(server.api.clone(), rules!(name = "q")).await;
}

async fn a_client_that_never_finishes_its_headers_is_cut_off(w: &World) {
    w.set_limits(Limits { opening: Duration::from_secs(2), ..Limits::default() });
    let q = w.queue().await;
    let mut watcher = q.watch(watch!()).await;
    let preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
    let second_request = "GET / HTTP/1.1\r\nHost: localhost\r\n\r\nGET / HT";
    let starts = ["", &preface[..9], preface, "GET / HTTP/1.1\r\nHost: loc", second_request];
    let cut_off = starts.map(async |start| {
        let mut socket = connect(q.api.address()).await;
        socket.write_all(start.as_bytes()).await.unwrap();
        until_closed(socket).await;
    });
    join_all(cut_off).await;
    q.add("later").await;
    assert_eq!(watcher.names(1).await, ["later"]);
}

async fn a_body_that_never_ends_is_given_up(w: &World) {
    w.set_limits(Limits { upload: Duration::from_millis(300), ..Limits::default() });
    for version in VERSIONS {
        let body = stream::iter([Ok::<_, Infallible>("{")]).chain(stream::pending());
        let call = HttpCall::new(w.api().await.address(), LIST_QUEUES, Body::from_stream(body));
        assert_eq!(call.over(version).send().await.json(504).await["code"], "deadline_exceeded");
    }
    eventually("its memory", async || w.traffic().request_bytes == 0).await;
}

async fn a_request_over_16_mib_is_told_so(w: &World) {
    let q = w.queue().await;
    let items = |count| batch!(items = vec![item!(input = text(MIB - KIB)); count]);
    let refusal = q.try_batch(items(17)).await.invalid("request");
    assert!(refusal.message().contains("16 MiB"), "{refusal}");
    assert_eq!(q.try_batch(items(16)).await.unwrap().len(), 16);
    assert_eq!(q.counts().await.queued, 16);
}

async fn json_may_be_nested_127_deep(w: &World) {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    let q = w.queue_with(rules!(input_schema = schema(r#"{"type": "array"}"#))).await;
    q.create(item!(input = nested(127))).await;
    for depth in [128, 500_000] {
        q.try_create(item!(input = nested(depth))).await.refused("SCHEMA_VIOLATION");
        let call = HttpCall::new(q.api.address(), LIST_QUEUES, nested(depth));
        let error = call.over(Version::HTTP_2).send().await.json(400).await;
        assert!(error["message"].as_str().unwrap().contains("recursion limit"), "{error}");
    }
    // With no schema, a payload is only text.
    assert_eq!(w.queue().await.create(item!(input = nested(500_000))).await.state(), Queued);
}

async fn watchers_and_dequeues_have_limits_of_their_own(w: &World) {
    w.set_limits(Limits { watchers: 2, dequeues: 2, ..Limits::default() });
    let q = w.queue().await;
    let (mut kept, closed) = (q.watch(watch!()).await, q.watch(watch!()).await);
    q.try_watch(watch!()).await.refused("OVERLOADED");
    let waits = join_all((0..2).map(|_| q.take_with(dequeue!(wait = secs(5 * MINUTE)))));
    let one_more = async {
        eventually("both to wait", async || w.traffic().dequeues == 2).await;
        q.try_dequeue(dequeue!()).await.refused("OVERLOADED");
        q.fill(2).await;
    };
    join(waits, one_more).await;
    assert_eq!(kept.read(2).await.len(), 2);

    drop(closed);
    eventually("a place", async || w.traffic().watchers == 1).await;
    q.watch(watch!()).await;
    q.assert_idle().await;
}

/// Both ends of 2,000 connections are in this process, whose limit on files the server has raised.
async fn a_thousand_workers_and_a_thousand_watchers_are_served(w: &World) {
    let q = w.queue().await;
    let mut watchers = Vec::new();
    for _ in 0..10 {
        watchers.extend(join_all((0..100).map(|_| q.watch(watch!()))).await);
    }
    let workers = (0..1000).map(async |_| {
        let own = TestQueue::named(&q.api.another_connection(), &q.name);
        let lease = own.take_with(dequeue!(wait = secs(5 * MINUTE))).await;
        own.report(&lease, complete!()).await
    });
    let producer = async {
        eventually("all to wait", async || w.traffic().dequeues == 1000).await;
        assert_eq!((w.traffic().connections, w.traffic().watchers), (2001, 1000));
        q.add("first").await;
        for names in join_all(watchers.iter_mut().map(|watcher| watcher.names(1))).await {
            assert_eq!(names, ["first"]);
        }
        watchers.clear();
        q.fill(999).await;
    };
    join(join_all(workers), producer).await;
    assert_eq!(q.counts().await.processed, 1000);
}

async fn watchers_that_vanish_are_let_go(w: &World) {
    // Long enough that a starved client is not taken for a vanished one.
    w.set_limits(Limits { keepalive: Duration::from_secs(5), ..Limits::default() });
    let q = w.queue().await;
    let link = Link::to(q.api.address());
    let far = TestQueue::named(&Api::connect(link.address), &q.name);
    let mut watchers = Vec::new();
    for _ in 0..20 {
        watchers.extend(join_all((0..50).map(|_| far.watch(watch!()))).await);
    }
    assert_eq!(w.traffic().watchers, 1000);

    link.silence("");
    q.add("unheard").await;
    let only_ours = workqueue::server::Traffic { connections: 1, ..Default::default() };
    eventually("all to be let go", async || w.traffic() == only_ours).await;
}

async fn sigterm_waits_for_no_client_and_watchers_resume_with_no_gap(w: &World) {
    let server = Process::start(&mut serve(&w.database().location())).await;
    let busy = TestQueue::create_on(server.api.clone(), rules!(name = "busy")).await;
    let quiet = TestQueue::create_on(server.api.clone(), rules!(name = "quiet")).await;
    let (mut unread, idle) = (busy.watch(watch!()).await, quiet.watch(watch!()).await);
    let (waiter, idle_cursor) = (quiet.waiter().await, idle.cursor.clone());
    for _ in 0..20 {
        busy.create(item!(input = text(MIB))).await;
    }
    let silent = connect(server.api.address()).await;

    let began = Instant::now();
    let (status, log) = server.terminate().await;
    assert!(status.success() && began.elapsed() < Duration::from_secs(10), "{log}");
    idle.end().await.refused("SHUTTING_DOWN");
    waiter.reply().await.refused("SHUTTING_DOWN");
    until_closed(silent).await;
    let mut events = Vec::new();
    while let Ok(more) = unread.try_next().await {
        events.extend(more);
    }
    assert!(events.len() < 20, "it was meant to be behind");

    let api = w.api().await;
    let mut resumed = TestQueue::named(&api, "busy").watch(watch!(cursor = &unread.cursor)).await;
    events.extend(resumed.read(20 - events.len()).await);
    assert_eq!(each!(events, sequence), Vec::from_iter(1..=20));
    let quiet = TestQueue::named(&api, "quiet");
    quiet.add("meanwhile").await;
    assert_eq!(quiet.watch(watch!(cursor = idle_cursor)).await.names(1).await, ["meanwhile"]);
}
