use std::sync::Arc;

use futures_util::{StreamExt, stream::BoxStream};
use tonic::{Request, Response, Status};

use super::{Api, DEFAULT_PAGE_SIZE, Reply, page_token, replies, selection};
use crate::{
    domain::{
        Action, Batch, Candidate, Cursor, Edit, Error, EventFilter, Filter, Load, QueueRef, Result,
        field,
    },
    engine::{
        Answer, CreateItem, CreateItems, Delivery, ItemRef, Listing, SaveCursor, Subscriber,
        UpdateItem,
    },
    proto::{
        self, EventType, ItemOrder, get_item_request::Key, item_service_server::ItemService,
        save_cursor_request::Change,
    },
};

const MAX_NEW_ITEMS: usize = 10_000;
const MAX_SUBSCRIPTION_CHARS: usize = 100;

#[tonic::async_trait]
impl ItemService for Api {
    async fn create_item(
        &self,
        request: Request<proto::CreateItemRequest>,
    ) -> Reply<proto::CreateItemResponse> {
        let (caller, request) = self.open(request).await?;
        let queue = self.queue(&caller, "queue", &request.queue).await?;
        let candidate = Candidate::new(&request.item.unwrap_or_default());
        let command = CreateItem::new(candidate, request.skip_duplicate, &caller);
        let Answer { queue, reply } = self.engine.execute(&queue, command).await?;
        Ok(Response::new(replies::admitted(&queue, &reply)))
    }

    async fn create_items(
        &self,
        request: Request<proto::CreateItemsRequest>,
    ) -> Reply<proto::CreateItemsResponse> {
        let (caller, request) = self.open(request).await?;
        let queue = self.queue(&caller, "queue", &request.queue).await?;
        field::at_most("items", &request.items, MAX_NEW_ITEMS)?;
        if request.seal_batch && request.batch.is_empty() {
            return Err(Error::invalid("batch", "is required with seal_batch").into());
        }
        let load = Load {
            batch: field::optional_label("batch", &request.batch)?,
            seal_batch: request.seal_batch,
            are_follow_ups: false,
            key_name: caller.name().cloned(),
            candidates: request.items.into_iter().map(|item| Candidate::new(&item)).collect(),
            skip_duplicates: request.skip_duplicates,
            allow_partial: request.allow_partial,
        };
        let results = self.engine.execute(&queue, CreateItems(Arc::new(load))).await?.reply;
        let results = results.into_iter().map(replies::create_result).collect();
        Ok(Response::new(proto::CreateItemsResponse { results }))
    }

    async fn get_item(
        &self,
        request: Request<proto::GetItemRequest>,
    ) -> Reply<proto::GetItemResponse> {
        let (caller, request) = self.open(request).await?;
        let queue = self.queue(&caller, "queue", &request.queue).await?;
        let item = match request.key {
            Some(Key::Id(id)) => ItemRef::Id(field::uuid("id", &id)?),
            Some(Key::Reference(reference)) => {
                field::required_label("reference", &reference, field::MAX_LABEL_CHARS)?;
                ItemRef::Reference(reference.into())
            }
            None => return Err(Error::invalid("key", "needs an id or a reference").into()),
        };
        let (queue, item) = self.engine.item(&queue, &item).await?;
        Ok(Response::new(proto::GetItemResponse { item: Some(replies::item(&queue, &item)) }))
    }

    async fn list_items(
        &self,
        request: Request<proto::ListItemsRequest>,
    ) -> Reply<proto::ListItemsResponse> {
        let (caller, request) = self.open(request).await?;
        let queue = self.queue(&caller, "queue", &request.queue).await?;
        let order = match field::variant("order", request.order)? {
            ItemOrder::Unspecified => ItemOrder::OldestFirst,
            order => order,
        };
        let listing = Listing {
            filter: Filter::check(request.filter)?,
            order,
            after: page_token::read_item(&request.page_token, order)?,
            limit: field::count("page_size", request.page_size, DEFAULT_PAGE_SIZE)?,
            omit_payloads: request.omit_payloads,
            search_time: field::duration("search_time", request.search_time, field::SEARCH)?,
        };
        let (queue, page) = self.engine.list_items(&queue, &listing).await?;
        Ok(Response::new(proto::ListItemsResponse {
            next_page_token: page
                .next
                .map(|place| page_token::after_item(order, place))
                .unwrap_or_default(),
            items: page.entries.iter().map(|item| replies::item(&queue, item)).collect(),
        }))
    }

    async fn list_item_events(
        &self,
        request: Request<proto::ListItemEventsRequest>,
    ) -> Reply<proto::ListItemEventsResponse> {
        let (caller, request) = self.open(request).await?;
        let queue = self.queue(&caller, "queue", &request.queue).await?;
        let id = field::uuid("id", &request.id)?;
        let version = page_token::read_event(&request.page_token, id)?.unwrap_or(0);
        let limit = field::count("page_size", request.page_size, DEFAULT_PAGE_SIZE)?;
        let (queue, page) = self.engine.item_events(&queue, id, version, limit).await?;
        Ok(Response::new(proto::ListItemEventsResponse {
            next_page_token: page
                .next
                .map(|version| page_token::after_event(id, version))
                .unwrap_or_default(),
            events: page.entries.iter().map(|event| replies::event(&queue, event, None)).collect(),
        }))
    }

    async fn get_batch(
        &self,
        request: Request<proto::GetBatchRequest>,
    ) -> Reply<proto::GetBatchResponse> {
        let (caller, request) = self.open(request).await?;
        let proto::GetBatchRequest { queue, batch } = request;
        let queue = self.queue(&caller, "queue", &queue).await?;
        field::required_label("batch", &batch, field::MAX_LABEL_CHARS)?;
        let batch = self.engine.batch(&queue, &batch).await?;
        Ok(Response::new(proto::GetBatchResponse { batch: Some(batch.describe()) }))
    }

    async fn list_batches(
        &self,
        request: Request<proto::ListBatchesRequest>,
    ) -> Reply<proto::ListBatchesResponse> {
        let (caller, request) = self.open(request).await?;
        let queue = self.queue(&caller, "queue", &request.queue).await?;
        let limit = field::count("page_size", request.page_size, DEFAULT_PAGE_SIZE)?;
        let page = self
            .engine
            .list_batches(&queue, page_token::read_batch(&request.page_token)?, limit)
            .await?;
        Ok(Response::new(proto::ListBatchesResponse {
            next_page_token: page.next.map(page_token::after_batch).unwrap_or_default(),
            batches: page.entries.iter().map(Batch::describe).collect(),
        }))
    }

    type WatchStream = BoxStream<'static, Result<proto::WatchResponse, Status>>;

    async fn watch(&self, request: Request<proto::WatchRequest>) -> Reply<Self::WatchStream> {
        let (caller, request) = self.open(request).await?;
        let queue = self.queue(&caller, "queue", &request.queue).await?;
        let deliveries = self.engine.watch(subscriber(queue, request)?).await?;
        let messages = deliveries.map(|delivery| Ok(watch_response(&delivery?)));
        Ok(Response::new(messages.boxed()))
    }

    async fn save_cursor(
        &self,
        request: Request<proto::SaveCursorRequest>,
    ) -> Reply<proto::SaveCursorResponse> {
        let (caller, request) = self.open(request).await?;
        let proto::SaveCursorRequest { queue, subscription, change } = request;
        let queue = self.queue(&caller, "queue", &queue).await?;
        field::required_label("subscription", &subscription, MAX_SUBSCRIPTION_CHARS)?;
        let cursor = match change {
            Some(Change::Cursor(cursor)) => Some(Cursor::decode(&cursor)?),
            Some(Change::Forget(true)) => None,
            Some(Change::Forget(false)) | None => {
                return Err(
                    Error::invalid("change", "needs a cursor, or forget set to true").into()
                );
            }
        };
        self.engine.execute(&queue, SaveCursor { subscription, cursor }).await?;
        Ok(Response::new(proto::SaveCursorResponse {}))
    }

    async fn update_item(
        &self,
        request: Request<proto::UpdateItemRequest>,
    ) -> Reply<proto::UpdateItemResponse> {
        let (caller, request) = self.open(request).await?;
        let given = field::required("item", request.item)?;
        let queue = self.queue(&caller, "item.queue", &given.queue).await?;
        let mut edit = Edit::new(&given, &request.update_mask.unwrap_or_default().paths)?;
        edit.key_name = caller.name().cloned();
        let Answer { queue, reply } =
            self.engine.execute(&queue, UpdateItem(Arc::new(edit))).await?;
        Ok(Response::new(proto::UpdateItemResponse { item: Some(replies::item(&queue, &reply)) }))
    }

    async fn hold_items(
        &self,
        request: Request<proto::HoldItemsRequest>,
    ) -> Reply<proto::HoldItemsResponse> {
        let (caller, request) = self.open(request).await?;
        let report = self.operate(&caller, request.selection, Action::Hold).await?;
        Ok(Response::new(proto::HoldItemsResponse { report }))
    }

    async fn resume_items(
        &self,
        request: Request<proto::ResumeItemsRequest>,
    ) -> Reply<proto::ResumeItemsResponse> {
        let (caller, request) = self.open(request).await?;
        let report = self.operate(&caller, request.selection, Action::Resume).await?;
        Ok(Response::new(proto::ResumeItemsResponse { report }))
    }

    async fn retry_items(
        &self,
        request: Request<proto::RetryItemsRequest>,
    ) -> Reply<proto::RetryItemsResponse> {
        let (caller, request) = self.open(request).await?;
        let action = selection::retry(&request);
        let report = self.operate(&caller, request.selection, action).await?;
        Ok(Response::new(proto::RetryItemsResponse { report }))
    }

    async fn complete_items(
        &self,
        request: Request<proto::CompleteItemsRequest>,
    ) -> Reply<proto::CompleteItemsResponse> {
        let (caller, request) = self.open(request).await?;
        let report = self.operate(&caller, request.selection, Action::Complete).await?;
        Ok(Response::new(proto::CompleteItemsResponse { report }))
    }

    async fn cancel_items(
        &self,
        request: Request<proto::CancelItemsRequest>,
    ) -> Reply<proto::CancelItemsResponse> {
        let (caller, request) = self.open(request).await?;
        let report = self.operate(&caller, request.selection, Action::Cancel).await?;
        Ok(Response::new(proto::CancelItemsResponse { report }))
    }

    async fn review_items(
        &self,
        request: Request<proto::ReviewItemsRequest>,
    ) -> Reply<proto::ReviewItemsResponse> {
        let (caller, request) = self.open(request).await?;
        let report =
            self.operate(&caller, request.selection, selection::review(request.review)?).await?;
        Ok(Response::new(proto::ReviewItemsResponse { report }))
    }

    async fn delete_items(
        &self,
        request: Request<proto::DeleteItemsRequest>,
    ) -> Reply<proto::DeleteItemsResponse> {
        let (caller, request) = self.open(request).await?;
        let report = self.operate(&caller, request.selection, Action::Delete).await?;
        Ok(Response::new(proto::DeleteItemsResponse { report }))
    }
}

fn subscriber(queue: QueueRef, request: proto::WatchRequest) -> Result<Subscriber> {
    let types = match field::variants("event_types", &request.event_types)? {
        _ if request.all_events => EventFilter::ALL,
        types if types.is_empty() => EventFilter::new(&[EventType::ItemCreated], &[]),
        types => EventFilter::new(&types, &[]),
    };
    field::label("subscription", &request.subscription, MAX_SUBSCRIPTION_CHARS)?;
    Ok(Subscriber {
        queue,
        types,
        cursor: (!request.cursor.is_empty())
            .then(|| Cursor::decode(&request.cursor))
            .transpose()?,
        subscription: Some(request.subscription).filter(|name| !name.is_empty()),
        from_start: request.from_start,
    })
}

fn watch_response(delivery: &Delivery) -> proto::WatchResponse {
    let events = replies::events(&delivery.queue, delivery.events());
    proto::WatchResponse { events, cursor: delivery.cursor.encode() }
}
