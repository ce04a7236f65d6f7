//! A transaction that takes its locks only when it writes, and so can be a single statement.
//!
//! It begins on a premise: that its queues' journals end where this replica last saw them end, and
//! that the database's clock is about where this replica reckons it. Nothing is written, and no
//! answer stands, unless the premise holds under the locks. Then it has held for every read too.

use sea_orm::Statement;
use tokio::sync::OnceCell;

use super::{ClockEstimate, Pool, Postgres, Transaction, locks::LOCK_CLASS};
use crate::{
    domain::{Mark, QueueKey},
    repository::{dialect::Sql, failure::Cause, row::Row},
};

/// How many microseconds the database's clock may be past the time that the rules were given.
const CLOCK_SLACK: i64 = 100_000;
/// A deadline that is nearer than this would too often pass before the commit.
const LEAST_TIME: i64 = 10_000;
/// The condition of each statement that is [joined](join) to others.
pub const PREMISE_HOLDS: &str = "(SELECT holds FROM premise)";

pub struct Optimistic {
    pool: Pool,
    heads: Vec<(QueueKey, Mark)>,
    clock: ClockEstimate,
    assumed_time: i64,
    latest_time: i64,
    locked: OnceCell<Transaction>,
}

impl Optimistic {
    /// `None` if the database's clock has not been read lately, or the deadline is near.
    pub fn begin(
        pool: &Pool,
        clock: &ClockEstimate,
        heads: Vec<(QueueKey, Mark)>,
        deadline: i64,
    ) -> Option<Self> {
        let assumed_time = clock.now().filter(|now| now + LEAST_TIME < deadline)?;
        Some(Self {
            pool: pool.clone(),
            heads,
            clock: clock.clone(),
            assumed_time,
            latest_time: (assumed_time + CLOCK_SLACK).min(deadline - 1),
            locked: OnceCell::new(),
        })
    }

    pub fn assumed_time(&self) -> i64 {
        self.assumed_time
    }

    pub fn is_locked(&self) -> bool {
        self.locked.initialized()
    }

    pub async fn query(&self, statement: Statement) -> Result<Vec<Row>, Cause> {
        match self.locked.get() {
            Some(db) => db.query(statement).await,
            None => self.pool.query(statement).await,
        }
    }

    /// Turns it into an ordinary transaction, for a write that is not its last.
    pub async fn lock(&self) -> Result<&Transaction, Cause> {
        let lock = async || {
            let db = self.pool.begin().await?;
            self.check(&db.query(self.claim().take_statement()).await?).map(|()| db)
        };
        self.locked.get_or_try_init(|| Box::pin(lock())).await
    }

    /// If it is not locked yet, `writes` are all its writes.
    pub async fn commit(mut self, writes: Vec<Sql>) -> Result<(), Cause> {
        match self.locked.take() {
            Some(db) => db.commit().await,
            None => self.check(&self.pool.query(join(Some(self.claim()), writes)).await?),
        }
    }

    fn claim(&self) -> Sql {
        let heads = self.heads.iter();
        let mut sql = Sql::new(&Postgres);
        sql.push("SELECT wq_claim(?, ?, ?, ?, ?)")
            .bind(LOCK_CLASS)
            .bind(Vec::from_iter(heads.clone().map(|(queue, mark)| queue.row(mark.number))))
            .bind(Vec::from_iter(heads.map(|(_, mark)| mark.nonce)))
            .bind(self.assumed_time)
            .bind(self.latest_time);
        sql
    }

    fn check(&self, claim: &[Row]) -> Result<(), Cause> {
        if claim.first().ok_or(Cause::Damaged("a claim's result"))?.get(0)? {
            return Ok(());
        }
        // It may be the clock that was wrong.
        self.clock.forget();
        Err(Cause::Outdated)
    }
}

/// One statement out of writes that touch different rows. With no claim, the locks must be held.
pub fn join(claim: Option<Sql>, writes: Vec<Sql>) -> Statement {
    let mut sql = Sql::new(&Postgres);
    sql.push("WITH premise (holds) AS MATERIALIZED (");
    match claim {
        Some(claim) => sql.append(claim),
        None => sql.push("SELECT true"),
    };
    for (number, write) in writes.into_iter().enumerate() {
        sql.push(&format!("), write{number} AS (")).append(write);
    }
    sql.push(") SELECT holds FROM premise").take_statement()
}
