//! What the rules must know before they run, and how they are told.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use uuid::Uuid;

use super::{WorkingSet, cache::Horizon};
use crate::{
    domain::{Batch, Item, ItemKey, Line, Rank, Tombstone},
    proto::UniqueReferences,
};

/// The questions that commands have for the store.
#[derive(Debug, Default, PartialEq)]
pub struct Needs {
    pub items: Vec<ItemKey>,
    pub ids: Vec<Uuid>,
    /// Who holds each of these, under the queue's rule.
    pub references: Vec<Arc<str>>,
    /// The live leases that these dequeues made.
    pub requests: Vec<Uuid>,
    /// By ordering key.
    pub lines: Vec<Arc<str>>,
    pub batches: Vec<i64>,
    pub batch_names: Vec<Arc<str>>,
    /// How many from the front of the ready items.
    pub ready: usize,
}

/// The store's answers. It must give the items that they name first.
pub struct Found {
    pub by_id: Vec<ItemKey>,
    pub holders: Vec<ItemKey>,
    pub tombstones: Vec<Tombstone>,
    pub lines: Vec<(Arc<str>, Line)>,
    pub batches: Vec<Batch>,
    pub ready: Vec<Rank>,
}

/// The answers so far in this transaction, kept true as items change.
#[derive(Default)]
pub(super) struct Answers {
    absent: HashSet<ItemKey>,
    ids: HashMap<Uuid, Option<ItemKey>>,
    holders: HashMap<Arc<str>, Option<ItemKey>>,
    tombstones: HashMap<Arc<str>, Tombstone>,
    requests: HashSet<Uuid>,
    pub lines: HashMap<Arc<str>, Line>,
}

impl Answers {
    pub fn forget_references(&mut self) {
        self.holders.clear();
        self.tombstones.clear();
    }
}

impl WorkingSet {
    /// Drops the questions whose answers are known. `ready` becomes how many more are needed.
    pub fn unanswered(&mut self, mut needs: Needs) -> Needs {
        if self.cache.ready_count() as i64 == self.head.counters.ready {
            self.cache.move_horizon(Horizon::End);
        }
        needs.ready = match self.cache.horizon() {
            Horizon::End => 0,
            _ => needs.ready.saturating_sub(self.cache.ready_count()),
        };
        if self.cache.leased_count() == self.head.counters.processing() {
            needs.requests.clear();
        }
        if self.has_all_lines() {
            needs.lines.clear();
        }
        let (answers, batches) = (&self.answers, &self.batches);
        needs.requests.retain(|request| !answers.requests.contains(request));
        needs.items.retain(|key| !self.knows(*key));
        needs.ids.retain(|id| !answers.ids.contains_key(id));
        needs.references.retain(|reference| !answers.holders.contains_key(reference));
        needs.lines.retain(|key| !answers.lines.contains_key(key));
        needs.lines.sort_unstable();
        needs.lines.dedup();
        needs.batches.retain(|key| !batches.known.contains_key(key));
        needs
            .batch_names
            .retain(|name| batches.named(name).is_none() && !batches.absent_names.contains(name));
        needs
    }

    /// Whether every item with a standing is in memory. They are then kept there while they fit.
    pub fn has_all_lines(&self) -> bool {
        self.cache.lines.count() == self.head.counters.in_line
    }

    /// Whether the item is in memory, or known not to exist.
    pub fn knows(&self, key: ItemKey) -> bool {
        self.cache.get(key).is_some() || self.answers.absent.contains(&key)
    }

    /// Those of these that it does not know, once each.
    pub fn unknown(&self, mut keys: Vec<ItemKey>) -> Vec<ItemKey> {
        keys.retain(|key| !self.knows(*key));
        keys.sort_unstable();
        keys.dedup();
        keys
    }

    /// The rank after which the store must be asked for more ready items.
    pub fn last_known_rank(&self) -> Option<Rank> {
        self.cache.horizon().rank()
    }

    /// Whether a finished item has given up its reference.
    pub fn only_open_items_hold_references(&self) -> bool {
        self.queue.rules.unique_references == UniqueReferences::WhileOpen
    }

    pub fn tombstones_hold_references(&self) -> bool {
        self.queue.rules.unique_references == UniqueReferences::Always
            && self.head.counters.tombstones > 0
    }

    /// The store has removed this many tombstones.
    pub fn note_tombstones_removed(&mut self, count: usize) {
        self.head.counters.tombstones -= count as i64;
        self.answers.forget_references();
        self.require_entry();
    }

    /// Takes in what the store has of `asked`, and any other items that it gave.
    pub fn learn_items(&mut self, asked: &[ItemKey], found: Vec<Item>) {
        for item in found {
            if !self.knows(item.key) {
                self.visitors.push(item.key);
                self.cache.put(Arc::new(item));
            }
        }
        let absent = asked.iter().filter(|key| self.cache.get(**key).is_none());
        self.answers.absent.extend(absent);
    }

    pub fn learn_answers(&mut self, needs: Needs, found: Found) {
        let Self { cache, answers, batches, .. } = self;
        answers.requests.extend(needs.requests);

        answers.ids.extend(needs.ids.into_iter().map(|id| (id, None)));
        for item in found.by_id.iter().filter_map(|key| cache.get(*key)) {
            answers.ids.insert(item.id, Some(item.key));
        }

        answers.holders.extend(needs.references.into_iter().map(|reference| (reference, None)));
        for item in found.holders.iter().filter_map(|key| cache.get(*key)) {
            answers.holders.extend(item.reference.clone().map(|text| (text, Some(item.key))));
        }
        let tombstones = found.tombstones.into_iter();
        answers
            .tombstones
            .extend(tombstones.map(|tombstone| (Arc::clone(&tombstone.reference), tombstone)));

        answers.lines.extend(found.lines);

        batches.absent_names.extend(needs.batch_names);
        batches.known.extend(found.batches.into_iter().map(|batch| (batch.key, batch)));

        if needs.ready > 0 {
            cache.move_horizon(Horizon::after(&found.ready, needs.ready));
            for rank in found.ready {
                if let Some(item) = cache.get(rank.item).cloned() {
                    cache.put(item);
                }
            }
        }
    }

    pub fn item(&self, key: ItemKey) -> Option<&Arc<Item>> {
        debug_assert!(self.knows(key), "an item was used before it was asked for");
        self.cache.get(key)
    }

    pub fn item_with_id(&self, id: Uuid) -> Option<&Arc<Item>> {
        self.item(self.answers.ids[&id]?)
    }

    pub(in crate::domain) fn holder_of(&self, reference: &str) -> Option<&Arc<Item>> {
        self.item(self.answers.holders[reference]?)
    }

    pub(in crate::domain) fn tombstone_of(&self, reference: &str) -> Option<&Tombstone> {
        self.answers.tombstones.get(reference)
    }

    pub(in crate::domain) fn line(&self, ordering_key: &str) -> Line {
        match self.has_all_lines() {
            true => self.cache.lines.line(ordering_key),
            false => self.answers.lines[ordering_key],
        }
    }

    /// Keeps the answers true of an item that has just been created, changed or removed.
    pub(super) fn revise_answers(&mut self, old: Option<&Item>, item: &Item, removed: bool) {
        let open_only = self.only_open_items_hold_references();
        let answers = &mut self.answers;
        if removed {
            answers.absent.insert(item.key);
        }
        if let Some(answer) = answers.ids.get_mut(&item.id) {
            *answer = (!removed).then_some(item.key);
        }
        if let Some(key) = &item.ordering_key
            && let Some(line) = answers.lines.get_mut(key)
        {
            let (from, to) = (old.and_then(Item::standing), item.standing().filter(|_| !removed));
            if from != to && !line.revise(item.key, from, to) {
                answers.lines.remove(key);
            }
        }
        if let Some(reference) = &item.reference
            && let Some(holder) = answers.holders.get_mut(reference)
        {
            if !removed && (item.is_open() || !open_only) {
                *holder = Some(item.key).max(*holder);
            } else if *holder == Some(item.key) {
                // Another item may hold it too, from before the rule: only the store knows.
                answers.holders.remove(reference);
            }
        }
    }
}
