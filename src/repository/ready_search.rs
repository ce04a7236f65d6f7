//! Finding the ready items that match a filter, through the index that suits it.

use super::{
    Transaction,
    conditions::{push_batch, push_conditions, push_reference},
    index_keys::rank_range,
    item_search::MANY,
};
use crate::domain::{Filter, ItemKey, QueueKey, Rank, Result};

/// The index of all ranks cannot serve this, whatever the statistics say. That of batches holds it.
const DISGUISED_RANK: &str = "substr(ready_rank, 1)";

impl Transaction {
    /// The matching ready items, in the order that they are handed out.
    pub async fn search_ready(
        &self,
        queue: QueueKey,
        filter: &Filter,
        after: Option<Rank>,
        limit: usize,
    ) -> Result<Vec<ItemKey>> {
        let by_reference =
            self.has_few_references("wq_items", "open_reference", queue, filter).await?;
        let tag = if by_reference { None } else { self.rarest_tag(queue, filter).await? };
        let (mut sql, order);
        if by_reference {
            (sql, order) = (self.select_items("wq_items i", filter), DISGUISED_RANK);
            push_reference(sql.push("i.queue = ?").bind(queue.0), "open_reference", filter);
        } else if tag.is_some() {
            let tagged =
                format!("wq_ready_tags t {}", self.dialect.join_by_key("wq_items", "i", "t.item"));
            (sql, order) = (self.select_items(&tagged, filter), "place");
            sql.push("true");
        } else {
            sql = self.select_items("wq_items i", filter);
            order = if filter.batch.is_some() { DISGUISED_RANK } else { "ready_rank" };
            push_batch(sql.push("true"), "ready_batch", queue, filter);
        }
        let [start, end] = rank_range(queue, tag, after);
        sql.push(&format!(" AND {order} > ? AND {order} < ?")).bind(start).bind(end);
        push_conditions(&mut sql, queue, filter);
        self.query_keys(sql.push(&format!(" ORDER BY {order} LIMIT ?")).bind(limit as i64)).await
    }

    /// Of the filter's tags, the one that the fewest ready items have.
    async fn rarest_tag<'a>(&self, queue: QueueKey, filter: &'a Filter) -> Result<Option<&'a str>> {
        if filter.tags.iter().count() <= 1 {
            return Ok(filter.tags.iter().next());
        }
        let mut counts = Vec::new();
        for tag in filter.tags.iter() {
            let [start, end] = rank_range(queue, Some(tag), None);
            let mut sql = self.sql();
            sql.push(&format!(
                "SELECT count(*) FROM (SELECT 1 FROM wq_ready_tags
                 WHERE place > ? AND place < ? LIMIT {MANY}) AS first"
            ));
            let row = self.query(sql.bind(start).bind(end)).await?.pop();
            counts.push((row.map(|row| row.get::<i64>(0)).transpose()?, tag));
        }
        Ok(counts.into_iter().min().map(|(_, tag)| tag))
    }
}
