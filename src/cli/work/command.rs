//! One run of the command: feeds it, reads what it prints, and stops it.

use std::{
    ffi::OsString,
    io::{self, IsTerminal, Write},
    process::{ExitStatus, Stdio},
    time::Duration,
};

use encoding_rs::{Decoder, UTF_8};
use futures_util::{FutureExt, future::LocalBoxFuture};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::{Child, Command},
    task::spawn_blocking,
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use super::{environment, process_group::ProcessGroup, with_grace};
use crate::{cli::output, domain::field::MAX_PAYLOAD_BYTES, proto::Item};

const STDERR_TAIL_BYTES: usize = 2048;
/// How long the children of a command that has succeeded may take to finish its output.
pub const TIME_TO_FINISH_OUTPUT: Duration = Duration::from_secs(10);
/// How long they may go on printing to stderr after that.
const LINGER: Duration = Duration::from_secs(1);
/// Between asking a command to stop and killing it.
const TIME_TO_STOP: Duration = Duration::from_secs(5);

pub struct Exit {
    pub status: io::Result<ExitStatus>,
    /// Cut one byte past the most that an output may have.
    pub stdout: Vec<u8>,
    /// Whether stdout was read to its end.
    pub stdout_ended: bool,
    pub stderr_tail: Vec<u8>,
}

/// Dropping it kills whatever is left of the command.
pub struct Running {
    group: ProcessGroup,
    exit: LocalBoxFuture<'static, Exit>,
    give_up: CancellationToken,
}

impl Running {
    pub fn start(words: &[OsString], item: &Item) -> io::Result<Self> {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).envs(environment::of(item)).kill_on_drop(true);
        // The command handles items' inputs, and must not be able to act as the worker.
        command.env_remove("WORKQUEUE_API_KEY");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (child, group) = ProcessGroup::spawn(command)?;
        let give_up = CancellationToken::new();
        let exit = attend(child, item.input.clone(), give_up.clone()).boxed_local();
        Ok(Self { group, exit, give_up })
    }

    pub async fn exit(&mut self) -> Exit {
        (&mut self.exit).await
    }

    /// The status is an error if the command has to be killed.
    pub async fn stop(mut self) -> Exit {
        let grace = if self.group.ask_to_stop() { TIME_TO_STOP } else { Duration::ZERO };
        if let Ok(exit) = timeout(grace, self.exit()).await {
            return exit;
        }
        self.give_up.cancel();
        self.exit.await
    }
}

/// The three pipes are served together, so that the command can block on none of them.
async fn attend(mut child: Child, input: String, give_up: CancellationToken) -> Exit {
    let (Some(mut stdin), Some(mut stdout), Some(stderr)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        unreachable!("all three are piped");
    };
    let [exited, done] = std::array::from_fn(|_| CancellationToken::new());
    let unwanted = give_up.child_token();
    let (mut head, mut tail) = (Vec::new(), Vec::new());
    let wait = async {
        let status = give_up.run_until_cancelled(child.wait()).await;
        let status = status.unwrap_or_else(|| Err(io::Error::other("it did not stop")));
        exited.cancel();
        if !status.as_ref().is_ok_and(ExitStatus::success) {
            // Only a success has an output.
            unwanted.cancel();
        }
        status
    };
    // A command need not read its input.
    let feed = exited.run_until_cancelled(async move { stdin.write_all(input.as_bytes()).await });
    let read = with_grace(&exited, TIME_TO_FINISH_OUTPUT, keep_head(&mut stdout, &mut head));
    let finish = async { tokio::join!(wait, unwanted.run_until_cancelled(read)) };
    let ((status, read), _, _) = tokio::join!(
        finish.inspect(|_| done.cancel()),
        feed,
        with_grace(&done, LINGER, keep_tail(stderr, &mut tail))
    );
    let stdout_ended = matches!(read.flatten(), Some(Ok(_)));
    Exit { status, stdout: head, stdout_ended, stderr_tail: tail }
}

/// The rest is read too: the work must finish even if its output is of no use.
async fn keep_head(mut stdout: impl AsyncRead + Unpin, head: &mut Vec<u8>) -> io::Result<u64> {
    (&mut stdout).take(MAX_PAYLOAD_BYTES as u64 + 1).read_to_end(head).await?;
    tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await
}

/// All of it is passed on to the worker's own stderr.
async fn keep_tail(mut stderr: impl AsyncRead + Unpin, tail: &mut Vec<u8>) -> io::Result<()> {
    // A chunk may end inside a character.
    let mut decoder = io::stderr().is_terminal().then(|| UTF_8.new_decoder_without_bom_handling());
    loop {
        let mut chunk = Vec::with_capacity(64 << 10);
        if stderr.read_buf(&mut chunk).await? == 0 {
            return Ok(());
        }
        tail.extend(&chunk);
        tail.drain(..tail.len().saturating_sub(STDERR_TAIL_BYTES));
        if let Some(decoder) = &mut decoder {
            chunk = escape(decoder, &chunk).into_bytes();
        }
        // A slow reader must hold up the command, not the heartbeats.
        let _ = spawn_blocking(move || io::stderr().write_all(&chunk)).await;
    }
}

/// A script may echo an item's text, which must not control the terminal.
fn escape(decoder: &mut Decoder, chunk: &[u8]) -> String {
    let room = decoder.max_utf8_buffer_length(chunk.len()).expect("a chunk is small");
    let mut text = String::with_capacity(room);
    let _ = decoder.decode_to_string(chunk, &mut text, false);
    output::lines(&text.replace("\r\n", "\n"))
}
