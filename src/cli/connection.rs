//! How every client command reaches its server.

use std::time::Duration;

use anyhow::{Context, anyhow};
use hyper_util::{client::legacy::connect::HttpConnector, rt::TokioIo};
use tokio::runtime;
use tonic::transport::Endpoint;
use tower::ServiceExt;

use super::tls::{self, TlsArgs};
use crate::{client::Client, corked::Corked};

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A server that has vanished is noticed within twice this.
const KEEPALIVE: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
pub struct ServerArgs {
    /// The server to call
    #[arg(
        long,
        global = true,
        help_heading = "Common options",
        value_name = "URL",
        env = "WORKQUEUE_SERVER",
        default_value = "http://127.0.0.1:50051"
    )]
    pub server: String,

    /// The key from `workqueue key create`, for a server that needs one
    #[arg(
        long,
        global = true,
        help_heading = "Common options",
        value_name = "KEY",
        env = "WORKQUEUE_API_KEY",
        hide_env_values = true
    )]
    api_key: Option<String>,

    #[command(flatten)]
    tls: TlsArgs,
}

impl ServerArgs {
    /// Connects, and runs a command to its end.
    pub fn run(
        &self,
        command: impl AsyncFnOnce(Client) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        // One thread leaves the other cores to a server on the same machine.
        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async { command(self.connect().await?).await })
    }

    pub async fn connect(&self) -> anyhow::Result<Client> {
        let server = &self.server;
        let endpoint = Endpoint::from_shared(server.clone())
            .ok()
            .filter(|endpoint| matches!(endpoint.uri().scheme_str(), Some("http" | "https")))
            .with_context(|| {
                format!("--server must be a URL such as http://127.0.0.1:50051, not {server:?}")
            })?
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(KEEPALIVE)
            .keep_alive_timeout(KEEPALIVE);
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let tcp = tcp.map_response(|stream| TokioIo::new(Corked::new(stream.into_inner())));
        let channel = self.tls.secure(endpoint)?.connect_with_connector(tcp).await;
        let channel = channel.map_err(|error| {
            let error = anyhow!(error);
            let cause = error.root_cause();
            match tls::advice(cause) {
                Some(advice) => anyhow!("TLS with {server} failed ({cause})\n{advice}"),
                None => anyhow!(
                    "no server answers at {server} ({cause}). Start one with `workqueue serve`, \
                     or name another with --server"
                ),
            }
        })?;
        Ok(Client::new(channel).with_key(self.api_key.as_deref().unwrap_or_default())?)
    }
}
