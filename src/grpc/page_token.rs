//! Where each kind of list left off.

use uuid::Uuid;

use crate::{
    domain::{
        Error, ItemKey, Rank, Result, decode_token, encode_token, field, unwrap_token, wrap_token,
    },
    proto::ItemOrder,
};

const QUEUE_PREFIX: &str = "queue:";
const BATCH_PREFIX: &[u8] = b"batch:";

/// An empty token asks for the first page.
fn read<T>(token: &str, decode: impl FnOnce() -> Option<T>) -> Result<Option<T>> {
    if token.is_empty() {
        return Ok(None);
    }
    decode().map(Some).ok_or_else(|| {
        let problem = format!("must come from the same list, but is {}", field::quote(token));
        Error::invalid("page_token", problem)
    })
}

pub fn after_queue(name: &str) -> String {
    wrap_token(format!("{QUEUE_PREFIX}{name}").as_bytes())
}

pub fn read_queue(token: &str) -> Result<Option<String>> {
    read(token, || {
        let text = String::from_utf8(unwrap_token(token)?).ok()?;
        let name = text.strip_prefix(QUEUE_PREFIX)?;
        field::optional_label("name", name).ok().map(|_| name.to_owned())
    })
}

pub fn after_item(order: ItemOrder, place: Rank) -> String {
    encode_token([order as i64, place.priority.into(), place.due, place.item.0])
}

pub fn read_item(token: &str, order: ItemOrder) -> Result<Option<Rank>> {
    read(token, || {
        let [its_order, priority, due, item] = decode_token(token)?;
        let place = Rank { priority: priority.try_into().ok()?, due, item: ItemKey(item) };
        (its_order == order as i64).then_some(place)
    })
}

pub fn after_event(item: Uuid, version: i64) -> String {
    encode_token([item.as_u64_pair().1 as i64, version])
}

pub fn read_event(token: &str, item: Uuid) -> Result<Option<i64>> {
    read(token, || {
        let [_, version] = decode_token(token)?;
        (version > 0 && token == after_event(item, version)).then_some(version)
    })
}

pub fn after_batch(key: i64) -> String {
    wrap_token(&[BATCH_PREFIX, &key.to_be_bytes()].concat())
}

pub fn read_batch(token: &str) -> Result<Option<i64>> {
    read(token, || {
        Some(i64::from_be_bytes(unwrap_token(token)?.strip_prefix(BATCH_PREFIX)?.try_into().ok()?))
    })
}
