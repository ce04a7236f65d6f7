//! Connections that never hang: one that has gone silent is given up, and its fellows with it.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use sea_orm::{
    ConnectionTrait, DatabaseConnection, DatabaseTransaction, DbErr, Statement, TransactionTrait,
};
use sqlx::{
    ConnectOptions, Connection, Executor,
    postgres::{PgConnectOptions, PgPoolOptions},
};
use tokio::time::{Instant, sleep, timeout};

use super::CONNECT_TIMEOUT;
use crate::repository::{failure::Cause, row::Row};

/// How long an answer may take before the database is asked whether it is still at work.
const PATIENCE: Duration = Duration::from_secs(8);
const PROBE_TIME: Duration = Duration::from_secs(3);
const PING_TIME: Duration = Duration::from_secs(2);
/// What a standby answers to a write.
const READ_ONLY: &str = "25006";

/// A backend that waits for its client may be sending into the void.
const FIND_LONG_STATEMENT: &str = "
    SELECT FROM pg_stat_activity
    WHERE datname = current_database() AND usename = session_user AND state = 'active'
      AND application_name = current_setting('application_name')
      AND wait_event_type IS DISTINCT FROM 'Client' AND query_start < now() - interval '1s'";

/// Clones share their connections.
#[derive(Clone)]
pub struct Pool(Arc<Shared>);

struct Shared {
    options: PgConnectOptions,
    size: u32,
    settings: &'static str,
    connections: Mutex<Arc<DatabaseConnection>>,
    /// When the database was last probed, and whether it was at work.
    last_probe: tokio::sync::Mutex<Option<(Instant, bool)>>,
}

/// A pool's connections as they were when one of them was taken.
struct Watched {
    pool: Pool,
    connections: Arc<DatabaseConnection>,
}

pub struct Transaction {
    db: DatabaseTransaction,
    watched: Watched,
}

impl Pool {
    pub fn new(options: PgConnectOptions, size: u32, settings: &'static str) -> Self {
        let connections = Mutex::new(connect_lazily(&options, size, settings));
        Self(Arc::new(Shared { options, size, settings, connections, last_probe: None.into() }))
    }

    pub fn options(&self) -> &PgConnectOptions {
        &self.0.options
    }

    pub async fn begin(&self) -> Result<Transaction, Cause> {
        // Connections die together, and one that was used a moment ago is not tested.
        let mut spare_tries = self.0.size;
        loop {
            let watched = self.watched();
            match watched.run(watched.connections.begin()).await {
                Err(Cause::Postgres(DbErr::Query(_))) if spare_tries > 0 => spare_tries -= 1,
                begun => return Ok(Transaction { db: begun?, watched }),
            }
        }
    }

    /// Outside any transaction.
    pub async fn query(&self, statement: Statement) -> Result<Vec<Row>, Cause> {
        let watched = self.watched();
        watched.query(&*watched.connections, statement).await
    }

    pub async fn close(&self) {
        self.watched().connections.get_postgres_connection_pool().close().await;
    }

    fn watched(&self) -> Watched {
        Watched { pool: self.clone(), connections: Arc::clone(&self.connections()) }
    }

    fn connections(&self) -> MutexGuard<'_, Arc<DatabaseConnection>> {
        self.0.connections.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Ends once an answer is overdue. A time limit alone would also end what is merely slow,
    /// such as a migration, or a commit that waits for a standby.
    async fn silence(&self) {
        sleep(PATIENCE).await;
        while Box::pin(self.is_at_work()).await {
            sleep(PROBE_TIME).await;
        }
    }

    /// Those who ask together share one probe.
    async fn is_at_work(&self) -> bool {
        let mut last_probe = self.0.last_probe.lock().await;
        if let Some((_, was_at_work)) = last_probe.filter(|(time, _)| time.elapsed() < PING_TIME) {
            return was_at_work;
        }
        let probe = async {
            let mut connection = self.options().connect().await?;
            let found = connection.fetch_optional(FIND_LONG_STATEMENT).await?;
            connection.close().await.map(|()| found.is_some())
        };
        let is_at_work = matches!(timeout(PROBE_TIME, probe).await, Ok(Ok(true)));
        *last_probe = Some((Instant::now(), is_at_work));
        is_at_work
    }
}

impl Watched {
    async fn run<T>(&self, step: impl Future<Output = Result<T, DbErr>>) -> Result<T, Cause> {
        let result = tokio::select! {
            biased;
            result = step => result.map_err(Cause::from),
            () = self.pool.silence() => Err(Cause::Silent),
        };
        if result.as_ref().is_err_and(|it| matches!(it, Cause::Silent) || it.has_code(READ_ONLY)) {
            self.replace_connections();
        }
        result
    }

    async fn query(
        &self,
        db: &impl ConnectionTrait,
        statement: Statement,
    ) -> Result<Vec<Row>, Cause> {
        Ok(self.run(db.query_all_raw(statement)).await?.into_iter().map(Row::Postgres).collect())
    }

    /// After a failover they all lead to the wrong place, and sqlx would wait on each for ever.
    fn replace_connections(&self) {
        let (Shared { options, size, settings, .. }, mut current) =
            (&*self.pool.0, self.pool.connections());
        let old = self.connections.get_postgres_connection_pool().clone();
        if !old.is_closed() {
            *current = connect_lazily(options, *size, settings);
            // It counts as closed from here on, so none returns to it.
            drop(old.close());
            tokio::spawn(timeout(CONNECT_TIMEOUT, async move { old.close().await }));
        }
    }
}

impl Transaction {
    pub async fn query(&self, statement: Statement) -> Result<Vec<Row>, Cause> {
        self.watched.query(&self.db, statement).await
    }

    pub async fn execute(&self, statement: Statement) -> Result<u64, Cause> {
        Ok(self.watched.run(self.db.execute_raw(statement)).await?.rows_affected())
    }

    pub async fn run_script(&self, script: &str) -> Result<(), Cause> {
        self.watched.run(self.db.execute_unprepared(script)).await.map(drop)
    }

    pub async fn commit(self) -> Result<(), Cause> {
        self.watched.run(self.db.commit()).await
    }
}

fn connect_lazily(
    options: &PgConnectOptions,
    size: u32,
    settings: &'static str,
) -> Arc<DatabaseConnection> {
    let pool = PgPoolOptions::new()
        .max_connections(size)
        .acquire_timeout(CONNECT_TIMEOUT)
        // A busy connection is spared the round trip; a resting one may have died unnoticed.
        .test_before_acquire(false)
        .before_acquire(|connection, metadata| {
            Box::pin(async move {
                Ok(metadata.idle_for < Duration::from_millis(100)
                    || matches!(timeout(PING_TIME, connection.ping()).await, Ok(Ok(()))))
            })
        })
        .after_connect(move |connection, _| {
            Box::pin(async move { connection.execute(settings).await.map(drop) })
        });
    Arc::new(pool.connect_lazy_with(options.clone()).into())
}
