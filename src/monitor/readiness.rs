//! Whether this replica should be sent calls: its store answers, and it is not shutting down.

use std::{sync::Arc, time::Duration};

use prometheus_client::{metrics::gauge::Gauge, registry::Registry};
use tokio::{sync::Mutex, task::JoinHandle, time::sleep};
use tonic_health::{ServingStatus, server::HealthReporter};
use tracing::{info, warn};

use crate::{engine::Engine, grpc::SERVICE_NAMES};

/// To the gRPC health service, the name that is SERVING for as long as the process answers.
pub const LIVENESS: &str = "liveness";

const BETWEEN_CHECKS: Duration = Duration::from_secs(1);

pub struct Readiness {
    state: State,
    checking: Mutex<JoinHandle<()>>,
}

#[derive(Clone)]
struct State {
    ready: Gauge,
    health: HealthReporter,
}

impl Readiness {
    /// Begins as ready, since the store has just been opened.
    pub async fn start(engine: Arc<Engine>, health: HealthReporter) -> Self {
        health.set_service_status(LIVENESS, ServingStatus::Serving).await;
        let state = State { ready: Gauge::default(), health };
        state.set(true).await;
        Self { checking: Mutex::new(tokio::spawn(follow(engine, state.clone()))), state }
    }

    pub(super) fn register(&self, registry: &mut Registry) {
        let help = "1 while the store answers and the replica is not shutting down";
        registry.register("ready", help, self.state.ready.clone());
    }

    pub fn is_ready(&self) -> bool {
        self.state.is_ready()
    }

    /// Turns it off for good. Call it once.
    pub async fn end(&self) {
        let mut checking = self.checking.lock().await;
        checking.abort();
        // Otherwise a last check could turn it on again.
        let _ = (&mut *checking).await;
        self.state.set(false).await;
    }
}

impl State {
    fn is_ready(&self) -> bool {
        self.ready.get() == 1
    }

    async fn set(&self, ready: bool) {
        let status = if ready { ServingStatus::Serving } else { ServingStatus::NotServing };
        // The empty name stands for the whole server.
        for service in SERVICE_NAMES.into_iter().chain([""]) {
            self.health.set_service_status(service, status).await;
        }
        self.ready.set(ready.into());
    }
}

async fn follow(engine: Arc<Engine>, state: State) {
    loop {
        sleep(BETWEEN_CHECKS).await;
        // The keys are read each second, apart from all other work. Were a busy pool to count, every
        // replica would be taken out of service just when all are needed.
        let ready = engine.keyring().is_fresh();
        if ready != state.is_ready() {
            match ready {
                true => info!("ready: the store answers again"),
                false => warn!("not ready: the store does not answer"),
            }
            state.set(ready).await;
        }
    }
}
