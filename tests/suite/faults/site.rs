//! What a round runs on: a store of its own, and the server processes.

use std::path::{Path, PathBuf};

use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};
use tempfile::TempDir;

use super::{disk::Disk, inject::Fault};
use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Store {
    Sqlite,
    Postgres,
    /// With one replica, which then commits optimistically.
    LonePostgres,
}

impl Store {
    pub fn of(w: &World) -> Self {
        if w.database().location().starts_with("postgres:") { Self::Postgres } else { Self::Sqlite }
    }
}

/// The fields are dropped in this order.
pub struct Site {
    pub replicas: Vec<Replica>,
    pub postgres: Option<PostgresSite>,
    pub disk: Option<Disk>,
    _folder: TempDir,
}

pub struct PostgresSite {
    /// All replicas reach the primary through it.
    pub link: Link,
    pub primary: Cluster,
    /// With its own link to the primary.
    pub standby: Option<(Cluster, Link)>,
}

/// It keeps its address when it is started again.
pub struct Replica {
    pub api: Api,
    /// What PostgreSQL knows its connections by.
    pub name: String,
    program: PathBuf,
    launcher: Vec<String>,
    database: String,
    port: Port,
    process: Option<Process>,
}

impl Site {
    /// With what these faults need.
    pub async fn start(store: Store, program: &Path, faults: &[Fault]) -> Self {
        let disk = faults.contains(&Fault::FullDisk).then(Disk::mount);
        let folder = TempDir::with_prefix("workqueue-").unwrap();
        let (mut replicas, mut postgres) = (Vec::new(), None);
        if store == Store::Sqlite {
            let file = disk.as_ref().map_or(folder.path(), Disk::path).join("queues.db");
            let launcher = disk.as_ref().map(Disk::launcher).unwrap_or_default();
            replicas.push(Replica::new(program, launcher, file.display().to_string()));
        } else {
            let (site, url) = PostgresSite::start(disk.as_ref(), faults).await;
            for _ in 0..if store == Store::LonePostgres { 1 } else { 3 } {
                let mut replica = Replica::new(program, Vec::new(), url.clone());
                replica.database += &format!("?application_name={}", replica.name);
                replicas.push(replica);
            }
            postgres = Some(site);
        }
        join_all(replicas.iter_mut().map(Replica::start)).await;
        Self { replicas, postgres, disk, _folder: folder }
    }

    pub fn postgres(&mut self) -> &mut PostgresSite {
        self.postgres.as_mut().expect("this fault needs PostgreSQL")
    }
}

impl PostgresSite {
    /// Also returns the URL for replicas.
    async fn start(disk: Option<&Disk>, faults: &[Fault]) -> (Self, String) {
        // The service must wait for its commits even where the database would not.
        let mut settings = vec!["synchronous_commit=off", "wal_keep_size=256MB"];
        if faults.contains(&Fault::Promotion) {
            settings.push("synchronous_standby_names=standby");
        }
        let launcher = disk.map(Disk::launcher).unwrap_or_default();
        let primary = Cluster::start(Postgres::find().programs(), &launcher, &settings).unwrap();
        let (link, url) = Link::to_database(&primary.url("queues"));
        let mut site = Self { link, primary, standby: None };

        let mut connection = site.connect().await;
        let mut creation = "CREATE DATABASE queues STRATEGY file_copy".to_owned();
        // Only the tables go there: with no room for its WAL, PostgreSQL stops altogether.
        if let Some(disk) = disk {
            site.primary.own(&disk.path_from_outside()).unwrap();
            let space = format!("CREATE TABLESPACE small LOCATION '{}'", disk.path().display());
            connection.execute(AssertSqlSafe(space)).await.unwrap();
            creation += " TABLESPACE small";
        }
        connection.execute(AssertSqlSafe(creation)).await.unwrap();
        if faults.iter().any(|it| matches!(it, Fault::Promotion | Fault::AsynchronousPromotion)) {
            site.add_standby();
        }
        (site, url)
    }

    pub fn add_standby(&mut self) {
        let link = Link::to(self.primary.address());
        self.standby = Some((self.primary.start_standby(link.address).unwrap(), link));
    }

    pub async fn connect(&self) -> PgConnection {
        PgConnection::connect(&self.primary.url("postgres")).await.unwrap()
    }
}

impl Replica {
    pub fn new(program: &Path, launcher: Vec<String>, database: String) -> Self {
        let port = Port::for_processes();
        Self {
            api: Api::connect(port.address),
            name: format!("replica_{}", port.address.port()),
            program: program.to_owned(),
            launcher,
            database,
            port,
            process: None,
        }
    }

    pub async fn start(&mut self) {
        let mut command = isolated(launched_by(&self.launcher, &self.program).into());
        let address = self.port.address.to_string();
        command.args(["serve", "--listen", &address, "--database", &self.database]);
        self.process = Some(Process::start(&mut command).await);
    }

    pub fn process(&self) -> &Process {
        self.process.as_ref().expect("it is not running")
    }

    pub fn take_process(&mut self) -> Process {
        self.process.take().expect("it is not running")
    }
}
