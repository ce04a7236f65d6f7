//! One case's database, clock and servers.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::{Duration, SystemTime},
};

use prost_types::Timestamp;
use workqueue::server::{ClockOffset, Limits, Server, Settings, Traffic};

use super::{database::Database, *};

pub struct World {
    database: RefCell<Rc<Database>>,
    /// What the next server starts with, apart from its database and clock.
    pub(super) settings: RefCell<Settings>,
    clock: ClockOffset,
    advanced: Cell<Duration>,
    servers: RefCell<Vec<Server>>,
    /// One for each server. They outlive a restart.
    clients: RefCell<Vec<Api>>,
}

impl World {
    pub fn new(database: Database) -> Self {
        Self {
            database: RefCell::new(Rc::new(database)),
            settings: RefCell::new(Settings::new(([127, 0, 0, 1], 0).into(), "")),
            clock: ClockOffset::default(),
            advanced: Cell::default(),
            servers: RefCell::default(),
            clients: RefCell::default(),
        }
    }

    pub fn database(&self) -> Rc<Database> {
        self.database.borrow().clone()
    }

    /// A client of the first server, which starts when it is first needed.
    pub async fn api(&self) -> Api {
        let first = self.clients.borrow().first().cloned();
        match first {
            Some(api) => api,
            None => self.add_server().await,
        }
    }

    /// For the servers that start from now on.
    pub fn set_limits(&self, limits: Limits) {
        self.settings.borrow_mut().limits = limits;
    }

    /// Of the first server.
    pub fn traffic(&self) -> Traffic {
        self.servers.borrow()[0].traffic()
    }

    /// A new queue with the default rules.
    pub async fn queue(&self) -> TestQueue {
        self.queue_with(rules!()).await
    }

    /// A new queue, under a name of its own unless the rules give one.
    pub async fn queue_with(&self, mut rules: Queue) -> TestQueue {
        if rules.name.is_empty() {
            rules.name = format!("queue {}", new_id());
        }
        TestQueue::create_on(self.api().await, rules).await
    }

    /// The same queue through another replica. An SQLite file has only the one server.
    pub async fn replica(&self, queue: &TestQueue) -> TestQueue {
        let api = match *self.database() {
            Database::Sqlite(_) => self.api().await,
            Database::Postgres(..) => self.add_server().await,
        };
        TestQueue::named(&api, &queue.name)
    }

    /// One more server on the database, on either store.
    pub async fn add_server(&self) -> Api {
        let server = self.try_start().await.unwrap();
        let api = Api::connect(server.address());
        self.servers.borrow_mut().push(server);
        self.clients.borrow_mut().push(api.clone());
        api
    }

    pub async fn try_start(&self) -> anyhow::Result<Server> {
        let mut settings = self.settings.borrow().clone();
        settings.database = self.database().location();
        settings.clock_offset = self.clock.clone();
        Server::start(settings).await
    }

    pub async fn stop(&self) {
        let stops = self.servers.take().into_iter().map(|server| server.stop());
        patiently("the servers to stop", join_all(stops)).await;
    }

    /// Starts the servers that were stopped, and points their clients at them.
    pub async fn start(&self) {
        let clients = self.clients.borrow().clone();
        for api in clients {
            let server = self.try_start().await.unwrap();
            api.reconnect(server.address());
            self.servers.borrow_mut().push(server);
        }
    }

    pub async fn restart(&self) {
        self.stop().await;
        self.start().await;
    }

    pub async fn back_up(&self) -> Database {
        self.stop().await;
        let copy = self.database().copy().await;
        self.start().await;
        copy
    }

    pub async fn restore(&self, backup: Database) {
        self.end().await;
        self.database.replace(Rc::new(backup));
        self.start().await;
    }

    pub async fn end(&self) {
        self.stop().await;
        self.database().remove().await;
    }

    /// Moves the store's clock on by so many seconds. It also keeps running by itself, so cases
    /// stay minutes away from any moment that they must not reach.
    pub fn advance(&self, seconds: i64) {
        self.advance_by(Duration::from_secs(seconds.try_into().unwrap()));
    }

    /// Does nothing if that time has passed.
    pub fn advance_to(&self, time: SystemTime) {
        self.advance_by(time.duration_since(self.now()).unwrap_or_default());
    }

    /// A time that is so many seconds from now by the store's clock, in whole microseconds.
    pub fn after(&self, seconds: i64) -> Timestamp {
        let now = Timestamp::from(self.now());
        timestamp(now.seconds + seconds, now.nanos / 1000 * 1000)
    }

    fn advance_by(&self, by: Duration) {
        self.advanced.set(self.advanced.get() + by);
        self.clock.advance(by);
    }

    fn now(&self) -> SystemTime {
        SystemTime::now() + self.advanced.get()
    }
}
