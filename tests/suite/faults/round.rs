//! One round: start a site, inject faults under load, let it drain, and check what was seen.

use std::{env, mem, path::PathBuf, time::Duration};

use rand::{RngExt, SeedableRng, rngs::SmallRng};
use tokio::time::{Instant, sleep};

use super::{
    check::{Audit, check, stats},
    clients::{Crowd, PAYMENTS, Sight, Tasks},
    findings::{
        Findings,
        Guarantee::{MeaningfulRun, Recovers},
    },
    history::{counts, now},
    inject::{Fault, Injector, takes_every_lock},
    liar::Lie,
    shim,
    site::{Site, Store},
};
use crate::support::*;

/// A round in which the clients saw less than this shows nothing, and fails.
const LEAST_SEEN: [(Sight, usize); 14] = [
    (Sight::Item, 200),
    (Sight::LimitedItem, 24),
    (Sight::Duplicate, 3),
    (Sight::RefusedBatch, 3),
    (Sight::Completion, 100),
    (Sight::Failure, 3),
    (Sight::Requeue, 3),
    (Sight::Release, 3),
    (Sight::FollowUp, 5),
    (Sight::Heartbeat, 3),
    (Sight::AbandonedLease, 3),
    (Sight::StaleOutcome, 3),
    (Sight::Reading, 30),
    (Sight::Resumption, 3),
];

pub struct Plan {
    pub seed: u64,
    pub store: Store,
    pub server: PathBuf,
    pub faults: Vec<Fault>,
    /// At least so many are created.
    pub items: usize,
    /// Of a shim between the clients and the server.
    pub lie: Option<Lie>,
    /// How long it may take for what must happen.
    pub patience: Duration,
}

pub struct Verdict {
    /// Those that were injected.
    pub faults: Vec<Fault>,
    pub items: usize,
    pub events: usize,
    pub unknown_outcomes: usize,
    pub longest_stall: Duration,
    pub longest_hold_up: Duration,
    pub findings: Findings,
}

impl Plan {
    pub fn short(store: Store, faults: &[Fault]) -> Self {
        Self {
            seed: env::var("WORKQUEUE_TEST_SEED").map_or(1, |seed| seed.parse().unwrap()),
            store,
            server: BINARY.into(),
            faults: faults.to_vec(),
            items: 600,
            lie: None,
            patience: 2 * PATIENCE,
        }
    }

    pub async fn run(&self) -> Verdict {
        let mut rng = SmallRng::seed_from_u64(self.seed);
        let mut site = Site::start(self.store, &self.server, &self.faults).await;
        let servers = each!(site.replicas, api);
        let front = |api: &Api| self.lie.map_or(api.clone(), |lie| shim::in_front_of(api, lie));
        let crowd = Crowd::gather(servers.iter().map(front).collect()).await;
        let mut tasks = crowd.set_to_work(&mut rng);

        let mut injector =
            Injector { site: &mut site, crowd: &crowd, rng, longest_hold_up: Duration::ZERO };
        let faults = self.inject_all(&mut injector).await;
        // A round that has failed already should say why before the case's time is up.
        if crowd.findings().count() == 0 {
            self.see_enough(&crowd).await;
        }
        let end_of_faults = now();
        self.drain(&crowd, &mut tasks, &servers[0]).await;
        let audits = self.audit(&crowd, &servers[0]).await;
        tasks.watchers.shutdown().await;

        let mut findings = mem::take(&mut *crowd.findings());
        check(&crowd, &audits, &mut findings);
        Verdict {
            faults,
            items: audits.iter().map(|audit| audit.items.len()).sum(),
            events: audits.iter().map(|audit| audit.events.len()).sum(),
            unknown_outcomes: crowd.seen(Sight::UnknownOutcome),
            longest_stall: audits[PAYMENTS].longest_stall(end_of_faults),
            longest_hold_up: injector.longest_hold_up,
            findings,
        }
    }

    /// Each fault strikes in the middle of its share of the items, when the servers are busy.
    async fn inject_all(&self, injector: &mut Injector<'_>) -> Vec<Fault> {
        let crowd = injector.crowd;
        let share = self.items / self.faults.len().max(1);
        // A fault may happen to meet no call. They are then repeated, twice at most.
        let has_missed = || {
            crowd.seen(Sight::UnknownOutcome) == 0
                && self.faults.iter().any(|fault| fault.leaves_outcomes_unknown())
        };
        let mut injected = Vec::new();
        for &fault in self.faults.repeat(3).iter() {
            if injected.len() >= self.faults.len() && !has_missed() {
                break;
            }
            let items = injected.len() * share;
            crowd.raise_quota(items + share);
            if !self.is_working(injector, items + share / 2).await {
                return injected;
            }
            sleep(Duration::from_millis(injector.rng.random_range(0..30))).await;
            injector.inject(fault).await;
            injected.push(fault);
        }
        if !injected.is_empty() && self.is_working(injector, 0).await && has_missed() {
            crowd.findings().add(MeaningfulRun, "the faults met no call", &injected);
        }
        injected
    }

    /// Whether every replica serves, with no help, and work goes on until there are so many items.
    async fn is_working(&self, injector: &Injector<'_>, items: usize) -> bool {
        let crowd = injector.crowd;
        for replica in &injector.site.replicas {
            if !within(self.patience, async || takes_every_lock(&replica.api, crowd).await).await {
                crowd.findings().add(Recovers, "a replica did not serve again", &replica.name);
                return false;
            }
        }
        let completions = crowd.seen(Sight::Completion);
        let goes_on = async || {
            crowd.seen(Sight::Completion) > completions + 5 && crowd.seen(Sight::Item) >= items
        };
        let is_working = within(self.patience, goes_on).await;
        if !is_working {
            crowd.findings().add(Recovers, "the work did not go on", completions);
        }
        is_working
    }

    async fn see_enough(&self, crowd: &Crowd) {
        crowd.raise_quota(self.items);
        let lacking = || {
            let wanted = LEAST_SEEN.into_iter().chain([(Sight::Item, self.items)]);
            Vec::from_iter(wanted.filter(|(sight, least)| crowd.seen(*sight) < *least))
        };
        if !within(self.patience, async || lacking().is_empty()).await {
            crowd.findings().add(MeaningfulRun, "too little happened", lacking());
        }
    }

    async fn drain(&self, crowd: &Crowd, tasks: &mut Tasks, server: &Api) {
        let deadline = Instant::now() + self.patience;
        let time_left = || deadline.saturating_duration_since(Instant::now());
        crowd.stop_producing.cancel();
        finish(&mut tasks.producers, crowd, self.patience).await;
        // In this order, since payments make receipts.
        for queue in crowd.queues.iter().map(|queue| &queue.rules.name) {
            let is_drained = async || {
                sleep(Duration::from_millis(20)).await;
                let counts = stats(server, queue).await.map(|stats| counts(&stats));
                counts.is_ok_and(|it| it[Queued as usize] + it[Processing as usize] == 0)
            };
            if !within(time_left(), is_drained).await {
                let example = (queue, stats(server, queue).await);
                crowd.findings().add(Recovers, "a queue did not drain", example);
            }
        }
        crowd.stop_working.cancel();
        finish(&mut tasks.workers, crowd, self.patience).await;
    }

    /// Then waits for the watchers to get as far. The check names any that does not.
    async fn audit(&self, crowd: &Crowd, server: &Api) -> Vec<Audit> {
        let (mut audits, mut patience) = (Vec::new(), self.patience);
        for queue in &crowd.queues {
            let audit = Audit::take(&crowd.fronts[0], server, &queue.rules.name).await;
            let audit = audit.unwrap_or_else(|status| {
                panic!("the last reading failed: {status}\n{}", crowd.findings())
            });
            let have_caught_up = async || {
                queue.history().streams.iter().all(|stream| {
                    let last = audit.events_for(stream).next_back().map(|event| event.sequence);
                    stream.was_refused || stream.events.last().map(|it| it.sequence) >= last
                })
            };
            if !within(patience, have_caught_up).await {
                patience /= 10;
            }
            audits.push(audit);
        }
        audits
    }
}

/// Lets the tasks end their calls, so that the history has them all.
async fn finish(tasks: &mut tokio::task::JoinSet<()>, crowd: &Crowd, patience: Duration) {
    let mut all = Box::pin(mem::take(tasks).join_all());
    if tokio::time::timeout(patience, &mut all).await.is_err() {
        crowd.give_up.cancel();
        all.await;
    }
}
