//! Traces, from the built binary to a collector.

use opentelemetry_proto::tonic::trace::v1::{Span, span::SpanKind, status::StatusCode};

use super::collector::{Collector, attribute};
use crate::support::*;

cases! {
    a_span_continues_the_callers_trace_by_grpc_and_by_json @ sqlite,
    only_the_servers_own_failures_are_errors @ sqlite,
    the_callers_sampling_is_heeded_and_the_last_spans_go_at_shutdown @ sqlite,
    the_standard_variables_name_the_service_and_reach_a_collector_over_tls @ sqlite,
    traces_can_be_switched_off @ sqlite,
    a_collector_that_is_down_costs_only_spans @ sqlite,
    a_bad_setting_stops_the_start @ sqlite,
}

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
const PARENT: &str = "b7ad6b7169203331";

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn within<T>(traceparent: &str, message: T) -> tonic::Request<T> {
    let mut request = tonic::Request::new(message);
    request.metadata_mut().insert("traceparent", traceparent.parse().unwrap());
    request
}

fn status(span: &Span) -> StatusCode {
    span.status.as_ref().map_or(StatusCode::Unset, |status| status.code())
}

async fn traced(w: &World, collector: &Collector) -> (Process, TestQueue) {
    let server = Process::start(&mut collector.serve(&w.database().location())).await;
    let q = TestQueue::create_on(server.api.clone(), rules!(name = "Q")).await;
    (server, q)
}

async fn a_span_continues_the_callers_trace_by_grpc_and_by_json(w: &World) {
    let (collector, traceparent) = (Collector::start(), format!("00-{TRACE}-{PARENT}-01"));
    let (_server, q) = traced(w, &collector).await;
    let create = msg!(CreateItemRequest, queue = "q", item = item!());
    q.api.create_item(within(&traceparent, create)).await.unwrap();
    HttpCall::new(q.api.address(), "/workqueue.v1.ItemService/ListItems", r#"{"queue": "q"}"#)
        .header("traceparent", &traceparent)
        .send()
        .await
        .json(200)
        .await;

    for (method, system) in [("CreateItem", "grpc"), ("ListItems", "connect_rpc")] {
        let (service, span) = collector.span(method).await;
        assert_eq!(service, "workqueue");
        assert_eq!(span.name, format!("workqueue.v1.ItemService/{method}"));
        assert_eq!([hex(&span.trace_id), hex(&span.parent_span_id)], [TRACE, PARENT]);
        assert_eq!(span.kind(), SpanKind::Server);
        let keys = ["rpc.system", "rpc.method", "rpc.grpc.status_code", "workqueue.queue"];
        assert_eq!(keys.map(|key| attribute(&span.attributes, key)), [system, method, "0", "Q"]);
    }
    let (_, root) = collector.span("CreateQueue").await;
    assert!(root.parent_span_id.is_empty() && hex(&root.trace_id) != TRACE);
    assert_eq!(collector.spans().len(), 3);
}

async fn only_the_servers_own_failures_are_errors(w: &World) {
    let collector = Collector::start();
    let (_server, q) = traced(w, &collector).await;
    q.try_get(&new_id()).await.refused("ITEM_NOT_FOUND");
    w.database().execute("ALTER TABLE wq_item_bodies RENAME COLUMN input_hash TO broken").await;
    q.try_create(item!()).await.refused("STORE_UNAVAILABLE");

    for (method, reason, expected) in [
        ("GetItem", "ITEM_NOT_FOUND", StatusCode::Unset),
        ("CreateItem", "STORE_UNAVAILABLE", StatusCode::Error),
    ] {
        let (_, span) = collector.span(method).await;
        assert_eq!(attribute(&span.attributes, "workqueue.reason"), reason);
        assert_eq!(status(&span), expected);
    }
}

async fn the_callers_sampling_is_heeded_and_the_last_spans_go_at_shutdown(w: &World) {
    let collector = Collector::start();
    let mut command = collector.serve(&w.database().location());
    let server = Process::start(command.env("OTEL_BSP_SCHEDULE_DELAY", "3600000")).await;
    for traceparent in [&format!("00-{TRACE}-{PARENT}-00"), "garbage"] {
        server.api.list_queues(within(traceparent, ListQueuesRequest::default())).await.unwrap();
    }
    assert!(server.terminate().await.0.success());
    collector.span("ListQueues").await;
    let [(_, span)] = &collector.spans()[..] else { panic!("{:?}", collector.spans()) };
    assert!(span.parent_span_id.is_empty());
}

async fn the_standard_variables_name_the_service_and_reach_a_collector_over_tls(w: &World) {
    let (collector, mut certificate) = (Collector::start(), Certificate::generate());
    let mut config = rustls::ServerConfig::clone(certificate.acceptor.config());
    config.alpn_protocols = vec![b"h2".into()];
    certificate.acceptor = std::sync::Arc::new(config).into();
    let secure = certificate.in_front_of(collector.port.address);
    let mut command = collector.serve(&w.database().location());
    command.env("SSL_CERT_FILE", certificate.file.path()).envs([
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &*format!("https://{secure}")),
        ("OTEL_EXPORTER_OTLP_HEADERS", "tenant=finance"),
        ("OTEL_SERVICE_NAME", "payments"),
    ]);
    let server = Process::start(command.env_remove("OTEL_EXPORTER_OTLP_ENDPOINT")).await;
    server.api.list_queues(ListQueuesRequest::default()).await.unwrap();
    assert_eq!(collector.span("ListQueues").await.0, "payments");
    assert_eq!(collector.exports()[0].0["tenant"], "finance");
}

async fn traces_can_be_switched_off(w: &World) {
    let collector = Collector::start();
    for (name, value) in [
        ("OTEL_SDK_DISABLED", "true"),
        ("OTEL_TRACES_EXPORTER", "none"),
        ("OTEL_TRACES_SAMPLER", "always_off"),
    ] {
        let server =
            Process::start(collector.serve(&w.database().location()).env(name, value)).await;
        server.api.list_queues(ListQueuesRequest::default()).await.unwrap();
        server.terminate().await;
        assert!(collector.exports().is_empty(), "{name}");
    }
}

async fn a_collector_that_is_down_costs_only_spans(w: &World) {
    let collector = Collector::down();
    let (server, q) = traced(w, &collector).await;
    server.logs("cannot send traces").await;
    assert_eq!(q.add_in(Processed).await.state(), Processed);

    collector.open();
    eventually("a span", async || q.try_rules().await.is_ok() && !collector.spans().is_empty())
        .await;
    server.logs("traces are being sent again").await;
}

async fn a_bad_setting_stops_the_start(w: &World) {
    let collector = Collector::start();
    let with_password = format!("http://user:hunter 2@{}", collector.port.address);
    for (name, value, words) in [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf", "gRPC only"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &with_password, "OTEL_EXPORTER_OTLP_ENDPOINT"),
    ] {
        let printed = complaint(collector.serve(&w.database().location()).env(name, value)).await;
        assert!(printed.contains(words) && !printed.contains("hunter"), "{printed}");
    }
}
