//! The API as the command line and the file formats call it.

use std::{
    task::{Context, Poll},
    time::Duration,
};

use axum::http::{self, HeaderValue, header::AUTHORIZATION};
use futures_util::{
    TryFutureExt,
    future::{BoxFuture, Either},
};
use tokio::time::{Instant, sleep};
use tonic::{
    Code, Response, Status,
    body::Body,
    service::Routes,
    transport::{self, Channel, channel::ResponseFuture},
};
use tonic_types::StatusExt;
use tower_service::Service;

use crate::{
    domain::Error,
    proto::{
        dequeue_service_client::DequeueServiceClient, item_service_client::ItemServiceClient,
        queue_service_client::QueueServiceClient,
    },
};

pub const PRIORITIES: [(&str, i32); 3] = [("High", 100), ("Normal", 200), ("Low", 300)];

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// Clones share one connection, which is made again whenever it is lost.
#[derive(Clone)]
pub struct Client {
    way: Way,
    authorization: Option<HeaderValue>,
}

#[derive(Clone)]
enum Way {
    Network(Channel),
    InProcess(Routes),
}

impl Client {
    pub fn new(channel: Channel) -> Self {
        Self { way: Way::Network(channel), authorization: None }
    }

    /// Calls a server's own routes, which check its key as they do anyone's.
    pub fn in_process(routes: impl Into<Routes>) -> Self {
        Self { way: Way::InProcess(routes.into()), authorization: None }
    }

    /// Sends this API key with every call. Space around it is dropped, and an empty one is none.
    pub fn with_key(self, key: &str) -> Result<Self, Status> {
        let key = key.trim();
        let mut value = HeaderValue::try_from(format!("Bearer {key}"))
            .map_err(|_| Error::InvalidKey("the API key has a line break or control character"))?;
        value.set_sensitive(true);
        Ok(Self { authorization: (!key.is_empty()).then_some(value), ..self })
    }

    pub fn queues(&self) -> QueueServiceClient<Self> {
        QueueServiceClient::new(self.clone())
    }

    pub fn items(&self) -> ItemServiceClient<Self> {
        ItemServiceClient::new(self.clone())
    }

    pub fn leases(&self) -> DequeueServiceClient<Self> {
        DequeueServiceClient::new(self.clone())
    }
}

impl Service<http::Request<Body>> for Client {
    type Response = http::Response<Body>;
    type Error = transport::Error;
    type Future = Either<ResponseFuture, BoxFuture<'static, Result<Self::Response, Self::Error>>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        match &mut self.way {
            Way::Network(channel) => channel.poll_ready(context),
            Way::InProcess(_) => Poll::Ready(Ok(())),
        }
    }

    fn call(&mut self, mut request: http::Request<Body>) -> Self::Future {
        if let Some(value) = &self.authorization {
            request.headers_mut().insert(AUTHORIZATION, value.clone());
        }
        match &mut self.way {
            Way::Network(channel) => Either::Left(channel.call(request)),
            Way::InProcess(routes) => {
                Either::Right(Box::pin(routes.call(request).map_err(|never| match never {})))
            }
        }
    }
}

pub fn named_priority(text: &str) -> Option<i32> {
    PRIORITIES.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)).map(|(_, number)| *number)
}

/// Such as "LEASE_LOST". A failure of the connection has none.
pub fn reason(status: &Status) -> Option<String> {
    status.get_details_error_info().map(|info| info.reason)
}

/// Whether the same call may succeed later: the server is away, restarting or overloaded.
pub fn is_passing(status: &Status) -> bool {
    match reason(status).as_deref() {
        Some(reason) => matches!(reason, "OVERLOADED" | "STORE_UNAVAILABLE" | "SHUTTING_DOWN"),
        // A connection that breaks during a call shows as any of several codes, with a cause.
        None => {
            std::error::Error::source(status).is_some()
                || matches!(
                    status.code(),
                    Code::Unavailable | Code::Cancelled | Code::DeadlineExceeded
                )
        }
    }
}

/// Repeats a call that is safe to repeat while it fails in passing, for up to `patience`.
pub async fn persist<T, F>(patience: Duration, mut call: impl FnMut() -> F) -> Result<T, Status>
where
    F: Future<Output = Result<Response<T>, Status>>,
{
    let (began, mut pause) = (Instant::now(), FIRST_PAUSE);
    loop {
        match call().await {
            Err(status) if is_passing(&status) && began.elapsed() < patience => {
                // At random, so that many clients do not all return together.
                sleep(pause.mul_f64(rand::random_range(0.5..1.0))).await;
                pause = (pause * 2).min(LONGEST_PAUSE);
            }
            result => return result.map(Response::into_inner),
        }
    }
}
