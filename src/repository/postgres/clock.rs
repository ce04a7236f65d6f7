//! The database's time, reckoned from its latest readings.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

/// The timers read the clock every second.
const SHELF_LIFE: Duration = Duration::from_secs(2);
/// The estimate runs slow by one part in so many, to stay behind a clock that drifts.
const DRIFT: i64 = 5000;

/// In microseconds, and meant never to be ahead. Clones share one estimate.
#[derive(Clone, Default)]
pub struct ClockEstimate(Arc<Mutex<Option<Reading>>>);

type Reading = (i64, Instant);

impl ClockEstimate {
    pub fn now(&self) -> Option<i64> {
        self.reading().and_then(brought_up_to_date)
    }

    /// A reading that was slow to arrive does not set the estimate back.
    pub fn heed(&self, micros: i64) {
        let mut reading = self.reading();
        let latest = reading.and_then(brought_up_to_date).map_or(micros, |now| now.max(micros));
        *reading = Some((latest, Instant::now()));
    }

    pub fn forget(&self) {
        *self.reading() = None;
    }

    fn reading(&self) -> MutexGuard<'_, Option<Reading>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn brought_up_to_date((micros, taken): Reading) -> Option<i64> {
    let age = Some(taken.elapsed()).filter(|age| *age < SHELF_LIFE)?.as_micros() as i64;
    Some(micros + age - age / DRIFT)
}
