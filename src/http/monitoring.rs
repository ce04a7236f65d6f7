//! The paths for probes and for Prometheus.

use axum::{
    http::{HeaderMap, Method, Request, StatusCode, header},
    response::{IntoResponse, Response},
};
use prometheus_client::encoding::prometheus_text;

use super::error;
use crate::{engine::Engine, grpc, monitor::Monitor};

fn is_read<B>(request: &Request<B>) -> bool {
    matches!(*request.method(), Method::GET | Method::HEAD)
}

/// A probe has no key, and may give any Host.
pub fn probe<B>(monitor: &Monitor, request: &Request<B>) -> Option<Response> {
    let answer = match request.uri().path() {
        "/livez" => (StatusCode::OK, "live\n"),
        "/readyz" if monitor.readiness.is_ready() => (StatusCode::OK, "ready\n"),
        "/readyz" => (StatusCode::SERVICE_UNAVAILABLE, "not ready\n"),
        _ => return None,
    };
    is_read(request).then(|| answer.into_response())
}

pub fn is_scrape<B>(request: &Request<B>) -> bool {
    request.uri().path() == "/metrics" && is_read(request)
}

pub async fn metrics(engine: &Engine, monitor: &Monitor, headers: &HeaderMap) -> Response {
    match grpc::caller(engine, headers).await {
        Ok(caller) => {
            let content_type = [(header::CONTENT_TYPE, prometheus_text::CONTENT_TYPE)];
            (content_type, monitor.metrics(&caller).await).into_response()
        }
        Err(status) => error::response(&status),
    }
}
