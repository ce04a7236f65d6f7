//! Which new items a queue takes.

use std::sync::Arc;

use foldhash::HashMap;
use uuid::Uuid;

use super::{
    BatchRef, Candidate, Error, Item, ItemKey, Needs, QueueKey, Result, Rules, WorkingSet,
    new_item::Fields, working_set::Cause,
};
use crate::proto::{EventType, UniqueReferences};

/// The items of one call, for one queue.
#[derive(Debug, Default)]
pub struct Load {
    pub candidates: Vec<Candidate>,
    pub skip_duplicates: bool,
    pub allow_partial: bool,
    pub batch: Option<Arc<str>>,
    pub seal_batch: bool,
    /// Follow-ups get past a pause.
    pub are_follow_ups: bool,
    /// Of the API key that asks.
    pub key_name: Option<Arc<str>>,
}

/// What is kept of an item that retention has removed, where its reference must stay taken.
#[derive(Clone, Debug)]
pub struct Tombstone {
    pub key: ItemKey,
    pub id: Uuid,
    pub reference: Arc<str>,
    pub input_hash: i64,
}

#[derive(Clone, Debug)]
pub struct Admitted {
    pub id: Uuid,
    /// The new item, or the earlier one that it repeats unless retention has removed that.
    pub item: Option<Arc<Item>>,
    pub created: bool,
    pub input_differs: bool,
}

enum Ruling<'a> {
    New(&'a Fields),
    Repeats(Earlier),
    Duplicates(Earlier),
    Refused(Error),
}

#[derive(Clone)]
enum Earlier {
    Stored(Arc<Item>),
    Retired(Tombstone),
    /// The call's own new item with this index among the new ones.
    InCall(usize),
}

/// What the call's own new items will hold.
#[derive(Default)]
struct Claimed<'a> {
    count: usize,
    ids: HashMap<Uuid, usize>,
    references: HashMap<&'a str, usize>,
}

impl Load {
    pub fn size(&self) -> usize {
        self.candidates.iter().map(Candidate::size).sum()
    }

    pub fn rows(&self) -> usize {
        self.candidates.iter().map(Candidate::rows).sum()
    }

    /// The candidates that the queue would refuse unless they are repeats, and why.
    pub fn flaws(&self, rules: &Rules) -> impl Iterator<Item = (usize, Error)> {
        let checks = self.candidates.iter().map(|it| it.check(rules));
        checks.enumerate().filter_map(|(index, check)| Some((index, check.err()?)))
    }

    /// Applies the schema now, which takes that work off the writer.
    pub fn remember_verdicts(&self, rules: &Rules) {
        self.flaws(rules).for_each(drop);
    }

    pub fn needs(&self, set: &WorkingSet, needs: &mut Needs) {
        needs.batch_names.extend(self.batch.clone());
        for candidate in &self.candidates {
            needs.ids.extend(candidate.given_id);
            needs.references.extend(self.reference_to_check(candidate, set).cloned());
            needs.lines.extend(candidate.ordering_key().cloned());
        }
    }

    fn reference_to_check<'a>(
        &self,
        candidate: &'a Candidate,
        set: &WorkingSet,
    ) -> Option<&'a Arc<str>> {
        let unique = set.queue.rules.unique_references != UniqueReferences::Never;
        candidate.reference.as_ref().filter(|_| unique || self.skip_duplicates)
    }
}

impl WorkingSet {
    /// One result for each candidate; or, unless the load may be partial, the first refusal and
    /// its index, with nothing created.
    pub fn admit(&mut self, load: &Load) -> Result<Vec<Result<Admitted>>, (usize, Error)> {
        let mut claimed = Claimed::default();
        let mut rulings = Vec::with_capacity(load.candidates.len());
        for (index, candidate) in load.candidates.iter().enumerate() {
            match self.judge(load, candidate, &mut claimed) {
                Ruling::Refused(error) if !load.allow_partial => return Err((index, error)),
                Ruling::Duplicates(earlier) if !load.allow_partial => {
                    return Err((index, earlier.duplicated_by(candidate, &[])));
                }
                ruling => rulings.push(ruling),
            }
        }

        self.require_entry();
        // A load that a pause has turned away will be run again, and needs its batch open then.
        let turned_away =
            rulings.iter().any(|it| matches!(it, Ruling::Refused(Error::EnqueuePaused)));
        let batch = load
            .batch
            .as_ref()
            .filter(|_| !turned_away)
            .map(|name| self.open_batch(name, load.seal_batch));
        let mut created = Vec::with_capacity(claimed.count);
        let results = load.candidates.iter().zip(rulings).map(|(candidate, ruling)| match ruling {
            Ruling::New(fields) => {
                let item = self.create(candidate, fields, batch.clone(), load.key_name.as_deref());
                created.push(Arc::clone(&item));
                Ok(Admitted { id: item.id, item: Some(item), created: true, input_differs: false })
            }
            Ruling::Repeats(earlier) => {
                Ok(earlier.repeated_by(candidate, &created).expect("it was created first"))
            }
            Ruling::Duplicates(earlier) => Err(earlier.duplicated_by(candidate, &created)),
            Ruling::Refused(error) => Err(error),
        });
        let results = results.collect();
        // Only now, since an item that expires at once changes what the others were judged by.
        for item in created {
            self.fire_due_timers(item);
        }
        Ok(results)
    }

    fn judge<'a>(
        &self,
        load: &Load,
        candidate: &'a Candidate,
        claimed: &mut Claimed<'a>,
    ) -> Ruling<'a> {
        let same_id = candidate
            .given_id
            .and_then(|id| Earlier::find(claimed.ids.get(&id), self.item_with_id(id)));
        let reference = load.reference_to_check(candidate, self).map(|text| &**text);
        let holder = reference.and_then(|text| {
            let retired = || self.tombstone_of(text).cloned().map(Earlier::Retired);
            Earlier::find(claimed.references.get(text), self.holder_of(text)).or_else(retired)
        });
        let repeats_holder = |holder: &Earlier| {
            load.skip_duplicates
                || matches!(holder, Earlier::Retired(it) if Some(it.id) == candidate.given_id)
        };
        if let Some(earlier) = same_id.or(holder.clone().filter(repeats_holder)) {
            return Ruling::Repeats(earlier);
        }
        let fields = match self.check_new(load, candidate, claimed.count) {
            Ok(fields) => fields,
            Err(error) => return Ruling::Refused(error),
        };
        if let Some(holder) = holder {
            return Ruling::Duplicates(holder);
        }
        claimed.ids.extend(candidate.given_id.map(|id| (id, claimed.count)));
        claimed.references.extend(reference.map(|text| (text, claimed.count)));
        claimed.count += 1;
        Ruling::New(fields)
    }

    fn check_new<'a>(
        &self,
        load: &Load,
        candidate: &'a Candidate,
        before_it: usize,
    ) -> Result<&'a Fields> {
        let fields = candidate.check_fields()?;
        if self.queue.settings.enqueue_paused && !load.are_follow_ups {
            return Err(Error::EnqueuePaused);
        }
        if let Some(batch) = load.batch.as_ref().filter(|batch| self.is_sealed(batch)) {
            return Err(Error::BatchSealed(batch.to_string()));
        }
        candidate.check_schema(&self.queue.rules)?;
        if self.head.counters.last_item_number + before_it as i64 >= QueueKey::MAX_NUMBER {
            return Err(Error::OutOfKeys("this queue's items"));
        }
        Ok(fields)
    }

    fn create(
        &mut self,
        candidate: &Candidate,
        fields: &Fields,
        batch: Option<BatchRef>,
        key_name: Option<&str>,
    ) -> Arc<Item> {
        self.head.counters.last_item_number += 1;
        let key = self.queue.key.item(self.head.counters.last_item_number);
        let blocked =
            fields.ordering_key.as_ref().is_some_and(|line| self.blocks_newcomer(line, key));
        let item = Item {
            batch,
            ..candidate.to_item(fields, key, blocked, &self.queue.rules, self.now())
        };
        let cause = Cause { by_worker: false, key_name, notes: &fields.notes };
        self.save(item, Some(EventType::ItemCreated), &cause)
    }
}

impl Earlier {
    fn find(in_call: Option<&usize>, stored: Option<&Arc<Item>>) -> Option<Self> {
        in_call.copied().map(Self::InCall).or(stored.cloned().map(Self::Stored))
    }

    /// `None` if it is of the same call, and has not been created.
    fn repeated_by(self, candidate: &Candidate, created: &[Arc<Item>]) -> Option<Admitted> {
        let (id, input_hash, item) = match self {
            Self::InCall(index) => {
                return Self::Stored(Arc::clone(created.get(index)?)).repeated_by(candidate, &[]);
            }
            Self::Stored(item) => (item.id, item.input_hash, Some(item)),
            Self::Retired(tombstone) => (tombstone.id, tombstone.input_hash, None),
        };
        Some(Admitted {
            id,
            item,
            created: false,
            input_differs: input_hash != candidate.input_hash,
        })
    }

    fn duplicated_by(self, candidate: &Candidate, created: &[Arc<Item>]) -> Error {
        let holder = self.repeated_by(candidate, created).map(|earlier| earlier.id);
        Error::duplicate(candidate.reference.as_deref().unwrap_or_default(), holder)
    }
}
