//! Counts, times, traces and logs each call to the API, whether by gRPC or by HTTP/JSON.
//!
//! Only the method and how it ended are recorded. A status's message may quote the request.

use std::{
    sync::Arc,
    task::{self, Poll},
    time::Instant,
};

use axum::http::{HeaderMap, Request, Response};
use foldhash::HashMap;
use futures_util::future::BoxFuture;
use opentelemetry::{Context, context::FutureExt, trace::TraceContextExt};
use opentelemetry_sdk::trace::SdkTracer;
use prometheus_client::{
    metrics::{counter::Counter, family::Family, histogram::Histogram},
    registry::Registry,
};
use tonic::{Code, Status};
use tonic_types::StatusExt;
use tower_service::Service;
use tracing::debug;

use super::traces;
use crate::{engine::LATENCY_BUCKETS, grpc::SERVICE_NAMES, proto::json::POOL};

/// As gRPC writes them, by number.
const CODES: [&str; 17] = [
    "OK",
    "CANCELLED",
    "UNKNOWN",
    "INVALID_ARGUMENT",
    "DEADLINE_EXCEEDED",
    "NOT_FOUND",
    "ALREADY_EXISTS",
    "PERMISSION_DENIED",
    "RESOURCE_EXHAUSTED",
    "FAILED_PRECONDITION",
    "ABORTED",
    "OUT_OF_RANGE",
    "UNIMPLEMENTED",
    "INTERNAL",
    "UNAVAILABLE",
    "DATA_LOSS",
    "UNAUTHENTICATED",
];

type Counts = Family<[(&'static str, String); 3], Counter>;

/// The API's methods by their paths. Other paths are not counted, so no caller can add a label.
#[derive(Clone)]
pub struct Calls(Arc<HashMap<String, Arc<Method>>>);

struct Method {
    service: &'static str,
    name: String,
    /// Kept at hand, to spare most calls a look-up.
    successes: Counter,
    counts: Counts,
    seconds: Histogram,
    tracer: Option<SdkTracer>,
}

fn labels(method: &str, code: Code, reason: &str) -> [(&'static str, String); 3] {
    [("method", method), ("code", CODES[code as usize]), ("reason", reason)]
        .map(|(label, value)| (label, value.to_owned()))
}

impl Calls {
    pub(super) fn new(registry: &mut Registry, tracer: Option<SdkTracer>) -> Self {
        let counts = Counts::default();
        let seconds: Family<[(&str, String); 1], Histogram> =
            Family::new_with_constructor(|| Histogram::new(LATENCY_BUCKETS));
        let mut methods = HashMap::default();
        for service in SERVICE_NAMES {
            let descriptor = POOL.get_service_by_name(service).expect("it is compiled in");
            for name in descriptor.methods().map(|method| method.name().to_owned()) {
                let method = Method {
                    service,
                    successes: counts.get_or_create_owned(&labels(&name, Code::Ok, "")),
                    counts: counts.clone(),
                    seconds: seconds.get_or_create_owned(&[("method", name.clone())]),
                    tracer: tracer.clone(),
                    name,
                };
                methods.insert(format!("/{service}/{}", method.name), Arc::new(method));
            }
        }
        registry.register("calls", "Calls to the API, by how they ended", counts);
        let help = "From a call's arrival to the start of its reply";
        registry.register("call_duration_seconds", help, seconds);
        Self(Arc::new(methods))
    }

    pub fn around<S>(&self, inner: S) -> Counted<S> {
        Counted { calls: self.clone(), inner }
    }

    fn begin(&self, path: &str, headers: &HeaderMap) -> Option<Call> {
        let method = Arc::clone(self.0.get(path)?);
        let start = |tracer| traces::begin_span(tracer, method.service, &method.name, headers);
        Some(Call {
            span: method.tracer.as_ref().map(start),
            began: Instant::now(),
            code: Code::Cancelled,
            reason: String::new(),
            method,
        })
    }
}

/// It is recorded when it is dropped, since that is all that happens when its caller gives up.
struct Call {
    method: Arc<Method>,
    span: Option<Context>,
    began: Instant,
    code: Code,
    reason: String,
}

impl Call {
    /// tonic and the gateway both leave a refusal in the response's extensions.
    fn end(mut self, refusal: Option<&Status>) {
        self.code = refusal.map_or(Code::Ok, Status::code);
        if let Some(info) = refusal.and_then(Status::get_details_error_info) {
            self.reason = info.reason;
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let Self { method, span, began, code, reason } = &*self;
        let seconds = began.elapsed().as_secs_f64();
        method.seconds.observe(seconds);
        match code {
            Code::Ok => method.successes.inc(),
            _ => method.counts.get_or_create(&labels(&method.name, *code, reason)).inc(),
        };
        if let Some(span) = span {
            traces::end_span(span, *code, reason);
        }
        debug!(
            method = method.name,
            code = CODES[*code as usize],
            reason = Some(reason.as_str()).filter(|reason| !reason.is_empty()),
            seconds,
            trace_id = span.as_ref().map(|span| span.span().span_context().trace_id().to_string()),
            "a call ended"
        );
    }
}

#[derive(Clone)]
pub struct Counted<S> {
    calls: Calls,
    inner: S,
}

impl<S, In, Out> Service<Request<In>> for Counted<S>
where
    S: Service<Request<In>, Response = Response<Out>, Future: Send + 'static>,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<S::Response, S::Error>>;

    fn poll_ready(&mut self, context: &mut task::Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let call = self.calls.begin(request.uri().path(), request.headers());
        let response = self.inner.call(request);
        let Some(call) = call else { return Box::pin(response) };
        let end = |call: Call, response: Response<Out>| {
            call.end(response.extensions().get());
            response
        };
        match call.span.clone() {
            Some(span) => {
                Box::pin(async move { Ok(end(call, response.with_context(span).await?)) })
            }
            None => Box::pin(async move { Ok(end(call, response.await?)) }),
        }
    }
}
