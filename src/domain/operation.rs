//! What operators do to items.

use std::sync::Arc;

use uuid::Uuid;

use super::{
    Action, Error, Item, ItemKey, Needs, Result, Rules, Text, Tombstone, WorkingSet,
    working_set::Cause,
};
use crate::proto::UniqueReferences;

const MAX_REFUSALS_REPORTED: usize = 100;

/// An operator's action, to be done to each of a selection's items.
#[derive(Clone, Debug)]
pub struct Operation {
    pub action: Action,
    pub revoke_leases: bool,
    pub notes: Text,
    /// Of the API key that asks.
    pub key_name: Option<Arc<str>>,
}

#[derive(Debug, Default)]
pub struct ChangeReport {
    pub changed: i64,
    pub skipped: i64,
    /// The first of those skipped.
    pub refusals: Vec<(Uuid, Error)>,
}

impl ChangeReport {
    pub fn count(&mut self, id: Uuid, result: Result<()>) {
        match result {
            Ok(()) => self.changed += 1,
            Err(error) => self.add(Self { changed: 0, skipped: 1, refusals: vec![(id, error)] }),
        }
    }

    /// Counts ids that no item has. Those whose tombstones are removed count as changed.
    pub fn count_missing(&mut self, ids: Vec<Uuid>, removed: &[Tombstone]) {
        for id in ids {
            let was_retired = removed.iter().any(|tombstone| tombstone.id == id);
            self.count(id, if was_retired { Ok(()) } else { Err(Error::no_item(id)) });
        }
    }

    pub fn add(&mut self, later: Self) {
        self.changed += later.changed;
        self.skipped += later.skipped;
        self.refusals.extend(later.refusals);
        self.refusals.truncate(MAX_REFUSALS_REPORTED);
    }
}

impl Operation {
    /// What it needs once the items themselves are known.
    pub fn needs(&self, set: &WorkingSet, keys: &[ItemKey], needs: &mut Needs) {
        let items = keys.iter().filter_map(|key| set.item(*key));
        needs
            .references
            .extend(items.filter_map(|item| self.reference_taken(item, &set.queue.rules)).cloned());
    }

    pub fn frees_references(&self) -> bool {
        matches!(self.action, Action::Delete)
    }

    /// The reference that the item would take up again, where no other open item may have it.
    pub fn reference_taken<'a>(&self, item: &'a Item, rules: &Rules) -> Option<&'a Arc<str>> {
        let while_open = rules.unique_references == UniqueReferences::WhileOpen;
        item.reference.as_ref().filter(|_| while_open && matches!(self.action, Action::Retry(_)))
    }

    /// `holder` is the open item that has the reference that this one would take.
    pub fn check(&self, item: &Item, holder: Option<Uuid>) -> Result<()> {
        item.allows(&self.action, self.revoke_leases)?;
        match item.reference.as_ref().zip(holder) {
            Some((reference, _)) => Err(Error::duplicate(reference, holder)),
            None => Ok(()),
        }
    }
}

impl WorkingSet {
    /// The item must have caught up with its timers.
    pub fn operate(&mut self, operation: &Operation, key: ItemKey, report: &mut ChangeReport) {
        let Some(item) = self.item(key) else { return };
        let reference = operation.reference_taken(item, &self.queue.rules);
        let holder = reference.and_then(|reference| self.holder_of(reference));
        let allowed = operation.check(item, holder.map(|holder| holder.id));
        let id = item.id;
        if allowed.is_ok() {
            let mut item = Item::clone(item);
            let event = item.operate(&operation.action, &operation.notes, self.now());
            let (key_name, notes) = (operation.key_name.as_deref(), &operation.notes);
            self.change(item, Some(event), &Cause { by_worker: false, key_name, notes });
        }
        report.count(id, allowed);
    }
}
