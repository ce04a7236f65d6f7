//! A reply on its way out, counted until its client has taken it.

use std::{
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
    time::Duration,
};

use axum::body::{Body, Bytes};
use futures_util::future::BoxFuture;
use http_body::{Body as HttpBody, Frame, SizeHint};
use hyper::body::Buf;
use tokio::time::sleep;

use crate::engine::{Share, Unsent};

/// A client has stopped reading if it takes less than this much in this long.
const LEAST_PROGRESS: (usize, Duration) = (64 << 10, Duration::from_secs(2));
/// tonic's buffer for any reply, however short.
const LEAST_CHUNK_BYTES: usize = 8 << 10;

/// The replies of one connection.
pub struct Outflow {
    all: Arc<Unsent>,
    waiting: AtomicUsize,
    taken: AtomicUsize,
}

impl Outflow {
    pub fn new(all: Arc<Unsent>) -> Arc<Self> {
        Arc::new(Self { all, waiting: 0.into(), taken: 0.into() })
    }

    /// The server is behind with reading the connection, where the client may have asked for more.
    pub fn excuse(&self) {
        self.taken.fetch_add(LEAST_PROGRESS.0, Relaxed);
    }

    /// Returns when memory is short and this client is keeping some of it. While there is plenty,
    /// a client may pause for as long as it likes.
    pub async fn until_hoarding(&self) {
        let (least, period) = LEAST_PROGRESS;
        loop {
            self.all.until_high().await;
            let waiting = self.waiting.load(Relaxed);
            self.taken.store(0, Relaxed);
            sleep(period).await;
            let is_stuck = self.taken.load(Relaxed) < waiting.min(least);
            if is_stuck && self.waiting.load(Relaxed) > 0 && self.all.is_high() {
                return;
            }
        }
    }
}

pub struct Reply {
    body: Body,
    outflow: Arc<Outflow>,
    _seat: Option<Share>,
    /// A stream makes its next message only when it is asked to, so it can wait for room.
    is_stream: bool,
    room: Option<BoxFuture<'static, ()>>,
}

impl Reply {
    pub fn new(body: Body, outflow: Arc<Outflow>, seat: Option<Share>, is_stream: bool) -> Self {
        Self { body, outflow, _seat: seat, is_stream, room: None }
    }
}

impl HttpBody for Reply {
    type Data = Chunk;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Chunk>, axum::Error>>> {
        let Self { body, outflow, is_stream, room, .. } = &mut *self;
        if *is_stream && !outflow.all.has_room() {
            let wait = room.get_or_insert_with(|| {
                let all = Arc::clone(&outflow.all);
                Box::pin(async move { all.until_room().await })
            });
            ready!(wait.as_mut().poll(context));
        }
        *room = None;
        let count = |bytes| Chunk::new(bytes, Arc::clone(outflow));
        Pin::new(body).poll_frame(context).map_ok(|frame| frame.map_data(count))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// hyper advances it as it writes, and drops it when it is written or its stream is gone.
pub struct Chunk {
    bytes: Bytes,
    charged: usize,
    outflow: Arc<Outflow>,
}

impl Chunk {
    fn new(bytes: Bytes, outflow: Arc<Outflow>) -> Self {
        let charged = bytes.len().max(LEAST_CHUNK_BYTES);
        outflow.all.add(charged);
        outflow.waiting.fetch_add(bytes.len(), Relaxed);
        Self { bytes, charged, outflow }
    }
}

impl Buf for Chunk {
    fn remaining(&self) -> usize {
        self.bytes.len()
    }

    fn chunk(&self) -> &[u8] {
        &self.bytes
    }

    fn advance(&mut self, count: usize) {
        self.bytes.advance(count);
        self.outflow.waiting.fetch_sub(count, Relaxed);
        self.outflow.taken.fetch_add(count, Relaxed);
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        self.outflow.waiting.fetch_sub(self.bytes.len(), Relaxed);
        self.outflow.all.remove(self.charged);
    }
}
