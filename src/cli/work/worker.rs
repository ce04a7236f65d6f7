//! The loop: take an item, run the command, report, and take the next.

use std::{cell::Cell, ffi::OsString, pin::pin, time::Duration};

use anyhow::{Context, bail};
use futures_util::future::join_all;
use tokio::{sync::Mutex, time::Instant};

use super::{
    Stops,
    command::Running,
    lease::Held,
    link::{LEASE_LOST, Link, Settled},
    log::Log,
    outcome::Outcome,
    turns::{Turn, Turns, Unreported},
    with_grace,
};
use crate::proto::IdleReason;

/// A Dequeue that is cancelled may still lease an item, which nobody would then release. So each
/// waits only briefly, and is heard out.
const WAIT: Duration = Duration::from_secs(1);
const WAIT_UNTIL_EMPTY: Duration = Duration::from_millis(100);
/// How long a call gets once the worker has stopped waiting for a server that is away.
const LAST_CALL: Duration = Duration::from_secs(3);
const WHY_HELD: &str =
    "the command exited with 0, but its lease had ended; check whether its work was done";

pub struct Worker {
    pub link: Link,
    pub command: Vec<OsString>,
    pub requeue_delay: prost_types::Duration,
    pub until_empty: bool,
    pub stops: Stops,
    pub log: Log,
}

/// Each slot works on one item at a time.
#[derive(Default)]
struct Slots {
    busy: Cell<usize>,
    /// One idle slot asks at a time, so an idle worker costs the same at any concurrency.
    turn_to_ask: Mutex<()>,
}

impl Worker {
    pub async fn run(&self, concurrency: u16) -> anyhow::Result<()> {
        let slots = Slots::default();
        let turns = Turns::default();
        let slot = async |_| {
            // Whatever ends one slot ends them all, once their commands have finished.
            let _stop = self.stops.taking.drop_guard_ref();
            while let Some(first) = self.take(&slots).await? {
                let mut next = Some(first);
                while let Some(held) = next {
                    let id = held.item.id.clone();
                    next = turns.with(id, async |turn| self.work_on(held, turn).await).await?;
                }
                slots.busy.update(|busy| busy - 1);
            }
            Ok(())
        };
        join_all((0..concurrency).map(slot)).await.into_iter().collect()
    }

    /// Waits for an item. There is none once it is time to stop.
    async fn take(&self, slots: &Slots) -> anyhow::Result<Option<Held>> {
        let _turn = slots.turn_to_ask.lock().await;
        let wait = if self.until_empty { WAIT_UNTIL_EMPTY } else { WAIT };
        while !self.stops.taking.is_cancelled() {
            // A running command may add items, or free those behind its ordering key.
            let may_end = self.until_empty && slots.busy.get() == 0;
            let ask = async {
                let taken = self.link.dequeue(wait).await?;
                if let (Err(idle), true) = (&taken, may_end) {
                    self.stop_if_empty(*idle).await?;
                }
                anyhow::Ok(taken.ok())
            };
            let answer = with_grace(&self.stops.taking, LAST_CALL, ask).await;
            if let Some(held) = answer.transpose()?.flatten() {
                slots.busy.update(|busy| busy + 1);
                return Ok(Some(held));
            }
        }
        Ok(None)
    }

    async fn stop_if_empty(&self, idle: IdleReason) -> anyhow::Result<()> {
        // A pause or a limit is given as the reason whether or not it holds anything back.
        if idle != IdleReason::NothingReady && self.link.is_any_ready().await? {
            match idle {
                IdleReason::Paused => {
                    bail!("items are ready, but the queue is paused; see `workqueue queue resume`")
                }
                IdleReason::CircuitOpen => bail!(
                    "items are ready, but failures have opened the queue's circuit; \
                     mend their cause and run this again"
                ),
                _ => return Ok(()),
            }
        }
        let waiting = self.link.count_not_ready().await?;
        if waiting > 0 {
            self.log.notice(format_args!(
                "nothing is ready; items that are deferred or behind an ordering key: {waiting}"
            ));
        }
        self.stops.taking.cancel();
        Ok(())
    }

    /// Returns the next item, if one came with the report.
    async fn work_on(&self, mut held: Held, turn: &Turn) -> anyhow::Result<Option<Held>> {
        let began = Instant::now();
        let mut unreported = tokio::select! {
            biased;
            unreported = turn.lock() => unreported,
            () = held.keep(&self.link) => {
                self.log.lost(&held.item, began.elapsed());
                return Ok(None);
            }
        };
        let attempt = match unreported.take().and_then(|it| it.outcome_for(&held.item)) {
            Some(outcome) => Ok(Some(outcome)),
            None => self.attempt(&mut held).await,
        };
        let took = began.elapsed();
        match attempt {
            Ok(Some(outcome)) => self.report(&held, outcome, took, &mut unreported).await,
            Ok(None) => {
                self.log.lost(&held.item, took);
                Ok(None)
            }
            Err(error) => {
                self.stops.taking.cancel();
                let release = Outcome::Release { notes: format!("{error:#}") };
                self.report(&held, release, took, &mut unreported).await?;
                Err(error)
            }
        }
    }

    /// A lost lease may leave no outcome. It is an error if the command cannot start.
    async fn attempt(&self, held: &mut Held) -> anyhow::Result<Option<Outcome>> {
        let stop = &self.stops.taking;
        if stop.run_until_cancelled(held.confirm(&self.link)).await == Some(false) {
            return Ok(None);
        }
        if stop.is_cancelled() {
            return Ok(Some(Outcome::Release { notes: "the worker was stopping".to_owned() }));
        }
        let mut running = Running::start(&self.command, &held.item)
            .with_context(|| format!("cannot start {}", self.command[0].display()))?;
        let is_lost = tokio::select! {
            biased;
            exit = running.exit() => return Ok(Some(Outcome::of(exit, self.requeue_delay))),
            () = held.keep(&self.link) => true,
            () = self.stops.commands.cancelled() => false,
        };
        let mut stopping = pin!(running.stop());
        let exit = tokio::select! {
            exit = &mut stopping => exit,
            // Only a live lease can give a failure with no retry.
            () = held.keep(&self.link), if !is_lost => stopping.await,
        };
        let outcome = Outcome::of_stopped(exit, self.requeue_delay);
        Ok(outcome.or_else(|| (!is_lost).then(Outcome::interrupted)))
    }

    async fn report(
        &self,
        held: &Held,
        mut outcome: Outcome,
        took: Duration,
        unreported: &mut Option<Unreported>,
    ) -> anyhow::Result<Option<Held>> {
        // If such an outcome comes too late, the next item could be this one.
        let is_to_check = matches!(outcome, Outcome::ToCheck { .. });
        let wants_next = !self.stops.taking.is_cancelled() && !is_to_check;
        let Settled { mut result, next } = self.settle(held, &outcome, wants_next).await?;
        if let Some(refusal) = result.as_ref().err().filter(|it| it.reason != LEASE_LOST) {
            outcome = outcome.refused(&refusal.message);
            result = self.settle(held, &outcome, false).await?.result;
        }
        match result {
            Ok(state) => self.log.settled(&held.item, took, &outcome, state),
            Err(_) if !outcome.may_be_done() => self.log.lost(&held.item, took),
            Err(_) if self.hold(held).await => self.log.held(&held.item, took, WHY_HELD),
            Err(_) => {
                self.log.lost(&held.item, took);
                self.log.notice(format_args!("item {}: {WHY_HELD}", held.item.id));
                *unreported = Some(Unreported::new(&held.item, outcome));
            }
        }
        Ok(next)
    }

    /// Once a lease has ended, only this can keep the item from being retried.
    async fn hold(&self, held: &Held) -> bool {
        let call = self.link.hold(&held.token, WHY_HELD);
        matches!(with_grace(&self.stops.commands, LAST_CALL, call).await, Some(Ok(true)))
    }

    /// It waits for the server even past the lease's end, since a late Complete is accepted.
    async fn settle(&self, held: &Held, outcome: &Outcome, next: bool) -> anyhow::Result<Settled> {
        let call = self.link.settle(outcome.to_message(&held.token), next);
        let settled = with_grace(&self.stops.commands, LAST_CALL, call).await;
        let unreported = || format!("the server never took the outcome of item {}", held.item.id);
        settled.with_context(unreported)?.with_context(unreported)
    }
}
