use std::sync::Arc;

use prost::Message;

use crate::{
    domain::{QueueUpdate, Result},
    engine::{
        job::{Command, Weight},
        session::Session,
    },
};

#[derive(Clone)]
pub struct UpdateQueue(pub Arc<QueueUpdate>);

impl Command for UpdateQueue {
    type Reply = ();

    // Pausing is how an operator ends a flood.
    const IS_OUTCOME: bool = true;

    fn weight(&self) -> Weight {
        Weight { rows: 1, bytes: self.0.named.encoded_len() }
    }

    async fn run(&self, session: &mut Session<'_>) -> Result<()> {
        session.set.update_queue(&self.0)?;
        let (store, queue) = (session.transaction, Arc::clone(session.set.queue()));
        for (name, mut outbox) in store.outboxes(queue.key).await? {
            if queue.rules.notification(&name).is_some() {
                outbox.hurry(session.set.now());
                store.save_outbox(queue.key, &name, &outbox).await?;
                session.news.outboxes = true;
            } else {
                store.remove_outbox(queue.key, &name).await?;
            }
        }
        // For most queues this first step is the whole sweep.
        session.sweep().await
    }
}

#[derive(Clone)]
pub struct DeleteQueue {
    pub force: bool,
}

impl Command for DeleteQueue {
    type Reply = ();

    async fn run(&self, session: &mut Session<'_>) -> Result<()> {
        session.set.delete_queue(self.force)
    }
}

/// Every transaction on a queue does what is due, so this has only to cause one.
pub struct DoDuties;

impl Command for DoDuties {
    type Reply = ();

    const IS_OUTCOME: bool = true;

    async fn run(&self, _: &mut Session<'_>) -> Result<()> {
        Ok(())
    }
}
