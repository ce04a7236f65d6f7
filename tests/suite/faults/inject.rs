//! The faults. Each is over, but for its consequences, when its function returns.

use std::time::Duration;

use rand::{RngExt, rngs::SmallRng};
use tokio::time::{Instant, sleep};

use super::{
    check::stats,
    clients::{Crowd, Sight},
    findings::Guarantee::{MeaningfulRun, Recovers},
    site::{Replica, Site},
};
use crate::support::*;

/// The longest that a frozen replica may hold a queue up.
const LONGEST_HOLD_UP: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Kill,
    KillInTurn,
    Freeze,
    FreezeWithLock,
    DatabaseCrash,
    Promotion,
    /// The service does not claim to survive this one.
    AsynchronousPromotion,
    CutBeforeCommit,
    CutAfterCommit,
    FullDisk,
}

impl Fault {
    pub fn leaves_outcomes_unknown(self) -> bool {
        !matches!(self, Self::Freeze | Self::FreezeWithLock | Self::FullDisk)
    }
}

pub struct Injector<'a> {
    pub site: &'a mut Site,
    pub crowd: &'a Crowd,
    pub rng: SmallRng,
    pub longest_hold_up: Duration,
}

impl Injector<'_> {
    pub async fn inject(&mut self, fault: Fault) {
        match fault {
            Fault::Kill => self.kill_all().await,
            Fault::KillInTurn => self.kill_in_turn().await,
            Fault::Freeze => self.freeze().await,
            Fault::FreezeWithLock => self.freeze_with_lock().await,
            Fault::DatabaseCrash => {
                self.site.postgres().primary.crash();
                self.site.postgres().primary.serve().unwrap();
            }
            Fault::Promotion | Fault::AsynchronousPromotion => self.promote(fault).await,
            Fault::CutBeforeCommit => self.cut(Mishap::CutBefore).await,
            Fault::CutAfterCommit => self.cut(Mishap::CutAfter).await,
            Fault::FullDisk => self.fill_disk().await,
        }
    }

    async fn pause(&mut self, most_millis: u64) {
        sleep(Duration::from_millis(self.rng.random_range(0..most_millis))).await;
    }

    async fn kill_all(&mut self) {
        join_all(self.site.replicas.iter_mut().map(|it| it.take_process().kill())).await;
        self.pause(100).await;
        join_all(self.site.replicas.iter_mut().map(Replica::start)).await;
    }

    /// Each comes back only after the next has died.
    async fn kill_in_turn(&mut self) {
        let count = self.site.replicas.len();
        for turn in 0..=count {
            if turn < count {
                self.site.replicas[turn].take_process().kill().await;
                self.pause(200).await;
            }
            if turn > 0 {
                self.site.replicas[turn - 1].start().await;
            }
        }
    }

    /// Sometimes for longer than a lease, and than a call's deadline.
    async fn freeze(&mut self) {
        let index = self.rng.random_range(0..self.site.replicas.len());
        self.site.replicas[index].process().signal("STOP").await;
        self.pause(2500).await;
        self.site.replicas[index].process().signal("CONT").await;
    }

    async fn freeze_with_lock(&mut self) {
        let mut database = self.site.postgres().connect().await;
        let replicas = &self.site.replicas;
        let holding = "SELECT count(*) FROM pg_locks JOIN pg_stat_activity USING (pid) \
            WHERE locktype = 'advisory' AND granted AND application_name = $1";
        let catching = async {
            loop {
                let index = self.rng.random_range(0..replicas.len());
                replicas[index].process().signal("STOP").await;
                let since = Instant::now();
                // A COMMIT may be on its way.
                sleep(Duration::from_millis(30)).await;
                let query = sqlx::query_scalar::<_, i64>(holding).bind(&replicas[index].name);
                if query.fetch_one(&mut database).await.unwrap() > 0 {
                    break (index, since);
                }
                replicas[index].process().signal("CONT").await;
                sleep(Duration::from_millis(self.rng.random_range(0..30))).await;
            }
        };
        let (frozen, since) = patiently("a replica to hold a lock", catching).await;
        let other = &replicas[(frozen + 1) % replicas.len()].api;
        let is_free = within(PATIENCE, async || takes_every_lock(other, self.crowd).await).await;
        let hold_up = since.elapsed();
        if !is_free || hold_up > LONGEST_HOLD_UP {
            self.crowd.findings().add(Recovers, "a frozen replica held a queue up", hold_up);
        }
        self.longest_hold_up = self.longest_hold_up.max(hold_up);
        // It wakes to find that its transaction is gone, and that the queue has moved on.
        self.pause(200).await;
        self.site.replicas[frozen].process().signal("CONT").await;
    }

    /// The standby is cut off first, so that the primary dies with commits that it never got.
    async fn promote(&mut self, fault: Fault) {
        let (standby, replication) = self.site.postgres().standby.take().unwrap();
        replication.set_down(true);
        self.pause(400).await;
        if fault == Fault::AsynchronousPromotion {
            let enough = self.crowd.seen(Sight::Item) + 500;
            self.crowd.raise_quota(enough);
            eventually("items to lose", async || self.crowd.seen(Sight::Item) >= enough).await;
        }
        let postgres = self.site.postgres();
        postgres.primary.crash();
        drop(replication);
        standby.promote().unwrap();
        postgres.link.redirect(standby.address());
        postgres.primary = standby;
        postgres.add_standby();
    }

    async fn cut(&mut self, mishap: Mishap) {
        let commit = if self.site.replicas.len() == 1 { CLAIM } else { "COMMIT" };
        patiently("a commit", self.site.postgres().link.trap(commit, mishap)).await;
    }

    async fn fill_disk(&mut self) {
        let (crowd, disk) = (self.crowd, self.site.disk.as_ref().unwrap());
        let enough = crowd.seen(Sight::StoreFull) + 10;
        // The store uses up the room that it has already, and takes any that comes free.
        let is_refused = async || {
            disk.fill();
            crowd.raise_quota(crowd.seen(Sight::Item) + 100);
            crowd.seen(Sight::StoreFull) >= enough
        };
        if !within(PATIENCE, is_refused).await {
            crowd.findings().add(MeaningfulRun, "a full disk gave no STORE_FULL", ());
        }
        for Replica { api, .. } in &self.site.replicas {
            if let Err(status) = patiently("reads", read_everything(api, crowd)).await {
                crowd.findings().add(Recovers, "a read failed on a full disk", status);
            }
        }
        disk.clear();
    }
}

/// A dequeue that nothing matches needs a queue's lock like any other, and changes nothing.
pub async fn takes_every_lock(api: &Api, crowd: &Crowd) -> bool {
    let dequeues = crowd.queues.iter().map(|queue| {
        let nothing = only!(reference = "none".to_owned());
        api.dequeue(DequeueRequest { queue: queue.rules.name.clone(), ..nothing })
    });
    join_all(dequeues).await.iter().all(Result::is_ok)
}

async fn read_everything(api: &Api, crowd: &Crowd) -> Reply<()> {
    for queue in crowd.queues.iter().map(|queue| &queue.rules.name) {
        stats(api, queue).await?;
        for item in api.list_items(listing!(queue = queue, page_size = 1)).await?.items {
            api.list_item_events(msg!(ListItemEventsRequest, queue = queue, id = item.id)).await?;
        }
        api.watch(watch!(queue = queue, from_start = true)).await?.message().await?;
    }
    Ok(())
}
