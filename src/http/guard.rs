//! Keeps web pages from using a server that their browser can reach.

use std::net::IpAddr;

use axum::http::{HeaderValue, Request, header, uri::Authority};
use tonic::Status;

/// `trusts_loopback`: the server has no keys, and only its address keeps others out.
pub fn check<B>(request: &Request<B>, trusts_loopback: bool) -> Result<(), Status> {
    let headers = request.headers();
    let host = request.uri().authority().cloned().or_else(|| {
        headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok())
    });
    // A page whose own name has been pointed at 127.0.0.1 is its own origin. Only Host tells.
    if trusts_loopback && !host.as_ref().is_some_and(is_loopback) {
        return Err(Status::permission_denied(
            "the server listens on loopback and has no API keys, so Host must be localhost, 127.0.0.1 or [::1]",
        ));
    }
    let is_own = |origin| host.as_ref().is_some_and(|host| is_origin_of(origin, host));
    if !headers.get_all(header::ORIGIN).iter().all(is_own) {
        return Err(Status::permission_denied(
            "a web page of another Origin may not call this server",
        ));
    }
    Ok(())
}

fn is_loopback(authority: &Authority) -> bool {
    let name = authority.host().trim_matches(['[', ']']);
    name.eq_ignore_ascii_case("localhost")
        || name.parse::<IpAddr>().is_ok_and(|address| address.to_canonical().is_loopback())
}

/// The scheme does not count, since a proxy may have taken TLS off.
fn is_origin_of(origin: &HeaderValue, host: &Authority) -> bool {
    let parts = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
    parts.is_some_and(|(_, authority)| host == authority)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The suite's servers all listen on loopback.
    #[test]
    fn off_loopback_any_host_will_do_but_not_any_origin() {
        let from = |origin| {
            let request = Request::post("/").header("host", "queues.example");
            check(&request.header("origin", origin).body(()).unwrap(), false)
        };
        assert!(from("https://queues.example").is_ok());
        assert!(from("https://page.example").is_err());
    }
}
