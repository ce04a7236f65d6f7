//! Work that the store has due times for, and that any replica may pick up.

use std::{hash::Hash, sync::Arc, time::Duration};

use foldhash::HashSet;
use tokio::{sync::Notify, task::JoinSet, time::sleep};

use super::Engine;
use crate::{
    domain::{Result, Time},
    repository::Transaction,
};

/// The longest sleep. It covers for times that a replica set before it died, and for a clock
/// that is stepped.
pub const POLL: Duration = Duration::from_secs(1);
const AT_ONCE: usize = 64;
const MAX_RINGING: usize = 10_000;

pub trait Alarm: 'static {
    type Key: Clone + Eq + Hash + Send + Sync;

    /// Told when this replica has changed a due time.
    fn changed(engine: &Engine) -> &Notify;

    /// Soonest first.
    fn next(
        snapshot: &Transaction,
        limit: usize,
    ) -> impl Future<Output = Result<Vec<(Self::Key, Time)>>> + Send;

    /// Takes one step. Returns whether it could.
    fn ring(engine: &Engine, key: &Self::Key) -> impl Future<Output = Result<bool>> + Send;
}

pub async fn run<A: Alarm>(engine: Arc<Engine>) {
    let clock = engine.store.clock_offset();
    // Each key has a task of its own, so that one that is stuck delays no other.
    let (mut tasks, mut ringing) = (JoinSet::new(), HashSet::default());
    loop {
        let start = clock.instant();
        let mut rest = POLL;
        // Twice as many each time, so that a crowd that is stuck hides no one for long.
        let limit = AT_ONCE + 2 * ringing.len();
        // The store logs its own failures.
        let next = time_left::<A>(&engine, limit).await.unwrap_or_default();
        if next.get(limit - 1).is_some_and(|(_, left)| left.is_zero())
            && ringing.len() < MAX_RINGING
        {
            rest = Duration::ZERO;
        }
        for (key, left) in next {
            if !left.is_zero() {
                rest = rest.min(left);
            } else if ringing.len() < MAX_RINGING && ringing.insert(key.clone()) {
                tasks.spawn(ring::<A>(Arc::clone(&engine), key));
            }
        }
        tokio::select! {
            () = clock.sleep_until(start + rest) => {}
            () = A::changed(&engine).notified() => {}
            Some(Ok(key)) = tasks.join_next() => {
                ringing.remove(&key);
            }
        }
        while let Some(Ok(key)) = tasks.try_join_next() {
            ringing.remove(&key);
        }
    }
}

async fn time_left<A: Alarm>(engine: &Engine, limit: usize) -> Result<Vec<(A::Key, Duration)>> {
    let snapshot = engine.store.snapshot().await?;
    let next = A::next(&snapshot, limit).await?;
    let now = snapshot.now().await?;
    Ok(next.into_iter().map(|(key, time)| (key, now.until(time))).collect())
}

async fn ring<A: Alarm>(engine: Arc<Engine>, key: A::Key) -> A::Key {
    if !A::ring(&engine, &key).await.unwrap_or(false) {
        sleep(POLL).await;
    }
    key
}
