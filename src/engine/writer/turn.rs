//! One queue's part in a transaction.

use std::{collections::VecDeque, mem};

use foldhash::HashSet;
use tokio::time::Instant;

use super::lane::Lane;
use crate::{
    domain::{Error, QueueKey, Result},
    engine::{
        job::{Job, Weight},
        session::Session,
    },
};

/// Once a transaction's replies take this much, its other jobs wait for the next.
const MAX_REPLY_BYTES: usize = 16 << 20;
/// About the most items that one turn hands to waiting dequeues.
const MAX_HANDED_OVER: usize = 2000;

pub struct Turn {
    pub key: QueueKey,
    pub lane: Lane,
    /// Whether the queue's lock is waited for, or only tried.
    pub waits: bool,
    /// Its share of the transaction, how many of the lane's jobs that lets it run, and their weight.
    share: Weight,
    quota: usize,
    pub weight: Weight,
    /// How many of them have joined the waiters.
    parked: usize,
    /// The jobs that have run, or were running when the store failed.
    pub done: VecDeque<Box<dyn Job>>,
    /// How many of those, at the end, had been waiting.
    pub waiters_served: usize,
    /// How many waiters it has tried again.
    pub wakes: u64,
    /// The jobs that need another queue too, whose lock another replica has.
    pub held_up: VecDeque<Box<dyn Job>>,
    pub ending: Ending,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    /// Another replica has the lock.
    Blocked,
    NoSuchQueue,
    Served {
        appended: bool,
    },
    Failed,
}

impl Turn {
    pub fn new(key: QueueKey, lane: Lane, share: Weight) -> Self {
        Self {
            key,
            waits: lane.next_wait.is_none_or(|time| time <= Instant::now()),
            lane,
            share,
            quota: 0,
            weight: Weight::default(),
            waiters_served: 0,
            wakes: 0,
            parked: 0,
            done: VecDeque::new(),
            held_up: VecDeque::new(),
            ending: Ending::Failed,
        }
    }

    /// Takes on more of the lane's jobs, in order, while its share lasts. Returns their weight.
    pub fn take_jobs(&mut self, may_join: impl Fn(&dyn Job) -> bool) -> Weight {
        let mut added = Weight::default();
        for job in self.lane.jobs.iter().skip(self.quota) {
            if !self.weight.is_under(self.share) || !may_join(job.as_ref()) {
                break;
            }
            let weight = job.weight();
            self.quota += 1;
            self.weight += weight;
            added += weight;
        }
        added
    }

    /// The queues that its jobs need besides its own.
    pub fn other_queues(&self) -> impl Iterator<Item = QueueKey> {
        self.lane.jobs.iter().take(self.quota).flat_map(|job| job.other_queues())
    }

    pub async fn run_jobs(
        &mut self,
        session: &mut Session<'_>,
        locked: &HashSet<QueueKey>,
    ) -> Result<()> {
        let jobs = self.lane.jobs.iter().take(self.quota);
        session.load(|set, needs| jobs.for_each(|job| job.needs(set, needs))).await?;
        while self.quota > 0
            && session.reply_bytes < MAX_REPLY_BYTES
            && let Some(job) = self.lane.jobs.pop_front()
        {
            self.quota -= 1;
            if job.other_queues().iter().all(|queue| locked.contains(queue)) {
                let waiters = self.lane.waiters.len();
                self.run(job, session).await?;
                self.parked += self.lane.waiters.len() - waiters;
            } else {
                self.held_up.push_back(job);
            }
        }
        Ok(())
    }

    /// Hands what has become ready to those who wait, in the transaction that made it ready.
    pub async fn serve_waiters(&mut self, session: &mut Session<'_>) -> Result<()> {
        self.lane.woken = false;
        self.lane.waiters.retain(|waiter| !waiter.is_abandoned());
        let allowance = session.set.allowance().min(MAX_HANDED_OVER);
        let first = self.lane.waiters.iter().take(allowance);
        let prefetch = session.load(|set, needs| {
            first.for_each(|waiter| waiter.needs(set, needs));
            needs.ready = needs.ready.min(allowance);
        });
        prefetch.await?;

        let jobs_done = self.done.len();
        let ready_before = session.set.head().counters.ready;
        // Each goes to the back unless it is done, so that the order is the same after one round.
        let mut result = Ok(());
        for _ in 0..self.lane.waiters.len() {
            let Some(mut waiter) = self.lane.waiters.pop_front() else { break };
            let handed_over = ready_before - session.set.head().counters.ready;
            let is_full =
                handed_over >= MAX_HANDED_OVER as i64 || session.reply_bytes >= MAX_REPLY_BYTES;
            let may_proceed = result.is_ok() && waiter.may_proceed(&session.set);
            if may_proceed && !is_full {
                self.wakes += 1;
                result = self.run(waiter, session).await;
            } else {
                self.lane.woken |= may_proceed;
                self.lane.waiters.push_back(waiter);
            }
        }
        self.waiters_served = self.done.len() - jobs_done;
        result
    }

    async fn run(&mut self, mut job: Box<dyn Job>, session: &mut Session<'_>) -> Result<()> {
        let result = job.run(session).await;
        if result.is_ok() && job.waits_until().is_some_and(|deadline| deadline > Instant::now()) {
            self.lane.waiters.push_back(job);
        } else {
            self.done.push_back(job);
        }
        result
    }

    /// Puts the jobs back, to be run again after a rollback.
    pub fn rewind(&mut self) {
        self.lane.set = None;
        // They may have found nothing only because the working set was out of date.
        let earlier = self.lane.waiters.len().saturating_sub(mem::take(&mut self.parked));
        self.done.extend(self.lane.waiters.drain(earlier..));
        self.done.append(&mut self.held_up);
        self.quota += self.done.len();
        self.done.append(&mut self.lane.jobs);
        self.lane.jobs = mem::take(&mut self.done);
    }

    /// Fails every job that was to run in it, and the waiters, which may have missed their item.
    pub fn fail(&mut self, error: &Error) {
        self.rewind();
        self.lane.woken = false;
        self.lane.fail_waiters(error);
        let jobs = self.lane.jobs.drain(..self.quota.min(self.lane.jobs.len()));
        jobs.for_each(|job| job.fail(error.clone()));
    }
}
