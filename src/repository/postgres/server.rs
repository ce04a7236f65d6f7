//! Where the database is, and whether it will do.

use anyhow::{Context, ensure};
use sqlx::{ConnectOptions, Connection, Executor, PgConnection, Row, postgres::PgConnectOptions};
use tokio::time::timeout;
use url::Url;

use super::{CONNECT_TIMEOUT, Pool};

const WRITERS: u32 = 3;
const READERS: u32 = 7;
const TLS_PARAMETERS: [&str; 4] = ["sslmode", "sslrootcert", "sslcert", "sslkey"];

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
        // PgBouncer refuses a connection that sets this.
        let options = options.extra_float_digits(None);
        Ok(Self(options.application_name(&name).disable_statement_logging()))
    }

    /// Where it is, with no password.
    pub fn location(&self) -> String {
        let Self(options) = self;
        let database = options.get_database().unwrap_or(options.get_username());
        format!("PostgreSQL database {database} at {}:{}", options.get_host(), options.get_port())
    }

    /// The writers' pool, and the readers'.
    pub async fn connect(self) -> anyhow::Result<(Pool, Pool)> {
        // A pool would keep trying, and then report only that it had timed out.
        timeout(CONNECT_TIMEOUT, self.check()).await.context("it did not answer")??;
        let writers = Pool::new(self.0.clone(), WRITERS, WRITER_SETTINGS);
        Ok((writers, Pool::new(self.0, READERS, READER_SETTINGS)))
    }

    async fn check(&self) -> anyhow::Result<()> {
        let (mut first, mut second) = (self.0.connect().await?, self.0.connect().await?);
        let encoding: String = first.fetch_one("SHOW server_encoding").await?.try_get(0)?;
        ensure!(encoding == "UTF8", "its encoding is {encoding}; create it with ENCODING 'UTF8'");
        ensure!(
            keeps_its_backend(&mut first, &mut second).await?,
            "a pooler shares its sessions between clients, which would lose this server's \
             settings and notices; connect directly, or set PgBouncer's pool_mode to session"
        );
        Ok(first.close().await.and(second.close().await)?)
    }
}

/// A pooler that lends backends by the transaction gives an idle one to the next who asks.
async fn keeps_its_backend(
    connection: &mut PgConnection,
    other: &mut PgConnection,
) -> sqlx::Result<bool> {
    let backend = async |connection: &mut PgConnection| {
        connection.fetch_one("SELECT pg_backend_pid()").await?.try_get::<i32, _>(0)
    };
    let own = backend(connection).await?;
    for _ in 0..3 {
        if backend(other).await? == own || backend(connection).await? != own {
            return Ok(false);
        }
    }
    Ok(true)
}
