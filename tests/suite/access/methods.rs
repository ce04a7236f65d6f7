//! Every method in the descriptors, for every kind of caller, over gRPC and over HTTP/JSON.

use std::convert::Infallible;

use axum::{body::Body, http::Version};
use futures_util::stream;
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MethodDescriptor};
use serde_json::{Value, json};
use tonic::{Code, Status};
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};
use tonic_types::StatusExt;

use super::{two_queues, unknown_key};
use crate::support::*;

cases! {
    each_role_may_call_its_methods_and_no_others,
    no_method_reaches_beyond_a_keys_queues,
    every_method_refuses_a_bad_key_without_reading_the_body @ sqlite,
    health_needs_no_key_but_reflection_does @ sqlite,
    an_operator_may_change_a_queues_pauses_and_nothing_else @ sqlite,
    with_keys_any_host_will_do_but_not_any_origin @ sqlite,
}

const ROLES: [&str; 5] = ["reader", "producer", "worker", "operator", "admin"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Protocol {
    Grpc,
    Json,
}

/// Who may call a method, and a request on this queue or lease. A new method fails here.
fn rule(method: &str, queue: &str, token: &str) -> (&'static [&'static str], Value) {
    let (producers, workers) = (&["producer", "operator", "admin"], &ROLES[2..]);
    let (operators, admins) = (&ROLES[3..], &ROLES[4..]);
    let selection = json!({"queue": queue, "all": true});
    match method {
        "ListQueues" => (&ROLES, json!({})),
        "GetQueue" | "GetQueueStats" | "ListItems" | "ListBatches" | "Watch" => {
            (&ROLES, json!({"queue": queue}))
        }
        "GetItem" | "ListItemEvents" => (&ROLES, json!({"queue": queue, "id": new_id()})),
        "GetBatch" => (&ROLES, json!({"queue": queue, "batch": "b"})),
        "SaveCursor" => (&ROLES, json!({"queue": queue, "subscription": "s", "forget": true})),
        "CreateItem" => (producers, json!({"queue": queue, "item": {}})),
        "CreateItems" => (producers, json!({"queue": queue, "items": [{}]})),
        "Dequeue" => (workers, json!({"queue": queue})),
        "Settle" => (workers, json!({"next": {"queue": queue}})),
        "ExtendLease" | "Complete" | "Fail" | "Release" => (workers, json!({"leaseToken": token})),
        "Requeue" => (workers, json!({"leaseToken": token, "delay": "1s"})),
        "UpdateItem" => {
            (operators, json!({"item": {"queue": queue, "id": new_id()}, "updateMask": "name"}))
        }
        "HoldItems" | "ResumeItems" | "RetryItems" | "CompleteItems" | "CancelItems" => {
            (operators, json!({"selection": selection}))
        }
        "ReviewItems" => (
            operators,
            json!({"selection": selection, "review": {"status": "REVIEW_STATUS_RESOLVED"}}),
        ),
        "UpdateQueue" => {
            (operators, json!({"queue": {"name": queue}, "updateMask": "dequeuePaused"}))
        }
        "DeleteItems" => (admins, json!({"selection": selection})),
        "CreateQueue" => (admins, json!({"queue": {"name": queue}})),
        "DeleteQueue" => (admins, json!({"queue": queue})),
        _ => panic!("say who may call {method}"),
    }
}

fn calls() -> Vec<(MethodDescriptor, Protocol)> {
    let pool = DescriptorPool::decode(DESCRIPTORS).unwrap();
    let methods = pool.services().flat_map(|service| Vec::from_iter(service.methods()));
    let calls = methods.flat_map(|it| [(it.clone(), Protocol::Grpc), (it, Protocol::Json)]);
    let calls = Vec::from_iter(calls);
    assert!(calls.len() >= 60);
    calls
}

fn encode(method: &MethodDescriptor, protocol: Protocol, request: Value) -> Body {
    let message = match protocol {
        Protocol::Json if !method.is_server_streaming() => return request.to_string().into(),
        Protocol::Json => request.to_string().into_bytes(),
        Protocol::Grpc => {
            DynamicMessage::deserialize(method.input(), request).unwrap().encode_to_vec()
        }
    };
    [&[0], &(message.len() as u32).to_be_bytes()[..], &message].concat().into()
}

/// The reason for the refusal and its message, or two empty texts.
async fn send(api: &Api, method: &MethodDescriptor, protocol: Protocol, body: Body) -> [String; 2] {
    let path = format!("/{}/{}", method.parent_service().full_name(), method.name());
    let mut call = HttpCall::new(api.address(), &path, body);
    if let Some(key) = api.key() {
        call = call.header("authorization", &format!("Bearer {key}"));
    }
    if protocol == Protocol::Grpc {
        let reply = call.over(Version::HTTP_2).header("content-type", "application/grpc").send();
        let refusal = Status::from_header_map(&reply.await.headers);
        let parts = |it: Status| [it.get_details_error_info().unwrap().reason, it.message().into()];
        return refusal.map(parts).unwrap_or_default();
    }
    let error = if method.is_server_streaming() {
        let mut reply = call.header("content-type", "application/connect+json").send().await;
        reply.message().await.1["error"].take()
    } else {
        let reply = call.send().await;
        assert_eq!(reply.status == 401, reply.headers.contains_key("www-authenticate"));
        let status = reply.status;
        Some(reply.json(status).await).filter(|_| status != 200).unwrap_or_default()
    };
    if error.is_null() {
        return Default::default();
    }
    [&error["details"][0]["debug"]["reason"], &error["message"]]
        .map(|text| text.as_str().unwrap_or("no reason").to_owned())
}

/// What a call that got past the checks on its key may still be told.
fn got_through(reason: &str) -> bool {
    let refusals = ["QUEUE_EXISTS", "QUEUE_NOT_EMPTY", "LEASE_LOST"];
    reason.is_empty() || reason.ends_with("_NOT_FOUND") || refusals.contains(&reason)
}

async fn each_role_may_call_its_methods_and_no_others(w: &World) {
    let q = w.queue().await;
    for role in ROLES {
        let api = w.as_role(&q, role, &[]).await.api;
        for (method, protocol) in calls() {
            let (roles, request) = rule(method.name(), &q.name, "none");
            let [reason, message] =
                send(&api, &method, protocol, encode(&method, protocol, request)).await;
            let is_right = match roles.contains(&role) {
                true => got_through(&reason),
                false => reason == "NOT_ALLOWED" && message.ends_with(roles[0]),
            };
            assert!(is_right, "{role}, {} by {protocol:?}: {reason} {message}", method.name());
        }
    }
}

async fn no_method_reaches_beyond_a_keys_queues(w: &World) {
    let (own, other) = two_queues(w).await;
    let (own_lease, other_lease) = (own.start(item!()).await, other.start(item!()).await);
    other.add("ready").await;
    let before = (other.rules().await, other.steady_stats().await, other.items().await);
    let api = w.as_role(&own, "admin", &["own"]).await.api;
    let own_names = ["OWN".to_owned(), own.rules().await.id];
    let other_names = [["Other", "Nowhere"].map(String::from), [before.0.id.clone(), new_id()]];

    for (method, protocol) in calls().into_iter().filter(|it| it.0.name() != "ListQueues") {
        let name = method.name();
        let call = async |queue: &str, lease: &Lease| {
            let body = encode(&method, protocol, rule(name, queue, &lease.token).1);
            send(&api, &method, protocol, body).await.map(|text| text.replace(queue, ""))
        };
        for [existing, missing] in &other_names {
            let refusal = call(existing, &other_lease).await;
            assert_eq!(refusal[0], "NOT_ALLOWED", "{name} on {existing} by {protocol:?}");
            assert_eq!(refusal, call(missing, &other_lease).await, "{name} tells what exists");
        }
        // A queue cannot be created under an id.
        for queue in own_names.iter().take(if name == "CreateQueue" { 1 } else { 2 }) {
            let [reason, message] = call(queue, &own_lease).await;
            assert!(got_through(&reason), "{name} on {queue}: {message}");
        }
    }
    assert_eq!((other.rules().await, other.steady_stats().await, other.items().await), before);
}

async fn every_method_refuses_a_bad_key_without_reading_the_body(w: &World) {
    let revoked = w.create_key("old", "admin", &[]).await;
    let cut = w.create_key("new", "admin", &[]).await[..40].to_owned();
    w.revoke_key("old").await;
    let api = w.api().await;
    let callers = [
        (api.clone(), "none was sent"),
        (api.with_key(&revoked), "revoked"),
        (api.with_key(&cut), "not all of it"),
        (api.with_key(&unknown_key()), "does not know"),
    ];
    for (api, words) in callers {
        for (method, protocol) in calls() {
            let endless = Body::from_stream(stream::pending::<Result<String, Infallible>>());
            let [reason, message] = send(&api, &method, protocol, endless).await;
            assert_eq!(reason, "INVALID_KEY", "{} by {protocol:?}", method.name());
            assert!(message.contains(words) && !message.contains("wq_"), "{message}");
        }
    }
}

async fn health_needs_no_key_but_reflection_does(w: &World) {
    let key = w.create_key("reader", "reader", &[]).await;
    let api = w.api().await;
    HealthClient::new(api.channel()).check(HealthCheckRequest::default()).await.unwrap();
    HttpCall::new(api.address(), "/grpc.health.v1.Health/Check", "{}").send().await.json(200).await;

    let refusal = async |path: &str, authorization: &str| {
        let call = HttpCall::new(api.address(), path, "").over(Version::HTTP_2);
        let call = call.header("content-type", "application/grpc");
        let reply = call.header("authorization", authorization).send().await;
        Status::from_header_map(&reply.headers).map(|status| status.code())
    };
    for version in ["v1", "v1alpha"] {
        let path = format!("/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo");
        for wrong in ["", "Bearer", &key, &format!("Basic {key}")] {
            assert_eq!(refusal(&path, wrong).await, Some(Code::Unauthenticated));
        }
        assert_eq!(refusal(&path, &format!("bearer  {key}")).await, None);
    }
    let unruled = refusal("/workqueue.v1.ItemService/Other", &format!("Bearer {key}")).await;
    assert_eq!(unruled, Some(Code::Unimplemented));
}

async fn an_operator_may_change_a_queues_pauses_and_nothing_else(w: &World) {
    let q = w.as_role(&w.queue().await, "operator", &[]).await;
    let wanted = rules!(dequeue_paused = true, enqueue_paused = true, description = "mine");
    for mask in ["description", "*", "dequeue_paused description", "notifications"] {
        q.try_update(mask, wanted.clone()).await.refused("NOT_ALLOWED");
    }
    let paused = q.update("dequeue_paused enqueue_paused", wanted).await;
    assert!(paused.dequeue_paused && paused.enqueue_paused);
    assert_eq!((paused.version, &*paused.description), (2, ""));
}

async fn with_keys_any_host_will_do_but_not_any_origin(w: &World) {
    let authorization = format!("Bearer {}", w.create_key("flow", "reader", &[]).await);
    let address = w.api().await.address();
    let call = || {
        HttpCall::new(address, "/workqueue.v1.QueueService/ListQueues", "{}")
            .header("host", "queues.example")
            .header("authorization", &authorization)
    };
    call().send().await.json(200).await;
    call().header("origin", "https://page.example").send().await.json(403).await;
}
