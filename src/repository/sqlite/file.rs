//! The database file, and the lock that keeps a second server away from it.

use std::{
    fs::{File, OpenOptions, TryLockError},
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};

use crate::repository::Purpose;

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
        let lock =
            options.open(beside(&path, "-lock")).context("cannot create a lock file beside it")?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path, lock: Some(lock) }),
            Err(TryLockError::WouldBlock) => {
                bail!(
                    "another workqueue server is using it; stop that one, or use PostgreSQL for several"
                )
            }
            Err(TryLockError::Error(error)) => Err(error).context("cannot lock it"),
        }
    }

    pub fn release(&self) {
        // If this fails, the lock goes when the file is dropped.
        let _ = self.lock.as_ref().map(File::unlock);
    }
}

pub fn beside(database: &Path, suffix: &str) -> PathBuf {
    let mut path = database.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}
