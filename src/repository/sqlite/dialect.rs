use sea_orm::{DbBackend, Value};

use crate::repository::{
    dialect::{Dialect, Sql},
    rows::Rows,
};

pub struct Sqlite;

impl Dialect for Sqlite {
    fn backend(&self) -> DbBackend {
        DbBackend::Sqlite
    }

    fn max_rows(&self) -> usize {
        256
    }

    fn joins_writes(&self) -> bool {
        false
    }

    /// SQLite has no arrays. Padding the rows to a power of two keeps the statements few enough
    /// to stay prepared.
    fn push_rows(&self, sql: &mut Sql, Rows(columns): Rows) {
        let names: Vec<_> =
            (1..).zip(&columns).map(|(n, (name, _))| format!("column{n} AS {name}")).collect();
        let padded = columns[0].1.len().next_power_of_two();
        let row = format!("({}?),", "?,".repeat(columns.len() - 1));
        sql.push("(SELECT ").push(&names.join(", ")).push(" FROM (VALUES ");
        sql.push(row.repeat(padded).trim_end_matches(','));
        sql.push(") WHERE column1 IS NOT NULL) AS v");

        let mut columns: Vec<_> =
            columns.into_iter().map(|(_, values)| values.into_iter()).collect();
        for _ in 0..padded {
            for column in &mut columns {
                sql.bind(column.next().unwrap_or(Value::BigInt(None)));
            }
        }
    }

    fn push_among(&self, sql: &mut Sql, rows: Rows) {
        sql.push(" IN (SELECT * FROM ").rows(rows).push(")");
    }

    fn join_by_key(&self, table: &str, alias: &str, key: &str) -> String {
        format!(" CROSS JOIN {table} {alias} ON {alias}.key = {key} ")
    }

    fn indexed_key(&self, alias: &str) -> String {
        format!("{alias}.key")
    }

    fn find_table(&self) -> &'static str {
        "SELECT 1 FROM sqlite_schema WHERE name = ?"
    }

    fn list_columns(&self) -> &'static str {
        "SELECT t.name, c.name, c.type, c.pk
         FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'"
    }

    fn find_text(&self) -> &'static str {
        "instr"
    }

    fn clock(&self) -> Option<&'static str> {
        None
    }
}
