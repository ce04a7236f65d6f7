//! How replicas tell each other which queues have changed.

use std::time::Duration;

use anyhow::Context;
use sqlx::{
    Executor,
    postgres::{PgListener, PgNotification, PgPoolOptions},
};
use tokio::time::timeout;

use super::{CONNECT_TIMEOUT, Pool, Postgres};
use crate::{
    domain::QueueKey,
    repository::{dialect::Sql, failure::Cause, rows::Rows},
};

const CHANNEL: &str = "workqueue";
/// After this long with no notice the connection is tested, and has as long again to answer.
const QUIET: Duration = Duration::from_secs(4);

pub async fn notify(db: &Pool, replica: u64, queues: &[QueueKey]) -> Result<(), Cause> {
    // A payload must be under 8,000 bytes.
    let payloads = queues.chunks(900).map(|queues| {
        queues.iter().fold(replica.to_string(), |text, queue| format!("{text} {}", queue.0))
    });
    let mut sql = Sql::new(&Postgres);
    sql.push(&format!("SELECT pg_notify('{CHANNEL}', payload) FROM "));
    sql.rows(Rows::of("payload", payloads));
    db.query(sql.take_statement()).await.map(drop)
}

/// Hears what other replicas [`notify`].
pub struct Listener {
    listener: PgListener,
    replica: String,
}

impl Listener {
    pub(in crate::repository) async fn connect(db: &Pool, replica: u64) -> anyhow::Result<Self> {
        // In a pool of its own, since a silent connection never gives its place back.
        let pool = PgPoolOptions::new().connect_lazy_with(db.options().clone());
        let connect = async {
            let mut listener = PgListener::connect_with(&pool).await?;
            listener.eager_reconnect(false);
            listener.listen(CHANNEL).await.map(|()| listener)
        };
        let listener = timeout(CONNECT_TIMEOUT, connect).await.context("no answer")??;
        Ok(Self { listener, replica: replica.to_string() })
    }

    /// The queues that another replica has changed. After an error it hears no more.
    pub async fn next(&mut self) -> anyhow::Result<Vec<QueueKey>> {
        let mut queues = Vec::new();
        while queues.is_empty() {
            let first = self.notice().await?;
            for notice in std::iter::successors(Some(first), |_| self.listener.next_buffered()) {
                let mut words = notice.payload().split(' ');
                if words.next() != Some(&self.replica) {
                    queues.extend(words.filter_map(|word| word.parse().ok().map(QueueKey)));
                }
            }
        }
        Ok(queues)
    }

    async fn notice(&mut self) -> anyhow::Result<PgNotification> {
        loop {
            if let Ok(notice) = timeout(QUIET, self.listener.try_recv()).await {
                return notice?.context("the connection was closed");
            }
            let test = self.listener.execute("SELECT 1");
            timeout(QUIET, test).await.context("the connection went silent")??;
        }
    }
}
