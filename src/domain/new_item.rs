//! A producer's item, from the request to its first state.

use std::{sync::Arc, time::Duration};

use uuid::Uuid;
use xxhash_rust::xxh3::xxh3_64;

use super::{Error, Item, ItemKey, Result, Rules, Tags, Text, Time, Verdict, field};
use crate::proto::{self, ItemState};

/// An item that a producer offers. A repeat is recognised even if its other fields are refused.
#[derive(Debug)]
pub struct Candidate {
    /// The caller's own id.
    pub(super) given_id: Option<Uuid>,
    pub(super) reference: Option<Arc<str>>,
    pub(super) input_hash: i64,
    fields: Result<Fields>,
    pub(super) verdict: Verdict,
}

#[derive(Debug)]
pub(super) struct Fields {
    id: Uuid,
    name: Option<Arc<str>>,
    input: Text,
    priority: i32,
    tags: Tags,
    pub ordering_key: Option<Arc<str>>,
    defer_time: Option<Time>,
    due_time: Option<Time>,
    expire_time: Option<Time>,
    on_hold: bool,
    pub notes: Text,
}

impl Candidate {
    pub fn new(given: &proto::NewItem) -> Self {
        let id = field::repeat_id("id", &given.id);
        let reference = field::optional_label("reference", &given.reference);
        Self {
            given_id: id.clone().unwrap_or_default(),
            reference: reference.clone().unwrap_or_default(),
            input_hash: hash_input(&given.input),
            fields: id.and_then(|id| reference.and(Fields::check(id, given))),
            verdict: Verdict::default(),
        }
    }

    pub fn size(&self) -> usize {
        let Ok(fields) = &self.fields else { return size_of::<Self>() };
        let labels = [&self.reference, &fields.name, &fields.ordering_key, &fields.tags.0];
        let label_size: usize = labels.into_iter().flatten().map(|label| label.len()).sum();
        size_of::<Self>() + fields.input.size() + fields.notes.size() + label_size
    }

    /// Its own, and one for each tag.
    pub fn rows(&self) -> usize {
        1 + self.fields.as_ref().map_or(0, |fields| fields.tags.iter().count())
    }

    pub(super) fn ordering_key(&self) -> Option<&Arc<str>> {
        self.fields.as_ref().ok()?.ordering_key.as_ref()
    }

    /// What the queue would refuse it for, unless it is a repeat.
    pub fn check(&self, rules: &Rules) -> Result<()> {
        self.check_fields()?;
        self.check_schema(rules)
    }

    pub(super) fn check_fields(&self) -> Result<&Fields> {
        self.fields.as_ref().map_err(Clone::clone)
    }

    pub(super) fn check_schema(&self, rules: &Rules) -> Result<()> {
        match (&rules.input_schema, &self.fields) {
            (Some(schema), Ok(fields)) => {
                schema.check("input", fields.input.as_str(), &self.verdict)
            }
            _ => Ok(()),
        }
    }

    pub(super) fn to_item(
        &self,
        fields: &Fields,
        key: ItemKey,
        blocked: bool,
        rules: &Rules,
        now: Time,
    ) -> Item {
        let start = fields.defer_time.map_or(now, |time| time.max(now));
        let after = |duration: Option<Duration>| duration.map(|duration| start + duration);
        let mut item = Item {
            key,
            id: fields.id,
            name: fields.name.clone(),
            reference: self.reference.clone(),
            input: fields.input.clone(),
            input_hash: self.input_hash,
            create_time: now,
            priority: fields.priority,
            tags: fields.tags.clone(),
            ordering_key: fields.ordering_key.clone(),
            blocked,
            defer_time: fields.defer_time,
            expire_time: fields.expire_time.or(after(rules.time_to_live)),
            notes: fields.notes.clone(),
            ..Item::default()
        };
        item.set_due_time(fields.due_time.or(after(rules.sla)), rules);
        item.enter(if fields.on_hold { ItemState::OnHold } else { ItemState::Queued }, now);
        item.ready_time = None;
        item
    }
}

impl Fields {
    fn check(id: Option<Uuid>, given: &proto::NewItem) -> Result<Self> {
        field::payload("input", &given.input)?;
        let fields = Self {
            id: id.unwrap_or_else(Uuid::now_v7),
            name: field::optional_label("name", &given.name)?,
            input: Text::new(&given.input),
            priority: check_priority(given.priority)?,
            tags: Tags::check("tags", &given.tags)?,
            ordering_key: field::optional_label("ordering_key", &given.ordering_key)?,
            defer_time: field::time("defer_time", given.defer_time)?,
            due_time: field::time("due_time", given.due_time)?,
            expire_time: field::time("expire_time", given.expire_time)?,
            on_hold: given.on_hold,
            notes: Text::remark(&given.notes),
        };
        check_expiry(fields.defer_time, fields.expire_time)?;
        Ok(fields)
    }
}

pub(super) fn hash_input(input: &str) -> i64 {
    xxh3_64(input.as_bytes()) as i64
}

pub(super) fn check_priority(given: i32) -> Result<i32> {
    match given {
        0 => Ok(200),
        1..=3 => Ok(given * 100),
        10.. => Ok(given),
        _ => Err(Error::invalid(
            "priority",
            format!("must be 1 (High), 2 (Normal), 3 (Low) or at least 10, but is {given}"),
        )),
    }
}

pub(super) fn check_expiry(defer_time: Option<Time>, expire_time: Option<Time>) -> Result<()> {
    match defer_time.zip(expire_time) {
        Some((defer, expire)) if expire <= defer => {
            let problem = format!("must be after defer_time, {defer}, but is {expire}");
            Err(Error::invalid("expire_time", problem))
        }
        _ => Ok(()),
    }
}
