//! An OpenTelemetry collector on loopback, which keeps what it is sent.

use std::sync::{Arc, Mutex};

use axum::{Router, body::Bytes, http::HeaderMap, routing::post};
use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest,
    common::v1::{KeyValue, any_value::Value},
    trace::v1::Span,
};
use prost::Message;
use tokio::process::Command;
use tonic::transport::{Server, server::TcpIncoming};

use crate::support::*;

const PATH: &str = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";

type Exports = Arc<Mutex<Vec<(HeaderMap, Bytes)>>>;

pub struct Collector {
    pub port: Port,
    exports: Exports,
}

impl Collector {
    pub fn down() -> Self {
        Self { port: Port::reserve(), exports: Exports::default() }
    }

    pub fn start() -> Self {
        let collector = Self::down();
        collector.open();
        collector
    }

    pub fn open(&self) {
        let exports = Arc::clone(&self.exports);
        let export = async move |headers: HeaderMap, body: Bytes| {
            exports.lock().unwrap().push((headers, body.slice(5..)));
            let ok = HeaderMap::from_iter([("grpc-status".parse().unwrap(), 0.into())]);
            let empty_message = http_body_util::Full::new(Bytes::from_static(&[0; 5]));
            let reply =
                http_body_util::BodyExt::with_trailers(empty_message, async { Some(Ok(ok)) });
            ([("content-type", "application/grpc")], axum::body::Body::new(reply))
        };
        let routes = Router::new().route(PATH, post(export));
        let incoming = TcpIncoming::from(self.port.listen());
        tokio::spawn(Server::builder().serve_with_incoming(routes, incoming));
    }

    /// A server that sends its spans here, with little delay.
    pub fn serve(&self, database: &str) -> Command {
        let mut command = serve(database);
        command.env("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", self.port.address));
        command.env("OTEL_BSP_SCHEDULE_DELAY", "10");
        command
    }

    pub fn exports(&self) -> Vec<(HeaderMap, Bytes)> {
        self.exports.lock().unwrap().clone()
    }

    /// Each with the name of its service.
    pub fn spans(&self) -> Vec<(String, Span)> {
        let mut spans = Vec::new();
        for (_, body) in self.exports() {
            for group in ExportTraceServiceRequest::decode(body).unwrap().resource_spans {
                let service = attribute(&group.resource.unwrap().attributes, "service.name");
                let of_group = group.scope_spans.into_iter().flat_map(|scope| scope.spans);
                spans.extend(of_group.map(|span| (service.clone(), span)));
            }
        }
        spans
    }

    /// Waits for the first span of this method.
    pub async fn span(&self, method: &str) -> (String, Span) {
        let find = || self.spans().into_iter().find(|(_, span)| span.name.ends_with(method));
        eventually(method, async || find().is_some()).await;
        find().unwrap()
    }
}

/// Empty if there is none.
pub fn attribute(attributes: &[KeyValue], key: &str) -> String {
    let found = attributes.iter().find(|attribute| attribute.key == key);
    match found.and_then(|attribute| attribute.value.clone()?.value) {
        Some(Value::StringValue(text)) => text,
        Some(Value::IntValue(number)) => number.to_string(),
        None => String::new(),
        other => panic!("{key} is {other:?}"),
    }
}
