//! Other programs on the SQLite file, and the room that it takes.

use std::{
    cell::Cell,
    env, fs,
    time::{Duration, Instant},
};

use rusqlite::Connection;
use tokio::time::timeout;

use crate::support::*;

cases! {
    a_write_lock_held_briefly_is_waited_for @ sqlite,
    a_write_lock_held_too_long_is_refused_until_it_goes @ sqlite,
    the_wal_is_bounded_and_freed_space_is_used_again @ sqlite,
    the_wal_shrinks_after_another_programs_long_read @ sqlite,
    a_restart_after_a_kill_empties_the_wal @ sqlite,
}

/// docs/configuration.md states it.
const WAL_LIMIT: usize = 128 * MIB;

fn begin(w: &World, sql: &str) -> Connection {
    let other = Connection::open(w.database().location()).unwrap();
    other.execute_batch(sql).unwrap();
    other
}

fn size(w: &World, suffix: &str) -> usize {
    fs::metadata(w.database().location() + suffix).unwrap().len() as usize
}

/// Adds 8 MiB.
async fn add_large_items(q: &TestQueue) -> Vec<String> {
    let input = format!("\"{}\"", "x".repeat(MIB - 2));
    q.create_all(vec![item!(input = input); 8]).await
}

async fn a_write_lock_held_briefly_is_waited_for(w: &World) {
    let q = w.queue().await;
    let other = begin(w, "BEGIN IMMEDIATE");
    let mut create = Box::pin(q.add("after the wait"));
    assert!(timeout(Duration::from_secs(2), &mut create).await.is_err());
    drop(other);
    assert_eq!(create.await.state(), Queued);
}

async fn a_write_lock_held_too_long_is_refused_until_it_goes(w: &World) {
    let q = w.queue().await;
    q.add("before").await;
    let (other, began) = (begin(w, "BEGIN IMMEDIATE"), Instant::now());
    let (write, read) = join(q.try_create(item!(name = "lost")), q.items()).await;
    write.refused("STORE_UNAVAILABLE");
    assert!(began.elapsed() >= Duration::from_secs(5));
    assert_eq!(each!(read, name), ["before"]);

    drop(other);
    q.add("after").await;
    assert_eq!(q.ready().await, "before after");
}

/// `WORKQUEUE_CHURN_MIB=1024` passes a gigabyte through.
async fn the_wal_is_bounded_and_freed_space_is_used_again(w: &World) {
    let mebibytes = env::var("WORKQUEUE_CHURN_MIB").map_or(192, |text| text.parse().unwrap());
    let (q, other) = (w.queue().await, w.queue().await);
    other.fill(2000).await;
    let _stalled = q.watch(watch!()).await;
    let (largest_wal, is_done) = (Cell::new(0), Cell::new(false));
    let churn = async {
        for _ in 0..mebibytes / 8 {
            let ids = add_large_items(&q).await;
            largest_wal.set(largest_wal.get().max(size(w, "-wal")));
            assert_eq!(q.act(Action::Delete, selection!(ids = ids)).await.changed, 8);
        }
        is_done.set(true);
    };
    // More than the server has connections to read with, so that some snapshot is always open.
    let readers = (0..6).map(|_| async {
        let api = other.api.another_connection();
        let reader = TestQueue::named(&api, &other.name);
        while !is_done.get() {
            assert_eq!(
                reader.list(listing!(filter = filter!(worker = "nobody".to_owned()))).await,
                []
            );
        }
    });
    join(churn, join_all(readers)).await;
    assert!(largest_wal.get() < WAL_LIMIT, "the WAL reached {} bytes", largest_wal.get());
    assert!(size(w, "") < 32 * MIB, "the file has {} bytes", size(w, ""));
}

async fn the_wal_shrinks_after_another_programs_long_read(w: &World) {
    let q = w.queue().await;
    let other = begin(w, "BEGIN");
    other.query_row("SELECT count(*) FROM wq_items", [], |_| Ok(())).unwrap();
    while size(w, "-wal") < WAL_LIMIT {
        add_large_items(&q).await;
    }
    drop(other);
    eventually("the WAL to shrink", async || {
        q.add("small").await;
        size(w, "-wal") <= WAL_LIMIT / 2
    })
    .await;
}

/// So that on a full disk it is the WAL that lacks room, and the answer is a definite STORE_FULL.
async fn a_restart_after_a_kill_empties_the_wal(w: &World) {
    let server = Process::start(&mut serve(&w.database().location())).await;
    add_large_items(&TestQueue::create_on(server.api.clone(), rules!(name = "large")).await).await;
    server.kill().await;
    assert!(size(w, "-wal") > 8 * MIB);
    assert_eq!(TestQueue::named(&w.api().await, "large").counts().await.queued, 8);
    assert!(size(w, "-wal") < MIB);
}
