//! sea-orm's statements, run by rusqlite.

use rusqlite::{
    CachedStatement, Connection,
    types::{ToSqlOutput, ValueRef},
};
use sea_orm::{Statement, Value};

use super::pool::Lent;
use crate::repository::{failure::Cause, row::Row};

pub struct Transaction(Lent);

impl Transaction {
    pub(super) async fn begin(connection: Lent, begin: &'static str) -> Result<Self, Cause> {
        connection.run(move |connection| connection.prepare_cached(begin)?.execute([])).await?;
        Ok(Self(connection))
    }

    pub async fn query(&self, statement: Statement) -> Result<Vec<Row>, Cause> {
        let rows = self.0.run(move |connection| {
            let mut statement = bind(connection, &statement)?;
            let columns = statement.column_count();
            let rows = statement.raw_query().mapped(|row| {
                let mut values = Vec::with_capacity(columns);
                for index in 0..columns {
                    values.push(row.get(index)?);
                }
                Ok(Row::Sqlite(values))
            });
            rows.collect()
        });
        rows.await
    }

    pub async fn execute(&self, statement: Statement) -> Result<u64, Cause> {
        self.0.run(move |connection| Ok(bind(connection, &statement)?.raw_execute()? as u64)).await
    }

    pub async fn run_script(&self, script: String) -> Result<(), Cause> {
        self.0.run(move |connection| connection.execute_batch(&script)).await
    }

    pub async fn commit(self) -> Result<(), Cause> {
        self.0.run(|connection| connection.prepare_cached("COMMIT")?.execute([]).map(drop)).await
    }
}

fn bind<'a>(
    connection: &'a Connection,
    statement: &Statement,
) -> rusqlite::Result<CachedStatement<'a>> {
    // Some failures end the transaction, and a statement after that would commit by itself.
    if connection.is_autocommit() {
        let aborted = rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_ABORT);
        return Err(rusqlite::Error::SqliteFailure(aborted, None));
    }
    let mut prepared = connection.prepare_cached(&statement.sql)?;
    let values = statement.values.iter().flat_map(|values| &values.0);
    // A cached statement's parameters begin as NULL.
    for (number, value) in (1..).zip(values).filter(|(_, value)| value.is_some()) {
        prepared.raw_bind_parameter(number, ToSqlOutput::Borrowed(stored_as(value)))?;
    }
    Ok(prepared)
}

fn stored_as(value: &Value) -> ValueRef<'_> {
    match value {
        Value::BigInt(Some(number)) => ValueRef::Integer(*number),
        Value::Int(Some(number)) => ValueRef::Integer((*number).into()),
        // A query's limit.
        Value::BigUnsigned(Some(count)) => ValueRef::Integer(count.cast_signed()),
        Value::Bool(Some(truth)) => ValueRef::Integer((*truth).into()),
        Value::String(Some(text)) => ValueRef::Text(text.as_bytes()),
        Value::Bytes(Some(bytes)) => ValueRef::Blob(bytes),
        Value::Uuid(Some(id)) => ValueRef::Blob(id.as_bytes()),
        _ => unreachable!("no column has the type {:?}", value.array_type()),
    }
}
