//! What is particular to PostgreSQL.

use std::time::Duration;

use anyhow::{Context, ensure};
use sea_orm::{ConnectionTrait, DatabaseConnection, DbBackend, DbErr, Value, sea_query::ArrayType};
use sqlx::{
    ConnectOptions, Connection, Executor, PgPool,
    postgres::{PgConnectOptions, PgListener, PgPoolOptions},
};
use tracing::warn;
use url::Url;

use super::{
    dialect::{Dialect, Sql},
    failure::code_of,
    rows::Rows,
};
use crate::domain::QueueKey;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const WRITERS: u32 = 3;
/// One of them listens.
const READERS: u32 = 8;
const TLS_PARAMETERS: [&str; 4] = ["sslmode", "sslrootcert", "sslcert", "sslkey"];
const CHANNEL: &str = "workqueue";
/// The first half of each advisory lock ("wrkq"). The second is a queue's key, or 0 for the schema.
const LOCK_CLASS: i32 = 0x7772_6b71;
const LOCK_NOT_AVAILABLE: &str = "55P03";

/// Plans are made once and kept, so they must be right for a table of any size. A commit waits
/// for the disk and any synchronous standby, whatever the database's default.
const WRITER_SETTINGS: &str = "
    SET jit = off; SET enable_seqscan = off; SET enable_bitmapscan = off;
    SET plan_cache_mode = force_generic_plan;
    SET default_transaction_isolation = 'read committed';
    SET lock_timeout = '10s';
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') <> 'remote_apply'";

const READER_SETTINGS: &str = "
    SET jit = off; SET enable_seqscan = off; SET enable_bitmapscan = off;
    SET default_transaction_isolation = 'repeatable read';
    SET default_transaction_read_only = on";

pub struct Server(PgConnectOptions);

impl Server {
    pub fn parse(url: &str) -> anyhow::Result<Self> {
        // The parser's own message may quote a part of the password.
        let malformed = "the PostgreSQL URL is malformed; write it as \
            postgres://USER:PASSWORD@HOST:PORT/DATABASE, with any of @ : / ? # % in the password percent-encoded";
        let url = Url::parse(url).ok().context(malformed)?;
        // That is where the rest of a password goes, after a "/" or "#" that was not encoded.
        ensure!(!url.path().contains('@') && url.fragment().is_none(), malformed);
        for (name, _) in url.query_pairs() {
            ensure!(!name.contains('@'), malformed);
            let is_about_tls = ["ssl", "tls"].iter().any(|it| name.to_lowercase().contains(it));
            ensure!(
                !is_about_tls || TLS_PARAMETERS.contains(&&*name),
                "the PostgreSQL URL has a TLS parameter that would be ignored; use {}",
                TLS_PARAMETERS.join(", ")
            );
        }
        let options = PgConnectOptions::from_url(&url).ok().context(malformed)?;
        let name = options.get_application_name().unwrap_or("workqueue").to_owned();
        Ok(Self(options.application_name(&name).disable_statement_logging()))
    }

    /// Where it is, with no password.
    pub fn location(&self) -> String {
        let Self(options) = self;
        let database = options.get_database().unwrap_or(options.get_username());
        format!("PostgreSQL database {database} at {}:{}", options.get_host(), options.get_port())
    }

    /// The writers' pool, and the readers'.
    pub async fn connect(&self) -> anyhow::Result<(DatabaseConnection, DatabaseConnection)> {
        // A pool would keep trying, and then report only that it had timed out.
        let mut connection = tokio::time::timeout(CONNECT_TIMEOUT, self.0.connect())
            .await
            .context("it did not answer")??;
        let encoding: String =
            sqlx::query_scalar("SHOW server_encoding").fetch_one(&mut connection).await?;
        connection.close().await?;
        ensure!(encoding == "UTF8", "its encoding is {encoding}; create it with ENCODING 'UTF8'");
        Ok((self.pool(WRITERS, WRITER_SETTINGS).into(), self.pool(READERS, READER_SETTINGS).into()))
    }

    fn pool(&self, size: u32, settings: &'static str) -> PgPool {
        PgPoolOptions::new()
            .max_connections(size)
            .acquire_timeout(CONNECT_TIMEOUT)
            // A busy connection is spared the round trip; a resting one may have died unnoticed.
            .test_before_acquire(false)
            .before_acquire(|connection, metadata| {
                Box::pin(async move {
                    Ok(metadata.idle_for < Duration::from_millis(100)
                        || connection.ping().await.is_ok())
                })
            })
            .after_connect(move |connection, _| {
                Box::pin(async move { connection.execute(settings).await.map(drop) })
            })
            .connect_lazy_with(self.0.clone())
    }
}

/// Locks queues in the order given until the transaction ends, and returns those that it got.
/// It waits briefly for each `true` one; if that is in vain, the transaction is over: `None`.
pub async fn lock_queues(
    db: &impl ConnectionTrait,
    queues: &[(QueueKey, bool)],
) -> Result<Option<Vec<QueueKey>>, DbErr> {
    let mut sql = Sql::new(&Postgres);
    sql.push("SELECT key FROM ").rows(Rows(vec![
        ("key", queues.iter().map(|(queue, _)| queue.0.into()).collect()),
        ("wait", queues.iter().map(|&(_, wait)| wait.into()).collect()),
    ]));
    // CASE runs its parts in order, so only the wait for a queue is cut short.
    sql.push(&format!(
        " WHERE CASE WHEN NOT wait THEN pg_try_advisory_xact_lock({LOCK_CLASS}, key::int)
                     WHEN set_config('lock_timeout', '250ms', true) IS NULL THEN false
                     WHEN pg_advisory_xact_lock({LOCK_CLASS}, key::int) IS NULL THEN false
                     ELSE set_config('lock_timeout', '10s', true) IS NOT NULL END"
    ));
    match db.query_all_raw(sql.take_statement()).await {
        Ok(rows) => rows
            .iter()
            .map(|row| row.try_get_by_index(0).map(QueueKey))
            .collect::<Result<_, _>>()
            .map(Some),
        Err(error) if code_of(&error).as_deref() == Some(LOCK_NOT_AVAILABLE) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Ends the backend that holds a queue's lock, if it has heard nothing from its replica for `patience`.
pub async fn evict_frozen_holder(
    db: &impl ConnectionTrait,
    queue: QueueKey,
    patience: Duration,
) -> Result<(), DbErr> {
    let mut sql = Sql::new(&Postgres);
    sql.push(&format!(
        "SELECT pg_terminate_backend(pid) FROM pg_locks l JOIN pg_stat_activity a USING (pid)
         WHERE l.locktype = 'advisory' AND l.granted AND l.database = a.datid
           AND l.classid = {LOCK_CLASS} AND l.objid::bigint = ? AND l.objsubid = 2
           AND a.datname = current_database() AND a.wait_event_type = 'Client'
           AND a.state_change < clock_timestamp() - make_interval(secs => ?)"
    ));
    sql.bind(queue.0).bind(patience.as_secs_f64());
    if !db.query_all_raw(sql.take_statement()).await?.is_empty() {
        warn!("ended the connection of a replica that had frozen while holding a lock");
    }
    Ok(())
}

/// Tells the other replicas that these queues have changed.
pub async fn notify(
    db: &impl ConnectionTrait,
    replica: u64,
    queues: &[QueueKey],
) -> Result<(), DbErr> {
    // A payload must be under 8,000 bytes.
    let payloads = queues.chunks(900).map(|queues| {
        queues.iter().fold(replica.to_string(), |text, queue| format!("{text} {}", queue.0))
    });
    let mut sql = Sql::new(&Postgres);
    sql.push(&format!("SELECT pg_notify('{CHANNEL}', payload) FROM "));
    sql.rows(Rows::of("payload", payloads));
    db.execute_raw(sql.take_statement()).await.map(drop)
}

/// Hears what other replicas [`notify`].
pub struct Listener {
    listener: PgListener,
    replica: String,
}

impl Listener {
    pub(super) async fn connect(db: &DatabaseConnection, replica: u64) -> anyhow::Result<Self> {
        let mut listener = PgListener::connect_with(db.get_postgres_connection_pool()).await?;
        listener.listen(CHANNEL).await?;
        Ok(Self { listener, replica: replica.to_string() })
    }

    /// The queues that another replica has changed. Notices are lost while it reconnects.
    pub async fn next(&mut self) -> anyhow::Result<Vec<QueueKey>> {
        let mut queues = Vec::new();
        while queues.is_empty() {
            let first = self.listener.recv().await?;
            for notice in std::iter::successors(Some(first), |_| self.listener.next_buffered()) {
                let mut words = notice.payload().split(' ');
                if words.next() != Some(&self.replica) {
                    queues.extend(words.filter_map(|word| word.parse().ok().map(QueueKey)));
                }
            }
        }
        Ok(queues)
    }
}

pub struct Postgres;

impl Dialect for Postgres {
    fn backend(&self) -> DbBackend {
        DbBackend::Postgres
    }

    fn max_rows(&self) -> usize {
        4096
    }

    fn push_rows(&self, sql: &mut Sql, Rows(columns): Rows) {
        let (mut names, mut selected) = (Vec::new(), Vec::new());
        for (name, mut values) in columns {
            // sea-query's arrays cannot hold NULL, so a second array says which values are real.
            if values.iter().all(Value::is_some) {
                selected.push(name.to_owned());
            } else {
                selected.push(format!("CASE WHEN has_{name} THEN {name} END AS {name}"));
                names.push(format!("has_{name}"));
                sql.bind(values.iter().map(Value::is_some).collect::<Vec<_>>());
                let nulls = values.iter_mut().filter(|value| !value.is_some());
                nulls.for_each(|null| *null = null.dummy_value());
            }
            names.push(name.to_owned());
            sql.bind(array(values));
        }
        let parameters = vec!["?"; names.len()].join(", ");
        let (names, selected) = (names.join(", "), selected.join(", "));
        sql.push(&format!("(SELECT {selected} FROM unnest({parameters}) AS u({names})) AS v"));
    }

    fn push_among(&self, sql: &mut Sql, Rows(mut columns): Rows) {
        sql.push(" = ANY(?)").bind(array(columns.swap_remove(0).1));
    }

    fn join_by_key(&self, table: &str, alias: &str, key: &str) -> String {
        format!(" CROSS JOIN LATERAL (SELECT * FROM {table} WHERE key = {key} LIMIT 1) {alias} ")
    }

    fn indexed_key(&self, alias: &str) -> String {
        format!("({alias}.key + 0)")
    }

    fn find_table(&self) -> &'static str {
        "SELECT 1 WHERE to_regclass(?) IS NOT NULL"
    }

    fn list_columns(&self) -> &'static str {
        "SELECT t.relname::text, c.attname::text, c.atttypid::regtype::text,
                coalesce(array_position(k.conkey, c.attnum), 0)::bigint
         FROM pg_class t JOIN pg_attribute c ON c.attrelid = t.oid
         LEFT JOIN pg_constraint k ON k.conrelid = t.oid AND k.contype = 'p'
         WHERE t.relkind IN ('r', 'p') AND pg_table_is_visible(t.oid)
           AND c.attnum > 0 AND NOT c.attisdropped AND c.attgenerated = ''"
    }

    fn find_text(&self) -> &'static str {
        "strpos"
    }

    fn clock(&self) -> Option<&'static str> {
        Some("(extract(epoch FROM clock_timestamp()) * 1000000)::bigint")
    }
}

fn array(values: Vec<Value>) -> Value {
    let element = values.first().map_or(ArrayType::BigInt, Value::array_type);
    Value::Array(element, Some(Box::new(values)))
}
