//! From the queue that a request names to the writer.

use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use foldhash::HashMap;
use uuid::Uuid;

use super::{Answer, Engine, job::Command, metrics::trace_queue};
use crate::domain::{Error, Queue, QueueKey, QueueRef, Result, WorkingSet};

const MAX_ENTRIES: usize = 20_000;
/// Checking more than this against a schema would hold other calls up.
const MAX_BYTES_CHECKED_IN_PLACE: usize = 64 << 10;

/// Where a command goes.
#[derive(Clone, Copy, PartialEq)]
pub struct Address {
    pub key: QueueKey,
    /// The queue that the caller means. After a restore, its key may be another's.
    pub id: Option<Uuid>,
}

impl Address {
    pub fn is_of(self, set: &WorkingSet) -> bool {
        !set.is_deleted() && self.id.is_none_or(|id| id == set.queue().id)
    }
}

/// Queues as they last were. Nothing relies on it: the writer finds out when an entry is stale.
#[derive(Default)]
pub struct Directory(RwLock<Entries>);

#[derive(Default)]
struct Entries {
    addresses: HashMap<QueueRef, Address>,
    queues: HashMap<QueueKey, Arc<Queue>>,
}

impl Directory {
    pub fn address(&self, queue: &QueueRef) -> Option<Address> {
        self.read().addresses.get(queue).copied()
    }

    pub fn queue(&self, key: QueueKey) -> Option<Arc<Queue>> {
        self.read().queues.get(&key).cloned()
    }

    fn remember(&self, queue: &Arc<Queue>) {
        if self.read().queues.get(&queue.key).is_none_or(|known| known.revision != queue.revision) {
            self.write().queues.insert(queue.key, Arc::clone(queue));
        }
    }

    fn read(&self) -> RwLockReadGuard<'_, Entries> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Entries> {
        let mut entries = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if entries.addresses.len().max(entries.queues.len()) >= MAX_ENTRIES {
            *entries = Entries::default();
        }
        entries
    }
}

impl Engine {
    /// Runs a command on a queue, and answers once it is committed.
    pub async fn execute<C: Command + Clone>(
        &self,
        queue: &QueueRef,
        command: C,
    ) -> Result<Answer<C::Reply>> {
        for fresh in [false, true] {
            match self.execute_at(self.address_of(queue, fresh).await?, command.clone()).await {
                // The name may have passed to a new queue.
                Err(Error::QueueNotFound(_)) => {}
                result => return result,
            }
        }
        Err(queue.not_found())
    }

    /// From the store, if it is to be fresh or the directory lacks it.
    pub(super) async fn address_of(&self, queue: &QueueRef, fresh: bool) -> Result<Address> {
        match self.directory.address(queue).filter(|_| !fresh) {
            Some(address) => Ok(address),
            // Boxed, to keep the futures of the many calls that need no lookup small.
            None => Box::pin(self.look_up(queue)).await,
        }
    }

    pub(super) async fn execute_at<C: Command + Clone>(
        &self,
        address: Address,
        command: C,
    ) -> Result<Answer<C::Reply>> {
        let has_schema = |queue: &Arc<Queue>| {
            queue.rules.input_schema.is_some() || queue.rules.output_schema.is_some()
        };
        if let Some(queue) = self.directory.queue(address.key).filter(has_schema) {
            let command = command.clone();
            check_aside(command.weight().bytes, move || command.check_early(&queue.rules)).await;
        }
        let answer = self.submit(address, command).await?;
        self.directory.remember(&answer.queue);
        trace_queue(&answer.queue);
        Ok(answer)
    }

    pub(super) async fn look_up(&self, queue: &QueueRef) -> Result<Address> {
        let found = self.fetch_queue(queue).await?;
        Ok(Address { key: found.key, id: Some(found.id) })
    }

    /// Its settings may be stale, and it may have been deleted, but its name never changes.
    pub(super) async fn queue_with_id(&self, id: Uuid) -> Result<Arc<Queue>> {
        let address = self.directory.address(&QueueRef::Id(id));
        match address.and_then(|it| self.directory.queue(it.key)).filter(|it| it.id == id) {
            Some(queue) => Ok(queue),
            None => self.fetch_queue(&QueueRef::Id(id)).await,
        }
    }

    async fn fetch_queue(&self, queue: &QueueRef) -> Result<Arc<Queue>> {
        let found = self.store.snapshot().await?.queue(queue).await;
        self.directory.write().addresses.remove(queue);
        let found = Arc::new(found?);
        let address = Address { key: found.key, id: Some(found.id) };
        self.directory.write().addresses.insert(queue.clone(), address);
        self.directory.remember(&found);
        Ok(found)
    }
}

/// Checks payloads of this size against a schema, on another thread if that may take long.
pub(super) async fn check_aside(bytes: usize, check: impl FnOnce() + Send + 'static) {
    if bytes <= MAX_BYTES_CHECKED_IN_PLACE {
        return check();
    }
    // Whatever is left unchecked, the writer checks.
    let _ = tokio::task::spawn_blocking(check).await;
}
