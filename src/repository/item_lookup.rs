//! Finding items' keys through one index each.

use std::sync::Arc;

use sea_orm::Value;
use uuid::Uuid;

use super::{Transaction, dialect::Sql, rows::Rows};
use crate::domain::{ItemKey, Line, QueueKey, Result, Standing, Time};

impl Transaction {
    pub async fn keys_by_id(&self, queue: QueueKey, ids: &[Uuid]) -> Result<Vec<ItemKey>> {
        let lookup = "wq_item_bodies WHERE queue = ? AND id = v.wanted";
        self.key_for_each(lookup, queue, ids, |id| (*id).into()).await
    }

    /// The newest item with each reference.
    pub async fn keys_by_reference(
        &self,
        queue: QueueKey,
        references: &[Arc<str>],
    ) -> Result<Vec<ItemKey>> {
        let lookup = format!(
            "wq_item_bodies b WHERE queue = ? AND reference = v.wanted ORDER BY {} DESC",
            self.dialect.indexed_key("b")
        );
        self.key_for_each(&lookup, queue, references, |text| (&**text).into()).await
    }

    /// An open item with each reference.
    pub async fn open_keys_by_reference(
        &self,
        queue: QueueKey,
        references: &[Arc<str>],
    ) -> Result<Vec<ItemKey>> {
        let lookup = "wq_items WHERE queue = ? AND open_reference = v.wanted";
        self.key_for_each(lookup, queue, references, |text| (&**text).into()).await
    }

    /// The items that have a standing in a line, in no order.
    pub async fn keys_in_line(&self, queue: QueueKey, limit: usize) -> Result<Vec<ItemKey>> {
        let sql = "SELECT key FROM wq_items WHERE queue = ? AND standing IS NOT NULL LIMIT ?";
        self.query_keys(self.sql().push(sql).bind(queue.0).bind(limit as i64)).await
    }

    pub async fn lines(
        &self,
        queue: QueueKey,
        ordering_keys: &[Arc<str>],
    ) -> Result<Vec<(Arc<str>, Line)>> {
        let firsts = Standing::ALL.map(|standing| {
            format!(
                "(SELECT key FROM wq_items i WHERE queue = ? AND ordering_key = v.wanted
                  AND standing IS NOT NULL AND standing = {} ORDER BY {} LIMIT 1)",
                standing as i32,
                self.dialect.indexed_key("i"),
            )
        });
        let mut lines = Vec::new();
        for ordering_keys in ordering_keys.chunks(self.dialect.max_rows()) {
            let mut sql = self.sql();
            sql.push(&format!("SELECT v.wanted, {} FROM ", firsts.join(", ")));
            sql.bind(queue.0).bind(queue.0).bind(queue.0);
            for row in self
                .query(sql.rows(Rows::of("wanted", ordering_keys.iter().map(|key| &**key))))
                .await?
            {
                let firsts: [Option<i64>; 3] = [row.get(1)?, row.get(2)?, row.get(3)?];
                lines.push((row.get::<&str>(0)?.into(), Line(firsts.map(|key| key.map(ItemKey)))));
            }
        }
        Ok(lines)
    }

    /// The queue's earliest timers. None is before `floor`, and starting there skips dead entries.
    pub async fn timers(
        &self,
        queue: QueueKey,
        floor: Time,
        limit: usize,
    ) -> Result<Vec<(ItemKey, Time)>> {
        let mut sql = self.sql();
        sql.push(
            "SELECT key, timer FROM wq_items WHERE queue = ? AND timer >= ? ORDER BY timer LIMIT ?",
        );
        let rows = self.query(sql.bind(queue.0).bind(floor.0).bind(limit as i64)).await?;
        rows.iter().map(|row| Ok((ItemKey(row.get(0)?), Time(row.get(1)?)))).collect()
    }

    async fn key_for_each<T: Sync>(
        &self,
        lookup: &str,
        queue: QueueKey,
        wanted: &[T],
        value_of: fn(&T) -> Value,
    ) -> Result<Vec<ItemKey>> {
        let mut keys = Vec::new();
        for wanted in wanted.chunks(self.dialect.max_rows()) {
            let mut sql = self.sql();
            sql.push(&format!(
                "SELECT key FROM (SELECT (SELECT key FROM {lookup} LIMIT 1) AS key FROM "
            ))
            .bind(queue.0)
            .rows(Rows::of("wanted", wanted.iter().map(value_of)))
            .push(") AS found WHERE key IS NOT NULL");
            keys.extend(self.query_keys(&mut sql).await?);
        }
        Ok(keys)
    }

    pub(super) async fn query_keys(&self, sql: &mut Sql) -> Result<Vec<ItemKey>> {
        let rows = self.query(sql).await?;
        rows.iter().map(|row| Ok(ItemKey(row.get(0)?))).collect()
    }
}
