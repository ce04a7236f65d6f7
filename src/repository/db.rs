//! Runs statements, fixed or built from entities, through the driver of either store.

use sea_orm::{
    ActiveModelTrait, ColumnTrait, DbBackend, EntityTrait, Iterable, QueryTrait, Select, Statement,
    TryIntoModel,
};

use super::{dialect::Sql, failure::Cause, postgres, row::Row, sqlite};

pub enum Db {
    Sqlite(sqlite::Transaction),
    Postgres(postgres::Transaction),
    Optimistic(postgres::Optimistic),
}

impl Db {
    pub fn backend(&self) -> DbBackend {
        match self {
            Self::Sqlite(_) => DbBackend::Sqlite,
            Self::Postgres(_) | Self::Optimistic(_) => DbBackend::Postgres,
        }
    }

    pub fn is_locked(&self) -> bool {
        !matches!(self, Self::Optimistic(db) if !db.is_locked())
    }

    pub async fn query(&self, statement: Statement) -> Result<Vec<Row>, Cause> {
        match self {
            Self::Sqlite(db) => db.query(statement).await,
            Self::Postgres(db) => db.query(statement).await,
            Self::Optimistic(db) => db.query(statement).await,
        }
    }

    /// Returns how many rows it changed.
    pub async fn execute(&self, statement: Statement) -> Result<u64, Cause> {
        match self {
            Self::Sqlite(db) => db.execute(statement).await,
            Self::Postgres(db) => db.execute(statement).await,
            Self::Optimistic(db) => db.lock().await?.execute(statement).await,
        }
    }

    /// Any number of statements, with no parameters.
    pub async fn run_script(&self, script: &str) -> Result<(), Cause> {
        match self {
            Self::Sqlite(db) => db.run_script(script.to_owned()).await,
            Self::Postgres(db) => db.run_script(script).await,
            Self::Optimistic(db) => db.lock().await?.run_script(script).await,
        }
    }

    /// Only a transaction that [is not locked](Self::is_locked) may have held writes back.
    pub async fn commit(self, held_back: Vec<Sql>) -> Result<(), Cause> {
        match self {
            Self::Sqlite(db) => db.commit().await,
            Self::Postgres(db) => db.commit().await,
            Self::Optimistic(db) => db.commit(held_back).await,
        }
    }

    pub async fn change(&self, change: impl QueryTrait) -> Result<u64, Cause> {
        self.execute(change.build(self.backend())).await
    }

    pub async fn select(&self, select: impl QueryTrait) -> Result<Vec<Row>, Cause> {
        self.query(select.build(self.backend())).await
    }

    /// The query must select all of the entity's columns.
    pub async fn models<E>(&self, select: Select<E>) -> Result<Vec<E::Model>, Cause>
    where
        E: EntityTrait<ActiveModel: TryIntoModel<E::Model>>,
    {
        let rows = self.select(select).await?;
        let columns: Vec<_> = E::Column::iter().map(|column| (column, column.def())).collect();
        let decode = |row: &Row| {
            let mut model = E::ActiveModel::default();
            for (index, (column, definition)) in columns.iter().enumerate() {
                model.try_set(*column, row.value(index, definition.get_column_type())?)?;
            }
            Ok(model.try_into_model()?)
        };
        rows.iter().map(decode).collect()
    }
}
