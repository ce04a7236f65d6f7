//! A row that either store has returned.

use rusqlite::types::Value as SqliteValue;
use sea_orm::{ColumnType, QueryResult, Value};
use sqlx::{Decode, Postgres, Row as _, Type};
use uuid::Uuid;

use super::failure::Cause;

pub enum Row {
    Sqlite(Vec<SqliteValue>),
    Postgres(QueryResult),
}

impl Row {
    /// An integer's type must be as wide as its column is on PostgreSQL.
    pub fn get<'a, T: Field<'a>>(&'a self, index: usize) -> Result<T, Cause> {
        let field = match self {
            Self::Sqlite(values) => values.get(index).and_then(T::from_sqlite),
            Self::Postgres(row) => row.try_as_pg_row().and_then(|row| row.try_get(index).ok()),
        };
        field.ok_or(Cause::Column(index, std::any::type_name::<T>()))
    }

    pub fn value(&self, index: usize, kind: &ColumnType) -> Result<Value, Cause> {
        Ok(match kind {
            ColumnType::BigInteger => self.get::<Option<i64>>(index)?.into(),
            ColumnType::Integer => self.get::<Option<i32>>(index)?.into(),
            ColumnType::Boolean => self.get::<Option<bool>>(index)?.into(),
            ColumnType::Uuid => self.get::<Option<Uuid>>(index)?.into(),
            ColumnType::String(_) | ColumnType::Text => self.get::<Option<String>>(index)?.into(),
            _ => self.get::<Option<Vec<u8>>>(index)?.into(),
        })
    }
}

/// What a column can be read as.
pub trait Field<'a>: Decode<'a, Postgres> + Type<Postgres> {
    fn from_sqlite(value: &'a SqliteValue) -> Option<Self>;
}

macro_rules! fields {
    ($($type:ty: $class:ident($stored:ident) => $field:expr;)*) => {$(
        impl<'a> Field<'a> for $type {
            fn from_sqlite(value: &'a SqliteValue) -> Option<Self> {
                let SqliteValue::$class($stored) = value else { return None };
                Some($field)
            }
        }
    )*};
}

fields! {
    i64: Integer(number) => *number;
    i32: Integer(number) => (*number).try_into().ok()?;
    bool: Integer(number) => *number != 0;
    &'a str: Text(text) => text;
    String: Text(text) => text.clone();
    &'a [u8]: Blob(bytes) => bytes;
    Vec<u8>: Blob(bytes) => bytes.clone();
    Uuid: Blob(bytes) => Uuid::from_slice(bytes).ok()?;
}

impl<'a, T: Field<'a>> Field<'a> for Option<T> {
    fn from_sqlite(value: &'a SqliteValue) -> Option<Self> {
        match value {
            SqliteValue::Null => Some(None),
            value => T::from_sqlite(value).map(Some),
        }
    }
}
