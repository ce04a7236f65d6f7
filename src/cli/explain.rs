//! Turns an error into a message that says what to do next.

use std::error::Error;

use tonic::{Code, Status};
use tonic_types::StatusExt;

use crate::{client, ui::rules::flag_for};

/// The error and its causes on one line, and then any advice.
pub fn explain(error: &anyhow::Error) -> String {
    let mut text = String::new();
    for cause in error.chain() {
        let status = cause.downcast_ref::<Status>();
        let part = status.map_or_else(|| cause.to_string(), describe);
        // Many libraries repeat a cause in their own message.
        if !text.contains(&part) {
            text = if text.is_empty() { part } else { format!("{text}: {part}") };
        }
        if status.is_some() {
            break;
        }
    }
    text
}

fn describe(status: &Status) -> String {
    let message = status.message();
    let Some(reason) = client::reason(status) else { return describe_foreign(status) };
    if reason == "INVALID_FIELD"
        && let Some(details) = status.get_details_bad_request()
        && let Some(violation) = details.field_violations.first()
        && let Some(flag) = flag_for(&violation.field)
    {
        return format!("--{flag}: {}", violation.description);
    }
    match advice(&reason) {
        Some(advice) => format!("{message}\n{advice}"),
        None => message.to_owned(),
    }
}

/// A status that no workqueue server made.
fn describe_foreign(status: &Status) -> String {
    let root = std::iter::successors(status.source(), |&cause| cause.source()).last();
    let cause = root.map_or_else(|| status.message().to_owned(), ToString::to_string);
    if client::is_passing(status) {
        format!(
            "the connection to the server failed ({cause}), and a change may or may not have been \
             made\nCheck that `workqueue serve` is running, and that --server names it: with https:// \
             if it uses TLS, and with --client-cert if it asks for that."
        )
    } else if matches!(status.code(), Code::Unimplemented | Code::Unknown) {
        format!(
            "the server does not know this call ({cause})\n\
             Check that --server names a workqueue server as new as this program."
        )
    } else {
        cause
    }
}

fn advice(reason: &str) -> Option<&'static str> {
    Some(match reason {
        "QUEUE_NOT_FOUND" => {
            "Create it with `workqueue queue create NAME`, or look for it with \
             `workqueue queue list`."
        }
        "ITEM_NOT_FOUND" => "Look for it with `workqueue item list QUEUE`.",
        "QUEUE_EXISTS" => "Change it with `workqueue queue update`, or choose another name.",
        "QUEUE_NOT_EMPTY" => "To do that, run this again with --force.",
        "DUPLICATE_REFERENCE" => "See that item with `workqueue item show QUEUE ITEM`.",
        "SCHEMA_VIOLATION" => "See the schema with `workqueue queue show QUEUE`.",
        "WRONG_STATE" => "See how it stands with `workqueue item show QUEUE ITEM`.",
        "ENQUEUE_PAUSED" => {
            "Let it take items again with `workqueue queue resume QUEUE --enqueue`."
        }
        "BATCH_SEALED" => "Put the items in a batch of another name.",
        "VERSION_CONFLICT" => "Someone changed it meanwhile. Run this again.",
        "CURSOR_EXPIRED" => {
            "Begin at the oldest event that is kept, with --from-start and no --cursor. \
             A subscription must first be ended with --forget."
        }
        "INVALID_KEY" => {
            "Set WORKQUEUE_API_KEY, or pass --api-key. To make a key, run \
             `workqueue key create NAME --role ROLE` with the server's --database."
        }
        "NOT_ALLOWED" => {
            "Use a key that allows this. `workqueue key list` shows each key's role and queues."
        }
        "STORE_FULL" => "Make room on the store's disk; writes then resume by themselves.",
        "STORE_UNAVAILABLE" => "The server's log says why it cannot reach its database.",
        "SHUTTING_DOWN" => "Run this again once it is back.",
        _ => return None,
    })
}
