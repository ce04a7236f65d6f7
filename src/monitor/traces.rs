//! OpenTelemetry traces: one span for each call, sent over OTLP.
//!
//! Spans are made here and not from the log, so they hold only the attributes that are named.

use std::{
    env,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use anyhow::{anyhow, ensure};
use axum::http::{HeaderMap, header};
use opentelemetry::{
    Context, KeyValue,
    propagation::{Extractor, TextMapPropagator},
    trace::{SpanKind, Status, TraceContextExt, Tracer, TracerProvider},
};
use opentelemetry_otlp::WithTonicConfig;
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    propagation::TraceContextPropagator,
    trace::{SdkTracer, SdkTracerProvider, SpanData, SpanExporter},
};
use tokio::task::spawn_blocking;
use tonic::{Code, transport::ClientTlsConfig};
use tracing::{info, warn};

const NAME: &str = env!("CARGO_PKG_NAME");
/// How long the last spans get at shutdown.
const FLUSH_TIME: Duration = Duration::from_secs(1);

pub struct Traces(SdkTracerProvider);

impl Traces {
    /// `None` unless an endpoint is set. Left to itself, the library would assume one.
    pub fn from_environment() -> anyhow::Result<Option<Self>> {
        let is = |name, value| variable(name).is_some_and(|it| it.eq_ignore_ascii_case(value));
        let is_off = is("OTEL_SDK_DISABLED", "true") || is("OTEL_TRACES_EXPORTER", "none");
        let Some(endpoint) = exporter_setting("ENDPOINT").filter(|_| !is_off) else {
            return Ok(None);
        };
        ensure!(
            exporter_setting("PROTOCOL").is_none_or(|it| it.eq_ignore_ascii_case("grpc")),
            "traces go over gRPC only; set OTEL_EXPORTER_OTLP_PROTOCOL to grpc, and the endpoint \
             to the collector's gRPC port, which is usually 4317"
        );
        let mut exporter = opentelemetry_otlp::SpanExporter::builder().with_tonic();
        if !endpoint.starts_with("http://") {
            exporter = exporter.with_tls_config(ClientTlsConfig::new().with_native_roots());
        }
        let exporter = exporter.build().map_err(|error| {
            // It may hold a password.
            anyhow!("cannot set traces up: {}", error.to_string().replace(&endpoint, "..."))
        })?;
        let provider = SdkTracerProvider::builder()
            .with_resource(resource())
            .with_batch_exporter(Reporting { exporter, is_failing: AtomicBool::new(false) });
        Ok(Some(Self(provider.build())))
    }

    pub fn tracer(&self) -> SdkTracer {
        self.0.tracer(NAME)
    }

    pub async fn flush(self) {
        // It blocks, and the sending needs the runtime.
        let _ = spawn_blocking(move || self.0.shutdown_with_timeout(FLUSH_TIME)).await;
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
}

fn exporter_setting(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

fn resource() -> Resource {
    let version = KeyValue::new("service.version", env!("CARGO_PKG_VERSION"));
    let resource = Resource::builder().with_attribute(version);
    let name = Resource::builder().build().get(&"service.name".into());
    match name.filter(|name| !name.as_str().starts_with("unknown_service")) {
        Some(_) => resource.build(),
        None => resource.with_service_name(NAME).build(),
    }
}

/// Logs when sending begins to fail, and when it works again.
#[derive(Debug)]
struct Reporting {
    exporter: opentelemetry_otlp::SpanExporter,
    is_failing: AtomicBool,
}

impl SpanExporter for Reporting {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let result = self.exporter.export(batch).await;
        match (&result, self.is_failing.swap(result.is_err(), Relaxed)) {
            (Err(error), false) => warn!("cannot send traces, and drops them meanwhile: {error}"),
            (Ok(()), true) => info!("traces are being sent again"),
            _ => {}
        }
        result
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.exporter.set_resource(resource);
    }
}

struct Headers<'a>(&'a HeaderMap);

impl Extractor for Headers<'_> {
    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.to_str().ok()
    }

    fn keys(&self) -> Vec<&str> {
        self.0.keys().map(|name| name.as_str()).collect()
    }
}

/// A child of the span in `traceparent`, if there is one.
pub fn begin_span(
    tracer: &SdkTracer,
    service: &'static str,
    method: &str,
    headers: &HeaderMap,
) -> Context {
    let headers = Headers(headers);
    let parent = TraceContextPropagator::new().extract_with_context(&Context::new(), &headers);
    let content_type = headers.get(header::CONTENT_TYPE.as_str()).unwrap_or_default();
    let system = if content_type.starts_with("application/grpc") { "grpc" } else { "connect_rpc" };
    let span = tracer
        .span_builder(format!("{service}/{method}"))
        .with_kind(SpanKind::Server)
        .with_attributes([
            KeyValue::new("rpc.system", system),
            KeyValue::new("rpc.service", service),
            KeyValue::new("rpc.method", method.to_owned()),
        ]);
    parent.with_span(span.start_with_context(tracer, &parent))
}

pub fn end_span(context: &Context, code: Code, reason: &str) {
    use Code::{DataLoss, Internal, ResourceExhausted, Unavailable, Unknown};

    let span = context.span();
    span.set_attribute(KeyValue::new("rpc.grpc.status_code", code as i64));
    if !reason.is_empty() {
        span.set_attribute(KeyValue::new("workqueue.reason", reason.to_owned()));
    }
    // A caller's mistake is no error of the server's.
    if matches!(code, Unknown | ResourceExhausted | Internal | Unavailable | DataLoss) {
        span.set_status(Status::error(reason.to_owned()));
    }
    span.end();
}
