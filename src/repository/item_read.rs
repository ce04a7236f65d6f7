//! Reading items by key.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use foldhash::HashMap;
use uuid::Uuid;

use super::{
    Transaction,
    failure::damaged,
    index_keys::rank_range,
    row::{Field, Row},
    rows::Rows,
};
use crate::domain::{
    BatchRef, Failure, Filter, Item, ItemKey, Lease, QueueKey, Rank, Result, Review, Standing,
    Tags, Text, Time, Trail,
};

/// A longer text is left in the store until a reply needs it, which bounds what a load can take.
pub const INLINE_BYTES: usize = 2048;

/// In the order of [`Item::texts`].
const TEXTS: [&str; 6] =
    ["input", "output", "notes", "progress", "failure_code", "failure_message"];

/// In the order that `decode_item` reads them.
static ITEM_COLUMNS: LazyLock<String> = LazyLock::new(|| {
    let texts = TEXTS.map(|text| {
        let size = format!("octet_length({text})");
        format!("{size}, CASE WHEN {size} <= {INLINE_BYTES} THEN {text} END")
    });
    format!(
        "i.key, id, name, reference, input_hash, create_time, priority, defer_time, due_time, state,
         error_kind, ready_rank IS NOT NULL, ready_time, attempt, retry_count, requeue_count, worker,
         lease_secret, request_id, lease_duration, lease_expire_time, lease_end, start_time,
         finish_time, failure_kind, version, trail, ordering_key, tags, risk_time, expire_time,
         sla_status, review_status, reviewer, failed_in, standing, timer, batch,
         CASE WHEN batch IS NOT NULL THEN (SELECT name FROM wq_batches WHERE key = b.batch) END, {}",
        texts.join(", ")
    )
});

impl Transaction {
    /// Those of these items that exist, in the order given, with long texts left unfetched.
    pub async fn items(&self, keys: &[ItemKey]) -> Result<Vec<Item>> {
        let mut found = HashMap::default();
        for row in self.select_by_key(&ITEM_COLUMNS, keys).await? {
            let item = decode_item(&mut Fields::of(&row))?;
            found.insert(item.key, item);
        }
        Ok(keys.iter().filter_map(|key| found.remove(key)).collect())
    }

    /// In one query where they are few, since replicas that share a queue ask under its lock:
    /// the items with these keys, those under live leases that these dequeues made, and so many
    /// ready items after a rank.
    pub async fn working_items(
        &self,
        queue: QueueKey,
        keys: &[ItemKey],
        requests: &[Uuid],
        (after, ready): (Option<Rank>, usize),
    ) -> Result<Vec<Item>> {
        let most = self.dialect.max_rows();
        let (mut keys, mut requests) = (keys.chunks(most), requests.chunks(most));
        let (mut ready, mut items) = (Some(ready).filter(|count| *count > 0), HashMap::default());
        while keys.len() + requests.len() > 0 || ready.is_some() {
            let (mut sql, mut union) = (self.sql(), ["", " UNION ALL ", " UNION ALL "].into_iter());
            let mut union = || union.next().unwrap_or_default();
            sql.push("SELECT ").push(&ITEM_COLUMNS).push(" FROM (");
            if let Some(keys) = keys.next() {
                sql.push(union()).push("SELECT key FROM ").rows(Rows::of_keys(keys));
            }
            if let Some(requests) = requests.next() {
                sql.push(union()).push("SELECT key FROM wq_items WHERE queue = ?").bind(queue.0);
                sql.push(" AND request_id IS NOT NULL AND request_id");
                sql.among(Rows::of("id", requests.iter().copied()));
            }
            if let Some(count) = ready.take() {
                let [start, end] = rank_range(queue, None, after);
                sql.push(union()).push(
                    "SELECT key FROM (SELECT key FROM wq_items WHERE ready_rank > ? AND ready_rank < ?
                     ORDER BY ready_rank LIMIT ?) AS front",
                );
                sql.bind(start).bind(end).bind(count as i64);
            }
            sql.push(") AS wanted").push(&self.dialect.join_by_key("wq_items", "i", "wanted.key"));
            sql.push(&self.dialect.join_by_key("wq_item_bodies", "b", "i.key"));
            for row in self.query(&mut sql).await? {
                let item = decode_item(&mut Fields::of(&row))?;
                items.insert(item.key, item);
            }
        }
        Ok(items.into_values().collect())
    }

    /// Fetches whichever of these items' texts are still in the store.
    pub async fn fetch_texts(&self, items: Vec<&mut Item>) -> Result<()> {
        let mut lacking = HashMap::<_, Vec<&mut Item>>::default();
        let mut wanted = [false; TEXTS.len()];
        for item in items.into_iter().filter(|item| item.has_stored_text()) {
            for (wanted, text) in wanted.iter_mut().zip(item.texts()) {
                *wanted |= text.is_stored();
            }
            lacking.entry(item.key).or_default().push(item);
        }
        let columns = TEXTS.iter().zip(wanted).filter(|(_, wanted)| *wanted);
        let columns = columns.fold("i.key".to_owned(), |all, (text, _)| format!("{all}, {text}"));

        for row in self.select_by_key(&columns, &Vec::from_iter(lacking.keys().copied())).await? {
            let mut fields = Fields::of(&row);
            let mut items = lacking.remove(&ItemKey(fields.next()?)).unwrap_or_default();
            for index in (0..TEXTS.len()).filter(|index| wanted[*index]) {
                let fetched = fields.text()?;
                for item in items.iter_mut().filter(|item| item.texts()[index].is_stored()) {
                    *item.texts_mut()[index] = fetched.clone();
                }
            }
        }
        if lacking.is_empty() { Ok(()) } else { Err(damaged("an item's texts")) }
    }

    /// Those of these items whose inputs match, in the order given, each with its input's hash.
    pub async fn matching_inputs(
        &self,
        filter: &Filter,
        keys: &[ItemKey],
    ) -> Result<Vec<(ItemKey, i64)>> {
        let short = format!(
            "i.key, input_hash, CASE WHEN octet_length(input) <= {INLINE_BYTES} THEN input END"
        );
        let mut matches = HashMap::default();
        for row in self.select_by_key(&short, keys).await? {
            let (key, hash, mut input): (_, i64, Option<Vec<u8>>) =
                (row.get(0)?, row.get(1)?, row.get(2)?);
            if input.is_none() {
                let row = self.select_by_key("input", &[ItemKey(key)]).await?.pop();
                input = row.map(|row| row.get(0)).transpose()?.flatten();
            }
            if input.is_some_and(|input| filter.matches_input(&input)) {
                matches.insert(ItemKey(key), hash);
            }
        }
        Ok(keys.iter().filter_map(|key| matches.remove_entry(key)).collect())
    }

    async fn select_by_key(&self, columns: &str, keys: &[ItemKey]) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        for keys in keys.chunks(self.dialect.max_rows()) {
            let mut sql = self.sql();
            sql.push("SELECT ").push(columns).push(" FROM wq_items i");
            sql.push(&self.dialect.join_by_key("wq_item_bodies", "b", "i.key"));
            rows.extend(self.query(sql.push("WHERE i.key").among(Rows::of_keys(keys))).await?);
        }
        Ok(rows)
    }
}

fn decode_item(fields: &mut Fields) -> Result<Item> {
    let mut item = Item {
        key: ItemKey(fields.next()?),
        id: fields.next()?,
        name: fields.label()?,
        reference: fields.label()?,
        input_hash: fields.next()?,
        create_time: Time(fields.next()?),
        priority: fields.next()?,
        defer_time: fields.time()?,
        due_time: fields.time()?,
        state: variant(fields.next()?)?,
        error_kind: variant(fields.next()?)?,
        ready: fields.next()?,
        ready_time: fields.time()?,
        attempt: fields.next()?,
        retry_count: fields.next()?,
        requeue_count: fields.next()?,
        worker: fields.label()?,
        lease: decode_lease(fields)?,
        start_time: fields.time()?,
        finish_time: fields.time()?,
        last_failure: Failure { kind: variant(fields.next()?)?, ..Failure::default() },
        version: fields.next()?,
        trail: Trail(fields.next()?),
        ordering_key: fields.label()?,
        tags: Tags(fields.label()?),
        risk_time: fields.time()?,
        expire_time: fields.time()?,
        sla_status: variant(fields.next()?)?,
        review: Review { status: variant(fields.next()?)?, reviewer: fields.label()? },
        failed_in: fields.next()?,
        blocked: fields.next::<Option<i32>>()? == Some(Standing::Blocked as i32),
        remove_time: fields.time()?,
        batch: fields
            .next::<Option<_>>()?
            .zip(fields.label()?)
            .map(|(key, name)| BatchRef { key, name }),
        ..Item::default()
    };
    // Only a finished item's timer is that of its removal.
    item.remove_time = item.finish_time.and(item.remove_time);
    for text in item.texts_mut() {
        let (size, inline) = (fields.next::<Option<i32>>()?.unwrap_or(0) as usize, fields.text()?);
        *text = if size > INLINE_BYTES { Text::Stored(size) } else { inline };
    }
    Ok(item)
}

fn decode_lease(fields: &mut Fields) -> Result<Option<Lease>> {
    let (secret, request_id): (Option<Uuid>, Option<Uuid>) = (fields.next()?, fields.next()?);
    let (duration, expire_time) = (fields.next::<Option<i64>>()?, fields.time()?);
    let end = fields.next::<Option<_>>()?.map(variant).transpose()?;
    Ok(secret.zip(duration).zip(expire_time).map(|((secret, duration), expire_time)| Lease {
        secret,
        duration: Duration::from_micros(duration.unsigned_abs()),
        expire_time,
        request_id: request_id.filter(|id| !id.is_nil()),
        end,
    }))
}

fn variant<T: TryFrom<i32>>(number: i32) -> Result<T> {
    T::try_from(number).map_err(|_| damaged("an item's state"))
}

/// A row's columns, one after another.
struct Fields<'a> {
    row: &'a Row,
    index: usize,
}

impl<'a> Fields<'a> {
    fn of(row: &'a Row) -> Self {
        Self { row, index: 0 }
    }

    fn next<T: Field<'a>>(&mut self) -> Result<T> {
        self.index += 1;
        Ok(self.row.get(self.index - 1)?)
    }

    fn time(&mut self) -> Result<Option<Time>> {
        Ok(self.next::<Option<_>>()?.map(Time))
    }

    fn label(&mut self) -> Result<Option<Arc<str>>> {
        Ok(self.next::<Option<&str>>()?.map(Arc::from))
    }

    fn text(&mut self) -> Result<Text> {
        let bytes = self.next::<Option<&[u8]>>()?.unwrap_or_default();
        str::from_utf8(bytes).map(Text::new).map_err(|_| damaged("an item's text"))
    }
}
