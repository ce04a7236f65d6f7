use std::sync::Arc;

use prost::Message;
use sea_orm::{
    ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, Select, sea_query::Expr,
};

use super::{
    Transaction,
    entity::batch::{Column, Entity, Model},
    failure::damaged,
    rows::{self, Cell},
};
use crate::domain::{Batch, Counts, ItemKey, QueueKey, Result, Time};

pub(super) const COLUMNS: [rows::Column<Batch>; 8] = [
    ("key", |batch| Cell::int(batch.key)),
    ("queue", |batch| Cell::int(ItemKey(batch.key).queue().0)),
    ("name", |batch| Cell::Label(Some(&batch.name))),
    ("sealed", |batch| Cell::Flag(batch.sealed)),
    ("stored", |batch| Cell::int(batch.stored)),
    ("create_time", |batch| Cell::int(batch.create_time.0)),
    ("finish_time", |batch| Cell::time(batch.finish_time)),
    ("counts", |batch| Cell::bytes(batch.counts.encode_to_vec())),
];

impl Transaction {
    pub async fn batch_named(&self, queue: QueueKey, name: &str) -> Result<Option<Batch>> {
        let select = Entity::find().filter(Column::Queue.eq(queue.0)).filter(Column::Name.eq(name));
        Ok(self.select_batches(select).await?.pop())
    }

    pub async fn batches(
        &self,
        queue: QueueKey,
        keys: &[i64],
        names: &[Arc<str>],
    ) -> Result<Vec<Batch>> {
        let mut batches = Vec::new();
        for keys in keys.chunks(self.dialect.max_rows()) {
            let select = Entity::find().filter(Column::Key.is_in(keys.iter().copied()));
            batches.extend(self.select_batches(select).await?);
        }
        for name in names {
            batches.extend(self.batch_named(queue, name).await?);
        }
        Ok(batches)
    }

    /// Newest first.
    pub async fn list_batches(
        &self,
        queue: QueueKey,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Vec<Batch>> {
        let select = Entity::find()
            .filter(
                Column::Key
                    .between(queue.first_row(), before.map_or(queue.last_row(), |key| key - 1)),
            )
            .order_by_desc(Column::Key)
            .limit(limit as u64);
        self.select_batches(select).await
    }

    /// Removes the batches up to this number that never had an item.
    pub async fn remove_empty_batches(&self, queue: QueueKey, last_number: i64) -> Result<()> {
        // The sum keeps the planner to the index of empty batches.
        let of_that_time = format!(
            "stored = 0 AND key + 0 BETWEEN {} AND {}",
            queue.first_row(),
            queue.row(last_number)
        );
        self.db.change(Entity::delete_many().filter(Expr::cust(of_that_time))).await?;
        Ok(())
    }

    async fn select_batches(&self, select: Select<Entity>) -> Result<Vec<Batch>> {
        let decode = |row: Model| {
            Ok(Batch {
                key: row.key,
                name: row.name.into(),
                sealed: row.sealed,
                counts: Counts::decode(row.counts.as_slice())
                    .map_err(|_| damaged("a batch's counts"))?,
                stored: row.stored,
                create_time: Time(row.create_time),
                finish_time: row.finish_time.map(Time),
            })
        };
        self.db.models(select).await?.into_iter().map(decode).collect()
    }
}
