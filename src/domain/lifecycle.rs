//! Every transition of an item.
//!
//! | From                   | Cause                            | To                | Event           |
//! | ---------------------- | -------------------------------- | ----------------- | --------------- |
//! | QUEUED, waiting        | its defer time, or its turn      | QUEUED, ready     | READY           |
//! | QUEUED, ready          | dequeue                          | PROCESSING        | DEQUEUED        |
//! | QUEUED                 | its expire time                  | ERROR             | FAILED          |
//! | PROCESSING             | complete                         | PROCESSED         | PROCESSED       |
//! | PROCESSING             | failure or timeout, with a retry | QUEUED            | RETRY_SCHEDULED |
//! | PROCESSING             | any other failure or timeout     | ERROR             | FAILED          |
//! | PROCESSING             | requeue                          | QUEUED            | REQUEUED        |
//! | PROCESSING             | one requeue too many             | ERROR             | FAILED          |
//! | PROCESSING             | release                          | QUEUED or ON_HOLD | RELEASED        |
//! | timed out              | late complete                    | PROCESSED         | PROCESSED       |
//! | QUEUED, timed out      | late release                     | ON_HOLD           | RELEASED        |
//! | QUEUED                 | operator: hold                   | ON_HOLD           | HELD            |
//! | ON_HOLD                | operator: resume                 | QUEUED            | RESUMED         |
//! | ERROR, PROCESSED       | operator: retry                  | QUEUED or ON_HOLD | REOPENED        |
//! | QUEUED, ON_HOLD, ERROR | operator: complete               | PROCESSED         | PROCESSED       |
//! | QUEUED, ON_HOLD        | operator: cancel                 | ERROR             | FAILED          |
//! | ERROR                  | operator: review                 | ERROR             | REVIEWED        |
//! | any but PROCESSING     | operator: delete                 | gone              | REMOVED         |
//! | ERROR, PROCESSED       | its retention                    | gone              | REMOVED         |
//!
//! Each function returns the event that it causes. The working set adds READY, SLA_AT_RISK and
//! SLA_BREACHED wherever a transition leaves an item so.

use std::{sync::Arc, time::Duration};

use uuid::Uuid;

use super::{Error, Failure, Item, Lease, LeaseEnd, Result, Review, Rules, Text, Time, Verdict};
use crate::proto::{
    ErrorKind, EventType,
    ItemState::{self, OnHold, Processed, Processing, Queued},
    ReviewStatus, SlaStatus,
};

/// What a worker reports on its lease.
#[derive(Clone, Debug)]
pub enum Outcome {
    Extend { duration: Option<Duration>, progress: Option<Text> },
    Complete { output: Text, verdict: Verdict },
    Fail { failure: Failure, retry_delay: Option<Duration>, no_retry: bool },
    Requeue { until: Until, expire_time: Option<Time> },
    Release { on_hold: bool },
    HoldEvenIfLate,
}

#[derive(Clone, Copy, Debug)]
pub enum Until {
    Delay(Duration),
    Time(Time),
}

/// What an operator does to an item.
#[derive(Clone, Debug)]
pub enum Action {
    Hold,
    Resume,
    Retry(Retry),
    Complete,
    Cancel,
    Review(Review),
    Delete,
}

#[derive(Clone, Copy, Debug)]
pub struct Retry {
    pub include_processed: bool,
    pub include_cancelled: bool,
    pub include_resolved: bool,
    pub on_hold: bool,
}

impl Outcome {
    fn lease_end(&self) -> Option<LeaseEnd> {
        match self {
            Self::Extend { .. } => None,
            Self::Complete { .. } => Some(LeaseEnd::Completed),
            Self::Fail { .. } => Some(LeaseEnd::Failed),
            Self::Requeue { .. } => Some(LeaseEnd::Requeued),
            Self::Release { .. } | Self::HoldEvenIfLate => Some(LeaseEnd::Released),
        }
    }
}

impl Item {
    pub(super) fn begin_attempt(
        &mut self,
        worker: Option<Arc<str>>,
        request_id: Option<Uuid>,
        duration: Duration,
        now: Time,
    ) -> EventType {
        self.enter(Processing, now);
        self.attempt = self.attempt.saturating_add(1);
        self.worker = worker;
        self.start_time = Some(now);
        let secret = Uuid::from_u128(rand::random());
        self.lease =
            Some(Lease { secret, duration, expire_time: now + duration, request_id, end: None });
        EventType::ItemDequeued
    }

    /// The next moment at which time alone changes it.
    pub fn timer(&self) -> Option<Time> {
        let queued = self.state == Queued;
        let timers = [
            self.sla_timer(),
            self.live_lease().map(|lease| lease.expire_time),
            self.expire_time.filter(|_| queued),
            self.defer_time.filter(|_| queued && !self.ready && !self.blocked),
            self.remove_time,
        ];
        timers.into_iter().flatten().min()
    }

    /// Takes one step of those that are due.
    pub(super) fn fire_timer(&mut self, rules: &Rules, now: Time) -> Option<EventType> {
        let due = |timer: Option<Time>| timer.is_some_and(|timer| timer <= now);
        if due(self.sla_timer()) {
            self.sla_status = self.sla_status_at(now);
            None
        } else if let Some(lease) = self.lease.as_mut().filter(|lease| lease.end.is_none()) {
            lease.end = Some(LeaseEnd::TimedOut);
            let message = "the lease ran out before the worker reported an outcome";
            self.last_failure = Failure::new(ErrorKind::ProcessingTimeout, "", message);
            Some(self.retry_or_end(None, rules, now))
        } else if self.state == Queued && due(self.expire_time) {
            self.last_failure =
                Failure::new(ErrorKind::Expired, "", "it was still queued at its expire time");
            Some(self.end_in_error(ErrorKind::Expired, now))
        } else {
            self.reassess(now);
            // By today's rule, which may be longer than the one that set the timer.
            due(rules.retention.remove_time(self)).then_some(EventType::ItemRemoved)
        }
    }

    /// Whether this outcome is new, or repeats the one that was accepted.
    pub(super) fn takes(&self, secret: Uuid, outcome: &Outcome) -> Result<bool> {
        let lease = self.lease.filter(|lease| lease.secret == secret).ok_or(Error::LeaseLost)?;
        let stops_a_retry = matches!(outcome, Outcome::HoldEvenIfLate) && self.state == Queued;
        match (lease.end, outcome.lease_end()) {
            (None, _) | (Some(LeaseEnd::TimedOut), Some(LeaseEnd::Completed)) => Ok(true),
            (Some(LeaseEnd::TimedOut), _) if stops_a_retry => Ok(true),
            (ended, end) if ended == end => Ok(false),
            _ => Err(Error::LeaseLost),
        }
    }

    /// Call it only if the item [`Self::takes`] the outcome as new. A heartbeat causes no event.
    pub(super) fn settle(
        &mut self,
        outcome: &Outcome,
        notes: &Text,
        rules: &Rules,
        now: Time,
    ) -> Option<EventType> {
        let lease = self.lease.as_mut()?;
        lease.end = outcome.lease_end();
        if *notes != Text::Empty {
            self.notes = notes.clone();
        }
        Some(match outcome {
            Outcome::Extend { duration, progress } => {
                lease.expire_time = now + duration.unwrap_or(lease.duration);
                if let Some(progress) = progress {
                    self.progress = progress.clone();
                }
                return None;
            }
            Outcome::Complete { output, .. } => {
                self.output = output.clone();
                self.enter(Processed, now);
                EventType::ItemProcessed
            }
            Outcome::Fail { failure, retry_delay, no_retry } => {
                self.last_failure = failure.clone();
                if *no_retry {
                    self.end_in_error(failure.kind, now)
                } else {
                    self.retry_or_end(*retry_delay, rules, now)
                }
            }
            Outcome::Requeue { until, expire_time } => {
                self.expire_time = expire_time.or(self.expire_time);
                self.requeue(*until, rules, now)
            }
            Outcome::Release { on_hold } => {
                self.enter(if *on_hold { OnHold } else { Queued }, now);
                EventType::ItemReleased
            }
            Outcome::HoldEvenIfLate => {
                self.enter(OnHold, now);
                EventType::ItemReleased
            }
        })
    }

    /// Whether an operator may do this in the item's present state.
    pub(super) fn allows(&self, action: &Action, revoke_lease: bool) -> Result<()> {
        let state = self.state;
        let rule = match (action, state) {
            (Action::Resume, OnHold) | (Action::Review(_), ItemState::Error) => return Ok(()),
            (Action::Resume, _) => "only an item ON_HOLD can be resumed",
            (Action::Review(_), _) => "only an item in ERROR can be reviewed",
            (Action::Retry(retry), _)
                if self.error_kind == ErrorKind::Cancelled && !retry.include_cancelled =>
            {
                "a cancelled item is retried only if selected by its id or by that kind"
            }
            (Action::Retry(retry), _)
                if self.review.status == ReviewStatus::Resolved && !retry.include_resolved =>
            {
                "a resolved item is retried only if selected by its id or by that status"
            }
            (Action::Retry(retry), Processed) if !retry.include_processed => {
                "it is run again only with include_processed"
            }
            (Action::Retry(_), Processed | ItemState::Error) => return Ok(()),
            (Action::Retry(_), _) => "only a finished item can be retried",
            (_, Processing) if !revoke_lease => {
                "it is taken from its worker only with revoke_leases"
            }
            (Action::Hold, OnHold | Processed | ItemState::Error) => {
                "only a QUEUED item can be held"
            }
            (Action::Complete, Processed) => "it cannot be completed again",
            (Action::Cancel, Processed | ItemState::Error) => "only an open item can be cancelled",
            (Action::Hold | Action::Complete | Action::Cancel | Action::Delete, _) => return Ok(()),
        };
        Err(Error::WrongState { state, rule })
    }

    /// Call it only if the item [`Self::allows`] the action.
    pub(super) fn operate(&mut self, action: &Action, notes: &Text, now: Time) -> EventType {
        // From here on the last worker's token is worth nothing, not even for a repeat.
        self.lease = None;
        match action {
            Action::Hold => {
                self.enter(OnHold, now);
                EventType::ItemHeld
            }
            Action::Resume => {
                self.enter(Queued, now);
                EventType::ItemResumed
            }
            Action::Retry(retry) => {
                self.retry_count = 0;
                self.requeue_count = 0;
                self.defer_time = None;
                self.expire_time = self.expire_time.filter(|time| *time > now);
                self.output = Text::Empty;
                self.enter(if retry.on_hold { OnHold } else { Queued }, now);
                EventType::ItemReopened
            }
            Action::Complete => {
                self.enter(Processed, now);
                EventType::ItemProcessed
            }
            Action::Cancel => {
                self.last_failure = Failure::new(ErrorKind::Cancelled, "", notes.as_str());
                self.end_in_error(ErrorKind::Cancelled, now)
            }
            Action::Review(review) => {
                self.review = review.clone();
                EventType::ItemReviewed
            }
            Action::Delete => EventType::ItemRemoved,
        }
    }

    /// What follows `last_failure`.
    fn retry_or_end(&mut self, delay: Option<Duration>, rules: &Rules, now: Time) -> EventType {
        let kind = self.last_failure.kind;
        if !rules.retry.covers(kind) {
            return self.end_in_error(kind, now);
        }
        if self.retry_count >= rules.retry.max_retries {
            return self.end_in_error(ErrorKind::DeadLetter, now);
        }
        let delay = delay.unwrap_or_else(|| rules.retry.backoff(self.retry_count));
        self.retry_count += 1;
        self.defer_time = Some(now + delay);
        self.enter(Queued, now);
        EventType::ItemRetryScheduled
    }

    fn requeue(&mut self, until: Until, rules: &Rules, now: Time) -> EventType {
        if self.requeue_count >= rules.max_requeues {
            let message = format!("its {} requeues have run out", rules.max_requeues);
            self.last_failure =
                Failure::new(ErrorKind::BusinessException, "REQUEUES_EXHAUSTED", &message);
            return self.end_in_error(ErrorKind::BusinessException, now);
        }
        self.requeue_count += 1;
        self.defer_time = Some(match until {
            Until::Delay(delay) => now + delay,
            Until::Time(time) => time,
        });
        self.enter(Queued, now);
        EventType::ItemRequeued
    }

    fn end_in_error(&mut self, kind: ErrorKind, now: Time) -> EventType {
        self.enter(ItemState::Error, now);
        self.error_kind = kind;
        self.review.status = ReviewStatus::Unreviewed;
        EventType::ItemFailed
    }

    /// Sets the state, and all that follows from it.
    pub(super) fn enter(&mut self, state: ItemState, now: Time) {
        // After an attempt, or on reopening, its ordering key's turn is given out anew.
        let rejoins = self.state == Processing || self.finish_time.is_some();
        self.blocked |= rejoins && self.ordering_key.is_some();
        self.state = state;
        self.error_kind = ErrorKind::Unspecified;
        self.review = Review::default();
        self.blocked &= self.is_open();
        self.finish_time = (!self.is_open()).then_some(now);
        self.reassess(now);
    }

    /// Works out again what follows from its state, its times and its turn.
    pub(super) fn reassess(&mut self, now: Time) {
        let ready = self.state == Queued
            && !self.blocked
            && self.defer_time.is_none_or(|time| time <= now)
            && self.expire_time.is_none_or(|time| time > now);
        if ready != self.ready {
            (self.ready, self.ready_time) = (ready, ready.then_some(now));
        }
        self.sla_status = self.sla_status_at(now);
    }

    pub(super) fn set_due_time(&mut self, due_time: Option<Time>, rules: &Rules) {
        let share = f64::from(rules.sla_risk_percent) / 100.0;
        self.due_time = due_time;
        self.risk_time =
            due_time.map(|due| self.create_time + self.create_time.until(due).mul_f64(share));
    }

    fn sla_status_at(&self, now: Time) -> SlaStatus {
        let Some(due) = self.due_time else { return SlaStatus::Unspecified };
        if self.finish_time.unwrap_or(now) > due {
            SlaStatus::Breached
        } else if self.is_open() && self.risk_time.is_some_and(|risk| risk <= now) {
            SlaStatus::AtRisk
        } else {
            SlaStatus::OnTrack
        }
    }

    fn sla_timer(&self) -> Option<Time> {
        match self.sla_status {
            SlaStatus::OnTrack if self.is_open() => self.risk_time,
            SlaStatus::AtRisk => self.due_time.map(|due| Time(due.0 + 1)),
            _ => None,
        }
    }
}
