//! What surrounds every page.

use axum::{
    Extension,
    body::Body,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use maud::{DOCTYPE, Markup, html};

use super::{Visit, assets, paths};
use crate::proto::Queue;

/// A handler's answer. [`frame`] makes a document of it.
#[derive(Clone)]
pub struct Page {
    title: String,
    /// The names and addresses of the pages above it.
    trail: Vec<(String, String)>,
    content: Markup,
    status: StatusCode,
    is_live: bool,
}

impl Page {
    pub fn new(title: impl Into<String>, content: Markup) -> Self {
        let (title, status) = (title.into(), StatusCode::OK);
        Self { title, trail: Vec::new(), content, status, is_live: false }
    }

    /// One column under the title, as for a form.
    pub fn narrow(title: &str, content: Markup) -> Self {
        Self::new(title, html! { .narrow { h1 { (title) } (content) } })
    }

    pub fn under(mut self, name: &str, path: String) -> Self {
        self.trail.push((name.to_owned(), path));
        self
    }

    pub fn under_queue(self, queue: &Queue) -> Self {
        self.under(&queue.name, paths::queue(queue))
    }

    pub fn status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    /// The script keeps its `data-live` parts up to date, unless it shows a refusal.
    pub fn live(self) -> Self {
        Self { is_live: true, ..self }
    }

    fn document(&self, visit: Option<&Visit>) -> Markup {
        let zone = visit.map(|visit| visit.time_zone.name());
        html! {
            (DOCTYPE)
            html lang="en" data-zone=[zone] {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title {
                        (self.title) " · "
                        @for (name, _) in self.trail.iter().rev() { (name) " · " }
                        "workqueue"
                    }
                    link rel="icon" href=(assets::path("icon.svg"));
                    link rel="stylesheet" href=(assets::path("console.css"));
                    script type="module" src=(assets::path("console.js")) {}
                }
                body {
                    (self.bar(visit))
                    main #main {
                        @if let Some(notice) = visit.and_then(|visit| visit.notice.as_ref()) {
                            p.notice role="status" { (notice) }
                        }
                        (self.content)
                    }
                    @if let Some(zone) = zone { footer { "Times are in " (zone) "." } }
                }
            }
        }
    }

    fn bar(&self, visit: Option<&Visit>) -> Markup {
        html! {
            header.bar {
                a.skip href="#main" { "Skip to the content" }
                nav aria-label="Where you are" {
                    a.brand href="/" { img src=(assets::path("icon.svg")) alt=""; "workqueue" }
                    @for (name, path) in &self.trail { a href=(path) { bdi { (name) } } }
                }
                @if self.is_live && self.status.is_success() { span #pulse role="status" {} }
                @if let Some(key) = visit.and_then(|visit| visit.caller.key()) {
                    form method="post" action="/sign-out" {
                        span.who { bdi { (key.name) } " · " (key.role.name()) }
                        button.quiet { "Sign out" }
                    }
                }
            }
        }
    }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        (self.status, Extension(self)).into_response()
    }
}

/// Leaves alone an answer that is not a [`Page`].
pub fn frame(mut response: Response, visit: Option<&Visit>) -> Response {
    if let Some(page) = response.extensions_mut().remove::<Page>() {
        *response.body_mut() = Body::from(page.document(visit).into_string());
        let headers = response.headers_mut();
        headers.remove(header::CONTENT_LENGTH);
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("text/html; charset=utf-8"));
        if page.status == StatusCode::UNAUTHORIZED {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
    }
    response
}
