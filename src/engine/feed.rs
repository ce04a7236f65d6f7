//! Reads the journal for watchers: once for all who keep up, and separately for any that lag.

use std::{collections::VecDeque, sync::Arc};

use foldhash::HashMap;
use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore, watch};

use super::{Engine, Room, Share, shared::Shared};
use crate::{
    domain::{
        Cursor, Event, EventFilter, Item, Mark, Queue, QueueKey, QueueRef, ReplyBudget, Result,
    },
    repository::{Store, Transaction},
};

const MAX_PAGE_EVENTS: usize = 1000;
const MAX_SHARED_BYTES: usize = 4 << 20;
const MAX_SHARED_PAGES: usize = 64;
/// Of all queues together. Past it, each watcher reads for itself.
const ALL_SHARED_BYTES: usize = 32 << 20;
/// Of all pages: those that are shared, being read, or waiting for room among the replies.
const ALL_PAGE_BYTES: usize = 48 << 20;
const LARGEST_PAGE_BYTES: u32 = 4 << 20;

/// The queues that anyone here is watching or waiting on.
pub struct Feeds {
    followed: Shared<QueueKey, Feed>,
    shared_pages: Room,
    page_bytes: Arc<Semaphore>,
}

impl Default for Feeds {
    fn default() -> Self {
        Self {
            followed: Shared::default(),
            shared_pages: Room::new(ALL_SHARED_BYTES),
            page_bytes: Arc::new(Semaphore::new(ALL_PAGE_BYTES)),
        }
    }
}

#[derive(Default)]
pub struct Feed {
    /// The number of the latest entry that this replica has heard of.
    pub head: watch::Sender<i64>,
    readers: Shared<EventFilter, Reader>,
}

/// Shared by a queue's watchers of the same event types.
pub struct Reader {
    types: EventFilter,
    recent: Mutex<VecDeque<(Arc<Page>, Share)>>,
}

/// The events of some types between two cursors, few enough for one message.
pub struct Page {
    from: Cursor,
    /// Of the cursors from the first to the second.
    marks: Vec<Mark>,
    pub events: Vec<Shown>,
    pub to: Cursor,
    pub reaches_head: bool,
    pub bytes: usize,
    _room: Option<OwnedSemaphorePermit>,
}

/// An event with its item, if that still exists.
pub struct Shown {
    pub event: Event,
    pub item: Option<Arc<Item>>,
}

impl Feeds {
    /// The queue is followed for as long as the result is kept.
    pub fn follow(&self, queue: QueueKey) -> Arc<Feed> {
        self.followed.get_or_make(queue, Feed::default)
    }

    pub fn is_followed(&self, queue: QueueKey) -> bool {
        self.followed.get(&queue).is_some()
    }

    pub fn followed(&self) -> Vec<QueueKey> {
        self.followed.keys()
    }

    pub fn publish(&self, queue: QueueKey, entry: i64) {
        if let Some(feed) = self.followed.get(&queue) {
            feed.head.send_if_modified(|head| std::mem::replace(head, entry) != entry);
        }
    }
}

impl Feed {
    pub fn reader(&self, types: EventFilter) -> Arc<Reader> {
        self.readers.get_or_make(types, || Reader { types, recent: Mutex::default() })
    }
}

impl Reader {
    /// A page that goes on from `cursor`. It may begin earlier, and is empty at the journal's end.
    pub async fn page_after(
        self: &Arc<Self>,
        engine: &Engine,
        queue: &Queue,
        cursor: Cursor,
    ) -> Result<Arc<Page>> {
        let mut recent = self.recent.lock().await;
        if let Some((page, _)) = recent.iter().rev().find(|(page, _)| page.goes_on_from(cursor)) {
            return Ok(Arc::clone(page));
        }
        let read = async || -> Result<Page> {
            let room = Arc::clone(&engine.feeds.page_bytes).acquire_many_owned(LARGEST_PAGE_BYTES);
            let mut room = room.await.expect("it is never closed");
            engine.unsent.until_room().await;
            engine.metrics.watch_reads.inc();
            // Boxed, to keep the futures of the many who find the page small.
            let read = Page::read(&engine.store, queue, self.types, cursor, MAX_PAGE_EVENTS);
            let page = Box::pin(read).await?;
            Ok(Page { _room: room.split(page.bytes.min(room.num_permits())), ..page })
        };
        let lagging = recent.back().is_some_and(|(last, _)| cursor.position() < last.to.position());
        if lagging {
            drop(recent);
            return read().await.map(Arc::new);
        }

        // The lock is kept meanwhile, so that the others find this page instead of reading it.
        let page = Arc::new(read().await.inspect_err(|_| recent.clear())?);
        if page.to != cursor
            && Arc::strong_count(self) > 1
            && let Ok(share) = engine.feeds.shared_pages.take(page.bytes)
        {
            recent.push_back((Arc::clone(&page), share));
            while recent.len() > MAX_SHARED_PAGES
                || recent.iter().map(|(page, _)| page.bytes).sum::<usize>() > MAX_SHARED_BYTES
            {
                recent.pop_front();
            }
        }
        Ok(page)
    }

    /// A quiet queue gives up its room to the busy ones.
    pub async fn forget_events(&self) {
        self.recent.lock().await.retain(|(page, _)| page.events.is_empty());
    }
}

impl Page {
    fn goes_on_from(&self, cursor: Cursor) -> bool {
        (self.from.position()..self.to.position()).contains(&cursor.position())
            && self.marks.contains(&cursor.mark)
    }

    /// At most `limit` events.
    pub async fn read(
        store: &Store,
        queue: &Queue,
        filter: EventFilter,
        from: Cursor,
        limit: usize,
    ) -> Result<Self> {
        let snapshot = store.snapshot().await?;
        snapshot.queue(&QueueRef::Id(queue.id)).await?;
        let replay = snapshot.replay(queue, &from).await?;
        let ends: Vec<_> = replay.entries.iter().map(|entry| entry.head.cursor(queue.id)).collect();

        let entries = replay.entries.into_iter().zip(&ends);
        let (places, mut events): (Vec<_>, Vec<_>) = entries
            .flat_map(|(entry, end)| entry.events.into_iter().map(move |event| (end, event)))
            .filter(|(_, event)| filter.includes(event))
            .take(limit + 1)
            .map(|(end, event)| (Cursor { sequence: event.sequence, ..*end }, event))
            .unzip();
        events.truncate(limit);
        let (events, bytes) = show(&snapshot, queue.key, events).await?;

        let is_cut = events.len() < places.len();
        let to = if is_cut { places[..events.len()].last() } else { ends.last() };
        let marks = [from].iter().chain(&ends).map(|cursor| cursor.mark).collect();
        let reaches_head = replay.reaches_head && !is_cut;
        Ok(Self {
            from,
            marks,
            events,
            to: to.copied().unwrap_or(from),
            reaches_head,
            bytes,
            _room: None,
        })
    }
}

/// As many of the events as fit a message, with their items; and about how much they take.
async fn show(
    snapshot: &Transaction,
    queue: QueueKey,
    mut events: Vec<Event>,
) -> Result<(Vec<Shown>, usize)> {
    let key_of = |event: &Event| queue.item(event.item_number);
    let mut keys: Vec<_> = events.iter().map(key_of).collect();
    keys.sort_unstable();
    keys.dedup();
    let mut items: HashMap<_, _> =
        snapshot.items(&keys).await?.into_iter().map(|item| (item.key, item)).collect();

    let mut budget = ReplyBudget::new();
    events.retain(|event| {
        budget.admit(event.text_size() + items.get(&key_of(event)).map_or(0, Item::text_size))
    });
    let mut items: Vec<_> =
        events.iter().filter_map(|event| items.remove(&key_of(event))).collect();
    snapshot.fetch_texts(items.iter_mut().collect()).await?;

    let items: HashMap<_, _> = items.into_iter().map(|item| (item.key, Arc::new(item))).collect();
    let shown =
        events.into_iter().map(|event| Shown { item: items.get(&key_of(&event)).cloned(), event });
    Ok((shown.collect(), budget.used()))
}
