use std::{
    collections::{BTreeSet, hash_map::Entry},
    sync::Arc,
};

use foldhash::HashMap;
use uuid::Uuid;

use super::lines::Lines;
use crate::domain::{Item, ItemKey, Rank, Text};

/// The items of a queue that are in memory, with the orders in which workers need them.
#[derive(Default)]
pub struct Cache {
    items: HashMap<ItemKey, Arc<Item>>,
    /// Exactly the queue's ready items up to the horizon.
    ready: BTreeSet<Rank>,
    horizon: Horizon,
    leased: i64,
    leases_by_request: HashMap<Uuid, usize>,
    pub(super) lines: Lines,
    bytes: usize,
}

/// How far into the line of ready items the cache reaches.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Horizon {
    #[default]
    Start,
    At(Rank),
    End,
}

impl Horizon {
    /// How far a search reached, which asked for so many and found these.
    pub fn after(found: &[Rank], asked: usize) -> Self {
        match found.last() {
            Some(last) if found.len() == asked => Self::At(*last),
            _ => Self::End,
        }
    }

    pub fn rank(self) -> Option<Rank> {
        match self {
            Self::At(rank) => Some(rank),
            Self::Start | Self::End => None,
        }
    }
}

impl Cache {
    /// An empty one, for a queue whose ready items all come after `floor`.
    pub fn above(floor: Option<Rank>) -> Self {
        Self { horizon: floor.map_or(Horizon::Start, Horizon::At), ..Self::default() }
    }

    /// A rank that all the queue's ready items are known to come after.
    pub fn floor(&self) -> Option<Rank> {
        let just_before = |first: &Rank| Rank { item: ItemKey(first.item.0 - 1), ..*first };
        self.ready.first().map(just_before).or(self.horizon.rank())
    }

    pub fn get(&self, key: ItemKey) -> Option<&Arc<Item>> {
        self.items.get(&key)
    }

    pub fn put(&mut self, item: Arc<Item>) {
        self.remove(item.key);
        self.bytes += footprint(&item);
        self.lines.add(&item);
        self.ready.extend(self.rank_within_horizon(&item));
        if let Some(lease) = item.live_lease() {
            self.leased += 1;
            if let Some(request) = lease.request_id {
                *self.leases_by_request.entry(request).or_default() += 1;
            }
        }
        self.items.insert(item.key, item);
    }

    pub fn remove(&mut self, key: ItemKey) -> Option<Arc<Item>> {
        let item = self.items.remove(&key)?;
        self.bytes -= footprint(&item);
        self.lines.remove(&item);
        if let Some(rank) = item.rank() {
            self.ready.remove(&rank);
        }
        if let Some(lease) = item.live_lease() {
            self.leased -= 1;
            if let Some(Entry::Occupied(mut leases)) =
                lease.request_id.map(|request| self.leases_by_request.entry(request))
            {
                *leases.get_mut() -= 1;
                if *leases.get() == 0 {
                    leases.remove();
                }
            }
        }
        Some(item)
    }

    pub fn ready_keys(&self) -> impl Iterator<Item = ItemKey> {
        self.ready.iter().map(|rank| rank.item)
    }

    pub fn ready_count(&self) -> usize {
        self.ready.len()
    }

    pub fn leased_count(&self) -> i64 {
        self.leased
    }

    pub fn horizon(&self) -> Horizon {
        self.horizon
    }

    /// The ready items that this takes in must be `put` next.
    pub fn move_horizon(&mut self, horizon: Horizon) {
        self.horizon = horizon;
    }

    pub fn has_leases_by(&self, request: Uuid) -> bool {
        self.leases_by_request.contains_key(&request)
    }

    /// The items under live leases that this request made, in the order that it made them.
    pub fn leased_by(&self, request: Uuid) -> Vec<Arc<Item>> {
        if !self.has_leases_by(request) {
            return Vec::new();
        }
        let items = self.items.values();
        let mut items: Vec<_> = items
            .filter(|item| item.live_lease().is_some_and(|lease| lease.request_id == Some(request)))
            .cloned()
            .collect();
        items.sort_by_key(|item| item.place());
        items
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Lets an item go unless a worker is about to take or settle it.
    pub fn release(&mut self, key: ItemKey) {
        let Some(item) = self.get(key) else { return };
        if item.live_lease().is_none() && self.rank_within_horizon(item).is_none() {
            self.remove(key);
        }
    }

    /// Lets go of the items that were kept only for their lines, of the ready items that are
    /// furthest back, and then of everything.
    pub fn shrink_to(&mut self, bytes: usize) {
        if self.bytes > bytes && self.items.len() > self.ready.len() + self.leased as usize {
            Vec::from_iter(self.items.keys().copied())
                .into_iter()
                .for_each(|key| self.release(key));
        }
        while self.bytes > bytes {
            let Some(&last) = self.ready.last() else {
                *self = Self::default();
                return;
            };
            self.remove(last.item);
            self.horizon = self.ready.last().map_or(Horizon::Start, |&rank| Horizon::At(rank));
        }
        if self.items.capacity() > 8 * self.items.len().max(128) {
            self.items.shrink_to(2 * self.items.len());
        }
    }

    fn rank_within_horizon(&self, item: &Item) -> Option<Rank> {
        item.rank().filter(|&rank| Horizon::At(rank) <= self.horizon)
    }
}

fn footprint(item: &Item) -> usize {
    let stored = item.texts().into_iter().filter(|text| text.is_stored());
    // The indexes and the allocator take about half as much again as the item itself.
    size_of::<Item>() * 3 / 2 + item.text_size() - stored.map(Text::size).sum::<usize>()
}
