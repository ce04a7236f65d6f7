//! Workers: prompt ones, and dawdlers that let their leases run out.

use std::time::Duration;

use rand::RngExt;
use tokio::time::sleep;

use super::{Called, Client, LIMITED, PAYMENTS, RECEIPTS, Sight};
use crate::{
    faults::history::{Answer, Grant, Settlement, micros, now},
    support::*,
};

/// A lease in a worker's hands.
struct Held {
    lease: Lease,
    grant: Grant,
}

impl Client {
    pub(super) async fn work(mut self) {
        let mut held = Vec::new();
        while !self.crowd.stop_working.is_cancelled() {
            let max_items =
                if self.queue != LIMITED && self.rng.random_ratio(1, 3) { 1 } else { 100 };
            if held.is_empty() {
                held = self.dequeue(max_items, 3).await;
                continue;
            }
            if self.rng.random_ratio(1, 8) {
                self.heartbeat(&mut held[0]).await;
            }
            let (outcomes, settlements) = held.iter().map(|it| self.any_outcome(it)).unzip();
            let mut next = Vec::new();
            if let [one] = &held[..] {
                self.report_alone(outcomes, settlements).await;
                if self.rng.random_ratio(1, 10) {
                    self.change_mind(one).await;
                }
            } else {
                let claim = self.rng.random_bool(0.5).then(|| self.claim(max_items, 3));
                next = self.settle(outcomes, settlements, claim).await;
            }
            self.record(held);
            held = next;
        }
        self.record(held);
    }

    /// Keeps its items past their time. Then it abandons the first, and reports on the rest.
    pub(super) async fn dawdle(mut self) {
        while !self.crowd.stop_producing.is_cancelled() {
            let mut held = self.dequeue(if self.queue == LIMITED { 1 } else { 8 }, 1).await;
            let Some(first) = held.first_mut() else { continue };
            self.rest(100, 300).await;
            self.heartbeat(first).await;
            let until_expiry = Duration::from_micros((first.grant.expiry - now()).max(0) as u64);
            sleep(until_expiry).await;
            self.rest(1, 100).await;
            self.count(Sight::AbandonedLease, 1);

            let stale = |held| {
                let event = [ItemProcessed, ItemRetryScheduled, ItemRequeued, ItemReleased];
                let event = event[self.rng.random_range(0..event.len())];
                self.count(Sight::StaleOutcome, usize::from(event != ItemProcessed));
                self.outcome(held, event)
            };
            let (outcomes, settlements) = held[1..].iter().map(stale).unzip();
            self.settle(outcomes, settlements, None).await;
            self.record(held);
            if self.queue == LIMITED {
                self.rest(0, 500).await;
            }
        }
    }

    fn claim(&self, max_items: i32, lease_seconds: i64) -> DequeueRequest {
        let id = new_id();
        dequeue!(
            queue = self.queue_name(),
            max_items = max_items,
            lease_duration = secs(lease_seconds),
            worker = &id,
            request_id = id,
        )
    }

    async fn dequeue(&mut self, max_items: i32, lease_seconds: i64) -> Vec<Held> {
        let claim = self.claim(max_items, lease_seconds);
        let request = DequeueRequest { wait: Some(millis(300)), ..claim.clone() };
        match self.call(request, async |api, it| api.dequeue(it).await).await.answer {
            Answer::Done(reply) => hold(reply, &claim),
            _ => Vec::new(),
        }
    }

    async fn heartbeat(&mut self, held: &mut Held) {
        let request = msg!(ExtendLeaseRequest, lease_token = &held.lease.token);
        let called = self.call(request, async |api, it| api.extend_lease(it).await).await;
        held.grant.may_last_longer |= called.was_in_doubt;
        if let Answer::Done(reply) = called.answer {
            held.grant.expiry = micros(reply.lease_expire_time).unwrap();
            self.count(Sight::Heartbeat, 1);
        }
    }

    fn any_outcome(&mut self, held: &Held) -> (Outcome, Settlement) {
        let event = match self.rng.random_range(0..100) {
            0..5 => ItemRetryScheduled,
            5..8 => ItemRequeued,
            8..11 => ItemReleased,
            _ => ItemProcessed,
        };
        self.outcome(held, event)
    }

    fn outcome(&mut self, held: &Held, event: EventType) -> (Outcome, Settlement) {
        let (tag, mut wait, mut follow_up) = (new_id(), 0, None);
        if matches!(event, ItemRetryScheduled | ItemRequeued) {
            wait = self.rng.random_range(0..200);
        }
        let report = match event {
            ItemProcessed => {
                follow_up = (self.queue == PAYMENTS && self.rng.random_ratio(1, 10)).then(new_id);
                let queue = &self.crowd.queues[RECEIPTS].rules.name;
                let receipt = |id: String| msg!(FollowUp, queue = queue, item = item!(id = id));
                let follow_ups = Vec::from_iter(follow_up.clone().map(receipt));
                complete!(notes = &tag, output = &tag, follow_ups = follow_ups)
            }
            ItemRequeued => {
                requeue!(notes = &tag, until = requeue_request::Until::Delay(millis(wait)))
            }
            ItemReleased => release!(notes = &tag),
            _ => {
                let no_retry = self.rng.random_ratio(1, 5);
                fail!(notes = &tag, retry_delay = millis(wait), no_retry = no_retry)
            }
        };
        let settlement = Settlement {
            tag,
            item: held.grant.item.clone(),
            attempt: held.grant.attempt,
            event,
            delay: wait as i64 * 1000,
            follow_up,
            sent: now(),
            answered: 0,
            answer: Answer::Unknown,
        };
        (outcome(&held.lease, report), settlement)
    }

    /// Reports a second outcome on a lease, of another kind than the first.
    async fn change_mind(&mut self, held: &Held) {
        let first = {
            let history = self.subject().history();
            let is_own =
                |it: &&Settlement| it.item == held.grant.item && it.attempt == held.grant.attempt;
            history.settlements.iter().rfind(is_own).unwrap().event
        };
        let second = if first == ItemProcessed { ItemReleased } else { ItemProcessed };
        let (outcome, settlement) = self.outcome(held, second);
        self.report_alone(vec![outcome], vec![settlement]).await;
    }

    /// Through the call that is made for the outcome, and not Settle.
    async fn report_alone(&mut self, outcomes: Vec<Outcome>, settlements: Vec<Settlement>) {
        for (outcome, settlement) in outcomes.into_iter().zip(settlements) {
            let send = async |api: Api, report| match report {
                Report::Complete(request) => api.complete(request).await.map(drop),
                Report::Fail(request) => api.fail(request).await.map(drop),
                Report::Requeue(request) => api.requeue(request).await.map(drop),
                Report::Release(request) => api.release(request).await.map(drop),
                Report::ExtendLease(_) => unreachable!("a heartbeat is no outcome"),
            };
            let answer = self.call(outcome.kind.unwrap(), send).await.answer;
            self.conclude(settlement, answer);
        }
    }

    async fn settle(
        &mut self,
        outcomes: Vec<Outcome>,
        settlements: Vec<Settlement>,
        next: Option<DequeueRequest>,
    ) -> Vec<Held> {
        if outcomes.is_empty() {
            return Vec::new();
        }
        let request = SettleRequest { outcomes, next: next.clone() };
        let Called { answer, was_in_doubt } =
            self.call(request, async |api, it| api.settle(it).await).await;
        let Answer::Done(reply) = answer else {
            let answer = answer.map(drop);
            settlements.into_iter().for_each(|it| self.conclude(it, answer.clone()));
            return Vec::new();
        };
        assert_eq!(reply.results.len(), settlements.len());
        for (result, settlement) in reply.results.into_iter().zip(settlements) {
            let answer = match result.refusal {
                None => Answer::Done(()),
                Some(refusal) => Answer::failed(refusal.reason, was_in_doubt),
            };
            self.conclude(settlement, answer);
        }
        reply.next.zip(next).map(|(reply, claim)| hold(reply, &claim)).unwrap_or_default()
    }

    fn conclude(&self, settlement: Settlement, answer: Answer<()>) {
        if answer == Answer::Done(()) {
            let sight = match settlement.event {
                ItemProcessed => Sight::Completion,
                ItemRequeued => Sight::Requeue,
                ItemReleased => Sight::Release,
                _ => Sight::Failure,
            };
            self.count(sight, 1);
            self.count(Sight::FollowUp, settlement.follow_up.iter().len());
        }
        let settlement = Settlement { answered: now(), answer, ..settlement };
        self.subject().history().settlements.push(settlement);
    }

    fn record(&self, held: Vec<Held>) {
        self.subject().history().grants.extend(held.into_iter().map(|held| held.grant));
    }
}

fn hold(reply: DequeueResponse, claim: &DequeueRequest) -> Vec<Held> {
    let hold = |lease: Lease| {
        let item = lease.item();
        let grant = Grant {
            item: item.id.clone(),
            attempt: item.attempt,
            input: item.input.clone(),
            worker: claim.worker.clone(),
            start: micros(item.start_time).unwrap(),
            expiry: micros(item.lease_expire_time).unwrap(),
            may_last_longer: false,
        };
        Held { lease, grant }
    };
    reply.leases.into_iter().map(hold).collect()
}
