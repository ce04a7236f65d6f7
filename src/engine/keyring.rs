//! A replica's copy of the API keys, so that checking one needs no query.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use foldhash::{HashMap, HashSet};
use tokio::{
    sync::{Notify, watch},
    time::{Instant, sleep, timeout},
};
use tracing::info;

use super::Engine;
use crate::{
    domain::{ApiKey, Caller, Error, KeyHash, Result},
    repository::{KeysVersion, Store},
};

const POLL: Duration = Duration::from_millis(900);
/// The least time between readings, however many unknown keys arrive.
const READING_GAP: Duration = Duration::from_millis(100);
const READING_TIMEOUT: Duration = Duration::from_secs(10);
/// An older copy may have missed a revocation that is promised to be in force.
const TRUSTED_FOR: Duration = Duration::from_secs(4);
const MAX_STRANGERS: usize = 10_000;

pub struct Keyring {
    known: watch::Sender<Known>,
    /// A call is waiting for the next reading.
    wanted: Notify,
    /// Keys that the store was found not to have. None can be created later, since keys are random.
    strangers: Mutex<HashSet<KeyHash>>,
}

struct Known {
    keys: HashMap<KeyHash, Arc<ApiKey>>,
    version: KeysVersion,
    /// It stays set even if the store goes back to a time before its first key.
    required: bool,
    /// When the last good reading began, and the last of any kind.
    read_at: Instant,
    tried_at: Instant,
}

impl Keyring {
    pub async fn load(store: &Store) -> Result<Self> {
        let now = Instant::now();
        let known = Known {
            keys: HashMap::default(),
            version: KeysVersion::default(),
            required: false,
            read_at: now,
            tried_at: now,
        };
        let keyring = Self {
            known: watch::Sender::new(known),
            wanted: Notify::new(),
            strangers: Mutex::default(),
        };
        keyring.read(store, now).await?;
        Ok(keyring)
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
        if self.known.borrow().read_at.elapsed() > TRUSTED_FOR {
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
        let (asked_at, mut known) = (Instant::now(), self.known.subscribe());
        self.wanted.notify_one();
        let tried = timeout(READING_TIMEOUT, known.wait_for(|known| known.tried_at >= asked_at));
        match tried.await {
            Ok(Ok(known)) if known.read_at >= asked_at => Ok(()),
            _ => Err(Error::StoreUnavailable),
        }
    }

    async fn read(&self, store: &Store, began: Instant) -> Result<()> {
        // Slow lists may have every reading connection, and must not hold up all other calls.
        let snapshot = match timeout(POLL, store.snapshot()).await {
            Ok(snapshot) => snapshot?,
            Err(_) => store.lock(Vec::new()).await?.transaction,
        };
        let version = snapshot.keys_version().await?;
        let has_changed = version != self.known.borrow().version;
        let keys = if has_changed { Some(snapshot.api_keys().await?) } else { None };
        let keys = keys.map(|keys| keys.into_iter().map(|key| (key.hash, Arc::new(key))).collect());
        self.known.send_modify(|known| {
            if let Some(keys) = keys {
                (known.keys, known.version) = (keys, version);
            }
            if !known.required && !known.keys.is_empty() {
                known.required = true;
                info!("every call needs an API key");
            }
            known.read_at = began;
        });
        Ok(())
    }
}

const MISSING: &str =
    "this server needs an API key (\"authorization: Bearer KEY\"), and none was sent";
const MALFORMED: &str =
    "the API key is not one that `workqueue key create` printed, or not all of it";
const UNKNOWN: &str = "this server does not know the API key";
const REVOKED: &str = "the API key has been revoked";

pub async fn keep_fresh(engine: Arc<Engine>) {
    let keyring = &engine.keyring;
    loop {
        let _ = timeout(POLL, keyring.wanted.notified()).await;
        let began = Instant::now();
        // The store logs its own failures, and callers learn of them by `read_at`.
        let _ = timeout(READING_TIMEOUT, keyring.read(&engine.store, began)).await;
        keyring.known.send_modify(|known| known.tried_at = began);
        sleep(READING_GAP).await;
    }
}
