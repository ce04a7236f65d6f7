//! A replica's copy of the API keys, so that checking one needs no query.

mod reader;

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use foldhash::HashSet;
use tokio::{
    sync::{Notify, watch},
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::{CancellationToken, DropGuard};

use self::reader::{Known, POLL, READING_TIMEOUT};
use crate::domain::{Caller, Error, KeyHash, Result};

/// An older copy may have missed a revocation that is promised to be in force.
const TRUSTED_FOR: Duration = Duration::from_secs(4);
const MAX_STRANGERS: usize = 10_000;

pub struct Keyring {
    known: watch::Receiver<Known>,
    /// A call is waiting for the next reading.
    wanted: Arc<Notify>,
    /// Keys that the store was found not to have. None can be created later, since keys are random.
    strangers: Mutex<HashSet<KeyHash>>,
    stop: CancellationToken,
    _stop_when_dropped: DropGuard,
}

impl Keyring {
    /// The store must be migrated.
    pub async fn open(database: &str) -> anyhow::Result<Self> {
        let (wanted, stop) = (Arc::default(), CancellationToken::new());
        let _stop_when_dropped = stop.clone().drop_guard();
        let known = reader::start(database.to_owned(), Arc::clone(&wanted), stop.clone()).await?;
        Ok(Self { known, wanted, strangers: Mutex::default(), stop, _stop_when_dropped })
    }

    /// Do this before closing the store: on SQLite only its last connection can fold the WAL in.
    pub async fn close(&self) {
        self.stop.cancel();
        let mut known = self.known.clone();
        while known.changed().await.is_ok() {}
    }

    /// Whether the store has answered so recently that calls need not wait for it.
    pub fn is_fresh(&self) -> bool {
        self.known.borrow().read_at.elapsed() <= TRUSTED_FOR
    }

    /// Whether a key has ever been created.
    pub fn is_required(&self) -> bool {
        self.known.borrow().required
    }

    /// Who bears this secret, by the keys as they were last read.
    pub async fn identify(&self, secret: Option<&str>) -> Result<Caller> {
        let Some(secret) = secret else { return self.anonymous(MISSING) };
        let Some(hash) = KeyHash::of(secret) else { return self.anonymous(MALFORMED) };
        let find = || self.known.borrow().keys.get(&hash).cloned();
        let mut key = find();
        if key.is_none() && !self.strangers().contains(&hash) {
            // It may have been created a moment ago.
            Box::pin(self.next_reading()).await?;
            key = find();
            self.strangers().extend(key.is_none().then_some(hash));
        }
        match key {
            Some(key) if key.revoke_time.is_some() => Err(Error::InvalidKey(REVOKED)),
            Some(key) => Ok(Caller::bearing(key)),
            None => self.anonymous(UNKNOWN),
        }
    }

    /// Checks that a caller is still welcome, by a copy that is recent enough to tell.
    pub async fn confirm(&self, caller: &Caller) -> Result<()> {
        if !self.is_fresh() {
            Box::pin(self.next_reading()).await?;
        }
        let Some(key) = caller.key() else { return self.anonymous(MISSING).map(drop) };
        match self.known.borrow().keys.get(&key.hash).map(|key| key.revoke_time) {
            Some(None) => Ok(()),
            Some(Some(_)) => Err(Error::InvalidKey(REVOKED)),
            None => Err(Error::InvalidKey(UNKNOWN)),
        }
    }

    /// Drops long work if its caller can no longer be confirmed.
    pub async fn while_welcome<F: Future>(&self, caller: &Caller, work: F) -> Result<F::Output> {
        let lapse = async {
            loop {
                sleep(POLL).await;
                self.confirm(caller).await?;
            }
        };
        tokio::select! {
            biased;
            done = work => Ok(done),
            refusal = lapse => refusal,
        }
    }

    fn anonymous(&self, problem: &'static str) -> Result<Caller> {
        if self.is_required() { Err(Error::InvalidKey(problem)) } else { Ok(Caller::ANONYMOUS) }
    }

    fn strangers(&self) -> MutexGuard<'_, HashSet<KeyHash>> {
        let mut strangers = self.strangers.lock().unwrap_or_else(PoisonError::into_inner);
        if strangers.len() >= MAX_STRANGERS {
            strangers.clear();
        }
        strangers
    }

    /// Waits for a reading that begins after now. All who wait share it.
    async fn next_reading(&self) -> Result<()> {
        let (asked_at, mut known) = (Instant::now(), self.known.clone());
        self.wanted.notify_one();
        let tried = timeout(READING_TIMEOUT, known.wait_for(|known| known.tried_at >= asked_at));
        match tried.await {
            Ok(Ok(known)) if known.read_at >= asked_at => Ok(()),
            _ => Err(Error::StoreUnavailable),
        }
    }
}

const MISSING: &str =
    "this server needs an API key (\"authorization: Bearer KEY\"), and none was sent in that form";
const MALFORMED: &str =
    "the API key is not one that `workqueue key create` printed, or not all of it";
const UNKNOWN: &str = "this server does not know the API key";
const REVOKED: &str = "the API key has been revoked";
