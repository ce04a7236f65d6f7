//! What runs the queues: the group-commit writer, waiting dequeues, timers and the event feed.

mod alarm;
mod bounds;
mod commands;
mod directory;
mod duties;
mod feed;
mod job;
mod keyring;
mod line;
mod metrics;
mod reads;
mod replicas;
mod room;
mod selection;
mod sending;
mod session;
mod settling;
mod shared;
mod stats;
mod timers;
mod unsent;
mod watch;
mod writer;

use std::sync::Arc;

use tokio::sync::{Notify, Semaphore};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use self::{
    commands::{
        CreateItem, CreateItems, DeleteQueue, Dequeue, SaveCursor, UpdateItem, UpdateQueue,
    },
    feed::Shown,
    job::Answer,
    keyring::Keyring,
    line::{Line, Place},
    metrics::{LATENCY_BUCKETS, Metrics},
    reads::{ItemRef, Listing},
    room::{Room, Share},
    selection::Selection,
    sending::{Courier, Parcel},
    stats::QueueFigures,
    unsent::Unsent,
    watch::{Delivery, Subscriber},
};
use self::{directory::Directory, feed::Feeds, replicas::Changed, shared::Shared, writer::Inbox};
use crate::{
    domain::{Queue, Result},
    repository::Store,
};

pub struct Engine {
    pub metrics: Metrics,
    pub unsent: Arc<Unsent>,
    store: Store,
    keyring: Keyring,
    inbox: Inbox,
    directory: Directory,
    feeds: Feeds,
    changed: Changed,
    courier: Box<dyn Courier>,
    /// Room for sends in flight, by destination.
    destinations: Shared<String, Semaphore>,
    /// A queue's next timer has changed.
    timers_changed: Notify,
    /// The time at which a notification is next to be sent has changed.
    outboxes_changed: Notify,
    /// Ends waits, streams and background duties.
    closing: CancellationToken,
    /// Ends the writer, once it has answered what it was given.
    closed: CancellationToken,
    tasks: TaskTracker,
}

impl Engine {
    pub fn start(store: Store, keyring: Keyring, courier: Box<dyn Courier>) -> Arc<Self> {
        let (inbox, messages) = Inbox::new();
        let engine = Arc::new(Self {
            metrics: Metrics::default(),
            unsent: Arc::default(),
            store,
            keyring,
            inbox,
            directory: Directory::default(),
            feeds: Feeds::default(),
            changed: Changed::default(),
            courier,
            destinations: Shared::default(),
            timers_changed: Notify::new(),
            outboxes_changed: Notify::new(),
            closing: CancellationToken::new(),
            closed: CancellationToken::new(),
            tasks: TaskTracker::new(),
        });
        let writer = writer::run(Arc::clone(&engine), messages);
        engine.store.spawn_writer(engine.tasks.track_future(writer));
        engine.spawn_duty(alarm::run::<timers::Timers>(Arc::clone(&engine)));
        engine.spawn_duty(alarm::run::<sending::Outboxes>(Arc::clone(&engine)));
        if engine.store.is_shared() {
            engine.spawn_duty(replicas::announce(Arc::clone(&engine)));
            engine.spawn_duty(replicas::listen(Arc::clone(&engine)));
            engine.spawn_duty(replicas::poll(Arc::clone(&engine)));
        }
        engine
    }

    pub fn keyring(&self) -> &Keyring {
        &self.keyring
    }

    /// Ends waits and streams. Other calls are still served.
    pub fn begin_closing(&self) {
        self.closing.cancel();
    }

    pub async fn close(&self) {
        self.closing.cancel();
        self.closed.cancel();
        self.tasks.close();
        self.tasks.wait().await;
        self.keyring.close().await;
        self.store.close().await;
    }

    pub async fn create_queue(&self, draft: Queue) -> Result<Queue> {
        self.check_notifications(&draft.settings)?;
        let queue = self.store.create_queue(draft).await?;
        // Its schedules may tick sooner than anything else is due.
        self.timers_changed.notify_one();
        Ok(queue)
    }

    fn spawn_duty(&self, duty: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(self.closing.clone().run_until_cancelled_owned(duty));
    }
}
