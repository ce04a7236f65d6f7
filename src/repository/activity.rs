//! Readings of a queue's running totals.

use prost::Message;

use super::{Transaction, failure::damaged, row::Row, rows::Rows};
use crate::domain::{Activity, QueueKey, Result};

impl Transaction {
    pub(super) async fn add_activity(&self, queue: QueueKey, reading: &Activity) -> Result<()> {
        let mut sql = self.sql();
        sql.push("INSERT INTO wq_activity (key, totals) VALUES (?, ?)");
        self.execute(sql.bind(queue.row(reading.minute)).bind(reading.encode_to_vec())).await?;
        sql.push("DELETE FROM wq_activity WHERE key BETWEEN ? AND ?");
        let too_old = queue.row(reading.minute - Activity::MINUTES_KEPT);
        self.execute(sql.bind(queue.first_row()).bind(too_old)).await.map(drop)
    }

    /// The totals at the start of each of these rising minutes; `None` if they are still the same.
    pub async fn activity_at(
        &self,
        queue: QueueKey,
        minutes: &[i64],
    ) -> Result<Vec<Option<Activity>>> {
        let mut sql = self.sql();
        sql.push("SELECT (SELECT totals FROM wq_activity WHERE key BETWEEN v.start AND ? ORDER BY key LIMIT 1) FROM ")
            .bind(queue.last_row())
            .rows(Rows::of("start", minutes.iter().map(|minute| queue.row(*minute))))
            .push(" ORDER BY v.start");
        let decode = |row: &Row| {
            let totals: Option<&[u8]> = row.get(0)?;
            totals
                .map(|totals| Activity::decode(totals).map_err(|_| damaged("a queue's activity")))
                .transpose()
        };
        self.query(&mut sql).await?.iter().map(decode).collect()
    }
}
