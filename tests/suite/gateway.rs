//! HTTP/JSON on the gRPC port, and the guard against web pages.

use std::{
    convert::Infallible,
    time::{Duration, Instant},
};

use axum::{
    body::Body,
    http::{Method, Version},
};
use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use futures_util::{StreamExt, stream};
use prost::Message;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use tonic::transport::Endpoint;

use crate::support::*;

cases! {
    an_item_goes_through_its_life_in_json @ sqlite,
    a_refusal_has_its_status_code_and_details @ sqlite,
    a_bad_body_is_refused_with_its_place @ sqlite,
    json_is_taken_as_other_tools_write_it @ sqlite,
    what_is_no_connect_call_is_told_so @ sqlite,
    a_request_may_be_16_mib_and_no_more @ sqlite,
    a_waiting_dequeue_answers_before_its_timeout @ sqlite,
    a_caller_that_hangs_up_is_handed_nothing @ sqlite,
    watch_streams_until_the_server_stops @ sqlite,
    a_stream_tells_of_failure_in_its_last_message @ sqlite,
    a_page_is_refused_whatever_it_sends @ sqlite,
    local_names_and_the_servers_own_origin_are_taken @ sqlite,
    a_grpc_client_may_use_any_authority @ sqlite,
    silent_connections_do_not_hold_up_shutdown @ sqlite,
}

const LIST_QUEUES: &str = "/workqueue.v1.QueueService/ListQueues";
const CREATE_QUEUE: &str = "/workqueue.v1.QueueService/CreateQueue";
const CREATE_ITEM: &str = "/workqueue.v1.ItemService/CreateItem";
const WATCH: &str = "/workqueue.v1.ItemService/Watch";
const DEQUEUE: &str = "/workqueue.v1.DequeueService/Dequeue";
const COMPLETE: &str = "/workqueue.v1.DequeueService/Complete";

async fn post(w: &World, path: &str, body: impl Into<Body>) -> HttpCall {
    HttpCall::new(w.api().await.address(), path, body)
}

async fn named_queue(w: &World) -> TestQueue {
    w.queue_with(rules!(name = "q")).await
}

fn framed(message: &[u8]) -> Vec<u8> {
    [&[0], &(message.len() as u32).to_be_bytes()[..], message].concat()
}

async fn watch(w: &World, body: Vec<u8>) -> HttpCall {
    post(w, WATCH, body).await.header("content-type", "application/connect+json")
}

fn detail<'a>(error: &'a Value, name: &str) -> &'a Value {
    let details = error["details"].as_array().unwrap();
    details.iter().find(|detail| detail["type"] == format!("google.rpc.{name}")).expect(name)
}

fn reason_of(error: &Value) -> &Value {
    &detail(error, "ErrorInfo")["debug"]["reason"]
}

#[track_caller]
fn assert_invalid(error: &Value, field: &str, words: &str) {
    assert_eq!(reason_of(error), "INVALID_FIELD", "{error}");
    assert_eq!(detail(error, "BadRequest")["debug"]["fieldViolations"][0]["field"], field);
    assert!(error["message"].as_str().unwrap().contains(words), "{error}");
}

async fn an_item_goes_through_its_life_in_json(w: &World) {
    let q = named_queue(w).await;
    for version in VERSIONS {
        let call = async |path, body: Value| {
            post(w, path, body.to_string()).await.over(version).send().await.json(200).await
        };
        let item = json!({"input": "é \"1\"", "dueTime": "2100-01-02T03:04:05Z"});
        let created = call(CREATE_ITEM, json!({"queue": "q", "item": item})).await;
        assert_eq!(created["item"]["state"], "ITEM_STATE_QUEUED");

        let taken = call(DEQUEUE, json!({"queue": "q", "lease_duration": "90s"})).await;
        let lease = &taken["leases"][0];
        assert_eq!(lease["item"]["input"], item["input"]);
        assert_eq!(lease["item"]["dueTime"], item["dueTime"]);
        call(COMPLETE, json!({"leaseToken": lease["token"], "output": "done"})).await;
        assert_eq!(q.get(created["item"]["id"].as_str().unwrap()).await.output, "done");

        let health = call("/grpc.health.v1.Health/Check", json!({})).await;
        assert_eq!(health, json!({"status": "SERVING"}));
    }
}

async fn a_refusal_has_its_status_code_and_details(w: &World) {
    named_queue(w).await;
    let refusals = [
        (DEQUEUE, r#"{"queue": "other"}"#, 404, "not_found", "QUEUE_NOT_FOUND"),
        (CREATE_QUEUE, r#"{"queue": {"name": "Q"}}"#, 409, "already_exists", "QUEUE_EXISTS"),
        (DEQUEUE, r#"{"queue": "q", "maxItems": -1}"#, 400, "invalid_argument", "INVALID_FIELD"),
        (COMPLETE, r#"{"leaseToken": "x"}"#, 400, "failed_precondition", "LEASE_LOST"),
    ];
    for (path, body, status, code, reason) in refusals {
        let error = post(w, path, body).await.send().await.json(status).await;
        assert_eq!([&error["code"], reason_of(&error)], [code, reason]);
        let value = detail(&error, "ErrorInfo")["value"].as_str().unwrap();
        let bytes = BASE64_STANDARD_NO_PAD.decode(value).unwrap();
        assert_eq!(tonic_types::pb::ErrorInfo::decode(&*bytes).unwrap().reason, reason);
    }
}

async fn a_bad_body_is_refused_with_its_place(w: &World) {
    let q = named_queue(w).await;
    let flood = format!(r#"{{"item": {{"tags": [{}""]}}}}"#, r#""","#.repeat(500_000));
    let bodies: [(&[u8], _, _); 12] = [
        (flood.leak().as_bytes(), "body", "more than any call"),
        (b"", "body", "is empty"),
        (b"{\"queue\": \"q\",\n item}", "body", "line 2 column 2"),
        (br#"{"queue": "q", "item": {}} {}"#, "body", "trailing"),
        (b"{\"queue\": \"q\", \"item\": {\"name\": \"\xe9\"}}", "body", "line 1"),
        (b"[]", "body", "expected a map"),
        (br#"{"queue": "q", "item": {}, "skip": true}"#, "body", "'skip'"),
        (br#"{"queue": "q", "item": {"refrence": "a"}}"#, "item", "'refrence'"),
        (br#"{"queue": "q", "item": {"name": "a", "name": "b"}}"#, "body", "\"name\" is repeated"),
        (br#"{"item": {"on_hold": true, "onHold": false}}"#, "item.on_hold", "onHold"),
        (br#"{"queue": "q", "item": {"input": {"a": 1}}}"#, "item.input", "expected a string"),
        (br#"{"queue": "q", "item": {"tags": ["a", 1]}}"#, "item.tags[1]", "expected a string"),
    ];
    for (body, field, words) in bodies {
        assert_invalid(
            &post(w, CREATE_ITEM, body).await.send().await.json(400).await,
            field,
            words,
        );
    }
    assert_eq!(q.items().await, []);
}

async fn json_is_taken_as_other_tools_write_it(w: &World) {
    let policy = r#"{"multiplier": 1.50, "max_retries": "3", "maxDelay": null}"#;
    let body = format!("\u{feff}{{\"queue\": {{\"name\": \"q\", \"retryPolicy\": {policy}}}}}\r\n");
    let call = post(w, CREATE_QUEUE, body).await;
    call.header("content-type", "Application/JSON; charset=UTF-8").send().await.json(200).await;
    let policy = TestQueue::named(&w.api().await, "q").rules().await.retry_policy.unwrap();
    assert_eq!((policy.multiplier, policy.max_retries), (1.5, Some(3)));
}

async fn what_is_no_connect_call_is_told_so(w: &World) {
    let list = async || post(w, LIST_QUEUES, "{}").await;
    let calls = [
        (post(w, "/workqueue.v1.QueueService/listQueues", "{}").await, 404, "SERVICE/METHOD"),
        (post(w, &format!("{LIST_QUEUES}?pageSize=1"), "{}").await, 400, "query"),
        (post(w, WATCH, "{}").await, 415, "application/connect+json"),
        (list().await.method(Method::GET), 405, "POST"),
        (list().await.header("content-type", "text/plain"), 415, "application/json"),
        (list().await.header("content-type", "application/grpc"), 415, "HTTP/2"),
        (list().await.header("content-type", "application/json; charset=utf-16"), 415, "UTF-8"),
        (list().await.header("content-encoding", "gzip"), 501, "identity"),
        (list().await.header("connect-protocol-version", "2"), 400, "must be 1"),
        (list().await.header("connect-timeout-ms", "5s"), 400, "Connect-Timeout-Ms"),
        (list().await.header("connect-timeout-ms", "10000000000"), 400, "10 digits"),
    ];
    for (call, status, words) in calls {
        let error = call.send().await.json(status).await;
        assert!(error["message"].as_str().unwrap().contains(words), "{error}");
    }
    list().await.header("connect-timeout-ms", "9999999999").send().await.json(200).await;
}

async fn a_request_may_be_16_mib_and_no_more(w: &World) {
    let full = "{}".to_owned() + &" ".repeat(16 * MIB - 2);
    post(w, LIST_QUEUES, full.clone()).await.send().await.json(200).await;

    // Neither body ever ends, so the refusal cannot have waited for that.
    let endless = |start: String| {
        Body::from_stream(stream::iter([Ok::<_, Infallible>(start)]).chain(stream::pending()))
    };
    let announced = post(w, LIST_QUEUES, endless("{".into())).await;
    let announced = announced.header("content-length", &(16 * MIB + 1).to_string());
    for call in [announced, post(w, LIST_QUEUES, endless(full + " ")).await] {
        let error = call.send().await.json(400).await;
        assert!(error["message"].as_str().unwrap().contains("16 MiB"), "{error}");
    }
}

async fn a_waiting_dequeue_answers_before_its_timeout(w: &World) {
    named_queue(w).await;
    let call = post(w, DEQUEUE, r#"{"queue": "q", "wait": "300s"}"#).await;
    let reply = call.header("connect-timeout-ms", "3000").send().await.json(200).await;
    assert_eq!(reply, json!({"idleReason": "IDLE_REASON_NOTHING_READY"}));
}

async fn a_caller_that_hangs_up_is_handed_nothing(w: &World) {
    let q = named_queue(w).await;
    let body = r#"{"queue": "q", "wait": "300s"}"#;
    let head =
        format!("POST {DEQUEUE} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}", body.len());
    let request = format!("{head}\r\nContent-Type: application/json\r\n\r\n{body}");
    let mut socket = TcpStream::connect(q.api.address()).await.unwrap();
    socket.write_all(request.as_bytes()).await.unwrap();
    let behind_it = q.waiter().await;

    socket.shutdown().await.unwrap();
    patiently("the server to hang up too", socket.read_to_end(&mut Vec::new())).await.unwrap();
    let id = q.add("wanted").await.id;
    assert_eq!(behind_it.lease().await.id(), id);
}

async fn watch_streams_until_the_server_stops(w: &World) {
    let q = named_queue(w).await;
    for version in VERSIONS {
        let mut stream = watch(w, framed(br#"{"queue": "q"}"#)).await.over(version).send().await;
        assert!(stream.message().await.1["cursor"].is_string());
        for name in ["first", "second"] {
            q.add(name).await;
            let (flags, message) = stream.message().await;
            assert_eq!((flags, &message["events"][0]["item"]["name"]), (0, &json!(name)));
        }
        let (error, ()) = join(stream.end(), w.restart()).await;
        assert_eq!([&error["code"], reason_of(&error)], ["unavailable", "SHUTTING_DOWN"]);
    }
}

async fn a_stream_tells_of_failure_in_its_last_message(w: &World) {
    named_queue(w).await;
    let missing = watch(w, framed(br#"{"queue": "other"}"#)).await.send().await.end().await;
    assert_eq!(reason_of(&missing), "QUEUE_NOT_FOUND");

    let request = framed(br#"{"queue": "q"}"#);
    let compressed = [&[1], &request[1..]].concat();
    for body in [request[5..].to_vec(), request[..9].to_vec(), request.repeat(2), compressed] {
        assert_invalid(&watch(w, body).await.send().await.end().await, "body", "one message");
    }

    let mut stream = watch(w, request).await.header("connect-timeout-ms", "2000").send().await;
    assert_eq!(stream.message().await.0, 0);
    assert_eq!(stream.end().await["code"], "deadline_exceeded");
}

async fn a_page_is_refused_whatever_it_sends(w: &World) {
    let as_json = br#"{"queue": {"name": "q"}}"#.to_vec();
    let as_grpc = framed(&msg!(CreateQueueRequest, queue = rules!(name = "q")).encode_to_vec());
    let own_host = w.api().await.address().to_string();
    let pages = [
        (&*own_host, "https://page.example"),
        (&own_host, "http://127.0.0.1:1"),
        (&own_host, "null"),
        ("page.example", "http://page.example"),
        ("127.0.0.1.example", "http://127.0.0.1.example"),
    ];
    for (content_type, body) in [("application/json", &as_json), ("application/grpc", &as_grpc)] {
        let call = async |host| {
            let call = post(w, CREATE_QUEUE, body.clone()).await;
            call.header("content-type", content_type).header("host", host)
        };
        for version in VERSIONS {
            for (host, origin) in pages {
                call(host)
                    .await
                    .header("origin", origin)
                    .over(version)
                    .send()
                    .await
                    .json(403)
                    .await;
            }
            // A page's GET from its own origin has no Origin.
            call("page.example")
                .await
                .method(Method::GET)
                .over(version)
                .send()
                .await
                .json(403)
                .await;
        }
        call("page.example").await.over(Version::HTTP_11).send().await.json(403).await;
    }
    TestQueue::named(&w.api().await, "q").try_rules().await.refused("QUEUE_NOT_FOUND");
}

async fn local_names_and_the_servers_own_origin_are_taken(w: &World) {
    for version in VERSIONS {
        for host in ["localhost:8080", "LOCALHOST", "127.0.0.1:50051", "[::1]:50051"] {
            let call = post(w, LIST_QUEUES, "{}").await.over(version).header("host", host);
            call.header("origin", &format!("http://{host}")).send().await.json(200).await;
        }
    }
}

async fn a_grpc_client_may_use_any_authority(w: &World) {
    let endpoint = Endpoint::from_shared(format!("http://{}", w.api().await.address())).unwrap();
    let channel = endpoint.origin("http://queues.example".parse().unwrap()).connect_lazy();
    let mut client = queue_service_client::QueueServiceClient::new(channel);
    client.list_queues(msg!(ListQueuesRequest)).await.unwrap();
}

async fn silent_connections_do_not_hold_up_shutdown(w: &World) {
    let _unused = TcpStream::connect(w.api().await.address()).await.unwrap();
    let mut kept_alive = TcpStream::connect(w.api().await.address()).await.unwrap();
    kept_alive.write_all(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n").await.unwrap();
    patiently("a reply", kept_alive.read_u8()).await.unwrap();

    let began = Instant::now();
    w.stop().await;
    assert!(began.elapsed() < Duration::from_secs(4), "it waited out the time for open calls");
}
