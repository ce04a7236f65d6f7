//! Clearing away a deleted queue, a step at a time.

use sea_orm::{EntityTrait, Value};

use super::{Transaction, entity::queue, index_keys::queue_bytes};
use crate::domain::{QueueKey, Result};

const STEP_ROWS: u64 = 1000;

/// The tables whose keys begin with the queue's.
const TABLES: [(&str, &str); 7] = [
    ("wq_history", "item"),
    ("wq_items", "key"),
    ("wq_item_bodies", "key"),
    ("wq_tombstones", "key"),
    ("wq_batches", "key"),
    ("wq_activity", "key"),
    ("wq_journal", "key"),
];

impl Transaction {
    /// Removes some of a deleted queue's rows, and with the last of them the queue's own.
    pub async fn purge_queue(&self, key: QueueKey) -> Result<()> {
        let row = self.db.models(queue::Entity::find_by_id(key.0)).await?.pop();
        if row.is_none_or(|row| row.folded_name.is_some()) {
            return Ok(());
        }
        let numbered = TABLES.map(|(table, column)| {
            (table, column, [key.first_row(), key.last_row()].map(Value::from))
        });
        // No tag begins with the byte 255.
        let places = [0, 255].map(|edge| Value::from([&queue_bytes(key)[..], &[edge]].concat()));
        for (table, column, [first, last]) in
            [("wq_ready_tags", "place", places)].into_iter().chain(numbered)
        {
            let mut sql = self.sql();
            sql.push(&format!(
                "DELETE FROM {table} WHERE {column} BETWEEN ? AND coalesce((
                    SELECT {column} FROM {table} WHERE {column} BETWEEN ? AND ?
                    ORDER BY {column} LIMIT 1 OFFSET {STEP_ROWS}), ?)"
            ));
            if self
                .execute(sql.bind(first.clone()).bind(first).bind(last.clone()).bind(last))
                .await?
                > STEP_ROWS
            {
                return Ok(());
            }
        }
        self.forget_subscriptions(key).await?;
        self.db.change(queue::Entity::delete_by_id(key.0)).await?;
        Ok(())
    }
}
