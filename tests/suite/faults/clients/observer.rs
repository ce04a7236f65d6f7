//! Clients that only read: statistics, and Watch from any replica.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use rand::RngExt;
use tokio::time::timeout;

use super::{Client, Sight};
use crate::{
    faults::history::{Glimpse, Reading, Stream, counts},
    support::*,
};

impl Client {
    pub(super) async fn read_statistics(mut self) {
        while !self.crowd.stop_working.is_cancelled() {
            self.rest(20, 120).await;
            let witness = self.subject().latest_item.lock().unwrap().clone();
            let request = msg!(GetQueueStatsRequest, queue = self.queue_name());
            let api = self.any_replica();
            let Ok(Ok(reply)) = timeout(PATIENCE, api.get_queue_stats(request)).await else {
                continue;
            };
            let stats = reply.stats.unwrap();
            let (sequence, counts) = (stats.last_sequence, counts(&stats));
            let open = counts[Queued as usize] + counts[Processing as usize];
            self.subject().backlog.store(open, Relaxed);
            self.subject().history().readings.push(Reading { witness, sequence, counts });
            self.count(Sight::Reading, 1);
        }
    }

    /// Moves to another replica whenever its stream breaks, and every second or so anyway.
    pub(super) async fn watch(mut self, all_events: bool) {
        let index = {
            let mut history = self.subject().history();
            history.streams.push(Stream { all_events, ..Stream::default() });
            history.streams.len() - 1
        };
        let mut request =
            watch!(queue = self.queue_name(), all_events = all_events, from_start = true);
        let mut least_stay = Duration::ZERO;
        loop {
            let (api, before) = (self.any_replica(), self.events_seen(index));
            let stay = least_stay + Duration::from_millis(self.rng.random_range(100..2000));
            match timeout(stay, self.follow(api, &mut request, index)).await {
                Ok(Err(status)) if self.reason(&status) == "CURSOR_EXPIRED" => {
                    self.subject().history().streams[index].was_refused = true;
                    return;
                }
                Ok(_) => self.rest(10, 60).await,
                // On a slow machine it must not always leave before the first events come.
                Err(_) if self.events_seen(index) == before => least_stay = stay,
                Err(_) => least_stay = Duration::ZERO,
            }
        }
    }

    fn events_seen(&self, index: usize) -> usize {
        self.subject().history().streams[index].events.len()
    }

    async fn follow(&self, api: Api, request: &mut WatchRequest, index: usize) -> Reply<()> {
        let mut stream = api.watch(request.clone()).await?;
        self.count(Sight::Resumption, usize::from(!request.cursor.is_empty()));
        while let Some(message) = stream.message().await? {
            let glimpses = Vec::from_iter(message.events.iter().map(Glimpse::of));
            self.subject().history().streams[index].events.extend(glimpses);
            request.cursor = message.cursor;
        }
        Ok(())
    }
}
