//! The queues of a transaction: keeps their working sets and the store in step.

use std::{mem, sync::Arc};

use foldhash::HashMap;

use super::alarm::POLL;
use crate::{
    domain::{Ending, Found, Item, ItemKey, Needs, Outbox, QueueKey, Result, WorkingSet},
    repository::{Transaction, Writes},
};

/// The fewest ready items to fetch for a working set that is likely to last.
const READ_AHEAD: usize = 256;
/// The most that one queue's working set keeps between transactions.
const MAX_SET_BYTES: usize = 32 << 20;

pub struct Session<'a> {
    pub transaction: &'a Transaction,
    /// The queue that is being worked on.
    pub set: WorkingSet,
    others: HashMap<QueueKey, WorkingSet>,
    /// Of the command that is running.
    pub caller_has_gone: bool,
    /// What the replies so far will take.
    pub reply_bytes: usize,
    pub news: News,
}

/// What the background duties should hear of after the commit.
#[derive(Clone, Copy, Default)]
pub struct News {
    pub timers: bool,
    pub outboxes: bool,
}

impl<'a> Session<'a> {
    /// `None` if there are no sets.
    pub fn new(transaction: &'a Transaction, mut sets: Vec<WorkingSet>) -> Option<Self> {
        let set = sets.pop()?;
        let others = sets.into_iter().map(|set| (set.queue().key, set)).collect();
        Some(Self {
            transaction,
            set,
            others,
            caller_has_gone: false,
            reply_bytes: 0,
            news: News::default(),
        })
    }

    pub fn set_of(&self, queue: QueueKey) -> Option<&WorkingSet> {
        if self.set.queue().key == queue { Some(&self.set) } else { self.others.get(&queue) }
    }

    /// Turns to another queue, if the transaction has it.
    pub fn enter(&mut self, queue: QueueKey) -> bool {
        if let Some(set) = self.others.remove(&queue) {
            let left = mem::replace(&mut self.set, set);
            self.others.insert(left.queue().key, left);
        }
        self.set.queue().key == queue
    }

    pub fn into_sets(mut self) -> HashMap<QueueKey, WorkingSet> {
        self.others.insert(self.set.queue().key, self.set);
        self.others
    }

    /// Fetches whatever the working set lacks of what `ask` adds to the needs.
    pub async fn load(&mut self, ask: impl FnOnce(&WorkingSet, &mut Needs)) -> Result<()> {
        let mut needs = Needs::default();
        ask(&self.set, &mut needs);
        let needs = self.set.unanswered(needs);
        if needs == Needs::default() {
            return Ok(());
        }
        // Most commands need nothing, and should not carry the size of this future.
        Box::pin(self.fetch(needs)).await
    }

    async fn fetch(&mut self, mut needs: Needs) -> Result<()> {
        self.flush().await?;
        let (store, queue) = (self.transaction, self.set.queue().key);
        let lines_are_few = self.set.head().counters.in_line <= READ_AHEAD as i64;
        if !needs.lines.is_empty() && lines_are_few && self.set.is_warm() {
            // With all their items in memory, no line is asked for again.
            let keys = self.set.unknown(store.keys_in_line(queue, READ_AHEAD).await?);
            self.set.learn_items(&keys, store.items(&keys).await?);
            needs.lines.retain(|_| !self.set.has_all_lines());
        }
        let mut found = Found {
            by_id: store.keys_by_id(queue, &needs.ids).await?,
            holders: if self.set.only_open_items_hold_references() {
                store.open_keys_by_reference(queue, &needs.references).await?
            } else {
                store.keys_by_reference(queue, &needs.references).await?
            },
            tombstones: Vec::new(),
            lines: store.lines(queue, &needs.lines).await?,
            batches: store.batches(queue, &needs.batches, &needs.batch_names).await?,
            ready: Vec::new(),
        };
        if self.set.tombstones_hold_references() {
            found.tombstones = store.tombstones_by_reference(queue, &needs.references).await?;
        }
        if needs.ready > 0 && self.set.is_warm() {
            needs.ready = needs.ready.max(READ_AHEAD);
        }

        let mut keys = [&needs.items[..], &found.by_id, &found.holders].concat();
        keys.extend(found.lines.iter().flat_map(|(_, line)| line.front()));
        let (keys, after) = (self.set.unknown(keys), self.set.last_known_rank());
        let items =
            store.working_items(queue, &keys, &needs.requests, (after, needs.ready)).await?;
        found.ready.extend(items.iter().filter_map(Item::rank).filter(|rank| Some(*rank) > after));
        found.ready.sort_unstable();
        found.ready.truncate(needs.ready);
        self.set.learn_items(&keys, items);
        self.set.learn_answers(needs, found);
        Ok(())
    }

    pub async fn load_items(&mut self, keys: &[ItemKey]) -> Result<()> {
        self.load(|_, needs| needs.items.extend(keys)).await
    }

    /// Writes the changes so far, so that a query sees them.
    pub async fn flush(&mut self) -> Result<()> {
        let changes = vec![(self.set.queue().key, self.set.take_changes())];
        self.transaction.write(&Writes { changes, ..Writes::default() }).await
    }

    /// Lets the changes to items reach their ordering keys and batches.
    pub async fn follow_through(&mut self) -> Result<()> {
        while self.set.has_consequences() {
            self.load(WorkingSet::consequences_need).await?;
            self.set.apply_consequences();
        }
        Ok(())
    }

    /// Makes items whole for a reply.
    pub async fn fetch_texts(&mut self, items: &mut [Arc<Item>]) -> Result<()> {
        self.reply_bytes += items.iter().map(|item| item.text_size()).sum::<usize>();
        let lacking = items.iter_mut().filter(|item| item.has_stored_text());
        let lacking: Vec<_> = lacking.map(Arc::make_mut).collect();
        if lacking.is_empty() {
            return Ok(());
        }
        Box::pin(self.transaction.fetch_texts(lacking)).await
    }

    /// Adds all that is left of the queue's changes to `writes`. Returns whether it has an entry.
    pub async fn finish(&mut self, writes: &mut Writes) -> Result<bool> {
        let (store, queue) = (self.transaction, Arc::clone(self.set.queue()));
        writes.changes.push((queue.key, self.set.take_changes()));
        let history = self.set.history();
        writes.history.extend(history.map(|it| (queue.key.item(it.item_number), it.clone())));
        let Some(Ending { entry, next_timer, to_send }) = self.set.end(MAX_SET_BYTES) else {
            return Ok(false);
        };
        if let Some(timer) = next_timer {
            store.save_next_timer(queue.key, timer).await?;
            // A later one is found in time without being told of.
            self.news.timers |= timer.is_some_and(|timer| timer <= self.set.now() + 2 * POLL);
        }
        if !to_send.is_empty() {
            let mut outboxes = store.outboxes(queue.key).await?;
            for (name, sequences) in to_send {
                let mut start = entry.head.cursor(queue.id);
                start.sequence = sequences.start() - 1;
                let mut outbox = outboxes.remove(&name).unwrap_or_else(|| Outbox::new(start));
                self.news.outboxes |= outbox.add(start, *sequences.end(), self.set.now());
                store.save_outbox(queue.key, &name, &outbox).await?;
            }
        }
        writes.entries.push((queue.key, entry));
        Ok(true)
    }
}
