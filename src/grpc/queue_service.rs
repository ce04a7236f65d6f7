use std::sync::Arc;

use tonic::{Request, Response};

use super::{Api, DEFAULT_PAGE_SIZE, Reply, page_token};
use crate::{
    domain::{Queue, QueueRef, QueueUpdate, field},
    engine::{DeleteQueue, UpdateQueue},
    proto::{self, queue_service_server::QueueService},
};

#[tonic::async_trait]
impl QueueService for Api {
    async fn create_queue(
        &self,
        request: Request<proto::CreateQueueRequest>,
    ) -> Reply<proto::CreateQueueResponse> {
        let (caller, request) = self.open(request).await?;
        let given = field::required("queue", request.queue)?;
        self.queue(&caller, "queue.name", &given.name).await?;
        let draft = Queue::draft(given)?;
        let queue = self.engine.create_queue(draft).await?;
        Ok(Response::new(proto::CreateQueueResponse { queue: Some(queue.describe_to(&caller)) }))
    }

    async fn get_queue(
        &self,
        request: Request<proto::GetQueueRequest>,
    ) -> Reply<proto::GetQueueResponse> {
        let (caller, request) = self.open(request).await?;
        let queue = self.queue(&caller, "queue", &request.queue).await?;
        let queue = self.engine.queue(&queue).await?;
        Ok(Response::new(proto::GetQueueResponse { queue: Some(queue.describe_to(&caller)) }))
    }

    async fn list_queues(
        &self,
        request: Request<proto::ListQueuesRequest>,
    ) -> Reply<proto::ListQueuesResponse> {
        let (caller, request) = self.open(request).await?;
        let limit = field::count("page_size", request.page_size, DEFAULT_PAGE_SIZE)?;
        let after = page_token::read_queue(&request.page_token)?.unwrap_or_default();
        let page = self.engine.list_queues(&caller, &after, limit).await?;
        Ok(Response::new(proto::ListQueuesResponse {
            next_page_token: page.next.as_deref().map(page_token::after_queue).unwrap_or_default(),
            queues: page.entries.iter().map(|queue| queue.describe_to(&caller)).collect(),
        }))
    }

    async fn update_queue(
        &self,
        request: Request<proto::UpdateQueueRequest>,
    ) -> Reply<proto::UpdateQueueResponse> {
        let (caller, request) = self.open(request).await?;
        let given = field::required("queue", request.queue)?;
        let queue = match field::optional_uuid("queue.id", &given.id)? {
            Some(id) => QueueRef::Id(id),
            None => QueueRef::parse("queue.name", &given.name)?,
        };
        self.engine.check_bounds(&caller, &queue).await?;
        let paths = request.update_mask.unwrap_or_default().paths;
        let update = QueueUpdate::new(&given, paths, &caller)?;
        self.engine.check_notifications(&update.named)?;
        let answer = self.engine.execute(&queue, UpdateQueue(Arc::new(update))).await?;
        Ok(Response::new(proto::UpdateQueueResponse {
            queue: Some(answer.queue.describe_to(&caller)),
        }))
    }

    async fn delete_queue(
        &self,
        request: Request<proto::DeleteQueueRequest>,
    ) -> Reply<proto::DeleteQueueResponse> {
        let (caller, request) = self.open(request).await?;
        let proto::DeleteQueueRequest { queue, force } = request;
        let queue = self.queue(&caller, "queue", &queue).await?;
        self.engine.execute(&queue, DeleteQueue { force }).await?;
        Ok(Response::new(proto::DeleteQueueResponse {}))
    }

    async fn get_queue_stats(
        &self,
        request: Request<proto::GetQueueStatsRequest>,
    ) -> Reply<proto::GetQueueStatsResponse> {
        let (caller, request) = self.open(request).await?;
        let queue = self.queue(&caller, "queue", &request.queue).await?;
        let window = field::duration("activity_window", request.activity_window, field::WINDOW)?;
        let stats = self.engine.queue_stats(&queue, window.unwrap_or_default()).await?;
        Ok(Response::new(proto::GetQueueStatsResponse { stats: Some(stats) }))
    }
}
