//! A file as a sequence of items, which can be gone through more than once.

use std::{io::Read, ops::ControlFlow};

use anyhow::{Result, ensure};
use xxhash_rust::xxh3::Xxh3;

use super::{
    Options,
    convert::{Converter, Entry},
    mapping::{self, Field},
    problems::Problem,
    schema::Schema,
    screen::Screen,
};
use crate::{
    files::{
        Treatment,
        read::{Row, Table},
    },
    proto::Queue,
};

pub struct Reader {
    pub table: Table,
    screen: Screen,
    pub converter: Converter,
    /// Of the rows to load and what they stand under, whatever the file's name or format.
    pub fingerprint: u64,
    pub rows: u64,
}

pub enum Reading {
    Item(Box<Entry>),
    /// The row with this number is no item.
    Skipped(u64),
    Refused(Vec<Problem>),
}

impl Reader {
    /// Goes through the file, to see how it is written.
    pub fn open(name: &str, content: impl Read, queue: &Queue, options: &Options) -> Result<Self> {
        let schema = Schema::of(queue)?;
        let keys = schema.keys();
        let is_known = |name: &str| {
            Field::named(name).is_some()
                || options.choices.iter().any(|it| it.names(name))
                || keys.iter().any(|key| mapping::same(key, name))
        };
        let mut table = Table::open(name, content, &options.layout, &is_known)?;
        ensure!(
            options.layout.encoding.is_some()
                || !table.header.values().any(|it| it.contains(char::REPLACEMENT_CHARACTER)),
            "a character is damaged in the header; correct it, or name the file's --encoding"
        );
        let columns = mapping::map(&table.header, &options.choices, &schema)?;
        let mut screen = Screen::new(&table, &columns, options);
        let mut converter = Converter::new(&table, columns, options);

        // A total is told by the rows below it, so leaving totals out takes a pass of its own.
        let looks_ahead = options.total_rows == Some(Treatment::Skip);
        if looks_ahead {
            table.visit(|row| {
                screen.learn(row);
                ControlFlow::Continue(())
            })?;
        }
        let (mut hasher, mut rows) = (hash_of_headings(&table), 0);
        table.visit(|row| {
            if !looks_ahead {
                screen.learn(row);
            }
            if screen.is_wanted(row) != Ok(false) {
                hash(&mut hasher, row);
                converter.learn(row);
            }
            rows += 1;
            ControlFlow::Continue(())
        })?;
        ensure!(rows > 0, "the file has no rows of data");
        Ok(Self { table, screen, converter, fingerprint: hasher.digest(), rows })
    }

    /// Gives a reading of each row, and what converted it.
    pub fn read(
        &mut self,
        mut take: impl FnMut(Reading, &Converter) -> ControlFlow<()>,
    ) -> Result<()> {
        let (screen, converter) = (&self.screen, &self.converter);
        let read = |row: &Row| match screen.is_item(row) {
            Ok(true) => {
                converter.convert(row).map(Box::new).map_or_else(Reading::Refused, Reading::Item)
            }
            Ok(false) => Reading::Skipped(row.number),
            Err(why) => Reading::Refused(vec![Problem::new(row.number, None, why)]),
        };
        self.table.visit(|row| take(read(row), converter))
    }
}

/// The same rows under "Rent for March" and "Rent for April" are different work.
fn hash_of_headings(table: &Table) -> Xxh3 {
    let mut hasher = Xxh3::new();
    let titles = table.titles.iter().flat_map(Row::values).filter(|it| !it.starts_with("sep="));
    for text in table.sheet.as_deref().into_iter().chain(titles) {
        hasher.update(text.as_bytes());
        hasher.update(&[0xFD]);
    }
    hash(&mut hasher, &table.header);
    hasher
}

/// Changing this makes every file that was loaded before look new.
fn hash(hasher: &mut Xxh3, row: &Row) {
    let length = row.cells.iter().rposition(|it| !it.text.is_empty()).map_or(0, |last| last + 1);
    for cell in &row.cells[..length] {
        hasher.update(cell.text.as_bytes());
        // Neither byte occurs in UTF-8.
        hasher.update(&[0xFE]);
    }
    hasher.update(&[0xFF]);
}
