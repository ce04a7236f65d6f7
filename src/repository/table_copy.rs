//! Whole tables out of a store and into one, a page at a time. A page is its rows' values, one row
//! after another. These are for commands, so a failure keeps its cause.

use std::{pin::pin, time::Duration};

use anyhow::{Result, ensure};
use sea_orm::Value;
use tokio::time::timeout;

use super::{Datum, Table, Transaction, row::Row, rows::Rows};

const PAGE_ROWS: usize = 2048;
/// A page ends with the row that takes it past this.
const PAGE_BYTES: i64 = 2 << 20;
const PULSE: Duration = Duration::from_secs(1);

/// Reads a table in the order of its key.
pub struct Scanner<'a> {
    snapshot: &'a Transaction,
    table: &'a Table,
    /// The last key read.
    after: Vec<Value>,
    /// How many rows to measure for the next page: few where they are large.
    reach: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(snapshot: &'a Transaction, table: &'a Table) -> Self {
        Self { snapshot, table, after: Vec::new(), reach: PAGE_ROWS }
    }

    pub async fn next_page(&mut self) -> Result<Option<Vec<Option<Datum>>>> {
        let count = self.rows_that_fit().await?;
        let rows = self.select(&self.table.column_names().join(", "), count).await?;
        let Some(last) = rows.last() else { return Ok(None) };

        let columns = self.table.columns.iter().enumerate();
        let key = columns.clone().take(self.table.key_length);
        self.after = key
            .map(|(at, column)| column.parameter(column.read(last, at)?))
            .collect::<Result<_>>()?;
        self.reach = PAGE_ROWS.min(2 * count);

        let mut page = Vec::with_capacity(rows.len() * columns.len());
        for row in rows {
            for (at, column) in columns.clone() {
                page.push(column.read(&row, at)?);
            }
        }
        Ok(Some(page))
    }

    /// Both stores know a value's length without reading it.
    async fn rows_that_fit(&self) -> Result<usize> {
        let columns = self.table.columns.iter().filter(|column| column.varies_in_size());
        let lengths: String = columns
            .map(|column| format!(" + coalesce(octet_length({}), 0)", column.name))
            .collect();
        let (mut count, mut bytes) = (0, 0);
        for row in self.select(&format!("CAST(0 AS bigint){lengths}"), self.reach).await? {
            count += 1;
            bytes += row.get::<i64>(0)?;
            if bytes > PAGE_BYTES {
                break;
            }
        }
        Ok(count)
    }

    async fn select(&self, what: &str, limit: usize) -> Result<Vec<Row>> {
        let key = self.table.column_names()[..self.table.key_length].join(", ");
        let mut sql = self.snapshot.sql();
        sql.push(&format!("SELECT {what} FROM {}", self.table.name));
        if !self.after.is_empty() {
            sql.push(&format!(" WHERE ({key}) > ({})", vec!["?"; self.after.len()].join(", ")));
        }
        for value in &self.after {
            sql.bind(value.clone());
        }
        sql.push(&format!(" ORDER BY {key} LIMIT ?")).bind(limit as i64);
        Ok(self.snapshot.db.query(sql.take_statement()).await?)
    }
}

impl Transaction {
    /// Whether the store holds nothing but what the migrations put there.
    pub async fn is_empty(&self) -> Result<bool> {
        for table in self.tables().await?.iter().filter(|table| !table.is_seeded()) {
            if !Scanner::new(self, table).select("1", 1).await?.is_empty() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Removes what the migrations put in a table.
    pub async fn remove_seed(&self, table: &Table) -> Result<()> {
        if table.is_seeded() {
            self.db.run_script(&format!("DELETE FROM {}", table.name)).await?;
        }
        Ok(())
    }

    pub async fn insert_page(&self, table: &Table, page: Vec<Option<Datum>>) -> Result<()> {
        let width = table.columns.len();
        ensure!(page.len().is_multiple_of(width), "a row of {} is incomplete", table.name);
        let mut data = page.into_iter();
        while data.len() > 0 {
            let mut columns = vec![Vec::new(); width];
            for (at, datum) in data.by_ref().take(width * self.dialect.max_rows()).enumerate() {
                columns[at % width].push(table.columns[at % width].parameter(datum)?);
            }
            self.insert_columns(table, columns).await?;
        }
        Ok(())
    }

    async fn insert_columns(&self, table: &Table, columns: Vec<Vec<Value>>) -> Result<()> {
        let (names, count) = (table.column_names(), columns[0].len());
        ensure!(columns[0].iter().all(Value::is_some), "a row of {} has no key", table.name);
        // Most of an item's columns are NULL in every row, and need not be sent.
        let (mut selected, mut sent) = (Vec::new(), Vec::new());
        for (&name, values) in names.iter().zip(columns) {
            if values.iter().any(Value::is_some) {
                selected.push(name);
                sent.push((name, values));
            } else {
                selected.push("NULL");
            }
        }
        let (names, selected) = (names.join(", "), selected.join(", "));
        let mut sql = self.sql();
        sql.push(&format!("INSERT INTO {} ({names}) SELECT {selected} FROM ", table.name));
        let inserted = self.db.execute(sql.rows(Rows(sent)).take_statement()).await?;
        ensure!(inserted == count as u64, "{} dropped some rows", table.name);
        Ok(())
    }

    /// Waits without seeming idle, for which the database or a replica would end the transaction.
    pub async fn wait_for<T>(&self, event: impl Future<Output = T>) -> Result<T> {
        let mut event = pin!(event);
        loop {
            match timeout(PULSE, &mut event).await {
                Ok(outcome) => return Ok(outcome),
                Err(_) => self.db.query(self.sql().push("SELECT 1").take_statement()).await?,
            };
        }
    }
}
