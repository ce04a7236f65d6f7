//! The stores and backups in tests/fixtures, which every later version must open.

use std::env;

use super::*;

cases! {
    the_stored_databases_open,
    the_stored_backups_restore,
    fixtures_can_be_made,
}

/// One folder for each format that there has been.
fn formats() -> Vec<PathBuf> {
    let entries = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures")).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    let folders = Vec::from_iter(paths.filter(|path| path.is_dir()));
    assert!(!folders.is_empty());
    folders
}

/// The files that were made on one kind of store.
struct Fixture {
    database: PathBuf,
    backup: PathBuf,
    held: PathBuf,
}

impl Fixture {
    const DATABASES: [&str; 2] = ["sqlite.db", "postgres.sql"];

    fn named(folder: &Path, name: &str) -> Self {
        let database = folder.join(name);
        let [backup, held] = ["backup", "json"].map(|ending| database.with_extension(ending));
        Self { database, backup, held }
    }

    fn like(folder: &Path, database: &Database) -> Self {
        Self::named(
            folder,
            Self::DATABASES[usize::from(matches!(database, Database::Postgres(..)))],
        )
    }

    async fn open(&self, w: &World) {
        let target = w.database().sibling().await;
        match target {
            Database::Sqlite(_) => drop(fs::copy(&self.database, target.location()).unwrap()),
            Database::Postgres(..) => {
                target.execute(&fs::read_to_string(&self.database).unwrap()).await;
            }
        }
        self.check(target).await;
    }

    async fn check(&self, database: Database) {
        let held = fs::read(&self.held).unwrap();
        sample::check(database, &serde_json::from_slice(&held).unwrap()).await;
    }
}

async fn the_stored_databases_open(w: &World) {
    for folder in formats() {
        Fixture::like(&folder, &w.database()).open(w).await;
    }
}

async fn the_stored_backups_restore(w: &World) {
    for folder in formats() {
        for fixture in Fixture::DATABASES.map(|name| Fixture::named(&folder, name)) {
            let target = w.database().sibling().await;
            succeeds(&mut command("restore", &fixture.backup, &target)).await;
            fixture.check(target).await;
        }
    }
}

/// tests/fixtures/make runs this to keep what it makes.
async fn fixtures_can_be_made(w: &World) {
    let (held, database) = (sample::make(w).await, w.database());
    let backup = Backup::of(&database).await;
    let kept = env::var_os("WORKQUEUE_FIXTURES").map(PathBuf::from);
    let fixture = Fixture::like(kept.as_deref().unwrap_or(backup.folder.path()), &database);
    fs::write(&fixture.backup, backup.bytes()).unwrap();
    fs::write(&fixture.held, serde_json::to_string_pretty(&held).unwrap() + "\n").unwrap();
    fs::write(&fixture.database, stored_form(&database).await).unwrap();
    fixture.open(w).await;
}

async fn stored_form(database: &Database) -> Vec<u8> {
    let Database::Postgres(postgres, _) = database else {
        return fs::read(database.location()).unwrap();
    };
    let mut dump = Command::new(postgres.programs().join("pg_dump"));
    dump.args(["--inserts", "--no-owner", "--no-privileges", &database.location()]);
    let dump = String::from_utf8(succeeds(&mut dump).await).unwrap();
    // Comments, psql's own commands and these settings differ between PostgreSQL's versions.
    let is_portable = |line: &&str| {
        let is_timeout = line.starts_with("SET ") && line.contains("_timeout");
        !(line.is_empty() || line.starts_with("--") || line.starts_with('\\') || is_timeout)
    };
    dump.lines().filter(is_portable).flat_map(|line| [line, "\n"]).collect::<String>().into_bytes()
}
