//! Which calls are let in. Each kind has room of its own, so that a flood of one spares the others.

use std::sync::Arc;

use axum::{
    body::{Body, Bytes},
    http::{Method, Request},
    response::Response,
};
use futures_util::{StreamExt, stream};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::{sync::oneshot, time::timeout};
use tonic::Status;

use super::{
    Limits,
    reply::{Outflow, Reply},
    upload::{self, Upload},
};
use crate::{
    engine::{Line, Place, Room, Unsent},
    grpc, http,
};

const REQUEST_BYTES: usize = 48 << 20;
const WORKERS_REQUEST_BYTES: usize = 48 << 20;
/// Each may be building a reply of 4 MiB. The store has no more connections than this.
const READS_AT_ONCE: u32 = 8;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Health and metrics.
    Probe,
    /// Heartbeats too.
    Outcome,
    Dequeue,
    Watch,
    Read,
    Write,
}

impl Kind {
    fn of<B>(request: &Request<B>) -> Self {
        let path = request.uri().path();
        match path.strip_prefix("/workqueue.v1.").and_then(|name| name.split_once('/')) {
            Some((_, "Dequeue")) => Self::Dequeue,
            Some(("DequeueService", _)) => Self::Outcome,
            // So that a queue can be paused while it is flooded.
            Some((_, "UpdateQueue")) => Self::Outcome,
            Some((_, "Watch")) => Self::Watch,
            Some((_, name)) if name.starts_with("Get") || name.starts_with("List") => Self::Read,
            Some(_) => Self::Write,
            None if path.starts_with("/grpc.health.") => Self::Probe,
            None if matches!(path, "/livez" | "/readyz" | "/metrics") => Self::Probe,
            None if request.method() == Method::GET => Self::Read,
            None => Self::Write,
        }
    }
}

pub struct Admission {
    pub(super) limits: Limits,
    pub(super) connections: Room,
    pub(super) unsent: Arc<Unsent>,
    /// In the order of [`Kind`].
    calls: [Room; 6],
    requests: Room,
    workers_requests: Room,
    reads: Line,
}

/// What a replica is carrying at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Traffic {
    pub connections: usize,
    /// All that are in progress, with the watchers and the dequeues.
    pub calls: usize,
    pub watchers: usize,
    pub dequeues: usize,
    pub request_bytes: usize,
    pub unsent_bytes: usize,
}

impl Admission {
    pub fn new(limits: Limits, unsent: Arc<Unsent>) -> Arc<Self> {
        let Limits { connections, watchers, dequeues, calls, .. } = limits;
        Arc::new(Self {
            limits,
            connections: Room::new(connections),
            unsent,
            // A client may watch health on each of its connections.
            calls: [connections + calls, dequeues, dequeues, watchers, calls, calls].map(Room::new),
            requests: Room::new(REQUEST_BYTES),
            workers_requests: Room::new(WORKERS_REQUEST_BYTES),
            reads: Line::new(READS_AT_ONCE),
        })
    }

    pub fn traffic(&self) -> Traffic {
        Traffic {
            connections: self.connections.used(),
            calls: self.calls.iter().map(Room::used).sum(),
            watchers: self.calls[Kind::Watch as usize].used(),
            dequeues: self.calls[Kind::Dequeue as usize].used(),
            request_bytes: self.requests.used() + self.workers_requests.used(),
            unsent_bytes: self.unsent.bytes(),
        }
    }

    /// Has `serve` answer a request, within the limits and the caller's deadline.
    pub(super) async fn answer<F: Future<Output = Response>>(
        self: &Arc<Self>,
        request: Request<Incoming>,
        outflow: Arc<Outflow>,
        serve: impl FnOnce(Request<Body>) -> F,
    ) -> Response<Reply> {
        let kind = Kind::of(&request);
        let deadline = grpc::timeout(request.headers());
        let seat = self.calls[kind as usize].take(1);
        let bytes = Arc::new(match kind {
            Kind::Probe | Kind::Outcome | Kind::Dequeue => self.workers_requests.empty_share(),
            Kind::Watch | Kind::Read | Kind::Write => self.requests.empty_share(),
        });

        let answer = async {
            let (head, body) = request.into_parts();
            let mut upload = Upload::new(&head, body, Arc::clone(&bytes), self.limits.upload);
            let (mut _turn, mut _later_turn) = (None, None);
            let body = match (&seat, kind, upload::is_call(&head)) {
                // A call meets its refusal as it reads its request. So its key is checked first,
                // each protocol words the refusal its own way, and it is counted like any error.
                (Err(_), _, true) => {
                    upload.refuse();
                    Body::new(upload)
                }
                (Err(refusal), _, false) => return http::refusal(&refusal.clone().into()),
                (Ok(_), Kind::Read, true) => {
                    let (keep, kept) = oneshot::channel();
                    _later_turn = Some(kept);
                    self.ending_in_turn(upload, keep)
                }
                (Ok(_), Kind::Read, false) => {
                    match self.turn_to_read().await {
                        Ok(turn) => _turn = Some(turn),
                        Err(refusal) => return http::refusal(&refusal),
                    }
                    Body::new(upload)
                }
                (Ok(_), ..) => Body::new(upload),
            };
            serve(Request::from_parts(head, body)).await
        };
        let response = match deadline {
            None => answer.await,
            Some(deadline) => timeout(deadline, answer).await.unwrap_or_else(|_| {
                Status::deadline_exceeded("the call's deadline has passed").into_http()
            }),
        };
        response.map(|body| Reply::new(body, outflow, seat.ok(), kind == Kind::Watch))
    }

    async fn turn_to_read(&self) -> Result<Place, Status> {
        let turn = self.reads.enter(1).await?;
        self.unsent.check_room()?;
        Ok(turn)
    }

    /// A body that ends only when it is its call's turn, so that a slow client cannot sit on one.
    fn ending_in_turn(self: &Arc<Self>, upload: Upload, keep: oneshot::Sender<Place>) -> Body {
        let admission = Arc::clone(self);
        let end = stream::once(async move {
            // A call that has gone gives its turn straight back.
            let _ = keep.send(admission.turn_to_read().await?);
            Ok(Bytes::new())
        });
        Body::from_stream(upload.into_data_stream().chain(end))
    }
}
