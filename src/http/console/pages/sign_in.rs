//! Signing in with an API key, and out.

use axum::{
    extract::State,
    http::{StatusCode, header, request::Parts},
    response::{IntoResponse, Redirect, Response},
};
use maud::html;
use tonic::{Code, Status};

use crate::http::console::{Answer, Shared, form::Form, layout::Page, paths, session};

pub fn page(next: &str, refusal: Option<Status>) -> Page {
    let mut form = Form::default();
    if let Some(status) = refusal {
        form.refuse("key", status.message());
    }
    let hint = "Whoever runs this server makes keys, with “workqueue key create”.";
    let content = html! {
        form.card.stack method="post" action="/sign-in" {
            input type="hidden" name="next" value=(next);
            (form.field("key", "Your key").hint(hint).secret())
            .buttons { button.primary { "Sign in" } }
        }
    };
    Page::narrow("Sign in", content).status(StatusCode::UNAUTHORIZED)
}

pub async fn show() -> Page {
    page("/", None).status(StatusCode::OK)
}

pub async fn run(State(console): Shared, request: Parts, form: Form) -> Answer {
    let next = paths::on_this_site(form.get("next")).unwrap_or("/");
    let key = form.get("key").trim();
    match console.engine.keyring().identify(Some(key)).await.map_err(Status::from) {
        // A server with no keys takes any text, which must not become a cookie.
        Ok(caller) => Ok(remember(&request, caller.key().map(|_| key.to_owned()), next)),
        Err(status) if status.code() == Code::Unauthenticated => {
            Ok(page(next, Some(status)).into_response())
        }
        Err(status) => Err(status.into()),
    }
}

pub async fn end(request: Parts) -> Response {
    remember(&request, None, "/sign-in")
}

fn remember(request: &Parts, key: Option<String>, next: &str) -> Response {
    let cookie = session::set(session::KEY, key, session::is_secure(request));
    ([(header::SET_COOKIE, cookie)], Redirect::to(next)).into_response()
}
