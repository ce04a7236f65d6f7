//! The worker's calls, made so that they are safe to repeat while the server is away.

use std::{cell::Cell, time::Duration};

use tokio::time::Instant;
use tonic::{Response, Status};
use uuid::Uuid;

use super::{lease::Held, log::Log};
use crate::{
    client::{self, Client},
    proto::{
        self, DequeueFilter, DequeueRequest, ExtendLeaseRequest, GetQueueStatsRequest, IdleReason,
        ItemFilter, ItemOrder, ItemState, ListItemsRequest, Refusal, ReleaseRequest, SettleRequest,
        outcome::Kind,
    },
};

pub const LEASE_LOST: &str = "LEASE_LOST";

pub struct Link {
    client: Client,
    /// What every dequeue has in common.
    dequeue: DequeueRequest,
    is_away: Cell<bool>,
    log: Log,
}

pub struct Settled {
    pub result: Result<ItemState, Refusal>,
    pub next: Option<Held>,
}

impl Link {
    pub fn new(client: Client, dequeue: DequeueRequest, log: Log) -> Self {
        Self { client, dequeue, is_away: Cell::new(false), log }
    }

    pub async fn dequeue(&self, wait: Duration) -> Result<Result<Held, IdleReason>, Status> {
        let request = DequeueRequest { wait: wait.try_into().ok(), ..self.new_dequeue() };
        let asked = Instant::now();
        let reply = self.persist(|| async { self.client.leases().dequeue(request.clone()).await });
        let reply = reply.await?;
        let idle = reply.idle_reason();
        Ok(Held::from_reply(reply, asked).ok_or(idle))
    }

    pub async fn settle(&self, outcome: proto::Outcome, next: bool) -> Result<Settled, Status> {
        let request =
            SettleRequest { outcomes: vec![outcome], next: next.then(|| self.new_dequeue()) };
        let asked = Instant::now();
        let reply = self.persist(|| async { self.client.leases().settle(request.clone()).await });
        let mut reply = reply.await?;
        let result =
            reply.results.pop().ok_or_else(|| Status::internal("Settle gave no result"))?;
        let state = result.state();
        Ok(Settled {
            result: result.refusal.map_or(Ok(state), Err),
            next: reply.next.and_then(|next| Held::from_reply(next, asked)),
        })
    }

    /// One try, since the lease's holder knows how long more are worth making.
    pub async fn extend(&self, token: &str) -> Result<(), Status> {
        let request = ExtendLeaseRequest { lease_token: token.to_owned(), ..Default::default() };
        self.observe(self.client.leases().extend_lease(request).await).map(drop)
    }

    /// For a lease that has run out. Returns whether its item was to be retried, and is now on hold.
    pub async fn hold(&self, token: &str, notes: &str) -> Result<bool, Status> {
        let release = ReleaseRequest {
            lease_token: token.to_owned(),
            notes: notes.to_owned(),
            on_hold: true,
            even_if_late: true,
        };
        let outcome = proto::Outcome { kind: Some(Kind::Release(release)) };
        Ok(self.settle(outcome, false).await?.result == Ok(ItemState::OnHold))
    }

    /// Of the items that match the filter.
    pub async fn is_any_ready(&self) -> Result<bool, Status> {
        let DequeueFilter { reference, reference_prefix, tags, excluded_tags, batch } =
            self.dequeue.filter.clone().unwrap_or_default();
        let any = ItemFilter::default();
        let request = ListItemsRequest {
            queue: self.dequeue.queue.clone(),
            filter: Some(ItemFilter {
                reference,
                reference_prefix,
                tags,
                excluded_tags,
                batch,
                ..any
            }),
            order: ItemOrder::NextUp.into(),
            page_size: 1,
            omit_payloads: true,
            ..ListItemsRequest::default()
        };
        let page = self.persist(|| async { self.client.items().list_items(request.clone()).await });
        page.await.map(|page| !page.items.is_empty() || !page.next_page_token.is_empty())
    }

    /// Of the whole queue's QUEUED items.
    pub async fn count_not_ready(&self) -> Result<i64, Status> {
        let request =
            GetQueueStatsRequest { queue: self.dequeue.queue.clone(), activity_window: None };
        let call = || async { self.client.queues().get_queue_stats(request.clone()).await };
        let stats = self.persist(call).await?.stats.unwrap_or_default();
        Ok(stats.counts.unwrap_or_default().queued - stats.ready)
    }

    fn new_dequeue(&self) -> DequeueRequest {
        DequeueRequest { request_id: Uuid::new_v4().to_string(), ..self.dequeue.clone() }
    }

    async fn persist<T, F>(&self, call: impl Fn() -> F) -> Result<T, Status>
    where
        F: Future<Output = Result<Response<T>, Status>>,
    {
        client::persist(Duration::MAX, || async { self.observe(call().await) }).await
    }

    /// Tells of an outage once, however many calls meet it.
    fn observe<T>(&self, reply: Result<T, Status>) -> Result<T, Status> {
        let outage = reply.as_ref().err().filter(|status| client::is_passing(status));
        match (self.is_away.replace(outage.is_some()), outage) {
            (false, Some(status)) => {
                self.log.notice(format_args!(
                    "the server is away ({}); trying again",
                    status.message()
                ));
            }
            (true, None) => self.log.notice("the server is back"),
            _ => {}
        }
        reply
    }
}
