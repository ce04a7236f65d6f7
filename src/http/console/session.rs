//! Who is visiting. All that is remembered is in their cookies, so any replica can answer.

use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, Method, StatusCode, header, request::Parts},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use base64::{Engine as _, engine::general_purpose::URL_SAFE_NO_PAD};
use chrono_tz::Tz;
use cookie::{Cookie, SameSite};
use tonic::{Code, Status};

use super::{Console, Shared, layout, pages::sign_in, trouble::Trouble};
use crate::{
    client::Client,
    domain::{Caller, Permission},
    files::Zone,
    http::OverTls,
};

pub const KEY: &str = "workqueue_key";
/// The script sets it.
const ZONE: &str = "workqueue_zone";
const NOTICE: &str = "workqueue_notice";
/// A cookie holds 4 KiB.
const MAX_NOTICE_BYTES: usize = 2000;

#[derive(Clone)]
pub struct Visit {
    /// It has the visitor's key.
    pub client: Client,
    pub caller: Caller,
    pub time_zone: Tz,
    /// What came of the form that led here.
    pub notice: Option<String>,
    /// Whether the script asks, for a page that is showing already.
    pub is_update: bool,
}

impl Visit {
    pub fn zone(&self) -> Zone {
        Zone(Some(self.time_zone))
    }

    /// Only decides what is shown. The services decide what is done.
    pub fn may(&self, permission: Permission) -> bool {
        self.caller.may(permission)
    }

    /// Spares someone a form that they could not send.
    pub fn require(&self, permission: Permission) -> Result<(), Status> {
        Ok(self.caller.require(permission)?)
    }
}

#[derive(Clone)]
struct Notice(String);

/// Leads on to a page, which says what was done.
pub fn done(path: &str, notice: impl Into<String>) -> Response {
    (axum::Extension(Notice(notice.into())), Redirect::to(path)).into_response()
}

pub async fn admit(State(console): Shared, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    let (is_secure, is_get) = (is_secure(&parts), parts.method == Method::GET);
    let is_from_script = parts.headers.contains_key("in-place");
    let key = cookie(&parts.headers, KEY);
    let here =
        parts.uri.path_and_query().filter(|_| is_get).map_or("/", |it| it.as_str()).to_owned();
    let visit = match visit(&console, &parts.headers, key.as_deref()).await {
        Ok(visit) => visit,
        Err(status) if status.code() == Code::Unauthenticated => {
            return sign_in::page(&here, key.map(|_| status)).into_response();
        }
        Err(status) => return Trouble::from(status).into_response(),
    };
    parts.extensions.insert(visit.clone());
    let response = next.run(Request::from_parts(parts, body)).await;
    // The keys may have changed between its calls.
    if response.status() == StatusCode::UNAUTHORIZED {
        return sign_in::page(&here, None).into_response();
    }
    let mut response = layout::frame(response, Some(&visit));

    let notice = response.extensions_mut().remove::<Notice>().map(|Notice(text)| {
        URL_SAFE_NO_PAD.encode(&text[..text.floor_char_boundary(MAX_NOTICE_BYTES)])
    });
    if notice.is_some() || visit.notice.is_some() {
        response.headers_mut().append(header::SET_COOKIE, set(NOTICE, notice, is_secure));
    }
    // A script would follow the redirect by itself, and use the notice up.
    if is_from_script && response.status().is_redirection() {
        *response.status_mut() = StatusCode::NO_CONTENT;
    }
    response
}

async fn visit(console: &Console, headers: &HeaderMap, key: Option<&str>) -> Result<Visit, Status> {
    // Another tab's live update must not use the notice up.
    let is_update = headers.contains_key("live-update");
    let notice = cookie(headers, NOTICE).filter(|_| !is_update);
    Ok(Visit {
        caller: console.engine.keyring().identify(key).await?,
        client: console.client.clone().with_key(key.unwrap_or_default())?,
        time_zone: cookie(headers, ZONE).and_then(|name| name.parse().ok()).unwrap_or(Tz::UTC),
        is_update,
        notice: notice.and_then(|text| String::from_utf8(URL_SAFE_NO_PAD.decode(text).ok()?).ok()),
    })
}

fn cookie(headers: &HeaderMap, name: &str) -> Option<String> {
    // Another program on this host may have set one that is not ASCII.
    let lines = headers.get_all(header::COOKIE).iter();
    lines
        .flat_map(|line| Cookie::split_parse(String::from_utf8_lossy(line.as_bytes())).flatten())
        .find(|cookie| cookie.name() == name)
        .map(|cookie| cookie.value().to_owned())
}

/// It lasts until the browser closes, and no value removes it. Lax lets a link in a mail work.
pub fn set(name: &'static str, value: Option<String>, is_secure: bool) -> HeaderValue {
    let cookie = Cookie::build((name, value.clone().unwrap_or_default()));
    let cookie = cookie.path("/").http_only(true).same_site(SameSite::Lax).secure(is_secure);
    let cookie = if value.is_some() { cookie } else { cookie.removal() };
    cookie.to_string().try_into().expect("keys and notices are ASCII")
}

/// A form's Origin tells of a proxy that adds no header of its own.
pub fn is_secure(request: &Parts) -> bool {
    let says = |name: &str, sign: &str| {
        let value = request.headers.get(name).and_then(|value| value.to_str().ok());
        value.is_some_and(|value| value.to_ascii_lowercase().contains(sign))
    };
    request.extensions.get::<OverTls>().is_some()
        || says("origin", "https://")
        || says("x-forwarded-proto", "https")
        || says("forwarded", "proto=https")
}
