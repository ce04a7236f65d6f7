//! The way in to the writer.
//!
//! A queue has at most one transaction's worth of calls waiting in the writer, and as much again
//! of dequeues. The rest wait here, briefly. Outcomes go straight in, so a flood cannot delay them.

use std::sync::Arc;

use tokio::sync::mpsc;

use super::TRANSACTION;
use crate::{
    domain::{Error, QueueKey, Result},
    engine::{
        Answer, Engine, Line, Place, Room, Share, Unsent,
        directory::Address,
        job::{Call, Command, Job, Weight},
        shared::Shared,
    },
};

const ROOM_BYTES: usize = 64 << 20;
const OUTCOME_ROOM_BYTES: usize = 48 << 20;
const DEQUEUE_ROOM_BYTES: usize = 32 << 20;
/// What any call takes, here and in the gRPC server.
const CALL_BYTES: usize = 2048;

pub enum Message {
    Job(QueueKey, Box<dyn Job>),
    /// Another replica may have given this queue's waiting dequeues something to take.
    Wake(QueueKey),
}

impl Message {
    pub fn queue(&self) -> QueueKey {
        let (Self::Job(queue, _) | Self::Wake(queue)) = self;
        *queue
    }
}

pub struct Inbox {
    messages: mpsc::UnboundedSender<Message>,
    room: Room,
    outcome_room: Room,
    dequeue_room: Room,
    /// By queue, and by whether the line is that of dequeues.
    lines: Shared<(QueueKey, bool), Line>,
}

/// What a call holds while the writer has it.
pub struct Pass {
    _room: Share,
    place: Option<(Place, Arc<Line>)>,
    /// Set if its reply may be far larger than its request.
    unsent: Option<Arc<Unsent>>,
}

impl Pass {
    /// Call it each time before the command runs.
    pub fn begin(&mut self) -> Result<()> {
        self.place = None;
        self.unsent.as_deref().map_or(Ok(()), Unsent::check_room)
    }
}

impl Inbox {
    pub fn new() -> (Self, mpsc::UnboundedReceiver<Message>) {
        let (messages, receiver) = mpsc::unbounded_channel();
        let inbox = Self {
            messages,
            room: Room::new(ROOM_BYTES),
            outcome_room: Room::new(OUTCOME_ROOM_BYTES),
            dequeue_room: Room::new(DEQUEUE_ROOM_BYTES),
            lines: Shared::default(),
        };
        (inbox, receiver)
    }

    async fn admit<C: Command>(&self, queue: QueueKey, weight: Weight) -> Result<Pass> {
        let bytes = CALL_BYTES + weight.bytes;
        if C::IS_OUTCOME {
            return Ok(Pass { _room: self.outcome_room.take(bytes)?, place: None, unsent: None });
        }
        let room = if C::IS_DEQUEUE { &self.dequeue_room } else { &self.room }.take(bytes)?;
        let line =
            self.lines.get_or_make((queue, C::IS_DEQUEUE), || Line::new(TRANSACTION.rows as u32));
        let bytes_as_rows = weight.bytes / (TRANSACTION.bytes / TRANSACTION.rows);
        let place = line.enter(weight.rows.max(bytes_as_rows)).await?;
        Ok(Pass { _room: room, place: Some((place, line)), unsent: None })
    }

    pub fn wake(&self, queue: QueueKey) {
        // A writer that has stopped has nobody to wake.
        let _ = self.messages.send(Message::Wake(queue));
    }
}

impl Engine {
    /// Hands a command to the writer, which then runs it even if this future is dropped.
    pub(in crate::engine) async fn submit<C: Command>(
        &self,
        address: Address,
        command: C,
    ) -> Result<Answer<C::Reply>> {
        let mut pass = self.inbox.admit::<C>(address.key, command.weight()).await?;
        pass.unsent = C::IS_DEQUEUE.then(|| Arc::clone(&self.unsent));

        // Commits on other replicas are heard of only for queues that someone follows.
        let _following = (command.waits_until().is_some() && self.store.is_shared())
            .then(|| self.feeds.follow(address.key));
        let (call, answer) = Call::new(command, address, Some(pass));
        let message = Message::Job(address.key, Box::new(call));
        self.inbox.messages.send(message).map_err(|_| Error::ShuttingDown)?;
        answer.await.map_err(|_| Error::StoreUnavailable)?
    }
}
