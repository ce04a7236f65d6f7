//! A throwaway PostgreSQL on loopback, started by the first case that needs it.

use std::{
    env, fs,
    path::{Path, PathBuf},
    sync::Mutex,
};

use anyhow::Result;

use super::Cluster;

pub struct Postgres {
    programs: Option<PathBuf>,
    cluster: Mutex<Option<Result<Cluster>>>,
}

impl Postgres {
    /// Prefers Debian's newest version, whose server programs are not on the PATH.
    pub fn find() -> Self {
        let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
        let mut debian: Vec<_> =
            versions.flatten().map(|version| version.path().join("bin")).collect();
        debian.sort();
        let path = env::var_os("PATH").unwrap_or_default();
        let folders = debian.into_iter().rev().chain(env::split_paths(&path));
        // The PATH may have links to only some of the programs; all lie beside the real one.
        let mut initdbs = folders.flat_map(|folder| folder.join("initdb").canonicalize());
        let initdb = initdbs.find(|initdb| initdb.with_file_name("postgres").is_file());
        Self {
            programs: initdb.and_then(|initdb| initdb.parent().map(Path::to_owned)),
            cluster: Mutex::default(),
        }
    }

    pub fn is_installed(&self) -> bool {
        self.programs.is_some()
    }

    pub fn programs(&self) -> &Path {
        self.programs.as_ref().expect("PostgreSQL is not installed")
    }

    pub fn url(&self, database: &str) -> String {
        let programs = self.programs();
        let mut cluster = self.cluster.lock().unwrap();
        let url = match cluster.get_or_insert_with(|| Cluster::start(programs, &[], &[])) {
            Ok(cluster) => Ok(cluster.url(database)),
            Err(error) => Err(format!("{error:#}")),
        };
        drop(cluster);
        url.expect("PostgreSQL did not start")
    }

    pub fn stop(&self) {
        self.cluster.lock().unwrap().take();
    }
}
