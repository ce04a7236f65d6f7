//! What operators do to items: to those that they name, or to all that a filter picks.

use std::collections::HashMap;

use anyhow::ensure;
use tonic::Status;
use uuid::Uuid;

use super::{find, is_missing};
use crate::{
    cli::{
        confirm::confirm,
        filter::FilterArgs,
        format,
        output::{self, Json, OutputArgs},
    },
    client::{Client, reason},
    proto::{ChangeReport, ItemFilter, ItemSelection, Refusal, Review, ReviewStatus},
    ui::actions::{Deed, skipped_by_reason},
};

/// How many of the items that were skipped for one reason are named.
const EXAMPLES: usize = 1;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Set queued items aside
    Hold(Interrupting),
    /// Queue items that are on hold again
    Resume(Selection),
    /// Queue items in error again, with fresh retries
    Retry {
        /// Run processed items again too
        #[arg(long)]
        include_processed: bool,
        /// Put them on hold instead, to be edited first
        #[arg(long)]
        hold: bool,
        #[command(flatten)]
        selection: Selection,
    },
    /// Mark items as processed, because a person has done the work
    Complete(Interrupting),
    /// End open items as cancelled
    Cancel(Interrupting),
    /// Record how a person's review of items in error stands
    Review {
        /// What the review comes to
        #[arg(long, ignore_case = true)]
        status: ReviewStatus,
        /// Who reviews them
        #[arg(long, value_name = "NAME")]
        reviewer: Option<String>,
        #[command(flatten)]
        selection: Selection,
    },
    /// Remove items and their history
    Delete(Interrupting),
}

#[derive(clap::Args)]
pub struct Interrupting {
    /// Take items that are being processed too; their workers lose them
    #[arg(long)]
    revoke_leases: bool,

    #[command(flatten)]
    selection: Selection,
}

#[derive(clap::Args)]
pub struct Selection {
    /// The queue's name
    queue: String,

    /// Ids, or references for the newest item that has each
    #[arg(value_name = "ITEM")]
    items: Vec<String>,

    /// Every item of the queue
    #[arg(long)]
    all: bool,

    /// Why, for each item's history
    #[arg(long, value_name = "TEXT")]
    notes: Option<String>,

    /// Say what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,

    /// Do not ask
    #[arg(long, short)]
    yes: bool,

    #[command(flatten)]
    filter: FilterArgs,
}

impl Action {
    /// The selection, and whether it takes items from workers.
    fn selection(&self) -> (&Selection, bool) {
        match self {
            Self::Hold(it) | Self::Complete(it) | Self::Cancel(it) | Self::Delete(it) => {
                (&it.selection, it.revoke_leases)
            }
            Self::Resume(selection)
            | Self::Retry { selection, .. }
            | Self::Review { selection, .. } => (selection, false),
        }
    }

    fn deed(&self) -> Deed {
        match self {
            Self::Hold(_) => Deed::Hold,
            Self::Resume(_) => Deed::Resume,
            &Self::Retry { include_processed, hold: on_hold, .. } => {
                Deed::Retry { include_processed, on_hold }
            }
            Self::Complete(_) => Deed::Complete,
            Self::Cancel(_) => Deed::Cancel,
            Self::Review { status, reviewer, .. } => {
                let reviewer = reviewer.clone().unwrap_or_default();
                Deed::Review(Review { status: (*status).into(), reviewer })
            }
            Self::Delete(_) => Deed::Delete,
        }
    }

    async fn call(&self, client: &Client, given: ItemSelection) -> Result<ChangeReport, Status> {
        output::busy("Going through the items", self.deed().call(client, given)).await
    }
}

pub async fn run(client: &Client, action: &Action, output: OutputArgs) -> anyhow::Result<()> {
    let (args, revoke_leases) = action.selection();
    let filter = Some(args.filter.to_filter()).filter(|filter| *filter != ItemFilter::default());
    let are_named = !args.items.is_empty();
    ensure!(
        [are_named, filter.is_some(), args.all].iter().filter(|given| **given).count() == 1,
        "pick the items in one way: by ids or references, by filters such as --state, or with --all"
    );
    let selection = ItemSelection {
        queue: args.queue.clone(),
        ids: Vec::new(),
        filter,
        all: args.all,
        revoke_leases,
        dry_run: args.dry_run,
        notes: args.notes.clone().unwrap_or_default(),
    };
    let report = if are_named {
        on_named(client, action, selection, &args.items).await?
    } else {
        in_bulk(client, action, selection, args.yes).await?
    };

    let printed = output.show(Json(&report), || {
        let ((verb, done), items) = (action.deed().verbs(), format::items(report.changed));
        let changed = if args.dry_run {
            format!("Would {verb} {items}.")
        } else {
            format!("{done} {items}.")
        };
        changed + &skipped(&report, if are_named { usize::MAX } else { EXAMPLES })
    });
    ensure!(!are_named || report.skipped == 0, "skipped {}", format::items(report.skipped));
    printed
}

/// The report has each skipped item under the name that it was given by.
async fn on_named(
    client: &Client,
    action: &Action,
    mut selection: ItemSelection,
    names: &[String],
) -> Result<ChangeReport, Status> {
    let (mut names_by_id, mut missing) = (HashMap::new(), HashMap::new());
    for name in names {
        let id = match find(client, &selection.queue, name).await {
            Ok(item) => item.id,
            Err(status) if !is_missing(&status) => return Err(status),
            // Deleting by id frees a reference even after retention has removed its item.
            Err(_) if Uuid::try_parse(name).is_ok() => name.to_lowercase(),
            Err(status) => {
                missing.insert(name.clone(), refusal(&status));
                continue;
            }
        };
        names_by_id.insert(id, name.clone());
    }
    selection.ids = names_by_id.keys().cloned().collect();
    let mut report = ChangeReport::default();
    if !selection.ids.is_empty() {
        report = action.call(client, selection).await?;
    }
    report.skipped += missing.len() as i64;
    let refusals = report.refusals.into_iter();
    let refusals = refusals.map(|(id, refusal)| (names_by_id.remove(&id).unwrap_or(id), refusal));
    Ok(ChangeReport { refusals: refusals.chain(missing).collect(), ..report })
}

fn refusal(status: &Status) -> Refusal {
    let reason = reason(status).unwrap_or_default();
    Refusal { code: status.code().into(), reason, message: status.message().to_owned() }
}

async fn in_bulk(
    client: &Client,
    action: &Action,
    selection: ItemSelection,
    yes: bool,
) -> anyhow::Result<ChangeReport> {
    if action.deed().is_destructive(selection.revoke_leases) && !yes && !selection.dry_run {
        let trial =
            action.call(client, ItemSelection { dry_run: true, ..selection.clone() }).await?;
        if trial.changed == 0 {
            return Ok(trial);
        }
        let items = format::items(trial.changed);
        confirm(&format!("{} {items} of {}", action.deed().verbs().0, selection.queue))?;
    }
    Ok(action.call(client, selection).await?)
}

/// A line for each reason, with so many of its items.
fn skipped(report: &ChangeReport, examples: usize) -> String {
    if report.skipped == 0 {
        return String::new();
    }
    let mut text = format!(" Skipped {}", report.skipped);
    if report.skipped > report.refusals.len() as i64 {
        text += &format!("; of the first {}", report.refusals.len());
    }
    text += ":";
    for (reason, items) in skipped_by_reason(report) {
        let (named, others) = items.split_at(items.len().min(examples));
        text += &format!("\n  {}", named.join(", "));
        if !others.is_empty() {
            text += &format!(" and {} more", others.len());
        }
        text += &format!(": {reason}");
    }
    text
}
