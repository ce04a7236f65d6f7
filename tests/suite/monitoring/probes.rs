//! Readiness and liveness: by HTTP, by gRPC and by `workqueue health`.

use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

use crate::support::*;

cases! {
    probes_need_no_key_and_may_give_any_host,
    readiness_follows_a_store_that_fails,
    readiness_follows_a_store_that_goes_silent @ postgres,
    readiness_goes_off_at_shutdown @ sqlite,
    the_command_fails_where_nothing_answers @ sqlite,
}

async fn status(api: &Api, path: &str) -> u16 {
    api.http_get(path).header("host", "10.1.2.3:50051").send().await.status
}

async fn is_serving(api: &Api, service: &str) -> bool {
    let request = msg!(HealthCheckRequest, service = service);
    let reply = HealthClient::new(api.channel()).check(request).await.unwrap();
    reply.get_ref().status() == ServingStatus::Serving
}

fn health(address: std::net::SocketAddr) -> tokio::process::Command {
    let mut command = binary();
    command.args(["health", "--server", &format!("http://{address}")]);
    command
}

/// Waits until every way of asking agrees. The server must be live throughout.
async fn becomes(api: &Api, ready: bool) {
    let agree = async || {
        assert_eq!(status(api, "/livez").await, 200);
        assert!(is_serving(api, "liveness").await);
        status(api, "/readyz").await == if ready { 200 } else { 503 }
            && is_serving(api, "").await == ready
            && is_serving(api, "workqueue.v1.DequeueService").await == ready
            && health(api.address()).output().await.unwrap().status.success() == ready
    };
    eventually("readiness to change", agree).await;
    assert_eq!(health(api.address()).arg("--live").output().await.unwrap().stdout, b"live\n");
}

async fn probes_need_no_key_and_may_give_any_host(w: &World) {
    let api = w.api().await;
    w.create_key("admin", "admin", &[]).await;
    eventually("a refusal", async || api.http_get("/metrics").send().await.status == 401).await;
    becomes(&api, true).await;
}

async fn readiness_follows_a_store_that_fails(w: &World) {
    let api = w.api().await;
    w.database().execute("ALTER TABLE wq_keys RENAME TO away").await;
    becomes(&api, false).await;
    assert!(complaint(&mut health(api.address())).await.contains("not ready"));
    w.database().execute("ALTER TABLE away RENAME TO wq_keys").await;
    becomes(&api, true).await;
}

async fn readiness_follows_a_store_that_goes_silent(w: &World) {
    w.queue_with(rules!(name = "Q")).await;
    let key = w.create_key("scraper", "reader", &[]).await;
    let (link, url) = Link::to_database(&w.database().location());
    let server = Process::start(&mut serve(&url)).await;
    let figures = async || {
        let call = server.api.http_get("/metrics");
        let page = Scrape::of(call.header("authorization", &format!("Bearer {key}"))).await;
        ["ready", "queues_scraped", r#"queue_ready_items{queue="Q"}"#].map(|it| page.find(it))
    };
    let whole = [Some(1.0), Some(1.0), Some(0.0)];
    eventually("every figure", async || figures().await == whole).await;

    link.set_down(true);
    // This scrape comes before the server has noticed.
    assert_eq!(figures().await[1..], [Some(0.0), None]);
    becomes(&server.api, false).await;
    assert_eq!(figures().await, [Some(0.0), Some(0.0), None]);

    link.set_down(false);
    becomes(&server.api, true).await;
    eventually("every figure", async || figures().await == whole).await;
}

async fn readiness_goes_off_at_shutdown(w: &World) {
    let mut client = HealthClient::new(w.api().await.channel());
    let mut changes = client.watch(HealthCheckRequest::default()).await.unwrap().into_inner();
    let mut next = async move || changes.message().await.unwrap().unwrap().status();
    assert_eq!(next().await, ServingStatus::Serving);
    let (_, last) = join(w.stop(), async move { next().await }).await;
    assert_eq!(last, ServingStatus::NotServing);
}

async fn the_command_fails_where_nothing_answers(_: &World) {
    let port = Port::reserve();
    assert!(complaint(&mut health(port.address)).await.contains("no server answers"));
    let _never_accepts = port.listen();
    assert!(complaint(&mut health(port.address)).await.contains("answer"));
}
