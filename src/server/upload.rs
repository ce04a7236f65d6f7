//! A request's body on its way in, held to a size, a time, and the memory that is left.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use axum::{
    body::Bytes,
    http::{header, request::Parts},
};
use http_body::{Body as HttpBody, Frame, SizeHint};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use tokio::time::{Sleep, sleep, timeout};
use tonic::Status;

use crate::{
    domain::{Error, Result},
    engine::Share,
    grpc::{MAX_REQUEST_BYTES, PREFIX_BYTES},
};

/// How much of a refused request is still let in and thrown away, and for how long.
const DISCARDED: (usize, Duration) = (2 << 20, Duration::from_secs(10));

pub struct Upload {
    /// `None` once it is refused as overloaded.
    body: Option<Incoming>,
    share: Arc<Share>,
    is_call: bool,
    is_grpc: bool,
    prefix: [u8; PREFIX_BYTES],
    received: usize,
    time: Duration,
    /// Most requests arrive whole, and need no timer.
    timer: Option<Pin<Box<Sleep>>>,
}

/// Whether it is for a gRPC service, in either protocol, rather than for a page.
pub fn is_call(head: &Parts) -> bool {
    ["/workqueue.v1.", "/grpc."].iter().any(|start| head.uri.path().starts_with(start))
}

impl Upload {
    pub fn new(head: &Parts, body: Incoming, share: Arc<Share>, time: Duration) -> Self {
        let content_type = head.headers.get(header::CONTENT_TYPE);
        Self {
            body: Some(body),
            share,
            is_call: is_call(head),
            is_grpc: content_type.is_some_and(|it| it.as_bytes().starts_with(b"application/grpc")),
            prefix: [0; PREFIX_BYTES],
            received: 0,
            time,
            timer: None,
        }
    }

    /// Makes it fail with OVERLOADED.
    pub fn refuse(&mut self) {
        let Some(body) = self.body.take().filter(|body| !body.is_end_stream()) else { return };
        // Dropping it now would reset its stream, and the client might see that and not the refusal.
        let (bytes, time) = DISCARDED;
        let mut rest = Limited::new(body, bytes);
        tokio::spawn(timeout(time, async move { while let Some(Ok(_)) = rest.frame().await {} }));
    }

    /// Takes room for all that gRPC's prefix or Content-Length says is to come. tonic allocates
    /// that at once, and a call that is refused half-way has been read in vain.
    fn take_room(&mut self) -> Result<()> {
        let [_, length @ ..] = self.prefix;
        let size = if self.is_grpc {
            u32::from_be_bytes(length) as usize
        } else {
            self.received + self.size_hint().lower().min(u32::MAX.into()) as usize
        };
        if self.is_call && size > MAX_REQUEST_BYTES {
            let problem = "may be at most 16 MiB; send fewer items in each call";
            return Err(Error::invalid("request", problem));
        }
        self.share.grow_to(if self.is_call { size.max(self.received) } else { self.received })
    }

    fn count(&mut self, data: &[u8]) -> Result<()> {
        let unfilled = self.prefix.iter_mut().skip(self.received);
        unfilled.zip(data).for_each(|(place, byte)| *place = *byte);
        self.received += data.len();
        self.take_room()
    }

    fn heed(&mut self, verdict: Result<()>) -> Result<()> {
        if matches!(verdict, Err(Error::Overloaded)) {
            self.refuse();
        }
        verdict
    }
}

impl HttpBody for Upload {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        if self.received == 0 {
            let verdict = self.take_room();
            self.heed(verdict)?;
        }
        let body = self.body.as_mut().ok_or(Error::Overloaded)?;
        let Poll::Ready(frame) = Pin::new(body).poll_frame(context) else {
            let time = self.time;
            ready!(self.timer.get_or_insert_with(|| Box::pin(sleep(time))).as_mut().poll(context));
            let late = format!("the request did not arrive whole within {time:?}");
            return Poll::Ready(Some(Err(Status::deadline_exceeded(late))));
        };
        let frame = frame.transpose().map_err(|error| match self.is_grpc {
            true => Status::from_error(error.into()),
            false => Error::invalid("body", format!("could not be read: {error}")).into(),
        })?;
        if let Some(data) = frame.as_ref().and_then(Frame::data_ref) {
            let verdict = self.count(data);
            self.heed(verdict)?;
        }
        Poll::Ready(frame.map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        self.body.as_ref().is_some_and(Incoming::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        self.body.as_ref().map(Incoming::size_hint).unwrap_or_default()
    }
}
