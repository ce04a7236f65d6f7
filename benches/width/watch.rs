//! A watcher of new items, which checks that no event comes twice or out of order.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use hyper::body::Bytes;
use prost::Message;
use tokio::time::timeout;
use tonic::Streaming;

use crate::{api::Api, load::QUEUE, proto::WatchRequest};

/// Only the fields that are needed, since the watchers share a core.
#[derive(Message)]
pub struct Page {
    #[prost(message, repeated, tag = 1)]
    pub events: Vec<Event>,
    #[prost(string, tag = 2)]
    pub cursor: String,
}

#[derive(Message)]
pub struct Event {
    #[prost(int64, tag = 1)]
    sequence: i64,
    #[prost(string, tag = 5)]
    pub notes: String,
}

pub struct Watcher {
    stream: Streaming<Bytes>,
    sequence: i64,
    pub seen: usize,
}

impl Watcher {
    /// Gives it once it stands, with its first cursor.
    pub async fn open(api: &Api, from_start: bool) -> Result<(Self, String)> {
        let request = WatchRequest { queue: QUEUE.into(), from_start, ..Default::default() };
        let mut watcher = Self { stream: api.stream(request).await?, sequence: 0, seen: 0 };
        let cursor = watcher.next().await?.cursor;
        Ok((watcher, cursor))
    }

    pub async fn next(&mut self) -> Result<Page> {
        let page = Page::decode(self.stream.message().await?.context("the watch ended")?)?;
        for event in &page.events {
            ensure!(event.sequence > self.sequence, "event {} came again", event.sequence);
            self.sequence = event.sequence;
        }
        self.seen += page.events.len();
        Ok(page)
    }

    /// Reads on until it has seen this many events in all.
    pub async fn catch_up(&mut self, count: usize, mut note: impl FnMut(Page)) -> Result<()> {
        let read = async {
            while self.seen < count {
                note(self.next().await?);
            }
            Ok(())
        };
        let outcome = timeout(Duration::from_secs(180), read).await;
        outcome.with_context(|| format!("a watcher got {} of {count} events", self.seen))?
    }
}
