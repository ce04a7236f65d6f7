//! The page that gives an action's count, and asks whether to go on.

use maud::{Markup, html};

use crate::{
    http::console::{
        Visit,
        form::Form,
        layout::Page,
        paths,
        search::{self, is_filter},
        show,
    },
    proto::{ChangeReport, Queue, ReviewStatus},
    ui::actions::{Deed, skipped_by_reason},
};

/// The name of the hidden field in which a page gives an item's title.
pub fn title_of(id: &str) -> String {
    format!("title.{id}")
}

pub fn origin(queue: &Queue, form: &Form) -> String {
    paths::on_this_site(form.get("back")).map_or_else(|| paths::queue(queue), str::to_owned)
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

pub fn page(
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
        is_filter(name)
            || matches!(name, "deed" | "scope" | "id" | "back" | "alone")
            || name.starts_with("until.")
            || form.all("id").any(|id| name == title_of(id))
    };
    let can_revoke = trial.skipped > trial.refusals.len() as i64
        || trial.refusals.values().any(|it| it.message.contains("revoke_leases"));
    let content = html! {
        form.card.stack method="post" action={ "/queues/" (queue.id) "/act" } {
            (form.alert())
            (form.hidden(is_carried))
            input type="hidden" name="seen" value=(trial.changed);
            (scope(&form))
            p { (meaning(deed)) }
            (skipped(&form, trial))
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
                _ => @if can_revoke || form.has("revoke") {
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

fn titles<'a>(form: &Form, ids: impl IntoIterator<Item = &'a str>) -> Markup {
    html! {
        @for (index, id) in ids.into_iter().enumerate() {
            @if index > 0 { ", " }
            bdi { (form.all(&title_of(id)).next().unwrap_or(id)) }
        }
    }
}

fn scope(form: &Form) -> Markup {
    let conditions = Vec::from_iter(search::conditions(form));
    html! {
        @if form.has("alone") { p { b { (titles(form, form.all("id"))) } } }
        @else if form.get("scope") != "matches" {
            p {
                b { "From the " (show::items(form.all("id").count() as i64)) " that you ticked: " }
                (titles(form, form.all("id")))
            }
        }
        @else if conditions.is_empty() { p { b { "From every item in the queue." } } }
        @else {
            p { b { "From all items that match:" } }
            ul { @for (.., text) in conditions { li { (text) } } }
        }
    }
}

fn skipped(form: &Form, trial: &ChangeReport) -> Markup {
    html! {
        @if trial.skipped > 0 {
            .aside {
                p { (show::items(trial.skipped)) " will be skipped:" }
                ul {
                    @for (reason, ids) in skipped_by_reason(trial) {
                        li {
                            @if form.get("scope") == "ticked" { b { (titles(form, ids)) ": " } }
                            (show::sentence(reason))
                        }
                    }
                }
            }
        }
    }
}
