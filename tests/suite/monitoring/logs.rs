//! The log's formats, and what must never reach it, a span, a metric or an error.

use serde_json::{Value, json};

use super::collector::Collector;
use crate::support::*;

cases! {
    each_json_line_is_an_object_and_a_calls_names_its_trace @ sqlite,
    a_failure_to_start_is_a_json_line_too @ sqlite,
    rust_log_sets_the_level_and_a_bad_one_is_named @ sqlite,
    no_secret_or_payload_is_shown_at_any_level,
}

const MARK: &str = "s3cr3tmark";

fn objects(log: &str) -> Vec<Value> {
    log.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
}

async fn each_json_line_is_an_object_and_a_calls_names_its_trace(w: &World) {
    let collector = Collector::start();
    let mut command = collector.serve(&w.database().location());
    let server =
        Process::start(command.args(["--log-format", "json"]).env("RUST_LOG", "debug")).await;
    let trace = "0af7651916cd43dd8448eb211c80319c";
    let call = HttpCall::new(server.api.address(), "/workqueue.v1.QueueService/GetQueue", "{}");
    call.header("traceparent", &format!("00-{trace}-b7ad6b7169203331-01")).send().await;

    let lines = objects(&server.terminate().await.1);
    for field in ["timestamp", "level", "message"] {
        assert!(lines.iter().all(|line| line[field].is_string()), "{lines:?}");
    }
    let call = lines.iter().find(|line| line["method"] == "GetQueue").unwrap();
    assert_eq!(
        json!([call["level"], call["code"], call["reason"], call["trace_id"]]),
        json!(["DEBUG", "INVALID_ARGUMENT", "INVALID_FIELD", trace])
    );
}

async fn a_failure_to_start_is_a_json_line_too(_: &World) {
    let printed = complaint(serve("absent/queues.db").env("WORKQUEUE_LOG_FORMAT", "json")).await;
    let [line] = &objects(&printed)[..] else { panic!("{printed}") };
    assert_eq!(line["level"], "ERROR");
    assert!(line["message"].as_str().unwrap().contains("absent/queues.db"));
}

async fn rust_log_sets_the_level_and_a_bad_one_is_named(w: &World) {
    let database = w.database().location();
    for (levels, logs_calls) in [("", false), ("sqlx=trace", false), ("workqueue=debug", true)] {
        let server = Process::start(serve(&database).env("RUST_LOG", levels)).await;
        server.api.list_queues(ListQueuesRequest::default()).await.unwrap();
        let (_, log) = server.terminate().await;
        assert_eq!(log.contains("ListQueues"), logs_calls, "{log}");
        assert!(!log.contains("SELECT"), "{log}");
    }
    assert!(
        complaint(serve(&database).env("RUST_LOG", "workqueue=loud")).await.contains("RUST_LOG")
    );
}

/// Has the database refuse every new item, with a message that quotes its input.
async fn refuse_inputs(w: &World) {
    let trigger = match w.database().location().starts_with("postgres") {
        true => {
            "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                 RAISE WARNING 'saw %', convert_from(NEW.input, 'UTF8');
                 PERFORM convert_from(NEW.input, 'UTF8')::integer;
             END $$;
             CREATE TRIGGER refuse BEFORE INSERT ON wq_item_bodies
             FOR EACH ROW EXECUTE FUNCTION refuse()"
        }
        false => {
            "CREATE TRIGGER refuse BEFORE INSERT ON wq_item_bodies
             BEGIN SELECT RAISE(ABORT, 'saw ' || CAST(NEW.input AS text)); END"
        }
    };
    w.database().execute(trigger).await;
}

/// Calls in which the mark is a payload or a secret. Returns the refusals, and a lease's token.
async fn make_marked_calls(w: &World, api: &Api, receiver: &Receiver) -> (String, String) {
    let object = schema(r#"{"properties": {"n": {"type": "integer"}, "e": {"enum": [1]}}}"#);
    let hook = webhook("hook", &format!("{}?token={MARK}", receiver.url()));
    let rules = rules!(name = "Q", input_schema = object, notifications = [hook]);
    let q = TestQueue::create_on(api.clone(), rules).await;
    let payload = json!({ "card": MARK }).to_string();
    let lease = q.start(item!(input = &payload)).await;
    q.report(&lease, extend!(progress = MARK.to_owned())).await;
    q.report(&lease, complete!(output = MARK.to_owned())).await;
    q.fails_with("hook", "500").await;

    let mut errors = format!("{:?}", q.sending("hook").await);
    for input in [json!({ "n": MARK }).to_string(), json!({ "e": MARK }).to_string(), MARK.into()] {
        errors += &format!("{:?}", q.try_create(item!(input = input)).await.unwrap_err());
    }
    for (method, body) in [
        ("ItemService/CreateItem", json!({ "queue": "Q", "item": { "input": { "card": MARK } } })),
        ("ItemService/CreateItem", json!({ "queue": "Q", "item": payload })),
        ("ItemService/CreateItems", json!({ "queue": "Q", "items": payload })),
        ("ItemService/CreateItem", json!(payload)),
        ("DequeueService/Complete", json!({ "leaseToken": MARK, "output": MARK })),
        ("DequeueService/Complete", json!({ "leaseToken": [lease.token] })),
    ] {
        let call =
            HttpCall::new(api.address(), &format!("/workqueue.v1.{method}"), body.to_string());
        errors += &call.send().await.json(400).await["message"].to_string();
    }
    refuse_inputs(w).await;
    errors +=
        &format!("{:?}", q.try_create(item!(input = payload)).await.refused("STORE_UNAVAILABLE"));
    (errors, lease.token)
}

async fn no_secret_or_payload_is_shown_at_any_level(w: &World) {
    let (collector, receiver) = (Collector::start(), Receiver::answering(500));
    let mut database = w.database().location();
    let mut secrets = vec![MARK.to_owned(), WEBHOOK_SECRET.trim_start_matches("whsec_").into()];
    if let Some(login) = database.strip_prefix("postgres://") {
        secrets.push(login.split([':', '@']).nth(1).unwrap().to_owned());
        // The driver would log a parameter that it does not know.
        database += &format!("?passwd={MARK}");
    }
    let mut command = collector.serve(&database);
    command.args(["--webhook-allow", "127.0.0.1"]).envs([
        ("RUST_LOG", "trace,sqlx=trace,sea_orm=trace,h2=trace,reqwest=trace"),
        ("WORKQUEUE_WEBHOOK_SECRET", WEBHOOK_SECRET),
        ("OTEL_EXPORTER_OTLP_HEADERS", &format!("authorization={MARK}")),
    ]);
    let server = Process::start(&mut command).await;
    let (mut errors, token) = make_marked_calls(w, &server.api, &receiver).await;

    let key = w.create_key("reader", "reader", &[]).await;
    let bearing =
        |call: HttpCall, key: &str| call.header("authorization", &format!("Bearer {key}"));
    let metrics = || server.api.http_get("/metrics");
    eventually("a refusal", async || metrics().send().await.status == 401).await;
    for key in [&key, MARK, &format!("{key}x")] {
        let path = "/workqueue.v1.QueueService/DeleteQueue";
        let call = HttpCall::new(server.api.address(), path, r#"{"queue": "Q"}"#);
        errors += &bearing(call, key).send().await.text().await;
    }
    let metrics = format!("{:?}", Scrape::of(bearing(metrics(), &key)).await);
    collector.span("DeleteQueue").await;
    let (_, log) = server.terminate().await;
    let spans = collector.exports().into_iter().flat_map(|(_, body)| body);
    let spans = String::from_utf8_lossy(&Vec::from_iter(spans)).into_owned();

    assert!(log.contains("the store failed") && log.contains("a send failed"), "{log}");
    secrets.extend([token, key]);
    for shown in [log, spans, metrics, errors] {
        for secret in &secrets {
            assert!(!shown.contains(secret), "{secret} is in {shown}");
        }
    }
}
