//! The references that outlast their items.

use std::sync::Arc;

use sea_orm::Value;
use uuid::Uuid;

use super::{
    Transaction,
    rows::{Cell, Column, Rows},
};
use crate::domain::{ItemKey, QueueKey, Result, Tombstone};

const COLUMNS: [Column<Tombstone>; 5] = [
    ("key", |it| Cell::int(it.key.0)),
    ("queue", |it| Cell::int(it.key.queue().0)),
    ("id", |it| Cell::Id(Some(it.id))),
    ("reference", |it| Cell::Label(Some(&it.reference))),
    ("input_hash", |it| Cell::int(it.input_hash)),
];

impl Transaction {
    pub(super) async fn add_tombstones(&self, tombstones: &[Tombstone]) -> Result<()> {
        self.run(self.composer().inserts("wq_tombstones", &COLUMNS, tombstones)).await
    }

    pub async fn tombstones_by_id(&self, queue: QueueKey, ids: &[Uuid]) -> Result<Vec<Tombstone>> {
        self.tombstones(queue, "id", ids.iter().map(|id| (*id).into()).collect()).await
    }

    pub async fn tombstones_by_reference(
        &self,
        queue: QueueKey,
        references: &[Arc<str>],
    ) -> Result<Vec<Tombstone>> {
        self.tombstones(
            queue,
            "reference",
            references.iter().map(|text| (&**text).into()).collect(),
        )
        .await
    }

    pub async fn remove_tombstones(&self, tombstones: &[Tombstone]) -> Result<()> {
        self.delete("wq_tombstones WHERE key", tombstones.iter().map(|it| it.key.0)).await
    }

    async fn tombstones(
        &self,
        queue: QueueKey,
        column: &str,
        wanted: Vec<Value>,
    ) -> Result<Vec<Tombstone>> {
        let mut tombstones = Vec::new();
        for wanted in wanted.chunks(self.dialect.max_rows()) {
            let mut sql = self.sql();
            sql.push(
                "SELECT key, id, reference, input_hash FROM wq_tombstones WHERE queue = ? AND ",
            )
            .bind(queue.0);
            sql.push(column).among(Rows::of("wanted", wanted.iter().cloned()));
            for row in self.query(&mut sql).await? {
                tombstones.push(Tombstone {
                    key: ItemKey(row.get(0)?),
                    id: row.get(1)?,
                    reference: row.get::<&str>(2)?.into(),
                    input_hash: row.get(3)?,
                });
            }
        }
        Ok(tombstones)
    }
}
