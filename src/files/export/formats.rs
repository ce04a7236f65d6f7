//! Rows as a file.

use std::{
    borrow::Cow,
    fs::File,
    io::{BufWriter, Write},
    path::Path,
};

use anyhow::{Result, bail, ensure};
use rust_xlsxwriter::Workbook;
use serde::Serializer;

use super::columns::{NAMES, Row};
use crate::files::BUFFER_BYTES;

/// Excel's limits, less the header's row.
const MAX_SHEET_ROWS: u32 = 1_048_575;
const MAX_CELL_UNITS: usize = 32_767;
const COLUMN_WIDTH: u8 = 20;
const FORMULA_SIGNS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
/// Where its list separator is not a comma, Excel overlooks our quotes and begins a cell at these.
const CELL_BREAKS: [char; 4] = [';', '\t', '\r', '\n'];

#[derive(Clone, Copy)]
pub enum Format {
    Csv,
    Xlsx,
    JsonLines,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("csv") => Ok(Self::Csv),
            Some("xlsx") => Ok(Self::Xlsx),
            Some("jsonl" | "ndjson") => Ok(Self::JsonLines),
            _ => bail!("the file's name must end in .csv, .xlsx or .jsonl"),
        }
    }

    pub(super) fn write(self, rows: impl Iterator<Item = Row>, file: File) -> Result<()> {
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, file);
        match self {
            Self::Csv => csv(rows, &mut out)?,
            Self::Xlsx => xlsx(rows, &mut out)?,
            Self::JsonLines => json_lines(rows, &mut out)?,
        }
        Ok(out.flush()?)
    }
}

fn csv(rows: impl Iterator<Item = Row>, out: &mut impl Write) -> Result<()> {
    // Without the mark, Excel takes the file for Windows-1252.
    out.write_all("\u{feff}".as_bytes())?;
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(NAMES)?;
    let mut record = csv::ByteRecord::new();
    for row in rows {
        record.clear();
        row.iter().for_each(|text| record.push_field(defused(text).as_bytes()));
        writer.write_byte_record(&record)?;
    }
    Ok(writer.flush()?)
}

/// With an apostrophe wherever a formula could begin.
fn defused(text: &str) -> Cow<'_, str> {
    let text: Cow<str> = if is_formula(text) { format!("'{text}").into() } else { text.into() };
    // With no early end, many bytes are compared at once.
    if !text.bytes().fold(false, |found, byte| found | (byte == b';') | (byte <= b'\r')) {
        return text;
    }
    let mut parts = text.split_inclusive(CELL_BREAKS);
    let mut safe = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        if part.trim_start_matches('"').trim_start().starts_with(FORMULA_SIGNS) {
            safe.push('\'');
        }
        safe.push_str(part);
    }
    safe.into()
}

fn is_formula(text: &str) -> bool {
    let is_negative_number = || {
        let digits = text.strip_prefix('-').unwrap_or(text);
        digits.starts_with(|it: char| it.is_ascii_digit()) && digits.parse::<f64>().is_ok()
    };
    text.starts_with(['\t', '\r'])
        || text.trim_start().starts_with(FORMULA_SIGNS) && !is_negative_number()
}

fn xlsx(rows: impl Iterator<Item = Row>, out: &mut BufWriter<File>) -> Result<()> {
    let mut book = Workbook::new();
    let sheet = book.add_worksheet_with_constant_memory()?;
    sheet.set_name("Items")?.set_freeze_panes(1, 0)?;
    sheet.set_column_range_width(0, NAMES.len() as u16 - 1, COLUMN_WIDTH)?;
    sheet.write_row_with_format(0, 0, NAMES, &rust_xlsxwriter::Format::new().set_bold())?;
    for (row, number) in rows.zip(1..) {
        ensure!(
            number <= MAX_SHEET_ROWS,
            "a sheet holds {MAX_SHEET_ROWS} items; export to .csv or .jsonl, or add a filter"
        );
        for (column, text) in row.iter().enumerate().filter(|(_, text)| !text.is_empty()) {
            ensure!(
                text.encode_utf16().count() <= MAX_CELL_UNITS,
                "the {} of item {} is longer than the {MAX_CELL_UNITS} characters that a cell \
                 holds; export to .csv or .jsonl",
                NAMES[column],
                row[0]
            );
            sheet.write_string(number, column as u16, text)?;
        }
    }
    Ok(book.save_to_writer(out)?)
}

fn json_lines(rows: impl Iterator<Item = Row>, out: &mut impl Write) -> Result<()> {
    for row in rows {
        serde_json::Serializer::new(&mut *out).collect_map(NAMES.iter().zip(row))?;
        out.write_all(b"\n")?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::iter;

    use super::*;

    #[test]
    fn a_sheet_takes_as_many_items_as_excel_has_rows_for() {
        let write = |count: u32| {
            // Empty cells are not written, which keeps a million rows quick.
            let rows = iter::repeat_with(Row::default).take(count as usize - 1);
            let last = NAMES.map(String::from);
            Format::Xlsx.write(rows.chain([last]), tempfile::tempfile().unwrap())
        };
        write(1_048_575).unwrap();
        assert!(write(1_048_576).unwrap_err().to_string().contains("a sheet holds 1048575 items"));
    }
}
