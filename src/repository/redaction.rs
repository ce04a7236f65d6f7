//! A database's own message can quote what it was asked to store, and so may not be fit for a log.

use std::fmt::Display;

use rusqlite::ffi::SQLITE_CONSTRAINT_TRIGGER;
use sea_orm::DbErr;

use super::failure::sqlstate;

/// PostgreSQL's classes of errors that are about connections, transactions, names, rights or
/// resources. The others are about data, or come from code that someone has added.
const PLAIN_CLASSES: [&str; 13] =
    ["08", "0A", "25", "28", "3D", "3F", "40", "42", "53", "54", "55", "57", "58"];

pub fn of_postgres(error: &DbErr) -> String {
    let may_quote = |code: &str| !PLAIN_CLASSES.iter().any(|class| code.starts_with(class));
    sqlstate(error).filter(|code| may_quote(code)).map_or_else(|| error.to_string(), code_only)
}

/// Values are bound, so only a trigger's RAISE quotes one.
pub fn of_sqlite(error: &rusqlite::Error) -> String {
    let code = error.sqlite_error().map(|error| error.extended_code);
    code.filter(|code| *code == SQLITE_CONSTRAINT_TRIGGER)
        .map_or_else(|| error.to_string(), code_only)
}

fn code_only(code: impl Display) -> String {
    format!("the database gave the error {code}, whose text is left out as it may quote data")
}
