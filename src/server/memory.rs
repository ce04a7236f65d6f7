//! Keeps the allocator from holding much more memory than is in use.

use std::{sync::Arc, time::Duration};

use mimalloc::{
    collect, option_get, option_set,
    sys::{mi_option_allow_thp, mi_option_purge_delay},
};
use tokio::time::{sleep, timeout};

use crate::engine::Unsent;

const CALM: Duration = Duration::from_secs(5);

/// Huge pages add a third to the server's memory, and nothing to its speed. mimalloc's own switch
/// would also reach the programs that `work` runs.
pub fn avoid_huge_pages() {
    option_set(mi_option_allow_thp, 0);
    #[cfg(target_os = "linux")]
    // A sandbox may forbid it, which costs only memory.
    let _ = rustix::thread::disable_transparent_huge_pages(true);
}

/// Freed memory is kept for a few seconds, which makes batches faster but adds 200 MB in a flood.
/// So while replies pile up it goes straight back.
pub async fn spare_under_strain(unsent: Arc<Unsent>) {
    let usual_delay = option_get(mi_option_purge_delay);
    loop {
        unsent.until_high().await;
        option_set(mi_option_purge_delay, 0);
        collect(true);
        while timeout(CALM, unsent.until_high()).await.is_ok() {
            sleep(CALM).await;
        }
        option_set(mi_option_purge_delay, usual_delay);
    }
}
