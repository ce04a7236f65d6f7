//! The style sheet, script and icon, which are compiled in.

use std::sync::LazyLock;

use axum::{
    extract::{Path, RawQuery},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use xxhash_rust::xxh3::xxh3_64;

const ASSETS: [(&str, &str, &str); 3] = [
    (
        "console.css",
        "text/css; charset=utf-8",
        concat!(
            include_str!("assets/base.css"),
            include_str!("assets/forms.css"),
            include_str!("assets/pages.css")
        ),
    ),
    (
        "console.js",
        "text/javascript; charset=utf-8",
        concat!(include_str!("assets/live.js"), include_str!("assets/forms.js")),
    ),
    ("icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

static VERSION: LazyLock<String> = LazyLock::new(|| {
    format!("{:x}", ASSETS.iter().fold(0, |hash, (.., text)| hash ^ xxh3_64(text.as_bytes())))
});

pub fn path(name: &str) -> String {
    format!("/assets/{name}?{}", *VERSION)
}

pub async fn serve(Path(name): Path<String>, RawQuery(version): RawQuery) -> Response {
    let Some((_, kind, text)) = ASSETS.into_iter().find(|(own, ..)| *own == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    // During an upgrade, the page may have come from a replica with other assets.
    let is_ours = version.as_ref() == Some(&VERSION);
    let keeping = if is_ours { "max-age=31536000, immutable" } else { "no-store" };
    ([(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, keeping)], text).into_response()
}
