//! The store: sea-orm entities and all SQL. What differs by store is in [`sqlite`] and [`postgres`].

mod activity;
mod batches;
mod clock;
mod conditions;
mod dialect;
mod entity;
mod failure;
mod history;
mod index_keys;
mod item_lookup;
mod item_read;
mod item_search;
mod item_write;
mod journal;
mod keys;
mod migrate;
mod outboxes;
mod postgres;
mod purge;
mod queues;
mod rows;
mod sqlite;
mod store;
mod subscriptions;
mod table_copy;
mod tables;
mod tombstones;

pub use clock::ClockOffset;
pub use item_search::{Direction, Scan};
pub use keys::KeysVersion;
pub use migrate::LATEST_SCHEMA;
pub use postgres::Listener;
pub use sqlite::version as sqlite_version;
pub use store::{Locked, Purpose, Store, Transaction};
pub use table_copy::Scanner;
pub use tables::{Datum, Table};
