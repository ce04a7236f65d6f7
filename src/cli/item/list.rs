//! `workqueue item list`. It prints as it reads, so a list of any length takes little memory.

use std::num::NonZeroUsize;

use crate::{
    cli::{
        filter::FilterArgs,
        format,
        output::{self, Json, OutputArgs},
        words::word,
    },
    client::Client,
    proto::{Item, ItemOrder, ItemState, ListItemsRequest},
};

const PAGE_ITEMS: usize = 1000;
/// Of a failure's text, which may be 64 KiB.
const FAILURE_CHARS: usize = 100;

#[derive(clap::Args)]
pub struct Args {
    /// The queue's name
    queue: String,

    /// List at most this many
    #[arg(long, short = 'n', value_name = "COUNT", default_value = "50")]
    limit: NonZeroUsize,

    /// List them all
    #[arg(long, conflicts_with = "limit")]
    all: bool,

    /// Which come first
    #[arg(long, default_value = "oldest")]
    order: Order,

    #[command(flatten)]
    filter: FilterArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Order {
    Oldest,
    Newest,
    /// Only the ready items, as workers would get them
    Next,
}

pub async fn run(client: &Client, args: Args, output: OutputArgs) -> anyhow::Result<()> {
    let limit = if args.all { usize::MAX } else { args.limit.get() };
    let order = match args.order {
        Order::Oldest => ItemOrder::OldestFirst,
        Order::Newest => ItemOrder::NewestFirst,
        Order::Next => ItemOrder::NextUp,
    };
    let mut request = ListItemsRequest {
        queue: args.queue,
        filter: Some(args.filter.to_filter()),
        order: order.into(),
        // One beyond the limit tells whether there are more.
        page_size: limit.saturating_add(1).min(PAGE_ITEMS) as i32,
        omit_payloads: !output.json,
        ..ListItemsRequest::default()
    };

    let mut printer = Printer { json: output.json, waiting: Vec::new(), printed: 0 };
    let mut found = 0;
    loop {
        let page = output::busy("Searching", next_page(client, &mut request)).await?;
        let room = limit - found;
        found += page.len();
        printer.add(page.into_iter().take(room))?;
        if found > limit || request.page_token.is_empty() {
            break;
        }
    }
    printer.finish()?;
    if found > limit {
        output::note(format!(
            "There are more than {limit}. To see them, use --limit COUNT or --all."
        ));
    } else if found == 0 && !output.json {
        output::note("No items found.");
    }
    Ok(())
}

/// Passes over the empty pages of a long search.
async fn next_page(client: &Client, request: &mut ListItemsRequest) -> anyhow::Result<Vec<Item>> {
    loop {
        let page = client.items().list_items(request.clone()).await?.into_inner();
        request.page_token = page.next_page_token;
        if !page.items.is_empty() || request.page_token.is_empty() {
            return Ok(page.items);
        }
    }
}

struct Printer {
    json: bool,
    /// Rows wait until there is a table's worth, and an element until it is known to need a comma.
    waiting: Vec<Item>,
    printed: usize,
}

impl Printer {
    fn add(&mut self, items: impl Iterator<Item = Item>) -> anyhow::Result<()> {
        for item in items {
            if self.waiting.len() == if self.json { 1 } else { PAGE_ITEMS } {
                self.flush(",")?;
            }
            self.waiting.push(item);
        }
        Ok(())
    }

    fn finish(mut self) -> anyhow::Result<()> {
        match (self.waiting.is_empty(), self.json) {
            (true, true) => output::print("[]"),
            (true, false) => Ok(()),
            (false, _) => self.flush("\n]"),
        }
    }

    fn flush(&mut self, json_ending: &str) -> anyhow::Result<()> {
        let (items, is_first) = (std::mem::take(&mut self.waiting), self.printed == 0);
        self.printed += items.len();
        if self.json {
            let element = serde_json::to_string(&Json(&items[0]))?;
            let opening = if is_first { "[\n" } else { "" };
            return output::print_json(&format!("{opening}{element}{json_ending}"));
        }
        let header = ["ID", "REFERENCE", "STATE", "FAILURE", "NAME", "PRIORITY", "DUE", "CREATED"];
        let table = output::table(header, &Vec::from_iter(items.into_iter().map(row)));
        output::print(if is_first { table } else { format!("\n{table}") })
    }
}

fn row(item: Item) -> [String; 8] {
    let failure = item.last_failure.as_ref().filter(|_| item.state() != ItemState::Processed);
    let failure = format::failure(failure).chars().take(FAILURE_CHARS).collect();
    let (state, priority) = (word(item.state()), format::priority(item.priority));
    let [created, due] = [item.create_time, item.due_time].map(format::time);
    [item.id, item.reference, state, failure, item.name, priority, due, created]
}
