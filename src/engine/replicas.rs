//! How replicas learn of each other's commits: a notice, and a poll in case it is lost.

use std::{
    mem,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use foldhash::HashSet;
use tokio::{sync::Notify, time::sleep};
use tracing::warn;

use super::Engine;
use crate::domain::{QueueKey, Result};

const POLL: Duration = Duration::from_millis(900);
/// The least time between notices. Each takes a lock on the whole database, and has every replica
/// that follows the queue read it, so the gap widens for as long as there is more to tell after it.
const NOTICE_GAPS: [Duration; 2] = [Duration::from_millis(2), Duration::from_millis(20)];

/// The queues that have changed since the last notice.
#[derive(Default)]
pub struct Changed {
    queues: Mutex<HashSet<QueueKey>>,
    filled: Notify,
}

impl Engine {
    /// Tells watchers here, and other replicas, that a queue's journal has reached this entry.
    pub(super) fn announce(&self, queue: QueueKey, entry: i64) {
        self.feeds.publish(queue, entry);
        if self.store.is_shared() {
            self.changed.queues.lock().unwrap_or_else(PoisonError::into_inner).insert(queue);
            self.changed.filled.notify_one();
        }
    }

    /// Wakes those who wait on these queues, if there is anything for them.
    async fn refresh(&self, mut keys: Vec<QueueKey>) -> Result<()> {
        keys.retain(|key| self.feeds.is_followed(*key));
        keys.sort_unstable();
        keys.dedup();
        if keys.is_empty() {
            return Ok(());
        }
        let wanted: Vec<_> = keys.iter().map(|key| (*key, self.directory.queue(*key))).collect();
        let (existing, now) = self.store.snapshot().await?.read_queues(&wanted).await?;
        let mut deleted = HashSet::from_iter(keys);
        for mut stored in existing {
            stored.head.counters.advance(&stored.queue.rules, now);
            deleted.remove(&stored.queue.key);
            self.feeds.publish(stored.queue.key, stored.head.mark.number);
            if stored.queue.idle_reason(&stored.head.counters).is_none() {
                self.inbox.wake(stored.queue.key);
            }
        }
        for key in deleted {
            self.feeds.publish(key, i64::MAX);
            self.inbox.wake(key);
        }
        Ok(())
    }
}

// The store logs its own failures, and the next poll makes up for them.

pub async fn announce(engine: Arc<Engine>) {
    let [least, most] = NOTICE_GAPS;
    let take =
        || mem::take(&mut *engine.changed.queues.lock().unwrap_or_else(PoisonError::into_inner));
    loop {
        engine.changed.filled.notified().await;
        let (mut queues, mut gap) = (take(), least);
        while !queues.is_empty() {
            let _ = engine.store.notify(&Vec::from_iter(queues)).await;
            sleep(gap).await;
            (queues, gap) = (take(), most.min(gap + least / 2));
        }
    }
}

pub async fn listen(engine: Arc<Engine>) {
    loop {
        if let Err(error) = hear_notices(&engine).await {
            if engine.metrics.hears_replicas.set(0) == 1 {
                engine.metrics.hearing_breaks.inc();
            }
            warn!("cannot hear other replicas, and polls meanwhile: {error}");
        }
        sleep(POLL).await;
    }
}

async fn hear_notices(engine: &Engine) -> anyhow::Result<()> {
    let Some(mut listener) = engine.store.listen().await? else {
        return Ok(());
    };
    engine.metrics.hears_replicas.set(1);
    loop {
        let _ = engine.refresh(listener.next().await?).await;
    }
}

pub async fn poll(engine: Arc<Engine>) {
    loop {
        sleep(POLL).await;
        let _ = engine.refresh(engine.feeds.followed()).await;
    }
}
