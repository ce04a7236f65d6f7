//! The queues' locks.

use std::time::Duration;

use tracing::warn;

use super::{Pool, Postgres, Transaction};
use crate::{
    domain::QueueKey,
    repository::{dialect::Sql, failure::Cause, rows::Rows},
};

/// The first half of each advisory lock ("wrkq"). The second is a queue's key, or 0 for the schema.
pub const LOCK_CLASS: i32 = 0x7772_6b71;
const LOCK_NOT_AVAILABLE: &str = "55P03";

/// Locks queues in the order given until the transaction ends, and returns those that it got.
/// It waits briefly for each `true` one; if that is in vain, the transaction is over: `None`.
pub async fn lock_queues(
    db: &Transaction,
    queues: &[(QueueKey, bool)],
) -> Result<Option<Vec<QueueKey>>, Cause> {
    let mut sql = Sql::new(&Postgres);
    sql.push("SELECT key FROM ").rows(Rows(vec![
        ("key", queues.iter().map(|(queue, _)| queue.0.into()).collect()),
        ("wait", queues.iter().map(|&(_, wait)| wait.into()).collect()),
    ]));
    // CASE runs its parts in order, so only the wait for a queue is cut short.
    sql.push(&format!(
        " WHERE CASE WHEN NOT wait THEN pg_try_advisory_xact_lock({LOCK_CLASS}, key::int)
                     WHEN set_config('lock_timeout', '250ms', true) IS NULL THEN false
                     WHEN pg_advisory_xact_lock({LOCK_CLASS}, key::int) IS NULL THEN false
                     ELSE set_config('lock_timeout', '10s', true) IS NOT NULL END"
    ));
    match db.query(sql.take_statement()).await {
        Ok(rows) => {
            rows.iter().map(|row| row.get(0).map(QueueKey)).collect::<Result<_, _>>().map(Some)
        }
        Err(error) if error.has_code(LOCK_NOT_AVAILABLE) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Ends the backend that holds a queue's lock, if it has heard nothing from its replica for `patience`.
pub async fn evict_frozen_holder(
    db: &Pool,
    queue: QueueKey,
    patience: Duration,
) -> Result<(), Cause> {
    let mut sql = Sql::new(&Postgres);
    sql.push(&format!(
        "SELECT pg_terminate_backend(pid) FROM pg_locks l JOIN pg_stat_activity a USING (pid)
         WHERE l.locktype = 'advisory' AND l.granted AND l.database = a.datid
           AND l.classid = {LOCK_CLASS} AND l.objid::bigint = ? AND l.objsubid = 2
           AND a.datname = current_database() AND a.wait_event_type = 'Client'
           AND a.state_change < clock_timestamp() - make_interval(secs => ?)"
    ));
    sql.bind(queue.0).bind(patience.as_secs_f64());
    if !db.query(sql.take_statement()).await?.is_empty() {
        warn!("ended the connection of a replica that had frozen while holding a lock");
    }
    Ok(())
}
