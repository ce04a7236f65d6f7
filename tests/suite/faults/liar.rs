//! The ways in which the shim makes a sound server look like a faulty one.

use std::{
    collections::HashMap,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, SystemTime},
};

use tonic::Status;

use crate::support::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Lie {
    None,
    AcceptsStaleLeases,
    /// Once a watcher has reconnected.
    SkipsEvents,
    /// And then loses some of the commits, as a crash would.
    RepliesBeforeCommit,
    IgnoresRules,
    MishandlesCalls,
    FalsifiesReads,
    MisleadsWorkers,
    EndsItemsUnasked,
    HandsOutNothing,
}

impl Lie {
    pub fn retell(self, mut message: WatchResponse, is_resumed: bool) -> WatchResponse {
        if self == Self::SkipsEvents && is_resumed && message.events.len() > 1 {
            message.events.remove(0);
        }
        message
    }
}

pub struct Liar {
    pub server: Api,
    pub lie: Lie,
    calls: AtomicUsize,
    last_stats: Mutex<HashMap<String, GetQueueStatsResponse>>,
    unanswered: Mutex<Vec<SettleRequest>>,
}

impl Liar {
    pub fn new(server: Api, lie: Lie) -> Self {
        let (calls, last_stats, unanswered) = Default::default();
        Self { server, lie, calls, last_stats, unanswered }
    }

    /// For one call in so many.
    fn now_and_then(&self, lie: Lie, calls: usize) -> bool {
        self.lie == lie && self.calls.fetch_add(1, Relaxed).is_multiple_of(calls)
    }

    pub async fn create_queue(&self, mut call: CreateQueueRequest) -> Reply<CreateQueueResponse> {
        if let Some(rules) = call.queue.as_mut().filter(|_| self.lie == Lie::IgnoresRules) {
            (rules.unique_references, rules.max_processing, rules.rate_limit) = Default::default();
        }
        self.server.create_queue(call).await
    }

    pub async fn get_queue_stats(
        &self,
        call: GetQueueStatsRequest,
    ) -> Reply<GetQueueStatsResponse> {
        let fresh = self.server.get_queue_stats(call.clone()).await?;
        if self.lie != Lie::FalsifiesReads {
            return Ok(fresh);
        }
        let last = self.last_stats.lock().unwrap().insert(call.queue, fresh.clone());
        let mut stale = last.unwrap_or(fresh);
        stale.stats.as_mut().and_then(|stats| stats.counts.as_mut()).unwrap().processed += 1;
        Ok(stale)
    }

    pub async fn list_items(&self, call: ListItemsRequest) -> Reply<ListItemsResponse> {
        let mut page = self.server.list_items(call).await?;
        if let Some(item) = page.items.first_mut().filter(|_| self.lie == Lie::FalsifiesReads) {
            item.set_state(OnHold);
        }
        Ok(page)
    }

    pub async fn create_items(&self, mut call: CreateItemsRequest) -> Reply<CreateItemsResponse> {
        let results = call.items.iter().map(|it| msg!(CreateResult, id = &it.id, created = true));
        let success = CreateItemsResponse { results: results.collect() };
        if self.now_and_then(Lie::RepliesBeforeCommit, 5) {
            return Ok(success);
        }
        if self.lie == Lie::MishandlesCalls {
            let first = CreateItemsRequest { items: call.items[..1].to_vec(), ..call.clone() };
            self.server.create_items(first).await?;
        }
        if self.now_and_then(Lie::EndsItemsUnasked, 3) {
            call.items[0].expire_time = Some(SystemTime::now().into());
        }
        if self.lie == Lie::IgnoresRules {
            for item in &mut call.items {
                (item.defer_time, item.expire_time, item.ordering_key) = Default::default();
            }
            // Some races are left fair, since a round must see some duplicates.
            call.skip_duplicates &= self.now_and_then(Lie::IgnoresRules, 3);
        }
        self.server.create_items(call).await
    }

    pub async fn dequeue(&self, mut call: DequeueRequest) -> Reply<DequeueResponse> {
        if self.lie == Lie::HandsOutNothing {
            call.filter = only!(reference = "none".to_owned()).filter;
        }
        if self.now_and_then(Lie::MishandlesCalls, 15) {
            let forgetful = DequeueRequest { request_id: new_id(), ..call };
            let brief = DequeueRequest { max_items: 1, lease_duration: Some(secs(1)), ..forgetful };
            self.server.dequeue(brief).await?;
            return Err(Status::unavailable("the reply was lost"));
        }
        let mut reply = self.server.dequeue(call).await?;
        if let Some(lease) = reply.leases.first_mut().filter(|_| self.lie == Lie::MisleadsWorkers) {
            lease.item.as_mut().unwrap().input.push(' ');
        }
        Ok(reply)
    }

    pub async fn extend_lease(&self, call: ExtendLeaseRequest) -> Reply<ExtendLeaseResponse> {
        if self.lie == Lie::MishandlesCalls {
            let time = SystemTime::now() + Duration::from_secs(3);
            return Ok(ExtendLeaseResponse { lease_expire_time: Some(time.into()) });
        }
        self.server.extend_lease(call).await
    }

    pub async fn settle(&self, mut call: SettleRequest) -> Reply<SettleResponse> {
        if self.now_and_then(Lie::RepliesBeforeCommit, 5) {
            let results = vec![SettleResult::default(); call.outcomes.len()];
            return Ok(SettleResponse { results, next: None });
        }
        for outcome in call.outcomes.iter_mut().filter(|_| self.lie == Lie::MishandlesCalls) {
            if let Some(Report::Complete(complete)) = &mut outcome.kind {
                complete.follow_ups.clear();
            }
        }
        if self.lie == Lie::EndsItemsUnasked
            && let Some(Report::Complete(sent)) = call.outcomes[0].kind.clone()
            && let CompleteRequest { lease_token, notes, follow_ups, .. } = sent
            && follow_ups.is_empty()
        {
            call.outcomes[0].kind =
                Some(fail!(lease_token = lease_token, notes = notes, no_retry = true));
        }
        let mut reply = self.server.settle(call.clone()).await?;
        if self.unanswered.lock().unwrap().contains(&call) {
            reply.results[0].refusal = Some(msg!(Refusal, reason = "LEASE_LOST"));
        } else if self.now_and_then(Lie::MisleadsWorkers, 2) {
            self.unanswered.lock().unwrap().push(call);
            return Err(Status::unavailable("the reply was lost"));
        }
        if self.lie == Lie::AcceptsStaleLeases {
            reply.results.iter_mut().for_each(|result| result.refusal = None);
        }
        Ok(reply)
    }
}
