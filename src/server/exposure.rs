//! Keeps a server that has no keys from being opened to the network by accident.

use std::net::SocketAddr;

use anyhow::ensure;
use tracing::warn;

use crate::engine::Keyring;

pub fn check(address: SocketAddr, keyring: &Keyring, allow_anonymous: bool) -> anyhow::Result<()> {
    if keyring.is_required() {
        if allow_anonymous {
            warn!("--allow-anonymous has no effect once a key has been created");
        }
    } else if !address.ip().to_canonical().is_loopback() {
        ensure!(
            allow_anonymous,
            "refusing to listen on {address}, since there are no API keys and anyone who reached \
             it could do anything\n\
             Make one with `workqueue key create NAME --role admin` and the same --database. If a \
             service mesh checks every caller, pass --allow-anonymous instead."
        );
        warn!("there are no API keys, so anyone who can reach {address} may do anything");
    }
    Ok(())
}
