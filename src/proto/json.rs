//! Messages in protobuf's standard JSON.

use std::sync::LazyLock;

use prost::Name;
use prost_reflect::{DescriptorPool, DynamicMessage, Kind, MessageDescriptor};
use serde_json::Value;

/// The API, the health service, and the details of errors.
pub static POOL: LazyLock<DescriptorPool> = LazyLock::new(|| {
    let mut pool = DescriptorPool::decode(super::DESCRIPTORS).expect("the build wrote them");
    for files in [tonic_health::pb::FILE_DESCRIPTOR_SET, tonic_types::pb::FILE_DESCRIPTOR_SET] {
        pool.decode_file_descriptor_set(files).expect("tonic's descriptors are sound");
    }
    pool
});

/// Why some JSON is not the message that it should be.
#[derive(Debug, thiserror::Error)]
#[error("{}{problem}", .field.as_ref().map(|field| format!("{field}: ")).unwrap_or_default())]
pub struct Fault {
    /// A path, unless the fault is with the whole.
    pub field: Option<String>,
    pub problem: String,
}

pub fn descriptor<M: Name>() -> MessageDescriptor {
    POOL.get_message_by_name(&M::full_name()).expect("the message is of this API")
}

/// Serialising the result gives the message's JSON.
pub fn reflect<M: Name>(message: &M) -> DynamicMessage {
    DynamicMessage::decode(descriptor::<M>(), message.encode_to_vec().as_slice())
        .expect("a message fits its own descriptor")
}

pub fn read<M: Name + Default>(value: Value) -> Result<M, Fault> {
    Ok(from_value(descriptor::<M>(), value)?.transcode_to().expect("a message fits its own type"))
}

/// Refuses unknown fields.
pub fn from_value(
    descriptor: MessageDescriptor,
    mut value: Value,
) -> Result<DynamicMessage, Fault> {
    check_one_spelling(&descriptor, &value)?;
    respell_floats(&mut value);

    let mut track = serde_path_to_error::Track::new();
    let tracked = serde_path_to_error::Deserializer::new(value, &mut track);
    DynamicMessage::deserialize(descriptor, tracked).map_err(|error| {
        let path = track.path();
        Fault { field: path.iter().next().map(|_| path.to_string()), problem: describe(&error) }
    })
}

/// A text where a message should be is often a payload in the wrong place, so it is not repeated.
fn describe(error: &serde_json::Error) -> String {
    let problem = error.to_string();
    let rest = problem.strip_prefix("invalid type: string ");
    match rest.and_then(|rest| rest.rsplit_once(", expected ")) {
        Some((_, expected)) => format!("invalid type: string, expected {expected}"),
        None => problem,
    }
}

/// A field has two names, such as page_size and pageSize, and prost-reflect would drop one's value.
fn check_one_spelling(descriptor: &MessageDescriptor, value: &Value) -> Result<(), Fault> {
    if let Value::Array(entries) = value {
        return entries.iter().try_for_each(|entry| check_one_spelling(descriptor, entry));
    }
    for field in descriptor.fields() {
        let (name, json_name) = (field.name(), field.json_name());
        let given = match (value.get(name), value.get(json_name)) {
            (Some(_), Some(_)) if name != json_name => {
                let problem = format!("is also given as {json_name}");
                return Err(Fault { field: Some(name.to_owned()), problem });
            }
            (one, other) => one.or(other),
        };
        if let (Some(given), Kind::Message(inner)) = (given, field.kind()) {
            check_one_spelling(&inner, given).map_err(|fault| Fault {
                field: fault.field.map(|field| format!("{name}.{field}")),
                ..fault
            })?;
        }
    }
    Ok(())
}

/// jsonschema turns on serde_json's arbitrary precision, under which a float reaches prost-reflect
/// as a map unless it is in its shortest form: 1.5, but not 1.50.
fn respell_floats(value: &mut Value) {
    match value {
        Value::Array(entries) => entries.iter_mut().for_each(respell_floats),
        Value::Object(fields) => fields.values_mut().for_each(respell_floats),
        Value::Number(number) if number.is_f64() => *value = number.as_f64().into(),
        _ => {}
    }
}
