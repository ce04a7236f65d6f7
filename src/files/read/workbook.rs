//! One sheet of an XLSX workbook.

use std::{
    fmt,
    io::{Cursor, Read},
};

use anyhow::{Context, Result, bail, ensure};
use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use chrono::NaiveTime;
use rust_xlsxwriter::utility::column_number_to_name;
use zip::ZipArchive;

use super::{
    Cell, Kind, MAX_COLUMNS, Row, Source, Visitor,
    workbook_parts::{Extras, Packed, extras},
};

/// Unpacked. A workbook's texts are held in memory.
const MAX_BYTES: u64 = 100 << 20;
/// A spreadsheet keeps 15 digits of a number, and turns the rest to zeros.
const EXACT_BELOW: f64 = 1e15;

type Book = Xlsx<Packed>;

pub struct Workbook {
    book: Book,
    sheet: String,
    is_one_of_several: bool,
    extras: Extras,
    merged: Option<Place>,
}

#[derive(Clone, Copy)]
pub struct Place {
    pub row: u64,
    column: u16,
}

impl From<(u32, u32)> for Place {
    fn from((row, column): (u32, u32)) -> Self {
        Self { row: u64::from(row) + 1, column: column as u16 }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "row {}, column {}", self.row, column_number_to_name(self.column))
    }
}

impl Workbook {
    pub fn open(content: impl Read, sheet: Option<&str>) -> Result<Self> {
        const UNREADABLE: &str =
            "this is not a whole .xlsx workbook; save it again as .xlsx or CSV";
        let too_large =
            || format!("a workbook may be {} MiB unpacked; save it as CSV", MAX_BYTES >> 20);
        let mut bytes = Vec::new();
        let packed_size = content.take(MAX_BYTES).read_to_end(&mut bytes)? as u64;
        ensure!(packed_size < MAX_BYTES, too_large());
        let packed = Cursor::new(bytes.into());
        let mut archive = ZipArchive::new(Packed::clone(&packed)).context(UNREADABLE)?;
        let mut size = 0_u64;
        for index in 0..archive.len() {
            size = size.saturating_add(archive.by_index_raw(index)?.size());
        }
        ensure!(size <= MAX_BYTES, too_large());

        let mut book = Xlsx::new(packed).context(UNREADABLE)?;
        let filled = filled_sheets(&mut book)?;
        let index = choose_sheet(&book.sheet_names(), &filled, sheet)?;
        let is_one_of_several = filled != [index];
        let sheet = book.sheet_names().swap_remove(index);
        let merges = book.merge_cells_by_sheet_name(&sheet)?;
        let merged = merges.iter().filter(|it| it.start.0 < it.end.0).map(|it| it.start).max();
        let extras = extras(&mut archive, index)?;
        let mut workbook =
            Self { book, sheet, is_one_of_several, extras, merged: merged.map(Place::from) };
        workbook.check_formulas()?;
        Ok(workbook)
    }

    pub fn describe(&self) -> String {
        format!("XLSX, sheet {:?}", self.sheet)
    }

    pub fn sheet_among_several(&self) -> Option<String> {
        self.is_one_of_several.then(|| self.sheet.clone())
    }

    /// The lowest cell that spans several rows. All but the first of them would read as empty.
    pub fn last_merged_cell(&self) -> Option<Place> {
        self.merged
    }

    /// A formula is read as its saved result. Programs that write workbooks save none, or a 0.
    fn check_formulas(&mut self) -> Result<()> {
        let mut cells = self.book.worksheet_cells_reader(&self.sheet)?;
        while let Some(cell) = cells.next_cell_with_formula_metadata()? {
            let is_blank = cell.value == DataRef::Empty
                || self.extras.uncalculated && cell.value == DataRef::Float(0.0);
            ensure!(
                cell.formula.is_none() || !is_blank,
                "{}: the formula has no saved result; open the workbook, recalculate and save it",
                Place::from(cell.pos)
            );
        }
        Ok(())
    }
}

impl Source for Workbook {
    fn visit(&mut self, visitor: Visitor) -> Result<()> {
        let mut cells = self.book.worksheet_cells_reader(&self.sheet)?;
        let mut row = Row::default();
        while let Some((cell, style)) = cells.next_cell_with_style_id()? {
            if *cell.get_value() == DataRef::Empty {
                continue;
            }
            let (number, column) =
                (Place::from(cell.get_position()).row, cell.get_position().1 as usize);
            ensure!(column < MAX_COLUMNS, "row {number} has over {MAX_COLUMNS} columns");
            if number != row.number {
                if visitor(&row).is_break() {
                    return Ok(());
                }
                row.cells.clear();
                (row.number, row.hidden) = (number, self.extras.hidden_rows.contains(&number));
            }
            let format = cells.styles().get(style).and_then(|it| it.number_format.as_ref());
            row.cells.resize(row.cells.len().max(column + 1), Cell::default());
            row.cells[column] = read(cell.get_value(), format.map_or("", |it| &it.format_code));
        }
        let _ = visitor(&row);
        Ok(())
    }
}

fn choose_sheet(names: &[String], filled: &[usize], wanted: Option<&str>) -> Result<usize> {
    if let Some(wanted) = wanted {
        let found = names.iter().position(|name| unicase::eq(name.as_str(), wanted));
        return found.with_context(|| format!("--sheet: there is no {wanted:?}, only {names:?}"));
    }
    match filled {
        [] => bail!("the workbook is empty"),
        [index] => Ok(*index),
        _ => {
            let names: Vec<_> = filled.iter().map(|index| &names[*index]).collect();
            bail!("the workbook has several sheets, {names:?}; choose one with --sheet")
        }
    }
}

fn filled_sheets(book: &mut Book) -> Result<Vec<usize>> {
    let mut filled = Vec::new();
    for (index, sheet) in book.sheets_metadata().to_vec().iter().enumerate() {
        let is_shown = sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible;
        if is_shown && has_values(book, &sheet.name)? {
            filled.push(index);
        }
    }
    Ok(filled)
}

fn has_values(book: &mut Book, sheet: &str) -> Result<bool> {
    let mut cells = book.worksheet_cells_reader(sheet)?;
    while let Some(cell) = cells.next_cell()? {
        if *cell.get_value() != DataRef::Empty {
            return Ok(true);
        }
    }
    Ok(false)
}

fn read(value: &DataRef, format: &str) -> Cell {
    let text = |text: &str| Cell::new(Kind::Text, text);
    match value {
        DataRef::Empty => text(""),
        DataRef::SharedString(it) => text(it),
        DataRef::String(it) | DataRef::DateTimeIso(it) | DataRef::DurationIso(it) => text(it),
        DataRef::Bool(it) => text(if *it { "TRUE" } else { "FALSE" }),
        DataRef::Int(it) => number(*it as f64, format),
        DataRef::Float(it) => number(*it, format),
        DataRef::DateTime(it) => match date(it, format) {
            Some(date) => Cell::new(Kind::Date, date),
            None => Cell::new(Kind::Fault, "the cell's date is out of range"),
        },
        DataRef::Error(it) => Cell::new(Kind::Fault, format!("the cell shows the error {it}")),
    }
}

fn number(value: f64, format: &str) -> Cell {
    if value.abs() >= EXACT_BELOW {
        let fault = "a spreadsheet keeps only 15 digits of a number; enter this one as text";
        return Cell::new(Kind::Fault, fault);
    }
    // Rounded to those digits, as the sheet shows it: 0.1 + 0.2 is saved as 0.30000000000000004.
    let value = format!("{value:.14e}").parse().unwrap_or(value);
    Cell::new(Kind::Number, as_code(value, format).unwrap_or_else(|| value.to_string()))
}

/// A format of zeros and literals, such as `00000\-0000` or `"INV-"0000`, is how sheets keep a
/// postcode or an account whole.
fn as_code(value: f64, format: &str) -> Option<String> {
    // What stands before each digit, and after the last.
    let mut literals = vec![String::new()];
    let mut signs = format.chars();
    while let Some(sign) = signs.next() {
        let literal = literals.last_mut()?;
        match sign {
            '0' => literals.push(String::new()),
            '\\' => literal.extend(signs.next()),
            '"' => literal.extend(signs.by_ref().take_while(|it| *it != '"')),
            '-' | ' ' | '(' | ')' => literal.push(sign),
            ';' => break,
            _ => return None,
        }
    }
    let width = literals.len() - 1;
    // With a single zero, the literal is more likely a unit or a currency.
    let is_code = width > 1 || width == 1 && literals[0].ends_with('-');
    (is_code && value >= 0.0 && value.fract() == 0.0).then_some(())?;
    let digits = format!("{value:0width$}");
    let (surplus, digits) = digits.split_at(digits.len() - width);
    let rest = digits.chars().zip(&literals[1..]).map(|(digit, after)| format!("{digit}{after}"));
    Some(format!("{}{surplus}{}", literals[0], rest.collect::<String>()))
}

fn date(value: &ExcelDateTime, format: &str) -> Option<String> {
    if value.is_duration() || value.as_f64() < 1.0 {
        let seconds = u64::try_from(value.as_duration()?.num_seconds()).ok()?;
        return Some(format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60));
    }
    let time = value.as_datetime()?;
    let has_time = time.time() != NaiveTime::MIN || format.contains(':');
    Some(if has_time { time.to_string() } else { time.date().to_string() })
}
