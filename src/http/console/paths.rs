//! The console's own addresses.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::proto::Queue;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// By id where browsers or proxies would read the name as steps through folders, even encoded.
pub fn queue(queue: &Queue) -> String {
    let is_awkward = matches!(&*queue.name, "." | "..") || queue.name.contains(['/', '\\']);
    format!("/queues/{}", encode(if is_awkward { &queue.id } else { &queue.name }))
}

pub fn item(of: &Queue, id: &str) -> String {
    format!("{}/items/{}", queue(of), encode(id))
}

pub fn with_query(path: &str, pairs: &[(&str, &str)]) -> String {
    let query = serde_urlencoded::to_string(pairs).expect("texts can be encoded");
    if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
}

/// An address that a form gave, if it cannot lead to another site.
pub fn on_this_site(given: &str) -> Option<&str> {
    // Browsers read a backslash as a slash, and drop tabs and line ends.
    let is_plain = given.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    (is_plain && given.starts_with('/') && !given.starts_with("//")).then_some(given)
}
