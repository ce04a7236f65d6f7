//! A new store and its servers. Dropping it removes them.

use std::{
    fs,
    net::{IpAddr, SocketAddr},
    thread,
};

use anyhow::{Context, Result, ensure};
use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, Executor, PgConnection, postgres::PgConnectOptions,
};
use tempfile::TempDir;
use tokio::process::{Child, Command};
use url::Url;

use crate::{
    Bench,
    api::{Api, http_client},
    process,
    proto::ListQueuesRequest,
};

/// Runs SQL, and gives the connection, which keeps any transaction that it began.
pub async fn execute(url: &str, sql: &str) -> Result<PgConnection> {
    let options: PgConnectOptions = url.parse()?;
    let host = options.get_host();
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    let is_loopback = host == "localhost" || address.is_ok_and(|address| address.is_loopback());
    ensure!(is_loopback, "--postgres must be on loopback, and {host} is not");
    let mut connection = options.connect().await?;
    connection.execute(AssertSqlSafe(sql)).await?;
    Ok(connection)
}

enum Store {
    Sqlite(TempDir),
    Postgres { server: Url, name: String },
}

impl Store {
    async fn create(postgres: Option<Url>) -> Result<Self> {
        let Some(server) = postgres else { return Ok(Self::Sqlite(tempfile::tempdir()?)) };
        let name = format!("width_{:016x}", rand::random::<u64>());
        execute(server.as_str(), &format!("CREATE DATABASE {name}")).await?.close().await?;
        Ok(Self::Postgres { server, name })
    }
}

#[tokio::main(flavor = "current_thread")]
async fn drop_database(server: &Url, name: &str) {
    if let Err(error) = execute(server.as_str(), &format!("DROP DATABASE {name} (FORCE)")).await {
        eprintln!("the database {name} is left behind: {error:#}");
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        if let Self::Postgres { server, name } = self {
            // One runtime cannot wait inside another.
            thread::scope(|scope| drop(scope.spawn(|| drop_database(server, name))));
        }
    }
}

pub struct Site<'a> {
    bench: &'a Bench,
    pub servers: Vec<(Child, SocketAddr)>,
    key: Option<String>,
    store: Store,
}

impl<'a> Site<'a> {
    pub async fn start(bench: &'a Bench) -> Result<Self> {
        let store = Store::create(bench.postgres.clone()).await?;
        let mut site = Self { bench, servers: Vec::new(), key: None, store };
        site.add_server().await?;
        Ok(site)
    }

    pub fn database(&self) -> String {
        match &self.store {
            Store::Sqlite(folder) => folder.path().join("width.db").display().to_string(),
            Store::Postgres { server, name } => {
                let mut url = server.clone();
                url.set_path(name);
                url.into()
            }
        }
    }

    pub async fn add_server(&mut self) -> Result<()> {
        let (child, address, _) = process::start(&self.bench.binary, &self.database()).await?;
        self.servers.push((child, address));
        // It listens before it has migrated the store, and answers only after.
        self.connect(self.servers.len() - 1).await?.send(ListQueuesRequest::default()).await
    }

    pub async fn kill_servers(&mut self) -> Result<()> {
        for (mut child, _) in self.servers.drain(..) {
            child.kill().await?;
        }
        Ok(())
    }

    pub async fn require_key(&mut self) -> Result<()> {
        let create = ["key", "create", "bench", "--role", "admin", "--database", &self.database()];
        self.key = Some(self.command(&create).await?.trim().to_owned());
        Ok(())
    }

    /// Runs a command of the command line, and gives what it printed.
    pub async fn command(&self, args: &[&str]) -> Result<String> {
        let mut command = Command::new(&self.bench.binary);
        command.args(args).env_clear().env("PATH", "/usr/bin:/bin").kill_on_drop(true);
        let done = command.env("WORKQUEUE_SERVER", self.url(0)).output().await?;
        ensure!(done.status.success(), "{args:?}: {}", String::from_utf8_lossy(&done.stderr));
        Ok(String::from_utf8(done.stdout)?)
    }

    /// Clients are dealt to the replicas by their numbers.
    pub fn url(&self, client: usize) -> String {
        format!("http://{}", self.servers[client % self.servers.len()].1)
    }

    /// The first server's.
    pub async fn metrics(&self) -> Result<String> {
        let reply = http_client()?.get(self.url(0) + "/metrics").send().await?;
        Ok(reply.error_for_status()?.text().await?)
    }

    pub async fn connect(&self, client: usize) -> Result<Api> {
        Api::grpc(self.url(client), self.key.as_deref()).await
    }

    /// The CPU seconds so far of the first server, and of this process.
    pub fn cpu_seconds(&self) -> Result<[f64; 2]> {
        let of = |id: u32| -> Result<f64> {
            let stat = fs::read_to_string(format!("/proc/{id}/stat"))?;
            let fields: Vec<_> = stat.rsplit_once(") ").context("no name")?.1.split(' ').collect();
            Ok((fields[11].parse::<f64>()? + fields[12].parse::<f64>()?) / 100.0)
        };
        Ok([of(self.servers[0].0.id().context("it died")?)?, of(std::process::id())?])
    }
}
