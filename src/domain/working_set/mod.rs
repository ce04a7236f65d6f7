//! A queue under its lock: the part of it that is in memory, and what has changed.

mod batches;
mod cache;
mod events;
mod lines;
mod needs;
mod sieves;

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    ops::RangeInclusive,
    sync::Arc,
};

use prost::Message;

pub(super) use self::events::Cause;
pub use self::needs::{Found, Needs};
use self::{batches::Batches, cache::Cache, needs::Answers, sieves::Sieves};
use super::{Activity, Batch, Entry, Event, Head, Item, ItemKey, Queue, Rank, Time, Tombstone};
use crate::proto::{EventType, ItemState, SlaStatus, UniqueReferences};

/// A journal with this many entries is trimmed in due course, even if none has an event.
const MAX_IDLE_ENTRIES: i64 = 1000;

/// It outlives a transaction as a cache, and is good for as long as its head is the journal's.
pub struct WorkingSet {
    pub(super) queue: Arc<Queue>,
    pub(super) head: Head,
    /// When the store has the queue down to be woken. It is never after the queue's due time.
    next_timer: Option<Time>,
    /// It has been through a transaction, and so is likely to last for another.
    warm: bool,
    deleted: bool,
    pub(super) cache: Cache,
    sieves: Sieves,
    batches: Batches,
    /// Counts the changes that left an item ready, from a random start.
    pub(super) readied: u64,

    // The rest lasts for one transaction.
    answers: Answers,
    /// The items behind the latest steps of `readied`.
    pub(super) newly_ready: Vec<ItemKey>,
    /// The ordering keys whose turn may have to pass.
    pub(super) unsettled_lines: BTreeSet<Arc<str>>,
    /// The items that were loaded or changed.
    visitors: Vec<ItemKey>,
    /// What the store has of each item that differs from it.
    stored: BTreeMap<ItemKey, Option<Arc<Item>>>,
    changes: Changes,
    events: Vec<Event>,
    to_send: Vec<(String, RangeInclusive<i64>)>,
    needs_entry: bool,
}

/// What the store must write to be as the working set is.
#[derive(Default)]
pub struct Changes {
    pub created: Vec<Arc<Item>>,
    /// Before and after.
    pub updated: Vec<(Arc<Item>, Arc<Item>)>,
    pub removed: Vec<Arc<Item>>,
    pub tombstones: Vec<Tombstone>,
    pub batches: Vec<Batch>,
    pub removed_batches: Vec<i64>,
    pub activity: Option<Activity>,
    pub queue: Option<Arc<Queue>>,
    pub queue_deleted: bool,
}

/// What is left to write at the end of a transaction that changed the queue.
pub struct Ending {
    pub entry: Entry,
    /// If it has changed.
    pub next_timer: Option<Option<Time>>,
    /// For each notification with something to send, the first and last sequence numbers.
    pub to_send: Vec<(String, RangeInclusive<i64>)>,
}

impl WorkingSet {
    pub fn new(queue: Arc<Queue>, head: Head, next_timer: Option<Time>) -> Self {
        let floor = head.counters.ready_floor.as_ref().map(Rank::from);
        Self {
            queue,
            head,
            next_timer,
            warm: false,
            deleted: false,
            cache: Cache::above(floor),
            sieves: Sieves::default(),
            batches: Batches::default(),
            readied: rand::random(),
            answers: Answers::default(),
            newly_ready: Vec::new(),
            unsettled_lines: BTreeSet::new(),
            visitors: Vec::new(),
            stored: BTreeMap::new(),
            changes: Changes::default(),
            events: Vec::new(),
            to_send: Vec::new(),
            needs_entry: false,
        }
    }

    pub fn queue(&self) -> &Arc<Queue> {
        &self.queue
    }

    pub fn head(&self) -> &Head {
        &self.head
    }

    pub fn now(&self) -> Time {
        self.head.counters.now()
    }

    pub fn is_due(&self) -> bool {
        self.next_timer.is_some_and(|timer| timer <= self.now())
    }

    /// Before this, time alone changes nothing in the queue.
    pub fn still_until(&self) -> Time {
        self.next_timer.unwrap_or(Time::MAX)
    }

    pub fn is_warm(&self) -> bool {
        self.warm
    }

    pub fn is_deleted(&self) -> bool {
        self.deleted
    }

    pub fn cached_bytes(&self) -> usize {
        self.cache.bytes()
            + size_of::<Self>()
            + size_of::<Queue>()
            + self.queue.settings.encoded_len()
    }

    /// Starts a transaction, at the store's time.
    pub fn begin(&mut self, clock: Time) {
        self.head.counters.advance(&self.queue.rules, clock);
        // Its timer is to be set anew.
        self.needs_entry = self.is_due();
    }

    /// Makes this transaction write, so that its answers wait for a commit. A repeat needs that
    /// too: what it acknowledges may not have reached a standby.
    pub fn require_entry(&mut self) {
        self.needs_entry = true;
    }

    /// Returns the queue as it was.
    pub(super) fn replace_queue(&mut self, queue: Queue) -> Arc<Queue> {
        let queue = Arc::new(queue);
        self.changes.queue = Some(Arc::clone(&queue));
        self.to_send.retain(|(name, _)| queue.rules.notification(name).is_some());
        // Who holds a reference depends on the rule.
        self.answers.forget_references();
        mem::replace(&mut self.queue, queue)
    }

    pub(super) fn mark_deleted(&mut self) {
        self.deleted = true;
        self.changes.queue_deleted = true;
        self.to_send.clear();
        self.require_entry();
    }

    /// Fires whichever of these items' timers have come.
    pub fn catch_up(&mut self, keys: &[ItemKey]) {
        for &key in keys {
            if let Some(item) = self.item(key) {
                self.fire_due_timers(Arc::clone(item));
            }
        }
    }

    /// An item as it is now, so that no rule depends on its timer having fired on time.
    pub(super) fn current(&mut self, key: ItemKey) -> Option<Item> {
        self.catch_up(&[key]);
        self.item(key).map(|item| Item::clone(item))
    }

    /// Saves a transition, and those that it makes due at once: an expiry, for instance.
    pub(super) fn change(
        &mut self,
        item: Item,
        event: Option<EventType>,
        cause: &Cause,
    ) -> Arc<Item> {
        let item = self.save(item, event, cause);
        self.fire_due_timers(item)
    }

    /// Returns the item as it last was.
    pub(super) fn fire_due_timers(&mut self, mut item: Arc<Item>) -> Arc<Item> {
        let now = self.now();
        while item.timer().is_some_and(|timer| timer <= now) && self.cache.get(item.key).is_some() {
            let mut changed = Item::clone(&item);
            let event = changed.fire_timer(&self.queue.rules, now);
            if event == Some(EventType::ItemRemoved) {
                self.retire(&changed);
            }
            item = self.save(changed, event, &Cause::SILENT);
        }
        item
    }

    /// Keeps what must outlast an item that retention removes.
    fn retire(&mut self, item: &Item) {
        self.batches.count(item, 0, 1);
        if let Some(reference) = item.reference.clone()
            && self.queue.rules.unique_references == UniqueReferences::Always
        {
            self.head.counters.tombstones += 1;
            self.changes.tombstones.push(Tombstone {
                key: item.key,
                id: item.id,
                reference,
                input_hash: item.input_hash,
            });
        }
    }

    /// Every change to an item ends here, which keeps counts, events and timers exact.
    pub(super) fn save(
        &mut self,
        mut item: Item,
        event: Option<EventType>,
        cause: &Cause,
    ) -> Arc<Item> {
        let old = self.cache.remove(item.key);
        let removed = event == Some(EventType::ItemRemoved);
        item.remove_time = self.queue.rules.retention.remove_time(&item);
        self.record_events(old.as_deref(), &mut item, event, cause);

        let item = Arc::new(item);
        if let Some(old) = &old {
            self.head.counters.count(old, -1);
            self.batches.count(old, -1, -1);
        }
        if !removed {
            self.add(Arc::clone(&item));
        }
        // Only a change of state can move the turn, and a new item knows whether it has it.
        if let Some(key) = &item.ordering_key
            && old.is_some()
            && event.is_some_and(|event| event != EventType::ItemDequeued)
        {
            self.unsettled_lines.insert(Arc::clone(key));
        }
        self.sieves.revise(old.as_deref(), (!removed).then_some(&item));
        self.revise_answers(old.as_deref(), &item, removed);
        self.stored.entry(item.key).or_insert(old);
        self.require_entry();
        item
    }

    fn add(&mut self, item: Arc<Item>) {
        let counters = &mut self.head.counters;
        counters.count(&item, 1);
        if let Some(Time(timer)) = item.timer() {
            counters.item_timer =
                Some(counters.item_timer.map_or(timer, |earliest| earliest.min(timer)));
        }
        self.batches.count(&item, 1, 1);
        if item.ready {
            self.readied = self.readied.wrapping_add(1);
            self.newly_ready.push(item.key);
        }
        self.cache.put(item);
    }

    /// The transition's own event, and those that follow from where it left the item.
    fn record_events(
        &mut self,
        old: Option<&Item>,
        item: &mut Item,
        event: Option<EventType>,
        cause: &Cause,
    ) {
        if let Some(event) = event {
            self.record_item_event(item, event, cause);
            self.heed_limits(item, event, cause.by_worker);
        }
        if !item.is_open() && old.is_some_and(|old| old.state == ItemState::Processing) {
            self.head.counters.pace.count_finished();
        }
        if item.ready && old.is_some_and(|old| !old.ready) {
            self.record_item_event(item, EventType::ItemReady, &Cause::SILENT);
        }
        if item.is_open() && old.is_none_or(|old| old.sla_status != item.sla_status) {
            match item.sla_status {
                SlaStatus::AtRisk => {
                    self.record_item_event(item, EventType::SlaAtRisk, &Cause::SILENT)
                }
                SlaStatus::Breached => {
                    self.record_item_event(item, EventType::SlaBreached, &Cause::SILENT)
                }
                SlaStatus::Unspecified | SlaStatus::OnTrack => {}
            }
        }
    }

    /// Whether changes to items have yet to reach their lines and batches.
    pub fn has_consequences(&self) -> bool {
        !self.unsettled_lines.is_empty() || !self.batches.pending.is_empty()
    }

    pub fn consequences_need(&self, needs: &mut Needs) {
        needs.lines.extend(self.unsettled_lines.iter().cloned());
        needs.batches.extend(self.batches.pending.keys());
    }

    pub fn apply_consequences(&mut self) {
        for key in mem::take(&mut self.unsettled_lines) {
            self.pass_turn(&key);
        }
        self.settle_batches();
    }

    /// The changes since this was last called.
    pub fn take_changes(&mut self) -> Changes {
        let mut changes = mem::take(&mut self.changes);
        for (key, stored) in mem::take(&mut self.stored) {
            self.visitors.push(key);
            match (stored, self.cache.get(key).cloned()) {
                (None, Some(item)) => changes.created.push(item),
                (Some(before), Some(after)) => changes.updated.push((before, after)),
                (Some(item), None) => changes.removed.push(item),
                (None, None) => {}
            }
        }
        for key in self.batches.changed.drain() {
            match self.batches.known.get(&key) {
                Some(batch) => changes.batches.push(batch.clone()),
                None => changes.removed_batches.push(key),
            }
        }
        changes
    }

    /// Ends a transaction whose changes have been taken.
    pub fn end(&mut self, max_cached_bytes: usize) -> Option<Ending> {
        assert!(self.stored.is_empty() && !self.has_consequences(), "changes were left unwritten");
        self.warm = true;
        self.answers = Answers::default();
        self.newly_ready = Vec::new();
        self.batches.end_transaction();
        let has_all_lines = self.has_all_lines();
        for key in mem::take(&mut self.visitors) {
            if !has_all_lines || self.cache.get(key).is_none_or(|item| item.standing().is_none()) {
                self.cache.release(key);
            }
        }
        self.cache.shrink_to(max_cached_bytes);
        mem::take(&mut self.needs_entry).then(|| self.make_entry())
    }

    fn make_entry(&mut self) -> Ending {
        let events = mem::take(&mut self.events);
        self.head.move_on(!events.is_empty());
        let counters = &mut self.head.counters;
        counters.ready_floor = self.cache.floor().map(Into::into);
        if !events.is_empty() || self.head.mark.number - counters.oldest_entry > MAX_IDLE_ENTRIES {
            counters.untrimmed_since.get_or_insert(counters.time);
        }

        // A deleted queue's rows are removed when its timer fires.
        let due_time = if self.deleted { Some(Time(0)) } else { self.queue.due_time(counters) };
        // A timer that is merely early is left, which spares most transactions a write.
        let is_late = due_time.is_some_and(|due| self.next_timer.is_none_or(|timer| due < timer));
        let next_timer = (is_late || self.is_due()).then_some(due_time);
        self.next_timer = next_timer.unwrap_or(self.next_timer);
        let entry = Entry { head: self.head.clone(), events };
        Ending { entry, next_timer, to_send: mem::take(&mut self.to_send) }
    }
}
