//! Producers, workers and the clock. All are futures of one task, so dropping a run stops them.

use std::{
    cell::{Cell, RefCell},
    convert::Infallible,
    time::{Duration, Instant},
};

use anyhow::{Context, bail};
use futures_util::{StreamExt, future::try_join_all, stream::FuturesUnordered};
use tokio::{sync::Notify, time::sleep};
use uuid::Uuid;

use super::{
    ledger::{self, Ledger},
    queue::ScratchQueue,
    report::{Figures, Report},
    workload::{LATENCY_SAMPLES, WARM_UP, WARM_UP_ITEMS, Workload},
};
use crate::{
    cli::connection::ServerArgs,
    client::Client,
    proto::{
        CompleteRequest, CreateItemRequest, CreateItemsRequest, DequeueRequest, Lease, NewItem,
        Outcome, SettleRequest, dequeue_service_client::DequeueServiceClient,
        item_service_client::ItemServiceClient, outcome,
    },
};

/// Bounds what a run can write to the server's disk.
const MAX_ITEMS: usize = 20_000_000;
const DEQUEUE_WAIT: prost_types::Duration = prost_types::Duration { seconds: 30, nanos: 0 };

pub struct Load<'a> {
    queue: &'a ScratchQueue,
    workload: Workload,
    references: bool,
    producers: ItemServiceClient<Client>,
    workers: DequeueServiceClient<Client>,
    ledger: RefCell<Ledger>,
    last_arrival: Cell<Instant>,
    arrived: Notify,
}

impl<'a> Load<'a> {
    pub async fn connect(
        server: &ServerArgs,
        queue: &'a ScratchQueue,
        workload: Workload,
        references: bool,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            queue,
            workload,
            references,
            producers: server.connect().await?.items(),
            workers: server.connect().await?.leases(),
            ledger: RefCell::default(),
            last_arrival: Cell::new(Instant::now()),
            arrived: Notify::new(),
        })
    }

    pub async fn run(&self, duration: Duration) -> anyhow::Result<Report> {
        let mut workers: FuturesUnordered<_> = (1..=self.workload.shape().clients)
            .map(|number| self.work(format!("worker-{number}")))
            .collect();
        tokio::select! {
            Some(Err(error)) = workers.next() => Err(error),
            report = self.measure(duration) => report,
        }
    }

    pub fn progress(&self) -> String {
        format!("{} items sent, {} untaken", self.sent(), self.untaken())
    }

    fn sent(&self) -> usize {
        self.ledger.borrow().sent()
    }

    fn untaken(&self) -> usize {
        self.ledger.borrow().untaken()
    }

    async fn measure(&self, duration: Duration) -> anyhow::Result<Report> {
        let figures = match self.workload {
            Workload::Latency => self.measure_latency().await?,
            Workload::Single | Workload::Batch => {
                self.measure_throughput(WARM_UP).await?;
                self.measure_throughput(duration).await?
            }
        };
        // The workers are still waiting, so an item that comes back now is caught.
        sleep(Duration::from_millis(300)).await;
        let counts = self.queue.counts().await?;
        self.ledger.borrow().reconcile(&counts)?;
        Ok(Report { workload: self.workload, figures, items: self.sent() })
    }

    /// One round, which starts and ends with no open item.
    async fn measure_throughput(&self, duration: Duration) -> anyhow::Result<Figures> {
        let (sent_before, start) = (self.sent(), Instant::now());
        let producers = (0..self.workload.shape().clients).map(|_| self.produce(start + duration));
        try_join_all(producers).await?;
        let end = self.drain().await?;
        Ok(Figures::throughput(self.sent() - sent_before, end - start))
    }

    async fn measure_latency(&self) -> anyhow::Result<Figures> {
        let mut samples = Vec::new();
        sleep(Duration::from_millis(500)).await;
        for _ in 0..WARM_UP_ITEMS + LATENCY_SAMPLES {
            // Lets the worker complete the last item and go idle.
            sleep(Duration::from_millis(10)).await;
            let start = Instant::now();
            self.enqueue().await?;
            self.arrived.notified().await;
            samples.push(self.last_arrival.get() - start);
        }
        self.drain().await?;
        Ok(Figures::latency(samples.split_off(WARM_UP_ITEMS)))
    }

    /// Gives the time at which the server showed every item completed.
    async fn drain(&self) -> anyhow::Result<Instant> {
        while self.untaken() > 0 {
            sleep(Duration::from_millis(1)).await;
        }
        loop {
            let asked = Instant::now();
            if self.queue.counts().await?.processed >= self.sent().try_into()? {
                return Ok(asked);
            }
            sleep(Duration::from_millis(5)).await;
        }
    }

    async fn produce(&self, end: Instant) -> anyhow::Result<()> {
        while Instant::now() < end && self.sent() < MAX_ITEMS {
            if self.untaken() >= self.workload.shape().backlog {
                sleep(Duration::from_millis(10)).await;
            } else {
                self.enqueue().await?;
            }
        }
        Ok(())
    }

    async fn enqueue(&self) -> anyhow::Result<()> {
        let count = self.workload.shape().items_per_call;
        let indexes = self.ledger.borrow_mut().send(count);
        let mut items = indexes.map(|index| self.new_item(index));
        let (mut client, queue) = (self.producers.clone(), self.queue.name.clone());
        if count == 1 {
            let request =
                CreateItemRequest { queue, item: items.next(), ..CreateItemRequest::default() };
            client.create_item(request).await.context("CreateItem")?;
        } else {
            let request = CreateItemsRequest {
                queue,
                items: items.collect(),
                ..CreateItemsRequest::default()
            };
            client.create_items(request).await.context("CreateItems")?;
        }
        Ok(())
    }

    fn new_item(&self, index: usize) -> NewItem {
        let mut item = NewItem { input: ledger::input(index), ..NewItem::default() };
        if self.references {
            item.reference = format!("INV-{index:09}");
        }
        item
    }

    async fn work(&self, name: String) -> anyhow::Result<Infallible> {
        let mut client = self.workers.clone();
        loop {
            let request =
                DequeueRequest { wait: Some(DEQUEUE_WAIT), ..self.dequeue_request(&name) };
            let reply = client.dequeue(request).await.context("Dequeue")?;
            let mut leases = reply.into_inner().leases;

            while !leases.is_empty() {
                self.last_arrival.set(Instant::now());
                self.arrived.notify_one();
                let outcomes = leases.into_iter().map(|lease| self.complete(lease));
                let request = SettleRequest {
                    outcomes: outcomes.collect::<anyhow::Result<_>>()?,
                    next: Some(self.dequeue_request(&name)),
                };
                let reply = client.settle(request).await.context("Settle")?.into_inner();
                if let Some(refusal) = reply.results.into_iter().find_map(|result| result.refusal) {
                    bail!("Settle: {}: {}", refusal.reason, refusal.message);
                }
                leases = reply.next.unwrap_or_default().leases;
            }
        }
    }

    fn dequeue_request(&self, worker: &str) -> DequeueRequest {
        DequeueRequest {
            queue: self.queue.name.clone(),
            max_items: self.workload.shape().items_per_call as i32,
            worker: worker.to_owned(),
            request_id: Uuid::new_v4().to_string(),
            ..DequeueRequest::default()
        }
    }

    fn complete(&self, lease: Lease) -> anyhow::Result<Outcome> {
        let item = lease.item.context("a lease came without its item")?;
        let index = self.ledger.borrow_mut().take(&item.input)?;
        let request = CompleteRequest {
            lease_token: lease.token,
            output: format!(r#"{{"receipt":{index}}}"#),
            ..CompleteRequest::default()
        };
        Ok(Outcome { kind: Some(outcome::Kind::Complete(request)) })
    }
}
