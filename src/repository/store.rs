//! Opening a store, and beginning its transactions.

use std::{path::Path, time::Duration};

use anyhow::{Context, bail};
use tokio::sync::Mutex;

use super::{
    ClockOffset, Listener, Transaction, db::Db, failure::Cause, migrate::migrate, postgres, sqlite,
};
use crate::domain::{Mark, QueueKey, Result, Time};

/// How long a replica that stands still may keep a lock.
const PATIENCE: Duration = Duration::from_secs(5);
/// No queue has this key; its lock is the store's own.
const STORE_LOCK: QueueKey = QueueKey(0);

pub struct Store {
    kind: Kind,
    location: String,
    clock_offset: ClockOffset,
    clock_estimate: postgres::ClockEstimate,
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
    /// The file must exist, and a server may be using it.
    Read,
}

enum Kind {
    Sqlite(sqlite::Database),
    Postgres {
        writers: postgres::Pool,
        readers: postgres::Pool,
        /// Tells this server's notices from the others'.
        replica: u64,
    },
}

pub struct Locked {
    pub transaction: Transaction,
    /// Other replicas hold the rest of those asked for.
    pub queues: Vec<QueueKey>,
}

impl Store {
    /// Opens and migrates a file or a `postgres://` URL, for a server. No error repeats a password.
    pub async fn open(database: &str, clock_offset: ClockOffset) -> anyhow::Result<Self> {
        let store = Self::connect(database, Purpose::Serve, clock_offset).await?.migrated().await?;
        if let Kind::Sqlite(database) = &store.kind {
            database.reset_wal().await?;
        }
        Ok(store)
    }

    pub async fn migrated(self) -> anyhow::Result<Self> {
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
        let (kind, location);
        if database.starts_with("postgres://") || database.starts_with("postgresql://") {
            let server = postgres::Server::parse(database)?;
            location = server.location();
            let (writers, readers) =
                server.connect().await.with_context(|| cannot_open(&location))?;
            kind = Kind::Postgres { writers, readers, replica: rand::random() };
        } else if looks_like_a_connection_string(database) {
            bail!("the database must be a file path, such as workqueue.db, or a postgres:// URL");
        } else {
            let file = sqlite::Database::open(Path::new(database), purpose)
                .with_context(|| cannot_open(database))?;
            location = format!("SQLite file {}", file.path().display());
            kind = Kind::Sqlite(file);
        }
        let (clock_estimate, store_lock_line) = Default::default();
        Ok(Self { kind, location, clock_offset, clock_estimate, store_lock_line })
    }

    pub async fn close(&self) {
        match &self.kind {
            Kind::Sqlite(database) => database.close().await,
            Kind::Postgres { writers, readers, .. } => {
                tokio::join!(readers.close(), writers.close());
            }
        }
    }

    /// Starts the task that does nearly all of the writing.
    pub fn spawn_writer(&self, writer: impl Future<Output = ()> + Send + 'static) {
        match self.kind {
            Kind::Sqlite(_) => sqlite::spawn_on_own_thread(writer),
            Kind::Postgres { .. } => drop(tokio::spawn(writer)),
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
        Ok(self.wrap(match &self.kind {
            Kind::Sqlite(database) => Db::Sqlite(database.begin_reading().await?),
            Kind::Postgres { readers, .. } => Db::Postgres(readers.begin().await?),
        }))
    }

    /// Begins a transaction that holds the locks of as many of `queues` as it can get. It waits
    /// briefly for those marked `true`.
    pub async fn lock(&self, mut queues: Vec<(QueueKey, bool)>) -> Result<Locked, Cause> {
        let writers = match &self.kind {
            Kind::Postgres { writers, .. } => writers,
            Kind::Sqlite(database) => {
                let transaction = self.wrap(Db::Sqlite(database.begin_writing().await?));
                let queues = queues.into_iter().map(|(queue, _)| queue).collect();
                return Ok(Locked { transaction, queues });
            }
        };
        // With every replica locking in one order, none can deadlock.
        queues.sort_unstable();
        loop {
            let db = writers.begin().await?;
            if let Some(queues) = postgres::lock_queues(&db, &queues).await? {
                return Ok(Locked { transaction: self.wrap(Db::Postgres(db)), queues });
            }
            queues.iter_mut().for_each(|(_, wait)| *wait = false);
        }
    }

    /// Begins a transaction that takes these for the ends of its queues' journals, with the time
    /// that it takes for the present. It writes nothing from the deadline on. `None` if only
    /// locking will do.
    pub fn presume(
        &self,
        heads: Vec<(QueueKey, Mark)>,
        deadline: Time,
    ) -> Option<(Transaction, Time)> {
        let Kind::Postgres { writers, .. } = &self.kind else { return None };
        let offset = self.clock_offset.get();
        let deadline = deadline.0 - offset.as_micros() as i64;
        let db = postgres::Optimistic::begin(writers, &self.clock_estimate, heads, deadline)?;
        let now = Time(db.assumed_time()) + offset;
        Some((self.wrap(Db::Optimistic(db)), now))
    }

    /// Begins a transaction that may migrate the store or create a queue.
    pub async fn lock_store(&self) -> Result<Transaction, Cause> {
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
    pub async fn evict_frozen_holder(&self, queue: QueueKey) -> Result<(), Cause> {
        let Kind::Postgres { writers, .. } = &self.kind else { return Ok(()) };
        postgres::evict_frozen_holder(writers, queue, PATIENCE).await
    }

    /// Tells the other replicas that these queues have changed.
    pub async fn notify(&self, queues: &[QueueKey]) -> Result<()> {
        let Kind::Postgres { readers, replica, .. } = &self.kind else { return Ok(()) };
        Ok(postgres::notify(readers, *replica, queues).await?)
    }

    /// `None` where there can be no other replica.
    pub async fn listen(&self) -> anyhow::Result<Option<Listener>> {
        let Kind::Postgres { readers, replica, .. } = &self.kind else { return Ok(None) };
        Listener::connect(readers, *replica).await.map(Some)
    }

    fn wrap(&self, db: Db) -> Transaction {
        Transaction::new(db, self.clock_offset.clone(), self.clock_estimate.clone())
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
