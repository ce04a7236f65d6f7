//! What a queue does by itself as time passes.

use std::sync::Arc;

use super::{
    Counters, Error, Filter, Head, Item, ItemKey, Load, Queue, QueueUpdate, Result, Time,
    WorkingSet, working_set::Cause,
};
use crate::proto::{EventType, ItemState};

/// A journal is trimmed at most once in this many microseconds, unless it has fallen behind.
const TRIM_STEP: i64 = 500_000;

impl Queue {
    /// When it next has something to do.
    pub fn due_time(&self, counters: &Counters) -> Option<Time> {
        let tick = counters.ticks.iter().copied().min().map(Time).filter(|tick| *tick < Time::MAX);
        let sweep = counters.sweep_from.map(|_| counters.now());
        let times = [
            counters.item_timer.map(Time),
            tick,
            sweep,
            self.trim_time(counters),
            self.opening(counters),
        ];
        times.into_iter().flatten().min()
    }

    fn trim_time(&self, counters: &Counters) -> Option<Time> {
        let Time(time) = Time(counters.untrimmed_since?) + self.rules.retention.events;
        Some(Time((time / TRIM_STEP + 1) * TRIM_STEP))
    }
}

impl WorkingSet {
    /// Every rule applies at once. Finished items are brought in line by a sweep.
    pub fn update_queue(&mut self, update: &QueueUpdate) -> Result<()> {
        let queue = self.queue.updated(update)?;
        self.require_entry();
        if queue.version == self.queue.version {
            return Ok(());
        }
        let old = self.replace_queue(queue);
        let new = Arc::clone(&self.queue);
        let key_name = update.key_name.as_deref();
        match (old.settings.dequeue_paused, new.settings.dequeue_paused) {
            (false, true) => self.record_queue_event(EventType::DequeuePaused, key_name),
            (true, false) => self.record_queue_event(EventType::DequeueResumed, key_name),
            _ => {}
        }
        self.review_limits();

        let (old, new, counters) = (&old.rules, &new.rules, &mut self.head.counters);
        let next_ticks = new.schedules.iter().map(|schedule| {
            let same =
                old.schedules.iter().zip(&counters.ticks).find(|(old, _)| old.ticks_as(schedule));
            same.map_or_else(|| schedule.tick_after(counters.now()).0, |(_, tick)| *tick)
        });
        counters.ticks = next_ticks.collect();

        // A longer retention needs no sweep: a timer that fires early is merely set again.
        let shortened =
            |old: Option<_>, new: Option<_>| new.is_some_and(|new| old.is_none_or(|old| new < old));
        if shortened(old.retention.processed, new.retention.processed)
            || shortened(old.retention.error, new.retention.error)
            || old.ordering_skips_errors != new.ordering_skips_errors
        {
            counters.sweep_from = Some(1);
        }
        Ok(())
    }

    pub fn delete_queue(&mut self, force: bool) -> Result<()> {
        let items = self.head.counters.counts.total();
        if items > 0 && !force {
            return Err(Error::QueueNotEmpty(items));
        }
        self.mark_deleted();
        Ok(())
    }

    /// If any item's timer may be due, a time that none is before.
    pub fn due_item_timers(&self) -> Option<Time> {
        self.head.counters.item_timer.map(Time).filter(|timer| *timer <= self.now())
    }

    /// Fires the timers of `due`, after which the store has none before `following`.
    pub fn fire_timers(&mut self, due: &[ItemKey], following: Option<Time>) {
        self.head.counters.item_timer = following.map(|time| time.0);
        self.require_entry();
        self.catch_up(due);
    }

    /// One item for each schedule that has ticked, however many ticks were missed.
    pub fn take_ticks(&mut self) -> Option<Load> {
        let now = self.now();
        let mut candidates = Vec::new();
        for (schedule, tick) in self.queue.rules.schedules.iter().zip(&mut self.head.counters.ticks)
        {
            if *tick <= now.0 {
                *tick = schedule.tick_after(now).0;
                candidates.push(schedule.candidate(&self.queue.rules));
            }
        }
        (!candidates.is_empty()).then(|| Load {
            candidates,
            allow_partial: true,
            ..Load::default()
        })
    }

    /// The finished items that a sweep has yet to look at: from this key on.
    pub fn sweep_scope(&self) -> Option<(ItemKey, Filter)> {
        let first = self.queue.key.item(self.head.counters.sweep_from?);
        let mut states = vec![ItemState::Error];
        states.extend(self.queue.rules.retention.processed.map(|_| ItemState::Processed));
        Some((first, Filter { states, ..Filter::default() }))
    }

    pub fn sweep(&mut self, keys: &[ItemKey], is_last_step: bool) {
        self.head.counters.sweep_from =
            keys.last().filter(|_| !is_last_step).map(|key| key.number() + 1);
        self.require_entry();
        for &key in keys {
            let Some(item) = self.item(key).map(|item| Item::clone(item)) else { continue };
            self.unsettled_lines.extend(item.standing().and(item.ordering_key.clone()));
            self.change(item, None, &Cause::SILENT);
        }
    }

    /// If it is time to trim the journal, the time of the newest entries that go.
    pub fn trim_cutoff(&self) -> Option<Time> {
        let is_due = self.queue.trim_time(&self.head.counters)? <= self.now();
        is_due.then(|| Time(self.now().0 - self.queue.rules.retention.events.as_micros() as i64))
    }

    /// The journal now begins at `oldest`, and its next entry is of the time `following`.
    pub fn note_trimmed(&mut self, oldest: &Head, following: Option<Time>) {
        let counters = &mut self.head.counters;
        counters.oldest_entry = oldest.mark.number;
        // Trimming appends an entry itself, which alone must not be a reason to trim again.
        let is_left = oldest.counters.last_sequence < counters.last_sequence
            || oldest.counters.last_batch_number < counters.last_batch_number
            || following
                .is_some_and(|time| self.trim_cutoff().is_some_and(|cutoff| time <= cutoff));
        self.head.counters.untrimmed_since = is_left.then(|| following.unwrap_or(self.now()).0);
        self.require_entry();
    }
}
