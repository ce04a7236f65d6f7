//! The clients of a round: what they share, and how they call and repeat.

mod observer;
mod producer;
mod worker;

use std::{
    error::Error,
    iter,
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicI64, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use rand::{RngExt, SeedableRng, rngs::SmallRng};
use tokio::{
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use tonic::Status;
use tonic_types::StatusExt;

use super::{
    findings::{Findings, Guarantee},
    history::{Answer, History},
};
use crate::support::*;

/// Most of the work. References are unique, and a lease that runs out is retried.
pub const PAYMENTS: usize = 0;
/// The payments' follow-ups. A lease that runs out ends its item.
pub const RECEIPTS: usize = 1;
/// A trickle, under every limit.
pub const LIMITED: usize = 2;

/// It doubles with each repeat, so that a slow machine gets there too.
const FIRST_DEADLINE: Duration = Duration::from_secs(2);

/// What the clients count.
#[derive(Clone, Copy, Debug)]
pub enum Sight {
    Item,
    LimitedItem,
    Duplicate,
    RefusedBatch,
    Completion,
    Failure,
    Requeue,
    Release,
    FollowUp,
    Heartbeat,
    AbandonedLease,
    StaleOutcome,
    Reading,
    Resumption,
    UnknownOutcome,
    StoreFull,
}

pub struct Subject {
    pub rules: Queue,
    history: Mutex<History>,
    /// About how many items are open.
    backlog: AtomicI64,
    latest_item: Mutex<Option<String>>,
}

impl Subject {
    pub fn history(&self) -> MutexGuard<'_, History> {
        self.history.lock().unwrap()
    }
}

pub struct Crowd {
    pub queues: [Subject; 3],
    pub fronts: Vec<Api>,
    quota: AtomicUsize,
    races: AtomicUsize,
    tally: [AtomicUsize; Sight::StoreFull as usize + 1],
    findings: Mutex<Findings>,
    /// These come in this order.
    pub stop_producing: CancellationToken,
    pub stop_working: CancellationToken,
    pub give_up: CancellationToken,
}

/// The clients' tasks, by when they end.
#[derive(Default)]
pub struct Tasks {
    pub producers: JoinSet<()>,
    pub workers: JoinSet<()>,
    pub watchers: JoinSet<()>,
}

impl Crowd {
    pub async fn gather(fronts: Vec<Api>) -> Arc<Self> {
        let payments = Queue { name: "payments".into(), ..instant_retries(3) };
        let queues = [
            Queue { unique_references: UniqueReferences::Always.into(), ..payments },
            rules!(name = "receipts", retry_policy = policy!(max_retries = 3)),
            Queue {
                name: "limited".into(),
                max_processing: 3,
                rate_limit: Some(msg!(RateLimit, items = 50, period = secs(1), burst = 4)),
                ordering_skips_errors: true,
                ..instant_retries(1)
            },
        ];
        for rules in &queues {
            TestQueue::create_on(fronts[0].clone(), rules.clone()).await;
        }
        Arc::new(Self {
            queues: queues.map(|rules| Subject {
                rules,
                history: Mutex::default(),
                backlog: AtomicI64::default(),
                latest_item: Mutex::default(),
            }),
            fronts,
            quota: AtomicUsize::default(),
            races: AtomicUsize::default(),
            tally: Default::default(),
            findings: Mutex::default(),
            stop_producing: CancellationToken::new(),
            stop_working: CancellationToken::new(),
            give_up: CancellationToken::new(),
        })
    }

    pub fn set_to_work(self: &Arc<Self>, rng: &mut SmallRng) -> Tasks {
        let mut client = |queue| Client {
            crowd: self.clone(),
            queue,
            rng: SmallRng::seed_from_u64(rng.random()),
        };
        let mut tasks = Tasks::default();
        for queue in [PAYMENTS, PAYMENTS, PAYMENTS, LIMITED] {
            tasks.producers.spawn(client(queue).produce());
        }
        for queue in [PAYMENTS, PAYMENTS, RECEIPTS, LIMITED] {
            tasks.producers.spawn(client(queue).dawdle());
        }
        for queue in [PAYMENTS, PAYMENTS, PAYMENTS, PAYMENTS, RECEIPTS, LIMITED, LIMITED] {
            tasks.workers.spawn(client(queue).work());
        }
        for queue in [PAYMENTS, RECEIPTS, LIMITED] {
            tasks.workers.spawn(client(queue).read_statistics());
            tasks.watchers.spawn(client(queue).watch(true));
        }
        tasks.watchers.spawn(client(LIMITED).watch(false));
        tasks
    }

    /// Producers send large batches until there are this many items.
    pub fn raise_quota(&self, items: usize) {
        self.quota.fetch_max(items, Relaxed);
    }

    pub fn seen(&self, sight: Sight) -> usize {
        self.tally[sight as usize].load(Relaxed)
    }

    pub fn findings(&self) -> MutexGuard<'_, Findings> {
        self.findings.lock().unwrap()
    }
}

struct Client {
    crowd: Arc<Crowd>,
    queue: usize,
    rng: SmallRng,
}

struct Called<T> {
    answer: Answer<T>,
    /// Some try had an unknown outcome.
    was_in_doubt: bool,
}

impl Client {
    fn subject(&self) -> &Subject {
        &self.crowd.queues[self.queue]
    }

    fn queue_name(&self) -> String {
        self.subject().rules.name.clone()
    }

    fn any_replica(&mut self) -> Api {
        self.crowd.fronts[self.rng.random_range(0..self.crowd.fronts.len())].clone()
    }

    fn count(&self, sight: Sight, times: usize) {
        self.crowd.tally[sight as usize].fetch_add(times, Relaxed);
    }

    async fn rest(&mut self, least_millis: u64, most_millis: u64) {
        sleep(Duration::from_millis(self.rng.random_range(least_millis..=most_millis))).await;
    }

    /// Repeats a write on any replica until it is answered. One call in ten is given up at its
    /// first failure, so that the checker also meets outcomes that stay unknown.
    async fn call<R: Clone, T, F>(&mut self, request: R, send: impl Fn(Api, R) -> F) -> Called<T>
    where
        F: Future<Output = Reply<T>>,
    {
        let persists = self.rng.random_ratio(9, 10);
        let (mut deadline, mut was_in_doubt) = (FIRST_DEADLINE, false);
        let answer = loop {
            let status = match timeout(deadline, send(self.any_replica(), request.clone())).await {
                Ok(Ok(reply)) => break Answer::Done(reply),
                Ok(Err(status)) => status,
                Err(_) => {
                    deadline = PATIENCE.min(deadline * 2);
                    Status::deadline_exceeded("")
                }
            };
            let reason = self.reason(&status);
            self.count(Sight::StoreFull, usize::from(reason == "STORE_FULL"));
            let is_unknown = matches!(&*reason, "" | "STORE_UNAVAILABLE" | "SHUTTING_DOWN");
            was_in_doubt |= is_unknown && !was_never_sent(&status);
            let may_pass = is_unknown || matches!(&*reason, "STORE_FULL" | "OVERLOADED");
            if !may_pass || !persists || self.crowd.give_up.is_cancelled() {
                break Answer::failed(reason, was_in_doubt);
            }
            self.rest(10, 60).await;
        };
        self.count(Sight::UnknownOutcome, was_in_doubt.into());
        Called { answer, was_in_doubt }
    }

    /// Empty if the connection failed. One that no client here should get is a finding.
    fn reason(&self, status: &Status) -> String {
        let reason = status.get_details_error_info().map(|info| info.reason).unwrap_or_default();
        let (guarantee, breach) = match &*reason {
            "" | "STORE_UNAVAILABLE" | "SHUTTING_DOWN" | "STORE_FULL" | "OVERLOADED"
            | "LEASE_LOST" | "INVALID_FIELD" => return reason,
            "QUEUE_NOT_FOUND" => (Guarantee::Durable, "a queue is gone"),
            "CURSOR_EXPIRED" => (Guarantee::CompleteStreams, "a cursor was refused"),
            _ => (Guarantee::MeaningfulRun, "a call was refused for no good reason"),
        };
        self.crowd.findings().add(guarantee, breach, status);
        reason
    }
}

fn was_never_sent(status: &Status) -> bool {
    let mut causes = iter::successors(status.source(), |&cause| cause.source());
    causes.any(|cause| cause.is::<tonic::ConnectError>())
}
