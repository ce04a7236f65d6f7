//! Keeps the write-ahead log neither too long nor too short.

use std::{
    fs::{File, OpenOptions},
    io::{Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use tokio::time::timeout;
use tracing::warn;

use super::{
    BUSY_TIMEOUT,
    file::beside,
    pool::{Lent, Pool},
};

/// Past this, it is emptied by force. By itself it resets at half the size.
const MAX_BYTES: u64 = 64 << 20;
/// It is lengthened to a multiple of this.
const STEP_BYTES: u64 = 1 << 20;
/// How long writes wait for another program's reader to let it be emptied.
const WAIT_FOR_OTHERS: Duration = Duration::from_millis(100);

pub struct Wal {
    path: PathBuf,
    /// Its size when it last could not be emptied, or 0.
    stuck_bytes: AtomicU64,
}

impl Wal {
    pub fn of(database: &Path) -> Self {
        Self { path: beside(database, "-wal"), stuck_bytes: AtomicU64::new(0) }
    }

    /// Not from its metadata: once its times have been read, Linux gives the next write a new time,
    /// which the commit may then have to sync.
    pub fn bytes(&self) -> u64 {
        File::open(&self.path).and_then(|mut wal| wal.seek(SeekFrom::End(0))).unwrap_or(0)
    }

    /// It resets only at a moment when nobody reads it, and busy readers leave none.
    pub async fn bound(&self, bytes: u64, writer: &Lent, readers: &Pool) {
        if bytes <= MAX_BYTES {
            self.stuck_bytes.store(0, Relaxed);
        } else if bytes > self.stuck_bytes.load(Relaxed) + MAX_BYTES {
            self.empty(writer, readers).await;
            let left = self.bytes();
            self.stuck_bytes.store(left, Relaxed);
            if left > 0 {
                warn!("the WAL has {} MiB, and grows while another program reads", left >> 20);
            }
        }
    }

    /// A commit that lengthens the file must also sync its size and its new blocks' places, which
    /// takes as long again. SQLite ignores zeros at the end. Call it under the write lock.
    pub fn lengthen(&self, bytes: u64) {
        let zeros = vec![0; (bytes.next_multiple_of(STEP_BYTES) - bytes) as usize];
        if !zeros.is_empty() && bytes < MAX_BYTES {
            // On a full disk, the commit will say so if it matters.
            let file = OpenOptions::new().append(true).open(&self.path);
            let _ = file.and_then(|mut file| file.write_all(&zeros));
        }
    }

    pub async fn empty(&self, writer: &Lent, readers: &Pool) {
        let _no_readers = timeout(BUSY_TIMEOUT, readers.hold_all()).await;
        let emptied = writer.run(|connection| {
            connection.busy_timeout(WAIT_FOR_OTHERS)?;
            let emptied = connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
            connection.busy_timeout(BUSY_TIMEOUT).and(emptied)
        });
        if let Err(cause) = emptied.await {
            warn!("cannot empty the WAL: {cause}");
        }
    }
}
