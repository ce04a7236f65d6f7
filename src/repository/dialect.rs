//! Fixed SQL, written once for both stores.

use std::fmt::Write;

use sea_orm::{DbBackend, Statement, Value};

use super::rows::Rows;

/// The pieces of SQL that differ by store.
pub trait Dialect: Sync {
    fn backend(&self) -> DbBackend;

    /// The most rows that one statement should be given.
    fn max_rows(&self) -> usize;

    /// Whether several writes can be one statement, which saves round trips.
    fn joins_writes(&self) -> bool;

    /// Appends `rows` as a table named `v`.
    fn push_rows(&self, sql: &mut Sql, rows: Rows);

    /// Appends the test that a column's value is among the one column of `rows`.
    fn push_among(&self, sql: &mut Sql, rows: Rows);

    /// Joins the one row of `table` with `key`, by looking it up whatever the statistics say.
    fn join_by_key(&self, table: &str, alias: &str, key: &str) -> String;

    /// A table's key, as its secondary indexes hold it.
    fn indexed_key(&self, alias: &str) -> String;

    /// A query that gives a row if there is a table with the name given.
    fn find_table(&self) -> &'static str;

    /// A query that gives, for each column of each table: the table's name, its own, its type, and
    /// its place in the primary key or 0.
    fn list_columns(&self) -> &'static str;

    /// The function that gives the position of its second text in its first, or 0.
    fn find_text(&self) -> &'static str;

    /// The store's time in microseconds, if it is not the process's.
    fn clock(&self) -> Option<&'static str>;
}

/// A statement in the making. Every parameter is written `?`.
pub struct Sql {
    pub dialect: &'static dyn Dialect,
    text: String,
    values: Vec<Value>,
}

impl Sql {
    pub fn new(dialect: &'static dyn Dialect) -> Self {
        Self { dialect, text: String::new(), values: Vec::new() }
    }

    pub fn push(&mut self, text: &str) -> &mut Self {
        self.text.push_str(text);
        self
    }

    /// Gives the value of the next parameter that has none.
    pub fn bind(&mut self, value: impl Into<Value>) -> &mut Self {
        self.values.push(value.into());
        self
    }

    pub fn append(&mut self, mut other: Self) -> &mut Self {
        self.values.append(&mut other.values);
        self.push(&other.text)
    }

    pub fn rows(&mut self, rows: Rows) -> &mut Self {
        self.dialect.push_rows(self, rows);
        self
    }

    pub fn among(&mut self, rows: Rows) -> &mut Self {
        self.dialect.push_among(self, rows);
        self
    }

    pub fn take_statement(&mut self) -> Statement {
        let backend = self.dialect.backend();
        let mut text = std::mem::take(&mut self.text);
        if backend == DbBackend::Postgres {
            text = number_parameters(&text);
        }
        Statement {
            sql: text,
            values: Some(sea_orm::Values(std::mem::take(&mut self.values))),
            db_backend: backend,
        }
    }
}

fn number_parameters(text: &str) -> String {
    let mut pieces = text.split('?');
    let mut numbered = pieces.next().unwrap_or_default().to_owned();
    for (index, piece) in pieces.enumerate() {
        write!(numbered, "${}{piece}", index + 1).expect("a string takes any text");
    }
    numbered
}
