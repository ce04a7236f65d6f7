//! A case's own database, on either store.

use std::{fs, sync::Arc};

use sea_orm::{ConnectionTrait, DatabaseConnection, Statement};
use tempfile::TempDir;

use super::{new_id, postgres::Postgres};

pub enum Database {
    Sqlite(TempDir),
    Postgres(Arc<Postgres>, String),
}

impl Database {
    pub async fn create(postgres: Option<Arc<Postgres>>) -> Self {
        match postgres {
            None => Self::Sqlite(TempDir::with_prefix("workqueue-").unwrap()),
            Some(postgres) => Self::from_template(postgres, "template0").await,
        }
    }

    async fn from_template(postgres: Arc<Postgres>, template: &str) -> Self {
        let name = format!("case_{}", new_id().replace('-', ""));
        let sql = format!("CREATE DATABASE {name} TEMPLATE {template}");
        execute(&postgres.url("postgres"), &sql).await;
        Self::Postgres(postgres, name)
    }

    /// A new one of the same kind.
    pub async fn sibling(&self) -> Self {
        match self {
            Self::Sqlite(_) => Self::create(None).await,
            Self::Postgres(postgres, _) => Self::create(Some(postgres.clone())).await,
        }
    }

    /// What `--database` takes.
    pub fn location(&self) -> String {
        match self {
            Self::Sqlite(folder) => folder.path().join("queues.db").display().to_string(),
            Self::Postgres(postgres, name) => postgres.url(name),
        }
    }

    /// No server may be running.
    pub async fn copy(&self) -> Self {
        match self {
            Self::Sqlite(folder) => {
                let copy = TempDir::with_prefix("workqueue-").unwrap();
                for file in fs::read_dir(folder).unwrap().flatten() {
                    fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
                }
                Self::Sqlite(copy)
            }
            Self::Postgres(postgres, name) => Self::from_template(postgres.clone(), name).await,
        }
    }

    /// Runs a statement behind the server's back.
    pub async fn execute(&self, sql: &str) {
        execute(&self.url(), sql).await;
    }

    /// Runs a statement in a transaction that lasts until it is dropped.
    pub async fn begin(&self, sql: &str) -> sea_orm::DatabaseTransaction {
        let connection = connect(&self.url()).await;
        let transaction = sea_orm::TransactionTrait::begin(&connection).await.unwrap();
        transaction.execute_unprepared(sql).await.unwrap();
        transaction
    }

    /// The first column, a 64-bit integer, of a query's first row.
    pub async fn number(&self, sql: &str) -> i64 {
        let connection = connect(&self.url()).await;
        let query = Statement::from_string(connection.get_database_backend(), sql);
        let row = connection.query_one_raw(query).await.unwrap().unwrap();
        connection.close().await.unwrap();
        row.try_get_by_index(0).unwrap()
    }

    /// The first column, a text, of all of a query's rows.
    pub async fn texts(&self, sql: &str) -> Vec<String> {
        let connection = connect(&self.url()).await;
        let query = Statement::from_string(connection.get_database_backend(), sql);
        let rows = connection.query_all_raw(query).await.unwrap();
        connection.close().await.unwrap();
        rows.iter().map(|row| row.try_get_by_index(0).unwrap()).collect()
    }

    /// Ends every connection to a PostgreSQL database, as a failover would.
    pub async fn disconnect_all(&self) {
        self.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity \
             WHERE datname = current_database() AND pid <> pg_backend_pid()",
        )
        .await;
    }

    /// Makes every change to a queue on PostgreSQL hang, as a slow disk would.
    pub async fn stall_writes(&self) {
        self.execute(
            "CREATE TABLE stall AS SELECT 1;
             CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                 WHILE EXISTS (SELECT FROM stall) LOOP PERFORM pg_sleep(0.01); END LOOP;
                 RETURN NULL;
             END $$;
             CREATE TRIGGER stall BEFORE INSERT ON wq_journal EXECUTE FUNCTION stall()",
        )
        .await;
    }

    pub async fn resume_writes(&self) {
        self.execute("DELETE FROM stall").await;
    }

    pub async fn remove(&self) {
        if let Self::Postgres(postgres, name) = self {
            let sql = format!("DROP DATABASE {name} WITH (FORCE)");
            execute(&postgres.url("postgres"), &sql).await;
        }
    }

    fn url(&self) -> String {
        match self {
            Self::Sqlite(_) => format!("sqlite://{}", self.location()),
            Self::Postgres(..) => self.location(),
        }
    }
}

async fn connect(url: &str) -> DatabaseConnection {
    sea_orm::Database::connect(url).await.unwrap()
}

async fn execute(url: &str, sql: &str) {
    let connection = connect(url).await;
    connection.execute_unprepared(sql).await.unwrap();
    connection.close().await.unwrap();
}
