//! A gRPC status as a Connect error.

use axum::{
    Extension,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use prost::Message;
use prost_reflect::DynamicMessage;
use prost_types::Any;
use serde_json::{Value, json};
use tonic::{Code, Status};

use super::request::Framing;
use crate::proto::json::POOL;

fn name_and_http_status(code: Code) -> (&'static str, u16) {
    match code {
        Code::InvalidArgument => ("invalid_argument", 400),
        Code::FailedPrecondition => ("failed_precondition", 400),
        Code::OutOfRange => ("out_of_range", 400),
        Code::Unauthenticated => ("unauthenticated", 401),
        Code::PermissionDenied => ("permission_denied", 403),
        Code::NotFound => ("not_found", 404),
        Code::AlreadyExists => ("already_exists", 409),
        Code::Aborted => ("aborted", 409),
        Code::ResourceExhausted => ("resource_exhausted", 429),
        Code::Cancelled => ("canceled", 499),
        Code::Ok | Code::Unknown => ("unknown", 500),
        Code::Internal => ("internal", 500),
        Code::DataLoss => ("data_loss", 500),
        Code::Unimplemented => ("unimplemented", 501),
        Code::Unavailable => ("unavailable", 503),
        Code::DeadlineExceeded => ("deadline_exceeded", 504),
    }
}

pub fn http_status(code: Code) -> StatusCode {
    StatusCode::from_u16(name_and_http_status(code).1).expect("each has three digits")
}

pub fn response(status: &Status) -> Response {
    let content_type = [(header::CONTENT_TYPE, Framing::Unary.content_type())];
    let challenge =
        (status.code() == Code::Unauthenticated).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
    // For the count of calls.
    let refusal = Extension(status.clone());
    (http_status(status.code()), content_type, challenge, refusal, to_json(status).to_string())
        .into_response()
}

pub fn to_json(status: &Status) -> Value {
    let (code, _) = name_and_http_status(status.code());
    let details = tonic_types::Status::decode(status.details()).unwrap_or_default().details;
    let details: Vec<_> = details.iter().map(detail).collect();
    json!({ "code": code, "message": status.message(), "details": details })
}

/// Connect's clients read `value`, and people `debug`.
fn detail(detail: &Any) -> Value {
    let name = detail.type_url.rsplit('/').next().unwrap_or_default();
    let debug = POOL
        .get_message_by_name(name)
        .and_then(|descriptor| DynamicMessage::decode(descriptor, detail.value.as_slice()).ok());
    json!({ "type": name, "value": BASE64_STANDARD_NO_PAD.encode(&detail.value), "debug": debug })
}
