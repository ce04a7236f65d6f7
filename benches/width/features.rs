//! What a load can have in use, and what that makes of its queues and items.

use std::{
    sync::LazyLock,
    time::{Duration, Instant, SystemTime},
};

use rand::distr::{Alphanumeric, SampleString};
use uuid::Uuid;

use crate::{ledger, proto::*};

pub const TAGS: [&str; 4] = ["north", "south", "east", "west"];
const SCHEMA: &str = r#"{
    "type": "object", "required": ["n", "pad"], "additionalProperties": false,
    "properties": {
        "n": {"type": "integer", "minimum": 1}, "pad": {"type": "string", "maxLength": 300}
    }
}"#;

pub static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
/// Random, so that no store can compress it away.
static FILLER: LazyLock<String> =
    LazyLock::new(|| Alphanumeric.sample_string(&mut rand::rng(), 64 << 10));

#[derive(Clone, Copy, PartialEq)]
pub enum Feature {
    References,
    Schema,
    Sla,
    Tags,
    /// Each worker takes only the items of one tag.
    TagFilters,
    OrderingKeys,
    PrioritiesAndDueTimes,
    Ids,
    LargePayloads,
    /// An item's notes are the microseconds from `EPOCH` to its create.
    Stamps,
    /// Producers send 100 calls a second between them, by the clock.
    Paced,
    /// A tenth of the first attempts fail.
    Failures,
    /// Dequeue and Complete, in place of Settle.
    Complete,
    OwnConnections,
    Json,
    ApiKey,
    ThousandQueues,
    ThreeReplicas,
    NoCache,
}

pub fn queue(name: &str, features: &[Feature]) -> CreateQueueRequest {
    let mut queue = Queue { name: name.into(), ..Default::default() };
    for feature in features {
        match feature {
            Feature::References => queue.set_unique_references(UniqueReferences::Always),
            Feature::Schema => {
                let kind = Some(schema::Kind::JsonSchema(SCHEMA.into()));
                queue.input_schema = Some(Schema { kind });
            }
            Feature::Sla => queue.sla = Some(prost_types::Duration { seconds: 3600, nanos: 0 }),
            Feature::Failures => {
                let initial_delay = Some(prost_types::Duration { seconds: 0, nanos: 10_000_000 });
                queue.retry_policy = Some(RetryPolicy { initial_delay, ..Default::default() });
            }
            _ => {}
        }
    }
    CreateQueueRequest { queue: Some(queue) }
}

pub fn hours_from_now(hours: f64) -> Option<prost_types::Timestamp> {
    Some((SystemTime::now() + Duration::from_secs_f64(hours * 3600.0)).into())
}

pub fn item(index: usize, features: &[Feature]) -> NewItem {
    let mut item = NewItem { input: ledger::input(index), ..Default::default() };
    for feature in features {
        match feature {
            Feature::References => item.reference = format!("{:016x}", rand::random::<u64>()),
            Feature::Tags => {
                let region = TAGS[rand::random_range(0..TAGS.len())];
                item.tags = vec![region.into(), format!("customer-{}", rand::random::<u8>())];
            }
            // Four items in a row share a key, and the keys come in no order.
            Feature::OrderingKeys => {
                let key = xxhash_rust::xxh3::xxh3_64(&(index / 4).to_le_bytes());
                item.ordering_key = format!("{key:016x}");
            }
            Feature::PrioritiesAndDueTimes => {
                item.priority = 100 * rand::random_range(1..=3);
                item.due_time = hours_from_now(rand::random_range(1.0..48.0));
            }
            Feature::Ids => item.id = Uuid::new_v4().to_string(),
            Feature::LargePayloads => item.input += &FILLER[item.input.len()..],
            Feature::Stamps => item.notes = EPOCH.elapsed().as_micros().to_string(),
            _ => {}
        }
    }
    item
}
