//! What `backup` and `restore` refuse, and what they leave behind when they fail.

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;

cases! {
    a_damaged_or_cut_file_is_refused_and_leaves_the_target_as_it_was,
    damage_at_the_end_of_a_pipe_undoes_the_whole_restore,
    a_frame_that_is_lost_moved_or_from_another_backup_is_noticed @ sqlite,
    a_backup_overwrites_nothing @ sqlite,
    a_restore_overwrites_nothing,
    a_restore_is_refused_beside_a_server @ sqlite,
    what_is_no_store_is_neither_backed_up_nor_made_one,
    an_interrupted_backup_leaves_no_file @ postgres,
    an_interrupted_restore_leaves_the_target_as_it_was,
    a_backup_into_a_closed_pipe_fails @ sqlite,
}

/// The signature and the format's number.
const PREAMBLE: usize = 21;

async fn small_backup(w: &World) -> Backup {
    w.queue().await.fill(3).await;
    Backup::of(&w.database()).await
}

async fn is_refused(bytes: &[u8], words: &str, target: &Database) {
    let file = Backup::unwritten();
    fs::write(&file.path, bytes).unwrap();
    let before = contents(target).await;
    fails_with(words, &mut command("restore", &file.path, target)).await;
    assert!(contents(target).await == before);
}

async fn a_damaged_or_cut_file_is_refused_and_leaves_the_target_as_it_was(w: &World) {
    let (whole, target) = (small_backup(w).await.bytes(), w.database().sibling().await);
    let end = whole.len();
    for length in [5, PREAMBLE, PREAMBLE + 3, end / 2, end - 16, end - 1] {
        is_refused(&whole[..length], "cut short", &target).await;
    }
    for at in [PREAMBLE - 1, PREAMBLE + 3, PREAMBLE + 9, end / 2, end - 17, end - 16, end - 1] {
        let mut damaged = whole.clone();
        damaged[at] ^= 4;
        is_refused(&damaged, "damaged", &target).await;
    }
    is_refused(&whole.repeat(2), "goes on after its end", &target).await;
    is_refused(b"", "is empty", &target).await;
    is_refused(b"SQLite format 3\0", "not made by `workqueue backup`", &target).await;
    target.remove().await;
}

async fn damage_at_the_end_of_a_pipe_undoes_the_whole_restore(w: &World) {
    let (backup, target) = (small_backup(w).await, w.database().sibling().await);
    let (before, bytes) = (contents(&target).await, backup.bytes());
    let mut restore = piped("restore", &target);
    restore.stdin.take().unwrap().write_all(&bytes[..bytes.len() - 16]).await.unwrap();
    let output = restore.wait_with_output().await.unwrap();
    assert!(!output.status.success());
    assert!(String::from_utf8(output.stderr).unwrap().contains("cut short"));
    assert!(contents(&target).await == before);
    backup.restore(target).await.remove().await;
}

/// The preamble, and then each frame, found as docs/backup.md describes.
fn frames(file: &[u8]) -> Vec<&[u8]> {
    let (preamble, mut rest) = file.split_at(PREAMBLE);
    let mut frames = vec![preamble];
    while let Some(length) = rest.first_chunk() {
        frames.push(rest.split_off(..u32::from_le_bytes(*length) as usize + 16).unwrap());
    }
    frames
}

async fn a_frame_that_is_lost_moved_or_from_another_backup_is_noticed(w: &World) {
    let (one, other) = (small_backup(w).await.bytes(), small_backup(w).await.bytes());
    let mut changed = [(); 3].map(|()| frames(&one));
    changed[0].remove(3);
    changed[1].swap(3, 4);
    changed[2][3] = frames(&other)[3];
    for frames in changed {
        is_refused(&frames.concat(), "damaged", &w.database().sibling().await).await;
    }
}

async fn a_backup_overwrites_nothing(w: &World) {
    let (backup, database) = (small_backup(w).await, w.database());
    let (bytes, link) = (backup.bytes(), backup.folder.path().join("link"));
    std::os::unix::fs::symlink("nowhere", &link).unwrap();
    for taken in [&backup.path, &link, backup.folder.path(), Path::new(&database.location())] {
        fails_with("exists already", &mut command("backup", taken, &database)).await;
    }
    assert!(backup.bytes() == bytes);
    assert_eq!(backup.files_in_folder(), 2);
}

async fn a_restore_overwrites_nothing(w: &World) {
    let backup = small_backup(w).await;
    w.restore(w.database().sibling().await).await;
    w.queue().await;
    w.stop().await;
    is_refused(&backup.bytes(), "not empty", &w.database()).await;

    w.restore(w.database().sibling().await).await;
    w.stop().await;
    w.create_key("first", "admin", &[]).await;
    is_refused(&backup.bytes(), "not empty", &w.database()).await;

    let other_file = Database::create(None).await;
    for contents in [text(8 * KIB).into_bytes(), backup.bytes()] {
        fs::write(other_file.location(), contents).unwrap();
        is_refused(&backup.bytes(), "not a database", &other_file).await;
    }
}

async fn a_restore_is_refused_beside_a_server(w: &World) {
    let backup = small_backup(w).await;
    w.restore(w.database().sibling().await).await;
    is_refused(&backup.bytes(), "server is using it", &w.database()).await;
}

async fn what_is_no_store_is_neither_backed_up_nor_made_one(w: &World) {
    let (backup, database) = (Backup::unwritten(), w.database());
    if let Database::Sqlite(folder) = &*database {
        fails_with(&database.location(), &mut command("backup", &backup.path, &database)).await;
        assert_eq!(fs::read_dir(folder).unwrap().count(), 0);
        fs::write(database.location(), "").unwrap();
    }
    let before = contents(&database).await;
    fails_with("not a workqueue store", &mut command("backup", &backup.path, &database)).await;
    assert!(contents(&database).await == before);
    assert_eq!(backup.files_in_folder(), 0);
}

async fn signal(child: &Child, name: &str) {
    let kill = format!("kill -{name} {}", child.id().unwrap());
    succeeds(Command::new("sh").args(["-c", &kill])).await;
}

async fn an_interrupted_backup_leaves_no_file(w: &World) {
    w.queue().await.fill(3).await;
    w.stop().await;
    let (database, target) = (w.database(), Database::create(None).await);
    let blocked = "SELECT count(*) FROM pg_stat_activity
                   WHERE datname = current_database() AND wait_event_type = 'Lock'";
    let holder = database.begin("LOCK TABLE wq_tombstones").await;
    for (earlier, name) in (0..).zip(["TERM", "INT", "KILL"]) {
        let backup = Backup::unwritten();
        let mut running = command("backup", &backup.path, &database);
        let mut child = running.stderr(Stdio::null()).spawn().unwrap();
        eventually("the backup", async || database.number(blocked).await > earlier).await;
        signal(&child, name).await;
        assert!(!patiently("its end", child.wait()).await.unwrap().success());
        assert!(!backup.path.exists());
        assert_eq!(backup.files_in_folder(), usize::from(name == "KILL"));
        for draft in fs::read_dir(&backup.folder).unwrap() {
            fails_with("the file is", &mut command("restore", draft.unwrap().path(), &target))
                .await;
        }
    }
    drop(holder);
}

async fn an_interrupted_restore_leaves_the_target_as_it_was(w: &World) {
    add_bulk(&w.queue().await).await;
    add_bulk(&w.queue().await).await;
    let (backup, target) = (Backup::of(&w.database()).await, w.database().sibling().await);
    let (before, bytes) = (contents(&target).await, backup.bytes());
    for name in ["TERM", "KILL"] {
        let mut restore = piped("restore", &target);
        let mut input = restore.stdin.take().unwrap();
        input.write_all(&bytes[..bytes.len() - 1]).await.unwrap();
        signal(&restore, name).await;
        assert!(!patiently("its end", restore.wait()).await.unwrap().success());
        assert!(name == "KILL" || contents(&target).await == before);
    }
    backup.restore(target).await.remove().await;
}

async fn a_backup_into_a_closed_pipe_fails(w: &World) {
    add_bulk(&w.queue().await).await;
    let mut backup = piped("backup", &w.database());
    backup.stdout.take().unwrap().read_exact(&mut [0; PREAMBLE]).await.unwrap();
    assert!(!patiently("its end", backup.wait()).await.unwrap().success());
}
