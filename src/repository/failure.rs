//! Why the store failed. Callers are told only the kind of failure; the cause goes to the log.

use std::borrow::Cow;

use rusqlite::ErrorCode;
use sea_orm::{DbErr, RuntimeErr};
use tracing::error;

use super::redaction;
use crate::domain::Error;

const DISK_FULL: &str = "53100";

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("{}", redaction::of_sqlite(.0))]
    Sqlite(rusqlite::Error),
    #[error("{}", redaction::of_postgres(.0))]
    Postgres(DbErr),
    #[error("the database has stopped answering")]
    Silent,
    #[error("another replica has changed a queue, or the clock is not as it was reckoned")]
    Outdated,
    #[error("the store is closed")]
    Closed,
    #[error("column {0} of a row is no {1}")]
    Column(usize, &'static str),
    #[error("{0} cannot be read")]
    Damaged(&'static str),
}

// Not as sources: the drivers' messages repeat their own sources already.
impl From<rusqlite::Error> for Cause {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sqlite(error)
    }
}

impl From<DbErr> for Cause {
    fn from(error: DbErr) -> Self {
        Self::Postgres(error)
    }
}

impl Cause {
    /// Whether PostgreSQL refused a statement with this SQLSTATE.
    pub fn has_code(&self, code: &str) -> bool {
        matches!(self, Self::Postgres(error) if sqlstate(error).is_some_and(|given| given == code))
    }

    /// Whether another program kept SQLite's write lock for all of the wait.
    pub(super) fn is_busy(&self) -> bool {
        let code = Some(ErrorCode::DatabaseBusy);
        matches!(self, Self::Sqlite(error) if error.sqlite_error_code() == code)
    }

    fn is_full_disk(&self) -> bool {
        match self {
            Self::Sqlite(error) => error.sqlite_error_code() == Some(ErrorCode::DiskFull),
            cause => cause.has_code(DISK_FULL),
        }
    }
}

pub(super) fn sqlstate(error: &DbErr) -> Option<Cow<'_, str>> {
    let (DbErr::Conn(error) | DbErr::Exec(error) | DbErr::Query(error)) = error else {
        return None;
    };
    let RuntimeErr::SqlxError(error) = error else { return None };
    error.as_database_error()?.code()
}

impl From<Cause> for Error {
    fn from(cause: Cause) -> Self {
        if !matches!(cause, Cause::Outdated) {
            error!("the store failed: {cause}");
        }
        if cause.is_full_disk() { Self::StoreFull } else { Self::StoreUnavailable }
    }
}

/// The store holds something that this program would never have written.
pub fn damaged(what: &'static str) -> Error {
    Cause::Damaged(what).into()
}
