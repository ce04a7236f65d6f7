//! What is particular to PostgreSQL.

mod clock;
mod dialect;
mod locks;
mod notices;
mod optimistic;
mod pool;
mod server;

use std::time::Duration;

pub use self::{
    clock::ClockEstimate,
    dialect::Postgres,
    locks::{evict_frozen_holder, lock_queues},
    notices::{Listener, notify},
    optimistic::{Optimistic, PREMISE_HOLDS, join},
    pool::{Pool, Transaction},
    server::Server,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
