//! A page in place of the one that could not be shown.

use std::{error::Error, iter};

use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use maud::html;
use tonic::Status;

use super::{layout::Page, show::sentence};
use crate::http::error::http_status;

pub struct Trouble {
    pub status: StatusCode,
    pub message: String,
}

impl Trouble {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    /// The server's own reason, if it was the one to cut a request's body short.
    pub fn of_body(error: &(dyn Error + 'static)) -> Option<Self> {
        let mut causes = iter::successors(Some(error), |&cause| cause.source());
        causes.find_map(|cause| cause.downcast_ref::<Status>()).cloned().map(Self::from)
    }
}

impl From<Status> for Trouble {
    fn from(status: Status) -> Self {
        Self::new(http_status(status.code()), status.message())
    }
}

/// From reading or writing a file.
impl From<anyhow::Error> for Trouble {
    fn from(error: anyhow::Error) -> Self {
        let mut parts = Vec::new();
        for cause in error.chain() {
            if let Some(status) = cause.downcast_ref::<Status>() {
                parts.push(status.message().to_owned());
                return Self::new(http_status(status.code()), parts.join(": "));
            }
            parts.push(cause.to_string());
        }
        Self::new(StatusCode::BAD_REQUEST, parts.join(": "))
    }
}

impl From<std::io::Error> for Trouble {
    fn from(error: std::io::Error) -> Self {
        let message = format!("the server cannot keep a temporary file: {error}");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, message)
    }
}

impl IntoResponse for Trouble {
    fn into_response(self) -> Response {
        let is_passing =
            matches!(self.status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE);
        let title = match self.status {
            StatusCode::NOT_FOUND => "Not found",
            StatusCode::FORBIDDEN => "Not allowed",
            _ if is_passing => "Try again shortly",
            _ => "That did not work",
        };
        let content = html! {
            p.alert role="alert" { (sentence(&self.message)) }
            @if is_passing { p { "Reload this page to try again, with all that you had typed." } }
            p { a href="/" { "Go to the queues" } }
        };
        Page::narrow(title, content).status(self.status).into_response()
    }
}
