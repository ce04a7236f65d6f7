//! A checked file's items, a call's worth at a time, converted on a thread of their own.

use std::{mem, ops::ControlFlow};

use anyhow::Result;
use prost::Message;
use tokio::{
    sync::mpsc,
    task::{JoinHandle, spawn_blocking},
};

use super::{
    batch::Batch,
    reader::{Reader, Reading},
};
use crate::proto::NewItem;

const ROWS_A_CALL: u64 = 2000;
const BYTES_A_CALL: usize = 2 << 20;

#[derive(Default)]
pub struct Chunk {
    pub items: Vec<NewItem>,
    /// The number of each item's row.
    pub rows: Vec<u64>,
    /// How many of the file's rows are done once this is.
    pub end: u64,
}

pub struct Chunks {
    /// How many rows the file has.
    pub total: u64,
    inbox: mpsc::Receiver<Chunk>,
    reading: JoinHandle<Result<()>>,
}

impl Chunks {
    pub fn cut(reader: Reader, batch: Batch) -> Self {
        let (total, (outbox, inbox)) = (reader.rows, mpsc::channel(2));
        Self { total, inbox, reading: spawn_blocking(move || cut(reader, &batch, &outbox)) }
    }

    pub async fn next(&mut self) -> Option<Chunk> {
        self.inbox.recv().await
    }

    /// Fails if the chunks ended before the file did.
    pub async fn finish(self) -> Result<()> {
        self.reading.await?
    }
}

fn cut(mut reader: Reader, batch: &Batch, outbox: &mpsc::Sender<Chunk>) -> Result<()> {
    let (mut chunk, mut bytes, mut end, total) = (Chunk::default(), 0, 0, reader.rows);
    // Only items count, since the same batch may come from a file with other rows to leave out.
    let mut place = 0;
    reader.read(|reading, _| {
        if let Reading::Item(mut entry) = reading {
            // Items go in order, so at least this many are done. Their ids would not show
            // it once retention has removed them.
            if place >= batch.loaded {
                entry.item.id = batch.item_id(place);
                bytes += entry.item.encoded_len();
                chunk.rows.push(entry.row);
                chunk.items.push(entry.item);
            }
            place += 1;
        }
        end += 1;
        if end % ROWS_A_CALL == 0 || bytes >= BYTES_A_CALL || end == total {
            bytes = 0;
            if outbox.blocking_send(Chunk { end, ..mem::take(&mut chunk) }).is_err() {
                return ControlFlow::Break(());
            }
        }
        ControlFlow::Continue(())
    })
}
