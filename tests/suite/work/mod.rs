//! `workqueue work`, with shell scripts as its commands.

pub mod command;
pub mod leases;
pub mod signals;
pub mod taking;

use std::{fs, process::Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tokio::process::Child;

use crate::support::*;

/// Says that it has started, and then waits for the case's word or the end of its folder.
const GATED: &str = r#"
    touch "started $WORKQUEUE_ITEM_NAME"
    until [ -e go ] || [ ! -e stdout ]; do sleep 0.01; done
"#;
/// Leaves a child that holds the pipes.
const WITH_CHILD: &str = "sleep 100 & echo $! > pid; mv pid child";

/// The binary, in a folder of its own and leading its process group, as it does at a terminal.
struct Work {
    child: Child,
    folder: TempDir,
}

struct Ended {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Work {
    /// The flags are separated by spaces.
    fn start(q: &TestQueue, flags: &str, script: &str) -> Self {
        Self::start_program(q, flags, &["sh", "-c", script])
    }

    fn start_program(q: &TestQueue, flags: &str, program: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let file = |name| Stdio::from(fs::File::create(folder.path().join(name)).unwrap());
        let mut command = binary();
        command.args(["work", &q.name]).args(flags.split_whitespace()).arg("--").args(program);
        command.env("WORKQUEUE_SERVER", format!("http://{}", q.api.address()));
        command.envs(q.api.key().map(|key| ("WORKQUEUE_API_KEY", key)));
        command.env("PATH", std::env::var_os("PATH").unwrap()).current_dir(&folder);
        command.stdout(file("stdout")).stderr(file("stderr")).process_group(0);
        Self { child: command.spawn().unwrap(), folder }
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().unwrap().cast_signed()).unwrap()
    }

    fn read(&self, name: &str) -> Option<String> {
        let bytes = fs::read(self.folder.path().join(name)).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Waits until a file in the folder has the words.
    async fn shows(&self, name: &str, words: &str) {
        let found = async || self.read(name).is_some_and(|text| text.contains(words));
        eventually(&format!("{words:?} in {name}"), found).await;
    }

    async fn has_started(&self, item: &str) {
        self.shows(&format!("started {item}"), "").await;
    }

    fn open_gate(&self) {
        fs::write(self.folder.path().join("go"), "").unwrap();
    }

    async fn child_dies(&self) {
        self.shows("child", "").await;
        let pid = self.read("child").unwrap();
        // An orphan that nothing reaps stays as a zombie.
        let is_dead = async || {
            let mut ps = tokio::process::Command::new("ps");
            let state = ps.args(["-o", "stat=", "-p", pid.trim()]).output().await.unwrap().stdout;
            matches!(state.trim_ascii(), [] | [b'Z', ..])
        };
        eventually("the command's child to die", is_dead).await;
    }

    async fn terminate(&self) {
        kill_process(self.pid(), Signal::TERM).unwrap();
        self.shows("stderr", "stopping").await;
    }

    async fn end(&mut self) -> Ended {
        let code = patiently("the worker to exit", self.child.wait()).await.unwrap().code();
        Ended { code, stdout: self.read("stdout").unwrap(), stderr: self.read("stderr").unwrap() }
    }
}

impl Ended {
    #[track_caller]
    fn well(self) -> Self {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self
    }

    #[track_caller]
    fn badly(self, words: &str) -> Self {
        assert!(matches!(self.code, Some(1 | 2)), "{:?}: {}", self.code, self.stderr);
        assert!(self.stderr.contains(words), "{}", self.stderr);
        self
    }

    fn results(&self) -> Vec<&str> {
        self.stdout.lines().map(|line| line.split(' ').next().unwrap()).collect()
    }
}

async fn drain(q: &TestQueue, flags: &str, script: &str) -> Ended {
    Work::start(q, &format!("--until-empty {flags}"), script).end().await
}

fn failures(items: &[Item]) -> Vec<Failure> {
    items.iter().map(|item| item.last_failure.clone().unwrap_or_default()).collect()
}
