//! Start-up and shutdown of one replica.

mod admission;
mod exposure;
mod gauges;
mod limits;
mod listener;
mod memory;
mod paced;
mod reply;
mod routes;
mod tls;
mod upload;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use opentelemetry_sdk::trace::SdkTracer;
use tokio::{task::JoinHandle, time::timeout};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use self::{admission::Admission, gauges::Gauges, tls::Tls};
pub use self::{admission::Traffic, limits::Limits, memory::avoid_huge_pages, tls::TlsFiles};
pub use crate::repository::ClockOffset;
use crate::{
    engine::{Engine, Keyring},
    http::Gateway,
    monitor::{Monitor, Readiness},
    notify::{Couriers, Mailer, Webhooks},
    repository::Store,
};

/// How long calls in progress get at shutdown, and then how long the store gets.
const GRACE: Duration = Duration::from_secs(4);

/// It has no `Debug`, since it holds secrets.
#[derive(Clone)]
pub struct Settings {
    pub listen: SocketAddr,
    /// A file path or a `postgres://` URL.
    pub database: String,
    pub clock_offset: ClockOffset,
    /// Lets a store that has never had a key be served beyond loopback.
    pub allow_anonymous: bool,
    pub tls: Option<TlsFiles>,
    pub limits: Limits,
    /// Mail needs both of these.
    pub smtp_url: Option<String>,
    pub mail_from: Option<String>,
    /// Each is `HOST` or `HOST:PORT`. With any, the secret is required.
    pub webhook_allow: Vec<String>,
    pub webhook_secret: Option<String>,
    /// Without one, calls are not traced.
    pub tracer: Option<SdkTracer>,
}

impl Settings {
    pub fn new(listen: SocketAddr, database: &str) -> Self {
        Self {
            listen,
            database: database.to_owned(),
            clock_offset: ClockOffset::default(),
            allow_anonymous: false,
            tls: None,
            limits: Limits::default(),
            smtp_url: None,
            mail_from: None,
            webhook_allow: Vec::new(),
            webhook_secret: None,
            tracer: None,
        }
    }
}

pub struct Server {
    address: SocketAddr,
    engine: Arc<Engine>,
    monitor: Arc<Monitor>,
    stopping: CancellationToken,
    serving: JoinHandle<()>,
    admission: Arc<Admission>,
}

impl Server {
    /// Returns once the store is migrated and calls are being served.
    pub async fn start(settings: Settings) -> anyhow::Result<Self> {
        let couriers = Couriers {
            mailer: Mailer::new(settings.smtp_url.as_deref(), settings.mail_from.as_deref())?,
            webhooks: Webhooks::new(&settings.webhook_allow, settings.webhook_secret.as_deref())?,
        };
        let tls = settings.tls.map(Tls::load).transpose()?;
        let socket = listener::bind(settings.listen)?;
        let address = socket.local_addr()?;

        let store = Store::open(&settings.database, settings.clock_offset).await?;
        info!("data is in the {}", store.location());
        let keyring = Keyring::open(&settings.database).await?;
        if let Err(error) = exposure::check(address, &keyring, settings.allow_anonymous) {
            keyring.close().await;
            store.close().await;
            return Err(error);
        }
        let engine = Engine::start(store, keyring, Box::new(couriers));
        let admission =
            Admission::new(settings.limits.fit_open_files(), Arc::clone(&engine.unsent));
        let (routes, health) = routes::all(Arc::clone(&engine))?;
        let readiness = Readiness::start(Arc::clone(&engine), health).await;
        let traffic = Gauges(Arc::clone(&admission));
        let monitor =
            Arc::new(Monitor::new(Arc::clone(&engine), readiness, traffic, settings.tracer));

        let stopping = CancellationToken::new();
        let gateway = Gateway::new(routes, Arc::clone(&engine), Arc::clone(&monitor), address);
        let manner = if tls.is_some() { " with TLS" } else { "" };
        let serving = tokio::spawn(listener::serve(
            socket,
            monitor.calls.around(gateway),
            Arc::clone(&admission),
            tls,
            stopping.clone(),
        ));
        info!("listening on {address}{manner}");
        Ok(Self { address, engine, monitor, stopping, serving, admission })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// It changes the allocator's settings, so it is for a server that has its process to itself.
    pub fn spare_memory_under_strain(&self) {
        let sparing = memory::spare_under_strain(Arc::clone(&self.engine.unsent));
        tokio::spawn(self.stopping.clone().run_until_cancelled_owned(sparing));
    }

    pub fn traffic(&self) -> Traffic {
        self.admission.traffic()
    }

    /// Ends waits and streams, lets other calls finish, and closes the store.
    pub async fn stop(mut self) {
        self.monitor.readiness.end().await;
        self.engine.begin_closing();
        self.stopping.cancel();
        // An unread stream would keep its connection for ever.
        if timeout(GRACE, &mut self.serving).await.is_err() {
            self.serving.abort();
        }
        if timeout(GRACE, self.engine.close()).await.is_err() {
            warn!("the store did not close in time");
        }
        info!("stopped");
    }
}
