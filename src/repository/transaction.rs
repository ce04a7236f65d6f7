//! A transaction on either store. The other files here give it a method for each query.

use chrono::Utc;

use super::{
    ClockOffset,
    db::Db,
    dialect::{Dialect, Sql},
    failure::Cause,
    postgres::{ClockEstimate, Postgres},
    row::Row,
    sqlite::Sqlite,
};
use crate::domain::{Result, Time};

/// Dropping it rolls it back.
pub struct Transaction {
    pub(super) db: Db,
    pub(super) dialect: &'static dyn Dialect,
    /// Writes that go to the store with the commit.
    pub(super) held_back: Vec<Sql>,
    clock_offset: ClockOffset,
    clock_estimate: ClockEstimate,
}

impl Transaction {
    pub(super) fn new(db: Db, clock_offset: ClockOffset, clock_estimate: ClockEstimate) -> Self {
        let dialect: &dyn Dialect = match db {
            Db::Sqlite(_) => &Sqlite,
            Db::Postgres(_) | Db::Optimistic(_) => &Postgres,
        };
        Self { db, dialect, held_back: Vec::new(), clock_offset, clock_estimate }
    }

    pub async fn commit(self) -> Result<()> {
        Ok(self.db.commit(self.held_back).await?)
    }

    /// Gives `false`, with nothing written, if it was optimistic and its premise did not hold.
    pub async fn try_commit(self) -> Result<bool> {
        match self.db.commit(self.held_back).await {
            Err(Cause::Outdated) => Ok(false),
            committed => Ok(committed.map(|()| true)?),
        }
    }

    pub async fn now(&self) -> Result<Time> {
        let Some(clock) = self.dialect.clock() else {
            return Ok(self.time(None));
        };
        let rows = self.query(self.sql().push("SELECT ").push(clock)).await?;
        Ok(self.time(rows[0].get(0)?))
    }

    /// The store's time, given the reading of its own clock if it has one.
    pub(super) fn time(&self, reading: Option<i64>) -> Time {
        if let Some(micros) = reading {
            self.clock_estimate.heed(micros);
        }
        Time(reading.unwrap_or_else(|| Utc::now().timestamp_micros())) + self.clock_offset.get()
    }

    pub(super) fn sql(&self) -> Sql {
        Sql::new(self.dialect)
    }

    pub(super) async fn execute(&self, sql: &mut Sql) -> Result<u64> {
        Ok(self.db.execute(sql.take_statement()).await?)
    }

    pub(super) async fn query(&self, sql: &mut Sql) -> Result<Vec<Row>> {
        Ok(self.db.query(sql.take_statement()).await?)
    }
}
