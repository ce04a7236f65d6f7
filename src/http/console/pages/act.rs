//! An action on the ticked items or on all matches: first the count, then the change.

use axum::{Extension, extract::Path, http::StatusCode, response::IntoResponse};
use maud::{Markup, html};
use prost_types::Timestamp;
use tonic::Status;

use crate::{
    domain::Permission,
    http::console::{
        Answer, Visit,
        form::Form,
        layout::Page,
        paths,
        search::{self, is_filter},
        session::done,
        show,
        trouble::Trouble,
    },
    proto::{
        ChangeReport, ItemOrder, ItemSelection, ListItemsRequest, Queue, Review, ReviewStatus,
    },
    ui::{
        actions::{Deed, skipped_by_reason},
        queues,
    },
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
        let end = match form.get("until").parse() {
            Ok(end) => end,
            Err(_) => after_newest(&visit, &queue).await?,
        };
        form.set("until", &end.to_string());
        let ends = &mut filter.created.get_or_insert_default().end_time;
        *ends = ends.iter().copied().chain([end]).min_by_key(|it| (it.seconds, it.nanos));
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
        if trial.changed <= seen || !deed.is_destructive(selection.revoke_leases) {
            let report = deed.call(&visit.client, selection).await?;
            return Ok(done(&back(&queue, &form, &deed), outcome(&deed, &report)));
        }
        form.refuse("", "there are more items now, so nothing was done; check the new count");
    }
    Ok(question(&visit, &queue, &deed, form, &trial).into_response())
}

/// By the store's own clock. Items that arrive after the count was seen are left alone.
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

fn origin(queue: &Queue, form: &Form) -> String {
    paths::on_this_site(form.get("back")).map_or_else(|| paths::queue(queue), str::to_owned)
}

/// A deleted item has no page to go back to.
fn back(queue: &Queue, form: &Form, deed: &Deed) -> String {
    if matches!(deed, Deed::Delete) && form.has("title") {
        return paths::queue(queue);
    }
    origin(queue, form)
}

fn outcome(deed: &Deed, report: &ChangeReport) -> String {
    let mut text = format!("{} {}.", deed.verbs().1, show::items(report.changed));
    if report.skipped > 0 {
        text += &format!(" Skipped {}.", show::count(report.skipped));
    }
    text
}

fn meaning(deed: &Deed) -> &'static str {
    match deed {
        Deed::Hold => "No worker gets an item on hold, until someone resumes it.",
        Deed::Resume => "A resumed item is queued again, in its old place.",
        Deed::Retry { .. } => {
            "A worker does the work again, with fresh retries. Make sure that it is still needed."
        }
        Deed::Complete => "Use this when a person has done the work. No worker will do it.",
        Deed::Cancel => "The work will not be done. A cancelled item can be retried later.",
        Deed::Review(_) => {
            "This records who is looking into an error. A resolved item needs nothing more."
        }
        Deed::Delete => "The history goes too. This cannot be undone.",
    }
}

fn question(
    visit: &Visit,
    queue: &Queue,
    deed: &Deed,
    mut form: Form,
    trial: &ChangeReport,
) -> Page {
    if !form.has("seen") {
        form.set("status", "in-review");
        form.set("reviewer", visit.caller.name().map_or("", |name| name));
    }
    let action = format!("{} {}", show::label(deed.verbs().0), show::items(trial.changed));
    let is_carried = |name: &str| {
        is_filter(name) || matches!(name, "deed" | "scope" | "id" | "until" | "back" | "title")
    };
    let content = html! {
        form.card.stack method="post" action={ "/queues/" (queue.id) "/act" } {
            (form.alert())
            (form.hidden(is_carried))
            input type="hidden" name="seen" value=(trial.changed);
            (scope(&form))
            p { (meaning(deed)) }
            (skipped(trial))
            @if let Deed::Review(_) = deed {
                (form.field("status", "Review").choice(show::options::<ReviewStatus>(None)))
                (form.field("reviewer", "Reviewer").text())
            }
            (form.field("notes", "Why").hint("Optional. It goes into each item's history.").text())
            @match deed {
                Deed::Retry { .. } => {
                    (form.field("on-hold", "Put on hold first, to be edited").tick())
                    @if trial.skipped > 0 || form.has("processed") {
                        (form.field("processed", "Run processed items again too").tick())
                    }
                },
                Deed::Resume | Deed::Review(_) => {},
                _ => @if trial.skipped > 0 || form.has("revoke") {
                    (form.field("revoke", "Also take items that workers are processing").tick())
                },
            }
            .buttons {
                @if trial.changed == 0 { button { "Count again" } } @else {
                    button class=(if matches!(deed, Deed::Delete) { "danger" } else { "primary" }) {
                        (action)
                    }
                }
                a href=(origin(queue, &form)) { "Go back" }
            }
        }
    };
    let title = match trial.changed {
        0 => format!("Nothing to {}", deed.verbs().0),
        _ => format!("{action}?"),
    };
    Page::narrow(&title, content).under_queue(queue).status(form.status())
}

fn scope(form: &Form) -> Markup {
    let conditions = Vec::from_iter(search::conditions(form));
    html! {
        @if form.has("title") { p { b { (form.get("title")) } } }
        @else if form.get("scope") != "matches" {
            p { b { "From the " (show::items(form.all("id").count() as i64)) " that you ticked." } }
        }
        @else if conditions.is_empty() { p { b { "From every item in the queue." } } }
        @else {
            p { b { "From all items that match:" } }
            ul { @for (.., text) in conditions { li { (text) } } }
        }
    }
}

fn skipped(trial: &ChangeReport) -> Markup {
    html! {
        @if trial.skipped > 0 {
            .aside {
                p { (show::items(trial.skipped)) " will be skipped:" }
                ul {
                    @for reason in skipped_by_reason(trial).keys() {
                        li { (show::sentence(reason)) }
                    }
                }
            }
        }
    }
}
