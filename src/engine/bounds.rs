//! Keeps a key to its queues, however a request names them.

use foldhash::HashMap;

use super::Engine;
use crate::domain::{Caller, Error, ItemKey, LeaseToken, QueueRef, Report, Result, field::quote};

impl Engine {
    /// An id that no queue has is refused as another's is, so that neither tells what exists.
    pub async fn check_bounds(&self, caller: &Caller, queue: &QueueRef) -> Result<()> {
        match queue {
            _ if caller.bounds().is_none() => Ok(()),
            QueueRef::Name(name) if caller.reaches(name) => Ok(()),
            QueueRef::Name(name) => Err(caller.out_of_bounds(&quote(name))),
            QueueRef::Id(id) => match Box::pin(self.queue_with_id(*id)).await {
                Ok(queue) if caller.reaches(&queue.name) => Ok(()),
                Ok(_) | Err(Error::QueueNotFound(_)) => Err(caller.out_of_bounds(&id.to_string())),
                Err(error) => Err(error),
            },
        }
    }

    /// Refuses each outcome whose lease or follow-ups are beyond the caller's queues.
    pub async fn screen(&self, caller: &Caller, reports: &mut [Result<Report>]) -> Result<()> {
        if caller.bounds().is_none() {
            return Ok(());
        }
        let is_known_own = |token: &LeaseToken| {
            self.directory.queue(token.item.queue()).is_some_and(|it| caller.reaches(&it.name))
        };
        let tokens = reports.iter().flatten().map(|report| report.token);
        let doubtful: Vec<_> = tokens.filter(|token| !is_known_own(token)).collect();
        if !doubtful.is_empty() {
            Box::pin(self.screen_tokens(caller, &doubtful, reports)).await?;
        }
        for entry in reports {
            let Ok(report) = entry else { continue };
            match self.check_follow_ups(caller, report).await {
                Err(error) if error.is_store_failure() => return Err(error),
                Err(refusal) => *entry = Err(refusal),
                Ok(()) => {}
            }
        }
        Ok(())
    }

    async fn check_follow_ups(&self, caller: &Caller, report: &Report) -> Result<()> {
        for follow_ups in &report.follow_ups {
            self.check_bounds(caller, &follow_ups.queue).await?;
        }
        Ok(())
    }

    /// Only a real token of another queue gets NOT_ALLOWED. A made-up one is merely lost, whether
    /// or not the queue that it points to exists.
    async fn screen_tokens(
        &self,
        caller: &Caller,
        doubtful: &[LeaseToken],
        reports: &mut [Result<Report>],
    ) -> Result<()> {
        let mut keys: Vec<ItemKey> = doubtful.iter().map(|token| token.item).collect();
        keys.sort_unstable();
        keys.dedup();
        let mut wanted: Vec<_> = keys.iter().map(|key| (key.queue(), None)).collect();
        wanted.dedup_by_key(|(queue, _)| *queue);

        let snapshot = self.store.snapshot().await?;
        let (queues, _) = snapshot.read_queues(&wanted).await?;
        let is_own: HashMap<_, _> =
            queues.iter().map(|it| (it.queue.key, caller.reaches(&it.queue.name))).collect();
        keys.retain(|key| is_own.get(&key.queue()) != Some(&true));
        let items = snapshot.items(&keys).await?;

        for entry in reports {
            let Ok(Report { token, .. }) = *entry else { continue };
            if keys.binary_search(&token.item).is_ok() {
                let item = items.iter().find(|item| item.key == token.item);
                let is_real = is_own.contains_key(&token.item.queue())
                    && item.and_then(|item| item.lease).is_some_and(|it| it.secret == token.secret);
                *entry = Err(match is_real {
                    true => caller.out_of_bounds("that of this lease"),
                    false => Error::LeaseLost,
                });
            }
        }
        Ok(())
    }
}
