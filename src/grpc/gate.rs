//! Lets a call through to its service only if its key's role allows the method.

use std::{
    convert::Infallible,
    sync::Arc,
    task::{Context, Poll},
};

use axum::http::{HeaderMap, Request, Response};
use futures_util::{future::BoxFuture, stream};
use http_body::{Body as _, Frame};
use http_body_util::{BodyExt, StreamBody};
use tonic::{Status, body::Body, server::NamedService};
use tower::ServiceExt;
use tower_service::Service;

use super::credentials;
use crate::{
    domain::{Caller, Permission},
    engine::Engine,
};

/// What each method needs. One that is not here is refused to everyone.
fn permission_for(path: &str) -> Option<Permission> {
    let (service, method) = path.strip_prefix('/')?.split_once('/')?;
    Some(match service {
        "workqueue.v1.DequeueService" => match method {
            "Dequeue" | "Settle" | "ExtendLease" | "Complete" | "Fail" | "Requeue" | "Release" => {
                Permission::Work
            }
            _ => return None,
        },
        "workqueue.v1.ItemService" => match method {
            "CreateItem" | "CreateItems" => Permission::CreateItems,
            "GetItem" | "ListItems" | "ListItemEvents" | "GetBatch" | "ListBatches" | "Watch"
            | "SaveCursor" => Permission::Read,
            "UpdateItem" | "HoldItems" | "ResumeItems" | "RetryItems" | "CompleteItems"
            | "CancelItems" | "ReviewItems" => Permission::ChangeItems,
            "DeleteItems" => Permission::DeleteItems,
            _ => return None,
        },
        "workqueue.v1.QueueService" => match method {
            "GetQueue" | "ListQueues" | "GetQueueStats" => Permission::Read,
            // The method itself asks for more if its mask names anything but the pauses.
            "UpdateQueue" => Permission::PauseQueues,
            "CreateQueue" | "DeleteQueue" => Permission::ManageQueues,
            _ => return None,
        },
        "grpc.reflection.v1.ServerReflection" | "grpc.reflection.v1alpha.ServerReflection" => {
            Permission::Read
        }
        _ => return None,
    })
}

fn is_stream(path: &str) -> bool {
    path.ends_with("/Watch") || path.ends_with("/ServerReflectionInfo")
}

/// Needs only the head of a request, so that a stranger's body is never read.
pub async fn admit(engine: &Engine, path: &str, headers: &HeaderMap) -> Result<Caller, Status> {
    let caller = credentials::caller(engine, headers).await?;
    let permission = permission_for(path);
    caller.require(permission.ok_or_else(|| Status::unimplemented("no method has this path"))?)?;
    Ok(caller)
}

/// A service whose requests reach it with a [`Caller`] among their extensions, or not at all.
#[derive(Clone)]
pub struct Gated<S> {
    engine: Arc<Engine>,
    service: S,
}

impl<S> Gated<S> {
    pub fn new(engine: &Arc<Engine>, service: S) -> Self {
        Self { engine: Arc::clone(engine), service }
    }
}

impl<S: NamedService> NamedService for Gated<S> {
    const NAME: &'static str = S::NAME;
}

impl<S> Service<Request<Body>> for Gated<S>
where
    S: Service<Request<Body>, Response = Response<Body>, Error = Infallible, Future: Send>,
    S: Clone + Send + 'static,
{
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response<Body>, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, mut request: Request<Body>) -> Self::Future {
        let Self { engine, service } = self.clone();
        Box::pin(async move {
            let caller = match admit(&engine, request.uri().path(), request.headers()).await {
                Ok(caller) => caller,
                Err(status) => return Ok(status.into_http()),
            };
            let listener = is_stream(request.uri().path()).then(|| caller.clone());
            request.extensions_mut().insert(caller);
            let response = service.oneshot(request).await?;
            Ok(match listener.filter(|_| !response.body().is_end_stream()) {
                Some(caller) => response.map(|body| while_welcome(engine, caller, body)),
                None => response,
            })
        })
    }
}

/// Ends a stream once its key is revoked. tonic never splits a message between frames.
fn while_welcome(engine: Arc<Engine>, caller: Caller, body: Body) -> Body {
    let frames = stream::unfold(Some((engine, caller, body)), async |state| {
        let (engine, caller, mut body) = state?;
        let keyring = engine.keyring();
        let refusal = match keyring.while_welcome(&caller, body.frame()).await {
            Ok(Some(Ok(frame))) if frame.is_data() => match keyring.confirm(&caller).await {
                Ok(()) => return Some((Ok(frame), Some((engine, caller, body)))),
                Err(refusal) => refusal,
            },
            Ok(last) => return Some((last?, None)),
            Err(refusal) => refusal,
        };
        let mut trailers = HeaderMap::new();
        let ending = Status::from(refusal).add_header(&mut trailers);
        Some((ending.map(|()| Frame::trailers(trailers)), None))
    });
    Body::new(StreamBody::new(frames))
}
