//! What a command's end means for its item.

use std::{io, process::ExitStatus};

use super::command::{Exit, TIME_TO_FINISH_OUTPUT};
use crate::{
    domain::field::MAX_PAYLOAD_BYTES,
    proto::{
        self, CompleteRequest, ErrorKind, FailRequest, Failure, ReleaseRequest, RequeueRequest,
        outcome::Kind, requeue_request::Until,
    },
};

// As in sysexits.h.
const EX_DATAERR: i32 = 65;
const EX_TEMPFAIL: i32 = 75;

pub enum Outcome {
    Complete {
        output: String,
    },
    Fail {
        failure: Failure,
    },
    /// The work may be done, so it must not be retried, but the item cannot count as processed.
    ToCheck {
        failure: Failure,
        output: String,
    },
    Requeue {
        delay: prost_types::Duration,
        notes: String,
    },
    Release {
        notes: String,
    },
}

impl Outcome {
    pub fn of(exit: Exit, requeue_delay: prost_types::Duration) -> Self {
        let stderr = String::from_utf8_lossy(&exit.stderr_tail).trim().to_owned();
        let kind = match exit.status.as_ref().ok().and_then(ExitStatus::code) {
            Some(0) => return Self::of_output(exit.stdout, exit.stdout_ended),
            Some(EX_TEMPFAIL) => return Self::Requeue { delay: requeue_delay, notes: stderr },
            Some(EX_DATAERR) => ErrorKind::BusinessException,
            _ => ErrorKind::ItException,
        };
        let (code, ending) = describe(&exit.status);
        let message = if stderr.is_empty() { ending } else { stderr };
        Self::Fail { failure: Failure { kind: kind.into(), code, message } }
    }

    fn of_output(stdout: Vec<u8>, ended: bool) -> Self {
        let text = || String::from_utf8_lossy(&stdout).into_owned();
        if stdout.len() > MAX_PAYLOAD_BYTES {
            return Self::bad_output("OUTPUT_TOO_LARGE", "is over 1 MiB", text());
        }
        if !ended {
            let problem = format!(
                "had not ended {TIME_TO_FINISH_OUTPUT:?} later, as a process that it started held \
                 stdout open; wait for that process, or redirect its stdout"
            );
            return Self::bad_output("OUTPUT_UNFINISHED", &problem, text());
        }
        match str::from_utf8(&stdout) {
            Ok(output) => Self::Complete { output: output.to_owned() },
            Err(error) => {
                Self::bad_output("OUTPUT_NOT_UTF8", &format!("is not text: {error}"), text())
            }
        }
    }

    /// Of a command that was asked to stop. There is none if it just did so.
    pub fn of_stopped(exit: Exit, requeue_delay: prost_types::Duration) -> Option<Self> {
        match exit.status.as_ref().ok()?.code()? {
            // It may have finished, or have trapped the signal and left its work undone.
            0 => {
                let message = "the command exited with 0, but was asked to stop; \
                               check whether its work was done";
                Some(Self::ToCheck {
                    failure: it_exception("STOPPED_EXIT_0", message.to_owned()),
                    output: String::from_utf8_lossy(&exit.stdout).into_owned(),
                })
            }
            EX_DATAERR | EX_TEMPFAIL => Some(Self::of(exit, requeue_delay)),
            _ => None,
        }
    }

    /// Whether running the command again could do the work twice.
    pub fn may_be_done(&self) -> bool {
        matches!(self, Self::Complete { .. } | Self::ToCheck { .. })
    }

    pub fn interrupted() -> Self {
        let message = "a second signal made the worker stop the command".to_owned();
        Self::Fail { failure: it_exception("INTERRUPTED", message) }
    }

    /// What to report instead. Of a live lease's outcomes, only an output can be refused.
    pub fn refused(self, cause: &str) -> Self {
        let Self::Complete { output } = self else { return self };
        Self::bad_output("OUTPUT_REFUSED", &format!("was refused: {cause}"), output)
    }

    fn bad_output(code: &str, problem: &str, output: String) -> Self {
        let message = format!("the command succeeded, but its output {problem}");
        Self::ToCheck { failure: it_exception(code, message), output }
    }

    pub fn to_message(&self, token: &str) -> proto::Outcome {
        let lease_token = token.to_owned();
        let kind = match self {
            Self::Complete { output } => Kind::Complete(CompleteRequest {
                lease_token,
                output: output.clone(),
                ..Default::default()
            }),
            Self::Fail { failure } => Kind::Fail(FailRequest {
                lease_token,
                failure: Some(failure.clone()),
                ..Default::default()
            }),
            Self::ToCheck { failure, output } => Kind::Fail(FailRequest {
                lease_token,
                failure: Some(failure.clone()),
                // The server keeps its start, for the person who must see to the item.
                notes: output.clone(),
                no_retry: true,
                retry_delay: None,
            }),
            Self::Requeue { delay, notes } => Kind::Requeue(RequeueRequest {
                lease_token,
                until: Some(Until::Delay(*delay)),
                notes: notes.clone(),
                expire_time: None,
            }),
            Self::Release { notes } => Kind::Release(ReleaseRequest {
                lease_token,
                notes: notes.clone(),
                ..Default::default()
            }),
        };
        proto::Outcome { kind: Some(kind) }
    }
}

fn it_exception(code: &str, message: String) -> Failure {
    Failure { kind: ErrorKind::ItException.into(), code: code.to_owned(), message }
}

/// A code to group failures by, and a message for a command that printed none.
fn describe(status: &io::Result<ExitStatus>) -> (String, String) {
    let status = match status {
        Ok(status) => status,
        Err(error) => return ("NO_STATUS".to_owned(), format!("the command was lost: {error}")),
    };
    let code = format!("EXIT_{}", status.code().unwrap_or_default());
    #[cfg(unix)]
    let code = std::os::unix::process::ExitStatusExt::signal(status)
        .map_or(code, |signal| format!("SIGNAL_{signal}"));
    (code, format!("the command ended with {status}"))
}
