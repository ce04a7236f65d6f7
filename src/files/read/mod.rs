//! A file of any format as a header and rows of cells.

mod column_names;
mod delimited;
mod header;
mod json_lines;
mod text;
mod units;
mod workbook;
mod workbook_cells;
mod workbook_parts;

use std::{
    fs::File,
    io::{self, Read, Seek},
    ops::ControlFlow,
    path::Path,
};

use anyhow::{Result, bail};
use encoding_rs::Encoding;

use self::{
    delimited::Delimited, header::Top, json_lines::JsonLines, text::Text, workbook::Workbook,
};

/// Far above any row that makes an item. It keeps a file with no line ends out of memory.
const MAX_ROW_BYTES: usize = 8 << 20;
/// As in Excel.
const MAX_COLUMNS: usize = 16_384;

/// What is found out from the file unless it is given.
#[derive(Clone, Default)]
pub struct Layout {
    pub encoding: Option<&'static Encoding>,
    pub delimiter: Option<u8>,
    pub sheet: Option<String>,
    /// 0 if the file has no header.
    pub header_row: Option<u64>,
    pub units_row: Option<Treatment>,
    pub hidden_rows: Option<Treatment>,
}

/// What to do with rows that may or may not be items.
#[derive(Clone, Copy, PartialEq)]
pub enum Treatment {
    Skip,
    Keep,
}

#[derive(Clone, Default)]
pub struct Row {
    /// As a spreadsheet shows it.
    pub number: u64,
    pub cells: Vec<Cell>,
    pub hidden: bool,
}

#[derive(Clone, Default)]
pub struct Cell {
    pub text: String,
    pub kind: Kind,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Kind {
    #[default]
    Text,
    /// A workbook's number, whose decimal mark is known to be a point.
    Number,
    /// A workbook's date, written as ISO 8601.
    Date,
    /// Any JSON value but a string.
    Json,
    /// A key that this line of JSON lacks.
    Absent,
    /// The text says what is wrong with the cell.
    Fault,
}

impl Cell {
    fn new(kind: Kind, text: impl Into<String>) -> Self {
        Self { text: text.into(), kind }
    }

    /// Without the spaces around it, and empty for JSON's null.
    pub fn value(&self) -> &str {
        let bytes = self.text.as_bytes();
        if self.kind == Kind::Json && self.text == "null" {
            ""
        } else if [bytes.first(), bytes.last()].iter().flatten().all(|it| it.is_ascii_graphic()) {
            // The usual case, and far quicker than looking for Unicode's spaces.
            &self.text
        } else {
            self.text.trim()
        }
    }
}

impl Row {
    /// The values that are not empty.
    pub fn values(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(Cell::value).filter(|value| !value.is_empty())
    }

    pub fn cell(&self, index: usize) -> &Cell {
        static EMPTY: Cell = Cell { text: String::new(), kind: Kind::Text };
        self.cells.get(index).unwrap_or(&EMPTY)
    }
}

/// Is lent each row, so that a million rows can share one's memory.
type Visitor<'a> = &'a mut dyn FnMut(&Row) -> ControlFlow<()>;

/// Whether a text is a column name that the reader knows, which is the best sign of a header.
type IsKnown<'a> = &'a dyn Fn(&str) -> bool;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Delimited,
    Workbook,
    JsonLines,
}

trait Source: Send {
    /// From the first, each time.
    fn visit(&mut self, visitor: Visitor) -> Result<()>;
}

pub struct Table {
    source: Box<dyn Source>,
    pub format: Format,
    /// For people, such as "CSV with semicolons, UTF-8".
    pub description: String,
    pub header: Row,
    /// The rows above the header that are not empty.
    pub titles: Vec<Row>,
    /// The number of the row below the header, if that seems to give the columns' units.
    pub units_row: Option<u64>,
    /// Its name, where the workbook has several.
    pub sheet: Option<String>,
}

impl Table {
    /// Works on a copy, so every pass sees the same rows, whatever happens to the file meanwhile.
    pub fn open(
        name: &str,
        mut content: impl Read,
        layout: &Layout,
        known: IsKnown,
    ) -> Result<Self> {
        let mut start = Vec::new();
        content.by_ref().take(4).read_to_end(&mut start)?;
        let content = start.as_slice().chain(content);
        if start == b"\xD0\xCF\x11\xE0" {
            bail!("this is an old .xls workbook, or one with a password; save it as plain .xlsx");
        }
        if start == b"PK\x03\x04" {
            let book = Workbook::open(content, layout.sheet.as_deref())?;
            let (description, merged) = (book.describe(), book.last_merged_cell());
            let sheet = book.sheet_among_several();
            let table = Self::under_header(book, Format::Workbook, description, layout, known)?;
            if let Some(place) = merged.filter(|place| place.row > table.header.number) {
                bail!("{place}: the cell is merged over several rows; give each row its own value");
            }
            return Ok(Self { sheet, ..table });
        }

        let text = Text::open(content, layout.encoding)?;
        let extension = Path::new(name).extension().unwrap_or_default().to_ascii_lowercase();
        if ["jsonl", "ndjson", "json"].iter().any(|it| extension == *it)
            || text.sample.trim_start().starts_with('{')
        {
            let description = format!("JSON Lines, {}", text.description);
            let lines = JsonLines::open(text)?;
            let (header, format) = (lines.header(), Format::JsonLines);
            return Ok(Self {
                source: Box::new(lines),
                format,
                description,
                header,
                titles: vec![],
                units_row: None,
                sheet: None,
            });
        }
        let file = Delimited::open(&text, layout.delimiter, known)?;
        let description = format!("{}, {}", file.describe(), text.description);
        Self::under_header(file, Format::Delimited, description, layout, known)
    }

    fn under_header(
        mut source: impl Source + 'static,
        format: Format,
        description: String,
        layout: &Layout,
        known: IsKnown,
    ) -> Result<Self> {
        let Top { titles, header, below } = header::find(&mut source, layout.header_row, known)?;
        let units_row = units::find(&below).filter(|_| header.number > 0);
        let source = Box::new(source);
        Ok(Self { source, format, description, header, titles, units_row, sheet: None })
    }

    /// Goes through the rows below the header, less the empty ones.
    pub fn visit(&mut self, mut visitor: impl FnMut(&Row) -> ControlFlow<()>) -> Result<()> {
        let (header, is_json) = (self.header.number, self.format == Format::JsonLines);
        self.source.visit(&mut |row| {
            let holds_data = row.number > header && (is_json || row.values().next().is_some());
            if holds_data { visitor(row) } else { ControlFlow::Continue(()) }
        })
    }
}

/// A number or a date.
fn is_figure(text: &str) -> bool {
    text.contains(char::is_numeric) && !text.contains(char::is_alphabetic)
}

/// Whether most of the values that these rows have in a column are of a kind.
fn mostly<'a>(
    rows: impl IntoIterator<Item = &'a Row>,
    column: usize,
    is_of_kind: impl Fn(&str) -> bool,
) -> bool {
    let values = rows.into_iter().map(|row| row.cell(column).value()).filter(|it| !it.is_empty());
    values.map(|value| if is_of_kind(value) { 1 } else { -1 }).sum::<i32>() > 0
}

fn rewound(mut file: &File) -> io::Result<&File> {
    file.rewind()?;
    Ok(file)
}
