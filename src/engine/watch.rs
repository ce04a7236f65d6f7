//! One subscriber's stream.

use std::{sync::Arc, time::Duration};

use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use tokio::{sync::watch, time::Instant};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Engine, Shown,
    commands::Subscribe,
    feed::{Feed, Page, Reader},
};
use crate::domain::{Cursor, Error, EventFilter, Queue, QueueRef, Result};

/// After this much silence a subscriber is sent its cursor, which shows that the stream stands.
const SILENCE: Duration = Duration::from_secs(10);

pub struct Subscriber {
    pub queue: QueueRef,
    pub types: EventFilter,
    pub cursor: Option<Cursor>,
    pub subscription: Option<String>,
    pub from_start: bool,
}

/// One message's worth.
pub struct Delivery {
    pub queue: Arc<Queue>,
    /// The page, and how many of its events the subscriber has had.
    page: Option<(Arc<Page>, usize)>,
    pub cursor: Cursor,
}

impl Delivery {
    pub fn events(&self) -> &[Shown] {
        self.page.as_ref().map_or(&[], |(page, had)| &page.events[*had..])
    }
}

struct Stream {
    engine: Arc<Engine>,
    queue: Arc<Queue>,
    _feed: Arc<Feed>,
    reader: Arc<Reader>,
    head: watch::Receiver<i64>,
    cursor: Cursor,
    silent_until: Instant,
    /// Set once it has read to the journal's end.
    caught_up: Option<CaughtUp>,
}

struct CaughtUp {
    /// The latest entry that had been heard of before that read.
    heard: i64,
    moved: bool,
}

impl Engine {
    /// A delivery is read only when it is asked for, so a subscriber that stops reading holds none.
    pub async fn watch(
        self: &Arc<Self>,
        subscriber: Subscriber,
    ) -> Result<BoxStream<'static, Result<Delivery>>> {
        let (queue, cursor) = self.starting_place(&subscriber).await?;
        let feed = self.feeds.follow(queue.key);
        let stream = Stream {
            engine: Arc::clone(self),
            queue: Arc::new(queue),
            reader: feed.reader(subscriber.types),
            head: feed.head.subscribe(),
            _feed: feed,
            cursor,
            silent_until: self.store.clock_offset().instant() + SILENCE,
            caught_up: None,
        };
        let first = stream.delivery(None);
        // A task of its own: the server may stop polling for a subscriber, which must not happen in
        // the middle of a read that others share.
        let rest = stream::try_unfold(stream, async |mut stream| {
            let next = AbortOnDropHandle::new(tokio::spawn(async move {
                let closing = stream.engine.closing.clone();
                let next = closing.run_until_cancelled(stream.next()).await;
                Ok(Some((next.ok_or(Error::ShuttingDown)??, stream)))
            }));
            next.await.map_err(|_| Error::StoreUnavailable)?
        });
        Ok(stream::iter([Ok(first)]).chain(rest).boxed())
    }

    async fn starting_place(&self, subscriber: &Subscriber) -> Result<(Queue, Cursor)> {
        let (snapshot, queue) = self.read(&subscriber.queue).await?;
        let saved = match &subscriber.subscription {
            Some(name) => snapshot.saved_cursor(queue.key, name).await?,
            None => None,
        };
        let start = match subscriber.cursor.or(saved) {
            Some(cursor) => snapshot.check_cursor(&queue, &cursor).await.map(|()| cursor)?,
            None if subscriber.from_start => {
                snapshot.first_cursor(&queue, &snapshot.head(&queue).await?).await?
            }
            None => snapshot.head(&queue).await?.cursor(queue.id),
        };
        drop(snapshot);

        let Some(subscription) = subscriber.subscription.clone().filter(|_| saved.is_none()) else {
            return Ok((queue, start));
        };
        // Another stream may be first to use the name after all.
        let saved =
            self.execute(&QueueRef::Id(queue.id), Subscribe { subscription, start }).await?;
        Ok((queue, subscriber.cursor.unwrap_or(saved.reply)))
    }
}

impl Stream {
    async fn next(&mut self) -> Result<Delivery> {
        let engine = Arc::clone(&self.engine);
        let clock = engine.store.clock_offset();
        loop {
            if let Some(CaughtUp { heard, moved }) = self.caught_up {
                // After a restore, what was heard may be beyond anything that can be read.
                let is_news =
                    |&entry: &i64| entry > self.cursor.scanned && (moved || entry != heard);
                tokio::select! {
                    _ = self.head.wait_for(is_news) => {}
                    () = clock.sleep_until(self.silent_until) => {}
                }
            }

            let heard = *self.head.borrow_and_update();
            let page = self.reader.page_after(&engine, &self.queue, self.cursor).await?;
            let had =
                page.events.partition_point(|shown| shown.event.sequence <= self.cursor.sequence);
            let moved = page.to != self.cursor;
            self.caught_up = page.reaches_head.then_some(CaughtUp { heard, moved });
            self.cursor = page.to;
            if had == page.events.len() {
                if clock.instant() < self.silent_until {
                    continue;
                }
                self.reader.forget_events().await;
            }
            self.silent_until = clock.instant() + SILENCE;
            return Ok(self.delivery(Some((page, had))));
        }
    }

    fn delivery(&self, page: Option<(Arc<Page>, usize)>) -> Delivery {
        Delivery { queue: Arc::clone(&self.queue), page, cursor: self.cursor }
    }
}
