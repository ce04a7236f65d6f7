//! From what the engine gives to the messages that callers get.

use std::sync::Arc;

use uuid::Uuid;

use crate::{
    domain::{Admitted, ChangeReport, Dequeued, Event, Item, Queue, Result, Time},
    engine::Shown,
    proto::{self, ErrorKind, ItemState},
};

fn id_text(id: Uuid) -> String {
    id.hyphenated().encode_lower(&mut Uuid::encode_buffer()).to_owned()
}

pub fn item(queue: &Queue, item: &Item) -> proto::Item {
    let label = |text: &Option<Arc<str>>| text.as_deref().unwrap_or_default().to_owned();
    let has_failed = item.last_failure.kind != ErrorKind::Unspecified;
    proto::Item {
        id: id_text(item.id),
        queue: queue.name.clone(),
        name: label(&item.name),
        reference: label(&item.reference),
        input: item.input.as_str().to_owned(),
        priority: item.priority,
        defer_time: item.defer_time.map(Into::into),
        due_time: item.due_time.map(Into::into),
        expire_time: item.expire_time.map(Into::into),
        tags: item.tags.iter().map(str::to_owned).collect(),
        ordering_key: label(&item.ordering_key),
        batch: item.batch.as_ref().map(|batch| batch.name.to_string()).unwrap_or_default(),
        sla_status: item.sla_status.into(),
        review: (item.state == ItemState::Error).then(|| proto::Review {
            status: item.review.status.into(),
            reviewer: label(&item.review.reviewer),
        }),
        state: item.state.into(),
        error_kind: item.error_kind.into(),
        attempt: item.attempt,
        retry_count: item.retry_count,
        requeue_count: item.requeue_count,
        output: item.output.as_str().to_owned(),
        notes: item.notes.as_str().to_owned(),
        progress: item.progress.as_str().to_owned(),
        last_failure: has_failed.then(|| (&item.last_failure).into()),
        worker: label(&item.worker),
        lease_expire_time: item.live_lease().map(|lease| lease.expire_time.into()),
        create_time: Some(item.create_time.into()),
        start_time: item.start_time.map(Into::into),
        finish_time: item.finish_time.map(Into::into),
        version: item.version,
    }
}

pub fn event(queue: &Queue, event: &Event, its_item: Option<&Item>) -> proto::Event {
    proto::Event {
        sequence: event.sequence,
        r#type: event.event_type,
        time: Some(Time(event.time).into()),
        actor: event.actor().to_owned(),
        key_name: event.key_name.clone(),
        notes: event.notes.clone(),
        queue: queue.name.clone(),
        item_id: Uuid::from_slice(&event.item_id).map(id_text).unwrap_or_default(),
        state: event.state,
        attempt: event.attempt,
        failure: event.failure.as_deref().cloned(),
        item: its_item.map(|its_item| item(queue, its_item)),
        error_kind: event.error_kind,
        batch: event.batch.as_deref().cloned(),
    }
}

pub fn events(queue: &Queue, shown: &[Shown]) -> Vec<proto::Event> {
    shown.iter().map(|shown| event(queue, &shown.event, shown.item.as_deref())).collect()
}

pub fn admitted(queue: &Queue, admitted: &Admitted) -> proto::CreateItemResponse {
    let only_id = || proto::Item { id: id_text(admitted.id), ..Default::default() };
    proto::CreateItemResponse {
        item: Some(admitted.item.as_ref().map_or_else(only_id, |stored| item(queue, stored))),
        created: admitted.created,
        input_differs: admitted.input_differs,
    }
}

pub fn create_result(result: Result<Admitted>) -> proto::CreateResult {
    match result {
        Ok(Admitted { id, created, input_differs, .. }) => {
            proto::CreateResult { id: id_text(id), created, input_differs, refusal: None }
        }
        Err(error) => proto::CreateResult {
            id: error.holder().map(id_text).unwrap_or_default(),
            refusal: Some(error.into()),
            ..Default::default()
        },
    }
}

pub fn dequeued(queue: &Queue, dequeued: &Dequeued) -> proto::DequeueResponse {
    let lease = |leased: &Arc<Item>| {
        let token = leased.lease_token()?.encode();
        Some(proto::Lease { token, item: Some(item(queue, leased)) })
    };
    proto::DequeueResponse {
        leases: dequeued.items.iter().filter_map(lease).collect(),
        idle_reason: dequeued.idle_reason.into(),
    }
}

pub fn change_report(report: ChangeReport) -> proto::ChangeReport {
    let refusals = report.refusals.into_iter();
    proto::ChangeReport {
        changed: report.changed,
        skipped: report.skipped,
        refusals: refusals.map(|(id, error)| (id_text(id), error.into())).collect(),
    }
}
