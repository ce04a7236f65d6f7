//! The queues' own rows.

use std::sync::Arc;

use foldhash::HashMap;
use prost::Message;
use sea_orm::{
    ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait, Set,
    sea_query::Expr,
};

use super::{
    Store, Transaction, Writes, entity::queue, failure::damaged, journal, row::Row, rows::Rows,
};
use crate::{
    domain::{Entry, Error, Head, Queue, QueueKey, QueueRef, ReplyBudget, Result, Rules, Time},
    proto,
};

/// A queue that has not been deleted, and how it stands.
pub struct StoredQueue {
    pub queue: Arc<Queue>,
    pub head: Head,
    pub next_timer: Option<Time>,
}

/// A queue to read, and a copy that is used again if it is still current.
pub type Wanted = (QueueKey, Option<Arc<Queue>>);

fn decode(row: queue::Model) -> Result<Queue> {
    let settings = proto::Queue::decode(row.settings.as_slice()).ok();
    let rules = settings.as_ref().and_then(|settings| Rules::check(settings).ok());
    let (settings, rules) = settings.zip(rules).ok_or_else(|| damaged("a queue's settings"))?;
    Ok(Queue {
        key: QueueKey(row.key),
        id: row.id,
        name: row.name,
        create_time: Time(row.create_time),
        version: row.version,
        revision: row.revision,
        settings,
        rules,
    })
}

/// The columns that change with a queue's settings.
fn settings_columns(queue: &Queue) -> queue::ActiveModel {
    let settings = &queue.settings;
    // As the views show every text.
    let description = settings.description.replace('\0', "\u{fffd}");
    queue::ActiveModel {
        version: Set(queue.version),
        revision: Set(queue.revision),
        dequeue_paused: Set(settings.dequeue_paused),
        enqueue_paused: Set(settings.enqueue_paused),
        description: Set(Some(description).filter(|text| !text.is_empty())),
        settings: Set(settings.encode_to_vec()),
        ..Default::default()
    }
}

impl Store {
    /// A new queue has no lock to take, so this is a transaction of its own.
    pub async fn create_queue(&self, mut queue: Queue) -> Result<Queue> {
        let transaction = self.lock_store().await?;
        if let Some(existing) = transaction.find_queue(&QueueRef::Name(queue.name.clone())).await? {
            return Err(Error::QueueExists(existing.name));
        }
        queue.key = transaction.next_queue_key().await?;
        queue.create_time = transaction.now().await?;
        let head = Head::first(&queue);
        let row = queue::ActiveModel {
            key: Set(queue.key.0),
            id: Set(queue.id),
            name: Set(queue.name.clone()),
            folded_name: Set(Some(Queue::fold_name(&queue.name))),
            create_time: Set(queue.create_time.0),
            next_timer: Set(queue.due_time(&head.counters).map(|time| time.0)),
            ..settings_columns(&queue)
        };
        transaction.db.change(queue::Entity::insert(row)).await?;
        let entries = vec![(queue.key, Entry { head, events: Vec::new() })];
        transaction.write(&Writes { entries, ..Writes::default() }).await?;
        transaction.commit().await?;
        Ok(queue)
    }
}

impl Transaction {
    async fn next_queue_key(&self) -> Result<QueueKey> {
        let sql =
            "UPDATE wq_store SET last_queue_key = last_queue_key + 1 RETURNING last_queue_key";
        let rows = self.query(self.sql().push(sql)).await?;
        let key = QueueKey(rows.first().ok_or_else(|| damaged("wq_store"))?.get(0)?);
        if key > QueueKey::MAX {
            return Err(Error::OutOfKeys("queues"));
        }
        Ok(key)
    }

    async fn find_queue(&self, reference: &QueueRef) -> Result<Option<Queue>> {
        let found = match reference {
            QueueRef::Id(id) => queue::Column::Id.eq(*id),
            QueueRef::Name(name) => queue::Column::FoldedName.eq(Queue::fold_name(name)),
        };
        let row = self.db.models(queue::Entity::find().filter(found)).await?.pop();
        row.filter(|row| row.folded_name.is_some()).map(decode).transpose()
    }

    pub async fn queue(&self, reference: &QueueRef) -> Result<Queue> {
        self.find_queue(reference).await?.ok_or_else(|| reference.not_found())
    }

    /// With its counters brought up to the present.
    pub async fn head(&self, queue: &Queue) -> Result<Head> {
        let clock = self.dialect.clock().unwrap_or("NULL");
        let mut sql = self.sql();
        sql.push(&format!("SELECT {}, {clock} FROM (SELECT ? AS key) v", journal::HEAD_COLUMNS));
        sql.push(&self.dialect.join_by_key("wq_journal", "j", &journal::last_entry_of("v.key")));
        let row = self.query(sql.bind(queue.key.0)).await?.pop();
        let row = row.ok_or_else(|| damaged("a queue's journal"))?;
        let mut head = journal::decode_head(&row)?;
        head.counters.advance(&queue.rules, self.time(row.get(4)?));
        Ok(head)
    }

    /// In the order of their folded names: up to `limit`, and at most one more than fit a reply.
    pub async fn list_queues(
        &self,
        among: Option<&[String]>,
        after: &str,
        limit: usize,
    ) -> Result<Vec<Queue>> {
        let select = queue::Entity::find()
            .filter(queue::Column::FoldedName.gt(after))
            .apply_if(among, |select, names| select.filter(queue::Column::FoldedName.is_in(names)))
            .order_by_asc(queue::Column::FoldedName);
        let sizes = select
            .clone()
            .select_only()
            .expr(Expr::cust("octet_length(settings)"))
            .limit(limit as u64);
        let sizes = self.db.select(sizes).await?;
        let sizes = sizes.iter().map(|row| row.get(0)).collect::<Result<Vec<i32>, _>>()?;
        let mut budget = ReplyBudget::new();
        let fitting = sizes.into_iter().take_while(|size| budget.admit(*size as usize)).count();
        let rows = self.db.models(select.limit(limit.min(fitting + 1) as u64)).await?;
        rows.into_iter().map(decode).collect()
    }

    /// Those of these queues that exist, and the store's time after reading them.
    pub async fn read_queues(&self, wanted: &[Wanted]) -> Result<(Vec<StoredQueue>, Time)> {
        let last_entry = journal::last_entry_of("v.key");
        let clock = self.dialect.clock().unwrap_or("NULL");
        let (mut queues, mut reading) = (Vec::new(), None);
        for wanted in wanted.chunks(self.dialect.max_rows()) {
            let mut sql = self.sql();
            sql.push(&format!(
                "SELECT {}, {clock}, q.key, revision, next_timer FROM ",
                journal::HEAD_COLUMNS
            ))
            .rows(Rows::of("key", wanted.iter().map(|(key, _)| key.0)))
            .push(&self.dialect.join_by_key("wq_queues", "q", "v.key"))
            .push(&self.dialect.join_by_key("wq_journal", "j", &last_entry))
            .push("WHERE q.folded_name IS NOT NULL");
            let rows = self.query(&mut sql).await?;
            let copies = wanted.iter().filter_map(|(key, queue)| Some((key.0, queue.clone()?)));
            let mut copies: HashMap<_, _> = copies.collect();
            let mut stale = Vec::new();
            for row in &rows {
                let (key, revision): (i64, i64) = (row.get(5)?, row.get(6)?);
                if copies.get(&key).is_none_or(|queue| queue.revision != revision) {
                    stale.push(key);
                }
            }
            if !stale.is_empty() {
                let select = queue::Entity::find().filter(queue::Column::Key.is_in(stale));
                for row in self.db.models(select).await? {
                    copies.insert(row.key, Arc::new(decode(row)?));
                }
            }
            for row in rows {
                reading = row.get(4)?;
                queues.push(StoredQueue {
                    queue: copies.remove(&row.get(5)?).ok_or_else(|| damaged("a queue"))?,
                    head: journal::decode_head(&row)?,
                    next_timer: row.get::<Option<_>>(7)?.map(Time),
                });
            }
        }
        Ok((queues, self.time(reading)))
    }

    pub(super) async fn save_queue(&self, queue: &Queue) -> Result<()> {
        self.change_queue(queue.key, settings_columns(queue)).await
    }

    pub async fn save_next_timer(&self, key: QueueKey, timer: Option<Time>) -> Result<()> {
        let next_timer = Set(timer.map(|time| time.0));
        self.change_queue(key, queue::ActiveModel { next_timer, ..Default::default() }).await
    }

    /// Frees its name at once. [`Self::purge_queue`] removes its rows.
    pub(super) async fn mark_deleted(&self, key: QueueKey) -> Result<()> {
        self.remove_outboxes(key).await?;
        self.change_queue(key, queue::ActiveModel { folded_name: Set(None), ..Default::default() })
            .await
    }

    async fn change_queue(&self, key: QueueKey, change: queue::ActiveModel) -> Result<()> {
        let update = queue::Entity::update_many().set(change).filter(queue::Column::Key.eq(key.0));
        self.db.change(update).await?;
        Ok(())
    }

    /// The queues whose timers come first, soonest first.
    pub async fn next_timers(&self, limit: usize) -> Result<Vec<(QueueKey, Time)>> {
        let rows = queue::Entity::find()
            .select_only()
            .columns([queue::Column::Key, queue::Column::NextTimer])
            .filter(queue::Column::NextTimer.is_not_null())
            .order_by_asc(queue::Column::NextTimer)
            .limit(limit as u64);
        let decode = |row: &Row| Ok((QueueKey(row.get(0)?), Time(row.get(1)?)));
        self.db.select(rows).await?.iter().map(decode).collect()
    }
}
