//! The item lifecycle and a queue's rules. Pure: no I/O, and the time is passed in.
//!
//! [`lifecycle`] has every transition of one item. [`WorkingSet`] applies them within a queue.

mod access;
mod activity;
mod admission;
mod api_key;
mod batch;
mod counters;
mod counts;
mod dispatch;
mod duties;
mod edit;
mod error;
mod event;
pub mod field;
mod filter;
#[cfg(test)]
mod fuzz;
mod item;
mod journal;
mod key;
mod lease;
mod lifecycle;
mod limits;
mod new_item;
mod operation;
mod ordering;
mod outbox;
mod queue;
mod reply_budget;
mod rules;
mod tags;
mod text;
mod time;
mod token;
mod working_set;

pub use access::{Caller, Permission, Role};
pub use activity::{Activity, Pace};
pub use admission::{Admitted, Load, Tombstone};
pub use api_key::{ApiKey, KeyHash};
pub use batch::{Batch, BatchRef};
pub use counters::Counters;
pub use counts::Counts;
pub use dispatch::{Claim, Dequeued, FollowUps, Report};
pub use edit::Edit;
pub use error::{Error, Result};
pub use event::{Event, EventFilter, Trail};
pub use filter::{Filter, TimeRange};
pub use item::{Failure, Item, Rank, Review};
pub use journal::{Cursor, Entry, Head, Mark};
pub use key::{ItemKey, QueueKey};
pub use lease::{Lease, LeaseEnd, LeaseToken};
pub use lifecycle::{Action, Outcome, Retry, Until};
pub use new_item::Candidate;
pub use operation::{ChangeReport, Operation};
pub use ordering::{Line, Standing};
pub use outbox::{Attempt, Outbox, SENDER_LEASE};
pub use queue::{Queue, QueueRef, QueueUpdate};
pub use reply_budget::ReplyBudget;
pub use rules::{Notification, Rules, Verdict};
pub use tags::Tags;
pub use text::Text;
pub use time::Time;
pub use token::{decode_token, encode_token, unwrap_token, wrap_token};
pub use working_set::{Changes, Ending, Found, Needs, WorkingSet};
