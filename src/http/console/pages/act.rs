//! An action on the ticked items or on all matches: first the count, then the change.

use std::{
    cmp::{max_by_key, min_by_key},
    time::SystemTime,
};

use axum::{Extension, extract::Path, http::StatusCode, response::IntoResponse};
use maud::{Markup, html};
use prost_types::Timestamp;
use tonic::Status;

use super::question;
use crate::{
    domain::Permission,
    http::console::{
        Answer, Visit, form::Form, paths, search, session::done, show, trouble::Trouble,
    },
    proto::{
        ChangeReport, ItemFilter, ItemOrder, ItemSelection, ItemState, ListItemsRequest, Queue,
        Review, ReviewStatus, TimeRange,
    },
    ui::{actions::Deed, queues},
};

pub const DEEDS: [&str; 7] = ["retry", "hold", "resume", "complete", "cancel", "review", "delete"];

/// Those that the visitor's key allows.
pub fn buttons(visit: &Visit, deeds: &[&str]) -> Markup {
    let allows = |deed| {
        visit.may(if deed == "delete" { Permission::DeleteItems } else { Permission::ChangeItems })
    };
    html! {
        @for deed in deeds.iter().filter(|deed| allows(**deed)) {
            button id={ "deed-" (deed) } name="deed" value=(deed) { (show::label(deed)) }
        }
    }
}

fn deed(form: &mut Form) -> Option<Deed> {
    Some(match form.get("deed") {
        "hold" => Deed::Hold,
        "resume" => Deed::Resume,
        "retry" => {
            Deed::Retry { include_processed: form.has("processed"), on_hold: form.has("on-hold") }
        }
        "complete" => Deed::Complete,
        "cancel" => Deed::Cancel,
        "delete" => Deed::Delete,
        "review" => {
            let status = form.read("status", |text| clap::ValueEnum::from_str(text, true));
            let status = status.unwrap_or(ReviewStatus::InReview).into();
            Deed::Review(Review { status, reviewer: form.get("reviewer").trim().to_owned() })
        }
        _ => return None,
    })
}

pub async fn run(
    Extension(visit): Extension<Visit>,
    Path(name): Path<String>,
    mut form: Form,
) -> Answer {
    let malformed = |message| Trouble::new(StatusCode::BAD_REQUEST, message);
    let queue = queues::get(&visit.client, &name).await?;
    let deed = deed(&mut form).ok_or_else(|| malformed("choose what to do with the items"))?;
    let mut selection = ItemSelection {
        queue: queue.id.clone(),
        revoke_leases: form.has("revoke"),
        notes: form.get("notes").to_owned(),
        ..ItemSelection::default()
    };
    if form.get("scope") == "matches" {
        let filter = search::filter(&mut form, &visit);
        let mut filter = filter.ok_or_else(|| malformed("the filters cannot be read"))?;
        fix_in_time(&visit, &queue, &deed, &mut filter, &mut form).await?;
        selection.filter = Some(filter);
    } else if form.has("id") {
        selection.ids = form.all("id").map(str::to_owned).collect();
    } else {
        return Err(malformed("tick some items first, or choose all matches"));
    }

    let trial = ItemSelection { dry_run: true, ..selection.clone() };
    let trial = match deed.call(&visit.client, trial).await {
        Err(status) if form.has("seen") => {
            form.refuse_as(status, |path| (path == "review.reviewer").then_some("reviewer"));
            ChangeReport { changed: form.get("seen").parse().unwrap_or(0), ..Default::default() }
        }
        trial => trial?,
    };
    // After a count of 0, the button only counts again.
    let seen = form.get("seen").parse().unwrap_or(0);
    if seen > 0 && form.is_sound() {
        // A hold is for stopping things in a hurry, and is undone by resuming.
        if trial.changed <= seen || matches!(deed, Deed::Hold) && !selection.revoke_leases {
            let report = deed.call(&visit.client, selection).await?;
            return Ok(done(&back(&queue, &form, &deed), outcome(&deed, &report)));
        }
        form.refuse("", "there are more items now, so nothing was done; check the new count");
    }
    Ok(question::page(&visit, &queue, &deed, form, &trial).into_response())
}

/// Leaves out the items that arrive or finish after the count, which nobody has seen. Without
/// this, the count of a busy queue would grow each time and could never be confirmed.
async fn fix_in_time(
    visit: &Visit,
    queue: &Queue,
    deed: &Deed,
    filter: &mut ItemFilter,
    form: &mut Form,
) -> Result<(), Status> {
    let key = |time: &Timestamp| (time.seconds, time.nanos);
    let is_counted = form.get("seen").parse().is_ok_and(|seen: i64| seen > 0);
    let mut fix = |name, range: &mut Option<TimeRange>, now| {
        let counted = form.get(name).parse().ok().filter(|_| is_counted).unwrap_or(now);
        let range = range.get_or_insert_default();
        let end = min_by_key(counted, range.end_time.unwrap_or(counted), key);
        range.end_time = Some(end);
        form.set(name, &end.to_string());
    };
    let is_finished = |state| matches!(state, ItemState::Processed | ItemState::Error);
    let takes_only_finished = matches!(deed, Deed::Retry { .. } | Deed::Review(_))
        || filter.finished.is_some()
        || !filter.error_kinds.is_empty()
        || !filter.review_statuses.is_empty()
        || !filter.states.is_empty() && filter.states().all(is_finished);

    let newest = after_newest(visit, queue).await?;
    fix("until.created", &mut filter.created, newest);
    if takes_only_finished {
        let now = max_by_key(SystemTime::now().into(), newest, key);
        fix("until.finished", &mut filter.finished, now);
    }
    Ok(())
}

/// By the store's own clock.
async fn after_newest(visit: &Visit, queue: &Queue) -> Result<Timestamp, Status> {
    let request = ListItemsRequest {
        queue: queue.id.clone(),
        order: ItemOrder::NewestFirst.into(),
        page_size: 1,
        omit_payloads: true,
        ..ListItemsRequest::default()
    };
    let newest = visit.client.items().list_items(request).await?.into_inner().items.pop();
    let time = newest.and_then(|item| item.create_time).unwrap_or_default();
    Ok(Timestamp { nanos: time.nanos + 1000, ..time }.normalized())
}

/// A deleted item has no page to go back to.
fn back(queue: &Queue, form: &Form, deed: &Deed) -> String {
    if matches!(deed, Deed::Delete) && form.has("alone") {
        return paths::queue(queue);
    }
    question::origin(queue, form)
}

fn outcome(deed: &Deed, report: &ChangeReport) -> String {
    let mut text = format!("{} {}.", deed.verbs().1, show::items(report.changed));
    if report.skipped > 0 {
        text += &format!(" Skipped {}.", show::count(report.skipped));
    }
    text
}
