//! One sheet of an XLSX workbook.

use std::{fmt, io::Read};

use anyhow::{Context, Result, bail, ensure};
use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};
use rust_xlsxwriter::utility::column_number_to_name;

use super::{
    Cell, MAX_COLUMNS, MAX_ROW_BYTES, Row, Source, Visitor,
    workbook_cells::read,
    workbook_parts::{Extras, Packed, UNREADABLE, extras, unpack},
};

/// A cell of a few bytes can stand for a long shared text, or for thousands of empty cells.
const MAX_SHEET_BYTES: u64 = 2 << 30;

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
        let (packed, mut archive) = unpack(content)?;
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
        let (mut row, mut row_bytes, mut sheet_bytes) = (Row::default(), 0, 0);
        while let Some((cell, style)) = cells.next_cell_with_style_id()? {
            if *cell.get_value() == DataRef::Empty {
                continue;
            }
            let place = Place::from(cell.get_position());
            let (number, column) = (place.row, cell.get_position().1 as usize);
            ensure!(column < MAX_COLUMNS, "row {number} has over {MAX_COLUMNS} columns");
            ensure!(
                (number, column) >= (row.number, row.cells.len()),
                "{place} is saved twice or out of order; save the workbook again"
            );
            if number > row.number {
                if visitor(&row).is_break() {
                    return Ok(());
                }
                sheet_bytes += (row_bytes + size_of_val(&row.cells[..])) as u64;
                ensure!(
                    sheet_bytes <= MAX_SHEET_BYTES,
                    "the sheet's cells, empty ones included, come to over {} GiB; split it",
                    MAX_SHEET_BYTES >> 30
                );
                row.cells.clear();
                (row.number, row_bytes) = (number, 0);
                row.hidden = self.extras.hidden_rows.contains(&number);
            }
            let format = cells.styles().get(style).and_then(|it| it.number_format.as_ref());
            row.cells.resize(column, Cell::default());
            row.cells.push(read(cell.get_value(), format.map_or("", |it| &it.format_code)));
            row_bytes += row.cell(column).text.len();
            ensure!(
                row_bytes <= MAX_ROW_BYTES,
                "row {number} is longer than {} MiB",
                MAX_ROW_BYTES >> 20
            );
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
