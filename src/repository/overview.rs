//! What statistics need, for many queues at once: one query for each kind, and no settings.

use foldhash::HashMap;

use super::{Transaction, index_keys::FRESH, journal, rows::Rows};
use crate::domain::{Counters, QueueKey, Result, Time};

/// A queue without its rules, which take long to read and compile.
pub struct QueueSummary {
    pub key: QueueKey,
    pub name: String,
    pub dequeue_paused: bool,
    pub enqueue_paused: bool,
    pub counters: Counters,
}

impl Transaction {
    /// The queues that follow this key, in the order of their keys.
    pub async fn summaries(&self, after: QueueKey, limit: usize) -> Result<Vec<QueueSummary>> {
        let mut sql = self.sql();
        sql.push(&format!(
            "SELECT {}, v.key, name, dequeue_paused, enqueue_paused FROM (
                 SELECT key, name, dequeue_paused, enqueue_paused FROM wq_queues
                 WHERE key > ? AND folded_name IS NOT NULL ORDER BY key LIMIT {limit}) v
             {} ORDER BY v.key",
            journal::HEAD_COLUMNS,
            self.dialect.join_by_key("wq_journal", "j", &journal::last_entry_of("v.key")),
        ));
        let rows = self.query(sql.bind(after.0)).await?;
        let decode = |row| {
            Ok(QueueSummary {
                counters: journal::decode_head(row)?.counters,
                key: QueueKey(row.get(4)?),
                name: row.get(5)?,
                dequeue_paused: row.get(6)?,
                enqueue_paused: row.get(7)?,
            })
        };
        rows.iter().map(decode).collect()
    }

    /// When the item that has been ready longest became so, for each queue that has one.
    pub async fn oldest_ready_times(&self, queues: &[QueueKey]) -> Result<HashMap<QueueKey, Time>> {
        let key = self.dialect.indexed_key("i");
        let mut times = HashMap::default();
        for queues in queues.chunks(self.dialect.max_rows()) {
            let mut sql = self.sql();
            sql.push(&format!(
                "SELECT v.queue,
                   (SELECT min(ready_time) FROM wq_items
                    WHERE queue = v.queue AND ready_time IS NOT NULL),
                   (SELECT create_time FROM wq_item_bodies WHERE key = (
                      SELECT key FROM wq_items i
                      WHERE lane = {FRESH} AND {key} BETWEEN v.first_row AND v.last_row
                      ORDER BY {key} LIMIT 1))
                 FROM ",
            ));
            sql.rows(Rows(vec![
                ("queue", queues.iter().map(|queue| queue.0.into()).collect()),
                ("first_row", queues.iter().map(|queue| queue.first_row().into()).collect()),
                ("last_row", queues.iter().map(|queue| queue.last_row().into()).collect()),
            ]));
            for row in self.query(&mut sql).await? {
                let queue = QueueKey(row.get(0)?);
                let later: Option<i64> = row.get(1)?;
                let since_creation: Option<i64> = row.get(2)?;
                let oldest = later.into_iter().chain(since_creation).min();
                times.extend(oldest.map(|time| (queue, Time(time))));
            }
        }
        Ok(times)
    }

    /// Each queue's last sequence number as of the journal entry given with it.
    pub async fn sequences_at(
        &self,
        entries: &[(QueueKey, i64)],
    ) -> Result<HashMap<QueueKey, i64>> {
        let mut sequences = HashMap::default();
        for entries in entries.chunks(self.dialect.max_rows()) {
            let mut sql = self.sql();
            sql.push(&format!("SELECT {}, v.queue FROM ", journal::HEAD_COLUMNS));
            sql.rows(Rows(vec![
                ("queue", entries.iter().map(|(queue, _)| queue.0.into()).collect()),
                ("key", entries.iter().map(|(queue, entry)| queue.row(*entry).into()).collect()),
            ]));
            sql.push(&self.dialect.join_by_key("wq_journal", "j", "v.key"));
            for row in self.query(&mut sql).await? {
                let sequence = journal::decode_head(&row)?.counters.last_sequence;
                sequences.insert(QueueKey(row.get(4)?), sequence);
            }
        }
        Ok(sequences)
    }
}
