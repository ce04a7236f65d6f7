//! The store's tables as its own catalogue describes them, so that a copy needs no list of them
//! and works on any version of the schema.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use sea_orm::Value;
use uuid::Uuid;

use super::{Transaction, failure::Cause, migrate::is_ours, row::Row};

/// A value that is not NULL, in a form that is the same for both stores.
#[derive(Clone, PartialEq, prost::Oneof)]
pub enum Datum {
    /// A boolean is 0 or 1.
    #[prost(sint64, tag = "1")]
    Integer(i64),
    #[prost(string, tag = "2")]
    Text(String),
    /// A UUID is its 16 bytes.
    #[prost(bytes, tag = "3")]
    Bytes(Vec<u8>),
}

pub struct Table {
    pub name: String,
    /// Those of the primary key, in its order, and then the rest by name.
    pub(super) columns: Vec<Column>,
    pub(super) key_length: usize,
}

pub(super) struct Column {
    pub name: &'static str,
    kind: Kind,
}

#[derive(Clone, Copy)]
enum Kind {
    BigInteger,
    Integer,
    Boolean,
    Text,
    Bytes,
    Uuid,
}

impl Kind {
    /// SQLite's names are in capitals.
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "INTEGER" | "bigint" => Self::BigInteger,
            "integer" => Self::Integer,
            "boolean" => Self::Boolean,
            "TEXT" | "text" => Self::Text,
            "BLOB" | "bytea" => Self::Bytes,
            "uuid" => Self::Uuid,
            _ => return None,
        })
    }
}

impl Table {
    pub fn column_names(&self) -> Vec<&'static str> {
        self.columns.iter().map(|column| column.name).collect()
    }

    /// Whether it has a row even in a new store.
    pub(super) fn is_seeded(&self) -> bool {
        self.name == "wq_store"
    }
}

impl Column {
    pub fn varies_in_size(&self) -> bool {
        matches!(self.kind, Kind::Text | Kind::Bytes)
    }

    pub fn read(&self, row: &Row, index: usize) -> Result<Option<Datum>, Cause> {
        Ok(match self.kind {
            Kind::BigInteger => row.get::<Option<i64>>(index)?.map(Datum::Integer),
            Kind::Integer => row.get::<Option<i32>>(index)?.map(i64::from).map(Datum::Integer),
            Kind::Boolean => row.get::<Option<bool>>(index)?.map(i64::from).map(Datum::Integer),
            Kind::Text => row.get::<Option<String>>(index)?.map(Datum::Text),
            Kind::Bytes => row.get::<Option<Vec<u8>>>(index)?.map(Datum::Bytes),
            Kind::Uuid => row.get::<Option<Uuid>>(index)?.map(Vec::from).map(Datum::Bytes),
        })
    }

    pub fn parameter(&self, datum: Option<Datum>) -> Result<Value> {
        Ok(match (self.kind, datum) {
            (Kind::BigInteger | Kind::Integer, None) => Value::BigInt(None),
            (Kind::BigInteger | Kind::Integer, Some(Datum::Integer(number))) => number.into(),
            (Kind::Boolean, None) => Value::Bool(None),
            (Kind::Boolean, Some(Datum::Integer(number))) => (number != 0).into(),
            (Kind::Text, None) => Value::String(None),
            (Kind::Text, Some(Datum::Text(text))) => text.into(),
            (Kind::Bytes, None) => Value::Bytes(None),
            (Kind::Bytes, Some(Datum::Bytes(bytes))) => bytes.into(),
            (Kind::Uuid, None) => Value::Uuid(None),
            (Kind::Uuid, Some(Datum::Bytes(bytes))) => Uuid::from_slice(&bytes)?.into(),
            _ => bail!("the column {} cannot hold a value of that type", self.name),
        })
    }
}

impl Transaction {
    /// Every table that the migrations have made, by name.
    pub async fn tables(&self) -> Result<Vec<Table>> {
        let query = self.sql().push(self.dialect.list_columns()).take_statement();
        let mut found = BTreeMap::<String, Vec<(i64, Column)>>::new();
        for row in self.db.query(query).await? {
            let table: String = row.get(0)?;
            if !is_ours(&table) {
                continue;
            }
            let (name, kind): (String, String) = (row.get(1)?, row.get(2)?);
            let kind = Kind::named(&kind)
                .with_context(|| format!("{table}.{name} has the unknown type {kind}"))?;
            // Statements take only lasting names, and the command that reads these soon ends.
            let column = Column { name: name.leak(), kind };
            found.entry(table).or_default().push((row.get(3)?, column));
        }
        let tables = found.into_iter().map(|(name, mut columns)| {
            columns.sort_by_key(|(place, column)| (*place == 0, *place, column.name));
            let key_length = columns.iter().filter(|(place, _)| *place > 0).count();
            ensure!(key_length > 0, "{name} has no primary key");
            let columns = columns.into_iter().map(|(_, column)| column).collect();
            Ok(Table { name, columns, key_length })
        });
        tables.collect()
    }
}
