//! The load: producers and workers as in `workqueue bench`, with any features in use.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    ops::Range,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use futures_util::{TryStreamExt, stream::FuturesUnordered};
use tokio::{time::sleep, try_join};
use uuid::Uuid;

use crate::{
    api::Api,
    features::{self, Feature, TAGS},
    ledger::Ledger,
    proto::*,
    site::Site,
    workload::Shape,
};

/// The first queue of a load, and most often its only one.
pub const QUEUE: &str = "queue-0";
const INPUT_BYTES: usize = 256;

/// Waits for all, and unlike `try_join_all` stops at any one's error however many there are.
pub async fn all(futures: impl Iterator<Item: Future<Output = Result<()>>>) -> Result<()> {
    futures.collect::<FuturesUnordered<_>>().try_collect().await
}

pub async fn fill(
    api: &Api,
    (queue, batch): (&str, &str),
    indexes: Range<usize>,
    item: impl Fn(usize) -> NewItem,
) -> Result<()> {
    for first in indexes.clone().step_by(4000) {
        let items = (first..indexes.end).take(4000).map(&item).collect();
        let (queue, batch) = (queue.into(), batch.into());
        api.send(CreateItemsRequest { queue, batch, items, ..Default::default() }).await?;
    }
    Ok(())
}

pub struct Load<'a> {
    features: &'a [Feature],
    /// Each queue's name, and how many items have been created there and not yet completed.
    queues: Vec<(String, Cell<isize>)>,
    /// The queues of the latest creates, if there are several queues.
    created: RefCell<VecDeque<usize>>,
    ledger: RefCell<Ledger>,
    /// How many items the workers leave waiting.
    pub standing: Cell<usize>,
}

struct Round {
    shape: Shape,
    end: Instant,
    producing: Cell<bool>,
    next_create: Cell<Instant>,
    last_outcome: Cell<Instant>,
}

impl<'a> Load<'a> {
    pub async fn create(site: &Site<'_>, features: &'a [Feature]) -> Result<Self> {
        let count = if features.contains(&Feature::ThousandQueues) { 1000 } else { 1 };
        let queues: Vec<_> = (0..count).map(|n| (format!("queue-{n}"), Cell::new(0))).collect();
        let api = site.connect(0).await?;
        all(queues.iter().map(|(name, _)| api.send(features::queue(name, features)))).await?;
        let (created, ledger, standing) = Default::default();
        Ok(Self { features, queues, created, ledger, standing })
    }

    fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    pub fn sent(&self) -> usize {
        self.ledger.borrow().sent()
    }

    fn untaken(&self) -> usize {
        self.ledger.borrow().untaken()
    }

    fn surplus(&self) -> usize {
        self.untaken().saturating_sub(self.standing.get())
    }

    /// Adds items for a later round to take.
    pub async fn fill(&self, site: &Site<'_>, count: usize) -> Result<()> {
        let (api, indexes) = (site.connect(0).await?, self.ledger.borrow_mut().send(count));
        fill(&api, (QUEUE, ""), indexes, |index| features::item(index, self.features)).await
    }

    /// Produces for this long, and works until only the standing items are left. Gives the items
    /// completed in a second.
    pub async fn round(&self, site: &Site<'_>, shape: Shape, time: Duration) -> Result<f64> {
        let replicas = site.servers.len();
        let connections = if self.has(Feature::OwnConnections) { shape.clients } else { replicas };
        let producers = self.connect(site, replicas).await?;
        let workers = self.connect(site, connections).await?;

        // The workers have until then to begin waiting.
        let start = Instant::now() + Duration::from_millis(shape.clients as u64);
        let (next_create, last_outcome) = (start.into(), start.into());
        let end = start + time;
        let round = &Round { shape, end, producing: true.into(), next_create, last_outcome };
        let taken_before = self.sent() - self.untaken();
        let clients = 0..shape.clients;
        let work = all(clients.clone().map(|n| self.work(round, &workers[n % connections], n)));
        let produce = async {
            sleep(start.saturating_duration_since(Instant::now())).await;
            all(clients.map(|n| self.produce(round, &producers[n % replicas]))).await?;
            round.producing.set(false);
            Ok(())
        };
        try_join!(work, produce)?;
        self.reconcile(&site.connect(0).await?).await?;
        let taken = self.sent() - self.untaken() - taken_before;
        Ok(taken as f64 / (round.last_outcome.get() - start).as_secs_f64())
    }

    async fn connect(&self, site: &Site<'_>, count: usize) -> Result<Vec<Api>> {
        let mut connections = Vec::new();
        for client in 0..count {
            connections.push(match self.has(Feature::Json) {
                true => Api::json(site.url(client))?,
                false => site.connect(client).await?,
            });
        }
        Ok(connections)
    }

    async fn reconcile(&self, api: &Api) -> Result<()> {
        let (mut queued, mut processed) = (0, 0);
        for (queue, _) in &self.queues {
            let counts = api.counts(queue).await?;
            queued += counts.queued as usize;
            processed += counts.processed as usize;
        }
        let (sent, untaken) = (self.sent(), self.untaken());
        ensure!(
            (queued, processed) == (untaken, sent - untaken),
            "{untaken} of {sent} items are left, but {queued} are queued and {processed} processed"
        );
        Ok(())
    }

    async fn produce(&self, round: &Round, api: &Api) -> Result<()> {
        while Instant::now() < round.end {
            if self.has(Feature::Paced) {
                let due = round.next_create.get();
                if due >= round.end {
                    break;
                }
                round.next_create.set(due + Duration::from_millis(10));
                sleep(due.saturating_duration_since(Instant::now())).await;
            } else if self.surplus() >= round.shape.backlog {
                sleep(Duration::from_millis(10)).await;
                continue;
            }
            let (count, at) =
                (round.shape.items_per_call, rand::random_range(0..self.queues.len()));
            let indexes = self.ledger.borrow_mut().send(count);
            let mut items = indexes.map(|index| features::item(index, self.features));
            let (queue, open) = (self.queues[at].0.clone(), &self.queues[at].1);
            if count == 1 {
                let item = items.next();
                api.send(CreateItemRequest { queue, item, ..Default::default() }).await?;
            } else {
                let items = items.collect();
                api.send(CreateItemsRequest { queue, items, ..Default::default() }).await?;
            }
            open.update(|open| open + count as isize);
            if self.queues.len() > 1 {
                self.created.borrow_mut().push_back(at);
            }
        }
        Ok(())
    }

    /// A worker cannot wait on many queues, and polling them would measure empty dequeues. So it
    /// goes to the queue of the oldest create that no worker has followed, as if a watcher had told
    /// it, and stays while `next` gives items. The clients are as many as on one queue.
    fn queue_to_visit(&self) -> Option<usize> {
        if self.queues.len() == 1 {
            return (self.standing.get() == 0 || self.surplus() > 0).then_some(0);
        }
        let mut created = self.created.borrow_mut();
        std::iter::from_fn(|| created.pop_front()).find(|&at| self.queues[at].1.get() > 0)
    }

    async fn work(&self, round: &Round, api: &Api, number: usize) -> Result<()> {
        while round.producing.get() || self.surplus() > 0 {
            let idle = round.last_outcome.get().elapsed();
            ensure!(idle < Duration::from_secs(60), "{} items never came", self.surplus());
            let Some(at) = self.queue_to_visit() else {
                sleep(Duration::from_millis(1)).await;
                continue;
            };
            let mut request = self.dequeue_request(round, at, number);
            if self.queues.len() == 1 {
                // It runs out after the round, so no call has to be cancelled.
                let left = round.end.saturating_duration_since(Instant::now());
                request.wait = Some((left + Duration::from_millis(50)).try_into()?);
            }
            let mut leases = api.call::<_, DequeueResponse>(request).await?.leases;
            while !leases.is_empty() {
                let outcomes = leases.into_iter().map(|lease| self.outcome(at, lease));
                let outcomes = outcomes.collect::<Result<_>>()?;
                let goes_on = self.standing.get() == 0 || self.surplus() > 0;
                let next = goes_on.then(|| self.dequeue_request(round, at, number));
                leases = self.settle(api, SettleRequest { outcomes, next }).await?;
                round.last_outcome.set(Instant::now());
            }
        }
        Ok(())
    }

    fn dequeue_request(&self, round: &Round, at: usize, number: usize) -> DequeueRequest {
        let filter = self.has(Feature::TagFilters).then(|| DequeueFilter {
            tags: vec![TAGS[number % TAGS.len()].into()],
            ..Default::default()
        });
        DequeueRequest {
            queue: self.queues[at].0.clone(),
            max_items: round.shape.items_per_call as i32,
            worker: format!("worker-{number}"),
            request_id: Uuid::new_v4().to_string(),
            filter,
            ..Default::default()
        }
    }

    fn outcome(&self, at: usize, Lease { token: lease_token, item }: Lease) -> Result<Outcome> {
        let item = item.context("a lease came without its item")?;
        let fails = self.has(Feature::Failures) && item.attempt == 1 && rand::random_ratio(1, 10);
        let kind = if fails {
            let failure = Some(Failure { message: "try again".into(), ..Default::default() });
            outcome::Kind::Fail(FailRequest { lease_token, failure, ..Default::default() })
        } else {
            let input = item.input.get(..INPUT_BYTES).unwrap_or(&item.input);
            let output = format!(r#"{{"receipt":{}}}"#, self.ledger.borrow_mut().take(input)?);
            self.queues[at].1.update(|open| open - 1);
            outcome::Kind::Complete(CompleteRequest { lease_token, output, ..Default::default() })
        };
        Ok(Outcome { kind: Some(kind) })
    }

    async fn settle(&self, api: &Api, request: SettleRequest) -> Result<Vec<Lease>> {
        if self.has(Feature::Complete) {
            for outcome in request.outcomes {
                let Some(outcome::Kind::Complete(request)) = outcome.kind else {
                    bail!("failures need Settle")
                };
                api.send(request).await?;
            }
            return Ok(Vec::new());
        }
        let reply: SettleResponse = api.call(request).await?;
        let refusal = reply.results.into_iter().find_map(|result| result.refusal);
        ensure!(refusal.is_none(), "Settle: {refusal:?}");
        Ok(reply.next.unwrap_or_default().leases)
    }
}
