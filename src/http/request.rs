//! Reads a Connect request's headers and body.

use std::time::Duration;

use axum::{
    body::Body,
    http::{HeaderMap, request::Parts},
};
use futures_util::TryStreamExt;
use prost_reflect::{DynamicMessage, MethodDescriptor};
use tokio::time::Instant;
use tonic::Status;

use super::json;
use crate::{domain::Error, grpc::PREFIX_BYTES};

#[derive(Clone, Copy)]
pub enum Framing {
    /// The body is the message.
    Unary,
    /// Each message has a prefix.
    Stream,
}

impl Framing {
    pub fn of(method: &MethodDescriptor) -> Self {
        if method.is_server_streaming() { Self::Stream } else { Self::Unary }
    }

    pub fn content_type(self) -> &'static str {
        match self {
            Self::Unary => "application/json",
            Self::Stream => "application/connect+json",
        }
    }
}

pub fn deadline(headers: &HeaderMap) -> Result<Option<Instant>, Status> {
    let Some(given) = headers.get("connect-timeout-ms") else { return Ok(None) };
    match given.to_str().unwrap_or_default().parse() {
        Ok(millis @ 1..=9_999_999_999) => Ok(Some(Instant::now() + Duration::from_millis(millis))),
        _ => {
            let problem = format!("must be a positive number of up to 10 digits, but is {given:?}");
            Err(Error::invalid("Connect-Timeout-Ms", problem).into())
        }
    }
}

pub async fn message(
    method: &MethodDescriptor,
    head: &Parts,
    body: Body,
) -> Result<DynamicMessage, Status> {
    check_head(head)?;
    let body = read(body).await?;
    let text = match Framing::of(method) {
        Framing::Unary => &body,
        Framing::Stream => without_prefix(&body)?,
    };
    Ok(json::parse(method.input(), text)?)
}

fn check_head(head: &Parts) -> Result<(), Status> {
    let differs = |name, value| head.headers.get(name).is_some_and(|given| given != value);
    if differs("content-encoding", "identity") || differs("connect-content-encoding", "identity") {
        return Err(Status::unimplemented("the only supported encoding is identity"));
    }
    if differs("connect-protocol-version", "1") {
        return Err(Error::invalid("Connect-Protocol-Version", "must be 1").into());
    }
    if head.uri.query().is_some_and(|query| !query.is_empty()) {
        return Err(Error::invalid("URL", "must have no query; the fields go in the body").into());
    }
    Ok(())
}

/// The listener limits a body, and fails it with the refusal.
async fn read(body: Body) -> Result<Vec<u8>, Status> {
    let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
    while let Some(chunk) = chunks.try_next().await.map_err(|it| Status::from_error(it.into()))? {
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

fn without_prefix(body: &[u8]) -> Result<&[u8], Error> {
    match body.split_first_chunk::<PREFIX_BYTES>() {
        Some((&[0, length @ ..], text)) if u32::from_be_bytes(length) as usize == text.len() => {
            Ok(text)
        }
        _ => Err(Error::invalid(
            "body",
            "must be one message: a zero byte, the JSON's length in 4 bytes (big-endian), and the JSON",
        )),
    }
}
