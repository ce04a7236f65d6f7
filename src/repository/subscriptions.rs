//! The cursors that subscribers keep on the server.

use std::ops::RangeInclusive;

use sea_orm::{
    ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder, QuerySelect,
    sea_query::OnConflict,
};

use super::{
    Transaction,
    entity::subscription::{Column, Entity, Model},
    failure::damaged,
};
use crate::{
    domain::{Cursor, QueueKey, Result},
    proto::SubscriptionStatus,
};

pub(super) fn decode_cursor(stored: &str) -> Result<Cursor> {
    Cursor::decode(stored).map_err(|_| damaged("a saved cursor"))
}

impl Transaction {
    pub async fn saved_cursor(&self, queue: QueueKey, name: &str) -> Result<Option<Cursor>> {
        let row = self.db.models(Entity::find_by_id((queue.0, name.to_owned()))).await?.pop();
        row.map(|row| decode_cursor(&row.cursor)).transpose()
    }

    pub async fn save_cursor(&self, queue: QueueKey, name: &str, cursor: &Cursor) -> Result<()> {
        let row = Model { queue: queue.0, name: name.to_owned(), cursor: cursor.encode() };
        let mut replace = OnConflict::columns([Column::Queue, Column::Name]);
        replace.update_column(Column::Cursor);
        let insert = Entity::insert(row.into_active_model()).on_conflict(replace);
        self.db.change(insert).await?;
        Ok(())
    }

    pub async fn forget_subscription(&self, queue: QueueKey, name: &str) -> Result<()> {
        self.db.change(Entity::delete_by_id((queue.0, name.to_owned()))).await?;
        Ok(())
    }

    pub(super) async fn forget_subscriptions(&self, queue: QueueKey) -> Result<()> {
        self.db.change(Entity::delete_many().filter(Column::Queue.eq(queue.0))).await?;
        Ok(())
    }

    pub async fn count_subscriptions(&self, queue: QueueKey) -> Result<u64> {
        let select = Entity::find().filter(Column::Queue.eq(queue.0));
        let count = select.select_only().expr(Column::Name.count());
        Ok(self.db.select(count).await?[0].get::<i64>(0)?.unsigned_abs())
    }

    /// By queue, and then by name.
    pub async fn subscriptions(
        &self,
        queues: RangeInclusive<QueueKey>,
    ) -> Result<Vec<(QueueKey, SubscriptionStatus)>> {
        let select = Entity::find()
            .filter(Column::Queue.between(queues.start().0, queues.end().0))
            .order_by_asc(Column::Queue)
            .order_by_asc(Column::Name);
        let status = |row: Model| {
            let saved_sequence = decode_cursor(&row.cursor)?.sequence;
            Ok((QueueKey(row.queue), SubscriptionStatus { name: row.name, saved_sequence }))
        };
        self.db.models(select).await?.into_iter().map(status).collect()
    }
}
