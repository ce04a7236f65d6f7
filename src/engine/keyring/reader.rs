//! Reads the keys each second, on a thread and a connection of its own. Every call depends on a
//! recent reading, so it must not wait behind a flood's tasks or slow lists.

use std::{sync::Arc, thread, time::Duration};

use anyhow::Context;
use foldhash::HashMap;
use tokio::{
    runtime,
    sync::{Notify, oneshot, watch},
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use tracing::info;

use crate::{
    domain::{ApiKey, KeyHash, Result},
    repository::{ClockOffset, KeysVersion, Purpose, Store},
};

pub const POLL: Duration = Duration::from_millis(900);
pub const READING_TIMEOUT: Duration = Duration::from_secs(10);
/// The least time between readings, however many unknown keys arrive.
const READING_GAP: Duration = Duration::from_millis(100);

pub struct Known {
    pub keys: HashMap<KeyHash, Arc<ApiKey>>,
    version: KeysVersion,
    /// It stays set even if the store goes back to a time before its first key.
    pub required: bool,
    /// When the last good reading began, and the last of any kind.
    pub read_at: Instant,
    pub tried_at: Instant,
}

/// Returns after the first reading. The channel closes once the reader has let go of the store.
pub async fn start(
    database: String,
    wanted: Arc<Notify>,
    stop: CancellationToken,
) -> anyhow::Result<watch::Receiver<Known>> {
    let now = Instant::now();
    let (known, copy) = watch::channel(Known {
        keys: HashMap::default(),
        version: KeysVersion::default(),
        required: false,
        read_at: now,
        tried_at: now,
    });
    let (tell, told) = oneshot::channel();
    let open = async move {
        let store = Store::connect(&database, Purpose::Read, ClockOffset::default()).await?;
        let reader = Reader { store, known };
        reader.read(Instant::now()).await?;
        anyhow::Ok(reader)
    };
    thread::Builder::new().name("keys".to_owned()).spawn(move || {
        let runtime = runtime::Builder::new_current_thread().enable_all().build();
        runtime.expect("a runtime can be started").block_on(async {
            let reader = match open.await {
                Ok(reader) => reader,
                Err(error) => return drop(tell.send(Err(error))),
            };
            let _ = tell.send(Ok(()));
            stop.run_until_cancelled(reader.keep_fresh(&wanted)).await;
            reader.store.close().await;
        });
    })?;
    told.await?.context("cannot read the API keys")?;
    Ok(copy)
}

struct Reader {
    store: Store,
    known: watch::Sender<Known>,
}

impl Reader {
    async fn keep_fresh(&self, wanted: &Notify) {
        loop {
            let _ = timeout(POLL, wanted.notified()).await;
            let began = Instant::now();
            // The store logs its own failures, and callers learn of them by `read_at`.
            let _ = timeout(READING_TIMEOUT, self.read(began)).await;
            self.known.send_modify(|known| known.tried_at = began);
            sleep(READING_GAP).await;
        }
    }

    async fn read(&self, began: Instant) -> Result<()> {
        let snapshot = self.store.snapshot().await?;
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
