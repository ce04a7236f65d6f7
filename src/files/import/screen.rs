//! Which rows are items.

use super::{Options, mapping::Column, numbers::is_amount};
use crate::files::{
    Treatment,
    currency::is_currency,
    read::{Format, Row, Table},
};

const TOTAL_WORDS: &[&str] = &[
    "total",
    "totals",
    "subtotal",
    "sub-total",
    "sub total",
    "grand total",
    "sum",
    "summe",
    "gesamt",
    "gesamtsumme",
    "somme",
    "summa",
    "totaal",
    "totale",
    "totalt",
    "ergebnis",
    "gesamtergebnis",
    "teilergebnis",
    "zwischensumme",
    "gesamtbetrag",
    "insgesamt",
    "sous-total",
    "total général",
    "total general",
    "eindtotaal",
    "subtotaal",
    "totalsumma",
    "delsumma",
    "i alt",
    "yhteensä",
    "razem",
    "celkem",
    "итого",
    "合計",
    "合计",
];

pub struct Screen {
    format: Format,
    header: Vec<String>,
    /// For each place in a row, whether a column takes it.
    is_mapped: Vec<bool>,
    hidden_rows: Option<Treatment>,
    total_rows: Option<Treatment>,
    /// The row that seems to give units, and what to do with it.
    units_row: (Option<u64>, Option<Treatment>),
    allow_short_rows: bool,
    fewest_cells: usize,
    first_column: usize,
    last_row: u64,
    /// Where a total would stand: the last row with a value past the first column, and the row
    /// above the last empty one.
    ends: [u64; 2],
    /// Where the rows begin that are set apart at the end and have one value each.
    footer: Option<u64>,
}

impl Screen {
    pub fn new(table: &Table, columns: &[Column], options: &Options) -> Self {
        let mut is_mapped = vec![false; columns.last().map_or(0, |it| it.index + 1)];
        for column in columns {
            is_mapped[column.index] = true;
        }
        Self {
            format: table.format,
            header: table.header.cells.iter().map(|it| it.value().to_owned()).collect(),
            is_mapped,
            hidden_rows: options.layout.hidden_rows,
            total_rows: options.total_rows,
            units_row: (table.units_row, options.layout.units_row),
            allow_short_rows: options.allow_short_rows,
            fewest_cells: usize::MAX,
            first_column: columns.first().map_or(0, |it| it.index),
            ends: [0; 2],
            last_row: table.header.number,
            footer: None,
        }
    }

    /// A total is told only once every row is learnt.
    pub fn learn(&mut self, row: &Row) {
        self.fewest_cells = self.fewest_cells.min(row.cells.len());
        if self.is_mapped.len() == 1 || row.values().nth(1).is_some() {
            self.footer = None;
        } else if row.number > self.last_row + 1 {
            self.footer.get_or_insert(row.number);
        }
        if row.cells.iter().skip(self.first_column + 1).any(|it| !it.value().is_empty()) {
            self.ends[0] = row.number;
        }
        if row.number > self.last_row + 1 {
            self.ends[1] = self.last_row;
        }
        self.last_row = row.number;
    }

    pub fn is_item(&self, row: &Row) -> Result<bool, String> {
        if self.is_wanted(row)? { self.check_shape(row).map(|()| true) } else { Ok(false) }
    }

    /// Whether the row is meant to be loaded, sound or not.
    pub fn is_wanted(&self, row: &Row) -> Result<bool, String> {
        if self.format == Format::JsonLines {
            return Ok(true);
        }
        if let (Some(number), treatment) = self.units_row
            && number == row.number
            && !keeps(treatment, "looks like the columns' units, not an item", "--units-row")?
        {
            return Ok(false);
        }
        let doubt = "looks like a total or a footnote";
        Ok((!row.hidden || keeps(self.hidden_rows, "is hidden", "--hidden-rows")?)
            && !self.repeats_header(row)
            && (!self.is_total(row) || keeps(self.total_rows, doubt, "--total-rows")?))
    }

    /// As where files were joined, or pages printed.
    fn repeats_header(&self, row: &Row) -> bool {
        let value = |index| row.cell(index).value().trim_start_matches('\u{feff}');
        self.header.iter().enumerate().all(|(index, name)| value(index) == name)
            && self.header.iter().any(|name| !name.is_empty())
    }

    fn is_total(&self, row: &Row) -> bool {
        let label = row.values().next().unwrap_or_default();
        let only_sums_from =
            |start| row.values().skip(start).all(|it| is_amount(it) || is_currency(it));
        let is_bare_sum = || {
            row.cell(self.first_column).value().is_empty()
                && row.values().any(is_amount)
                && only_sums_from(0)
        };
        let has_late_label = || {
            let place = row.values().position(is_total_word);
            place.is_some_and(|it| row.values().skip(it).any(is_amount) && only_sums_from(it + 1))
        };
        is_total_word(label)
            // "Total March" is a total; a row that says more may be an invoice from Total Energies.
            || label.contains(' ') && label.split(' ').any(is_total_word) && only_sums_from(1)
            || self.ends.contains(&row.number) && (is_bare_sum() || has_late_label())
            || self.footer.is_some_and(|start| row.number >= start)
    }

    fn check_shape(&self, row: &Row) -> Result<(), String> {
        let (cells, named) = (row.cells.len(), self.header.len());
        let is_unmapped = |index: &usize| {
            self.is_mapped.get(*index) != Some(&true) && !row.cell(*index).value().is_empty()
        };
        let stray = (0..cells).find(is_unmapped);
        if self.format == Format::Delimited {
            // Even an empty cell too many shows a shift, unless every row ends with one.
            if cells > named.max(self.fewest_cells) || stray.is_some_and(|index| index >= named) {
                return Err(format!(
                    "it has {cells} cells and the header has {named}; put quotes around a value \
                     that holds the delimiter, or name the right --delimiter or --header-row"
                ));
            }
            if cells < self.is_mapped.len() && !self.allow_short_rows {
                return Err(format!(
                    "it has only {cells} of the header's {named} cells; \
                     if the rest are meant to be empty, give --allow-short-rows"
                ));
            }
        }
        match stray.map(|index| index + 1) {
            None => Ok(()),
            Some(place) => Err(format!(
                "column #{place} has a value but no name; give --map '#{place}=data:KEY', \
                 --map '#{place}=ignore', or the right --header-row"
            )),
        }
    }
}

fn is_total_word(text: &str) -> bool {
    let text = text.trim_end_matches([':', ' ']);
    // The lengths rule out most at once, and these words are as long in capitals.
    let mut words = TOTAL_WORDS.iter().filter(|word| word.len() == text.len());
    if text.is_ascii() {
        words.any(|word| word.eq_ignore_ascii_case(text))
    } else {
        words.any(|word| unicase::eq(*word, text))
    }
}

fn keeps(treatment: Option<Treatment>, doubt: &str, flag: &str) -> Result<bool, String> {
    let treatment = treatment.ok_or_else(|| format!("it {doubt}; give {flag} skip or {flag} keep"));
    Ok(treatment? == Treatment::Keep)
}
