use std::sync::Arc;

use prost::Message;
use unicase::UniCase;
use url::Url;
use uuid::Uuid;

use super::{Caller, Error, Permission, QueueKey, Result, Rules, Time, field};
use crate::proto::{self, notification::Target};

const MAX_NAME_CHARS: usize = 100;
const MAX_DESCRIPTION_CHARS: usize = 2000;
const MAX_SETTINGS_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub struct Queue {
    pub key: QueueKey,
    pub id: Uuid,
    pub name: String,
    pub create_time: Time,
    pub version: i64,
    /// Random for each version, so that a copy is recognised as current even after a restore.
    pub revision: i64,
    /// What its owner set, so that a default can follow the field that it depends on.
    pub settings: proto::Queue,
    pub rules: Rules,
}

/// How a request names a queue.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum QueueRef {
    Id(Uuid),
    Name(String),
}

impl QueueRef {
    pub fn parse(field_name: &str, text: &str) -> Result<Self> {
        field::required_label(field_name, text, MAX_NAME_CHARS)?;
        Ok(Uuid::try_parse(text).map_or_else(|_| Self::Name(text.to_owned()), Self::Id))
    }

    pub fn not_found(&self) -> Error {
        Error::QueueNotFound(match self {
            Self::Id(id) => id.to_string(),
            Self::Name(name) => name.clone(),
        })
    }
}

impl Queue {
    /// A queue that the store has yet to give a key and a creation time.
    pub fn draft(given: proto::Queue) -> Result<Self> {
        if let QueueRef::Id(id) = field::within("queue", QueueRef::parse("name", &given.name))? {
            return Err(Error::invalid("queue.name", format!("must not be a UUID, but is {id}")));
        }
        let rules = check_settings(&given)?;
        field::within("queue", Rules::vet(&given))?;
        Ok(Self {
            key: QueueKey(0),
            id: Uuid::now_v7(),
            name: given.name.clone(),
            create_time: Time(0),
            version: 1,
            revision: rand::random(),
            settings: settings_of(given),
            rules,
        })
    }

    /// The same text for every letter case of a name.
    pub fn fold_name(name: &str) -> String {
        UniCase::new(name).to_folded_case()
    }

    /// With its defaults filled in, and nothing hidden.
    pub fn describe(&self) -> proto::Queue {
        let mut queue = proto::Queue {
            id: self.id.to_string(),
            name: self.name.clone(),
            create_time: Some(self.create_time.into()),
            version: self.version,
            ..self.settings.clone()
        };
        self.rules.fill_in(&mut queue);
        queue
    }

    /// A webhook's login, path and query are often its secret. What stands in for them is no URL,
    /// so that it is refused if it is ever saved.
    pub fn describe_to(&self, caller: &Caller) -> proto::Queue {
        let mut queue = self.describe();
        for notification in &mut queue.notifications {
            if let Some(Target::WebhookUrl(url)) = &mut notification.target
                && !caller.may(Permission::ManageQueues)
            {
                let origin = Url::parse(url).map(|url| url.origin().ascii_serialization());
                *url = format!("(hidden, at {})", origin.unwrap_or_default());
            }
        }
        queue
    }

    /// The version stays if nothing changes.
    pub(super) fn updated(&self, update: &QueueUpdate) -> Result<Self> {
        field::within("queue", Error::check_version(update.version, self.version))?;
        let mut settings = self.settings.clone();
        for copy in &update.copiers {
            copy(&update.named, &mut settings);
        }
        Ok(Self {
            name: self.name.clone(),
            version: self.version + i64::from(settings != self.settings),
            revision: rand::random(),
            rules: check_settings(&settings)?,
            settings,
            ..*self
        })
    }
}

fn check_settings(settings: &proto::Queue) -> Result<Rules> {
    check_size(settings)?;
    field::max_chars("queue.description", &settings.description, MAX_DESCRIPTION_CHARS)?;
    field::within("queue", Rules::check(settings))
}

fn check_size(settings: &proto::Queue) -> Result<()> {
    let bytes = settings.encoded_len();
    if bytes > MAX_SETTINGS_BYTES {
        return Err(Error::invalid(
            "queue",
            format!("must be at most 1 MiB in all, but has {bytes} bytes"),
        ));
    }
    Ok(())
}

/// Leaves out what never changes, and what the server sets.
fn settings_of(queue: proto::Queue) -> proto::Queue {
    proto::Queue { id: String::new(), name: String::new(), create_time: None, version: 0, ..queue }
}

/// New values for some of a queue's settings.
#[derive(Debug)]
pub struct QueueUpdate {
    /// The fields that the mask names, and no others.
    pub named: proto::Queue,
    /// Of the API key that asks.
    pub key_name: Option<Arc<str>>,
    /// 0 for any.
    version: i64,
    copiers: Vec<Copier>,
}

/// Copies one field of a mask from the first queue to the second.
type Copier = fn(&proto::Queue, &mut proto::Queue);

impl QueueUpdate {
    pub fn new(given: &proto::Queue, mut paths: Vec<String>, caller: &Caller) -> Result<Self> {
        paths.sort_unstable();
        paths.dedup();
        if paths.iter().any(|path| !matches!(&**path, "dequeue_paused" | "enqueue_paused")) {
            caller.require(Permission::ManageQueues)?;
        }
        let copiers = field::mask(&paths, "a queue", copier)?;
        let mut named = proto::Queue::default();
        copiers.iter().for_each(|copy| copy(given, &mut named));
        check_size(&named)?;
        field::within("queue", Rules::vet(&named))?;
        Ok(Self { named, key_name: caller.name().cloned(), version: given.version, copiers })
    }
}

fn copier(path: &str) -> Option<Copier> {
    macro_rules! copy {
        ($field:ident) => {
            |from, to| to.$field.clone_from(&from.$field)
        };
        ($message:ident . $field:ident) => {
            |from, to| {
                let mut message = to.$message.unwrap_or_default();
                message.$field = from.$message.unwrap_or_default().$field;
                to.$message = Some(message).filter(|message| *message != Default::default());
            }
        };
    }
    Some(match path {
        "*" => |from, to| *to = settings_of(from.clone()),
        "description" => copy!(description),
        "dequeue_paused" => copy!(dequeue_paused),
        "enqueue_paused" => copy!(enqueue_paused),
        "unique_references" => copy!(unique_references),
        "ordering_skips_errors" => copy!(ordering_skips_errors),
        "input_schema" | "input_schema.json_schema" => copy!(input_schema),
        "output_schema" | "output_schema.json_schema" => copy!(output_schema),
        "lease_duration" => copy!(lease_duration),
        "retry_policy" => copy!(retry_policy),
        "retry_policy.max_retries" => copy!(retry_policy.max_retries),
        "retry_policy.initial_delay" => copy!(retry_policy.initial_delay),
        "retry_policy.multiplier" => copy!(retry_policy.multiplier),
        "retry_policy.max_delay" => copy!(retry_policy.max_delay),
        "retry_policy.retry_on_timeout" => copy!(retry_policy.retry_on_timeout),
        "max_requeues" => copy!(max_requeues),
        "sla" => copy!(sla),
        "sla_risk_percent" => copy!(sla_risk_percent),
        "time_to_live" => copy!(time_to_live),
        "max_processing" => copy!(max_processing),
        "rate_limit" => copy!(rate_limit),
        "rate_limit.items" => copy!(rate_limit.items),
        "rate_limit.period" => copy!(rate_limit.period),
        "rate_limit.burst" => copy!(rate_limit.burst),
        "circuit_breaker" => copy!(circuit_breaker),
        "circuit_breaker.failures" => copy!(circuit_breaker.failures),
        "circuit_breaker.probe_interval" => copy!(circuit_breaker.probe_interval),
        "retention" => copy!(retention),
        "retention.processed" => copy!(retention.processed),
        "retention.error" => copy!(retention.error),
        "retention.events" => copy!(retention.events),
        "notifications" => copy!(notifications),
        "schedules" => copy!(schedules),
        _ => return None,
    })
}
