//! What operators do to a selection of items.

use std::collections::BTreeMap;

use tonic::Status;

use crate::{
    client::Client,
    proto::{
        CancelItemsRequest, ChangeReport, CompleteItemsRequest, DeleteItemsRequest,
        HoldItemsRequest, ItemSelection, ResumeItemsRequest, RetryItemsRequest, Review,
        ReviewItemsRequest,
    },
};

#[derive(Clone)]
pub enum Deed {
    Hold,
    Resume,
    Retry { include_processed: bool, on_hold: bool },
    Complete,
    Cancel,
    Review(Review),
    Delete,
}

impl Deed {
    pub fn verbs(&self) -> (&'static str, &'static str) {
        match self {
            Self::Hold => ("hold", "Held"),
            Self::Resume => ("resume", "Resumed"),
            Self::Retry { .. } => ("retry", "Retried"),
            Self::Complete => ("complete", "Completed"),
            Self::Cancel => ("cancel", "Cancelled"),
            Self::Review(_) => ("review", "Reviewed"),
            Self::Delete => ("delete", "Deleted"),
        }
    }

    /// Retrying counts, since work that has run again cannot be taken back.
    pub fn is_destructive(&self, revoke_leases: bool) -> bool {
        match self {
            Self::Hold => revoke_leases,
            Self::Resume | Self::Review(_) => false,
            Self::Retry { .. } | Self::Complete | Self::Cancel | Self::Delete => true,
        }
    }

    pub async fn call(
        &self,
        client: &Client,
        given: ItemSelection,
    ) -> Result<ChangeReport, Status> {
        let (selection, mut items) = (Some(given), client.items());
        macro_rules! call {
            ($method:ident, $request:expr) => {
                items.$method($request).await?.into_inner().report
            };
        }
        let report = match self.clone() {
            Self::Hold => call!(hold_items, HoldItemsRequest { selection }),
            Self::Resume => call!(resume_items, ResumeItemsRequest { selection }),
            Self::Retry { include_processed, on_hold } => {
                call!(retry_items, RetryItemsRequest { selection, include_processed, on_hold })
            }
            Self::Complete => call!(complete_items, CompleteItemsRequest { selection }),
            Self::Cancel => call!(cancel_items, CancelItemsRequest { selection }),
            Self::Review(review) => {
                call!(review_items, ReviewItemsRequest { selection, review: Some(review) })
            }
            Self::Delete => call!(delete_items, DeleteItemsRequest { selection }),
        };
        Ok(report.unwrap_or_default())
    }
}

/// The skipped items that the report names.
pub fn skipped_by_reason(report: &ChangeReport) -> BTreeMap<&str, Vec<&str>> {
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    for (item, refusal) in BTreeMap::from_iter(&report.refusals) {
        by_reason.entry(refusal.message.as_str()).or_default().push(item.as_str());
    }
    by_reason
}
