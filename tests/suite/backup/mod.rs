//! `backup` and `restore`, the stored formats, and stores of other versions.

pub mod copies;
pub mod fixtures;
pub mod refusals;
mod sample;
pub mod versions;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Stdio,
};

use tempfile::TempDir;
use tokio::process::{Child, Command};

use crate::support::*;

fn command(verb: &str, file: impl AsRef<Path>, database: &Database) -> Command {
    let mut command = binary();
    command.arg(verb).arg(file.as_ref()).args(["--database", &database.location()]);
    command
}

/// What the command prints on standard output. It must succeed.
async fn succeeds(command: &mut Command) -> Vec<u8> {
    let output = command.output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

async fn fails_with(words: &str, command: &mut Command) {
    let printed = complaint(command).await;
    assert!(printed.contains(words), "{printed}");
}

/// Starts a command on `-`, with all its streams piped.
fn piped(verb: &str, database: &Database) -> Child {
    let mut command = command(verb, "-", database);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// A backup's place, in a folder of its own.
struct Backup {
    folder: TempDir,
    path: PathBuf,
}

impl Backup {
    fn unwritten() -> Self {
        let folder = TempDir::with_prefix("workqueue-").unwrap();
        Self { path: folder.path().join("queues.backup"), folder }
    }

    async fn of(database: &Database) -> Self {
        let backup = Self::unwritten();
        succeeds(&mut command("backup", &backup.path, database)).await;
        backup
    }

    fn bytes(&self) -> Vec<u8> {
        fs::read(&self.path).unwrap()
    }

    fn files_in_folder(&self) -> usize {
        fs::read_dir(&self.folder).unwrap().count()
    }

    async fn restore(&self, target: Database) -> Database {
        succeeds(&mut command("restore", &self.path, &target)).await;
        target
    }
}

/// Adds items that make a backup far larger than a pipe's buffer.
async fn add_bulk(q: &TestQueue) {
    for _ in 0..8 {
        q.add_in(Queued).await;
        q.create(item!(input = String::from_iter((0..20_000).map(|_| new_id())))).await;
    }
}

/// Every row of every table, whatever its name, in words that are the same for both stores.
async fn all_rows(database: &Database) -> BTreeMap<String, Vec<String>> {
    let list_columns = match database {
        Database::Sqlite(_) => {
            "SELECT t.name || ' ' || c.name || ' ' || c.type
             FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'"
        }
        Database::Postgres(..) => {
            "SELECT table_name || ' ' || column_name || ' ' || data_type
             FROM information_schema.columns NATURAL JOIN information_schema.tables
             WHERE table_schema = 'public' AND table_type = 'BASE TABLE'"
        }
    };
    let mut cells = BTreeMap::<String, Vec<String>>::new();
    let mut columns = database.texts(list_columns).await;
    columns.sort();
    for column in columns {
        let [table, name, kind] = &words(&column)[..] else { panic!("{column}") };
        let text = match kind.as_str() {
            "BLOB" => format!("CASE WHEN {name} IS NOT NULL THEN lower(hex({name})) END"),
            "bytea" => format!("encode({name}, 'hex')"),
            "uuid" => format!("replace({name}::text, '-', '')"),
            "boolean" => format!("{name}::int::text"),
            _ => format!("CAST({name} AS text)"),
        };
        cells
            .entry(table.clone())
            .or_default()
            .push(format!("'{name}' || coalesce('=' || {text}, '')"));
    }
    let mut tables = BTreeMap::new();
    for (table, cells) in cells {
        let query = format!("SELECT {} FROM {table}", cells.join(" || ' | ' || "));
        let mut rows = database.texts(&query).await;
        rows.sort();
        tables.insert(table, rows);
    }
    tables
}

/// An SQLite file's very bytes, if it exists, or else the rows.
async fn contents(database: &Database) -> Option<Vec<u8>> {
    match database {
        Database::Sqlite(_) => fs::read(database.location()).ok(),
        Database::Postgres(..) => Some(format!("{:?}", all_rows(database).await).into_bytes()),
    }
}
