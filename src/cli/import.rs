//! `workqueue import`

use std::{fs::File, path::PathBuf, sync::Arc};

use anyhow::{Context, Result, ensure};
use prost_reflect::DynamicMessage;
use serde::Serialize;

use super::{
    connection::ServerArgs,
    format::{items, time},
    output::{self, OutputArgs, one_line},
};
use crate::{
    client::Client,
    files::import::{Findings, Import, Plan, Progress, Stage, Tally},
    proto::json::reflect,
    ui::reading::{ImportArgs, conventions, remarks},
};

#[derive(clap::Args)]
pub struct Args {
    /// The queue's name
    queue: String,

    /// CSV, TSV, XLSX or JSON Lines
    file: PathBuf,

    /// Check the file and show its first items, but load nothing
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    server: ServerArgs,

    #[command(flatten)]
    options: ImportArgs,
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
    let import = Import::open(client, &args.queue, name, file, args.options.to_options()).await?;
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
    let lines = lines.chain(conventions(plan).map(|line| format!("{line}\n")));
    format!("Read as {}:\n{}", plan.format, lines.collect::<String>())
}

fn describe(Summary { plan, findings, tally, preview }: &Summary) -> String {
    let mut lines = Vec::new();
    for item in preview.iter().flatten() {
        lines.push(serde_json::to_string(item).expect("the item was checked"));
    }
    lines.extend(remarks(findings, tally));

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
