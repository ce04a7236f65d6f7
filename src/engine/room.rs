//! A bound on memory, or on a count, that refuses instead of waiting.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use crate::domain::{Error, Result};

/// A share larger than this may not use a room's last quarter, so that a flood of large calls
/// cannot shut out the small ones.
const SMALL: usize = 8 << 10;

/// Clones are the same room.
#[derive(Clone)]
pub struct Room {
    size: usize,
    used: Arc<AtomicUsize>,
}

/// It goes back to its room when it is dropped.
pub struct Share {
    room: Room,
    amount: AtomicUsize,
}

impl Room {
    pub fn new(size: usize) -> Self {
        Self { size, used: Arc::default() }
    }

    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    pub fn empty_share(&self) -> Share {
        Share { room: self.clone(), amount: AtomicUsize::new(0) }
    }

    pub fn take(&self, amount: usize) -> Result<Share> {
        let share = self.empty_share();
        share.grow_to(amount).map(|()| share)
    }
}

impl Share {
    /// It never shrinks. One that cannot grow is given up at once, which lets its rivals finish.
    pub fn grow_to(&self, amount: usize) -> Result<()> {
        let more = amount.saturating_sub(self.amount.load(Relaxed));
        let grown = |used| self.used_with(used, more);
        if more > 0 && self.room.used.fetch_update(Relaxed, Relaxed, grown).is_err() {
            self.give_up();
            return Err(Error::Overloaded);
        }
        self.amount.fetch_add(more, Relaxed);
        Ok(())
    }

    fn used_with(&self, used: usize, more: usize) -> Option<usize> {
        let is_small = self.amount.load(Relaxed) + more <= SMALL;
        let most = if is_small { self.room.size } else { self.room.size / 4 * 3 };
        Some(used + more).filter(|used| *used <= most)
    }

    fn give_up(&self) {
        self.room.used.fetch_sub(self.amount.swap(0, Relaxed), Relaxed);
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.give_up();
    }
}
