//! The client commands, through the built binary. The store does not matter to them.

pub mod actions;
pub mod apply;
pub mod items;
pub mod output;
pub mod queues;
pub mod watch;

use std::{io::Write, path::Path, process::Stdio};

use rexpect::session::PtySession;
use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::process::Command;

use crate::support::*;

/// A user of one server, who has a queue named Q.
struct User {
    queue: TestQueue,
}

impl User {
    async fn of(w: &World) -> Self {
        Self::at(w.api().await).await
    }

    async fn at(api: Api) -> Self {
        Self { queue: TestQueue::create_on(api, rules!(name = "Q")).await }
    }

    fn server(&self) -> String {
        format!("http://{}", self.queue.api.address())
    }

    /// `line` is split at its spaces.
    fn command(&self, line: &str) -> Command {
        let mut command = binary();
        command.env("WORKQUEUE_SERVER", self.server());
        command.env("TZ", "CET-1CEST,M3.5.0,M10.5.0/3").args(line.split(' '));
        command
    }

    async fn run(&self, line: &str) -> String {
        result_of(&mut self.command(line)).await
    }

    async fn json(&self, line: &str) -> Value {
        serde_json::from_str(&result_of(self.command(line).arg("--json")).await).unwrap()
    }

    async fn fail(&self, line: &str) -> String {
        complaint(&mut self.command(line)).await
    }

    /// Waits for the question, and returns what is printed after the answer.
    fn answer(&self, line: &str, deed: &str, answer: &str) -> String {
        let mut terminal = at_terminal(self.command(line).into_std());
        terminal.exp_string(&format!("This will {deed}. Go ahead? [y/N]")).unwrap();
        terminal.send_line(answer).unwrap();
        terminal.exp_eof().unwrap()
    }
}

pub fn at_terminal(mut command: std::process::Command) -> PtySession {
    command.stdin(Stdio::inherit());
    rexpect::session::spawn_command(command, PATIENCE.as_millis().try_into().ok()).unwrap()
}

fn file(content: impl AsRef<[u8]>) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(content.as_ref()).unwrap();
    file
}

fn open(path: impl AsRef<Path>) -> std::fs::File {
    std::fs::File::open(path).unwrap()
}

/// The parts must come in this order. A run of spaces counts as one.
#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    let squeezed = Vec::from_iter(text.split(' ').filter(|word| !word.is_empty())).join(" ");
    let mut rest = squeezed.as_str();
    for part in parts {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in:\n{text}")).1;
    }
}
