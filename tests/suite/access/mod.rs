//! API keys: who gets in, what they may do, and on which queues.

pub mod bounds;
pub mod changes;
pub mod commands;
pub mod disclosure;
pub mod methods;

use crate::support::*;

/// It has the form of a key.
fn unknown_key() -> String {
    format!("wq_{:0<43}", new_id().replace('-', ""))
}

/// The queues Own and Other, as an admin with every queue sees them.
async fn two_queues(w: &World) -> (TestQueue, TestQueue) {
    let api = w.api().await.with_key(&w.create_key("root", "admin", &[]).await);
    let own = TestQueue::create_on(api.clone(), rules!(name = "Own")).await;
    (own, TestQueue::create_on(api, rules!(name = "Other")).await)
}
