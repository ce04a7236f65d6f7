//! Writing what the rules have done, for all of a transaction's queues at once.

use super::{
    Transaction, batches,
    dialect::Sql,
    history,
    item_write::{ItemWrites, is_light},
    journal, postgres,
    statements::Composer,
};
use crate::domain::{Changes, Entry, Event, ItemKey, QueueKey, Result};

/// With more items than this, statements that fit their rows save more than round trips cost.
const MAX_JOINED_ITEMS: usize = 256;

#[derive(Default)]
pub struct Writes {
    pub changes: Vec<(QueueKey, Changes)>,
    pub history: Vec<(ItemKey, Event)>,
    pub entries: Vec<(QueueKey, Entry)>,
}

impl Transaction {
    pub async fn write(&self, writes: &Writes) -> Result<()> {
        self.write_rarities(writes).await?;
        let joinable = self.write_or_compose(writes).await?;
        self.execute_joined(joinable).await
    }

    /// Only the commit may follow, which may be what sends them.
    pub async fn write_last(&mut self, writes: &Writes) -> Result<()> {
        self.write_rarities(writes).await?;
        let joinable = self.write_or_compose(writes).await?;
        if self.db.is_locked() {
            return self.execute_joined(joinable).await;
        }
        self.held_back = joinable;
        Ok(())
    }

    /// They go first, since a new item may have the id of a removed one.
    async fn write_rarities(&self, writes: &Writes) -> Result<()> {
        for (queue, changes) in &writes.changes {
            if !changes.removed.is_empty() {
                Box::pin(self.remove_items(&changes.removed)).await?;
                Box::pin(self.add_tombstones(&changes.tombstones)).await?;
            }
            self.update_bodies(&changes.updated).await?;
            self.delete("wq_batches WHERE key", changes.removed_batches.iter().copied()).await?;
            if let Some(reading) = &changes.activity {
                Box::pin(self.add_activity(*queue, reading)).await?;
            }
            if let Some(queue) = &changes.queue {
                Box::pin(self.save_queue(queue)).await?;
            }
            if changes.queue_deleted {
                Box::pin(self.mark_deleted(*queue)).await?;
            }
        }
        Ok(())
    }

    /// Writes the rest, or returns its statements if they are better sent as one.
    async fn write_or_compose(&self, writes: &Writes) -> Result<Vec<Sql>> {
        let changes = Vec::from_iter(writes.changes.iter().map(|(_, changes)| changes));
        let count: usize = changes.iter().map(|it| it.created.len() + it.updated.len()).sum();
        let joins = self.dialect.joins_writes()
            && count <= MAX_JOINED_ITEMS
            && changes.iter().all(|it| it.updated.iter().all(|(before, _)| is_light(before)));
        let composer = Composer { joins, ..self.composer() };

        let items = ItemWrites::of(changes.clone());
        let saved_batches = Vec::from_iter(changes.iter().flat_map(|it| &it.batches));
        let statements = [
            composer.inserts("wq_journal", &journal::COLUMNS, &writes.entries),
            items.statements(composer),
            composer.upserts("wq_batches", &batches::COLUMNS, saved_batches),
            composer.inserts("wq_history", &history::COLUMNS, &writes.history),
        ];
        let statements = Box::new(statements.into_iter().flatten());
        if joins {
            Ok(statements.collect())
        } else {
            self.run(statements).await.map(|()| Vec::new())
        }
    }

    async fn execute_joined(&self, statements: Vec<Sql>) -> Result<()> {
        if !statements.is_empty() {
            self.db.execute(postgres::join(None, statements)).await?;
        }
        Ok(())
    }
}
