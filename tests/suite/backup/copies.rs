//! What a backup carries, and from when.

use std::{cell::Cell, os::unix::fs::PermissionsExt, time::Duration};

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;

cases! {
    everything_survives_into_the_same_kind_of_store,
    everything_survives_into_sqlite_and_back @ postgres,
    the_sample_has_a_value_in_every_column,
    tables_of_many_pages_and_the_largest_items_survive,
    a_backup_under_load_shows_one_moment,
    work_done_since_the_backup_is_undone,
    a_backup_changes_nothing_and_is_private,
    the_users_own_tables_are_left_out_and_left_alone,
    a_store_that_a_server_has_only_started_on_counts_as_empty,
    a_pipe_may_stall_at_either_end,
    running_replicas_see_nothing_of_a_restore_and_then_all @ postgres,
}

async fn copy_exactly(source: &Database, target: Database) -> Database {
    let target = Backup::of(source).await.restore(target).await;
    let (before, after) = (all_rows(source).await, all_rows(&target).await);
    assert!(before.keys().eq(after.keys()));
    for (table, rows) in before {
        assert!(rows == after[&table], "the rows of {table} differ");
    }
    target
}

async fn everything_survives_into_the_same_kind_of_store(w: &World) {
    let held = sample::make(w).await;
    let copy = copy_exactly(&w.database(), w.database().sibling().await).await;
    sample::check(copy, &held).await;
}

async fn everything_survives_into_sqlite_and_back(w: &World) {
    let held = sample::make(w).await;
    let sqlite = copy_exactly(&w.database(), Database::create(None).await).await;
    let postgres = copy_exactly(&sqlite, w.database().sibling().await).await;
    for database in [postgres, sqlite] {
        sample::check(database, &held).await;
    }
}

/// Otherwise the cases above would not notice that a new table or column is lost.
async fn the_sample_has_a_value_in_every_column(w: &World) {
    sample::make(w).await;
    let mut unused = Vec::new();
    for (table, rows) in all_rows(&w.database()).await {
        let first = rows.first().unwrap_or_else(|| panic!("the sample has nothing in {table}"));
        for name in first.split(" | ").filter(|cell| !cell.contains('=')) {
            if !rows.iter().any(|row| row.contains(&format!("{name}="))) {
                unused.push(format!("{table}.{name}"));
            }
        }
    }
    // It has a value only while a notification is on its way.
    unused.retain(|column| column != "wq_outboxes.sender");
    assert_eq!(unused, [""; 0]);
}

async fn tables_of_many_pages_and_the_largest_items_survive(w: &World) {
    let q = w.queue().await;
    for _ in 0..3 {
        q.start(item!(input = text(MIB))).await;
    }
    q.create_all((0..4500).map(|n| item!(tags = [format!("tag {}", n % 7)]))).await;
    let cursor = q.cursor().await;
    for round in 0..21 {
        let names = Vec::from_iter((0..100).map(|n| format!("{n} é {round}")));
        for reply in join_all(names.iter().map(|name| q.try_save(name, &cursor))).await {
            reply.unwrap();
        }
    }
    w.stop().await;
    copy_exactly(&w.database(), w.database().sibling().await).await.remove().await;
}

async fn a_backup_under_load_shows_one_moment(w: &World) {
    let (first, second) = (w.queue().await, w.queue().await);
    first.fill(3000).await;
    let (passed, is_done) = (Cell::new(0), Cell::new(false));
    let work = async {
        while !is_done.get() {
            first.add("more").await;
            first.work(complete!(follow_ups = [follow_up(&second, item!())])).await;
            passed.update(|count| count + 1);
        }
    };
    let back_up = async {
        eventually("some work", async || passed.get() > 0).await;
        let (acknowledged, backup) = (passed.get(), Backup::of(&w.database()).await);
        is_done.set(true);
        (acknowledged, backup)
    };
    let ((), (acknowledged, backup)) = join(work, back_up).await;

    w.restore(backup.restore(w.database().sibling().await).await).await;
    let processed = first.counts().await.processed;
    assert!(processed >= acknowledged);
    assert_eq!(second.counts().await.queued, processed);
    for q in [first, second] {
        q.assert_counts_are_exact().await;
        assert_eq!(q.events_of(&[ItemCreated]).await.len(), q.items().await.len());
    }
}

async fn work_done_since_the_backup_is_undone(w: &World) {
    let q = w.queue().await;
    let (early_lease, early_cursor) = (q.start(item!()).await, q.cursor().await);
    q.add("waiting").await;
    let backup = Backup::of(&w.database()).await;
    q.report(&early_lease, complete!()).await;
    let (late_lease, late_item) = (q.take().await, q.add("late").await);
    let late_cursor = q.cursor().await;

    w.restore(backup.restore(w.database().sibling().await).await).await;
    q.try_get(&late_item.id).await.refused("ITEM_NOT_FOUND");
    assert_eq!(q.take().await.name(), "waiting");
    q.assert_lost(&late_lease).await;
    assert_eq!(q.get(early_lease.id()).await.state(), Processing);
    q.report(&early_lease, complete!()).await;
    q.fill(5).await;
    q.try_watch(watch!(cursor = late_cursor)).await.refused("CURSOR_EXPIRED");
    assert_eq!(q.watch(watch!(cursor = early_cursor)).await.names(1).await[0], "waiting");
}

async fn a_backup_changes_nothing_and_is_private(w: &World) {
    w.queue().await.fill(3).await;
    w.stop().await;
    let database = w.database();
    let before = contents(&database).await;
    let backup = Backup::of(&database).await;
    assert!(contents(&database).await == before);
    assert_eq!(backup.path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(backup.files_in_folder(), 1);
}

async fn the_users_own_tables_are_left_out_and_left_alone(w: &World) {
    let q = w.queue().await;
    q.add("kept").await;
    let target = w.database().sibling().await;
    w.database().execute("CREATE TABLE wq_items_copy AS SELECT * FROM wq_items").await;
    if let Database::Sqlite(_) = target {
        fs::write(target.location(), "").unwrap();
    }
    target.execute("CREATE TABLE queue AS SELECT CAST(7 AS bigint) AS n").await;
    w.restore(Backup::of(&w.database()).await.restore(target).await).await;
    assert_eq!(q.ready().await, "kept");
    assert_eq!(w.database().number("SELECT n FROM queue").await, 7);
}

async fn a_store_that_a_server_has_only_started_on_counts_as_empty(w: &World) {
    w.queue().await.fill(3).await;
    w.stop().await;
    let target = w.database().sibling().await;
    Process::start(&mut serve(&target.location())).await.terminate().await;
    copy_exactly(&w.database(), target).await.remove().await;
}

async fn a_pipe_may_stall_at_either_end(w: &World) {
    let q = w.queue().await;
    add_bulk(&q).await;
    let (items, target) = (q.items().await, w.database().sibling().await);
    let (mut backup, mut restore) = (piped("backup", &w.database()), piped("restore", &target));
    let (mut from, mut to) = (backup.stdout.take().unwrap(), restore.stdin.take().unwrap());
    tokio::io::copy(&mut (&mut from).take(MIB as u64), &mut to).await.unwrap();

    // The stall is what is tested: it outlasts what a replica lets the holder of a lock stand still.
    let stall = tokio::time::sleep(Duration::from_secs(7));
    let rest = async {
        stall.await;
        q.add("after the snapshot").await;
        tokio::io::copy(&mut from, &mut to).await.unwrap();
        drop(to);
    };
    if let Database::Postgres(..) = target {
        let waiting = "SELECT count(*) FROM pg_locks l JOIN pg_database d ON d.oid = l.database
                       WHERE datname = current_database() AND locktype = 'advisory'";
        eventually("the restore's lock", async || target.number(waiting).await > 0).await;
        join(rest, Process::start(&mut serve(&target.location()))).await.1.kill().await;
    } else {
        rest.await;
    }
    assert!(backup.wait().await.unwrap().success() && restore.wait().await.unwrap().success());
    w.restore(target).await;
    assert!(q.items().await == items);
}

async fn running_replicas_see_nothing_of_a_restore_and_then_all(w: &World) {
    let old = w.queue().await;
    add_bulk(&old).await;
    let (items, bytes) = (old.items().await, Backup::of(&w.database()).await.bytes());
    w.restore(w.database().sibling().await).await;

    let mut restore = piped("restore", &w.database());
    let mut input = restore.stdin.take().unwrap();
    let (most, end) = bytes.split_at(bytes.len() - 1);
    input.write_all(most).await.unwrap();
    let writing = "SELECT count(*) FROM pg_locks WHERE relation = 'wq_queues'::regclass
                   AND mode = 'RowExclusiveLock' AND database =
                       (SELECT oid FROM pg_database WHERE datname = current_database())";
    eventually("the restore to write", async || w.database().number(writing).await > 0).await;
    old.try_stats().await.refused("QUEUE_NOT_FOUND");
    let finish = async move {
        input.write_all(end).await.unwrap();
        drop(input);
        assert!(restore.wait().await.unwrap().success());
    };
    let (new, ()) = join(w.queue(), finish).await;
    new.add("beside").await;
    assert_eq!(new.ready().await, "beside");
    assert!(old.items().await == items);
    assert_eq!(old.work(complete!()).await.state(), Processed);
}
