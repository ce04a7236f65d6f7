//! What the operators' calls share.

use foldhash::HashSet;

use super::{Api, replies};
use crate::{
    domain::{Action, Caller, Error, Filter, Operation, Result, Retry, Review, Text, field},
    engine::Selection,
    proto::{self, ChangeReport, ErrorKind, ItemSelection, ReviewStatus},
};

const MAX_IDS: usize = 10_000;

impl Api {
    pub(super) async fn operate(
        &self,
        caller: &Caller,
        given: Option<ItemSelection>,
        action: Action,
    ) -> Result<Option<ChangeReport>> {
        let given = field::required("selection", given)?;
        let queue = self.queue(caller, "selection.queue", &given.queue).await?;
        let operation = Operation {
            action,
            revoke_leases: given.revoke_leases,
            notes: Text::remark(&given.notes),
            key_name: caller.name().cloned(),
        };
        let dry_run = given.dry_run;
        let steps = self.engine.operate(&queue, selection(given)?, operation, dry_run);
        let report = self.engine.keyring().while_welcome(caller, steps).await??;
        Ok(Some(replies::change_report(report)))
    }
}

/// Cancelled and resolved items are retried only where the selection singles them out.
pub fn retry(given: &proto::RetryItemsRequest) -> Action {
    let by_id = given.selection.as_ref().is_some_and(|selection| !selection.ids.is_empty());
    let filter = given.selection.iter().flat_map(|selection| &selection.filter);
    Action::Retry(Retry {
        include_processed: given.include_processed,
        include_cancelled: by_id
            || filter.clone().flat_map(|it| it.error_kinds()).any(|it| it == ErrorKind::Cancelled),
        include_resolved: by_id
            || filter.flat_map(|it| it.review_statuses()).any(|it| it == ReviewStatus::Resolved),
        on_hold: given.on_hold,
    })
}

pub fn review(given: Option<proto::Review>) -> Result<Action> {
    let given = field::required("review", given)?;
    Ok(Action::Review(Review {
        status: field::variants("review.status", &[given.status])?[0],
        reviewer: field::optional_label("review.reviewer", &given.reviewer)?,
    }))
}

fn selection(given: ItemSelection) -> Result<Selection> {
    let filter = field::within("selection", Filter::check(given.filter))?;
    match (!given.ids.is_empty(), !filter.is_empty(), given.all) {
        (true, false, false) => {
            field::at_most("selection.ids", &given.ids, MAX_IDS)?;
            let ids = given.ids.iter().enumerate();
            let ids = ids.map(|(index, id)| field::uuid(&format!("selection.ids[{index}]"), id));
            let mut ids: Vec<_> = ids.collect::<Result<_>>()?;
            let mut seen = HashSet::default();
            ids.retain(|id| seen.insert(*id));
            Ok(Selection::Ids(ids))
        }
        (false, true, false) | (false, false, true) => Ok(Selection::Matching(filter.into())),
        _ => Err(Error::invalid(
            "selection",
            "needs exactly one of ids, a filter that is not empty, or all",
        )),
    }
}
