//! Turning rows into the statements that write them.

use std::iter::once;

use futures_util::future::join;
use sea_orm::Value;

use super::{
    Transaction,
    dialect::{Dialect, Sql},
    postgres::PREMISE_HOLDS,
    rows::{Column, Rows},
};
use crate::domain::Result;

/// Each is built only when it is asked for.
pub type Statements<'a> = Box<dyn Iterator<Item = Sql> + Send + 'a>;

#[derive(Clone, Copy)]
pub struct Composer {
    pub dialect: &'static dyn Dialect,
    /// The statements are to be sent as one. Their text must then not depend on their values, or
    /// there would be too many combinations to keep prepared.
    pub joins: bool,
}

impl Composer {
    /// `rows` is a table, WHERE, and the column that the values are of.
    pub fn deletes(self, rows: &'static str, values: Vec<Value>) -> Statements<'static> {
        Box::new(self.chunks(values).map(move |values| {
            let mut sql = Sql::new(self.dialect);
            sql.push("DELETE FROM ").push(rows).among(Rows::of("value", values));
            sql.push(" AND ").push(self.condition());
            sql
        }))
    }

    pub fn inserts<'a, T: Sync + 'a>(
        self,
        table: &'static str,
        columns: &[Column<T>],
        rows: impl IntoIterator<Item = &'a T>,
    ) -> Statements<'a> {
        let columns = columns.to_vec();
        let chunks = self.chunks(Vec::from_iter(rows));
        Box::new(chunks.map(move |rows| self.insert(table, &columns, &rows)))
    }

    /// The first column is the key. Unlike an UPDATE that joins a list, this has no plan to get wrong.
    pub fn upserts<'a, T: Sync + 'a>(
        self,
        table: &'static str,
        columns: &[Column<T>],
        rows: impl IntoIterator<Item = &'a T>,
    ) -> Statements<'a> {
        let names = Vec::from_iter(columns[1..].iter().map(|(name, _)| *name));
        Box::new(self.inserts(table, columns, rows).map(move |mut sql| {
            let mut before = " ON CONFLICT (key) DO UPDATE SET ";
            for name in &names {
                sql.push(before).push(name).push(" = excluded.").push(name);
                before = ", ";
            }
            sql
        }))
    }

    /// Unless it joins, a column that is the same in all rows is sent once, or not at all if NULL.
    fn insert<T>(self, table: &str, columns: &[Column<T>], rows: &[&T]) -> Sql {
        let mut sql = Sql::new(self.dialect);
        sql.push("INSERT INTO ").push(table).push(" (");
        let (mut uniform, mut varying) = (0, Vec::new());
        for (index, &(name, cell_of)) in columns.iter().enumerate() {
            let first = cell_of(rows[0]);
            if self.joins || index == 0 || rows[1..].iter().any(|row| cell_of(row) != first) {
                let rest = rows[1..].iter().map(|row| cell_of(row));
                varying.push((name, once(first).chain(rest).map(Value::from).collect()));
            } else if let Some(value) = Some(Value::from(first)).filter(Value::is_some) {
                sql.push(name).push(", ").bind(value);
                uniform += 1;
            }
        }
        let names = Vec::from_iter(varying.iter().map(|(name, _)| *name)).join(", ");
        sql.push(&names).push(") SELECT ").push(&"?, ".repeat(uniform)).push(&names).push(" FROM ");
        // Without a WHERE, SQLite would read an ON CONFLICT as a join's.
        sql.rows(Rows(varying)).push(" WHERE ").push(self.condition());
        sql
    }

    fn condition(self) -> &'static str {
        if self.joins { PREMISE_HOLDS } else { "true" }
    }

    fn chunks<T>(self, values: Vec<T>) -> impl Iterator<Item = Vec<T>> {
        let (size, mut values) = (self.dialect.max_rows(), values.into_iter());
        std::iter::from_fn(move || (values.len() > 0).then(|| values.by_ref().take(size).collect()))
    }
}

impl Transaction {
    pub(super) fn composer(&self) -> Composer {
        Composer { dialect: self.dialect, joins: false }
    }

    /// Each is built while the store runs the one before.
    pub(super) async fn run(&self, mut statements: Statements<'_>) -> Result<()> {
        let mut next = statements.next();
        while let Some(mut sql) = next {
            let (ran, following) = join(self.execute(&mut sql), async { statements.next() }).await;
            next = ran.map(|_| following)?;
        }
        Ok(())
    }

    pub(super) async fn delete(
        &self,
        rows: &'static str,
        values: impl Iterator<Item: Into<Value>>,
    ) -> Result<()> {
        self.run(self.composer().deletes(rows, values.map(Into::into).collect())).await
    }
}
