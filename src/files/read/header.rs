//! Which row names the columns.

use std::ops::ControlFlow;

use anyhow::{Context, Result, bail, ensure};

use super::{Cell, IsKnown, Row, Source, column_names, is_figure};
use crate::client::named_priority;

const SAMPLE_ROWS: usize = 30;
/// Above a table of one column, where a title is as wide as an item.
const MOST_TITLES: usize = 3;
const LAST_HEADER_ROW: u64 = 1000;
const REMEDY: &str = "If the file has no header, add one, or give --header-row 0 and a --map \
                      for each column, such as '#1=reference' or '#2=data:KEY'";

/// How a table begins, less its empty rows.
pub struct Top {
    pub titles: Vec<Row>,
    pub header: Row,
    pub below: Vec<Row>,
}

pub fn find(source: &mut dyn Source, given: Option<u64>, known: IsKnown) -> Result<Top> {
    let last_title = given.unwrap_or(0);
    ensure!(last_title <= LAST_HEADER_ROW, "--header-row must be at most {LAST_HEADER_ROW}");
    let mut rows = Vec::new();
    source.visit(&mut |row| {
        rows.extend((width(row) > 0).then(|| row.clone()));
        let is_enough =
            rows.iter().nth_back(SAMPLE_ROWS - 1).is_some_and(|it| it.number > last_title);
        if is_enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    ensure!(!rows.is_empty(), "the file is empty");
    let index = match given {
        Some(0) => {
            let cells = vec![Cell::default(); rows[0].cells.len()];
            rows.insert(0, Row { cells, ..Row::default() });
            0
        }
        Some(number) => (rows.iter().position(|row| row.number == number))
            .with_context(|| format!("--header-row: row {number} is empty"))?,
        None => detect(&rows, known)?,
    };
    let below = rows.split_off(index + 1);
    Ok(Top { header: rows.remove(index), titles: rows, below })
}

fn detect(rows: &[Row], known: IsKnown) -> Result<usize> {
    let named = by_name(rows, known).or_else(|| under_title(rows, known));
    let index = named.unwrap_or_else(|| by_shape(rows));
    let (header, number) = (&rows[index], rows[index].number);
    // Joined files repeat their header, each perhaps with a byte-order mark.
    let is_repeat =
        |row: &Row| row.values().map(|it| it.trim_start_matches('\u{feff}')).eq(header.values());
    let below: Vec<_> = rows[index + 1..].iter().filter(|row| !is_repeat(row)).collect();

    ensure!(
        !(named.is_none() && (header.values().any(is_figure) || recurs(header, &below))
            || below.first().is_some_and(|next| is_written_like(header, next))),
        "row {number} looks like data and not like column names. Name the header's row with \
         --header-row. {REMEDY}"
    );
    ensure!(
        named.is_some() || !is_caption(header),
        "row {number} looks like a title and not like column names; \
         name the header's row with --header-row"
    );
    let rival = table_above(&rows[..index], header, &below)
        .or_else(|| header_below(&rows[index..], known).filter(|row| !is_repeat(row)))
        .or_else(|| header_of_list(header, &below, known).filter(|_| named.is_none()));
    if let Some(rival) = rival {
        bail!(
            "the table may begin at row {} or at row {}; name the header's row with --header-row",
            number.min(rival.number),
            number.max(rival.number)
        );
    }
    ensure!(
        named.is_some() || below.is_empty() || column_names::are_evident(header, &below),
        "nothing tells whether row {number} names the columns or is the first item. \
         If it names them, give --header-row {number}. {REMEDY}"
    );
    Ok(index)
}

/// A row of data may hold such a name too, but is then seldom wider than the header above it.
fn by_name(rows: &[Row], known: IsKnown) -> Option<usize> {
    rows.iter().enumerate().position(|(index, row)| {
        row.values().any(known)
            && rows[..index].iter().all(|above| width(above) < width(row) || is_title(above))
    })
}

/// In a table of one column: the first usual name, if an empty row sets the titles apart from it.
fn under_title(rows: &[Row], known: IsKnown) -> Option<usize> {
    let index = rows.iter().take(MOST_TITLES + 1).position(|row| has_name(row, known))?;
    let is_apart = rows[index].number > rows[index.checked_sub(1)?].number + 1;
    (is_apart && rows[index..].iter().all(|row| width(row) == 1)).then_some(index)
}

/// In a table of one column, the supposed header may be a title, and one of the next rows the header.
fn header_of_list<'a>(header: &Row, below: &[&'a Row], known: IsKnown) -> Option<&'a Row> {
    let is_list = width(header) == 1 && below.iter().all(|row| width(row) == 1);
    let is_code =
        |row: &Row| row.values().any(|it| it.contains(|it: char| it.is_numeric() || it == '@'));
    let first = below.iter().enumerate().take(MOST_TITLES).find(|(index, row)| {
        let rest = &below[index + 1..];
        has_name(row, known) && !rest.is_empty()
            || !is_code(row) && rest.len() > 1 && rest.iter().all(|row| is_code(row))
    });
    first.map(|(_, row)| *row).filter(|_| is_list)
}

/// A title fills at most half the table's width.
fn by_shape(rows: &[Row]) -> usize {
    let widths = sorted_widths(rows);
    // The widest row may be one that a stray delimiter has split.
    let full = widths[widths.len().saturating_sub(2)];
    rows.iter().position(|row| width(row) * 2 > full && !names_delimiter(row)).unwrap_or(0)
}

/// A supposed title that is as full as the usual row, or fairly full and joined to the header.
fn table_above<'a>(above: &'a [Row], header: &Row, below: &[&Row]) -> Option<&'a Row> {
    let widths = sorted_widths(below.iter().copied());
    let usual = *widths.get(widths.len() / 2)?;
    let found = above.iter().enumerate().find(|(index, row)| {
        let is_joined = header.number - row.number == (above.len() - index) as u64;
        let is_full = width(row) >= usual || is_joined && width(row) * 2 > width(header);
        is_full && width(row) > 1 && !is_caption(row)
    });
    found.map(|(_, row)| row)
}

/// The row after the first empty one, if it has a known name, or a name over a column of figures.
fn header_below<'a>(table: &'a [Row], known: IsKnown) -> Option<&'a Row> {
    let gap = table.windows(2).position(|pair| pair[1].number > pair[0].number + 1)?;
    let (row, rest) = table[gap + 1..].split_first()?;
    let heads_figures = |column| {
        !row.cell(column).value().is_empty()
            && rest.iter().all(|below| is_figure(below.cell(column).value()))
    };
    let is_header = !rest.is_empty()
        && width(row) >= width(&table[0])
        && !row.values().any(is_figure)
        && (row.values().any(known) || (0..row.cells.len()).any(heads_figures));
    is_header.then_some(row)
}

/// Whether one of its values comes again in the same column, as a name would not.
fn recurs(row: &Row, below: &[&Row]) -> bool {
    let mut values = row.cells.iter().map(Cell::value).enumerate();
    values.any(|(column, value)| {
        !value.is_empty() && below.iter().any(|other| other.cell(column).value() == value)
    })
}

/// Whether a column has two codes such as INV-1 and INV-2, two addresses or two priorities.
fn is_written_like(row: &Row, next: &Row) -> bool {
    let letters = |text: &str| text.replace(char::is_numeric, "");
    row.cells.iter().zip(&next.cells).any(|(one, other)| {
        let both = [one.value(), other.value()];
        both.iter().all(|it| it.contains(char::is_numeric))
            && letters(both[0]) == letters(both[1])
            && !is_figure(both[0])
            || both.iter().all(|it| it.contains('@') && it.contains('.'))
            || both.iter().all(|it| named_priority(it).is_some())
    })
}

fn has_name(row: &Row, known: IsKnown) -> bool {
    row.values().any(|value| known(value) || column_names::is_usual(value))
}

fn is_title(row: &Row) -> bool {
    is_caption(row) || names_delimiter(row)
}

fn names_delimiter(row: &Row) -> bool {
    row.number == 1 && row.values().eq(["sep="])
}

/// Such as `Company:,Acme Ltd`.
fn is_caption(row: &Row) -> bool {
    row.values().enumerate().all(|(index, value)| value.ends_with(':') == (index % 2 == 0))
        && width(row) > 1
}

fn width(row: &Row) -> usize {
    row.values().count()
}

fn sorted_widths<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Vec<usize> {
    let mut widths: Vec<_> = rows.into_iter().map(width).collect();
    widths.sort_unstable();
    widths
}
