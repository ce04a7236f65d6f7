//! From a request's headers to its caller.

use axum::http::{HeaderMap, header::AUTHORIZATION};
use tonic::Status;

use crate::{domain::Caller, engine::Engine};

/// Goes by the keys as they were last read, so it answers while the store is away.
pub async fn caller(engine: &Engine, headers: &HeaderMap) -> Result<Caller, Status> {
    Ok(engine.keyring().identify(bearer_token(headers)).await?)
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) =
        str::from_utf8(headers.get(AUTHORIZATION)?.as_bytes()).ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("Bearer").then(|| token.trim())
}
