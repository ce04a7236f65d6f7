//! How a file is to be read, and what came of it. The console's fields have the flags' names.

use chrono_tz::Tz;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use encoding_rs::Encoding;

use super::values::time_zone;
use crate::files::{
    Layout, Treatment, Zone,
    import::{Choice, DateOrder, DecimalMark, Findings, Options, Plan, PriorityOne, Tally},
};

const TREATMENTS: &[(&str, Treatment)] = &[("skip", Treatment::Skip), ("keep", Treatment::Keep)];
const PRIORITIES: &[(&str, PriorityOne)] =
    &[("high", PriorityOne::High), ("low", PriorityOne::Low)];
const MARKS: &[(&str, DecimalMark)] =
    &[("point", DecimalMark::Point), ("comma", DecimalMark::Comma)];
const ORDERS: &[(&str, DateOrder)] =
    &[("dmy", DateOrder::Dmy), ("mdy", DateOrder::Mdy), ("ymd", DateOrder::Ymd)];

#[derive(clap::Args)]
pub struct ImportArgs {
    /// Load a file that has been loaded before, as a new batch
    #[arg(long)]
    again: bool,

    /// Say what a column is, as in 'Invoice=reference'. May be repeated
    ///
    /// COLUMN is a name, or #3 for the third. TARGET is reference, priority, due_time, defer_time,
    /// expire_time, tags, ordering_key, input, name, notes or status; data, or data:KEY, for a part
    /// of the input; or ignore.
    #[arg(long, value_name = "COLUMN=TARGET")]
    map: Vec<Choice>,

    /// Leave out rows whose reference is in an earlier row or in the queue
    #[arg(long)]
    skip_duplicates: bool,

    #[command(flatten)]
    reading: ReadingArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "How the file is written")]
struct ReadingArgs {
    /// The zone of its dates, such as Europe/Stockholm [default: this machine's]
    #[arg(long, value_name = "ZONE", value_parser = time_zone)]
    time_zone: Option<Tz>,

    /// How to read 03/04/2031
    #[arg(long, value_name = "ORDER", value_parser = one_of(ORDERS))]
    date_order: Option<DateOrder>,

    /// How to read 1,234 where the queue's schema asks for a number
    #[arg(long, value_name = "MARK", value_parser = one_of(MARKS))]
    decimal_mark: Option<DecimalMark>,

    /// What priority 1 means: high in Power Automate's files, low in UiPath's
    #[arg(long = "priority-1", value_name = "MEANING", value_parser = one_of(PRIORITIES))]
    priority_one: Option<PriorityOne>,

    /// What to do with rows that look like totals or footnotes
    #[arg(long, value_name = "ACTION", value_parser = one_of(TREATMENTS))]
    total_rows: Option<Treatment>,

    /// What to do with a row under the header that looks like units, such as ",EUR,kg"
    #[arg(long, value_name = "ACTION", value_parser = one_of(TREATMENTS))]
    units_row: Option<Treatment>,

    /// What to do with rows that a workbook hides or filters out
    #[arg(long, value_name = "ACTION", value_parser = one_of(TREATMENTS))]
    hidden_rows: Option<Treatment>,

    /// Read the cells that a row lacks at its end as empty
    #[arg(long)]
    allow_short_rows: bool,

    /// Take values such as #N/A or 1.23457E+19, and text among date cells, as they stand
    #[arg(long)]
    allow_damaged_cells: bool,

    /// The sheet to read, where a workbook has several
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,

    /// The row that names the columns, or 0 if none does [default: detected]
    #[arg(long, value_name = "ROW")]
    header_row: Option<u64>,

    /// One character, or "tab" [default: detected]
    #[arg(long, value_parser = delimiter)]
    delimiter: Option<u8>,

    /// Such as utf-8, windows-1250 or shift_jis [default: detected]
    #[arg(long, value_parser = encoding)]
    encoding: Option<&'static Encoding>,
}

fn one_of<T: Copy + Send + Sync + 'static>(
    values: &'static [(&'static str, T)],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(values.iter().map(|(name, _)| *name))
        .map(|given| values.iter().find(|(name, _)| *name == given).expect("clap checked it").1)
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        [byte] if !b"\"\r\n".contains(byte) => Ok(*byte),
        _ => Err("give one ASCII character, such as ';', or the word tab"),
    }
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("write it like utf-8, utf-16le or windows-1252")
}

impl ImportArgs {
    pub fn to_options(&self) -> Options {
        let reading = &self.reading;
        Options {
            layout: Layout {
                encoding: reading.encoding,
                delimiter: reading.delimiter,
                sheet: reading.sheet.clone(),
                header_row: reading.header_row,
                units_row: reading.units_row,
                hidden_rows: reading.hidden_rows,
            },
            choices: self.map.clone(),
            zone: Zone(reading.time_zone),
            date_order: reading.date_order,
            decimal_mark: reading.decimal_mark,
            priority_one: reading.priority_one,
            total_rows: reading.total_rows,
            allow_short_rows: reading.allow_short_rows,
            allow_damaged_cells: reading.allow_damaged_cells,
            skip_duplicates: self.skip_duplicates,
            again: self.again,
        }
    }
}

/// What the file was found to follow, as sentences.
pub fn conventions(plan: &Plan) -> impl Iterator<Item = &'static str> {
    let order = plan.date_order.map(|order| match order {
        DateOrder::Dmy => "Dates have the day first.",
        DateOrder::Mdy => "Dates have the month first.",
        DateOrder::Ymd => "Dates have the year first.",
    });
    let mark = plan.decimal_mark.map(|mark| match mark {
        DecimalMark::Point => "Numbers have a decimal point.",
        DecimalMark::Comma => "Numbers have a decimal comma.",
    });
    [order, mark].into_iter().flatten()
}

/// The rows that a person should know about, as sentences.
pub fn remarks(findings: &Findings, tally: &Tally) -> Vec<String> {
    let remarks = [
        (&findings.skipped, "Left out, as headings, totals or hidden"),
        (&findings.expired, "Already past their expiry"),
        (&tally.duplicates, "Left out, because another item has the reference"),
        (&tally.differing, "Of those, the input differs from that item's in"),
    ];
    let remarks = remarks.iter().filter(|(rows, _)| rows.count > 0);
    remarks.map(|(rows, remark)| format!("{remark}: {rows}.")).collect()
}
