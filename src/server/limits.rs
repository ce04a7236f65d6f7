//! How much one replica takes on.

use std::time::Duration;

use tracing::warn;

/// Descriptors that connections may not take: the store's, and those of mail and webhooks.
const SPARE_FILES: usize = 256;

#[derive(Clone, Copy)]
pub struct Limits {
    pub connections: usize,
    /// Each of these three is of calls at once.
    pub watchers: usize,
    /// Outcomes have as many again.
    pub dequeues: usize,
    /// Reads and other writes each have this many, which is more than one connection carries.
    pub calls: usize,
    /// For the TLS handshake and a first request's headers. On HTTP/1, for later headers too.
    pub opening: Duration,
    /// For a request's body.
    pub upload: Duration,
    /// A peer that has vanished is noticed within twice this.
    pub keepalive: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: 10_000,
            watchers: 10_000,
            dequeues: 10_000,
            calls: 2500,
            opening: Duration::from_secs(30),
            upload: Duration::from_secs(120),
            keepalive: Duration::from_secs(20),
        }
    }
}

impl Limits {
    /// Raises the process's limit on open files as far as the connections need, or else lowers them.
    pub(super) fn fit_open_files(self) -> Self {
        let wanted = self.connections + SPARE_FILES;
        let files = raise_open_files(wanted);
        if files >= wanted {
            return self;
        }
        let connections = files - SPARE_FILES.min(files / 2);
        warn!(
            "only {files} files may be open, so at most {connections} connections are taken; \
             raise the limit (ulimit -n, or LimitNOFILE) to {wanted}"
        );
        Self { connections, ..self }
    }
}

/// Returns the limit that then holds.
#[cfg(unix)]
fn raise_open_files(wanted: usize) -> usize {
    use rustix::process::{Resource::Nofile, Rlimit, getrlimit, setrlimit};

    let limit = getrlimit(Nofile);
    let current = limit.current.unwrap_or(u64::MAX);
    let raised = limit.maximum.unwrap_or(u64::MAX).min(wanted as u64);
    let is_raised =
        raised > current && setrlimit(Nofile, Rlimit { current: Some(raised), ..limit }).is_ok();
    usize::try_from(if is_raised { raised } else { current }).unwrap_or(usize::MAX)
}

#[cfg(not(unix))]
fn raise_open_files(wanted: usize) -> usize {
    wanted
}
