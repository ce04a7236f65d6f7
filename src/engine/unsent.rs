//! The bytes of replies that clients have yet to take.
//!
//! A reply cannot be refused once it is made. So the listener only counts them here, and whatever
//! would make a large one looks first.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use tokio::sync::Notify;

use crate::domain::{Error, Result};

const FULL: usize = 48 << 20;
const HIGH: usize = FULL / 2;

#[derive(Default)]
pub struct Unsent {
    bytes: AtomicUsize,
    became_high: Notify,
    gained_room: Notify,
}

impl Unsent {
    pub fn bytes(&self) -> usize {
        self.bytes.load(SeqCst)
    }

    pub fn add(&self, bytes: usize) {
        let before = self.bytes.fetch_add(bytes, SeqCst);
        if before < HIGH && before + bytes >= HIGH {
            self.became_high.notify_waiters();
        }
    }

    pub fn remove(&self, bytes: usize) {
        let before = self.bytes.fetch_sub(bytes, SeqCst);
        if before >= FULL && before - bytes < FULL {
            self.gained_room.notify_waiters();
        }
    }

    /// Whether it is time to look for clients that have stopped reading.
    pub fn is_high(&self) -> bool {
        self.bytes() >= HIGH
    }

    pub fn has_room(&self) -> bool {
        self.bytes() < FULL
    }

    pub fn check_room(&self) -> Result<()> {
        self.has_room().then_some(()).ok_or(Error::Overloaded)
    }

    pub async fn until_high(&self) {
        until(&self.became_high, || self.is_high()).await;
    }

    pub async fn until_room(&self) {
        until(&self.gained_room, || self.has_room()).await;
    }
}

async fn until(change: &Notify, holds: impl Fn() -> bool) {
    loop {
        let changed = change.notified();
        if holds() {
            return;
        }
        changed.await;
    }
}
