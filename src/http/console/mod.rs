//! The web console: pages rendered here, from the calls that any client could make.

mod assets;
mod charts;
mod form;
mod layout;
mod pages;
mod paths;
mod payload;
mod search;
mod session;
mod show;
mod trouble;
mod turns;
mod widgets;

use std::{sync::Arc, time::Instant};

use axum::{
    Router,
    extract::{DefaultBodyLimit, Request, State},
    http::{HeaderMap, HeaderValue, Method, StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{get, post},
};

use self::{
    pages::{act, correct, download, edit, entry, item, queue, queues, rules, sign_in, upload},
    session::Visit,
    trouble::Trouble,
    turns::Turns,
};
use crate::{
    client::Client,
    engine::Engine,
    proto::{Notification, Schedule},
};

/// Room for the largest input or schemas, at three bytes for each of theirs.
const MAX_FORM_BYTES: usize = 8 << 20;

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    // With no-referrer, a browser would not name the Origin of our own forms.
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

#[derive(Clone)]
struct Console {
    /// Only to tell whose key a visitor has. All else goes through the client.
    engine: Arc<Engine>,
    client: Client,
    uploads: Turns,
    downloads: Turns,
}

pub fn serves(path: &str) -> bool {
    let first = path.split('/').nth(1).unwrap_or_default();
    matches!(first, "" | "queues" | "new-queue" | "sign-in" | "sign-out" | "assets")
}

pub fn routes(engine: Arc<Engine>, client: Client) -> Router {
    let (uploads, downloads) = (Turns::new("uploads"), Turns::new("downloads"));
    let console = Console { engine, client, uploads, downloads };
    let upload_limit = DefaultBodyLimit::max(upload::MAX_BYTES + MAX_FORM_BYTES);
    Router::new()
        .route("/", get(queues::list))
        .route("/new-queue", get(queues::new).post(queues::create))
        .route("/queues/{queue}", get(queue::show))
        .route("/queues/{queue}/act", post(act::run))
        .route("/queues/{queue}/add", get(edit::new).post(edit::add))
        .route("/queues/{queue}/upload", get(upload::show).post(upload::run).layer(upload_limit))
        .route("/queues/{queue}/download", post(download::run))
        .route("/queues/{queue}/rules", get(rules::show).post(rules::save))
        .route("/queues/{queue}/notifications", entry::route::<Notification>())
        .route("/queues/{queue}/schedules", entry::route::<Schedule>())
        .route("/queues/{queue}/pause", post(queue::pause))
        .route("/queues/{queue}/delete", get(queues::ask_to_delete).post(queues::delete))
        .route("/queues/{queue}/items/{item}", get(item::show).post(correct::run))
        .route("/queues/{queue}/items/{item}/edit", get(edit::show).post(edit::save))
        .fallback(async || Trouble::new(StatusCode::NOT_FOUND, "There is no such page."))
        .method_not_allowed_fallback(async || {
            Trouble::new(StatusCode::METHOD_NOT_ALLOWED, "This address is not used in that way.")
        })
        .layer(middleware::from_fn_with_state(console.clone(), session::admit))
        .route("/sign-in", get(sign_in::show).post(sign_in::run))
        .route("/sign-out", post(sign_in::end))
        .route("/assets/{name}", get(assets::serve))
        .layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
        .layer(middleware::from_fn(protect))
        .with_state(console)
}

/// Around every answer.
async fn protect(request: Request, next: Next) -> Response {
    let began = Instant::now();
    let only_reads = matches!(*request.method(), Method::GET | Method::HEAD);
    let response = if only_reads || is_from_own_page(request.headers()) {
        next.run(request).await
    } else {
        Trouble::new(StatusCode::FORBIDDEN, "Only the console's own pages may send this form.")
            .into_response()
    };
    let mut response = layout::frame(response, None);
    let headers = response.headers_mut();
    for (name, value) in HEADERS {
        headers.entry(name).or_insert(HeaderValue::from_static(value));
    }
    // The script asks less often for a page that is slow.
    let timing = format!("page;dur={:.1}", began.elapsed().as_secs_f64() * 1000.0);
    headers.insert("server-timing", timing.try_into().expect("it is ASCII"));
    response
}

/// The guard has refused any Origin but our own. It overlooks the scheme, which a browser does not.
fn is_from_own_page(headers: &HeaderMap) -> bool {
    headers.contains_key(header::ORIGIN)
        && headers.get("sec-fetch-site").is_none_or(|site| site == "same-origin")
}

type Shared = State<Console>;
type Answer<T = Response> = Result<T, Trouble>;
