//! The built binary, run as a user runs it.

use std::process::{ExitStatus, Stdio};

use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
    sync::watch,
    task::JoinHandle,
};

use super::{Api, patiently};

pub const BINARY: &str = env!("CARGO_BIN_EXE_workqueue");

pub fn binary() -> Command {
    isolated(Command::new(BINARY))
}

pub fn isolated(mut command: Command) -> Command {
    // The developer's own settings must not send a case to a real database.
    command.env_clear().stdin(Stdio::null()).kill_on_drop(true);
    // A mistyped URL may be taken for a file name; that file must not land among the sources.
    command.current_dir(env!("CARGO_TARGET_TMPDIR"));
    command
}

pub fn serve(database: &str) -> Command {
    let mut command = binary();
    command.args(["serve", "--listen", "127.0.0.1:0", "--database", database]);
    command
}

/// The standard output of a command, which must succeed.
pub async fn result_of(command: &mut Command) -> String {
    let output = patiently("the command to end", command.output()).await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Everything that a command prints before it fails, as it must.
pub async fn complaint(command: &mut Command) -> String {
    let output = patiently("the command to fail", command.output()).await.unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(!output.status.success(), "{printed}");
    assert!(!printed.contains("panicked"), "{printed}");
    printed
}

pub struct Process {
    pub api: Api,
    child: Child,
    log: watch::Receiver<String>,
    reading: JoinHandle<()>,
}

impl Process {
    /// Returns once it listens.
    pub async fn start(command: &mut Command) -> Self {
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut stderr = BufReader::new(child.stderr.take().unwrap());
        let mut log = String::new();
        let address = loop {
            let read = patiently("the server to listen", stderr.read_line(&mut log)).await;
            assert_ne!(read.unwrap(), 0, "the server ended: {log}");
            if let Some((_, rest)) = log.split_once("listening on ") {
                let mut words = rest.split(|c: char| !c.is_ascii_digit() && !".:".contains(c));
                break words.next().unwrap().parse().unwrap();
            }
        };
        let (growing, log) = watch::channel(log);
        let reading = tokio::spawn(async move {
            let mut lines = stderr.lines();
            while let Some(line) = lines.next_line().await.unwrap() {
                growing.send_modify(|log| log.extend([&line, "\n"]));
            }
        });
        Self { api: Api::connect(address), child, log, reading }
    }

    /// Waits until its log has these words.
    pub async fn logs(&self, words: &str) {
        patiently(words, self.log.clone().wait_for(|log| log.contains(words))).await.unwrap();
    }

    /// Such as "STOP".
    pub async fn signal(&self, name: &str) {
        // The shell's own `kill` is there even where the program is not.
        let signal = format!("kill -{name} {}", self.child.id().unwrap());
        let sent = Command::new("sh").args(["-c", &signal]).status().await;
        assert!(sent.unwrap().success());
    }

    /// With SIGKILL.
    pub async fn kill(mut self) {
        self.child.kill().await.unwrap();
    }

    /// With SIGTERM. Returns how it ended, and its whole log.
    pub async fn terminate(mut self) -> (ExitStatus, String) {
        self.signal("TERM").await;
        let status = patiently("the server to exit", self.child.wait()).await;
        self.reading.await.unwrap();
        (status.unwrap(), self.log.borrow().clone())
    }
}
