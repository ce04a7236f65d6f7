//! The server's log, on stderr.

use std::{
    backtrace::{Backtrace, BacktraceStatus},
    env,
    io::{self, IsTerminal},
    panic::{self, PanicHookInfo},
};

use anyhow::Context;
use tracing::error;
use tracing_subscriber::{
    EnvFilter, Layer, filter::filter_fn, fmt, layer::SubscriberExt, util::SubscriberInitExt,
};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    /// One object on each line
    Json,
}

pub fn start(format: LogFormat) -> anyhow::Result<()> {
    let levels = format!("info,{}", env::var("RUST_LOG").unwrap_or_default().trim());
    let levels = EnvFilter::try_new(levels)
        .context("RUST_LOG must be a level, such as debug, or a filter, such as workqueue=warn")?;
    // Libraries log statements, frames and URL parameters with their values, so none is heard.
    let own_only = filter_fn(|metadata| {
        metadata.target().split("::").next() == Some(env!("CARGO_CRATE_NAME"))
    });
    let lines = fmt::layer().with_writer(io::stderr).with_target(false);
    let lines = match format {
        LogFormat::Text => lines.with_ansi(io::stderr().is_terminal()).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(lines).with(levels).with(own_only).init();
    panic::set_hook(Box::new(log_panic));
    Ok(())
}

fn log_panic(panic: &PanicHookInfo) {
    // A message that was put together as the program ran may quote a payload.
    let cause = panic.payload().downcast_ref::<&'static str>();
    let backtrace =
        Some(Backtrace::capture()).filter(|it| it.status() == BacktraceStatus::Captured);
    error!(
        at = panic.location().map(ToString::to_string),
        cause,
        backtrace = backtrace.map(|it| it.to_string()),
        "the program panicked"
    );
}
