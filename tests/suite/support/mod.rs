//! What the cases are written with. A topic imports all of it: `use crate::support::*`.

#[macro_use]
mod messages;
#[macro_use]
pub mod runner;

mod api;
mod cluster;
mod database;
mod expect;
mod http;
mod keys;
mod link;
mod notifying;
mod port;
mod postgres;
mod process;
mod queue;
mod receiver;
mod relay;
mod rules;
mod scrape;
mod time;
mod watcher;
mod worker;
mod world;

pub use futures_util::future::{join, join_all};
pub use workqueue::proto::{ErrorKind::*, EventType::*, ItemState::*, *};

pub use self::{
    api::*, cluster::*, database::Database, expect::*, http::*, link::*, messages::*, notifying::*,
    port::*, postgres::*, process::*, queue::*, receiver::*, relay::*, rules::*, runner::skip,
    scrape::*, time::*, world::*,
};
