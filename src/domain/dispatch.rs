//! Handing items to workers, and taking their outcomes.

use std::{sync::Arc, time::Duration};

use uuid::Uuid;

use super::{
    Error, Filter, Item, ItemKey, LeaseToken, Load, Needs, Outcome, QueueRef, ReplyBudget, Result,
    Rules, Text, WorkingSet, working_set::Cause,
};
use crate::proto::IdleReason;

/// Passing over more items in memory would take longer than asking the store.
const MAX_PASSED_OVER: usize = 1200;

/// A worker's request for items.
#[derive(Clone, Debug)]
pub struct Claim {
    pub max_items: usize,
    pub lease_duration: Option<Duration>,
    pub worker: Option<Arc<str>>,
    pub filter: Option<Arc<Filter>>,
    pub request_id: Option<Uuid>,
    /// Of the API key that asks.
    pub key_name: Option<Arc<str>>,
}

/// What a dequeue has got so far.
pub struct Dequeued {
    /// Each under a live lease.
    pub items: Vec<Arc<Item>>,
    pub idle_reason: IdleReason,
    /// No ready item matched when the working set's `readied` stood at this.
    searched: Option<u64>,
    budget: ReplyBudget,
}

/// A worker's word on one lease.
#[derive(Debug)]
pub struct Report {
    pub token: LeaseToken,
    pub outcome: Outcome,
    pub notes: Text,
    pub follow_ups: Vec<FollowUps>,
    /// Of the API key that asks.
    pub key_name: Option<Arc<str>>,
}

/// Consecutive follow-ups of one Complete that name the same queue.
#[derive(Debug)]
pub struct FollowUps {
    pub queue: QueueRef,
    pub load: Load,
    /// Where the first is in the request.
    pub first_index: usize,
}

impl Claim {
    pub fn needs(&self, set: &WorkingSet, needs: &mut Needs) {
        needs.requests.extend(self.request_id);
        if self.filter.is_none() {
            needs.ready += set.allowance().min(self.max_items);
        }
    }
}

impl Dequeued {
    pub fn nothing() -> Self {
        Self {
            items: Vec::new(),
            idle_reason: IdleReason::NothingReady,
            searched: None,
            budget: ReplyBudget::new(),
        }
    }
}

impl Report {
    pub fn size(&self) -> usize {
        let texts = match &self.outcome {
            Outcome::Extend { progress, .. } => progress.as_ref().map_or(0, Text::size),
            Outcome::Complete { output, .. } => output.size(),
            Outcome::Fail { failure, .. } => failure.code.size() + failure.message.size(),
            Outcome::Requeue { .. } | Outcome::Release { .. } | Outcome::HoldEvenIfLate => 0,
        };
        let follow_ups: usize = self.follow_ups.iter().map(|it| it.load.size()).sum();
        size_of::<Self>() + self.notes.size() + texts + follow_ups
    }

    pub fn follow_up_rows(&self) -> usize {
        self.follow_ups.iter().map(|it| it.load.rows()).sum()
    }

    pub fn check_schema(&self, rules: &Rules) -> Result<()> {
        match (&rules.output_schema, &self.outcome) {
            (Some(schema), Outcome::Complete { output, verdict }) => {
                schema.check("output", output.as_str(), verdict)
            }
            _ => Ok(()),
        }
    }
}

impl FollowUps {
    /// Once this has passed, each of them is either created or skipped. The set must know their ids.
    pub fn check(&self, set: &WorkingSet) -> Result<()> {
        let is_repeat = |index: usize| {
            self.load.candidates[index].given_id.and_then(|id| set.item_with_id(id)).is_some()
        };
        match self.load.flaws(&set.queue.rules).find(|(index, _)| !is_repeat(*index)) {
            Some((index, error)) => {
                Err(error.within(&format!("follow_ups[{}].item", self.first_index + index)))
            }
            None => Ok(()),
        }
    }
}

impl WorkingSet {
    /// How many items may be handed out now, whatever a dequeue's filter.
    pub fn allowance(&self) -> usize {
        let ready = usize::try_from(self.head.counters.ready).unwrap_or(0);
        self.queue.allowance(&self.head.counters).min(ready)
    }

    /// Whether a dequeue that got `nothing` before might get something now.
    pub fn may_satisfy(&self, claim: &Claim, nothing: &mut Dequeued) -> bool {
        if claim.request_id.is_some_and(|id| self.cache.has_leases_by(id)) {
            return true;
        }
        let unseen = nothing.searched.and_then(|searched| {
            let count = usize::try_from(self.readied.wrapping_sub(searched)).ok()?;
            Some(&self.newly_ready[self.newly_ready.len().checked_sub(count)?..])
        });
        if let Some((filter, unseen)) = claim.filter.as_ref().zip(unseen) {
            let mut items = unseen.iter().filter_map(|key| self.cache.get(*key));
            if items.all(|item| !item.ready || filter.rules_out(item)) {
                nothing.searched = Some(self.readied);
                return false;
            }
        }
        self.allowance() > 0
    }

    /// If this dequeue repeats one whose leases are still live, those.
    pub fn leases_of_first_call(&mut self, claim: &Claim) -> Dequeued {
        let mut dequeued = Dequeued::nothing();
        for item in
            claim.request_id.map(|request| self.cache.leased_by(request)).unwrap_or_default()
        {
            let item = self.fire_due_timers(item);
            if item.live_lease().is_some() && dequeued.budget.admit(item.text_size()) {
                self.require_entry();
                dequeued.items.push(item);
            }
        }
        dequeued
    }

    pub fn next_ready(&self, count: usize) -> Vec<ItemKey> {
        self.cache.ready_keys().take(count).collect()
    }

    /// The next ready items that match, if a short look through those in memory can tell.
    pub fn next_matching(&self, filter: &Filter, count: usize) -> Option<Vec<ItemKey>> {
        let reach = MAX_PASSED_OVER + 16 * count;
        let matches = |key: &ItemKey| self.cache.get(*key).is_some_and(|it| !filter.rules_out(it));
        let keys = Vec::from_iter(self.cache.ready_keys().take(reach).filter(matches).take(count));
        let seen = self.cache.ready_count().min(reach);
        (keys.len() == count || seen as i64 == self.head.counters.ready).then_some(keys)
    }

    /// Leases these items in turn, as far as the claim, the limits and a reply's size allow.
    /// Returns whether any was no longer ready, so that there may be others to take its place.
    pub fn lease(&mut self, claim: &Claim, keys: &[ItemKey], dequeued: &mut Dequeued) -> bool {
        let duration = claim.lease_duration.unwrap_or(self.queue.rules.lease_duration);
        let cause =
            Cause { by_worker: true, key_name: claim.key_name.as_deref(), notes: &Text::Empty };
        let mut room = self.allowance().min(claim.max_items - dequeued.items.len());
        let mut any_stale = false;
        for &key in keys {
            if room == 0 {
                return false;
            }
            let Some(mut item) = self.current(key).filter(|item| item.ready) else {
                any_stale = true;
                continue;
            };
            let event =
                item.begin_attempt(claim.worker.clone(), claim.request_id, duration, self.now());
            if !dequeued.budget.admit(item.text_size()) {
                return false;
            }
            dequeued.items.push(self.save(item, Some(event), &cause));
            room -= 1;
        }
        any_stale && room > 0
    }

    /// Says why it is empty, if it is. `searched_all`: every ready item was considered.
    pub fn conclude(&self, dequeued: &mut Dequeued, searched_all: bool) {
        let limit = self.queue.idle_reason(&self.head.counters);
        dequeued.searched = (searched_all || self.head.counters.ready == 0).then_some(self.readied);
        dequeued.idle_reason = match dequeued.items.is_empty() {
            true => limit.unwrap_or(IdleReason::NothingReady),
            false => IdleReason::Unspecified,
        };
    }

    /// Whether the report would change its item, rather than repeat what has been accepted.
    pub fn is_news(&mut self, report: &Report) -> Result<bool> {
        let key = report.token.item;
        if key.queue() != self.queue.key {
            return Err(Error::LeaseLost);
        }
        self.catch_up(&[key]);
        let is_news =
            self.item(key).ok_or(Error::LeaseLost)?.takes(report.token.secret, &report.outcome)?;
        if is_news {
            report.check_schema(&self.queue.rules)?;
        }
        Ok(is_news)
    }

    /// Takes the outcome, but not its follow-ups.
    pub fn settle(&mut self, report: &Report, is_news: bool) -> Result<Arc<Item>> {
        let Report { token, outcome, notes, .. } = report;
        self.require_entry();
        let item = self.item(token.item).ok_or(Error::LeaseLost)?;
        if !is_news {
            return Ok(Arc::clone(item));
        }
        let mut item = Item::clone(item);
        let event = item.settle(outcome, notes, &self.queue.rules, self.now());
        Ok(self.change(
            item,
            event,
            &Cause { by_worker: true, key_name: report.key_name.as_deref(), notes },
        ))
    }
}
