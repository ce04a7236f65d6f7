//! How far each notification has got.

use std::{collections::BTreeMap, ops::RangeInclusive};

use sea_orm::{
    ColumnTrait, EntityTrait, IntoActiveModel, Iterable, QueryFilter, QueryOrder, QuerySelect,
    sea_query::OnConflict,
};

use super::{
    Transaction,
    entity::outbox::{Column, Entity, Model},
    row::Row,
    subscriptions::decode_cursor,
};
use crate::domain::{Outbox, QueueKey, Result, Time};

impl Transaction {
    /// By the notification's name. One that has never had anything to send has none.
    pub async fn outboxes(&self, queue: QueueKey) -> Result<BTreeMap<String, Outbox>> {
        let outboxes = self.outboxes_of(queue..=queue).await?.into_iter();
        Ok(outboxes.map(|(_, name, outbox)| (name, outbox)).collect())
    }

    pub async fn outboxes_of(
        &self,
        queues: RangeInclusive<QueueKey>,
    ) -> Result<Vec<(QueueKey, String, Outbox)>> {
        let decode = |row: Model| {
            let outbox = Outbox {
                cursor: decode_cursor(&row.cursor)?,
                last_wanted: row.last_wanted,
                due_time: row.due_time.map(Time),
                rest_until: Time(row.rest_until),
                sender: row.sender,
                retry_size: row.retry_size,
                failures: row.failures,
                missed: row.missed,
                last_error: row.last_error,
            };
            Ok((QueueKey(row.queue), row.name, outbox))
        };
        let select = Entity::find().filter(Column::Queue.between(queues.start().0, queues.end().0));
        self.db.models(select).await?.into_iter().map(decode).collect()
    }

    pub async fn save_outbox(&self, queue: QueueKey, name: &str, outbox: &Outbox) -> Result<()> {
        let row = Model {
            queue: queue.0,
            name: name.to_owned(),
            cursor: outbox.cursor.encode(),
            last_wanted: outbox.last_wanted,
            due_time: outbox.due_time.map(|time| time.0),
            rest_until: outbox.rest_until.0,
            sender: outbox.sender,
            retry_size: outbox.retry_size,
            failures: outbox.failures,
            missed: outbox.missed,
            last_error: outbox.last_error.clone(),
        };
        let mut replace = OnConflict::columns([Column::Queue, Column::Name]);
        replace.update_columns(Column::iter().skip(2));
        let insert = Entity::insert(row.into_active_model()).on_conflict(replace);
        self.db.change(insert).await?;
        Ok(())
    }

    pub async fn remove_outbox(&self, queue: QueueKey, name: &str) -> Result<()> {
        self.db.change(Entity::delete_by_id((queue.0, name.to_owned()))).await?;
        Ok(())
    }

    pub(super) async fn remove_outboxes(&self, queue: QueueKey) -> Result<()> {
        self.db.change(Entity::delete_many().filter(Column::Queue.eq(queue.0))).await?;
        Ok(())
    }

    /// The notifications that have something to send, soonest first.
    pub async fn next_outboxes(&self, limit: usize) -> Result<Vec<((QueueKey, String), Time)>> {
        let rows = Entity::find()
            .select_only()
            .columns([Column::Queue, Column::Name, Column::DueTime])
            .filter(Column::DueTime.is_not_null())
            .order_by_asc(Column::DueTime)
            .limit(limit as u64);
        let decode = |row: &Row| Ok(((QueueKey(row.get(0)?), row.get(1)?), Time(row.get(2)?)));
        self.db.select(rows).await?.iter().map(decode).collect()
    }
}
