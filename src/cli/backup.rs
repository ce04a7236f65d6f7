//! `workqueue backup` and `workqueue restore`

use std::{
    fs::{self, File},
    io::{self, IsTerminal, Read, Seek},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use chrono::{DateTime, SecondsFormat};
use futures_util::FutureExt;
use indicatif::ProgressBar;
use serde_json::json;

use super::{
    database::{self, DatabaseArgs},
    explain,
    output::{self, OutputArgs},
    serve::stop_signal,
};
use crate::{
    backup::{self, Draft, Source, Summary},
    repository::{Purpose, Store},
};

#[derive(clap::Args)]
pub struct BackupArgs {
    /// The file to write, which must not exist, or - for standard output
    file: PathBuf,

    #[command(flatten)]
    common: CommonArgs,
}

#[derive(clap::Args)]
pub struct RestoreArgs {
    /// A file that `workqueue backup` wrote, or - for standard input
    file: PathBuf,

    #[command(flatten)]
    common: CommonArgs,
}

#[derive(clap::Args)]
struct CommonArgs {
    #[command(flatten)]
    database: DatabaseArgs,

    #[command(flatten)]
    output: OutputArgs,
}

pub fn back_up(BackupArgs { file, common }: BackupArgs) -> Result<()> {
    let is_piped = file == Path::new("-");
    ensure!(!is_piped || !io::stdout().is_terminal(), "a backup is not text; name a file for it");
    let (location, summary) = run(unless_stopped(async {
        let unwritable = || format!("cannot write {}", file.display());
        let draft =
            (!is_piped).then(|| Draft::begin(&file)).transpose().with_context(unwritable)?;
        let store = common.database.connect(Purpose::Read).await?;
        let bar = output::progress("{spinner} {binary_bytes} written ({elapsed})");
        let saved = match &draft {
            Some(draft) => backup::save(&store, bar.wrap_write(draft.handle()?)).await,
            None => backup::save(&store, bar.wrap_write(io::stdout())).await,
        };
        let summary = saved.with_context(|| format!("cannot back up the {}", store.location()))?;
        store.close().await;
        draft.map(Draft::keep).transpose().with_context(unwritable)?;
        Ok((store.location().to_owned(), summary))
    }))?;
    if is_piped {
        return Ok(());
    }
    common.report(&file, &summary, &format!("Backed up the {location} to {}", file.display()))
}

pub fn restore(RestoreArgs { file, common }: RestoreArgs) -> Result<()> {
    let unreadable = || format!("cannot restore {}", file.display());
    let (input, bar) = open_input(&file).with_context(unreadable)?;
    let outcome = run(async {
        let source = Source::open(bar.wrap_read(input)).await.with_context(unreadable)?;
        let database = Path::new(common.database.location());
        let is_new = !database.exists();
        let store = common.database.connect(Purpose::Serve).await?;
        let loaded = load(&store, source).await;
        // The outcome stands, even if the user will not wait for this.
        let _ = unless_stopped(store.close().map(Ok)).await;
        if loaded.is_err() && is_new {
            remove_if_blank(database);
        }
        let location = store.location().to_owned();
        let failure = || format!("{} into the {location}", unreadable());
        Ok((loaded.with_context(failure)?, location))
    });
    bar.finish_and_clear();
    let (summary, location) = outcome?;
    common.report(&file, &summary, &format!("Restored {} into the {location}", file.display()))
}

async fn load(store: &Store, source: Source) -> Result<Summary> {
    let (transaction, summary) = unless_stopped(backup::load(store, source)).await?;
    transaction.commit().await?;
    Ok(summary)
}

/// What can be read twice is checked first, so that damage near its end is found at once.
fn open_input(path: &Path) -> Result<(Box<dyn Read + Send>, ProgressBar)> {
    let spinner = || output::progress("{spinner} {binary_bytes} read ({elapsed})");
    if path == Path::new("-") {
        ensure!(!io::stdin().is_terminal(), "nothing is piped in");
        return Ok((Box::new(io::stdin()), spinner()));
    }
    let mut file = File::open(path)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Ok((Box::new(file), spinner()));
    }
    let bar = output::progress("{spinner} {msg} {wide_bar} {percent}% ({elapsed})");
    bar.set_length(metadata.len());
    bar.set_message("Checking");
    backup::verify(bar.wrap_read(&file))?;
    file.rewind()?;
    bar.set_position(0);
    bar.set_message("Restoring");
    Ok((Box::new(file), bar))
}

/// Removes an SQLite file of one page, which has no room for a table.
fn remove_if_blank(database: &Path) {
    const LARGEST_PAGE: u64 = 64 << 10;
    if database.metadata().is_ok_and(|file| file.len() <= LARGEST_PAGE) {
        // If it stays, it is still an empty store.
        let _ = fs::remove_file(database);
    }
}

fn run<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    // As plain text, since a closed pipe, which is no failure to other commands, is one here.
    database::run(command).map_err(|error| anyhow!(explain(&error)))
}

/// Ending this way lets the caller remove what is unfinished.
async fn unless_stopped<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let stop = stop_signal()?;
    tokio::select! {
        outcome = work => outcome,
        () = stop => bail!("interrupted"),
    }
}

impl CommonArgs {
    fn report(&self, file: &Path, &Summary { time, rows }: &Summary, done: &str) -> Result<()> {
        let time = DateTime::from_timestamp_micros(time).unwrap_or_default();
        let time = time.to_rfc3339_opts(SecondsFormat::Secs, true);
        let summary = json!({ "file": file.display().to_string(), "time": time, "rows": rows });
        self.output.show(summary, || format!("{done}: {rows} rows, as of {time}."))
    }
}
