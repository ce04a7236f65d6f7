//! The calls on one item, without their envelopes.

use prost_types::FieldMask;
use tonic::Status;
use uuid::Uuid;

use crate::{
    client::{Client, reason},
    proto::{
        Event, GetItemRequest, Item, ListItemEventsRequest, UpdateItemRequest,
        get_item_request::Key,
    },
};

/// By id or, since a reference may be a UUID too, failing that by reference.
pub async fn find(client: &Client, queue: &str, name: &str) -> Result<Item, Status> {
    let get = async |key| {
        let request = GetItemRequest { queue: queue.to_owned(), key: Some(key) };
        Ok(client.items().get_item(request).await?.into_inner().item.unwrap_or_default())
    };
    let by_reference = get(Key::Reference(name.to_owned()));
    if Uuid::try_parse(name).is_err() {
        return by_reference.await;
    }
    match get(Key::Id(name.to_owned())).await {
        Err(status) if is_missing(&status) => by_reference.await.or(Err(status)),
        found => found,
    }
}

pub fn is_missing(status: &Status) -> bool {
    reason(status).is_some_and(|reason| reason == "ITEM_NOT_FOUND")
}

pub async fn update(client: &Client, item: Item, paths: Vec<String>) -> Result<Item, Status> {
    let request = UpdateItemRequest { item: Some(item), update_mask: Some(FieldMask { paths }) };
    Ok(client.items().update_item(request).await?.into_inner().item.unwrap_or_default())
}

/// Its latest events, oldest first.
pub async fn history(client: &Client, item: &Item, most: usize) -> Result<Vec<Event>, Status> {
    let (queue, id) = (item.queue.clone(), item.id.clone());
    let mut request = ListItemEventsRequest { queue, id, page_size: 1000, ..Default::default() };
    let mut events = Vec::new();
    loop {
        let page = client.items().list_item_events(request.clone()).await?.into_inner();
        events.extend(page.events);
        events.drain(..events.len().saturating_sub(most));
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            return Ok(events);
        }
    }
}
