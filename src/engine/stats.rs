//! A queue's statistics. None of them counts items: they come from the journal and from indexes.

use std::time::Duration;

use foldhash::HashMap;

use super::Engine;
use crate::{
    domain::{Activity, Caller, Counters, Outbox, QueueKey, QueueRef, Result, Time},
    proto::{ActivityBucket, QueueStats},
    repository::{QueueSummary, Transaction},
};

const QUEUES_AT_ONCE: usize = 1000;

pub struct QueueFigures {
    pub summary: QueueSummary,
    /// With no activity or drain estimate, and no notification that has never had an event.
    pub stats: QueueStats,
    /// When they were read.
    pub time: Time,
}

impl Engine {
    pub async fn queue_stats(
        &self,
        queue: &QueueRef,
        activity_window: Duration,
    ) -> Result<QueueStats> {
        let (snapshot, queue) = self.read(queue).await?;
        let counters = &snapshot.head(&queue).await?.counters;
        let mut stats = stats_of(&snapshot, &[(queue.key, counters)]).await?.remove(0);
        let estimate = counters.pace.estimate(counters.ready + counters.processing());
        stats.drain_estimate = estimate.and_then(|it| it.try_into().ok());
        if !activity_window.is_zero() {
            stats.activity = activity(&snapshot, queue.key, counters, activity_window).await?;
        }
        let status = |name: &String| {
            let found = stats.notifications.iter().find(|status| status.name == *name).cloned();
            found.unwrap_or_else(|| Outbox::describe(None, name, 0, counters.last_sequence))
        };
        let notifications = queue.rules.notifications.iter();
        stats.notifications = notifications.map(|it| status(&it.settings.name)).collect();
        Ok(stats)
    }

    /// Of every queue that the caller reaches.
    pub async fn queue_figures(&self, caller: &Caller) -> Result<Vec<QueueFigures>> {
        self.keyring().confirm(caller).await?;
        let (mut figures, mut after) = (Vec::new(), Some(QueueKey(0)));
        while let Some(key) = after {
            let snapshot = self.store.snapshot().await?;
            let mut summaries = snapshot.summaries(key, QUEUES_AT_ONCE).await?;
            after = summaries.get(QUEUES_AT_ONCE - 1).map(|last| last.key);
            summaries.retain(|queue| caller.reaches(&queue.name));
            let queues: Vec<_> = summaries.iter().map(|it| (it.key, &it.counters)).collect();
            let (stats, time) = (stats_of(&snapshot, &queues).await?, snapshot.now().await?);
            let pairs = summaries.into_iter().zip(stats);
            figures.extend(pairs.map(|(summary, stats)| QueueFigures { summary, stats, time }));
        }
        Ok(figures)
    }
}

/// The queues are in the order of their keys. However many they are, it takes four queries.
async fn stats_of(
    snapshot: &Transaction,
    queues: &[(QueueKey, &Counters)],
) -> Result<Vec<QueueStats>> {
    let Some((first, last)) = queues.first().zip(queues.last()) else { return Ok(Vec::new()) };
    let index_of = |key| queues.binary_search_by_key(&key, |(key, _)| *key).ok();

    let with_ready = queues.iter().filter(|(_, counters)| counters.ready > 0);
    let oldest = snapshot.oldest_ready_times(&Vec::from_iter(with_ready.map(|it| it.0))).await?;
    let mut stats = Vec::from_iter(queues.iter().map(|(key, counters)| QueueStats {
        counts: Some(counters.counts.describe()),
        ready: counters.ready,
        blocked: counters.blocked,
        sla_at_risk: counters.sla_at_risk,
        sla_breached: counters.sla_breached,
        oldest_ready_time: oldest.get(key).map(|time| (*time).into()),
        circuit_open: counters.circuit_time.is_some(),
        last_sequence: counters.last_sequence,
        ..QueueStats::default()
    }));

    for (key, subscription) in snapshot.subscriptions(first.0..=last.0).await? {
        if let Some(index) = index_of(key) {
            stats[index].subscriptions.push(subscription);
        }
    }

    let outboxes = snapshot.outboxes_of(first.0..=last.0).await?;
    let oldest_entries: HashMap<_, _> = outboxes
        .iter()
        .filter_map(|(key, ..)| Some((*key, queues[index_of(*key)?].1.oldest_entry)))
        .collect();
    let kept_after = snapshot.sequences_at(&Vec::from_iter(oldest_entries)).await?;
    for (key, name, outbox) in outboxes {
        if let Some((index, kept_after)) = index_of(key).zip(kept_after.get(&key)) {
            let status =
                Outbox::describe(Some(outbox), &name, *kept_after, stats[index].last_sequence);
            stats[index].notifications.push(status);
        }
    }
    Ok(stats)
}

async fn activity(
    snapshot: &Transaction,
    queue: QueueKey,
    counters: &Counters,
    window: Duration,
) -> Result<Vec<ActivityBucket>> {
    let steps = Activity::steps(window, counters.now());
    let readings = snapshot.activity_at(queue, &steps).await?.into_iter().chain([None]);
    let readings: Vec<_> = readings.map(|reading| reading.unwrap_or(counters.activity)).collect();
    Ok(readings
        .windows(2)
        .zip(steps)
        .map(|(pair, minute)| pair[0].until(&pair[1], minute))
        .collect())
}
