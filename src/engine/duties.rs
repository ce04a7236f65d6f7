//! A step of each thing that a queue does by itself. Whatever is left stays due.

use super::session::Session;
use crate::{
    domain::{ItemKey, Result},
    repository::{Direction, Scan},
};

const TIMERS_AT_ONCE: usize = 1000;
const SWEPT_AT_ONCE: usize = 500;

impl Session<'_> {
    pub async fn do_duties(&mut self) -> Result<()> {
        self.trim_journal().await?;
        self.fire_item_timers().await?;
        self.sweep().await?;
        self.follow_through().await?;
        if let Some(load) = self.set.take_ticks() {
            self.load(|set, needs| load.needs(set, needs)).await?;
            // A tick whose item is refused is skipped.
            let _ = self.set.admit(&load);
        }
        self.follow_through().await
    }

    /// Looks again at finished items, after a change of the rules that concern them.
    pub async fn sweep(&mut self) -> Result<()> {
        let Some((first, filter)) = self.set.sweep_scope() else { return Ok(()) };
        self.flush().await?;
        let last = ItemKey(first.queue().last_row());
        let scan = Scan { first, last, direction: Direction::OldestFirst, limit: SWEPT_AT_ONCE };
        let keys = self.transaction.search(&filter, scan, None).await?.keys;
        self.load_items(&keys).await?;
        self.set.sweep(&keys, keys.len() < SWEPT_AT_ONCE);
        Ok(())
    }

    async fn fire_item_timers(&mut self) -> Result<()> {
        let Some(floor) = self.set.due_item_timers() else { return Ok(()) };
        let timers =
            self.transaction.timers(self.set.queue().key, floor, TIMERS_AT_ONCE + 1).await?;
        let due =
            timers.iter().take(TIMERS_AT_ONCE).take_while(|(_, timer)| *timer <= self.set.now());
        let due: Vec<_> = due.map(|(key, _)| *key).collect();
        self.load_items(&due).await?;
        self.set.fire_timers(&due, timers.get(due.len()).map(|(_, timer)| *timer));
        Ok(())
    }

    async fn trim_journal(&mut self) -> Result<()> {
        let Some(cutoff) = self.set.trim_cutoff() else { return Ok(()) };
        let (queue, oldest) = (self.set.queue().key, self.set.head().counters.oldest_entry);
        let (oldest, following) = self.transaction.trim(queue, oldest, cutoff).await?;
        self.transaction.remove_empty_batches(queue, oldest.counters.last_batch_number).await?;
        self.set.forget_empty_batches();
        self.set.note_trimmed(&oldest, following);
        Ok(())
    }
}
