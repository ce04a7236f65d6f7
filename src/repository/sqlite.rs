//! What is particular to SQLite.

use std::{
    fs::{File, OpenOptions, TryLockError},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, bail};
use sea_orm::{DatabaseConnection, DbBackend, Value};
use sqlx::{
    ConnectOptions,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};

use super::{
    Purpose,
    dialect::{Dialect, Sql},
    rows::Rows,
};

const READERS: u32 = 4;
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

/// The version of the SQLite that is compiled in.
pub fn version() -> &'static str {
    libsqlite3_sys::SQLITE_VERSION.to_str().unwrap_or_default()
}

pub struct DatabaseFile {
    pub path: PathBuf,
    /// Keeps other servers out.
    lock: Option<File>,
}

impl DatabaseFile {
    pub fn open(path: &Path, purpose: Purpose) -> anyhow::Result<Self> {
        let mut options = OpenOptions::new();
        options.append(true).create(true);
        // Payloads are for the server's user alone. SQLite gives its other files the same mode.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);

        // Closing any handle to the database drops the locks that this process has on it.
        if purpose != Purpose::Read && !path.exists() {
            options.open(path)?;
        }
        let path = path.canonicalize()?;
        if !path.is_file() {
            bail!("it is not a file");
        }
        if purpose != Purpose::Serve {
            return Ok(Self { path, lock: None });
        }
        let mut lock_path = path.clone().into_os_string();
        lock_path.push("-lock");
        let lock = options.open(&lock_path).context("cannot create a lock file beside it")?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path, lock: Some(lock) }),
            Err(TryLockError::WouldBlock) => {
                bail!("another workqueue server is using it; several replicas need PostgreSQL")
            }
            Err(TryLockError::Error(error)) => Err(error).context("cannot lock it"),
        }
    }

    pub fn release(&self) {
        // If this fails, the lock goes when the file is dropped.
        let _ = self.lock.as_ref().map(File::unlock);
    }

    /// The writer's connection, and the readers' pool.
    pub fn connect(&self) -> (DatabaseConnection, DatabaseConnection) {
        let options = SqliteConnectOptions::new()
            .filename(&self.path)
            .busy_timeout(BUSY_TIMEOUT)
            .foreign_keys(false)
            .statement_cache_capacity(200)
            .row_buffer_size(1024)
            .pragma("temp_store", "MEMORY")
            .disable_statement_logging();
        let pool = SqlitePoolOptions::new()
            .test_before_acquire(false)
            .idle_timeout(None)
            .max_lifetime(None);

        let writing = options
            .clone()
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            // On macOS a plain fsync leaves the data in the drive's cache.
            .pragma("fullfsync", "ON")
            .pragma("cache_size", "-24000")
            .pragma("wal_autocheckpoint", "8000")
            .pragma("journal_size_limit", "67108864");
        let writer = pool.clone().max_connections(1).connect_lazy_with(writing);
        let readers = pool.max_connections(READERS).connect_lazy_with(options.read_only(true));
        (writer.into(), readers.into())
    }
}

pub struct Sqlite;

impl Dialect for Sqlite {
    fn backend(&self) -> DbBackend {
        DbBackend::Sqlite
    }

    fn max_rows(&self) -> usize {
        256
    }

    /// SQLite has no arrays. Padding the rows to a power of two keeps the statements few enough
    /// to stay prepared.
    fn push_rows(&self, sql: &mut Sql, Rows(columns): Rows) {
        let names: Vec<_> =
            (1..).zip(&columns).map(|(n, (name, _))| format!("column{n} AS {name}")).collect();
        let padded = columns[0].1.len().next_power_of_two();
        let row = format!("({}?),", "?,".repeat(columns.len() - 1));
        sql.push("(SELECT ").push(&names.join(", ")).push(" FROM (VALUES ");
        sql.push(row.repeat(padded).trim_end_matches(','));
        sql.push(") WHERE column1 IS NOT NULL) AS v");

        let mut columns: Vec<_> =
            columns.into_iter().map(|(_, values)| values.into_iter()).collect();
        for _ in 0..padded {
            for column in &mut columns {
                sql.bind(column.next().unwrap_or(Value::BigInt(None)));
            }
        }
    }

    fn push_among(&self, sql: &mut Sql, rows: Rows) {
        sql.push(" IN (SELECT * FROM ").rows(rows).push(")");
    }

    fn join_by_key(&self, table: &str, alias: &str, key: &str) -> String {
        format!(" CROSS JOIN {table} {alias} ON {alias}.key = {key} ")
    }

    fn indexed_key(&self, alias: &str) -> String {
        format!("{alias}.key")
    }

    fn find_table(&self) -> &'static str {
        "SELECT 1 FROM sqlite_schema WHERE name = ?"
    }

    fn list_columns(&self) -> &'static str {
        "SELECT t.name, c.name, c.type, c.pk
         FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'"
    }

    fn find_text(&self) -> &'static str {
        "instr"
    }

    fn clock(&self) -> Option<&'static str> {
        None
    }
}
