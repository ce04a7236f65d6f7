//! The command line.

mod backup;
mod bench;
mod confirm;
mod connection;
mod database;
mod explain;
mod export;
mod health;
mod import;
mod item;
mod key;
mod logs;
mod output;
mod queue;
mod serve;
mod tls;
mod values;
mod watch;
mod work;

use std::{process::ExitCode, sync::LazyLock};

use clap::{CommandFactory, Parser, Subcommand};

use self::explain::explain;
use crate::{
    repository::sqlite_version,
    ui::{filter, format, words},
};

static VERSION: LazyLock<String> =
    LazyLock::new(|| format!("{} (SQLite {})", env!("CARGO_PKG_VERSION"), sqlite_version()));

#[derive(Parser)]
#[command(version = VERSION.as_str(), about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the service
    Serve(serve::Args),
    /// Set queues up, and see how they stand
    Queue(Group<queue::Command>),
    /// Add, find and change items
    Item(Box<Group<item::Command>>),
    /// Print a queue's events as they happen
    Watch(watch::Args),
    /// Run a program for each item of a queue
    Work(work::Args),
    /// Load a CSV, TSV, XLSX or JSON Lines file into a queue
    Import(import::Args),
    /// Write a queue's items to a CSV, XLSX or JSON Lines file
    Export(export::Args),
    /// Copy a whole store to a file, while the service runs
    Backup(backup::BackupArgs),
    /// Load a backup into an empty store of either kind
    Restore(backup::RestoreArgs),
    /// Create, list and revoke API keys
    Key(key::Args),
    /// Succeed if a server is ready for calls
    Health(health::Args),
    /// Measure a running server, on a queue of its own
    Bench(bench::Args),
    /// Print the script that lets a shell complete these commands
    Completions { shell: clap_complete::Shell },
}

/// A family of commands, such as those under `queue`, with the flags that they all take.
#[derive(clap::Args)]
struct Group<C: Subcommand> {
    #[command(subcommand)]
    command: C,

    #[command(flatten)]
    output: output::OutputArgs,

    #[command(flatten)]
    server: connection::ServerArgs,
}

pub fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Serve(args) => serve::run(args),
        Command::Queue(args) => queue::run(args),
        Command::Item(args) => item::run(*args),
        Command::Watch(args) => watch::run(args),
        Command::Work(args) => work::run(args),
        Command::Import(args) => import::run(args),
        Command::Export(args) => export::run(args),
        Command::Backup(args) => backup::back_up(args),
        Command::Restore(args) => backup::restore(args),
        Command::Key(args) => key::run(args),
        Command::Health(args) => health::run(args),
        Command::Bench(args) => bench::run(args),
        Command::Completions { shell } => print_completions(shell),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if output::is_closed(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::note(format!("error: {}", explain(&error)));
            ExitCode::FAILURE
        }
    }
}

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    // Straight to a closed pipe, the generator would panic.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), env!("CARGO_PKG_NAME"), &mut script);
    output::print(String::from_utf8(script)?)
}
