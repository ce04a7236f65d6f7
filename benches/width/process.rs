//! A `workqueue serve` process with default settings, on loopback. `overload.rs` uses it too.

use std::{
    fs,
    net::{SocketAddr, TcpListener},
    path::Path,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use tokio::{
    process::{Child, Command},
    time::sleep,
};
use tonic::transport::{Channel, Endpoint};

pub async fn start(binary: &Path, database: &str) -> Result<(Child, SocketAddr, Channel)> {
    let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    let mut command = Command::new(binary);
    command.args(["serve", "--listen", &address.to_string(), "--database", database]);
    let child =
        command.env_clear().env("RUST_LOG", "error,workqueue=warn").kill_on_drop(true).spawn()?;
    let endpoint = Endpoint::from_shared(format!("http://{address}"))?;
    for _ in 0..6000 {
        if let Ok(channel) = endpoint.connect().await {
            return Ok((child, address, channel));
        }
        sleep(Duration::from_millis(5)).await;
    }
    bail!("the server did not start")
}

pub fn peak_megabytes(server: &Child) -> Result<usize> {
    let status = fs::read_to_string(format!("/proc/{}/status", server.id().context("it died")?))?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("it died")?;
    Ok(line.trim_end_matches("kB").trim().parse::<usize>()? * 1024 / 1_000_000)
}
