//! Lets a container that has no other program check its own server.

use std::time::Duration;

use anyhow::{Context, ensure};
use tokio::time::timeout;
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

use super::{connection::ServerArgs, output};
use crate::monitor::LIVENESS;

const PATIENCE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    /// Ask only whether the process answers, whatever the state of its database
    #[arg(long)]
    live: bool,

    #[command(flatten)]
    server: ServerArgs,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let (service, verdict) = if args.live { (LIVENESS, "live") } else { ("", "ready") };
    args.server.run(async |client| {
        let request = HealthCheckRequest { service: service.to_owned() };
        let reply = timeout(PATIENCE, HealthClient::new(client).check(request)).await;
        let reply = reply.ok().context("the server took the connection, but does not answer")??;
        ensure!(
            reply.get_ref().status() == ServingStatus::Serving,
            "the server is not ready: its database does not answer, or it is shutting down"
        );
        output::print(verdict)
    })
}
