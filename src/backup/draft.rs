//! A file that gets its name only once it is whole and on the disk.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use tempfile::NamedTempFile;

/// It is for its owner alone. Dropping it removes it.
pub struct Draft {
    file: NamedTempFile,
    path: PathBuf,
}

impl Draft {
    pub fn begin(path: &Path) -> Result<Self> {
        ensure!(path.symlink_metadata().is_err(), "it exists already; choose another name");
        let path = std::path::absolute(path)?;
        let mut name = tempfile::Builder::new();
        let file = name.prefix(".workqueue-").suffix(".partial").tempfile_in(folder_of(&path))?;
        Ok(Self { file, path })
    }

    pub fn handle(&self) -> Result<File> {
        Ok(self.file.as_file().try_clone()?)
    }

    /// Fails if another file has taken the name meanwhile.
    pub fn keep(self) -> Result<()> {
        self.file.as_file().sync_all()?;
        self.file.persist_noclobber(&self.path).map_err(|failure| failure.error)?;
        #[cfg(unix)]
        File::open(folder_of(&self.path))?.sync_all()?;
        Ok(())
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}
