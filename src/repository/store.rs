//! Opening a store, and its transactions.

use std::{path::Path, time::Duration};

use anyhow::{Context, bail};
use chrono::Utc;
use sea_orm::{
    ConnectionTrait, DatabaseConnection, DatabaseTransaction, DbErr, QueryResult,
    SqliteTransactionMode, TransactionOptions, TransactionTrait,
};
use tokio::sync::Mutex;
use tracing::warn;

use super::{
    ClockOffset, Listener,
    dialect::{Dialect, Sql},
    failure::damaged,
    migrate::migrate,
    postgres::{self, Postgres},
    sqlite::{DatabaseFile, Sqlite},
};
use crate::domain::{QueueKey, Result, Time};

/// How long a replica that stands still may keep a lock.
const PATIENCE: Duration = Duration::from_secs(5);
/// No queue has this key; its lock is the store's own.
const STORE_LOCK: QueueKey = QueueKey(0);

pub struct Store {
    writer: DatabaseConnection,
    readers: DatabaseConnection,
    kind: Kind,
    location: String,
    clock_offset: ClockOffset,
    /// Keeps those who wait for the store's own lock from taking all the connections.
    store_lock_line: Mutex<()>,
}

/// What a store is opened for. It matters only to an SQLite file.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// The file is created if need be, and servers are kept out.
    Serve,
    /// The file is created if need be, and a server may be using it.
    Change,
    /// The file must exist, and is left as it is.
    Read,
}

enum Kind {
    Sqlite(DatabaseFile),
    /// `replica` tells this server's notices from the others'.
    Postgres {
        replica: u64,
    },
}

/// Dropping it rolls it back.
pub struct Transaction {
    pub(super) db: DatabaseTransaction,
    pub(super) dialect: &'static dyn Dialect,
    clock_offset: ClockOffset,
}

pub struct Locked {
    pub transaction: Transaction,
    /// Other replicas hold the rest of those asked for.
    pub queues: Vec<QueueKey>,
}

impl Store {
    /// Opens and migrates a file or a `postgres://` URL, for a server. No error repeats a password.
    pub async fn open(database: &str, clock_offset: ClockOffset) -> anyhow::Result<Self> {
        Self::connect(database, Purpose::Serve, clock_offset).await?.migrated().await
    }

    /// The same for a command, which a server may be running beside.
    pub async fn open_beside(database: &str) -> anyhow::Result<Self> {
        Self::connect(database, Purpose::Change, ClockOffset::default()).await?.migrated().await
    }

    async fn migrated(self) -> anyhow::Result<Self> {
        let migrated = async { migrate(self.lock_store().await?).await }.await;
        migrated.with_context(|| format!("cannot open {}", self.location))?;
        Ok(self)
    }

    /// Neither migrates the store nor checks its version.
    pub async fn connect(
        database: &str,
        purpose: Purpose,
        clock_offset: ClockOffset,
    ) -> anyhow::Result<Self> {
        let cannot_open = |location: &str| format!("cannot open {location}");
        let (kind, location, pools);
        if database.starts_with("postgres://") || database.starts_with("postgresql://") {
            let server = postgres::Server::parse(database)?;
            (kind, location) = (Kind::Postgres { replica: rand::random() }, server.location());
            pools = server.connect().await;
        } else if looks_like_a_connection_string(database) {
            bail!("the database must be a file path, such as workqueue.db, or a postgres:// URL");
        } else {
            let file = DatabaseFile::open(Path::new(database), purpose)
                .with_context(|| cannot_open(database))?;
            location = format!("SQLite file {}", file.path.display());
            pools = Ok(file.connect());
            kind = Kind::Sqlite(file);
        }
        let (writer, readers) = pools.with_context(|| cannot_open(&location))?;
        Ok(Self {
            writer,
            readers,
            kind,
            location,
            clock_offset,
            store_lock_line: Mutex::default(),
        })
    }

    pub async fn close(&self) {
        // The writer goes last, since only it can fold SQLite's WAL into the database.
        for pool in [&self.readers, &self.writer] {
            if let Err(error) = pool.close_by_ref().await {
                warn!("the store did not close cleanly: {error}");
            }
        }
        if let Kind::Sqlite(file) = &self.kind {
            file.release();
        }
    }

    /// Where the data is, for people.
    pub fn location(&self) -> &str {
        &self.location
    }

    pub fn clock_offset(&self) -> &ClockOffset {
        &self.clock_offset
    }

    /// Whether other replicas may be writing to it.
    pub fn is_shared(&self) -> bool {
        matches!(self.kind, Kind::Postgres { .. })
    }

    /// A read-only transaction that sees one moment.
    pub async fn snapshot(&self) -> Result<Transaction> {
        Ok(self.wrap(self.readers.begin().await?))
    }

    async fn begin_writing(&self) -> Result<Transaction, DbErr> {
        let options = TransactionOptions {
            sqlite_transaction_mode: Some(SqliteTransactionMode::Immediate),
            ..TransactionOptions::default()
        };
        Ok(self.wrap(self.writer.begin_with_options(options).await?))
    }

    /// Begins a transaction that holds the locks of as many of `queues` as it can get. It waits
    /// briefly for those marked `true`.
    pub async fn lock(&self, mut queues: Vec<(QueueKey, bool)>) -> Result<Locked, DbErr> {
        // With every replica locking in one order, none can deadlock.
        queues.sort_unstable();
        loop {
            let transaction = self.begin_writing().await?;
            let locked = match self.kind {
                Kind::Sqlite(_) => Some(queues.iter().map(|(queue, _)| *queue).collect()),
                Kind::Postgres { .. } => postgres::lock_queues(&transaction.db, &queues).await?,
            };
            if let Some(queues) = locked {
                return Ok(Locked { transaction, queues });
            }
            transaction.db.rollback().await?;
            queues.iter_mut().for_each(|(_, wait)| *wait = false);
        }
    }

    /// Begins a transaction that may migrate the store or create a queue.
    pub async fn lock_store(&self) -> Result<Transaction, DbErr> {
        let _in_line = self.store_lock_line.lock().await;
        loop {
            match self.lock(vec![(STORE_LOCK, true)]).await? {
                Locked { transaction, queues } if !queues.is_empty() => return Ok(transaction),
                locked => drop(locked),
            }
            self.evict_frozen_holder(STORE_LOCK).await?;
        }
    }

    /// Frees a queue if the replica that has its lock has stood still for too long.
    pub async fn evict_frozen_holder(&self, queue: QueueKey) -> Result<(), DbErr> {
        postgres::evict_frozen_holder(&self.writer, queue, PATIENCE).await
    }

    /// Tells the other replicas that these queues have changed.
    pub async fn notify(&self, queues: &[QueueKey]) -> Result<()> {
        match self.kind {
            Kind::Sqlite(_) => Ok(()),
            Kind::Postgres { replica } => {
                Ok(postgres::notify(&self.readers, replica, queues).await?)
            }
        }
    }

    /// `None` where there can be no other replica.
    pub async fn listen(&self) -> anyhow::Result<Option<Listener>> {
        match self.kind {
            Kind::Sqlite(_) => Ok(None),
            Kind::Postgres { replica } => Listener::connect(&self.readers, replica).await.map(Some),
        }
    }

    fn wrap(&self, db: DatabaseTransaction) -> Transaction {
        let dialect: &dyn Dialect = match self.kind {
            Kind::Sqlite(_) => &Sqlite,
            Kind::Postgres { .. } => &Postgres,
        };
        Transaction { db, dialect, clock_offset: self.clock_offset.clone() }
    }
}

/// Taken for a path, such a text would put data in a surprising file and a password in the log.
fn looks_like_a_connection_string(database: &str) -> bool {
    let text = database.to_lowercase();
    let signs =
        ["://", "sqlite:", "postgres:", "postgresql:", ":memory:", "host=", "dbname=", "password="];
    let has_login = text
        .split_once('@')
        .is_some_and(|(login, _)| login.contains(':') && !login.contains(":\\"));
    text.is_empty() || has_login || signs.iter().any(|sign| text.contains(sign))
}

impl Transaction {
    pub async fn commit(self) -> Result<()> {
        Ok(self.db.commit().await?)
    }

    pub async fn now(&self) -> Result<Time> {
        let Some(clock) = self.dialect.clock() else {
            return Ok(self.time(None));
        };
        let rows = self.query(self.sql().push("SELECT ").push(clock)).await?;
        let row = rows.first().ok_or_else(|| damaged("the clock"))?;
        Ok(self.time(Some(row.try_get_by_index(0)?)))
    }

    /// The store's time, given the reading of its own clock if it has one.
    pub(super) fn time(&self, reading: Option<i64>) -> Time {
        Time(reading.unwrap_or_else(|| Utc::now().timestamp_micros())) + self.clock_offset.get()
    }

    pub(super) fn sql(&self) -> Sql {
        Sql::new(self.dialect)
    }

    pub(super) async fn execute(&self, sql: &mut Sql) -> Result<u64> {
        Ok(self.db.execute_raw(sql.take_statement()).await?.rows_affected())
    }

    pub(super) async fn query(&self, sql: &mut Sql) -> Result<Vec<QueryResult>> {
        Ok(self.db.query_all_raw(sql.take_statement()).await?)
    }
}
