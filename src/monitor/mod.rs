//! What operators see of a replica: metrics, traces and readiness.

mod calls;
mod queues;
mod readiness;
mod traces;

use std::{sync::Arc, time::Duration};

use opentelemetry_sdk::trace::SdkTracer;
use prometheus_client::{
    collector::Collector,
    encoding::prometheus_text,
    metrics::{gauge::ConstGauge, info::Info},
    registry::Registry,
};
use tokio::{sync::Mutex, task::spawn_blocking, time::timeout};

pub use self::{
    calls::Calls,
    readiness::{LIVENESS, Readiness},
    traces::Traces,
};
use crate::{
    domain::Caller,
    engine::{Engine, QueueFigures},
};

const PREFIX: &str = "workqueue";
/// Half of what Prometheus gives a scrape by default.
const STORE_TIME: Duration = Duration::from_secs(5);

pub struct Monitor {
    pub calls: Calls,
    pub readiness: Readiness,
    engine: Arc<Engine>,
    /// The process's own figures.
    registry: Registry,
    /// However many scrape, they take one of the store's connections.
    scraping: Mutex<()>,
}

impl Monitor {
    pub fn new(
        engine: Arc<Engine>,
        readiness: Readiness,
        traffic: impl Collector,
        tracer: Option<SdkTracer>,
    ) -> Self {
        let mut registry = Registry::with_prefix(PREFIX);
        let version = Info::new([("version", env!("CARGO_PKG_VERSION"))]);
        registry.register("build", "The version that is running", version);
        readiness.register(&mut registry);
        registry.register_collector(Box::new(traffic));
        engine.register_metrics(&mut registry);
        let calls = Calls::new(&mut registry, tracer);
        Self { calls, readiness, engine, registry, scraping: Mutex::default() }
    }

    /// In Prometheus's text format, with the queues that the caller reaches.
    pub async fn metrics(&self, caller: &Caller) -> String {
        let mut page = String::new();
        write(&mut page, &self.registry);

        let figures = self.queue_figures(caller).await;
        let mut registry = Registry::with_prefix(PREFIX);
        let help = "1 if the store gave the queues' figures for this scrape";
        registry.register("queues_scraped", help, ConstGauge::new(i64::from(figures.is_some())));
        registry.register_collector(Box::new(queues::Page(figures.unwrap_or_default())));
        // With thousands of queues it would hold calls up.
        let written = spawn_blocking(move || {
            write(&mut page, &registry);
            page
        });
        written.await.unwrap_or_default()
    }

    async fn queue_figures(&self, caller: &Caller) -> Option<Vec<QueueFigures>> {
        if !self.readiness.is_ready() {
            return None;
        }
        let read = async {
            let _alone = self.scraping.lock().await;
            self.engine.queue_figures(caller).await
        };
        timeout(STORE_TIME, read).await.ok()?.ok()
    }
}

fn write(page: &mut String, registry: &Registry) {
    prometheus_text::encode(page, registry).expect("a string takes any text");
}
