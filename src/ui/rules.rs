//! The one table of a queue's scalar rules. The command line's flags and the console's fields both
//! come from it.

use anyhow::ensure;
use clap::ValueEnum;
use prost_reflect::SerializeOptions;
use serde_json::{Value, json};

use self::Kind::*;
use super::{format, values, words::word};
use crate::proto::{self, Queue, UniqueReferences, json::reflect};

pub struct Rule {
    pub flag: &'static str,
    /// As in an update mask.
    path: &'static str,
    pub kind: Kind,
    pub help: &'static str,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Text,
    Count,
    Factor,
    Span,
    Switch,
    Uniqueness,
    Schema,
    Rate,
    Breaker,
}

const fn rule(flag: &'static str, path: &'static str, kind: Kind, help: &'static str) -> Rule {
    Rule { flag, path, kind, help }
}

#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    rule("description", "description", Text,
        "What the queue is for"),
    rule("unique-references", "unique_references", Uniqueness,
        "When a new item may not repeat a reference [default: never]"),
    rule("ordering-skips-errors", "ordering_skips_errors", Switch,
        "An item in error does not hold up the later items of its ordering key"),
    rule("input-schema", "input_schema", Schema,
        "A JSON Schema that inputs must meet"),
    rule("output-schema", "output_schema", Schema,
        "A JSON Schema that outputs must meet"),
    rule("lease", "lease_duration", Span,
        "How long a worker holds an item [default: 30m]"),
    rule("max-retries", "retry_policy.max_retries", Count,
        "Attempts after the first [default: 10]"),
    rule("retry-delay", "retry_policy.initial_delay", Span,
        "The wait before the first retry [default: 5s]"),
    rule("retry-multiplier", "retry_policy.multiplier", Factor,
        "How much longer each later wait is [default: 2]"),
    rule("max-retry-delay", "retry_policy.max_delay", Span,
        "The longest wait before a retry [default: 1h]"),
    rule("retry-on-timeout", "retry_policy.retry_on_timeout", Switch,
        "Retry an item whose lease ran out; only for work that is safe to repeat"),
    rule("max-requeues", "max_requeues", Count,
        "How often workers may put an item back for later [default: 1000]"),
    rule("sla", "sla", Span,
        "New items are due after this long"),
    rule("sla-risk-percent", "sla_risk_percent", Count,
        "An item is at risk once this much of its time has passed [default: 80]"),
    rule("time-to-live", "time_to_live", Span,
        "New items expire after this long"),
    rule("max-processing", "max_processing", Count,
        "The most items that workers may hold at once"),
    rule("rate-limit", "rate_limit", Rate,
        "The pace at which items are handed out, such as 100/m or 5/10s"),
    rule("rate-burst", "rate_limit.burst", Count,
        "How many items may go at once after a lull"),
    rule("circuit-breaker", "circuit_breaker", Breaker,
        "Stop handing items out once this many have failed in a row"),
    rule("probe-interval", "circuit_breaker.probe_interval", Span,
        "How often an open circuit tries one item [default: 1m]"),
    rule("keep-processed", "retention.processed", Span,
        "How long processed items are kept [default: for ever]"),
    rule("keep-errors", "retention.error", Span,
        "How long items in error are kept [default: for ever]"),
    rule("keep-events", "retention.events", Span,
        "How far back a watch can begin [default: 7d]"),
];

impl Kind {
    /// Into protobuf's JSON. A schema is given in full.
    pub fn parse(self, text: &str) -> Result<Value, String> {
        let count = || {
            let count = text.parse::<i32>().ok().filter(|count| *count >= 0);
            count.ok_or(format!("write a whole number from 0 to {}", i32::MAX))
        };
        Ok(match self {
            Text => json!(text),
            Count => json!(count()?),
            Factor => Value::Number(text.parse().map_err(|_| "write a number like 2 or 1.5")?),
            Span => span(text)?,
            Switch => json!(text.parse::<bool>().map_err(|_| "write true or false")?),
            Uniqueness => json!(UniqueReferences::from_str(text, true)?.as_str_name()),
            Schema => json!({"json_schema": text}),
            Rate => rate(text)?,
            Breaker => json!({"failures": count()?}),
        })
    }

    /// As `parse` would take it.
    fn show(self, value: &Value) -> String {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let span = |value| format::duration(text(value).parse().ok());
        match self {
            Text => text(value),
            Count | Switch => value.to_string(),
            Factor => value.as_f64().unwrap_or_default().to_string(),
            Span => span(value),
            Uniqueness => word(UniqueReferences::from_str(&text(value), false).unwrap_or_default()),
            Schema => text(&value["json_schema"]),
            Rate => format!("{}/{}", value["items"], span(&value["period"])),
            Breaker => value["failures"].to_string(),
        }
    }
}

fn span(text: &str) -> Result<Value, String> {
    Ok(json!(values::span(text)?.to_string()))
}

fn rate(text: &str) -> Result<Value, String> {
    const FORM: &str = "write it like 100/m or 5/10s";
    let (items, period) = text.split_once('/').ok_or(FORM)?;
    let items: i32 = items.parse().map_err(|_| FORM)?;
    let period = span(period).or_else(|_| span(&format!("1{period}"))).map_err(|_| FORM)?;
    Ok(json!({"items": items, "period": period}))
}

/// The rules that were given, with their values.
pub struct GivenRules(pub Vec<(&'static Rule, Value)>);

impl GivenRules {
    pub fn to_queue(&self) -> Result<Queue, proto::json::Fault> {
        let mut queue = json!({});
        // In the table's order, so a message is set before its single fields are.
        for (rule, value) in &self.0 {
            *rule.path.split('.').fold(&mut queue, |parent, name| &mut parent[name]) =
                value.clone();
        }
        proto::json::read(queue)
    }

    pub fn mask(&self, unset: &[String]) -> anyhow::Result<Vec<String>> {
        let is_unset = |rule: &Rule| unset.iter().any(|name| name == rule.flag);
        let mut paths: Vec<_> =
            RULES.iter().filter(|rule| is_unset(rule)).map(|rule| rule.path.to_owned()).collect();
        for (rule, value) in &self.0 {
            ensure!(!is_unset(rule), "--{} cannot be both set and unset", rule.flag);
            match value.as_object() {
                // The message's other fields stay as they are.
                Some(fields) => paths.extend(fields.keys().map(|it| format!("{}.{it}", rule.path))),
                None => paths.push(rule.path.to_owned()),
            }
        }
        Ok(paths)
    }
}

/// The flag that sets a field of a request, such as "queue.retry_policy.max_retries".
pub fn flag_for(field: &str) -> Option<&'static str> {
    let path = field.strip_prefix("queue.")?;
    let find = |path| RULES.iter().find(|rule| rule.path == path);
    find(path).or_else(|| find(path.split_once('.')?.0)).map(|rule| rule.flag)
}

/// The flag and value of each rule that is in force.
pub fn in_force(queue: &Queue) -> Vec<(String, String)> {
    let options = SerializeOptions::new().use_proto_field_name(true);
    let queue = reflect(queue).serialize_with_options(serde_json::value::Serializer, &options);
    let queue = queue.expect("a checked queue has a JSON form");
    let show = |rule: &Rule| {
        let value = rule.path.split('.').try_fold(&queue, |parent, name| parent.get(name))?;
        Some((rule.flag.to_owned(), rule.kind.show(value)))
    };
    RULES.iter().filter_map(show).collect()
}
