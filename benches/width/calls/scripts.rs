//! Runs of calls that between them use every method. Each leaves the store as it found it.

use std::time::Instant;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::Timer;
use crate::{
    Bench,
    api::{Api, METHODS},
    features::{self, Feature::References},
    load::QUEUE,
    proto::json::reflect,
    report::milliseconds_since,
    watch::Watcher,
};

pub enum Script {
    Queues,
    Reads,
    Lists,
    Watch,
    OneItem,
    Leases(usize),
    /// So many items, selected by their ids or else by a filter on this field.
    Selections(usize, Option<&'static str>),
}

pub fn all(bench: &Bench) -> [Script; 11] {
    use Script::*;
    let [thousand, most] = [1000, 10_000].map(|count| bench.scaled(count));
    [
        Queues,
        Reads,
        Lists,
        Watch,
        OneItem,
        Leases(1),
        Leases(thousand),
        Selections(1, None),
        Selections(most, None),
        Selections(thousand, Some("referencePrefix")),
        Selections(thousand, Some("tags")),
    ]
}

impl Script {
    pub async fn run(&self, timer: &Timer, grpc: &Api) -> Result<()> {
        match *self {
            Self::Queues => queues(timer).await,
            Self::Reads => reads(timer).await,
            Self::Lists => lists(timer).await,
            Self::Watch => watch(timer, grpc).await,
            Self::OneItem => one_item(timer).await,
            Self::Leases(count) => leases(timer, count).await,
            Self::Selections(count, field) => selections(timer, count, field).await,
        }
    }
}

/// The items go ahead of all that are in the queue.
fn new_items(count: usize) -> Vec<Value> {
    let item = |index| {
        let mut item = features::item(index, &[References]);
        (item.priority, item.tags) = (10, vec!["new".into()]);
        item.reference.insert_str(0, "new");
        json!(reflect(&item))
    };
    (0..count).map(item).collect()
}

fn each(list: &Value, entry: impl Fn(&Value) -> Value) -> Vec<Value> {
    list.as_array().into_iter().flatten().map(entry).collect()
}

async fn delete(timer: &Timer, ids: Vec<Value>) -> Result<()> {
    let request = json!({"selection": {"queue": QUEUE, "ids": ids}});
    timer.api.timed("DeleteItems", &request).await.map(drop)
}

async fn queues(timer: &Timer) -> Result<()> {
    let change = json!({"queue": {"name": "new", "description": "x"}, "updateMask": "description"});
    for (name, least, request) in [
        ("CreateQueue", 0, json!({"queue": {"name": "new"}})),
        ("GetQueue", 0, json!({"queue": QUEUE})),
        ("UpdateQueue", 0, change),
        ("DeleteQueue", 0, json!({"queue": "new"})),
        ("ListQueues, 1", 1, json!({"pageSize": 1})),
        ("ListQueues, 100", 100, json!({})),
        ("GetQueueStats", 0, json!({"queue": QUEUE})),
        ("GetQueueStats, 90 days", 0, json!({"queue": QUEUE, "activityWindow": "7776000s"})),
    ] {
        timer.call(name, least, request).await?;
    }
    Ok(())
}

async fn reads(timer: &Timer) -> Result<()> {
    let page = timer.call("ListItems, 1", 1, json!({"queue": QUEUE, "pageSize": 1})).await?;
    let (id, reference) = (&page["items"][0]["id"], &page["items"][0]["reference"]);
    for (name, least, mut request) in [
        ("GetItem, by id", 1, json!({"id": id})),
        ("GetItem, by reference", 1, json!({"reference": reference})),
        ("ListItemEvents", 1, json!({"id": id})),
        ("GetBatch", 0, json!({"batch": "batch-7"})),
        ("ListBatches, 1", 1, json!({"pageSize": 1})),
        ("ListBatches, 100", 100, json!({})),
        ("ListItems, by reference", 1, json!({"filter": {"reference": reference}})),
        ("ListItems, 1,000", 1000, json!({"pageSize": 1000})),
        (
            "ListItems, 1,000 with no payloads",
            1000,
            json!({"pageSize": 1000, "omitPayloads": true}),
        ),
        ("ListItems, newest first", 100, json!({"order": "ITEM_ORDER_NEWEST_FIRST"})),
        ("ListItems, next up", 100, json!({"order": "ITEM_ORDER_NEXT_UP"})),
    ] {
        request["queue"] = QUEUE.into();
        timer.call(name, least, request).await?;
    }
    Ok(())
}

/// A page of up to 100 by each filter. Those that match nothing show the cost of a whole search.
async fn lists(timer: &Timer) -> Result<()> {
    let future = json!({"startTime": "2999-01-01T00:00:00Z"});
    for (field, value, least) in [
        ("states", json!(["ITEM_STATE_ON_HOLD"]), 1),
        ("errorKinds", json!(["ERROR_KIND_GENERIC_EXCEPTION"]), 1),
        ("slaStatuses", json!(["SLA_STATUS_BREACHED"]), 1),
        ("reviewStatuses", json!(["REVIEW_STATUS_UNREVIEWED"]), 1),
        ("referencePrefix", json!("a"), 1),
        ("tags", json!(["north"]), 1),
        ("tags", json!(["unknown"]), 0),
        ("excludedTags", json!(["north"]), 1),
        ("batch", json!("batch-70"), 1),
        ("created", future.clone(), 0),
        ("finished", future, 0),
        ("inputFields", json!({"n": "100000007"}), 1),
        ("failureCode", json!("E1"), 1),
        ("worker", json!("worker-70"), 1),
    ] {
        let name = format!("ListItems, {field} {value}");
        timer.call(&name, least, json!({"queue": QUEUE, "filter": {field: value}})).await?;
    }
    Ok(())
}

async fn watch(timer: &Timer, grpc: &Api) -> Result<()> {
    for count in [1, 2000] {
        let start = Instant::now();
        if let Api::Json(client, url) = &timer.api {
            let body = json!({"queue": QUEUE, "fromStart": true}).to_string();
            let framed = [&[0][..], &(body.len() as u32).to_be_bytes(), body.as_bytes()].concat();
            let request = client.post(format!("{url}{}", METHODS["Watch"].0)).body(framed);
            let request = request.header("content-type", "application/connect+json");
            let (mut reply, mut seen, mut unread) = (request.send().await?, 0, Vec::new());
            while seen < count {
                unread.extend(reply.chunk().await?.context("the watch ended")?);
                // Each event has one sequence, and a chunk may end inside its name.
                seen += String::from_utf8_lossy(&unread).matches("sequence").count();
                unread.drain(..unread.len().saturating_sub("sequence".len() - 1));
            }
        } else {
            Watcher::open(grpc, true).await?.0.catch_up(count, drop).await?;
        }
        timer.note(format!("Watch, from the start to event {count}"), milliseconds_since(start));
    }
    let (_, cursor) = Watcher::open(grpc, false).await?;
    let request = json!({"queue": QUEUE, "subscription": "bench", "cursor": cursor});
    timer.call("SaveCursor", 0, request).await.map(drop)
}

async fn one_item(timer: &Timer) -> Result<()> {
    let request = json!({"queue": QUEUE, "item": new_items(1)[0]});
    let id = timer.call("CreateItem", 1, request).await?["item"]["id"].take();
    let change = json!({"item": {"queue": QUEUE, "id": id, "name": "x"}, "updateMask": "name"});
    timer.call("UpdateItem", 1, change).await?;
    for (method, mut request) in [
        ("Release", json!({})),
        ("Requeue", json!({"delay": "0s"})),
        ("Fail", json!({"retryDelay": "0s", "failure": {"message": "x"}})),
        ("Complete", json!({"output": "done"})),
    ] {
        let reply = timer.call("Dequeue", 1, json!({"queue": QUEUE})).await?;
        request["leaseToken"] = reply["leases"][0]["token"].clone();
        timer.call("ExtendLease", 0, json!({"leaseToken": request["leaseToken"]})).await?;
        timer.call(method, 1, request).await?;
    }
    delete(timer, vec![id]).await
}

async fn leases(timer: &Timer, count: usize) -> Result<()> {
    let request = json!({"queue": QUEUE, "items": new_items(count)});
    let (_, created) = timer.api.timed("CreateItems", &request).await?;
    let request = json!({"queue": QUEUE, "maxItems": count, "filter": {"tags": ["new"]}});
    let reply = timer.call(&format!("Dequeue, {count} by tag"), count, request).await?;
    let outcomes = each(&reply["leases"], |it| json!({"release": {"leaseToken": it["token"]}}));
    timer.call(&format!("Settle, {count} released"), count, json!({"outcomes": outcomes})).await?;
    let request = json!({"queue": QUEUE, "maxItems": count});
    let reply = timer.call(&format!("Dequeue, {count}"), count, request).await?;
    let outcomes = each(&reply["leases"], |it| json!({"complete": {"leaseToken": it["token"]}}));
    timer.call(&format!("Settle, {count} completed"), count, json!({"outcomes": outcomes})).await?;
    delete(timer, each(&created["results"], |result| result["id"].clone())).await
}

async fn selections(timer: &Timer, count: usize, field: Option<&str>) -> Result<()> {
    let request = json!({"queue": QUEUE, "items": new_items(count)});
    let created = timer.call(&format!("CreateItems, {count}"), count, request).await?;
    let mut selection = json!({"queue": QUEUE});
    match field {
        None => selection["ids"] = each(&created["results"], |it| it["id"].clone()).into(),
        Some("tags") => selection["filter"] = json!({"tags": ["new"]}),
        Some(field) => selection["filter"] = json!({field: "new"}),
    }
    for verb in ["Hold", "Resume", "Cancel", "Review", "Retry", "Complete", "Delete"] {
        let mut request = json!({"selection": selection});
        match verb {
            "Review" => request["review"] = json!({"status": "REVIEW_STATUS_IN_REVIEW"}),
            // A filter reopens cancelled items only if it names that kind.
            "Retry" if field.is_some() => {
                request["selection"]["filter"]["errorKinds"] = json!(["ERROR_KIND_CANCELLED"]);
            }
            _ => {}
        }
        let name = format!("{verb}Items, {count} by {}", field.unwrap_or("id"));
        timer.call(&name, count, request).await?;
    }
    Ok(())
}
