//! A queue's rules.

use axum::{Extension, extract::Path, response::IntoResponse};
use clap::ValueEnum;
use maud::{Markup, html};

use super::entry;
use crate::{
    domain::Permission,
    http::console::{Answer, Visit, form::Form, layout::Page, paths, session::done, show},
    proto::{Notification, Queue, QueueStats, Schedule, UniqueReferences},
    ui::{
        queues,
        rules::{GivenRules, Kind, RULES, Rule, flag_for, in_force},
        words::word,
    },
};

/// Each begins at this rule of the table.
const GROUPS: [(&str, &str); 6] = [
    ("description", "General"),
    ("input-schema", "Schemas"),
    ("lease", "Attempts and retries"),
    ("sla", "Deadlines"),
    ("max-processing", "Limits"),
    ("keep-processed", "How long things are kept"),
];

fn rule(flag: &str) -> &'static Rule {
    RULES.iter().find(|rule| rule.flag == flag).expect("the console names only rules of the table")
}

fn group(first: &str) -> impl Iterator<Item = &'static str> {
    let flags = RULES.iter().map(|rule| rule.flag).skip_while(move |flag| *flag != first);
    flags.take_while(move |flag| *flag == first || GROUPS.iter().all(|(next, _)| next != flag))
}

pub fn field(form: &Form, flag: &str) -> Markup {
    let (rule, label) = (rule(flag), show::label(flag));
    let (help, default) = rule.help.split_once(" [default: ").unwrap_or((rule.help, ""));
    let default = default.trim_end_matches(']');
    let example = if matches!(rule.kind, Kind::Span) { ", such as 90s, 4h or 7d" } else { "" };
    let hint = format!("{help}{example}.");
    let field = form.field(flag, &label).hint(&hint);
    match rule.kind {
        Kind::Switch => field.tick(),
        Kind::Schema => field.lines(4),
        Kind::Text => field.lines(2),
        Kind::Uniqueness => {
            field.hint("").choice(UniqueReferences::value_variants().iter().map(uniqueness))
        }
        _ => field.placeholder(default).text(),
    }
}

/// "Never" alone could be read as never repeating.
fn uniqueness(when: &UniqueReferences) -> (String, &'static str) {
    let label = match when {
        UniqueReferences::Always => "Yes: no two items have the same reference",
        UniqueReferences::WhileOpen => "Only among unfinished items",
        _ => "No: a reference may be repeated",
    };
    (word(*when), label)
}

/// Those of the rules that are not blank.
pub fn read(form: &mut Form, flags: &[&str]) -> GivenRules {
    let rules = RULES.iter().filter(|rule| flags.contains(&rule.flag));
    let read = |rule: &'static Rule| Some((rule, form.read(rule.flag, |it| rule.kind.parse(it))?));
    GivenRules(rules.filter_map(read).collect())
}

fn stored(queue: &Queue) -> Vec<(String, String)> {
    let set = in_force(queue);
    let value = |rule: &Rule| set.iter().find(|(flag, _)| flag == rule.flag).cloned();
    RULES.iter().map(|rule| value(rule).unwrap_or((rule.flag.into(), String::new()))).collect()
}

pub async fn show(Extension(visit): Extension<Visit>, Path(name): Path<String>) -> Answer {
    let queue = queues::get(&visit.client, &name).await?;
    page(&visit, &queue, &Form::showing(&stored(&queue))).await
}

async fn page(visit: &Visit, queue: &Queue, form: &Form) -> Answer {
    let stats = queues::stats(&visit.client, &queue.id, None).await?;
    let (path, may_change) = (paths::queue(queue), visit.may(Permission::ManageQueues));
    let content = html! {
        .rules {
            h1 { "Rules" }
            (standing(visit, queue, &stats))
            .grid.entries {
                (entry::list::<Notification>(visit, queue))
                (entry::list::<Schedule>(visit, queue))
            }
            form method="post" action={ (path) "/rules" } {
                (form.alert())
                @for (first, title) in GROUPS {
                    fieldset.card disabled[!may_change] {
                        legend { (title) }
                        .grid { @for flag in group(first) { (field(form, flag)) } }
                    }
                }
                @if may_change {
                    .buttons.sticky {
                        button.primary { "Save rules" }
                        a href=(path) { "Go back" }
                        span.quiet { "An empty field means the default." }
                        a.last href={ (path) "/delete" } { "Delete this queue…" }
                    }
                }
            }
        }
    };
    Ok(Page::new("Rules", content).under_queue(queue).status(form.status()).into_response())
}

fn standing(visit: &Visit, queue: &Queue, stats: &QueueStats) -> Markup {
    let sides = [
        ("dequeue", queue.dequeue_paused, "handing out items"),
        ("enqueue", queue.enqueue_paused, "taking new items"),
    ];
    html! {
        section.card.stack aria-label="Standing" {
            p { "The queue is " (queues::status(queue)) "." }
            @for it in stats.notifications.iter().filter(|it| !it.last_error.is_empty()) {
                p.alert { "The notification " b { (it.name) } " is failing: " (it.last_error) }
            }
            @if visit.may(Permission::PauseQueues) {
                form.buttons method="post" action={ (paths::queue(queue)) "/pause" } {
                    @for (side, is_paused, deed) in sides {
                        button name=(side) value=(!is_paused) {
                            @if is_paused { "Resume " } @else { "Pause " } (deed)
                        }
                    }
                }
            }
            @if !visit.may(Permission::ManageQueues) {
                p.quiet { "Only an admin's key may change the rules below." }
            }
        }
    }
}

/// Six months is easily written 6m, and what is removed cannot be brought back.
fn query_shorter_retention(stored: &Queue, wanted: &Queue, form: &mut Form) {
    let [old, new] = [stored, wanted].map(|queue| queue.retention.unwrap_or_default());
    for (flag, items, old, new) in [
        ("keep-processed", "processed items", old.processed, new.processed),
        ("keep-errors", "items in error", old.error, new.error),
    ] {
        let shorter = new.filter(|new| old.is_none_or(|old| new.seconds < old.seconds));
        if let Some(span) = shorter.and_then(|span| span.try_into().ok()) {
            let span = show::roughly(span);
            form.query(flag, &format!("this deletes all {items} that finished over {span} ago"));
        }
    }
}

pub async fn save(
    Extension(visit): Extension<Visit>,
    Path(name): Path<String>,
    mut form: Form,
) -> Answer {
    let queue = queues::get(&visit.client, &name).await?;
    let edited = form.edits(&stored(&queue));
    if edited.is_empty() {
        return Ok(done(&paths::queue(&queue), "Nothing was changed."));
    }
    let given = read(&mut form, &Vec::from_iter(edited.iter().map(String::as_str)));
    let blank = Vec::from_iter(edited.iter().filter(|it| form.get(it).trim().is_empty()).cloned());
    let given_queue = given.to_queue().map_err(anyhow::Error::from)?;
    let wanted = Queue { id: queue.id.clone(), version: queue.version, ..given_queue };
    query_shorter_retention(&queue, &wanted, &mut form);
    if form.is_sound() {
        match queues::update(&visit.client, wanted, given.mask(&blank)?).await {
            Ok(_) => return Ok(done(&paths::queue(&queue), "Saved the rules.")),
            Err(status) => form.refuse_as(status, flag_for),
        }
    }
    page(&visit, &queue, &form).await
}
