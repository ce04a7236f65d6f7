//! A wait for a turn that never grows long.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use crate::domain::{Error, Result};

/// Long enough for a burst to pass.
const PATIENCE: Duration = Duration::from_secs(5);
/// A line that does not clear is overload, in which a long wait would only delay the refusal.
const PATIENCE_WHEN_JAMMED: Duration = Duration::from_millis(100);

/// First come, first served.
pub struct Line {
    size: u32,
    places: Arc<Semaphore>,
    /// From when a call waits in vain until one need not wait at all.
    is_jammed: AtomicBool,
}

pub type Place = OwnedSemaphorePermit;

impl Line {
    pub fn new(size: u32) -> Self {
        Self { size, places: Arc::new(Semaphore::new(size as usize)), is_jammed: false.into() }
    }

    /// Takes so many places, or all if there are fewer.
    pub async fn enter(&self, places: usize) -> Result<Place> {
        let places = places.clamp(1, self.size as usize) as u32;
        if let Ok(place) = Arc::clone(&self.places).try_acquire_many_owned(places) {
            self.is_jammed.store(false, Relaxed);
            return Ok(place);
        }
        let patience = if self.is_jammed.load(Relaxed) { PATIENCE_WHEN_JAMMED } else { PATIENCE };
        // Boxed, to keep the futures of calls that do not wait small.
        let wait = Box::pin(timeout(patience, Arc::clone(&self.places).acquire_many_owned(places)));
        wait.await.ok().and_then(Result::ok).ok_or_else(|| {
            self.is_jammed.store(true, Relaxed);
            Error::Overloaded
        })
    }
}
