//! Assertions on refusals, each of which also holds the refusal to the contract's form.

use tonic::{Code, Status};
use tonic_types::StatusExt;
use workqueue::proto::Refusal;

use super::Reply;

fn code_of(reason: &str) -> Code {
    match reason {
        "QUEUE_NOT_FOUND" | "ITEM_NOT_FOUND" | "BATCH_NOT_FOUND" => Code::NotFound,
        "QUEUE_EXISTS" | "DUPLICATE_REFERENCE" => Code::AlreadyExists,
        "INVALID_FIELD" | "SCHEMA_VIOLATION" => Code::InvalidArgument,
        "LEASE_LOST" | "WRONG_STATE" | "ENQUEUE_PAUSED" | "QUEUE_NOT_EMPTY" | "BATCH_SEALED" => {
            Code::FailedPrecondition
        }
        "VERSION_CONFLICT" => Code::Aborted,
        "CURSOR_EXPIRED" => Code::OutOfRange,
        "INVALID_KEY" => Code::Unauthenticated,
        "NOT_ALLOWED" => Code::PermissionDenied,
        "OVERLOADED" | "STORE_FULL" => Code::ResourceExhausted,
        "STORE_UNAVAILABLE" | "SHUTTING_DOWN" => Code::Unavailable,
        _ => panic!("the contract has no reason {reason}"),
    }
}

/// The reason for an entry's refusal, or "" if it was accepted.
#[track_caller]
pub fn reason<'a>(refusal: impl Into<Option<&'a Refusal>>) -> &'a str {
    let Some(refusal) = refusal.into() else {
        return "";
    };
    assert_eq!(Code::from(refusal.code), code_of(&refusal.reason), "{refusal:?}");
    assert!((1..=256).contains(&refusal.message.len()), "{refusal:?}");
    &refusal.reason
}

pub trait Refused: Sized {
    #[track_caller]
    fn refused(self, reason: &str) -> Status;

    #[track_caller]
    fn invalid(self, field: &str) -> Status {
        self.refused_at("INVALID_FIELD", field)
    }

    #[track_caller]
    fn refused_at(self, reason: &str, field: &str) -> Status {
        let status = self.refused(reason);
        let details = status.get_details_bad_request().expect("no BadRequest");
        assert_eq!(each!(details.field_violations, field), [field], "{}", status.message());
        assert!(status.message().contains(field), "{status}");
        status
    }

    /// The id of the item that has the reference, if the refusal names one.
    #[track_caller]
    fn duplicate_of(self) -> Option<String> {
        let info = self.refused("DUPLICATE_REFERENCE").get_details_error_info();
        info.unwrap().metadata.remove("item_id")
    }
}

impl<T> Refused for Reply<T> {
    fn refused(self, expected: &str) -> Status {
        let Err(status) = self else {
            panic!("the call succeeded, but should have got {expected}");
        };
        let Some(info) = status.get_details_error_info() else {
            panic!("no ErrorInfo in {status}");
        };
        assert_eq!(info.domain, "workqueue");
        let refusal =
            msg!(Refusal, code = status.code(), reason = info.reason, message = status.message());
        assert_eq!(reason(&refusal), expected, "{}", refusal.message);
        status
    }
}
