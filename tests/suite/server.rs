//! The server as a program: starting, stopping, health and reflection.

use std::net::TcpListener;

use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

use crate::support::*;

cases! {
    health_covers_the_server_and_each_service,
    reflection_describes_the_services_and_error_details,
    five_replicas_start_together_on_an_empty_database @ postgres,
    a_restart_keeps_every_item_and_event,
    stopping_ends_streams_and_waits_with_shutting_down,
    service_resumes_after_the_database_drops_its_connections @ postgres,
    the_binary_takes_its_environment_logs_no_secret_and_exits_0_on_sigterm,
    a_bad_url_fails_without_showing_its_password @ postgres,
    help_does_not_show_the_password_in_the_environment @ postgres,
    a_second_server_on_one_file_is_refused @ sqlite,
    a_file_that_is_no_database_is_refused_and_left_alone @ sqlite,
    a_port_in_use_is_named @ sqlite,
    the_binary_has_an_sqlite_that_cannot_lose_commits @ sqlite,
}

const SERVICES: [&str; 3] =
    ["workqueue.v1.QueueService", "workqueue.v1.ItemService", "workqueue.v1.DequeueService"];

pub async fn assert_serving(api: &Api, service: &str) {
    let request = msg!(HealthCheckRequest, service = service);
    let reply = HealthClient::new(api.channel()).check(request).await.unwrap();
    assert_eq!(reply.get_ref().status(), ServingStatus::Serving);
}

fn password_of(url: &str) -> Option<&str> {
    url.strip_prefix("postgres://")?.split([':', '@']).nth(1)
}

async fn health_covers_the_server_and_each_service(w: &World) {
    for service in SERVICES.into_iter().chain([""]) {
        assert_serving(&w.api().await, service).await;
    }
}

async fn reflection_describes_the_services_and_error_details(w: &World) {
    // The two versions have the same shape but share no types.
    macro_rules! check {
        ($version:ident) => {{
            use tonic_reflection::pb::$version::{
                ServerReflectionRequest, server_reflection_client::ServerReflectionClient,
                server_reflection_request::MessageRequest,
                server_reflection_response::MessageResponse,
            };
            let mut client = ServerReflectionClient::new(w.api().await.channel());
            let mut ask = async |question: MessageRequest| {
                let request = msg!(ServerReflectionRequest, message_request = question);
                let replies = client.server_reflection_info(tokio_stream::once(request)).await;
                let reply = replies.unwrap().into_inner().message().await.unwrap();
                reply.unwrap().message_response.unwrap()
            };
            let MessageResponse::ListServicesResponse(list) =
                ask(MessageRequest::ListServices(String::new())).await
            else {
                panic!("no list of services");
            };
            let listed = each!(list.service, name);
            assert!(SERVICES.iter().all(|name| listed.contains(&name.to_string())), "{listed:?}");
            let others = ["grpc.health.v1.Health", "google.rpc.ErrorInfo", "google.rpc.BadRequest"];
            for symbol in SERVICES.into_iter().chain(others) {
                let answer = ask(MessageRequest::FileContainingSymbol(symbol.into())).await;
                assert!(matches!(answer, MessageResponse::FileDescriptorResponse(_)), "{symbol}");
            }
        }};
    }
    check!(v1);
    check!(v1alpha);
}

async fn five_replicas_start_together_on_an_empty_database(w: &World) {
    for api in join_all((0..5).map(|_| w.add_server())).await {
        assert_serving(&api, "").await;
        TestQueue::create_on(api, rules!(name = format!("queue {}", new_id()))).await;
    }
    let database = w.database();
    let applied = database.number("SELECT count(*) FROM wq_migrations").await;
    let versions = database.number("SELECT count(DISTINCT version) FROM wq_migrations").await;
    assert!(applied > 0);
    assert_eq!(applied, versions);
}

async fn a_restart_keeps_every_item_and_event(w: &World) {
    let q = w.queue().await;
    for state in [Processing, Processed, Error, OnHold, Queued] {
        q.add_in(state).await;
    }
    let state =
        async || (q.rules().await, q.steady_stats().await, q.items().await, q.events().await);
    let before = state().await;
    w.restart().await;
    assert_eq!(state().await, before);
}

async fn stopping_ends_streams_and_waits_with_shutting_down(w: &World) {
    let q = w.queue().await;
    let (watcher, waiter) = (q.watch(watch!()).await, q.waiter().await);
    w.stop().await;
    watcher.end().await.refused("SHUTTING_DOWN");
    waiter.reply().await.refused("SHUTTING_DOWN");
}

async fn service_resumes_after_the_database_drops_its_connections(w: &World) {
    let q = w.queue().await;
    let lease = q.start(item!()).await;
    w.database().disconnect_all().await;
    let completed = async || {
        let reply = q.try_report(&lease, complete!()).await;
        let accepted = reply.is_ok();
        if !accepted {
            reply.refused("STORE_UNAVAILABLE");
        }
        accepted
    };
    eventually("the store", completed).await;
    eventually("reads", async || q.try_stats().await.is_ok_and(|stats| stats.last_sequence == 3))
        .await;
}

async fn the_binary_takes_its_environment_logs_no_secret_and_exits_0_on_sigterm(w: &World) {
    let location = w.database().location();
    let settings = [("WORKQUEUE_LISTEN", "127.0.0.1:0"), ("WORKQUEUE_DATABASE_URL", &location)];
    let server = Process::start(binary().arg("serve").envs(settings)).await;
    let q = TestQueue::create_on(server.api.clone(), rules!(name = "kept")).await;
    let lease = q.start(item!()).await;
    let (status, log) = server.terminate().await;

    assert_eq!(status.code(), Some(0), "{log}");
    assert!(log.contains(location.rsplit('/').next().unwrap()), "{log}");
    for secret in password_of(&location).into_iter().chain([&*lease.token]) {
        assert!(!log.contains(secret), "{log}");
    }
    let q = TestQueue::named(&w.api().await, "kept");
    assert_eq!(q.report(&lease, complete!()).await.state(), Processed);
}

async fn a_bad_url_fails_without_showing_its_password(w: &World) {
    let url = w.database().location();
    let password = password_of(&url).unwrap();
    let bad_urls = [
        url.replace(password, &format!("{password}-wrong")),
        format!("{url}_missing"),
        format!("{url}?sslmode=nonsense"),
        format!("{url}_missing?password={password}"),
        url.replace("127.0.0.1:", "127.0.0.1:port"),
        url.replace("postgres://", "postgress://"),
        url.replace("postgres://", ""),
        format!("user:{password}@127.0.0.1"),
        format!("{url}/{password}@127.0.0.1/queues"),
        format!("{url}?ssl=true"),
    ];
    for bad_url in bad_urls {
        let printed = complaint(&mut serve(&bad_url)).await;
        assert!(!printed.is_empty() && !printed.contains(password), "{printed}");
    }
}

async fn help_does_not_show_the_password_in_the_environment(w: &World) {
    let url = w.database().location();
    let help =
        binary().args(["serve", "--help"]).env("WORKQUEUE_DATABASE_URL", &url).output().await;
    let help = String::from_utf8(help.unwrap().stdout).unwrap();
    assert!(help.contains("--database") && !help.contains(password_of(&url).unwrap()), "{help}");
}

async fn a_second_server_on_one_file_is_refused(w: &World) {
    let q = w.queue().await;
    let file = w.database().location();
    let printed = complaint(&mut serve(&file)).await;
    assert!(printed.contains(&file) && printed.contains("another"), "{printed}");
    assert!(w.try_start().await.is_err());
    assert_eq!(q.add_in(Processed).await.state(), Processed);
}

async fn a_file_that_is_no_database_is_refused_and_left_alone(w: &World) {
    let (file, contents) = (w.database().location(), text(8 * KIB));
    std::fs::write(&file, &contents).unwrap();
    let printed = complaint(&mut serve(&file)).await;
    assert!(printed.contains(&file), "{printed}");
    assert!(std::fs::read(&file).unwrap() == contents.as_bytes());
}

async fn a_port_in_use_is_named(w: &World) {
    let holder = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, file) = (holder.local_addr().unwrap().to_string(), w.database().location());
    let printed =
        complaint(binary().args(["serve", "--listen", &address, "--database", &file])).await;
    assert!(printed.contains(&address), "{printed}");
}

async fn the_binary_has_an_sqlite_that_cannot_lose_commits(_: &World) {
    let output = binary().arg("--version").output().await.unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    let (_, version) = printed.split_once("SQLite ").expect(&printed);
    let parts = version.split(['.', ')']).take(3).map(|part| part.parse::<u32>().unwrap());
    assert!(parts.ge([3, 51, 3]), "{printed}");
}
