//! `workqueue queue apply`: makes queues as a file describes them.

use std::path::Path;

use anyhow::Context;
use serde::Serialize;
use tonic::{Code, Status};

use super::{
    file::{self, Definition},
    view::{self, Change},
};
use crate::{
    cli::output::{self, OutputArgs},
    client::Client,
    proto::Queue,
    ui::queues,
};

#[derive(Serialize)]
struct Applied {
    queue: String,
    action: &'static str,
    changes: Vec<Change>,
    #[serde(skip)]
    text: String,
}

pub async fn run(
    client: &Client,
    path: &Path,
    dry_run: bool,
    output: OutputArgs,
) -> anyhow::Result<()> {
    let definitions = file::read(path)?;
    let mut applied = Vec::new();
    let apply_all = async {
        for definition in definitions {
            let failed = format!("cannot apply the queue {}", definition.written.name);
            applied.push(apply(client, definition, dry_run).await.context(failed)?);
        }
        Ok(())
    };
    let outcome = output::busy("Applying", apply_all).await;
    if applied.is_empty() {
        return outcome;
    }
    // Only now, so that a closed pipe cannot stop the work halfway.
    let text = || Vec::from_iter(applied.iter().map(|it| it.text.as_str())).join("\n");
    outcome.and(output.show(&applied, text))
}

async fn apply(client: &Client, definition: Definition, dry_run: bool) -> Result<Applied, Status> {
    let Definition { written, complete } = definition;
    let before = match super::get(client, &written.name).await {
        Err(status) if status.code() == Code::NotFound => {
            return create(client, written, dry_run).await;
        }
        found => found?,
    };

    let mut after = in_place_of(&before, complete);
    if view::differ(&before, &after) && !dry_run {
        let wanted = in_place_of(&before, written.clone());
        after = super::update(client, wanted, vec!["*".to_owned()]).await?;
    }
    let mut text = view::update(if dry_run { "Would update" } else { "Updated" }, &before, &after);
    if queues::status(&written) != queues::status(&after) {
        text += &format!("\n  It stays {}.", queues::status(&after));
    }
    Ok(Applied {
        action: if view::differ(&before, &after) { "update" } else { "none" },
        changes: view::changes(&before, &after),
        queue: after.name,
        text,
    })
}

async fn create(client: &Client, written: Queue, dry_run: bool) -> Result<Applied, Status> {
    let queue = if dry_run { written } else { super::create(client, written).await? };
    let verb = if dry_run { "Would create" } else { "Created" };
    let text = format!("{verb} the queue {}.", queue.name);
    Ok(Applied { queue: queue.name, action: "create", changes: Vec::new(), text })
}

/// A file's rules, for a queue that exists. A pause is an operator's answer to an incident, which
/// a deployment must not undo; the version refuses the update if one has come since.
fn in_place_of(current: &Queue, rules: Queue) -> Queue {
    Queue {
        id: current.id.clone(),
        name: current.name.clone(),
        create_time: current.create_time,
        version: current.version,
        dequeue_paused: current.dequeue_paused,
        enqueue_paused: current.enqueue_paused,
        ..rules
    }
}
