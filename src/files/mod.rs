//! Spreadsheets in and out. Nothing here prints: callers get summaries, and progress by a callback.

mod currency;
pub mod export;
pub mod import;
mod read;
mod zone;

use std::time::Duration;

pub use self::{
    read::{Layout, Treatment},
    zone::Zone,
};

/// How long a call is repeated while the server is away.
const PATIENCE: Duration = Duration::from_secs(30);
const BUFFER_BYTES: usize = 64 << 10;
