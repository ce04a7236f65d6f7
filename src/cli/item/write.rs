//! `workqueue item add` and `edit`.

use std::path::{Path, PathBuf};

use anyhow::ensure;
use prost_types::Timestamp;
use serde::Serialize;

use super::{Named, find};
use crate::{
    cli::{
        output::{Json, OutputArgs},
        values,
    },
    client::Client,
    proto::{CreateItemRequest, Item, NewItem},
    ui::items,
};

/// What both commands can set.
#[derive(clap::Args)]
struct Fields {
    /// The payload, usually JSON; - for standard input
    #[arg(long, short, value_name = "TEXT")]
    input: Option<String>,

    /// Take the payload from this file
    #[arg(long, value_name = "FILE", conflicts_with = "input")]
    input_file: Option<PathBuf>,

    /// A label for people
    #[arg(long)]
    name: Option<String>,

    /// High, Normal, Low or a number; lower goes first, and High is 100
    #[arg(long, short, value_parser = values::priority)]
    priority: Option<i32>,

    /// May be repeated; together they replace any that the item had
    #[arg(long)]
    tag: Vec<String>,

    /// Do not hand it out before this time: 2h (from now), 2031-03-04 or "2031-03-04 08:00"
    #[arg(long, value_name = "TIME", value_parser = values::future_time)]
    defer: Option<Timestamp>,

    /// Flag it as late after this time
    #[arg(long, value_name = "TIME", value_parser = values::deadline)]
    due: Option<Timestamp>,

    /// Give it up if it is still queued at this time
    #[arg(long, value_name = "TIME", value_parser = values::deadline)]
    expires: Option<Timestamp>,

    /// Processing notes, for the worker or the next person
    #[arg(long, value_name = "TEXT")]
    notes: Option<String>,
}

impl Fields {
    fn read_input(&self) -> anyhow::Result<Option<String>> {
        let stdin = self.input.as_deref().filter(|text| *text == "-").map(Path::new);
        match self.input_file.as_deref().or(stdin) {
            Some(path) => values::file_text(path).map(Some),
            None => Ok(self.input.clone()),
        }
    }
}

#[derive(clap::Args)]
pub struct AddArgs {
    /// The queue's name
    queue: String,

    /// Your own key for it, such as an invoice number
    #[arg(long, short)]
    reference: Option<String>,

    #[command(flatten)]
    fields: Fields,

    /// Items with the same key run one at a time, oldest first
    #[arg(long, value_name = "KEY")]
    ordering_key: Option<String>,

    /// Add it on hold
    #[arg(long)]
    hold: bool,

    /// If an item has this reference already, add nothing and succeed
    #[arg(long, requires = "reference")]
    skip_duplicate: bool,

    /// A UUID of your own, which makes the command safe to repeat
    #[arg(long)]
    id: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Added<'a> {
    #[serde(flatten)]
    item: Json<'a, Item>,
    created: bool,
    input_differs: bool,
}

pub async fn add(client: &Client, args: AddArgs, output: OutputArgs) -> anyhow::Result<()> {
    let AddArgs { queue, fields, skip_duplicate, .. } = args;
    let item = NewItem {
        id: args.id.unwrap_or_default(),
        input: fields.read_input()?.unwrap_or_default(),
        name: fields.name.unwrap_or_default(),
        reference: args.reference.unwrap_or_default(),
        priority: fields.priority.unwrap_or_default(),
        tags: fields.tag,
        ordering_key: args.ordering_key.unwrap_or_default(),
        defer_time: fields.defer,
        due_time: fields.due,
        expire_time: fields.expires,
        on_hold: args.hold,
        notes: fields.notes.unwrap_or_default(),
    };
    let request = CreateItemRequest { queue, item: Some(item), skip_duplicate };
    let reply = client.items().create_item(request).await?.into_inner();
    let (created, input_differs) = (reply.created, reply.input_differs);
    let item = reply.item.unwrap_or_default();
    output.show(Added { item: Json(&item), created, input_differs }, || {
        match (created, input_differs) {
            (true, _) => format!("Added item {}", item.id),
            (false, false) => format!("Added nothing: it is there already, as item {}", item.id),
            (false, true) => {
                format!("Added nothing: item {} is there, with another input", item.id)
            }
        }
    })
}

#[derive(clap::Args)]
pub struct EditArgs {
    #[command(flatten)]
    named: Named,

    #[command(flatten)]
    fields: Fields,

    /// Clear these
    #[arg(long, value_name = "FIELD", value_delimiter = ',')]
    unset: Vec<Field>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Field {
    Input,
    Name,
    Priority,
    #[value(alias = "tag")]
    Tags,
    Defer,
    Due,
    Expires,
    Notes,
}

pub async fn edit(client: &Client, args: EditArgs, output: OutputArgs) -> anyhow::Result<()> {
    let EditArgs { named, fields, unset } = args;
    let input = fields.read_input()?;
    let mut paths = Vec::new();
    for (field, path, is_set) in [
        (Field::Input, "input", input.is_some()),
        (Field::Name, "name", fields.name.is_some()),
        (Field::Priority, "priority", fields.priority.is_some()),
        (Field::Tags, "tags", !fields.tag.is_empty()),
        (Field::Defer, "defer_time", fields.defer.is_some()),
        (Field::Due, "due_time", fields.due.is_some()),
        (Field::Expires, "expire_time", fields.expires.is_some()),
        (Field::Notes, "notes", fields.notes.is_some()),
    ] {
        let is_unset = unset.contains(&field);
        ensure!(!(is_set && is_unset), "the {path} cannot be both set and unset");
        if is_set || is_unset {
            paths.push(path.to_owned());
        }
    }
    ensure!(!paths.is_empty(), "name a field to change; --help lists them");

    let item = Item {
        id: find(client, &named.queue, &named.item).await?.id,
        queue: named.queue,
        input: input.unwrap_or_default(),
        name: fields.name.unwrap_or_default(),
        priority: fields.priority.unwrap_or_default(),
        tags: fields.tag,
        defer_time: fields.defer,
        due_time: fields.due,
        expire_time: fields.expires,
        notes: fields.notes.unwrap_or_default(),
        ..Item::default()
    };
    let item = items::update(client, item, paths).await?;
    output.show(Json(&item), || format!("Changed item {}", item.id))
}
