//! What is particular to PostgreSQL.

mod dialect;
mod locks;
mod notices;
mod pool;
mod server;

use std::time::Duration;

pub use self::{
    dialect::Postgres,
    locks::{evict_frozen_holder, lock_queues},
    notices::{Listener, notify},
    pool::{Pool, Transaction},
    server::Server,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
