//! An item's own events, which last as long as it does.

use std::collections::BTreeMap;

use prost::Message;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect};

use super::{
    Transaction,
    entity::history,
    failure::damaged,
    rows::{Cell, Column},
};
use crate::domain::{Event, Item, ItemKey, QueueKey, ReplyBudget, Result, Trail};

const ROWS_AT_ONCE: u64 = 50;

pub(super) const COLUMNS: [Column<(ItemKey, Event)>; 3] = [
    ("item", |(item, _)| Cell::int(item.0)),
    ("version", |(_, event)| Cell::int(event.item_version)),
    ("event", |(_, event)| Cell::bytes(event.encode_to_vec())),
];

impl Transaction {
    pub(super) async fn add_history(&self, queue: QueueKey, events: Vec<Event>) -> Result<()> {
        let rows: Vec<_> =
            events.into_iter().map(|event| (queue.item(event.item_number), event)).collect();
        self.run(self.composer().inserts("wq_history", &COLUMNS, &rows)).await
    }

    /// An item's events after the one that gave it `version`: as many as fit a reply, up to `limit`.
    pub async fn history(&self, item: &Item, version: i64, limit: usize) -> Result<Vec<Event>> {
        let mut found = BTreeMap::new();
        if version < Trail::EVENTS_COVERED {
            for entry in item.trail.entries() {
                let events = self
                    .events_between(item.key.queue(), entry, entry)
                    .await?
                    .into_iter()
                    .flatten();
                let own = events.filter(|event| event.item_number == item.key.number());
                found.extend(own.map(|event| (event.item_version, event)));
            }
        }

        let (mut events, mut budget) = (Vec::new(), ReplyBudget::new());
        for version in (version.saturating_add(1)..=item.version).take(limit) {
            if !found.contains_key(&version) {
                found.extend(self.history_rows(item.key, version).await?);
            }
            let event = found.remove(&version).ok_or_else(|| damaged("an item's history"))?;
            if !budget.admit(event.text_size()) {
                break;
            }
            events.push(event);
        }
        Ok(events)
    }

    async fn history_rows(&self, item: ItemKey, from_version: i64) -> Result<Vec<(i64, Event)>> {
        let rows = history::Entity::find()
            .filter(history::Column::Item.eq(item.0))
            .filter(history::Column::Version.gte(from_version))
            .order_by_asc(history::Column::Version)
            .limit(ROWS_AT_ONCE);
        let decode = |row: history::Model| {
            Ok((row.version, Event::decode(row.event.as_slice()).map_err(|_| damaged("an event"))?))
        };
        self.db.models(rows).await?.into_iter().map(decode).collect()
    }
}
