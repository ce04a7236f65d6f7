//! Sends a checked file's items. One call runs at a time, since two could overtake each other.

use std::mem;

use anyhow::{Context, Result};
use prost::Message;
use serde::Serialize;
use tokio::{sync::mpsc, task::spawn_blocking};

use super::{
    Progress, Stage,
    batch::Batch,
    problems::RowList,
    reader::{Reader, Reading},
};
use crate::{
    client::{Client, persist},
    files::PATIENCE,
    proto::{CreateItemsRequest, CreateResult, NewItem},
};

const ROWS_A_CALL: u64 = 2000;
const BYTES_A_CALL: usize = 2 << 20;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tally {
    pub created: u64,
    /// By an earlier run.
    pub loaded_before: u64,
    /// Left out, because another item has their reference.
    pub duplicates: RowList,
    /// Those of the duplicates whose input is not that item's.
    pub differing: RowList,
}

#[derive(Default)]
struct Chunk {
    items: Vec<NewItem>,
    rows: Vec<u64>,
    bytes: usize,
    /// How many of the file's rows are done once this is.
    end: u64,
}

pub struct Sender<'a> {
    pub client: &'a Client,
    pub queue: &'a str,
    pub batch: &'a Batch,
    pub skip_duplicates: bool,
}

impl Sender<'_> {
    pub async fn send(&self, reader: Reader, progress: &Progress) -> Result<Tally> {
        let (total, batch) = (reader.rows, self.batch.clone());
        let (chunks, mut inbox) = mpsc::channel(2);
        let reading = spawn_blocking(move || cut(reader, &batch, &chunks));

        let mut tally = Tally { loaded_before: self.batch.loaded, ..Tally::default() };
        let mut done = 0;
        let stopped = |done| {
            format!(
                "the load stopped after {done} of {total} rows; \
                 the same command will go on from there, and add nothing twice"
            )
        };
        while let Some(chunk) = inbox.recv().await {
            let end = chunk.end;
            self.send_chunk(chunk, &mut tally).await.with_context(|| stopped(done))?;
            done = end;
            progress(Stage::Loading, done, total);
        }
        reading.await?.with_context(|| stopped(done))?;
        self.create(&[], true).await.with_context(|| stopped(done))?;
        Ok(tally)
    }

    async fn send_chunk(&self, chunk: Chunk, tally: &mut Tally) -> Result<()> {
        let results = self.create(&chunk.items, false).await?;
        for ((result, item), row) in results.iter().zip(&chunk.items).zip(chunk.rows) {
            if result.id != item.id {
                tally.duplicates.add(row);
                if result.input_differs {
                    tally.differing.add(row);
                }
            } else if result.created || self.batch.loaded == 0 {
                // In a first run, an item is already there if a call was repeated.
                tally.created += 1;
            }
        }
        Ok(())
    }

    async fn create(&self, items: &[NewItem], seal_batch: bool) -> Result<Vec<CreateResult>> {
        let request = || CreateItemsRequest {
            queue: self.queue.to_owned(),
            items: items.to_vec(),
            skip_duplicates: self.skip_duplicates,
            allow_partial: false,
            batch: self.batch.name.clone(),
            seal_batch,
        };
        let create = || async { self.client.items().create_items(request()).await };
        Ok(persist(PATIENCE, create).await?.results)
    }
}

fn cut(mut reader: Reader, batch: &Batch, chunks: &mpsc::Sender<Chunk>) -> Result<()> {
    let (mut chunk, total) = (Chunk::default(), reader.rows);
    // Only items count, since the same batch may come from a file with other rows to leave out.
    let mut place = 0;
    for (reading, end) in reader.readings()?.0.zip(1..) {
        if let Reading::Item(mut entry) = reading? {
            entry.item.id = batch.item_id(place);
            chunk.bytes += entry.item.encoded_len();
            // Items go in order, so at least this many are done. Their ids would not show
            // it once retention has removed them.
            if place >= batch.loaded {
                chunk.rows.push(entry.row);
                chunk.items.push(entry.item);
            }
            place += 1;
        }
        chunk.end = end;
        if chunk.end % ROWS_A_CALL == 0 || chunk.bytes >= BYTES_A_CALL || chunk.end == total {
            chunks.blocking_send(mem::take(&mut chunk)).ok().context("the load has ended")?;
        }
    }
    Ok(())
}
