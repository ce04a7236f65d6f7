//! An operator's correction of one item.

use std::sync::Arc;

use uuid::Uuid;

use super::{
    Error, Item, Result, Rules, Tags, Text, Time, Verdict, WorkingSet, field,
    new_item::{check_expiry, check_priority, hash_input},
    working_set::Cause,
};
use crate::proto::{self, EventType, ItemState};

const EDITABLE: [&str; 8] =
    ["name", "input", "priority", "tags", "defer_time", "due_time", "expire_time", "notes"];

/// Each field is `None` unless it is to change.
#[derive(Debug)]
pub struct Edit {
    pub id: Uuid,
    /// Of the API key that asks.
    pub key_name: Option<Arc<str>>,
    /// 0 for any.
    version: i64,
    name: Option<Option<Arc<str>>>,
    input: Option<(Text, i64)>,
    verdict: Verdict,
    priority: Option<i32>,
    tags: Option<Tags>,
    defer_time: Option<Option<Time>>,
    due_time: Option<Option<Time>>,
    expire_time: Option<Option<Time>>,
    notes: Option<Text>,
}

impl Edit {
    pub fn new(given: &proto::Item, paths: &[String]) -> Result<Self> {
        field::mask(paths, "an item", |path| {
            (path == "*" || EDITABLE.contains(&path)).then_some(())
        })?;
        field::within(
            "item",
            Self::check(given, |name| paths.iter().any(|path| path == name || path == "*")),
        )
    }

    fn check(given: &proto::Item, named: impl Fn(&str) -> bool) -> Result<Self> {
        let time = |name, time| named(name).then(|| field::time(name, time)).transpose();
        let input = || {
            field::payload("input", &given.input)
                .map(|()| (Text::new(&given.input), hash_input(&given.input)))
        };
        Ok(Self {
            id: field::uuid("id", &given.id)?,
            key_name: None,
            version: given.version,
            name: named("name").then(|| field::optional_label("name", &given.name)).transpose()?,
            input: named("input").then(input).transpose()?,
            verdict: Verdict::default(),
            priority: named("priority").then(|| check_priority(given.priority)).transpose()?,
            tags: named("tags").then(|| Tags::check("tags", &given.tags)).transpose()?,
            defer_time: time("defer_time", given.defer_time)?,
            due_time: time("due_time", given.due_time)?,
            expire_time: time("expire_time", given.expire_time)?,
            notes: named("notes").then(|| Text::remark(&given.notes)),
        })
    }

    pub fn size(&self) -> usize {
        self.input.as_ref().map_or(0, |(input, _)| input.size())
            + self.notes.as_ref().map_or(0, Text::size)
    }

    pub fn check_schema(&self, rules: &Rules) -> Result<()> {
        match (&rules.input_schema, &self.input) {
            (Some(schema), Some((input, _))) => {
                schema.check("input", input.as_str(), &self.verdict)
            }
            _ => Ok(()),
        }
    }

    fn apply(&self, item: &mut Item, rules: &Rules, now: Time) -> Result<()> {
        fn set<T: Clone>(field: &mut T, value: &Option<T>) {
            if let Some(value) = value {
                field.clone_from(value);
            }
        }
        Error::check_version(self.version, item.version)?;
        if let state @ (ItemState::Processing | ItemState::Processed) = item.state {
            return Err(Error::WrongState { state, rule: "it cannot be edited in that state" });
        }
        set(&mut item.name, &self.name);
        set(&mut item.priority, &self.priority);
        set(&mut item.tags, &self.tags);
        set(&mut item.defer_time, &self.defer_time);
        set(&mut item.expire_time, &self.expire_time);
        set(&mut item.notes, &self.notes.clone().filter(|notes| *notes != Text::Empty));
        if let Some(input) = &self.input {
            (item.input, item.input_hash) = input.clone();
        }
        if let Some(due_time) = self.due_time.filter(|time| *time != item.due_time) {
            item.set_due_time(due_time, rules);
        }
        if self.defer_time.is_some() || self.expire_time.is_some() {
            check_expiry(item.defer_time, item.expire_time)?;
        }
        self.check_schema(rules)?;
        item.lease = None;
        item.reassess(now);
        Ok(())
    }
}

impl WorkingSet {
    pub fn edit(&mut self, edit: &Edit) -> Result<Arc<Item>> {
        let key = self.item_with_id(edit.id).map(|item| item.key);
        let mut item = key.and_then(|key| self.current(key)).ok_or(Error::no_item(edit.id))?;
        field::within("item", edit.apply(&mut item, &self.queue.rules, self.now()))?;
        let cause = Cause {
            by_worker: false,
            key_name: edit.key_name.as_deref(),
            notes: edit.notes.as_ref().unwrap_or(&Text::Empty),
        };
        Ok(self.change(item, Some(EventType::ItemUpdated), &cause))
    }
}
