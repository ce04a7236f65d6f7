//! The last reading of a queue: its whole journal, and all its items.

use std::time::Duration;

use crate::{
    faults::history::{Micros, Stream, micros},
    support::*,
};

/// A queue at one moment, after the last client has stopped.
pub struct Audit {
    pub events: Vec<Event>,
    pub items: Vec<Item>,
}

impl Audit {
    /// Reads through `front`, and asks `server` whether anything happened meanwhile: a call that
    /// was given up may still land, and a timer may still fire.
    pub async fn take(front: &Api, server: &Api, queue: &str) -> Reply<Self> {
        loop {
            let sequence = stats(server, queue).await?.last_sequence;
            let items = list(front, queue).await?;
            if stats(server, queue).await?.last_sequence == sequence {
                return Ok(Self { events: replay(front, queue, sequence).await?, items });
            }
        }
    }

    pub fn events_for(&self, stream: &Stream) -> impl DoubleEndedIterator<Item = &Event> {
        self.events.iter().filter(|event| stream.all_events || event.r#type() == ItemCreated)
    }

    /// The longest time without an event, up to `end`.
    pub fn longest_stall(&self, end: Micros) -> Duration {
        let times = Vec::from_iter(self.events.iter().filter_map(|event| micros(event.time)));
        let gaps = times.windows(2).filter(|pair| pair[0] < end).map(|pair| pair[1] - pair[0]);
        Duration::from_micros(gaps.max().unwrap_or(0).max(0) as u64)
    }
}

pub async fn stats(api: &Api, queue: &str) -> Reply<QueueStats> {
    Ok(api.get_queue_stats(msg!(GetQueueStatsRequest, queue = queue)).await?.stats.unwrap())
}

async fn list(api: &Api, queue: &str) -> Reply<Vec<Item>> {
    let (mut items, mut request) = (Vec::new(), listing!(queue = queue, page_size = 1000));
    loop {
        let page = api.list_items(request.clone()).await?;
        items.extend(page.items);
        if page.next_page_token.is_empty() {
            return Ok(items);
        }
        request.page_token = page.next_page_token;
    }
}

async fn replay(api: &Api, queue: &str, last_sequence: i64) -> Reply<Vec<Event>> {
    let mut stream = api.watch(watch!(queue = queue, all_events = true, from_start = true)).await?;
    let mut events: Vec<Event> = Vec::new();
    while events.last().map_or(0, |event| event.sequence) < last_sequence {
        match patiently("a replay", stream.message()).await? {
            // Such a message after the first means that the server has sent all it has.
            Some(message) if !message.events.is_empty() || events.is_empty() => {
                let events_alone = message.events.into_iter().map(|it| Event { item: None, ..it });
                events.extend(events_alone);
            }
            _ => break,
        }
    }
    events.retain(|event| event.sequence <= last_sequence);
    Ok(events)
}
