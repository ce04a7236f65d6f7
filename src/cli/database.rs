//! What the commands that open the database themselves share.

use std::io;

use anyhow::Result;
use tokio::runtime;

use crate::repository::{ClockOffset, Purpose, Store};

#[derive(clap::Args)]
pub struct DatabaseArgs {
    /// The service's SQLite file or postgres:// URL
    #[arg(
        long,
        global = true,
        env = "WORKQUEUE_DATABASE_URL",
        default_value = "workqueue.db",
        hide_env_values = true
    )]
    database: String,
}

impl DatabaseArgs {
    pub fn location(&self) -> &str {
        self.database.trim()
    }

    pub async fn connect(&self, purpose: Purpose) -> Result<Store> {
        Store::connect(self.location(), purpose, ClockOffset::default()).await
    }
}

pub fn run<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    // The store gives the cause of some failures only to the log.
    let log = tracing_subscriber::fmt().with_env_filter("workqueue=error").with_writer(io::stderr);
    log.with_ansi(false).without_time().with_level(false).with_target(false).init();
    let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(command);
    // A thread may be held by a pipe that nobody reads.
    runtime.shutdown_background();
    outcome
}
