//! Stores and backups that a later version has written.

use std::io::Write;

use flate2::{Compression, write::DeflateEncoder};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::*;

cases! {
    a_store_that_is_too_new_is_refused_and_untouched,
    a_migration_that_allows_old_writers_lets_an_old_replica_restart,
    a_backup_of_a_newer_store_is_refused,
}

/// What a later version's migration might do.
async fn upgrade(database: &Database, oldest_writer: &str) {
    database
        .execute(&format!(
            "CREATE TABLE wq_later (key bigint PRIMARY KEY);
             ALTER TABLE wq_items ADD later INTEGER;
             ALTER TABLE wq_queues ADD later INTEGER NOT NULL DEFAULT 0;
             INSERT INTO wq_migrations SELECT 1000, {oldest_writer} FROM wq_migrations"
        ))
        .await;
}

async fn a_store_that_is_too_new_is_refused_and_untouched(w: &World) {
    w.queue().await.fill(3).await;
    let (database, later) = (w.database(), Backup::unwritten());
    let earlier = Backup::of(&database).await;
    w.stop().await;
    upgrade(&database, "max(1000)").await;
    let before = contents(&database).await;
    for mut command in [
        serve(&database.location()),
        command("backup", &later.path, &database),
        command("restore", &earlier.path, &database),
    ] {
        fails_with("a newer workqueue has upgraded it to format 1000", &mut command).await;
        assert!(contents(&database).await == before);
    }
}

async fn a_migration_that_allows_old_writers_lets_an_old_replica_restart(w: &World) {
    let q = w.queue().await;
    let lease = q.start(item!()).await;
    upgrade(&w.database(), "max(version)").await;
    q.add("while it runs").await;
    w.restart().await;
    assert_eq!(q.report(&lease, complete!()).await.state(), Processed);
    assert_eq!(q.work(complete!()).await.name, "while it runs");
    w.queue().await.add_in(Processed).await;
    assert_eq!(
        w.database().number("SELECT count(*) FROM wq_migrations WHERE version = 1000").await,
        1
    );

    // It could not tell the new tables from a user's own.
    let backup = Backup::unwritten();
    fails_with("back it up with that one", &mut command("backup", &backup.path, &w.database()))
        .await;
}

async fn a_backup_of_a_newer_store_is_refused(w: &World) {
    // A file as docs/backup.md describes it, whose header has only the schema: 1000.
    let mut header = DeflateEncoder::new(Vec::new(), Compression::default());
    header.write_all(&[0x08, 0xe8, 0x07]).unwrap();
    let (mut file, mut checksum) = (b"workqueue backup\n\x01\0\0\0".to_vec(), 0);
    for body in [header.finish().unwrap(), Vec::new()] {
        let length = body.len() as u32;
        checksum = xxh3_64_with_seed(&body, checksum);
        file.extend([length, !length].map(u32::to_le_bytes).concat());
        file.extend(body.into_iter().chain(checksum.to_le_bytes()));
    }
    let (backup, target) = (Backup::unwritten(), w.database());
    fs::write(&backup.path, file).unwrap();
    let before = contents(&target).await;
    fails_with("format 1000", &mut command("restore", &backup.path, &target)).await;
    assert!(contents(&target).await == before);
}
