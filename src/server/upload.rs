//! A request's body on its way in, held to a size, a time, and the memory that is left.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use axum::{
    body::{Body, Bytes},
    http::{header, request::Parts},
};
use futures_util::stream;
use http_body::{Body as HttpBody, Frame, SizeHint};
use hyper::body::Incoming;
use tokio::time::{Sleep, sleep};
use tonic::Status;

use crate::{
    domain::{Error, Result},
    engine::Share,
    grpc::{MAX_REQUEST_BYTES, PREFIX_BYTES},
};

pub struct Upload {
    body: Incoming,
    /// Bytes are charged as they come, so that a request that stalls holds no more than it sent.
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

pub fn failing(refusal: Status) -> Body {
    Body::from_stream(stream::iter([Err::<Bytes, _>(refusal)]))
}

impl Upload {
    pub fn new(head: &Parts, body: Incoming, share: Arc<Share>, time: Duration) -> Self {
        let content_type = head.headers.get(header::CONTENT_TYPE);
        Self {
            body,
            share,
            is_call: is_call(head),
            is_grpc: content_type.is_some_and(|it| it.as_bytes().starts_with(b"application/grpc")),
            prefix: [0; PREFIX_BYTES],
            received: 0,
            time,
            timer: None,
        }
    }

    /// Refuses by what gRPC's prefix or Content-Length says is to come, without waiting for it.
    fn check_ahead(&self) -> Result<()> {
        let [_, length @ ..] = self.prefix;
        let (size, to_come) = if self.is_grpc {
            let size = u32::from_be_bytes(length) as usize;
            (size, size.saturating_sub(self.received))
        } else {
            let to_come = self.body.size_hint().lower().min(u32::MAX.into()) as usize;
            (self.received + to_come, to_come)
        };
        if self.is_call && size > MAX_REQUEST_BYTES {
            let problem = "may be at most 16 MiB; send fewer items in each call";
            return Err(Error::invalid("request", problem));
        }
        if self.is_call && to_come > 0 { self.share.check(to_come) } else { Ok(()) }
    }

    fn count(&mut self, data: &[u8]) -> Result<()> {
        let unfilled = self.prefix.iter_mut().skip(self.received);
        unfilled.zip(data).for_each(|(place, byte)| *place = *byte);
        self.received += data.len();
        self.share.grow(data.len())?;
        self.check_ahead()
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
            self.check_ahead()?;
        }
        let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(context) else {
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
            self.count(data)?;
        }
        Poll::Ready(frame.map(Ok))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
