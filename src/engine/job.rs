//! A command on its way through the writer.

use std::{
    ops::{AddAssign, Div},
    sync::Arc,
};

use futures_util::future::BoxFuture;
use tokio::{sync::oneshot, time::Instant};

use super::{commands::Settle, directory::Address, session::Session, writer::Pass};
use crate::domain::{Error, Needs, Queue, QueueKey, Result, Rules, WorkingSet};

/// A change to one queue.
pub trait Command: Send + Sync + 'static {
    type Reply: Send + Sync;

    /// Outcomes have room of their own in the inbox, so that a flood cannot make leases run out.
    const IS_OUTCOME: bool = false;
    /// So have dequeues, which are what drains a queue.
    const IS_DEQUEUE: bool = false;

    fn weight(&self) -> Weight {
        Weight { rows: 1, bytes: 0 }
    }

    /// Applies the schemas ahead of the writer, which then only looks their verdicts up.
    fn check_early(&self, _rules: &Rules) {}

    /// The queues that it changes besides its own.
    fn other_queues(&self) -> Vec<QueueKey> {
        Vec::new()
    }

    /// What is fetched before it runs, together with what its neighbours need.
    fn needs(&self, _set: &WorkingSet, _needs: &mut Needs) {}

    /// A refusal must leave the queue as it was. It is run again after a rollback.
    fn run(&self, session: &mut Session) -> impl Future<Output = Result<Self::Reply>> + Send;

    /// Until when the caller will wait for a reply that is not [`Self::is_empty`].
    fn waits_until(&self) -> Option<Instant> {
        None
    }

    fn is_empty(_reply: &Self::Reply) -> bool {
        false
    }

    /// Whether a command that is waiting should be run again.
    fn may_proceed(&self, _set: &WorkingSet, _empty: &mut Self::Reply) -> bool {
        true
    }

    /// What puts things right when the caller has gone before its reply.
    fn undo(&self, _reply: Self::Reply) -> Option<Settle> {
        None
    }
}

#[derive(Clone, Copy, Default)]
pub struct Weight {
    pub rows: usize,
    pub bytes: usize,
}

impl Weight {
    pub fn is_under(self, limit: Self) -> bool {
        self.rows < limit.rows && self.bytes < limit.bytes
    }
}

impl AddAssign for Weight {
    fn add_assign(&mut self, other: Self) {
        (self.rows, self.bytes) = (self.rows + other.rows, self.bytes + other.bytes);
    }
}

impl Div<usize> for Weight {
    type Output = Self;

    fn div(self, shares: usize) -> Self {
        Self { rows: self.rows / shares, bytes: self.bytes / shares }
    }
}

pub struct Answer<T> {
    /// As the command left it.
    pub queue: Arc<Queue>,
    pub reply: T,
}

/// A [`Call`] of any command.
pub trait Job: Send + Sync {
    fn weight(&self) -> Weight;
    fn other_queues(&self) -> Vec<QueueKey>;
    fn needs(&self, set: &WorkingSet, needs: &mut Needs);
    /// Keeps its result for [`Self::answer`]. Fails only if the store does.
    fn run<'a>(&'a mut self, session: &'a mut Session) -> BoxFuture<'a, Result<()>>;
    /// Set if it has run, and would rather wait than take what it got.
    fn waits_until(&self) -> Option<Instant>;
    fn may_proceed(&mut self, set: &WorkingSet) -> bool;
    fn is_abandoned(&self) -> bool;
    /// Call it after the commit. Returns what must follow if the caller has gone.
    fn answer(self: Box<Self>) -> Option<Settle>;
    fn fail(self: Box<Self>, error: Error);
}

pub struct Call<C: Command> {
    command: C,
    address: Address,
    result: Option<Result<Answer<C::Reply>>>,
    caller: oneshot::Sender<Result<Answer<C::Reply>>>,
    pass: Option<Pass>,
}

impl<C: Command> Call<C> {
    pub fn new(
        command: C,
        address: Address,
        pass: Option<Pass>,
    ) -> (Self, oneshot::Receiver<Result<Answer<C::Reply>>>) {
        let (caller, answer) = oneshot::channel();
        (Self { command, address, result: None, caller, pass }, answer)
    }
}

impl<C: Command> Job for Call<C> {
    fn weight(&self) -> Weight {
        let weight = self.command.weight();
        Weight { rows: weight.rows.max(1), ..weight }
    }

    fn other_queues(&self) -> Vec<QueueKey> {
        self.command.other_queues()
    }

    fn needs(&self, set: &WorkingSet, needs: &mut Needs) {
        self.command.needs(set, needs);
    }

    fn run<'a>(&'a mut self, session: &'a mut Session) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let set = &session.set;
            if !self.address.is_of(set) {
                self.result = Some(Err(Error::QueueNotFound(set.queue().name.clone())));
                return Ok(());
            }
            if let Some(Err(refusal)) = self.pass.as_mut().map(Pass::begin) {
                self.result = Some(Err(refusal));
                return Ok(());
            }
            session.caller_has_gone = self.caller.is_closed();
            session.load(|set, needs| self.command.needs(set, needs)).await?;
            self.result = Some(match self.command.run(session).await {
                Ok(reply) => Ok(Answer { queue: Arc::clone(session.set.queue()), reply }),
                Err(error) if error.is_store_failure() => return Err(error),
                Err(refusal) => Err(refusal),
            });
            session.follow_through().await
        })
    }

    fn waits_until(&self) -> Option<Instant> {
        let answer = self.result.as_ref()?.as_ref().ok()?;
        self.command.waits_until().filter(|_| C::is_empty(&answer.reply))
    }

    fn may_proceed(&mut self, set: &WorkingSet) -> bool {
        match &mut self.result {
            Some(Ok(answer)) if !set.is_deleted() => {
                self.command.may_proceed(set, &mut answer.reply)
            }
            _ => true,
        }
    }

    fn is_abandoned(&self) -> bool {
        self.caller.is_closed()
    }

    fn answer(self: Box<Self>) -> Option<Settle> {
        let undelivered = self.caller.send(self.result?).err()?.ok()?;
        self.command.undo(undelivered.reply)
    }

    fn fail(self: Box<Self>, error: Error) {
        // A caller that has gone needs no answer.
        let _ = self.caller.send(Err(error));
    }
}
