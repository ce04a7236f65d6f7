//! An operator's call, as a series of steps between which other calls go on.

use std::{slice, sync::Arc};

use foldhash::{HashMap, HashSet};
use uuid::Uuid;

use super::{
    Engine,
    commands::{FreeReference, Operate, Targets},
};
use crate::{
    domain::{ChangeReport, Filter, ItemKey, Operation, Queue, QueueRef, Result},
    repository::{Direction, Scan},
};

const STEP_ITEMS: usize = 500;
/// The notes go into every item's event.
const STEP_NOTES_BYTES: usize = 2 << 20;

pub enum Selection {
    /// Distinct.
    Ids(Vec<Uuid>),
    Matching(Arc<Filter>),
}

struct Run<'a> {
    engine: &'a Engine,
    queue: Queue,
    operation: Operation,
    /// On a dry run, the references that its earlier steps would have taken, and for whom.
    rehearsal: Option<HashMap<Arc<str>, Uuid>>,
    report: ChangeReport,
}

impl Engine {
    pub async fn operate(
        &self,
        queue: &QueueRef,
        selection: Selection,
        operation: Operation,
        dry_run: bool,
    ) -> Result<ChangeReport> {
        let (snapshot, queue) = self.read(queue).await?;
        let last = queue.key.item(snapshot.head(&queue).await?.counters.last_item_number);
        drop(snapshot);

        let limit = STEP_ITEMS.min(STEP_NOTES_BYTES / operation.notes.size().max(1));
        let scan =
            Scan { first: queue.key.item(1), last, direction: Direction::OldestFirst, limit };
        let rehearsal = dry_run.then(HashMap::default);
        let mut run =
            Run { engine: self, queue, operation, rehearsal, report: ChangeReport::default() };
        match selection {
            Selection::Ids(ids) => {
                for ids in ids.chunks(limit) {
                    run.step(Targets::Ids(ids.to_vec())).await?;
                }
            }
            Selection::Matching(filter) => run.scan(&filter, scan).await?,
        }
        Ok(run.report)
    }
}

impl Run<'_> {
    /// By id, so that a new queue of the same name is left alone.
    fn same_queue(&self) -> QueueRef {
        QueueRef::Id(self.queue.id)
    }

    async fn scan(&mut self, filter: &Arc<Filter>, mut scan: Scan) -> Result<()> {
        loop {
            let snapshot = self.engine.store.snapshot().await?;
            let keys = snapshot.search(filter, scan, None).await?.keys;
            let Some(&reached) = keys.last() else { break };
            scan.first = ItemKey(reached.0 + 1);
            let matches: Vec<_> = if filter.input_fields.is_empty() {
                keys.into_iter().map(|key| (key, None)).collect()
            } else {
                snapshot
                    .matching_inputs(filter, &keys)
                    .await?
                    .into_iter()
                    .map(|(key, hash)| (key, Some(hash)))
                    .collect()
            };
            drop(snapshot);
            if !matches.is_empty() {
                self.step(Targets::Matches(matches, Arc::clone(filter))).await?;
            }
        }
        match filter.sole_reference().filter(|_| self.operation.frees_references()) {
            Some(reference) => self.free(reference.into()).await,
            None => Ok(()),
        }
    }

    async fn step(&mut self, targets: Targets) -> Result<()> {
        if self.rehearsal.is_some() {
            return self.rehearse(targets).await;
        }
        let command = Operate { operation: self.operation.clone(), targets };
        self.report.add(self.engine.execute(&self.same_queue(), command).await?.reply);
        Ok(())
    }

    async fn free(&mut self, reference: Arc<str>) -> Result<()> {
        let freed = if self.rehearsal.is_some() {
            let snapshot = self.engine.store.snapshot().await?;
            snapshot
                .tombstones_by_reference(self.queue.key, slice::from_ref(&reference))
                .await?
                .len()
        } else {
            self.engine.execute(&self.same_queue(), FreeReference(reference)).await?.reply
        };
        self.report.changed += freed as i64;
        Ok(())
    }

    /// Judges a step's items from a snapshot, by the checks that the writer would make.
    async fn rehearse(&mut self, targets: Targets) -> Result<()> {
        let Self { queue, operation, report, .. } = self;
        let snapshot = self.engine.store.snapshot().await?;
        let keys = match &targets {
            Targets::Ids(ids) => snapshot.keys_by_id(queue.key, ids).await?,
            Targets::Matches(matches, _) => matches.iter().map(|(key, _)| *key).collect(),
        };
        let items = snapshot.items(&keys).await?;
        if let Targets::Ids(mut missing) = targets {
            let found: HashSet<_> = items.iter().map(|item| item.id).collect();
            missing.retain(|id| !found.contains(id));
            let freed = if operation.frees_references() { &missing[..] } else { &[] };
            let tombstones = snapshot.tombstones_by_id(queue.key, freed).await?;
            report.count_missing(missing, &tombstones);
        }

        let reference_of = |item| operation.reference_taken(item, &queue.rules);
        let references: Vec<_> = items.iter().filter_map(reference_of).cloned().collect();
        let holders =
            snapshot.items(&snapshot.open_keys_by_reference(queue.key, &references).await?).await?;
        let taken = self.rehearsal.get_or_insert_default();
        taken.extend(holders.into_iter().filter_map(|holder| Some((holder.reference?, holder.id))));
        for item in &items {
            let allowed =
                operation.check(item, reference_of(item).and_then(|it| taken.get(it)).copied());
            taken.extend(
                reference_of(item).filter(|_| allowed.is_ok()).map(|it| (Arc::clone(it), item.id)),
            );
            report.count(item.id, allowed);
        }
        Ok(())
    }
}
