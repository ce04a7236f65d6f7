//! Leases that are kept and lost, and a server that goes away.

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
};

use super::*;

cases! {
    heartbeats_keep_a_lease_past_its_duration @ sqlite,
    a_lost_lease_stops_the_command_and_its_children @ sqlite,
    a_lease_that_runs_out_while_the_server_is_away_stops_the_command @ sqlite,
    a_success_after_the_lease_is_lost_is_held_and_not_repeated @ sqlite,
    an_item_that_comes_back_before_its_outcome_is_in_is_not_run_again @ sqlite,
    work_goes_on_across_a_crash_of_the_server @ sqlite,
    a_lost_reply_strands_no_item @ sqlite,
    a_revoked_key_stops_the_worker_which_names_the_item_left_unreported @ sqlite,
}

/// Notes each run and each SIGTERM, and carries on.
const STUBBORN: &str = "trap 'touch asked' TERM; echo paid >> runs";

async fn served_queue(w: &World) -> (Process, TestQueue) {
    let server = Process::start(&mut serve(&w.database().location())).await;
    let q = TestQueue::create_on(server.api.clone(), rules!(name = "q")).await;
    (server, q)
}

async fn heartbeats_keep_a_lease_past_its_duration(w: &World) {
    let q = w.queue().await;
    let id = q.add("long").await.id;
    let mut work = Work::start(&q, "--lease 3s --until-empty", GATED);
    work.has_started("long").await;
    let outlived = async || {
        let item = q.get(&id).await;
        seconds_between(item.start_time, item.lease_expire_time) > 6.5
    };
    eventually("heartbeats", outlived).await;
    work.open_gate();
    assert_eq!(work.end().await.well().results(), ["processed"]);
}

async fn a_lost_lease_stops_the_command_and_its_children(w: &World) {
    let q = w.queue().await;
    let id = q.add("lost").await.id;
    // Exiting with 0 when asked to stop must not count as having done the work.
    let script = format!("trap 'touch asked; exit 0' TERM; {WITH_CHILD}; wait");
    let mut work = Work::start(&q, "--lease 6s --until-empty", &script);
    work.shows("child", "").await;
    w.advance(HOUR);

    assert_eq!(work.end().await.well().results(), ["lost"]);
    assert!(work.read("asked").is_some());
    work.child_dies().await;
    assert_eq!(q.get(&id).await.error_kind(), ProcessingTimeout);
}

async fn a_lease_that_runs_out_while_the_server_is_away_stops_the_command(w: &World) {
    let (server, q) = served_queue(w).await;
    q.add("lost").await;
    let mut work = Work::start(&q, "--lease 3s", &format!("{WITH_CHILD}; wait"));
    work.shows("child", "").await;
    server.kill().await;

    work.child_dies().await;
    work.shows("stdout", "lost").await;
    work.terminate().await;
    work.end().await.well();
}

async fn a_success_after_the_lease_is_lost_is_held_and_not_repeated(w: &World) {
    let q = w.queue_with(instant_retries(5)).await;
    let id = q.add("late").await.id;
    let q = w.as_role(&q, "worker", &[&q.name]).await;
    let mut work = Work::start(&q, "--lease 3s --until-empty", &format!("{STUBBORN}; {GATED}"));
    work.has_started("late").await;
    w.advance(HOUR);
    work.shows("asked", "").await;
    work.open_gate();

    assert_eq!(work.end().await.well().results(), ["held"]);
    assert_eq!(work.read("runs").unwrap(), "paid\n");
    assert_eq!(q.get(&id).await.state(), OnHold);
}

async fn an_item_that_comes_back_before_its_outcome_is_in_is_not_run_again(w: &World) {
    let q = w.queue_with(instant_retries(5)).await;
    let id = q.add("late").await.id;
    // The first heartbeat is so far off that the command is never asked to stop.
    let flags = "--lease 1m --concurrency 2 --until-empty";
    let mut work = Work::start(&q, flags, &format!("{STUBBORN}; {GATED} printf done"));
    work.has_started("late").await;
    w.advance(HOUR);
    eventually("the other slot to take it", async || q.get(&id).await.attempt == 2).await;
    work.open_gate();

    assert_eq!(work.end().await.well().results(), ["lost", "processed"]);
    assert_eq!(work.read("runs").unwrap(), "paid\n");
    assert_eq!(q.get(&id).await.output, "done");
}

async fn work_goes_on_across_a_crash_of_the_server(w: &World) {
    let (server, q) = served_queue(w).await;
    q.fill(3).await;
    let mut work = Work::start(&q, "--until-empty", GATED);
    work.has_started("0").await;
    server.kill().await;
    work.open_gate();
    work.shows("stderr", "the server is away").await;

    let (address, file) = (q.api.address().to_string(), w.database().location());
    let again = ["serve", "--listen", &address, "--database", &file];
    let server = Process::start(binary().args(again)).await;
    assert_eq!(work.end().await.well().results(), ["processed"; 3]);
    assert_eq!(each!(TestQueue::named(&server.api, "q").items().await, attempt), [1; 3]);
}

async fn a_lost_reply_strands_no_item(w: &World) {
    let q = w.queue().await;
    let names = ["by Dequeue", "by Settle"];
    q.create_all(names.map(|name| item!(name = name))).await;

    // A relay that cuts the connection in place of passing on the first reply with each name.
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let relayed = TestQueue::named(&Api::connect(listener.local_addr().unwrap()), &q.name);
    let relay = async |cut_at: Option<&str>| {
        let (mut from_worker, mut to_worker) = listener.accept().await.unwrap().0.into_split();
        let server = tokio::net::TcpStream::connect(q.api.address()).await.unwrap();
        let (mut from_server, mut to_server) = server.into_split();
        let replies = async {
            let mut reply = Vec::with_capacity(64 * KIB);
            while from_server.read_buf(&mut reply).await.unwrap() > 0
                && cut_at.is_none_or(|name| !String::from_utf8_lossy(&reply).contains(name))
                && to_worker.write_all(&reply).await.is_ok()
            {
                reply.clear();
            }
        };
        tokio::select! {
            _ = tokio::io::copy(&mut from_worker, &mut to_server) => {}
            () = replies => {}
        }
    };
    let relays = async {
        for cut_at in [Some(names[0]), Some(names[1]), None] {
            relay(cut_at).await;
        }
    };
    let (ended, ()) =
        join(drain(&relayed, "", "true"), patiently("three connections", relays)).await;
    assert_eq!(ended.well().results(), ["processed"; 2]);
    assert_eq!(each!(q.items().await, attempt), [1; 2]);
}

async fn a_revoked_key_stops_the_worker_which_names_the_item_left_unreported(w: &World) {
    let q = w.queue().await;
    let id = q.add("cut off").await.id;
    let q = w.as_role(&q, "worker", &[]).await;
    let mut work = Work::start(&q, "", GATED);
    work.has_started("cut off").await;
    w.revoke_key("worker").await;
    eventually("the revocation", async || q.try_stats().await.is_err()).await;
    work.open_gate();
    work.end().await.badly("revoked").badly(&id);
}
