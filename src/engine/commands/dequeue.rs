use std::sync::Arc;

use tokio::time::Instant;

use super::Settle;
use crate::{
    domain::{
        Caller, Claim, Dequeued, Filter, ItemKey, Needs, Outcome, QueueRef, Report, Result, Text,
        WorkingSet,
    },
    engine::{
        Answer, Engine,
        job::{Command, Weight},
        session::Session,
    },
};

/// A dequeue that meets items that are no longer ready looks this much further each time, so many times. Beyond
/// that, it leaves them to the timers and the sweep.
const EXTRA_CANDIDATES: usize = 250;
const MAX_ROUNDS: usize = 5;

#[derive(Clone)]
pub struct Dequeue {
    pub claim: Claim,
    pub wait_until: Option<Instant>,
}

impl Command for Dequeue {
    type Reply = Dequeued;

    const IS_DEQUEUE: bool = true;

    fn weight(&self) -> Weight {
        Weight { rows: self.claim.max_items, bytes: 0 }
    }

    fn needs(&self, set: &WorkingSet, needs: &mut Needs) {
        self.claim.needs(set, needs);
    }

    async fn run(&self, session: &mut Session<'_>) -> Result<Dequeued> {
        session.dequeue(&self.claim).await
    }

    fn waits_until(&self) -> Option<Instant> {
        self.wait_until
    }

    fn is_empty(reply: &Dequeued) -> bool {
        reply.items.is_empty()
    }

    fn may_proceed(&self, set: &WorkingSet, empty: &mut Dequeued) -> bool {
        set.may_satisfy(&self.claim, empty)
    }

    fn undo(&self, reply: Dequeued) -> Option<Settle> {
        give_back(&self.claim, reply)
    }
}

impl Engine {
    /// A key that is revoked during the wait ends it, and gets nothing.
    pub async fn dequeue(
        &self,
        caller: &Caller,
        queue: &QueueRef,
        command: Dequeue,
    ) -> Result<Answer<Dequeued>> {
        if command.wait_until.is_none() {
            return self.execute(queue, command).await;
        }
        let claim = command.claim.clone();
        let answer = self.keyring.while_welcome(caller, self.execute(queue, command)).await??;
        let Err(refusal) = self.keyring.confirm(caller).await else { return Ok(answer) };
        // Not even a repeat can have them now.
        if let Some(release) = give_back(&Claim { request_id: None, ..claim }, answer.reply) {
            Box::pin(self.execute(&QueueRef::Id(answer.queue.id), release)).await?;
        }
        Err(refusal)
    }
}

impl Session<'_> {
    pub(super) async fn dequeue(&mut self, claim: &Claim) -> Result<Dequeued> {
        if self.caller_has_gone {
            return Ok(Dequeued::nothing());
        }
        let mut dequeued = self.set.leases_of_first_call(claim);
        let mut searched_all = false;
        for round in 0..if dequeued.items.is_empty() { MAX_ROUNDS } else { 0 } {
            self.follow_through().await?;
            let wanted = self.set.allowance().min(claim.max_items);
            if wanted == 0 {
                break;
            }
            let count = wanted + if round == 0 { 0 } else { EXTRA_CANDIDATES };
            let keys = if let Some(filter) = &claim.filter {
                match self.set.next_matching(filter, count) {
                    Some(keys) => keys,
                    None => Box::pin(self.search(filter, count)).await?,
                }
            } else {
                self.load(|_, needs| needs.ready = count).await?;
                self.set.next_ready(count)
            };
            searched_all = keys.is_empty();
            self.set.doubt_turns(&keys);
            self.follow_through().await?;
            if !self.set.lease(claim, &keys, &mut dequeued) {
                break;
            }
        }
        self.set.conclude(&mut dequeued, searched_all);
        self.fetch_texts(&mut dequeued.items).await?;
        Ok(dequeued)
    }

    async fn search(&mut self, filter: &Arc<Filter>, count: usize) -> Result<Vec<ItemKey>> {
        let mut known = self.set.sift(filter, count);
        if known.lacking > 0 {
            self.flush().await?;
            let (store, queue) = (self.transaction, self.set.queue().key);
            let found = store.search_ready(queue, filter, known.after, known.lacking).await?;
            self.load_items(&found).await?;
            self.set.learn_matches(filter, known.lacking, &found);
            known.keys.extend(found);
        }
        self.load_items(&known.keys).await.map(|()| known.keys)
    }
}

/// Releases leases that nobody was told of. With a request id they stay: a repeat may have them.
pub(super) fn give_back(claim: &Claim, dequeued: Dequeued) -> Option<Settle> {
    if claim.request_id.is_some() || dequeued.items.is_empty() {
        return None;
    }
    let tokens = dequeued.items.iter().filter_map(|item| item.lease_token());
    let outcome = || Outcome::Release { on_hold: false };
    let release = |token| {
        Ok(Report {
            token,
            outcome: outcome(),
            notes: Text::Empty,
            follow_ups: Vec::new(),
            key_name: None,
        })
    };
    Some(Settle {
        reports: tokens.map(release).collect(),
        destinations: Arc::default(),
        next: None,
        whole_items: false,
    })
}
