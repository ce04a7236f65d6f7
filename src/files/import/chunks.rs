//! A checked file's items, a call's worth at a time, converted on a thread of their own.

use std::{
    mem,
    ops::{ControlFlow, Range},
};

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
    reading: JoinHandle<Result<Reader>>,
}

impl Chunks {
    /// Of the items at these places, counted from 0.
    pub fn cut(mut reader: Reader, batch: Batch, places: Range<u64>) -> Self {
        let (total, (outbox, inbox)) = (reader.rows, mpsc::channel(2));
        let read = move || cut(&mut reader, &batch, &places, &outbox).map(|()| reader);
        Self { total, inbox, reading: spawn_blocking(read) }
    }

    pub async fn next(&mut self) -> Option<Chunk> {
        self.inbox.recv().await
    }

    /// Fails if the chunks ended before the file did.
    pub async fn finish(self) -> Result<Reader> {
        self.reading.await?
    }
}

fn cut(
    reader: &mut Reader,
    batch: &Batch,
    places: &Range<u64>,
    outbox: &mpsc::Sender<Chunk>,
) -> Result<()> {
    let (mut chunk, mut bytes, mut end, total) = (Chunk::default(), 0, 0, reader.rows);
    // Only items count, since the same batch may come from a file with other rows to leave out.
    let mut place = 0;
    reader.read(|reading, _| {
        if let Reading::Item(mut entry) = reading {
            if places.contains(&place) {
                entry.item.id = batch.item_id(place);
                bytes += entry.item.encoded_len();
                chunk.rows.push(entry.row);
                chunk.items.push(entry.item);
            }
            place += 1;
        }
        end += 1;
        let is_last = end == total || place == places.end;
        if end % ROWS_A_CALL == 0 || bytes >= BYTES_A_CALL || is_last {
            bytes = 0;
            if outbox.blocking_send(Chunk { end, ..mem::take(&mut chunk) }).is_err() || is_last {
                return ControlFlow::Break(());
            }
        }
        ControlFlow::Continue(())
    })
}
