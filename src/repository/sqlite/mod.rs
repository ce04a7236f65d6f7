//! What is particular to SQLite. sea-orm builds its statements and rusqlite runs them: sqlx's
//! driver would pass every statement and every row between two threads.

mod dialect;
mod file;
mod pool;
mod transaction;

use std::{
    fs,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use rusqlite::{Connection, OpenFlags};
use tokio::time::timeout;
use tracing::warn;

pub use self::{dialect::Sqlite, pool::spawn_on_own_thread, transaction::Transaction};
use self::{
    file::{DatabaseFile, beside},
    pool::{Lent, Pool},
};
use super::{Purpose, failure::Cause};

const READERS: u32 = 4;
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);
/// Past this, the WAL is emptied by force. By itself it resets at half the size.
const WAL_BYTES: u64 = 64 << 20;
/// How long writes wait for another program's reader to let the WAL be emptied.
const WAIT_FOR_OTHERS: Duration = Duration::from_millis(100);

/// On macOS a plain fsync leaves the data in the drive's cache.
const WRITER_SETTINGS: &str = "
    PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
    PRAGMA cache_size = -24000; PRAGMA wal_autocheckpoint = 8000;
    PRAGMA journal_size_limit = 67108864";

/// The version of the SQLite that is compiled in.
pub fn version() -> &'static str {
    rusqlite::version()
}

pub struct Database {
    file: DatabaseFile,
    writer: Pool,
    readers: Pool,
    wal: PathBuf,
    /// The size of the WAL when it last could not be emptied, or 0.
    stuck_wal_bytes: AtomicU64,
}

impl Database {
    pub fn open(path: &Path, purpose: Purpose) -> anyhow::Result<Self> {
        let file = DatabaseFile::open(path, purpose)?;
        let pool = |size, access, settings| {
            let path = file.path.clone();
            Pool::new(size, move || connect(&path, access, settings))
        };
        Ok(Self {
            writer: pool(1, OpenFlags::SQLITE_OPEN_READ_WRITE, WRITER_SETTINGS),
            readers: pool(READERS, OpenFlags::SQLITE_OPEN_READ_ONLY, ""),
            wal: beside(&file.path, "-wal"),
            stuck_wal_bytes: AtomicU64::new(0),
            file,
        })
    }

    pub fn path(&self) -> &Path {
        &self.file.path
    }

    pub async fn begin_reading(&self) -> Result<Transaction, Cause> {
        Transaction::begin(self.readers.take().await?, "BEGIN").await
    }

    pub async fn begin_writing(&self) -> Result<Transaction, Cause> {
        let connection = self.writer.take().await?;
        self.bound_wal(&connection).await;
        Transaction::begin(connection, "BEGIN IMMEDIATE").await
    }

    pub async fn close(&self) {
        // The writer goes last, since only it can fold the WAL into the database.
        self.readers.close().await;
        self.writer.close().await;
        self.file.release();
    }

    /// After a crash the WAL keeps its room, but its index does not. On a full disk a commit
    /// would then be written and fail all the same, which leaves its outcome unknown.
    pub async fn reset_wal(&self) -> Result<(), Cause> {
        self.empty_wal(&self.writer.take().await?).await;
        Ok(())
    }

    /// The WAL resets only at a moment when nobody reads it, and busy readers leave none.
    async fn bound_wal(&self, writer: &Lent) {
        let bytes = self.wal_bytes();
        if bytes <= WAL_BYTES {
            self.stuck_wal_bytes.store(0, Relaxed);
        } else if bytes > self.stuck_wal_bytes.load(Relaxed) + WAL_BYTES {
            self.empty_wal(writer).await;
            self.stuck_wal_bytes.store(self.wal_bytes(), Relaxed);
            if self.wal_bytes() > 0 {
                warn!("the WAL has {} MiB, and grows while another program reads", bytes >> 20);
            }
        }
    }

    async fn empty_wal(&self, writer: &Lent) {
        let _no_readers = timeout(BUSY_TIMEOUT, self.readers.hold_all()).await;
        let emptied = writer.run(|connection| {
            connection.busy_timeout(WAIT_FOR_OTHERS)?;
            let emptied = connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
            connection.busy_timeout(BUSY_TIMEOUT).and(emptied)
        });
        if let Err(cause) = emptied.await {
            warn!("cannot empty the WAL: {cause}");
        }
    }

    fn wal_bytes(&self) -> u64 {
        fs::metadata(&self.wal).map_or(0, |wal| wal.len())
    }
}

fn connect(path: &Path, access: OpenFlags, settings: &str) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(path, access | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(200);
    connection.execute_batch("PRAGMA foreign_keys = OFF; PRAGMA temp_store = MEMORY")?;
    connection.execute_batch(settings)?;
    Ok(connection)
}
