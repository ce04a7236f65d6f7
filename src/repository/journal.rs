//! Appending to a queue's journal, reading it, and trimming it.

use prost::Message;

use super::{
    Transaction,
    failure::damaged,
    row::Row,
    rows::{Cell, Column},
};
use crate::domain::{
    Counters, Cursor, Entry, Error, Event, Filter, Head, Mark, Queue, QueueKey, Result, Time, Trail,
};

/// How `counters` and `events` are encoded: as a [`Counters`], and as a run of [`Event`]s, each
/// after its length.
const FORMAT: i32 = 1;
/// One read of the journal stops at the entry that takes it past either of these.
const READ_ENTRIES: usize = 500;
const READ_BYTES: i64 = 128 << 10;

pub(super) const HEAD_COLUMNS: &str = "j.key, j.nonce, j.format, j.counters";

pub(super) const COLUMNS: [Column<(QueueKey, Entry)>; 5] = [
    ("key", |(queue, entry)| Cell::int(queue.row(entry.head.mark.number))),
    ("nonce", |(_, entry)| Cell::int(entry.head.mark.nonce)),
    ("format", |_| Cell::int(FORMAT)),
    ("counters", |(_, entry)| Cell::bytes(entry.head.counters.encode_to_vec())),
    ("events", |(_, entry)| Cell::bytes(pack(&entry.events))),
];

/// The events after a cursor, as far as one read goes.
pub struct Replay {
    pub entries: Vec<Entry>,
    pub reaches_head: bool,
}

/// An entry whose events have not been read, and their size.
type Unread = (Head, i64);

fn pack(events: &[Event]) -> Vec<u8> {
    let mut packed = Vec::with_capacity(events.len() * 64);
    for event in events {
        event.encode_length_delimited(&mut packed).expect("a vector grows as needed");
    }
    packed
}

fn unpack(mut packed: &[u8]) -> Result<Vec<Event>> {
    std::iter::from_fn(|| (!packed.is_empty()).then(|| Event::decode_length_delimited(&mut packed)))
        .collect::<Result<_, _>>()
        .map_err(|_| damaged("a journal entry's events"))
}

/// The key of the latest entry of the queue whose key is in this column.
pub(super) fn last_entry_of(queue: &str) -> String {
    format!(
        "(SELECT key FROM wq_journal WHERE key BETWEEN {queue} * {0} AND {queue} * {0} + {1}
          ORDER BY key DESC LIMIT 1)",
        QueueKey::MAX_NUMBER + 1,
        QueueKey::MAX_NUMBER,
    )
}

/// From a row that begins with [`HEAD_COLUMNS`].
pub(super) fn decode_head(row: &Row) -> Result<Head> {
    let (key, nonce, format): (i64, i64, i32) = (row.get(0)?, row.get(1)?, row.get(2)?);
    let counters = Counters::decode(row.get::<&[u8]>(3)?).ok().filter(|_| format == FORMAT);
    Ok(Head {
        mark: Mark { number: key & QueueKey::MAX_NUMBER, nonce },
        counters: counters.ok_or_else(|| damaged("a journal entry"))?,
    })
}

impl Transaction {
    /// The place before the oldest event that is kept.
    pub async fn first_cursor(&self, queue: &Queue, head: &Head) -> Result<Cursor> {
        let oldest = self.heads_from(queue.key, head.counters.oldest_entry, 1).await?.pop();
        Ok(oldest.ok_or_else(|| damaged("a journal's first entry"))?.0.cursor(queue.id))
    }

    /// Refuses a cursor unless the store has every event after it.
    pub async fn check_cursor(&self, queue: &Queue, cursor: &Cursor) -> Result<()> {
        self.heads_from_cursor(queue, cursor, 1).await.map(drop)
    }

    pub async fn replay(&self, queue: &Queue, cursor: &Cursor) -> Result<Replay> {
        let mut heads = self.heads_from_cursor(queue, cursor, READ_ENTRIES).await?;
        let has_all = heads.len() < READ_ENTRIES;
        if cursor.sequence == heads[0].0.counters.last_sequence {
            heads.remove(0);
        }
        let mut entries = self.read_events(queue.key, &heads).await?;
        if let Some(first) = entries.first_mut() {
            first.events.retain(|event| event.sequence > cursor.sequence);
        }
        Ok(Replay { reaches_head: has_all && entries.len() == heads.len(), entries })
    }

    /// Drops some of the entries after `oldest` that are not newer than `cutoff`, and keeps their
    /// events for the items that remain. The last stays without its events, so that a cursor at
    /// its end stays good. Returns the new oldest entry, and the time of the one after it.
    pub async fn trim(
        &self,
        queue: QueueKey,
        oldest: i64,
        cutoff: Time,
    ) -> Result<(Head, Option<Time>)> {
        let mut heads = self.heads_from(queue, oldest, READ_ENTRIES).await?;
        let (_, later) = heads.split_first().ok_or_else(|| damaged("a journal's first entry"))?;
        // One is left over, to give the time of the next.
        let old = later
            .iter()
            .take(READ_ENTRIES - 2)
            .take_while(|(head, _)| head.counters.now() <= cutoff);
        let entries = self.read_events(queue, &later[..old.count()]).await?;
        let following = later.get(entries.len()).map(|(head, _)| head.counters.now());
        let (last, _) = heads.swap_remove(entries.len());

        let mut events: Vec<_> = entries.into_iter().flat_map(|entry| entry.events).collect();
        events.retain(|event| (1..=Trail::EVENTS_COVERED).contains(&event.item_version));
        let keys: Vec<_> = events.iter().map(|event| queue.item(event.item_number)).collect();
        let remaining = self.matching(&Filter::default(), &keys).await?;
        events.retain(|event| remaining.binary_search(&queue.item(event.item_number)).is_ok());
        self.add_history(queue, events).await?;

        let (mut sql, last_key) = (self.sql(), queue.row(last.mark.number));
        sql.push("DELETE FROM wq_journal WHERE key >= ? AND key < ?")
            .bind(queue.row(oldest))
            .bind(last_key);
        self.execute(&mut sql).await?;
        sql.push("UPDATE wq_journal SET events = ? WHERE key = ?").bind(pack(&[])).bind(last_key);
        self.execute(&mut sql).await?;
        Ok((last, following))
    }

    pub(super) async fn events_between(
        &self,
        queue: QueueKey,
        first: i64,
        last: i64,
    ) -> Result<Vec<Vec<Event>>> {
        let mut sql = self.sql();
        sql.push("SELECT events FROM wq_journal WHERE key BETWEEN ? AND ? ORDER BY key");
        let rows = self.query(sql.bind(queue.row(first)).bind(queue.row(last))).await?;
        rows.iter().map(|row| unpack(row.get(0)?)).collect()
    }

    /// The first of these consecutive entries, as many as one read takes.
    async fn read_events(&self, queue: QueueKey, heads: &[Unread]) -> Result<Vec<Entry>> {
        let mut bytes = 0;
        let within = heads.iter().take_while(|(_, size)| {
            bytes += size;
            bytes - size <= READ_BYTES
        });
        let heads: Vec<_> = within.map(|(head, _)| head.clone()).collect();
        let Some((first, last)) = heads.first().zip(heads.last()) else { return Ok(Vec::new()) };
        let events = self.events_between(queue, first.mark.number, last.mark.number).await?;
        Ok(heads.into_iter().zip(events).map(|(head, events)| Entry { head, events }).collect())
    }

    async fn heads_from_cursor(
        &self,
        queue: &Queue,
        cursor: &Cursor,
        limit: usize,
    ) -> Result<Vec<Unread>> {
        let heads = self.heads_from(queue.key, cursor.scanned, limit).await?;
        let goes_on = heads.first().is_some_and(|(head, size)| {
            let end = head.cursor(queue.id);
            let has_the_rest =
                cursor.sequence == end.sequence || (cursor.sequence < end.sequence && *size > 0);
            (end.queue, end.mark) == (cursor.queue, cursor.mark) && has_the_rest
        });
        if goes_on { Ok(heads) } else { Err(Error::CursorExpired) }
    }

    async fn heads_from(&self, queue: QueueKey, first: i64, limit: usize) -> Result<Vec<Unread>> {
        let mut sql = self.sql();
        sql.push(&format!(
            "SELECT {HEAD_COLUMNS}, octet_length(events) FROM wq_journal j
             WHERE key BETWEEN ? AND ? ORDER BY key LIMIT {limit}"
        ));
        let rows = self.query(sql.bind(queue.row(first)).bind(queue.last_row())).await?;
        let decode = |row| Ok((decode_head(row)?, row.get::<i32>(4)?.into()));
        rows.iter().map(decode).collect()
    }
}

#[cfg(test)]
mod fuzz;
