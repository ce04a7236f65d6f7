//! Start-up and shutdown of one replica.

mod exposure;
mod routes;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::Context;
use tokio::{task::JoinHandle, time::timeout};
use tokio_util::sync::CancellationToken;
use tonic::transport::server::TcpIncoming;
use tonic_health::{ServingStatus, server::HealthReporter};
use tracing::{info, warn};

pub use crate::repository::ClockOffset;
use crate::{
    engine::{Engine, Keyring},
    http::Gateway,
    notify::{Couriers, Mailer, Webhooks},
    repository::Store,
};

/// How long calls in progress get at shutdown, and then how long the store gets.
const GRACE: Duration = Duration::from_secs(4);
/// A peer that has vanished is noticed within twice this.
const KEEPALIVE: Duration = Duration::from_secs(20);
const MAX_STREAMS: u32 = 4096;

/// It has no `Debug`, since it holds secrets.
#[derive(Clone)]
pub struct Settings {
    pub listen: SocketAddr,
    /// A file path or a `postgres://` URL.
    pub database: String,
    pub clock_offset: ClockOffset,
    /// Lets a store that has never had a key be served beyond loopback.
    pub allow_anonymous: bool,
    /// Mail needs both of these.
    pub smtp_url: Option<String>,
    pub mail_from: Option<String>,
    /// Each is `HOST` or `HOST:PORT`. With any, the secret is required.
    pub webhook_allow: Vec<String>,
    pub webhook_secret: Option<String>,
}

impl Settings {
    pub fn new(listen: SocketAddr, database: &str) -> Self {
        Self {
            listen,
            database: database.to_owned(),
            clock_offset: ClockOffset::default(),
            allow_anonymous: false,
            smtp_url: None,
            mail_from: None,
            webhook_allow: Vec::new(),
            webhook_secret: None,
        }
    }
}

pub struct Server {
    address: SocketAddr,
    engine: Arc<Engine>,
    health: HealthReporter,
    stopping: CancellationToken,
    serving: JoinHandle<Result<(), tonic::transport::Error>>,
}

impl Server {
    /// Returns once the store is migrated and calls are being served.
    pub async fn start(settings: Settings) -> anyhow::Result<Self> {
        let couriers = Couriers {
            mailer: Mailer::new(settings.smtp_url.as_deref(), settings.mail_from.as_deref())?,
            webhooks: Webhooks::new(&settings.webhook_allow, settings.webhook_secret.as_deref())?,
        };
        let listen = settings.listen;
        let incoming = TcpIncoming::bind(listen)
            .with_context(|| {
                format!("cannot listen on {listen}; choose another address with --listen")
            })?
            .with_nodelay(Some(true));
        let address = incoming.local_addr()?;

        let store = Store::open(&settings.database, settings.clock_offset).await?;
        info!("data is in the {}", store.location());
        let keyring = Keyring::load(&store).await?;
        if let Err(error) = exposure::check(address, &keyring, settings.allow_anonymous) {
            store.close().await;
            return Err(error);
        }
        let engine = Engine::start(store, keyring, Box::new(couriers));
        let (routes, health) = routes::all(Arc::clone(&engine))?;
        routes::report_health(&health, ServingStatus::Serving).await;

        let stopping = CancellationToken::new();
        let serving = tonic::transport::Server::builder()
            .http2_keepalive_interval(Some(KEEPALIVE))
            .http2_keepalive_timeout(Some(KEEPALIVE))
            .max_concurrent_streams(MAX_STREAMS)
            // Cancelling calls is ordinary here, and must not cost a client its connection.
            .http2_max_pending_accept_reset_streams(Some(MAX_STREAMS as usize))
            .accept_http1(true)
            .serve_with_incoming_shutdown(
                Gateway::new(routes, Arc::clone(&engine), address),
                incoming,
                stopping.clone().cancelled_owned(),
            );
        let serving = tokio::spawn(serving);
        info!("listening on {address}");
        Ok(Self { address, engine, health, stopping, serving })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Ends waits and streams, lets other calls finish, and closes the store.
    pub async fn stop(mut self) {
        routes::report_health(&self.health, ServingStatus::NotServing).await;
        self.engine.begin_closing();
        self.stopping.cancel();
        // tonic would wait for ever for an unread stream or a silent connection.
        if timeout(GRACE, &mut self.serving).await.is_err() {
            self.serving.abort();
        }
        if timeout(GRACE, self.engine.close()).await.is_err() {
            warn!("the store did not close in time");
        }
        info!("stopped");
    }
}
