use serde_json::{Number, Value};

use super::{
    Error, Item, Result, Tags, Time,
    field::{self, MAX_LABEL_CHARS},
};
use crate::proto::{self, ErrorKind, ItemState, ReviewStatus, SlaStatus};

const MAX_INPUT_FIELDS: usize = 100;

/// A checked `ItemFilter` or `DequeueFilter`. The store tests all of it but `input_fields`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    pub states: Vec<ItemState>,
    pub error_kinds: Vec<ErrorKind>,
    pub sla_statuses: Vec<SlaStatus>,
    pub review_statuses: Vec<ReviewStatus>,
    pub reference: Option<String>,
    pub reference_prefix: Option<String>,
    pub tags: Tags,
    pub excluded_tags: Tags,
    pub batch: Option<String>,
    pub created: TimeRange,
    pub finished: TimeRange,
    /// Dotted paths, and the texts that they must lead to.
    pub input_fields: Vec<(String, String)>,
    pub failure_code: Option<String>,
    pub worker: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TimeRange {
    pub start: Option<Time>,
    pub end: Option<Time>,
}

impl Filter {
    pub fn check(given: Option<proto::ItemFilter>) -> Result<Self> {
        field::within("filter", Self::check_fields(given.unwrap_or_default()))
    }

    pub fn check_dequeue(given: Option<proto::DequeueFilter>) -> Result<Self> {
        Self::check(given.map(|given| proto::ItemFilter {
            reference: given.reference,
            reference_prefix: given.reference_prefix,
            tags: given.tags,
            excluded_tags: given.excluded_tags,
            batch: given.batch,
            ..Default::default()
        }))
    }

    fn check_fields(given: proto::ItemFilter) -> Result<Self> {
        if let Some(code) = &given.failure_code {
            field::not_empty("failure_code", code)?;
        }
        let input_fields = Vec::from_iter(given.input_fields);
        field::at_most("input_fields", &input_fields, MAX_INPUT_FIELDS)?;
        if input_fields.iter().any(|(path, text)| path.is_empty() || text.is_empty()) {
            return Err(Error::invalid("input_fields", "must have no empty path or value"));
        }
        Ok(Self {
            states: field::variants("states", &given.states)?,
            error_kinds: field::variants("error_kinds", &given.error_kinds)?,
            sla_statuses: field::variants("sla_statuses", &given.sla_statuses)?,
            review_statuses: field::variants("review_statuses", &given.review_statuses)?,
            reference: label("reference", given.reference)?,
            reference_prefix: label("reference_prefix", given.reference_prefix)?,
            tags: Tags::check("tags", &given.tags)?,
            excluded_tags: Tags::check("excluded_tags", &given.excluded_tags)?,
            batch: label("batch", given.batch)?,
            created: field::within("created", TimeRange::check(given.created))?,
            finished: field::within("finished", TimeRange::check(given.finished))?,
            input_fields,
            failure_code: given.failure_code,
            worker: label("worker", given.worker)?,
        })
    }

    /// Whether it matches every item.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Its reference, if it has no other condition.
    pub fn sole_reference(&self) -> Option<&str> {
        self.reference.as_deref().filter(|_| Self { reference: None, ..self.clone() }.is_empty())
    }

    /// Whether a dequeue's filter has a condition that must be tested on what an index finds.
    pub(super) fn may_pass_over_many(&self) -> bool {
        let indexed = self.tags.iter().count() + usize::from(self.batch.is_some());
        let is_tested = self.reference_prefix.is_some() || self.excluded_tags.0.is_some();
        self.reference.is_none() && (is_tested || indexed > 1)
    }

    /// For a dequeue's filter, and an item that is in memory.
    pub(super) fn rules_out(&self, item: &Item) -> bool {
        let reference = item.reference.as_deref().unwrap_or_default();
        self.reference.as_ref().is_some_and(|wanted| wanted != reference)
            || self.reference_prefix.as_ref().is_some_and(|prefix| !reference.starts_with(prefix))
            || self
                .batch
                .as_ref()
                .is_some_and(|name| item.batch.as_ref().is_none_or(|batch| *batch.name != *name))
            || self.tags.iter().any(|tag| !item.tags.contains(tag))
            || self.excluded_tags.iter().any(|tag| item.tags.contains(tag))
    }

    pub fn matches_input(&self, input: &[u8]) -> bool {
        serde_json::from_slice(input).is_ok_and(|value| {
            self.input_fields.iter().all(|(path, text)| leads_to(&value, path, text))
        })
    }
}

/// A name may hold dots itself, as a spreadsheet's "Invoice no." does.
fn leads_to(value: &Value, path: &str, text: &str) -> bool {
    let follow = |name: &str, inner: &Value| match path.strip_prefix(name) {
        Some("") => match inner {
            Value::String(string) => string == text,
            // Parsing keeps a number's digits, but respells its exponent.
            Value::Number(number) => text.parse().is_ok_and(|wanted: Number| wanted == *number),
            Value::Bool(truth) => text.parse() == Ok(*truth),
            _ => false,
        },
        rest => rest
            .and_then(|rest| rest.strip_prefix('.'))
            .is_some_and(|rest| leads_to(inner, rest, text)),
    };
    match value {
        Value::Object(fields) => fields.iter().any(|(name, inner)| follow(name, inner)),
        Value::Array(elements) => {
            let index = path.split('.').next().unwrap_or_default();
            let element = index.parse().ok().and_then(|index: usize| elements.get(index));
            element.is_some_and(|inner| follow(index, inner))
        }
        _ => false,
    }
}

fn label(name: &str, text: Option<String>) -> Result<Option<String>> {
    if let Some(text) = &text {
        field::required_label(name, text, MAX_LABEL_CHARS)?;
    }
    Ok(text)
}

impl TimeRange {
    fn check(given: Option<proto::TimeRange>) -> Result<Self> {
        let given = given.unwrap_or_default();
        let start = field::time("start_time", given.start_time)?;
        let end = field::time("end_time", given.end_time)?;
        if start.zip(end).is_some_and(|(start, end)| end < start) {
            return Err(Error::invalid("end_time", "must not be before start_time"));
        }
        Ok(Self { start, end })
    }
}
