//! The rows of items, and what it takes to change them.

use std::{collections::BTreeMap, iter::once, sync::Arc};

use uuid::Uuid;

use super::{
    Transaction,
    index_keys::{lane, rank_bytes},
    item_read::INLINE_BYTES,
    rows::{Cell, Column},
    statements::{Composer, Statements},
};
use crate::domain::{Changes, Item, ItemKey, Result};

const BODY_COLUMNS: [Column<Item>; 9] = [
    ("key", |item| Cell::int(item.key.0)),
    ("queue", |item| Cell::int(item.key.queue().0)),
    ("id", |item| Cell::Id(Some(item.id))),
    ("name", |item| Cell::Label(item.name.as_deref())),
    ("reference", |item| Cell::Label(item.reference.as_deref())),
    ("batch", |item| Cell::Int(batch_key(item))),
    ("create_time", |item| Cell::int(item.create_time.0)),
    ("input_hash", |item| Cell::int(item.input_hash)),
    ("input", |item| Cell::text(&item.input)),
];

/// Defines `COLUMNS`, and beside it `differences`, which a loop over them would make much slower.
macro_rules! item_columns {
    (|$item:ident| $($name:literal => $cell:expr,)*) => {
        const COLUMNS: &[Column<Item>] = &[$(($name, |$item| $cell),)*];

        /// The bits of the columns in which two items differ.
        fn differences(before: &Item, after: &Item) -> u64 {
            let differ = [$({ let $item = before; $cell } != { let $item = after; $cell },)*];
            differ.into_iter().rfold(0, |bits, differs| bits << 1 | u64::from(differs))
        }
    };
}

item_columns! { |item|
    "key" => Cell::int(item.key.0),
    "queue" => Cell::int(item.key.queue().0),
    "state" => Cell::int(item.state as i32),
    "priority" => Cell::int(item.priority),
    "attempt" => Cell::int(item.attempt),
    "version" => Cell::int(item.version),
    "trail" => Cell::bytes(&item.trail.0),
    "start_time" => Cell::time(item.start_time),
    "finish_time" => Cell::time(item.finish_time),
    "worker" => Cell::Label(item.worker.as_deref()),
    "lease_secret" => Cell::Id(item.lease.map(|lease| lease.secret)),
    "lease_duration" => Cell::Int(item.lease.map(|lease| lease.duration.as_micros() as i64)),
    "lease_expire_time" => Cell::time(item.lease.map(|lease| lease.expire_time)),
    "lease_end" => Cell::Int(item.lease.and_then(|lease| lease.end).map(|end| end as i64)),
    "output" => Cell::text(&item.output),
    "lane" => Cell::Int(lane(item).map(i64::from)),
    "ready_rank" => Cell::Rank(item.rank()),
    "timer" => Cell::time(item.timer()),
    "request_id" => Cell::Id(item.live_lease().map(|lease| lease.request_id.unwrap_or(Uuid::nil()))),
    // A plain item leaves the rest as they are in a blank one.
    "error_kind" => Cell::int(item.error_kind as i32),
    "retry_count" => Cell::int(item.retry_count),
    "requeue_count" => Cell::int(item.requeue_count),
    "defer_time" => Cell::time(item.defer_time),
    "due_time" => Cell::time(item.due_time),
    "risk_time" => Cell::time(item.risk_time),
    "expire_time" => Cell::time(item.expire_time),
    "sla_status" => Cell::int(item.sla_status as i32),
    "review_status" => Cell::int(item.review.status as i32),
    "reviewer" => Cell::Label(item.review.reviewer.as_deref()),
    "tags" => Cell::Label(item.tags.0.as_deref()),
    "ordering_key" => Cell::Label(item.ordering_key.as_deref()),
    "failed_in" => Cell::Int(item.failed_in),
    "ready_time" => Cell::time(item.ready_time),
    "failure_kind" => Cell::int(item.last_failure.kind as i32),
    "failure_code" => Cell::text(&item.last_failure.code),
    "failure_message" => Cell::text(&item.last_failure.message),
    "notes" => Cell::text(&item.notes),
    "progress" => Cell::text(&item.progress),
    "ready_batch" => Cell::Int(batch_key(item).filter(|_| item.ready)),
    "standing" => Cell::Int(item.standing().map(|standing| standing as i64)),
    "open_reference" => Cell::Label(item.reference.as_deref().filter(|_| item.is_open())),
}

/// As bits: the first of [`COLUMNS`], and all of them.
const USUAL: u64 = (1 << 19) - 1;
const ALL: u64 = (1 << COLUMNS.len()) - 1;

const TAG_COLUMNS: [Column<(Vec<u8>, ItemKey)>; 2] =
    [("place", |(place, _)| Cell::bytes(place)), ("item", |(_, item)| Cell::int(item.0))];

fn batch_key(item: &Item) -> Option<i64> {
    item.batch.as_ref().map(|batch| batch.key)
}

/// Its rows in `wq_ready_tags`.
fn tag_rows(item: &Arc<Item>) -> impl Iterator<Item = (Vec<u8>, ItemKey)> {
    item.tags.iter().filter_map(|tag| Some((rank_bytes(Some(tag), item.rank()?), item.key)))
}

/// The key, and the columns with these bits.
fn columns(bits: u64) -> Vec<Column<Item>> {
    let chosen = (0..COLUMNS.len()).filter(|index| (bits | 1) >> index & 1 == 1);
    chosen.map(|index| COLUMNS[index]).collect()
}

/// One of two sets of columns, which has all of these.
fn round_up(mut bits: impl Iterator<Item = u64>) -> u64 {
    if bits.all(|bits| bits & !USUAL == 0) { USUAL } else { ALL }
}

/// Whether it costs little to write the texts of its `wq_items` row again.
pub fn is_light(item: &Item) -> bool {
    let [_input, others @ ..] = item.texts();
    others.iter().all(|text| text.size() <= INLINE_BYTES)
}

/// The rows that the created and updated items need.
#[derive(Default)]
pub struct ItemWrites<'a> {
    created: Vec<&'a Item>,
    updated: Vec<(&'a Item, &'a Item)>,
    old_tags: Vec<(Vec<u8>, ItemKey)>,
    new_tags: Vec<(Vec<u8>, ItemKey)>,
}

impl<'a> ItemWrites<'a> {
    pub fn of(changes: Vec<&'a Changes>) -> Self {
        let mut writes = Self::default();
        for Changes { created, updated, removed, .. } in changes {
            writes.old_tags.extend(removed.iter().flat_map(tag_rows));
            writes.new_tags.extend(created.iter().flat_map(tag_rows));
            writes.created.extend(created.iter().map(Arc::as_ref));
            for (before, after) in updated {
                writes.updated.push((before, after));
                if (before.rank(), &before.tags) != (after.rank(), &after.tags) {
                    // One statement cannot both delete a row and insert it.
                    let [old, new] = [before, after].map(|item| Vec::from_iter(tag_rows(item)));
                    writes.old_tags.extend(old.iter().filter(|row| !new.contains(row)).cloned());
                    writes.new_tags.extend(new.into_iter().filter(|row| !old.contains(row)));
                }
            }
        }
        writes
    }

    pub fn statements(&self, composer: Composer) -> Statements<'_> {
        let (created, blank) = (self.created.iter().copied(), Item::default());
        let filled = match composer.joins {
            true => round_up(created.clone().map(|item| differences(&blank, item))),
            false => ALL,
        };
        let old_places = self.old_tags.iter().map(|(place, _)| place.clone().into());
        let statements = [
            composer.inserts("wq_item_bodies", &BODY_COLUMNS, created.clone()),
            composer.inserts("wq_items", &columns(filled), created),
            Box::new(once(()).flat_map(move |()| self.updates(composer))),
            composer.deletes("wq_ready_tags WHERE place", old_places.collect()),
            composer.inserts("wq_ready_tags", &TAG_COLUMNS, &self.new_tags),
        ];
        Box::new(statements.into_iter().flatten())
    }

    /// Unless they are joined, they name only the columns that changed, which leaves the other
    /// indexes and long texts alone.
    fn updates(&self, composer: Composer) -> Statements<'_> {
        let mut by_columns = BTreeMap::<u64, Vec<&Item>>::new();
        for (before, after) in &self.updated {
            by_columns.entry(differences(before, after)).or_default().push(after);
        }
        by_columns.remove(&0);
        if composer.joins {
            let bits = round_up(by_columns.keys().copied());
            by_columns = [(bits, by_columns.into_values().flatten().collect())].into();
        }
        let upserts = move |(bits, items)| composer.upserts("wq_items", &columns(bits), items);
        Box::new(by_columns.into_iter().flat_map(upserts))
    }
}

impl Transaction {
    pub(super) async fn remove_items(&self, removed: &[Arc<Item>]) -> Result<()> {
        for rows in ["wq_items WHERE key", "wq_item_bodies WHERE key", "wq_history WHERE item"] {
            self.delete(rows, removed.iter().map(|item| item.key.0)).await?;
        }
        Ok(())
    }

    pub(super) async fn update_bodies(&self, updated: &[(Arc<Item>, Arc<Item>)]) -> Result<()> {
        for (before, after) in updated {
            let mut sql = self.sql();
            if before.name != after.name {
                sql.push("UPDATE wq_item_bodies SET name = ? WHERE key = ?")
                    .bind(after.name.as_deref());
                self.execute(sql.bind(after.key.0)).await?;
            }
            if before.input != after.input {
                sql.push("UPDATE wq_item_bodies SET input = ?, input_hash = ? WHERE key = ?");
                self.execute(
                    sql.bind(Cell::text(&after.input)).bind(after.input_hash).bind(after.key.0),
                )
                .await?;
            }
        }
        Ok(())
    }
}
