//! Lists and lookups. Each reads one snapshot, outside the writer.

use std::{
    slice,
    sync::Arc,
    time::{Duration, Instant},
};

use prost::Message;
use uuid::Uuid;

use super::{Engine, metrics::trace_queue};
use crate::{
    domain::{
        Batch, Caller, Error, Event, Filter, Item, ItemKey, Queue, QueueKey, QueueRef, Rank,
        ReplyBudget, Result, field::quote,
    },
    proto::ItemOrder,
    repository::{Direction, Scan, Transaction},
};

/// A search gives a short page after this long, rather than hold its snapshot.
const SEARCH_TIME: Duration = Duration::from_secs(2);
const INPUTS_AT_ONCE: usize = 1000;

pub enum ItemRef {
    Id(Uuid),
    /// The newest item with it.
    Reference(Arc<str>),
}

pub struct Listing {
    pub filter: Filter,
    pub order: ItemOrder,
    pub after: Option<Rank>,
    pub limit: usize,
    pub omit_payloads: bool,
    pub search_time: Option<Duration>,
}

pub struct Page<T, Place> {
    pub entries: Vec<T>,
    /// What the next page comes after, if there is one.
    pub next: Option<Place>,
}

impl<T, Place> Page<T, Place> {
    /// Keeps the first of `entries` that fit a reply, up to `limit`.
    fn of(
        mut entries: Vec<T>,
        limit: usize,
        text_size: fn(&T) -> usize,
        place: fn(&T) -> Place,
    ) -> Self {
        let found = entries.len();
        entries.truncate(limit);
        let mut budget = ReplyBudget::new();
        entries.retain(|entry| budget.admit(text_size(entry)));
        Self { next: entries.last().filter(|_| entries.len() < found).map(place), entries }
    }
}

impl Engine {
    pub async fn queue(&self, queue: &QueueRef) -> Result<Queue> {
        Ok(self.read(queue).await?.1)
    }

    /// The caller's queues whose names come after this one.
    pub async fn list_queues(
        &self,
        caller: &Caller,
        after: &str,
        limit: usize,
    ) -> Result<Page<Queue, String>> {
        let queues = self
            .store
            .snapshot()
            .await?
            .list_queues(caller.bounds(), &Queue::fold_name(after), limit + 1)
            .await?;
        Ok(Page::of(
            queues,
            limit,
            |queue| queue.describe().encoded_len(),
            |queue| queue.name.clone(),
        ))
    }

    pub async fn batch(&self, queue: &QueueRef, name: &str) -> Result<Batch> {
        let (snapshot, queue) = self.read(queue).await?;
        snapshot
            .batch_named(queue.key, name)
            .await?
            .ok_or_else(|| Error::BatchNotFound(name.to_owned()))
    }

    /// Newest first, from before the batch with this key.
    pub async fn list_batches(
        &self,
        queue: &QueueRef,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Page<Batch, i64>> {
        let (snapshot, queue) = self.read(queue).await?;
        check_token_is_of(queue.key, before)?;
        let batches = snapshot.list_batches(queue.key, before, limit + 1).await?;
        Ok(Page::of(batches, limit, |batch| batch.name.len(), |batch| batch.key))
    }

    pub async fn item(&self, queue: &QueueRef, item: &ItemRef) -> Result<(Queue, Item)> {
        let (snapshot, queue) = self.read(queue).await?;
        let mut item = find_item(&snapshot, &queue, item).await?;
        snapshot.fetch_texts(vec![&mut item]).await?;
        Ok((queue, item))
    }

    pub async fn list_items(
        &self,
        queue: &QueueRef,
        listing: &Listing,
    ) -> Result<(Queue, Page<Item, Rank>)> {
        let (snapshot, queue) = self.read(queue).await?;
        check_token_is_of(queue.key, listing.after.map(|after| after.item.0))?;
        let (keys, stopped_at) = listing.keys(&snapshot, queue.key).await?;
        let mut items = snapshot.items(&keys).await?;
        if listing.omit_payloads {
            items.iter_mut().for_each(Item::omit_payloads);
        }
        let mut page = Page::of(items, listing.limit, Item::text_size, Item::place);
        page.next = page.next.or(stopped_at);
        snapshot.fetch_texts(page.entries.iter_mut().collect()).await?;
        Ok((queue, page))
    }

    /// An item's events after the one that gave it `version`.
    pub async fn item_events(
        &self,
        queue: &QueueRef,
        id: Uuid,
        version: i64,
        limit: usize,
    ) -> Result<(Queue, Page<Event, i64>)> {
        let (snapshot, queue) = self.read(queue).await?;
        let item = find_item(&snapshot, &queue, &ItemRef::Id(id)).await?;
        let entries = snapshot.history(&item, version, limit).await?;
        let next = entries
            .last()
            .map(|event| event.item_version)
            .filter(|version| *version < item.version);
        Ok((queue, Page { entries, next }))
    }

    /// A snapshot, and the queue as it is in it.
    pub(super) async fn read(&self, queue: &QueueRef) -> Result<(Transaction, Queue)> {
        let snapshot = self.store.snapshot().await?;
        let queue = snapshot.queue(queue).await?;
        trace_queue(&queue);
        Ok((snapshot, queue))
    }
}

fn check_token_is_of(queue: QueueKey, row: Option<i64>) -> Result<()> {
    if row.is_some_and(|row| !(queue.first_row()..=queue.last_row()).contains(&row)) {
        return Err(Error::invalid("page_token", "belongs to another queue"));
    }
    Ok(())
}

async fn find_item(snapshot: &Transaction, queue: &Queue, item: &ItemRef) -> Result<Item> {
    let keys = match item {
        ItemRef::Id(id) => snapshot.keys_by_id(queue.key, &[*id]).await?,
        ItemRef::Reference(reference) => {
            snapshot.keys_by_reference(queue.key, slice::from_ref(reference)).await?
        }
    };
    snapshot.items(&keys).await?.pop().ok_or_else(|| match item {
        ItemRef::Id(id) => Error::no_item(*id),
        ItemRef::Reference(reference) => {
            Error::ItemNotFound(format!("reference {}", quote(reference)))
        }
    })
}

impl Listing {
    /// One more than a page, which shows whether there is another; or fewer, and where it stopped.
    async fn keys(
        &self,
        snapshot: &Transaction,
        queue: QueueKey,
    ) -> Result<(Vec<ItemKey>, Option<Rank>)> {
        let deadline = Instant::now() + self.search_time.unwrap_or(SEARCH_TIME);
        if self.filter.input_fields.is_empty() {
            return self.candidates(snapshot, queue, self.after, self.limit + 1, deadline).await;
        }
        let (mut keys, mut after) = (Vec::new(), self.after);
        loop {
            let (candidates, stopped_at) =
                self.candidates(snapshot, queue, after, INPUTS_AT_ONCE, deadline).await?;
            let matches = snapshot.matching_inputs(&self.filter, &candidates).await?;
            keys.extend(matches.into_iter().map(|(key, _)| key));
            if candidates.len() < INPUTS_AT_ONCE || keys.len() > self.limit {
                keys.truncate(self.limit + 1);
                return Ok((keys, stopped_at));
            }
            after =
                snapshot.items(&candidates[INPUTS_AT_ONCE - 1..]).await?.first().map(Item::place);
            if deadline <= Instant::now() {
                return Ok((keys, after));
            }
        }
    }

    async fn candidates(
        &self,
        snapshot: &Transaction,
        queue: QueueKey,
        after: Option<Rank>,
        limit: usize,
        deadline: Instant,
    ) -> Result<(Vec<ItemKey>, Option<Rank>)> {
        let (first, last) = (ItemKey(queue.first_row()), ItemKey(queue.last_row()));
        let step = |step| after.map(|after| ItemKey(after.item.0.saturating_add(step)));
        let scan = match self.order {
            ItemOrder::NextUp => {
                return Ok((snapshot.search_ready(queue, &self.filter, after, limit).await?, None));
            }
            ItemOrder::NewestFirst => Scan {
                first,
                last: step(-1).unwrap_or(last),
                direction: Direction::NewestFirst,
                limit,
            },
            ItemOrder::Unspecified | ItemOrder::OldestFirst => Scan {
                first: step(1).unwrap_or(first),
                last,
                direction: Direction::OldestFirst,
                limit,
            },
        };
        let found = snapshot.search(&self.filter, scan, Some(deadline)).await?;
        // In these orders only the key counts.
        Ok((found.keys, found.stopped_at.map(|item| Rank { priority: 0, due: 0, item })))
    }
}
