//! What the writer keeps for one queue.

use std::{collections::VecDeque, time::Duration};

use tokio::time::Instant;

use super::inbox::Message;
use crate::{
    domain::{Error, WorkingSet},
    engine::job::{Job, Weight},
};

/// How long another replica is expected to go on changing a queue.
const CONTEST: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Lane {
    pub jobs: VecDeque<Box<dyn Job>>,
    /// Dequeues that found nothing, longest waiting first.
    pub waiters: VecDeque<Box<dyn Job>>,
    /// The waiters may have something to take.
    pub woken: bool,
    pub set: Option<WorkingSet>,
    /// While another replica has the queue's lock: when to wait for it again. Until then it is
    /// only tried, so that other queues go on.
    pub next_wait: Option<Instant>,
    /// When another replica was last seen to have changed the queue, or to hold its lock.
    pub last_contested: Option<Instant>,
    /// The number of the last transaction that served it.
    pub last_turn: u64,
}

impl Lane {
    pub fn accept(&mut self, message: Message) {
        match message {
            Message::Job(_, job) => self.jobs.push_back(job),
            Message::Wake(_) => self.woken |= !self.waiters.is_empty(),
        }
    }

    pub fn has_work(&self) -> bool {
        !self.jobs.is_empty() || self.woken
    }

    pub fn is_empty(&self) -> bool {
        !self.has_work()
            && self.waiters.is_empty()
            && self.set.is_none()
            && self.next_wait.is_none()
    }

    /// Its working set, unless that is likely to be out of date.
    pub fn likely_set(&self, now: Instant) -> Option<&WorkingSet> {
        let is_contested = self.last_contested.is_some_and(|time| now < time + CONTEST);
        self.set.as_ref().filter(|_| !is_contested && !self.woken)
    }

    pub fn cached_bytes(&self) -> usize {
        self.set.as_ref().map_or(0, WorkingSet::cached_bytes)
    }

    pub fn weighs_less_than(&self, limit: Weight) -> bool {
        let mut total = Weight::default();
        self.jobs.iter().all(|job| {
            total += job.weight();
            total.is_under(limit)
        })
    }

    /// Gives the waiters whose time is up their last try, and returns the next deadline.
    pub fn end_waits(&mut self, now: Instant) -> Option<Instant> {
        for waiter in std::mem::take(&mut self.waiters) {
            if waiter.waits_until().is_some_and(|deadline| deadline > now) {
                self.waiters.push_back(waiter);
            } else if !waiter.is_abandoned() {
                self.jobs.push_back(waiter);
            }
        }
        self.waiters.iter().filter_map(|waiter| waiter.waits_until()).min()
    }

    pub fn fail_waiters(&mut self, error: &Error) {
        self.waiters.drain(..).for_each(|waiter| waiter.fail(error.clone()));
    }
}
