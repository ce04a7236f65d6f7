//! Brings a store's schema up to date. sea-orm's own migrator takes no lock, gives SQLite no
//! transaction, and would stop an old replica from restarting during a rolling upgrade.

use anyhow::ensure;
use sea_orm::{DbBackend, EntityTrait, IntoActiveModel};

use super::{Transaction, entity::migration};

struct Migration {
    version: i32,
    /// The last migration that a server must know to write to the store after this one.
    oldest_writer: i32,
    sqlite: &'static str,
    postgres: &'static str,
}

const MIGRATIONS: [Migration; 1] = [Migration {
    version: 1,
    oldest_writer: 1,
    sqlite: concat!(
        include_str!("../../migrations/sqlite/0001_initial.sql"),
        include_str!("../../migrations/sqlite/0001_views.sql")
    ),
    postgres: concat!(
        include_str!("../../migrations/postgres/0001_initial.sql"),
        include_str!("../../migrations/postgres/0001_views.sql")
    ),
}];

const CREATE_LOG: &str = "CREATE TABLE wq_migrations
    (version INTEGER PRIMARY KEY, oldest_writer INTEGER NOT NULL)";

/// The schema that this program reads and writes.
pub const LATEST_SCHEMA: i32 = MIGRATIONS[MIGRATIONS.len() - 1].version;

/// The transaction must hold the store's own lock.
pub async fn migrate(transaction: Transaction) -> anyhow::Result<()> {
    transaction.migrate_to(LATEST_SCHEMA).await?;
    Ok(transaction.db.commit(Vec::new()).await?)
}

/// Whether a migration names this table. The database may hold its users' own tables too.
pub fn is_ours(table: &str) -> bool {
    let texts = MIGRATIONS.iter().map(|migration| migration.sqlite);
    let mut words = texts.flat_map(|sql| sql.split(|c: char| !c.is_alphanumeric() && c != '_'));
    table.starts_with("wq_") && words.any(|word| word == table)
}

impl Transaction {
    /// The last migration applied, or 0. Fails if this program may not write after it.
    pub async fn schema_version(&self) -> anyhow::Result<i32> {
        let mut find_log = self.sql();
        find_log.push(self.dialect.find_table()).bind("wq_migrations");
        if self.db.query(find_log.take_statement()).await?.is_empty() {
            return Ok(0);
        }
        let applied = self.db.models(migration::Entity::find()).await?;
        let needed = applied.iter().map(|row| row.oldest_writer).max().unwrap_or(0);
        ensure!(
            needed <= LATEST_SCHEMA,
            "a newer workqueue has upgraded it to format {needed}, \
             and this one knows only {LATEST_SCHEMA}"
        );
        Ok(applied.iter().map(|row| row.version).max().unwrap_or(0))
    }

    /// Applies the migrations that the store lacks, as far as `last`.
    pub async fn migrate_to(&self, last: i32) -> anyhow::Result<()> {
        let (db, current) = (&self.db, self.schema_version().await?);
        // IF NOT EXISTS would need the right to create tables even where there is nothing to do.
        if current == 0 {
            db.run_script(CREATE_LOG).await?;
        }
        let on_postgres = self.dialect.backend() == DbBackend::Postgres;
        for Migration { version, oldest_writer, sqlite, postgres } in MIGRATIONS {
            if current < version && version <= last {
                db.run_script(if on_postgres { postgres } else { sqlite }).await?;
                let row = migration::Model { version, oldest_writer };
                db.change(migration::Entity::insert(row.into_active_model())).await?;
            }
        }
        Ok(())
    }
}
