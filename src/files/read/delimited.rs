//! CSV and TSV.

use std::{
    array,
    fs::File,
    io::{BufRead, BufWriter, Read, Write},
};

use anyhow::{Result, bail, ensure};
use csv::{Reader, ReaderBuilder, StringRecord};

use super::{Cell, IsKnown, MAX_COLUMNS, MAX_ROW_BYTES, Row, Source, Text, Visitor, rewound};
use crate::files::BUFFER_BYTES;

const DELIMITERS: [(u8, &str); 4] =
    [(b',', "commas"), (b'|', "bars"), (b';', "semicolons"), (b'\t', "tabs")];
const SAMPLE_ROWS: usize = 100;
const MAX_BYTES_REUSED: usize = 4096;

pub struct Delimited {
    /// In UTF-8, with sound quotes.
    file: File,
    delimiter: u8,
}

impl Delimited {
    pub fn open(text: &Text, delimiter: Option<u8>, known: IsKnown) -> Result<Self> {
        // Excel's own way to name the delimiter.
        let first_line = text.sample.lines().next().unwrap_or_default();
        let declared = first_line.strip_prefix("sep=").and_then(|rest| rest.bytes().next());
        let delimiter = delimiter.or(declared).map_or_else(|| detect(&text.sample, known), Ok)?;
        let file = tempfile::tempfile()?;
        copy_strictly(text.reader()?, delimiter, BufWriter::with_capacity(BUFFER_BYTES, &file))?;
        Ok(Self { file, delimiter })
    }

    pub fn describe(&self) -> String {
        match DELIMITERS.iter().find(|(delimiter, _)| *delimiter == self.delimiter) {
            Some((_, name)) => format!("CSV with {name}"),
            None => format!("CSV with {:?}", char::from(self.delimiter)),
        }
    }
}

impl Source for Delimited {
    fn visit(&mut self, visitor: Visitor) -> Result<()> {
        let mut reader = reader(rewound(&self.file)?, self.delimiter);
        let (mut record, mut row) = (StringRecord::new(), Row::default());
        while reader.read_record(&mut record)? {
            row.number += 1;
            row.cells.resize_with(record.len(), Cell::default);
            for (cell, text) in row.cells.iter_mut().zip(&record) {
                text.clone_into(&mut cell.text);
            }
            if visitor(&row).is_break() {
                break;
            }
            // Otherwise each cell would keep the room of its longest text.
            if record.as_slice().len() > MAX_BYTES_REUSED {
                row.cells.clear();
            }
        }
        Ok(())
    }
}

fn reader<R: Read>(text: R, delimiter: u8) -> Reader<R> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true);
    builder.buffer_capacity(BUFFER_BYTES).from_reader(text)
}

/// The delimiter that sets a known name apart, or else splits the most rows alike.
fn detect(sample: &str, known: IsKnown) -> Result<u8> {
    let score = |delimiter| {
        let rows = reader(sample.as_bytes(), delimiter).into_records().take(SAMPLE_ROWS);
        let split: Vec<_> = rows.flatten().filter(|row| row.len() > 1).collect();
        let as_wide = |width| split.iter().filter(|row| row.len() == width).count();
        let alike = split.iter().map(|row| as_wide(row.len())).max().unwrap_or_default();
        let is_default = split.is_empty() && delimiter == b',';
        (split.iter().flatten().any(known), split.len() + alike, is_default)
    };
    let mut ranked = DELIMITERS.map(|(delimiter, name)| (score(delimiter), delimiter, name));
    ranked.sort_unstable();
    let [.., (second, _, other), (best, delimiter, name)] = ranked;
    ensure!(best > second, "both {other} and {name} split the rows evenly; give --delimiter");
    Ok(delimiter)
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    RowStart,
    CellStart,
    Plain,
    Quoted,
    /// After a quote that either closes the cell or is the first of two.
    Quote,
    Closed,
}

/// The csv crate never refuses: after a stray quote it takes the next rows into the cell. It also
/// passes over empty lines, so they get a space here, which keeps the rows' numbers right.
fn copy_strictly(mut text: impl BufRead, delimiter: u8, mut copy: impl Write) -> Result<()> {
    use Place::*;
    let (mut place, mut previous) = (RowStart, 0);
    let (mut row, mut column, mut length) = (1_u64, 1, 0);
    let stray = |row, column| {
        format!(
            "row {row}, column {column}: a quote opens this cell and none closes it at its end. \
             Write a quote within a quoted cell twice, or name the right --delimiter"
        )
    };
    let is_mark: [bool; 256] =
        array::from_fn(|byte| [b'"', b'\r', b'\n', delimiter].contains(&(byte as u8)));
    while let bytes @ [_, ..] = text.fill_buf()? {
        let (mut read, mut copied) = (0, 0);
        while let Some(&byte) = bytes.get(read) {
            place = match (place, byte) {
                (Quoted, b'"') => Quote,
                (Quoted, _) | (RowStart | CellStart | Quote, b'"') => Quoted,
                (RowStart, b'\n') if previous == b'\r' => RowStart,
                (_, b'\r' | b'\n') => {
                    if place == RowStart {
                        copy.write_all(&bytes[copied..read])?;
                        copy.write_all(b" ")?;
                        copied = read;
                    }
                    (row, column, length) = (row + 1, 1, 0);
                    RowStart
                }
                _ if byte == delimiter => {
                    column += 1;
                    ensure!(column <= MAX_COLUMNS, "row {row} has over {MAX_COLUMNS} columns");
                    CellStart
                }
                (Quote | Closed, b' ') => Closed,
                (Quote | Closed, _) => bail!(stray(row, column)),
                _ => Plain,
            };
            let mut step = 1;
            if matches!(place, Plain | Quoted) {
                step +=
                    bytes[read + 1..].iter().take_while(|it| !is_mark[usize::from(**it)]).count();
            }
            (read, length, previous) = (read + step, length + step, byte);
            if length > MAX_ROW_BYTES {
                ensure!(place != Quoted, stray(row, column));
                bail!("row {row} is longer than {} MiB", MAX_ROW_BYTES >> 20);
            }
        }
        copy.write_all(&bytes[copied..])?;
        text.consume(read);
    }
    ensure!(place != Quoted, stray(row, column));
    Ok(copy.flush()?)
}
