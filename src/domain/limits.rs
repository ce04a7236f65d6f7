//! What holds a queue's work back: its pause, `max_processing`, the rate limit and the circuit.

use std::time::Duration;

use super::{Counters, Item, Queue, Time, WorkingSet};
use crate::proto::{ErrorKind, EventType, IdleReason};

/// Keeps rounding from costing an item.
const SLACK: f64 = 1e-9;

impl Queue {
    /// Why a dequeue would get nothing now, whatever its filter.
    pub fn idle_reason(&self, counters: &Counters) -> Option<IdleReason> {
        let limit = self.allowances(counters).into_iter().find(|(_, items)| *items == 0);
        limit
            .map(|(reason, _)| reason)
            .or((counters.ready == 0).then_some(IdleReason::NothingReady))
    }

    /// How many items may be handed out now.
    pub(super) fn allowance(&self, counters: &Counters) -> usize {
        self.allowances(counters).into_iter().map(|(_, items)| items).min().unwrap_or(0)
    }

    /// When time alone will let out a ready item that is held back now.
    pub(super) fn opening(&self, counters: &Counters) -> Option<Time> {
        let by_rate = self.rules.rate_limit.map(|limit| {
            let lacking = counters.burst_used + 1.0 - f64::from(limit.burst) - SLACK;
            let micros = (lacking.max(0.0) / limit.per_second() * 1e6).ceil();
            counters.now() + Duration::from_micros(micros as u64)
        });
        by_rate
            .max(self.probe_time(counters))
            .filter(|time| *time > counters.now() && counters.ready > 0)
    }

    fn allowances(&self, counters: &Counters) -> [(IdleReason, usize); 4] {
        let rules = &self.rules;
        let processing = usize::try_from(counters.processing()).unwrap_or(0);
        let by_rate = rules
            .rate_limit
            .map(|limit| (f64::from(limit.burst) - counters.burst_used + SLACK) as usize);
        [
            (IdleReason::Paused, self.settings.dequeue_paused.then_some(0)),
            (
                IdleReason::MaxProcessing,
                rules.max_processing.map(|most| most.saturating_sub(processing)),
            ),
            (
                IdleReason::CircuitOpen,
                self.probe_time(counters).map(|time| usize::from(time <= counters.now())),
            ),
            (IdleReason::RateLimit, by_rate),
        ]
        .map(|(reason, items)| (reason, items.unwrap_or(usize::MAX)))
    }

    fn probe_time(&self, counters: &Counters) -> Option<Time> {
        Some(Time(counters.circuit_time?) + self.rules.circuit_breaker?.probe_interval)
    }
}

impl WorkingSet {
    /// Counts an item's event against the limits.
    pub(super) fn heed_limits(&mut self, item: &mut Item, event: EventType, by_worker: bool) {
        let (rules, counters) = (&self.queue.rules, &mut self.head.counters);
        let is_outage = matches!(
            item.last_failure.kind,
            ErrorKind::GenericException | ErrorKind::ItException | ErrorKind::ProcessingTimeout
        );
        match event {
            EventType::ItemDequeued => {
                counters.burst_used += f64::from(u8::from(rules.rate_limit.is_some()));
                counters.circuit_time = counters.circuit_time.and(Some(counters.time));
            }
            EventType::ItemProcessed if by_worker => self.end_streak(),
            EventType::ItemRetryScheduled | EventType::ItemFailed
                if is_outage
                    && rules.circuit_breaker.is_some()
                    && item.failed_in != Some(counters.streak) =>
            {
                item.failed_in = Some(counters.streak);
                counters.failed_in_streak = counters.failed_in_streak.saturating_add(1);
                self.review_limits();
            }
            _ => {}
        }
    }

    /// Brings the limits' state in line with the rules.
    pub(super) fn review_limits(&mut self) {
        let (rules, counters) = (&self.queue.rules, &mut self.head.counters);
        let burst = rules.rate_limit.map_or(0, |limit| limit.burst);
        counters.burst_used = counters.burst_used.min(f64::from(burst));
        match rules.circuit_breaker {
            None => self.end_streak(),
            Some(breaker)
                if counters.circuit_time.is_none()
                    && counters.failed_in_streak >= breaker.failures =>
            {
                counters.circuit_time = Some(counters.time);
                self.record_queue_event(EventType::CircuitOpened, None);
            }
            Some(_) => {}
        }
    }

    fn end_streak(&mut self) {
        let counters = &mut self.head.counters;
        if counters.failed_in_streak > 0 {
            counters.failed_in_streak = 0;
            counters.streak += 1;
        }
        if counters.circuit_time.take().is_some() {
            self.record_queue_event(EventType::CircuitClosed, None);
        }
    }
}
