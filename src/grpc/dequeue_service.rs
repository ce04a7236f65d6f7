use std::{sync::Arc, time::Duration};

use tokio::time::Instant;
use tonic::{Request, Response, metadata::MetadataMap};

use super::{Api, Reply, outcomes, replies};
use crate::{
    domain::{Caller, Claim, Error, Filter, Item, QueueRef, Result, field},
    engine::{Answer, Dequeue},
    proto::{self, dequeue_service_server::DequeueService, outcome::Kind},
};

const MAX_OUTCOMES: usize = 1000;
const MAX_FOLLOW_UPS: usize = 10_000;

#[tonic::async_trait]
impl DequeueService for Api {
    async fn dequeue(
        &self,
        request: Request<proto::DequeueRequest>,
    ) -> Reply<proto::DequeueResponse> {
        let longest_wait = longest_wait(request.metadata());
        let (caller, request) = self.open(request).await?;
        let (queue, claim, wait) = check_dequeue(&request, &caller)?;
        self.engine.check_bounds(&caller, &queue).await?;
        let wait = longest_wait.map_or(wait, |longest| wait.min(longest));
        let wait_until = (!wait.is_zero()).then(|| Instant::now() + wait);
        let answer = self.engine.dequeue(&caller, &queue, Dequeue { claim, wait_until }).await?;
        Ok(Response::new(replies::dequeued(&answer.queue, &answer.reply)))
    }

    async fn extend_lease(
        &self,
        request: Request<proto::ExtendLeaseRequest>,
    ) -> Reply<proto::ExtendLeaseResponse> {
        let item = self.report(request.map(Kind::ExtendLease)).await?.reply;
        let lease_expire_time = item.live_lease().map(|lease| lease.expire_time.into());
        Ok(Response::new(proto::ExtendLeaseResponse { lease_expire_time }))
    }

    async fn complete(
        &self,
        request: Request<proto::CompleteRequest>,
    ) -> Reply<proto::CompleteResponse> {
        let item = self.end_lease(request.map(Kind::Complete)).await?;
        Ok(Response::new(proto::CompleteResponse { item }))
    }

    async fn fail(&self, request: Request<proto::FailRequest>) -> Reply<proto::FailResponse> {
        let item = self.end_lease(request.map(Kind::Fail)).await?;
        Ok(Response::new(proto::FailResponse { item }))
    }

    async fn requeue(
        &self,
        request: Request<proto::RequeueRequest>,
    ) -> Reply<proto::RequeueResponse> {
        let item = self.end_lease(request.map(Kind::Requeue)).await?;
        Ok(Response::new(proto::RequeueResponse { item }))
    }

    async fn release(
        &self,
        request: Request<proto::ReleaseRequest>,
    ) -> Reply<proto::ReleaseResponse> {
        let item = self.end_lease(request.map(Kind::Release)).await?;
        Ok(Response::new(proto::ReleaseResponse { item }))
    }

    async fn settle(&self, request: Request<proto::SettleRequest>) -> Reply<proto::SettleResponse> {
        let (caller, proto::SettleRequest { outcomes, next }) = self.open(request).await?;
        field::at_most("outcomes", &outcomes, MAX_OUTCOMES)?;
        let kinds = outcomes.iter().filter_map(|outcome| outcome.kind.as_ref());
        let follow_ups: usize = kinds.map(|kind| outcomes::follow_ups_of(kind).len()).sum();
        if follow_ups > MAX_FOLLOW_UPS {
            let problem = format!(
                "may have at most {MAX_FOLLOW_UPS} follow-ups in all, but have {follow_ups}"
            );
            return Err(Error::invalid("outcomes", problem).into());
        }
        let reports = outcomes.into_iter().enumerate();
        let reports =
            reports.map(|(index, outcome)| outcomes::check_entry(index, &outcome, &caller));
        let mut reports: Vec<_> = reports.collect::<Result<_>>()?;
        let next = field::within("next", next.map(|it| check_next(&it, &caller)).transpose())?;
        if let Some((queue, _)) = &next {
            self.engine.check_bounds(&caller, queue).await?;
        }
        self.engine.screen(&caller, &mut reports).await?;

        let whole_items = false;
        let (queue, settled) = self.engine.settle(reports.into(), next, whole_items).await?;
        let results = settled.results.into_iter().map(|result| match result {
            Ok(item) => proto::SettleResult { state: item.state.into(), refusal: None },
            Err(error) => proto::SettleResult { refusal: Some(error.into()), ..Default::default() },
        });
        Ok(Response::new(proto::SettleResponse {
            results: results.collect(),
            next: queue.zip(settled.next).map(|(queue, next)| replies::dequeued(&queue, &next)),
        }))
    }
}

impl Api {
    async fn report(&self, request: Request<Kind>) -> Result<Answer<Arc<Item>>> {
        let (caller, outcome) = self.open(request).await?;
        let shows_item = !matches!(outcome, Kind::ExtendLease(_));
        let mut reports = [outcomes::check(&outcome, &caller)?];
        self.engine.screen(&caller, &mut reports).await?;
        let [report] = reports;
        self.engine.report(report?, shows_item).await
    }

    async fn end_lease(&self, request: Request<Kind>) -> Result<Option<proto::Item>> {
        let answer = self.report(request).await?;
        Ok(Some(replies::item(&answer.queue, &answer.reply)))
    }
}

fn check_dequeue(
    given: &proto::DequeueRequest,
    caller: &Caller,
) -> Result<(QueueRef, Claim, Duration)> {
    let queue = QueueRef::parse("queue", &given.queue)?;
    let claim = Claim {
        max_items: field::count("max_items", given.max_items, 1)?,
        lease_duration: field::duration("lease_duration", given.lease_duration, field::LEASE)?,
        worker: field::optional_label("worker", &given.worker)?,
        filter: Some(Filter::check_dequeue(given.filter.clone())?)
            .filter(|it| !it.is_empty())
            .map(Arc::new),
        request_id: field::repeat_id("request_id", &given.request_id)?,
        key_name: caller.name().cloned(),
    };
    let wait = field::duration("wait", given.wait, field::WAIT)?.unwrap_or_default();
    Ok((queue, claim, wait))
}

fn check_next(given: &proto::DequeueRequest, caller: &Caller) -> Result<(QueueRef, Claim)> {
    let (queue, claim, wait) = check_dequeue(given, caller)?;
    if !wait.is_zero() {
        return Err(Error::invalid("wait", "is not allowed in a Settle; call Dequeue to wait"));
    }
    Ok((queue, claim))
}

/// The longest wait whose reply still beats the call's deadline.
fn longest_wait(metadata: &MetadataMap) -> Option<Duration> {
    let timeout = super::timeout(metadata.as_ref())?;
    let margin = (timeout / 5).clamp(Duration::from_millis(100), Duration::from_secs(1));
    Some(timeout.saturating_sub(margin))
}
