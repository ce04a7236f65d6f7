//! The gRPC services. Each method checks and converts its request, and delegates to the engine.

mod codec;
mod credentials;
mod dequeue_service;
mod item_service;
mod outcomes;
mod page_token;
mod queue_service;
mod replies;
mod selection;
mod status;

use std::sync::Arc;

use tonic::service::Routes;

pub use self::{codec::Codec, credentials::caller, replies::events};
use crate::{
    engine::Engine,
    proto::{
        dequeue_service_server::DequeueServiceServer, item_service_server::ItemServiceServer,
        queue_service_server::QueueServiceServer,
    },
};

pub const MAX_REQUEST_BYTES: usize = 16 << 20;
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

pub fn routes(engine: Arc<Engine>) -> Routes {
    let api = Api { engine };
    Routes::new(QueueServiceServer::new(api.clone()).max_decoding_message_size(MAX_REQUEST_BYTES))
        .add_service(
            ItemServiceServer::new(api.clone()).max_decoding_message_size(MAX_REQUEST_BYTES),
        )
        .add_service(DequeueServiceServer::new(api).max_decoding_message_size(MAX_REQUEST_BYTES))
}
