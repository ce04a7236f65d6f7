//! API keys. A revoked key's row stays, so a store that has ever had a key shows it.

use std::time::{Duration, Instant};

use super::{Store, Transaction, failure::damaged, row::Row};
use crate::domain::{ApiKey, KeyHash, Result, Time};

/// SQLite's write lock has no line, and a flooded server leaves it free only for moments. That is
/// just when a key may have to be revoked.
const PATIENCE: Duration = Duration::from_secs(120);

/// Differs whenever the keys do.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct KeysVersion([Option<i64>; 4]);

fn decode(row: &Row) -> Result<ApiKey> {
    let hash = row.get::<Vec<u8>>(0)?.try_into();
    let role = row.get::<String>(2)?.parse();
    Ok(ApiKey {
        hash: KeyHash(hash.map_err(|_| damaged("a key's hash"))?),
        name: row.get::<String>(1)?.into(),
        role: role.map_err(|_| damaged("a key's role"))?,
        queues: row.get::<String>(3)?.lines().map(str::to_owned).collect(),
        create_time: Time(row.get(4)?),
        revoke_time: row.get::<Option<i64>>(5)?.map(Time),
    })
}

impl Store {
    /// Begins a transaction that may create and revoke keys.
    pub async fn lock_keys(&self) -> Result<Transaction> {
        let began = Instant::now();
        loop {
            match self.lock_store().await {
                Err(cause) if cause.is_busy() && began.elapsed() < PATIENCE => {}
                locked => return Ok(locked?),
            }
        }
    }
}

impl Transaction {
    pub async fn add_key(&self, key: &ApiKey) -> Result<()> {
        let mut sql = self.sql();
        sql.push(
            "INSERT INTO wq_keys (hash, name, role, queues, create_time) VALUES (?, ?, ?, ?, ?)",
        )
        .bind(key.hash.0.to_vec())
        .bind(&*key.name)
        .bind(key.role.name())
        .bind(key.queues.join("\n"))
        .bind(key.create_time.0);
        self.execute(&mut sql).await.map(drop)
    }

    pub async fn revoke_key(&self, hash: KeyHash, now: Time) -> Result<()> {
        let sql = "UPDATE wq_keys SET revoke_time = ? WHERE hash = ?";
        self.execute(self.sql().push(sql).bind(now.0).bind(hash.0.to_vec())).await.map(drop)
    }

    pub async fn keys_version(&self) -> Result<KeysVersion> {
        let sql =
            "SELECT count(*), count(revoke_time), max(create_time), max(revoke_time) FROM wq_keys";
        let rows = self.query(self.sql().push(sql)).await?;
        let row = rows.first().ok_or_else(|| damaged("wq_keys"))?;
        let part = |index| row.get(index);
        Ok(KeysVersion([part(0)?, part(1)?, part(2)?, part(3)?]))
    }

    /// Oldest first, with those that are revoked.
    pub async fn api_keys(&self) -> Result<Vec<ApiKey>> {
        let sql = "SELECT hash, name, role, queues, create_time, revoke_time FROM wq_keys
                   ORDER BY create_time, name";
        self.query(self.sql().push(sql)).await?.iter().map(decode).collect()
    }
}
