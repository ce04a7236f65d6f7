//! What a backup's frames hold, as protobuf messages. Files outlive programs, so no tag may change.

use crate::repository::{Datum, Table};

/// The first frame.
#[derive(prost::Message)]
pub struct Header {
    /// The last migration applied to the store.
    #[prost(int32, tag = "1")]
    pub schema: i32,
    #[prost(int64, tag = "2")]
    pub time: i64,
    /// The version of the program that wrote it.
    #[prost(string, tag = "3")]
    pub program: String,
    #[prost(message, repeated, tag = "4")]
    pub tables: Vec<Layout>,
}

#[derive(PartialEq, prost::Message)]
pub struct Layout {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, repeated, tag = "2")]
    pub columns: Vec<String>,
}

/// Each later frame: some rows of one table.
#[derive(prost::Message)]
pub struct Page {
    /// Its place in the header's list.
    #[prost(uint32, tag = "1")]
    pub table: u32,
    /// One row after another.
    #[prost(message, repeated, tag = "2")]
    pub cells: Vec<Cell>,
}

#[derive(prost::Message)]
pub struct Cell {
    #[prost(oneof = "Datum", tags = "1, 2, 3")]
    pub datum: Option<Datum>,
}

impl Layout {
    pub fn of(table: &Table) -> Self {
        let columns = table.column_names().into_iter().map(String::from).collect();
        Self { name: table.name.clone(), columns }
    }

    pub fn rows_in(&self, page: &Page) -> u64 {
        (page.cells.len() / self.columns.len()) as u64
    }
}
