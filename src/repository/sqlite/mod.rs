//! What is particular to SQLite. sea-orm builds its statements and rusqlite runs them: sqlx's
//! driver would pass every statement and every row between two threads.

mod dialect;
mod file;
mod pool;
mod transaction;
mod wal;

use std::{path::Path, time::Duration};

use rusqlite::{Connection, OpenFlags};

pub use self::{dialect::Sqlite, pool::spawn_on_own_thread, transaction::Transaction};
use self::{file::DatabaseFile, pool::Pool, wal::Wal};
use super::{Purpose, failure::Cause};

const READERS: u32 = 4;
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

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
    wal: Wal,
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
            wal: Wal::of(&file.path),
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
        let wal_bytes = self.wal.bytes();
        self.wal.bound(wal_bytes, &connection, &self.readers).await;
        let transaction = Transaction::begin(connection, "BEGIN IMMEDIATE").await?;
        self.wal.lengthen(wal_bytes);
        Ok(transaction)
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
        self.wal.empty(&self.writer.take().await?, &self.readers).await;
        Ok(())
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
