//! `workqueue import`

use std::{fs::File, path::PathBuf, sync::Arc};

use anyhow::{Context, Result, ensure};
use chrono_tz::Tz;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use encoding_rs::Encoding;
use prost_reflect::DynamicMessage;
use serde::Serialize;

use super::{
    connection::ServerArgs,
    format::{items, time},
    output::{self, OutputArgs, one_line},
    values::time_zone,
};
use crate::{
    client::Client,
    files::{
        Layout, Treatment, Zone,
        import::{
            Choice, DateOrder, DecimalMark, Findings, Import, Options, Plan, PriorityOne, Progress,
            Stage, Tally,
        },
    },
    proto::json::reflect,
};

const TREATMENTS: &[(&str, Treatment)] = &[("skip", Treatment::Skip), ("keep", Treatment::Keep)];
const PRIORITIES: &[(&str, PriorityOne)] =
    &[("high", PriorityOne::High), ("low", PriorityOne::Low)];
const MARKS: &[(&str, DecimalMark)] =
    &[("point", DecimalMark::Point), ("comma", DecimalMark::Comma)];
const ORDERS: &[(&str, DateOrder)] =
    &[("dmy", DateOrder::Dmy), ("mdy", DateOrder::Mdy), ("ymd", DateOrder::Ymd)];

#[derive(clap::Args)]
pub struct Args {
    /// The queue's name
    queue: String,

    /// CSV, TSV, XLSX or JSON Lines
    file: PathBuf,

    /// Check the file and show its first items, but load nothing
    #[arg(long)]
    dry_run: bool,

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
    output: OutputArgs,

    #[command(flatten)]
    server: ServerArgs,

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

impl Args {
    fn options(&self) -> Options {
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

#[derive(Serialize)]
struct Summary {
    #[serde(flatten)]
    plan: Plan,
    #[serde(flatten)]
    findings: Findings,
    #[serde(flatten)]
    tally: Tally,
    #[serde(skip_serializing_if = "Option::is_none")]
    preview: Option<Vec<DynamicMessage>>,
}

pub fn run(args: Args) -> Result<()> {
    ensure!(!args.file.is_dir(), "{} is a folder; name a file in it", args.file.display());
    let file =
        File::open(&args.file).with_context(|| format!("cannot open {}", args.file.display()))?;
    args.server.run(async |client| {
        let summary = import(client, file, &args).await?;
        args.output.show(&summary, || describe(&summary))
    })
}

async fn import(client: Client, file: File, args: &Args) -> Result<Summary> {
    let bar = output::progress("{spinner} {msg} {wide_bar} {human_pos}/{human_len}");
    bar.set_message("Reading");

    let name = args.file.display().to_string();
    let import = Import::open(client, &args.queue, name, file, args.options()).await?;
    let plan = import.plan();
    if !args.output.json {
        // Now, since it explains many a refusal. A closed pipe counts as success, so it must not
        // stop the load.
        let printed = bar.suspend(|| output::print(describe_plan(&plan)));
        printed.or_else(|error| if output::is_closed(&error) { Ok(()) } else { Err(error) })?;
    }
    let mut summary =
        Summary { plan, findings: Findings::default(), tally: Tally::default(), preview: None };
    if summary.plan.already_loaded && !args.dry_run {
        return Ok(summary);
    }

    let progress: Progress = Arc::new(move |stage, done, total| {
        bar.set_message(match stage {
            Stage::Checking => "Checking",
            Stage::Loading => "Loading",
        });
        bar.set_length(total);
        bar.set_position(done);
    });
    let (checked, findings) = import.check(progress.clone()).await?;
    if args.dry_run {
        summary.preview = Some(findings.preview.iter().map(reflect).collect());
        summary.tally = checked.rehearse(progress).await?;
    } else {
        summary.tally = checked.load(progress).await?;
    }
    Ok(Summary { findings, ..summary })
}

fn describe_plan(plan: &Plan) -> String {
    let width = plan.columns.iter().map(|it| it.column.chars().count()).max().unwrap_or(0);
    let lines = plan
        .columns
        .iter()
        .map(|it| one_line(&format!("  {:width$} -> {}", it.column, it.target)) + "\n");
    let order = plan.date_order.map(|order| match order {
        DateOrder::Dmy => "Dates have the day first.\n",
        DateOrder::Mdy => "Dates have the month first.\n",
        DateOrder::Ymd => "Dates have the year first.\n",
    });
    let mark = plan.decimal_mark.map(|mark| match mark {
        DecimalMark::Point => "Numbers have a decimal point.\n",
        DecimalMark::Comma => "Numbers have a decimal comma.\n",
    });
    let lines = lines.chain([order, mark].into_iter().flatten().map(str::to_owned));
    format!("Read as {}:\n{}", plan.format, lines.collect::<String>())
}

fn describe(Summary { plan, findings, tally, preview }: &Summary) -> String {
    let mut lines = Vec::new();
    for item in preview.iter().flatten() {
        lines.push(serde_json::to_string(item).expect("the item was checked"));
    }
    let remarks = [
        (&findings.skipped, "Left out, as headings, totals or hidden"),
        (&findings.expired, "Already past their expiry"),
        (&tally.duplicates, "Left out, because another item has the reference"),
        (&tally.differing, "Of those, the input differs from that item's in"),
    ];
    let remarks = remarks.iter().filter(|(rows, _)| rows.count > 0);
    lines.extend(remarks.map(|(rows, remark)| format!("{remark}: {rows}.")));

    let batch = &plan.batch;
    if tally.loaded_before > 0 {
        lines.push(format!("An earlier run had loaded {}.", items(tally.loaded_before)));
    }
    if preview.is_some() {
        lines.push(format!("Dry run: {} checked, nothing loaded.", items(findings.items)));
    }
    if plan.already_loaded {
        lines.push(format!(
            "This file is already loaded, as batch {batch}, on {}; nothing was added.\n\
             To load it once more, give --again. To correct a flag such as --time-zone or \
             --date-order, first remove its items with `item delete QUEUE --batch {batch}`.",
            time(plan.load_time)
        ));
    } else if preview.is_none() {
        lines.push(format!("Loaded {} as batch {batch}.", items(tally.created)));
    }
    lines.join("\n")
}
