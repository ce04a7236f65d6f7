//! The calls on a queue, without their envelopes.

use prost_types::FieldMask;
use tonic::Status;

use crate::{
    client::Client,
    proto::{
        CreateQueueRequest, GetQueueRequest, GetQueueStatsRequest, ItemCounts, Queue, QueueStats,
        UpdateQueueRequest,
    },
};

pub async fn create(client: &Client, queue: Queue) -> Result<Queue, Status> {
    let reply = client.queues().create_queue(CreateQueueRequest { queue: Some(queue) }).await?;
    Ok(reply.into_inner().queue.unwrap_or_default())
}

pub async fn get(client: &Client, queue: &str) -> Result<Queue, Status> {
    let reply = client.queues().get_queue(GetQueueRequest { queue: queue.to_owned() }).await?;
    Ok(reply.into_inner().queue.unwrap_or_default())
}

pub async fn update(client: &Client, queue: Queue, paths: Vec<String>) -> Result<Queue, Status> {
    let request = UpdateQueueRequest { queue: Some(queue), update_mask: Some(FieldMask { paths }) };
    Ok(client.queues().update_queue(request).await?.into_inner().queue.unwrap_or_default())
}

/// A side that is not given stays as it is.
pub async fn set_paused(
    client: &Client,
    id: String,
    dequeue: Option<bool>,
    enqueue: Option<bool>,
) -> Result<Queue, Status> {
    let paths = [dequeue.and(Some("dequeue_paused")), enqueue.and(Some("enqueue_paused"))];
    let [dequeue_paused, enqueue_paused] = [dequeue, enqueue].map(Option::unwrap_or_default);
    let wanted = Queue { id, dequeue_paused, enqueue_paused, ..Queue::default() };
    update(client, wanted, paths.into_iter().flatten().map(str::to_owned).collect()).await
}

pub async fn stats(
    client: &Client,
    queue: &str,
    activity_window: Option<prost_types::Duration>,
) -> Result<QueueStats, Status> {
    let request = GetQueueStatsRequest { queue: queue.to_owned(), activity_window };
    Ok(client.queues().get_queue_stats(request).await?.into_inner().stats.unwrap_or_default())
}

/// In the order of an item's life.
pub fn by_state(counts: &ItemCounts) -> [i64; 5] {
    [counts.queued, counts.processing, counts.on_hold, counts.processed, counts.error]
}

pub fn status(queue: &Queue) -> &'static str {
    match (queue.dequeue_paused, queue.enqueue_paused) {
        (false, false) => "running",
        (true, false) => "paused: it hands out no items, but takes new ones",
        (false, true) => "paused: it takes no new items, but hands out those that it has",
        (true, true) => "paused: it neither takes items nor hands them out",
    }
}
