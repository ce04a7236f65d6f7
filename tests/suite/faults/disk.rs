//! A small disk that can be filled: a tmpfs, in a mount namespace that ends with its last process.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Read},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use tempfile::TempDir;

use crate::support::*;

/// Room for a round of the long run.
const SIZE: &str = "256m";

pub struct Disk {
    mount_point: TempDir,
    /// It keeps the namespace until its input is closed.
    keeper: Child,
}

impl Disk {
    pub fn mount() -> Self {
        let mount_point = TempDir::with_prefix("workqueue-disk-").unwrap();
        let script = format!(r#"mount -t tmpfs -o size={SIZE} tmpfs "$0" && echo && exec cat"#);
        let mut command = Command::new("unshare");
        command.args(["--mount", "sh", "-c", &script]).arg(mount_point.path());
        let keeper = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mounted = keeper.and_then(|mut keeper| {
            keeper.stdout.as_mut().unwrap().read_exact(&mut [0]).map(|()| keeper)
        });
        let Ok(keeper) = mounted else { skip("mounting a small disk needs root on Linux") };
        Self { mount_point, keeper }
    }

    /// Where it is for a process that [`Self::launcher`] runs.
    pub fn path(&self) -> &Path {
        self.mount_point.path()
    }

    /// Where it is for this process.
    pub fn path_from_outside(&self) -> PathBuf {
        format!("/proc/{}/root{}", self.keeper.id(), self.path().display()).into()
    }

    pub fn launcher(&self) -> Vec<String> {
        vec!["nsenter".into(), "--mount".into(), format!("--target={}", self.keeper.id())]
    }

    pub fn fill(&self) {
        let mut filler = File::options().create(true).append(true).open(self.filler()).unwrap();
        let block = vec![0; MIB];
        let failure = (0..1024).find_map(|_| io::Write::write_all(&mut filler, &block).err());
        assert_eq!(failure.map(|error| error.kind()), Some(ErrorKind::StorageFull));
    }

    pub fn clear(&self) {
        fs::remove_file(self.filler()).unwrap();
    }

    fn filler(&self) -> PathBuf {
        self.path_from_outside().join("filler")
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        // Waiting closes its input.
        let _ = self.keeper.wait();
    }
}
