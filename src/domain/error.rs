use uuid::Uuid;

use super::field::quote;
use crate::proto::ItemState;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Every way in which a call can fail.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no queue {}", quote(.0))]
    QueueNotFound(String),
    #[error("the queue has no item with {0}")]
    ItemNotFound(String),
    #[error("the queue has no batch {}", quote(.0))]
    BatchNotFound(String),
    #[error("a queue named {} already exists; letter case does not count", quote(.0))]
    QueueExists(String),
    #[error("{field}: {} is already the reference of {}", quote(.reference), holder_text(*.holder))]
    DuplicateReference {
        field: String,
        reference: String,
        /// `None` if the holder is in the same call, and is refused with it.
        holder: Option<Uuid>,
    },
    #[error("{field}: {problem}")]
    InvalidField { field: String, problem: String },
    #[error("{field}: {problem}")]
    SchemaViolation { field: String, problem: String },
    #[error("lease_token: the lease has ended or never existed; leave the item to others")]
    LeaseLost,
    #[error("the item is {}, and {rule}", .state.as_str_name().trim_start_matches("ITEM_STATE_"))]
    WrongState { state: ItemState, rule: &'static str },
    #[error("the queue takes no new items while enqueue_paused is set")]
    EnqueuePaused,
    #[error("the batch {} is sealed, and takes no more items", quote(.0))]
    BatchSealed(String),
    #[error("the queue holds {0} items; set force to delete them with it")]
    QueueNotEmpty(i64),
    #[error("{field}: {given} was given, but the current version is {current}")]
    VersionConflict { field: String, given: i64, current: i64 },
    #[error("cursor: it belongs to another queue, or to events that the store no longer has")]
    CursorExpired,
    #[error("{0}")]
    InvalidKey(&'static str),
    #[error("{0}")]
    NotAllowed(String),
    #[error("the server has more calls than it can carry; try again shortly")]
    Overloaded,
    #[error("the store's disk is full")]
    StoreFull,
    #[error("the store has used every key that it has for {0}")]
    OutOfKeys(&'static str),
    #[error("the store is unavailable, and the call may or may not have taken effect")]
    StoreUnavailable,
    #[error("the server is shutting down")]
    ShuttingDown,
}

fn holder_text(holder: Option<Uuid>) -> String {
    match holder {
        Some(id) => format!("item {id}"),
        None => "an earlier item in this call".to_owned(),
    }
}

impl Error {
    pub fn invalid(field: impl Into<String>, problem: impl Into<String>) -> Self {
        Self::InvalidField { field: field.into(), problem: problem.into() }
    }

    pub fn duplicate(reference: &str, holder: Option<Uuid>) -> Self {
        Self::DuplicateReference {
            field: "reference".to_owned(),
            reference: reference.to_owned(),
            holder,
        }
    }

    /// A caller that gives 0 takes any version.
    pub fn check_version(given: i64, current: i64) -> Result<()> {
        if given != 0 && given != current {
            return Err(Self::VersionConflict { field: "version".to_owned(), given, current });
        }
        Ok(())
    }

    pub fn no_item(id: Uuid) -> Self {
        Self::ItemNotFound(format!("id {id}"))
    }

    /// The item that a duplicate's reference belongs to.
    pub fn holder(&self) -> Option<Uuid> {
        match self {
            Self::DuplicateReference { holder, .. } => *holder,
            _ => None,
        }
    }

    /// Puts the path of the enclosing message before the field that the error names.
    pub fn within(mut self, parent: &str) -> Self {
        if let Self::InvalidField { field, .. }
        | Self::SchemaViolation { field, .. }
        | Self::DuplicateReference { field, .. }
        | Self::VersionConflict { field, .. } = &mut self
        {
            *field = format!("{parent}.{field}");
        }
        self
    }

    /// Such an error ends a whole transaction; any other refuses one call.
    pub fn is_store_failure(&self) -> bool {
        matches!(self, Self::StoreFull | Self::StoreUnavailable)
    }
}
