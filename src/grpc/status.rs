//! The one mapping from errors to gRPC.

use std::{collections::HashMap, time::Duration};

use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use crate::{domain::Error, proto::Refusal};

const MAX_MESSAGE_BYTES: usize = 256;
const MAX_DETAIL_BYTES: usize = 1000;
const OVERLOAD_RETRY_DELAY: Duration = Duration::from_millis(500);

fn code_and_reason(error: &Error) -> (Code, &'static str) {
    match error {
        Error::QueueNotFound(_) => (Code::NotFound, "QUEUE_NOT_FOUND"),
        Error::ItemNotFound(_) => (Code::NotFound, "ITEM_NOT_FOUND"),
        Error::BatchNotFound(_) => (Code::NotFound, "BATCH_NOT_FOUND"),
        Error::QueueExists(_) => (Code::AlreadyExists, "QUEUE_EXISTS"),
        Error::DuplicateReference { .. } => (Code::AlreadyExists, "DUPLICATE_REFERENCE"),
        Error::InvalidField { .. } => (Code::InvalidArgument, "INVALID_FIELD"),
        Error::SchemaViolation { .. } => (Code::InvalidArgument, "SCHEMA_VIOLATION"),
        Error::LeaseLost => (Code::FailedPrecondition, "LEASE_LOST"),
        Error::WrongState { .. } => (Code::FailedPrecondition, "WRONG_STATE"),
        Error::EnqueuePaused => (Code::FailedPrecondition, "ENQUEUE_PAUSED"),
        Error::BatchSealed(_) => (Code::FailedPrecondition, "BATCH_SEALED"),
        Error::QueueNotEmpty(_) => (Code::FailedPrecondition, "QUEUE_NOT_EMPTY"),
        Error::VersionConflict { .. } => (Code::Aborted, "VERSION_CONFLICT"),
        Error::CursorExpired => (Code::OutOfRange, "CURSOR_EXPIRED"),
        Error::InvalidKey(_) => (Code::Unauthenticated, "INVALID_KEY"),
        Error::NotAllowed(_) => (Code::PermissionDenied, "NOT_ALLOWED"),
        Error::Overloaded => (Code::ResourceExhausted, "OVERLOADED"),
        Error::StoreFull | Error::OutOfKeys(_) => (Code::ResourceExhausted, "STORE_FULL"),
        Error::StoreUnavailable => (Code::Unavailable, "STORE_UNAVAILABLE"),
        Error::ShuttingDown => (Code::Unavailable, "SHUTTING_DOWN"),
    }
}

fn message(error: &Error) -> String {
    let mut message = error.to_string();
    message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
    message
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let (code, reason) = code_and_reason(&error);
        let mut metadata = HashMap::new();
        let mut details = ErrorDetails::new();
        match &error {
            Error::DuplicateReference { holder: Some(id), .. } => {
                metadata.insert("item_id".to_owned(), id.to_string());
            }
            Error::InvalidField { field, problem } | Error::SchemaViolation { field, problem } => {
                // Details travel in a header, which clients limit to a few KiB.
                details.add_bad_request_violation(
                    field,
                    &problem[..problem.floor_char_boundary(MAX_DETAIL_BYTES)],
                );
            }
            Error::Overloaded => {
                details.set_retry_info(Some(OVERLOAD_RETRY_DELAY));
            }
            _ => {}
        }
        details.set_error_info(reason, "workqueue", metadata);
        Self::with_error_details(code, message(&error), details)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let (code, reason) = code_and_reason(&error);
        Self { code: code.into(), reason: reason.to_owned(), message: message(&error) }
    }
}
