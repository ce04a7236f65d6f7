//! Finding the queues of a worker's outcomes, which only their tokens name, and of the follow-ups.

use std::sync::Arc;

use foldhash::HashMap;

use super::{
    Answer, Engine,
    commands::{Destinations, Settle, Settled},
    directory::{Address, check_aside},
};
use crate::domain::{Claim, Error, FollowUps, Item, Queue, QueueKey, QueueRef, Report, Result};

const MAX_DESTINATIONS: usize = 1000;

impl Engine {
    /// One outcome. The reply is its item, which is whole if that is asked for.
    pub async fn report(&self, report: Report, whole: bool) -> Result<Answer<Arc<Item>>> {
        let (queue, mut settled) = self.settle(Arc::new([Ok(report)]), None, whole).await?;
        let reply = settled.results.swap_remove(0)?;
        Ok(Answer { queue: queue.ok_or(Error::LeaseLost)?, reply })
    }

    /// The reply has the queue, if there is one.
    pub async fn settle(
        &self,
        reports: Arc<[Result<Report>]>,
        next: Option<(QueueRef, Claim)>,
        whole_items: bool,
    ) -> Result<(Option<Arc<Queue>>, Settled)> {
        let (next_queue, next) = next.unzip();
        let mut command = Settle { reports, destinations: Arc::default(), next, whole_items };
        // The first try goes by the directory. If a queue turns out to be gone, nothing was done.
        for fresh in [false, true] {
            let Some(address) = self.queue_of(&command, next_queue.as_ref(), fresh).await? else {
                break;
            };
            command.destinations = Arc::new(self.destinations(&command.reports, fresh).await?);
            match self.execute_at(address, command.clone()).await {
                Err(Error::QueueNotFound(_)) if !fresh => {}
                // Deleted between the lookup and the writer; the next call will say which.
                Err(Error::QueueNotFound(_)) => return Err(Error::StoreUnavailable),
                result => return result.map(|Answer { queue, reply }| (Some(queue), reply)),
            }
        }
        let lost = command
            .reports
            .iter()
            .map(|report| Err(report.as_ref().err().cloned().unwrap_or(Error::LeaseLost)));
        Ok((None, Settled { results: lost.collect(), next: None }))
    }

    /// The one queue of the tokens and of `next`. Tokens of queues that do not exist are merely
    /// lost, so they do not count as a second.
    async fn queue_of(
        &self,
        command: &Settle,
        next: Option<&QueueRef>,
        fresh: bool,
    ) -> Result<Option<Address>> {
        let next = match next {
            Some(queue) => Some(self.address_of(queue, fresh).await?),
            None => None,
        };
        let of_tokens = command.reports.iter().flatten().map(|report| report.token.item.queue());
        let mut keys: Vec<QueueKey> = of_tokens.chain(next.map(|address| address.key)).collect();
        keys.sort_unstable();
        keys.dedup();
        if keys.len() > 1 || fresh {
            let wanted: Vec<_> = keys.iter().map(|key| (*key, None)).collect();
            let read = async { self.store.snapshot().await?.read_queues(&wanted).await };
            let (existing, _) = Box::pin(read).await?;
            keys = existing.into_iter().map(|stored| stored.queue.key).collect();
        }
        if keys.len() > 1 {
            return Err(Error::invalid(
                "outcomes",
                "must all be of one queue, and of the same one as next",
            ));
        }
        Ok(next.or(keys.pop().map(|key| Address { key, id: None })))
    }

    /// Where the follow-ups go. Their schemas are applied here, ahead of the writer.
    async fn destinations(
        &self,
        reports: &Arc<[Result<Report>]>,
        fresh: bool,
    ) -> Result<Destinations> {
        let mut destinations = Destinations::default();
        for follow_ups in follow_ups(reports) {
            destinations.insert(follow_ups.queue.clone(), None);
        }
        if destinations.len() > MAX_DESTINATIONS {
            let problem = format!("may have follow-ups in at most {MAX_DESTINATIONS} queues");
            return Err(Error::invalid("outcomes", problem));
        }
        let mut with_schemas = HashMap::default();
        for (name, destination) in &mut destinations {
            *destination = match self.address_of(name, fresh).await {
                Err(Error::QueueNotFound(_)) => continue,
                address => Some(address?),
            };
            let queue = destination.and_then(|address| self.directory.queue(address.key));
            if let Some(queue) = queue.filter(|queue| queue.rules.input_schema.is_some()) {
                with_schemas.insert(name.clone(), queue);
            }
        }
        if !with_schemas.is_empty() {
            let bytes = reports.iter().flatten().map(Report::size).sum();
            let reports = Arc::clone(reports);
            let check = move || {
                for follow_ups in follow_ups(&reports) {
                    if let Some(queue) = with_schemas.get(&follow_ups.queue) {
                        follow_ups.load.remember_verdicts(&queue.rules);
                    }
                }
            };
            check_aside(bytes, check).await;
        }
        Ok(destinations)
    }
}

fn follow_ups(reports: &[Result<Report>]) -> impl Iterator<Item = &FollowUps> {
    reports.iter().flatten().flat_map(|report| &report.follow_ups)
}
