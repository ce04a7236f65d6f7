//! `workqueue queue`.

mod apply;
mod file;
mod rules;
mod stats;
mod view;

use std::path::PathBuf;

use anyhow::ensure;
use prost_types::Duration;

use super::{
    Group,
    confirm::confirm,
    format,
    output::{Json, OutputArgs},
    values,
};
use crate::{
    client::Client,
    proto::{DeleteQueueRequest, Queue},
    ui::{
        queues::{self, create, get, update},
        rules::GivenRules,
    },
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create a queue
    Create {
        /// Unique, whatever the letter case; it never changes
        name: String,
        #[command(flatten)]
        rules: GivenRules,
    },
    /// List the queues, with their counts
    List,
    /// Show a queue's rules
    Show {
        /// The queue's name
        queue: String,
    },
    /// Change some of a queue's rules
    Update {
        /// The queue's name
        queue: String,
        /// Put these rules, named as their flags are, back to their defaults
        #[arg(long, value_name = "RULE", value_delimiter = ',', hide_possible_values = true)]
        #[arg(value_parser = rules::names())]
        unset: Vec<String>,
        #[command(flatten)]
        rules: GivenRules,
    },
    /// Create or update queues, so that they are as a file describes them
    Apply {
        /// YAML or JSON, as `queue show --json` prints it; - for standard input
        file: PathBuf,
        /// Say what would change, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Stop handing items out or, with --enqueue, taking them in
    Pause(Sides),
    /// End both pauses, or the one named
    Resume(Sides),
    /// Show how a queue's work stands
    Stats {
        /// The queue's name
        queue: String,
        /// Add what happened over this long, such as 1h or 7d
        #[arg(long, value_name = "DURATION", value_parser = values::span)]
        activity: Option<Duration>,
    },
    /// Delete a queue
    Delete {
        /// The queue's name
        queue: String,
        /// Delete its items too
        #[arg(long)]
        force: bool,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
}

#[derive(clap::Args)]
pub struct Sides {
    /// The queue's name
    queue: String,
    /// Handing items out to workers
    #[arg(long)]
    dequeue: bool,
    /// Taking new items in
    #[arg(long)]
    enqueue: bool,
}

pub fn run(Group { command, output, server }: Group<Command>) -> anyhow::Result<()> {
    server.run(async |client| match command {
        Command::Create { name, rules } => {
            let queue = create(&client, Queue { name, ..rules.to_queue()? }).await?;
            output.show(Json(&queue), || format!("Created the queue {}.", queue.name))
        }
        Command::List => view::list(&client, output).await,
        Command::Show { queue } => {
            let queue = get(&client, &queue).await?;
            output.show(Json(&queue), || view::describe(&queue))
        }
        Command::Update { queue, unset, rules } => {
            let paths = rules.mask(&unset)?;
            ensure!(!paths.is_empty(), "name a rule to change; --help lists them");
            let before = get(&client, &queue).await?;
            let wanted = Queue { id: before.id.clone(), ..rules.to_queue()? };
            let after = update(&client, wanted, paths).await?;
            output.show(Json(&after), || view::update("Updated", &before, &after))
        }
        Command::Apply { file, dry_run } => apply::run(&client, &file, dry_run, output).await,
        Command::Pause(sides) => set_paused(&client, sides, true, output).await,
        Command::Resume(sides) => set_paused(&client, sides, false, output).await,
        Command::Stats { queue, activity } => stats::show(&client, &queue, activity, output).await,
        Command::Delete { queue, force, yes } => {
            let queue = get(&client, &queue).await?;
            delete(&client, &queue, force, yes).await?;
            output.show(Json(&queue), || format!("Deleted the queue {}.", queue.name))
        }
    })
}

async fn set_paused(
    client: &Client,
    Sides { queue, dequeue, enqueue }: Sides,
    paused: bool,
    output: OutputArgs,
) -> anyhow::Result<()> {
    let (dequeue, enqueue) = if dequeue || enqueue { (dequeue, enqueue) } else { (true, !paused) };
    let id = get(client, &queue).await?.id;
    let queue =
        queues::set_paused(client, id, dequeue.then_some(paused), enqueue.then_some(paused))
            .await?;
    output.show(Json(&queue), || format!("{} is {}.", queue.name, queues::status(&queue)))
}

async fn delete(client: &Client, queue: &Queue, force: bool, yes: bool) -> anyhow::Result<()> {
    if force && !yes {
        let counts = queues::stats(client, &queue.id, None).await?.counts.unwrap_or_default();
        let items = format::items(queues::by_state(&counts).iter().sum::<i64>());
        confirm(&format!("delete the queue {} and its {items}", queue.name))?;
    }
    client.queues().delete_queue(DeleteQueueRequest { queue: queue.id.clone(), force }).await?;
    Ok(())
}
