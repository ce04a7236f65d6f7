//! Every call, through the generated clients with their default limits.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
};

use tonic::{
    Status,
    transport::{Channel, Endpoint},
};
use workqueue::proto::{
    dequeue_service_client::DequeueServiceClient, item_service_client::ItemServiceClient,
    queue_service_client::QueueServiceClient, *,
};

pub type Reply<T> = Result<T, Status>;

/// Clones share one connection, and follow it to a restarted server.
#[derive(Clone)]
pub struct Api(Arc<Mutex<(SocketAddr, Channel)>>, Option<String>);

macro_rules! calls {
    ($client:ident: $($name:ident($request:ty) -> $response:ty;)*) => {$(
        pub async fn $name(&self, request: impl tonic::IntoRequest<$request>) -> Reply<$response> {
            let request = self.with_authorization(request.into_request());
            Ok(Box::pin($client::new(self.channel()).$name(request)).await?.into_inner())
        }
    )*};
}

impl Api {
    pub fn connect(address: SocketAddr) -> Self {
        Self::through(address, channel_to(address))
    }

    /// Through a channel that the case has set up itself.
    pub fn through(address: SocketAddr, channel: Channel) -> Self {
        Self(Arc::new(Mutex::new((address, channel))), None)
    }

    pub fn reconnect(&self, address: SocketAddr) {
        *self.0.lock().unwrap() = (address, channel_to(address));
    }

    pub fn channel(&self) -> Channel {
        self.0.lock().unwrap().1.clone()
    }

    pub fn address(&self) -> SocketAddr {
        self.0.lock().unwrap().0
    }

    pub fn another_connection(&self) -> Self {
        Self(Self::connect(self.address()).0, self.1.clone())
    }

    /// On the same connection.
    pub fn with_key(&self, key: &str) -> Self {
        Self(self.0.clone(), Some(key.to_owned()))
    }

    pub fn key(&self) -> Option<&str> {
        self.1.as_deref()
    }

    fn with_authorization<T>(&self, mut request: tonic::Request<T>) -> tonic::Request<T> {
        if let Some(key) = self.key() {
            request
                .metadata_mut()
                .insert("authorization", format!("Bearer {key}").parse().unwrap());
        }
        request
    }

    calls! { QueueServiceClient:
        create_queue(CreateQueueRequest) -> CreateQueueResponse;
        get_queue(GetQueueRequest) -> GetQueueResponse;
        list_queues(ListQueuesRequest) -> ListQueuesResponse;
        update_queue(UpdateQueueRequest) -> UpdateQueueResponse;
        delete_queue(DeleteQueueRequest) -> DeleteQueueResponse;
        get_queue_stats(GetQueueStatsRequest) -> GetQueueStatsResponse;
    }

    calls! { ItemServiceClient:
        create_item(CreateItemRequest) -> CreateItemResponse;
        create_items(CreateItemsRequest) -> CreateItemsResponse;
        get_item(GetItemRequest) -> GetItemResponse;
        list_items(ListItemsRequest) -> ListItemsResponse;
        list_item_events(ListItemEventsRequest) -> ListItemEventsResponse;
        get_batch(GetBatchRequest) -> GetBatchResponse;
        list_batches(ListBatchesRequest) -> ListBatchesResponse;
        watch(WatchRequest) -> tonic::Streaming<WatchResponse>;
        save_cursor(SaveCursorRequest) -> SaveCursorResponse;
        update_item(UpdateItemRequest) -> UpdateItemResponse;
        hold_items(HoldItemsRequest) -> HoldItemsResponse;
        resume_items(ResumeItemsRequest) -> ResumeItemsResponse;
        retry_items(RetryItemsRequest) -> RetryItemsResponse;
        complete_items(CompleteItemsRequest) -> CompleteItemsResponse;
        cancel_items(CancelItemsRequest) -> CancelItemsResponse;
        review_items(ReviewItemsRequest) -> ReviewItemsResponse;
        delete_items(DeleteItemsRequest) -> DeleteItemsResponse;
    }

    calls! { DequeueServiceClient:
        dequeue(DequeueRequest) -> DequeueResponse;
        extend_lease(ExtendLeaseRequest) -> ExtendLeaseResponse;
        complete(CompleteRequest) -> CompleteResponse;
        fail(FailRequest) -> FailResponse;
        requeue(RequeueRequest) -> RequeueResponse;
        release(ReleaseRequest) -> ReleaseResponse;
        settle(SettleRequest) -> SettleResponse;
    }
}

fn channel_to(address: SocketAddr) -> Channel {
    Endpoint::from_shared(format!("http://{address}")).unwrap().connect_lazy()
}
