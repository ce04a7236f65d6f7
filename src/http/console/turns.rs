//! Files are worked on a few at a time. A workbook takes memory, and any file takes disk and a core.

use std::{sync::Arc, time::Duration};

use axum::http::StatusCode;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use super::{Answer, trouble::Trouble};

const AT_ONCE: usize = 2;
/// A download that someone has paused keeps its turn, so a wait could be endless.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Turns {
    of: &'static str,
    free: Arc<Semaphore>,
}

impl Turns {
    pub fn new(of: &'static str) -> Self {
        Self { of, free: Arc::new(Semaphore::new(AT_ONCE)) }
    }

    pub async fn take(&self) -> Answer<OwnedSemaphorePermit> {
        let turn = timeout(LONGEST_WAIT, Arc::clone(&self.free).acquire_owned()).await;
        turn.ok().and_then(Result::ok).ok_or_else(|| {
            let message = format!("the server is busy with {AT_ONCE} other {}", self.of);
            Trouble::new(StatusCode::TOO_MANY_REQUESTS, message + "; try again shortly")
        })
    }
}
