//! The gRPC services. Each method checks and converts its request, and delegates to the engine.

mod codec;
mod credentials;
mod deadline;
mod dequeue_service;
#[cfg(test)]
mod fuzz;
mod gate;
mod item_service;
mod outcomes;
mod page_token;
mod queue_service;
mod replies;
mod selection;
mod status;
mod watch_route;

use std::sync::Arc;

use axum::extract::Request;
use tonic::{body::Body, service::Routes};
use tower::{ServiceExt, service_fn};

pub use self::{
    codec::Codec,
    credentials::caller,
    deadline::timeout,
    gate::{Gated, admit},
    replies::events,
};
use crate::{
    domain::{Caller, QueueRef, Result},
    engine::Engine,
    proto::{
        dequeue_service_server::DequeueServiceServer, item_service_server::ItemServiceServer,
        queue_service_server::QueueServiceServer,
    },
};

pub const MAX_REQUEST_BYTES: usize = 16 << 20;
/// Before each message: a byte of flags, and its length in four.
pub const PREFIX_BYTES: usize = 5;
const DEFAULT_PAGE_SIZE: usize = 100;

pub const SERVICE_NAMES: [&str; 3] = [
    crate::proto::queue_service_server::SERVICE_NAME,
    crate::proto::item_service_server::SERVICE_NAME,
    crate::proto::dequeue_service_server::SERVICE_NAME,
];

type Reply<T> = Result<tonic::Response<T>, tonic::Status>;

/// Implements all three services.
#[derive(Clone)]
struct Api {
    engine: Arc<Engine>,
}

impl Api {
    /// The key is checked again, since a body may arrive long after its headers.
    async fn open<T>(&self, request: tonic::Request<T>) -> Result<(Caller, T)> {
        let (_, mut extensions, message) = request.into_parts();
        let caller = extensions.remove().expect("every service is gated");
        self.engine.keyring().confirm(&caller).await?;
        Ok((caller, message))
    }

    /// The queue that a field names, if it is within the caller's bounds.
    async fn queue(&self, caller: &Caller, field: &str, text: &str) -> Result<QueueRef> {
        let queue = QueueRef::parse(field, text)?;
        self.engine.check_bounds(caller, &queue).await?;
        Ok(queue)
    }
}

pub fn routes(engine: Arc<Engine>) -> Routes {
    let api = Api { engine: Arc::clone(&engine) };
    let queues = QueueServiceServer::new(api.clone()).max_decoding_message_size(MAX_REQUEST_BYTES);
    let items = ItemServiceServer::new(api.clone()).max_decoding_message_size(MAX_REQUEST_BYTES);
    let watched = api.clone();
    let watch = service_fn(move |request| watch_route::serve(watched.clone(), request));
    let watch = Gated::new(&engine, watch).map_request(|request: Request| request.map(Body::new));
    let leases = DequeueServiceServer::new(api).max_decoding_message_size(MAX_REQUEST_BYTES);
    Routes::new(Gated::new(&engine, queues))
        .add_service(Gated::new(&engine, items))
        .add_service(Gated::new(&engine, leases))
        .into_axum_router()
        .route_service(watch_route::PATH, watch)
        .into()
}
