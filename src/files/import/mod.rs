//! Loads a file into a queue, in three passes: see how it is written, check every row, send.

mod batch;
mod check;
mod chunks;
mod convention;
mod convert;
mod damage;
mod dates;
#[cfg(test)]
mod fuzz;
mod json;
mod mapping;
mod numbers;
mod problems;
mod reader;
mod schema;
mod screen;
mod send;

use std::{io::Read, sync::Arc};

use anyhow::Result;
use prost_types::Timestamp;
use serde::Serialize;
use tokio::task::spawn_blocking;

use self::{batch::Batch, chunks::Chunks, mapping::Field, reader::Reader, send::Sender};
pub use self::{
    check::{Findings, concerns},
    convert::PriorityOne,
    dates::{DateOrder, Dates, Edge},
    mapping::{Choice, field_names},
    numbers::DecimalMark,
    send::Tally,
};
use super::{Layout, PATIENCE, Treatment, Zone};
use crate::{
    client::{Client, persist},
    domain::Rules,
    proto::{GetQueueRequest, Queue, UniqueReferences},
};

/// Where the file leaves one of these open and it is not given, the file is refused.
#[derive(Clone, Default)]
pub struct Options {
    pub layout: Layout,
    pub choices: Vec<Choice>,
    pub zone: Zone,
    pub date_order: Option<DateOrder>,
    pub decimal_mark: Option<DecimalMark>,
    pub priority_one: Option<PriorityOne>,
    pub total_rows: Option<Treatment>,
    pub allow_short_rows: bool,
    pub allow_damaged_cells: bool,
    /// Leave out a row whose reference is in an earlier row or in the queue.
    pub skip_duplicates: bool,
    /// Load a file that has been loaded before.
    pub again: bool,
}

#[derive(Clone, Copy)]
pub enum Stage {
    Checking,
    Loading,
}

/// Is told how many rows are done, and of how many.
pub type Progress = Arc<dyn Fn(Stage, u64, u64) + Send + Sync>;

/// How a file is understood.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub format: String,
    pub columns: Vec<Mapped>,
    pub date_order: Option<DateOrder>,
    pub decimal_mark: Option<DecimalMark>,
    pub batch: String,
    pub already_loaded: bool,
    /// When an earlier run began the batch.
    #[serde(skip)]
    pub load_time: Option<Timestamp>,
}

#[derive(Serialize)]
pub struct Mapped {
    pub column: String,
    pub target: String,
}

/// A file that has been opened for a queue.
pub struct Import {
    client: Client,
    queue: Queue,
    reader: Reader,
    batch: Batch,
    skip_duplicates: bool,
}

/// A file in which no row is at fault.
pub struct Checked(Import);

impl Import {
    /// Of `name`, only the extension counts.
    pub async fn open(
        client: Client,
        queue: &str,
        name: String,
        content: impl Read + Send + 'static,
        options: Options,
    ) -> Result<Self> {
        let request = GetQueueRequest { queue: queue.to_owned() };
        let get = || async { client.queues().get_queue(request.clone()).await };
        let queue = persist(PATIENCE, get).await?.queue.unwrap_or_default();
        let (skip_duplicates, again, rules) =
            (options.skip_duplicates, options.again, queue.clone());
        let reader =
            spawn_blocking(move || Reader::open(&name, content, &rules, &options)).await??;
        let batch = Batch::find(&client, &queue.id, reader.fingerprint, again).await?;
        Ok(Self { client, queue, reader, batch, skip_duplicates })
    }

    pub fn plan(&self) -> Plan {
        let columns = self.reader.converter.columns.iter();
        Plan {
            format: self.reader.table.description.clone(),
            columns: columns
                .map(|it| Mapped { column: it.name.clone(), target: it.target.to_string() })
                .collect(),
            date_order: self.reader.converter.date_order(),
            decimal_mark: self.reader.converter.decimal_mark(),
            batch: self.batch.name.clone(),
            already_loaded: self.batch.is_complete,
            load_time: self.batch.create_time,
        }
    }

    pub async fn check(mut self, progress: Progress) -> Result<(Checked, Findings)> {
        let rules = Rules::check(&self.queue)?;
        let refuse_repeats = self.references_are_unique() && !self.skip_duplicates;
        let check = move || {
            let findings = check::check(&mut self.reader, &rules, refuse_repeats, &progress)?;
            Ok((Checked(self), findings))
        };
        spawn_blocking(check).await?
    }

    /// A refusal half-way would leave a load that can never finish.
    fn skips_taken_references(&self) -> bool {
        self.skip_duplicates || self.references_are_unique()
    }

    fn references_are_unique(&self) -> bool {
        self.queue.unique_references() != UniqueReferences::Never
    }
}

impl Checked {
    pub async fn load(self, progress: Progress) -> Result<Tally> {
        // Items go in order, so at least this many are done. Their ids would not show it once
        // retention has removed them.
        let done = self.0.batch.loaded;
        // The run that stopped may never have told which of them it left out.
        let (sender, reader, tally) = self.find_taken(done, &progress).await?;
        let chunks = Chunks::cut(reader, sender.batch.clone(), done..u64::MAX);
        sender.send(chunks, tally, &progress).await
    }

    /// Creates nothing, and tells which rows a load would leave out for a taken reference.
    pub async fn rehearse(self, progress: Progress) -> Result<Tally> {
        Ok(self.find_taken(u64::MAX, &progress).await?.2)
    }

    /// Among the first so many items.
    async fn find_taken(self, items: u64, progress: &Progress) -> Result<(Sender, Reader, Tally)> {
        let skip_duplicates = self.0.skips_taken_references();
        let Import { client, queue, mut reader, batch, .. } = self.0;
        let mut tally = Tally { loaded_before: batch.loaded, ..Tally::default() };
        let sender = Sender { client, queue: queue.id, batch, skip_duplicates };
        if items > 0 && skip_duplicates && reader.converter.column_for(Field::Reference).is_some() {
            let mut chunks = Chunks::cut(reader, sender.batch.clone(), 0..items);
            sender.find_taken(&mut chunks, &mut tally, progress).await?;
            reader = chunks.finish().await?;
        }
        Ok((sender, reader, tally))
    }
}
