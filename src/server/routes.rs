//! All that the port serves: the API, health and reflection.

use std::sync::Arc;

use tonic::service::Routes;
use tonic_health::server::HealthReporter;

use crate::{
    engine::Engine,
    grpc::{self, Gated},
    proto,
};

pub fn all(engine: Arc<Engine>) -> anyhow::Result<(Routes, HealthReporter)> {
    let (reporter, health) = tonic_health::server::health_reporter();
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
            // grpcurl needs these to print an error's details.
            .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
    };
    let routes = grpc::routes(Arc::clone(&engine))
        .add_service(health)
        .add_service(Gated::new(&engine, reflection().build_v1()?))
        .add_service(Gated::new(&engine, reflection().build_v1alpha()?));
    Ok((routes, reporter))
}
