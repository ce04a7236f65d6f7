//! The values by which indexes find items. They are stored, and the views read the lanes, so
//! they must keep their meaning.

use crate::{
    domain::{Item, QueueKey, Rank},
    proto::{ErrorKind, ItemState},
};

// An item's lane is its state as the index for listing has it.
/// Ready since its creation.
pub const FRESH: i32 = 1;
/// Any other QUEUED item.
pub const WAITING: i32 = 2;
pub const ON_HOLD: i32 = 3;
pub const PROCESSED: i32 = 4;

pub fn error_lane(kind: ErrorKind) -> i32 {
    10 + kind as i32
}

/// A PROCESSING item has none, since the index of requests finds it.
pub fn lane(item: &Item) -> Option<i32> {
    Some(match item.state {
        ItemState::Queued if !item.ready || item.ready_time.is_some() => WAITING,
        ItemState::Unspecified | ItemState::Queued => FRESH,
        ItemState::Processing => return None,
        ItemState::OnHold => ON_HOLD,
        ItemState::Processed => PROCESSED,
        ItemState::Error => error_lane(item.error_kind),
    })
}

/// Bytes that sort by queue, then by tag if there is one, and then as ranks do.
pub fn rank_bytes(tag: Option<&str>, rank: Rank) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(20 + tag.map_or(0, |tag| tag.len() + 1));
    bytes.extend(queue_bytes(rank.item.queue()));
    if let Some(tag) = tag {
        bytes.extend(tag.bytes().chain([0]));
    }
    bytes.extend(rank.priority.to_be_bytes());
    bytes.extend(rank.due.to_be_bytes());
    bytes.extend(&rank.item.number().to_be_bytes()[3..]);
    bytes
}

/// The bytes that all ranks later than `after` lie strictly between.
pub fn rank_range(queue: QueueKey, tag: Option<&str>, after: Option<Rank>) -> [Vec<u8>; 2] {
    // No item has the priority 0, and as bytes -1 sorts last.
    let edge = |priority| Rank { priority, due: 0, item: queue.item(0) };
    [after.unwrap_or(edge(0)), edge(-1)].map(|rank| rank_bytes(tag, rank))
}

pub fn queue_bytes(queue: QueueKey) -> [u8; 3] {
    let [.., high, middle, low] = queue.0.to_be_bytes();
    [high, middle, low]
}
