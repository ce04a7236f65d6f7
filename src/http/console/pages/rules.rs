//! A queue's rules.

use axum::{Extension, extract::Path, response::IntoResponse};
use maud::{Markup, html};
use prost::Name;
use serde_json::{Value, json};

use crate::{
    domain::Permission,
    http::console::{Answer, Visit, form::Form, layout::Page, paths, payload, session::done, show},
    proto::{self, Queue, QueueStats, UniqueReferences, json::reflect},
    ui::{
        queues,
        rules::{GivenRules, Kind, RULES, Rule, flag_for, in_force},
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
/// The rules that are lists, each with an example.
const LISTS: [(&str, &str); 2] = [
    ("notifications", r#"[{"name": "failures", "email": {"to": ["payables@example.com"]}}]"#),
    ("schedules", r#"[{"name": "nightly", "cron": "0 2 * * *", "timeZone": "Europe/Paris"}]"#),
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
        Kind::Uniqueness => field.choice(show::options::<UniqueReferences>(None)),
        _ => field.placeholder(default).text(),
    }
}

/// Those of the rules that are not blank.
pub fn read(form: &mut Form, flags: &[&str]) -> GivenRules {
    let rules = RULES.iter().filter(|rule| flags.contains(&rule.flag));
    let read = |rule: &'static Rule| Some((rule, form.read(rule.flag, |it| rule.kind.parse(it))?));
    GivenRules(rules.filter_map(read).collect())
}

fn stored(queue: &Queue) -> Vec<(String, String)> {
    fn list(messages: &[impl Name]) -> String {
        let json = serde_json::to_string(&Vec::from_iter(messages.iter().map(reflect)));
        json.ok()
            .filter(|_| !messages.is_empty())
            .map_or(String::new(), |it| payload::indented(&it))
    }
    let set = in_force(queue);
    let value = |rule: &Rule| set.iter().find(|(flag, _)| flag == rule.flag).cloned();
    let rules = RULES.iter().map(|rule| value(rule).unwrap_or((rule.flag.into(), String::new())));
    let lists = [list(&queue.notifications), list(&queue.schedules)];
    rules.chain(LISTS.map(|(name, _)| name.to_owned()).into_iter().zip(lists)).collect()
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
            form method="post" action={ (path) "/rules" } {
                (form.alert())
                @for (first, title) in GROUPS {
                    fieldset.card disabled[!may_change] {
                        legend { (title) }
                        .grid { @for flag in group(first) { (field(form, flag)) } }
                    }
                }
                fieldset.card disabled[!may_change] {
                    legend { "Notifications and schedules" }
                    .grid {
                        @for (name, example) in LISTS {
                            (form.field(name, &show::label(name))
                                .hint(&format!("A JSON list, such as {example}"))
                                .lines(4))
                        }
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

fn read_list(name: &str, text: &str) -> Result<Queue, String> {
    let list: Value =
        serde_json::from_str(text).map_err(|error| format!("must be JSON: {error}"))?;
    proto::json::read(json!({ name: list })).map_err(|fault| fault.to_string())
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
    let mut mask = given.mask(&blank)?;
    let [notifying, scheduled] = LISTS.map(|(name, _)| {
        mask.extend(edited.iter().find(|it| *it == name).cloned());
        form.read(name, |text| read_list(name, text)).unwrap_or_default()
    });
    if form.is_sound() {
        let wanted = Queue {
            id: queue.id.clone(),
            version: queue.version,
            notifications: notifying.notifications,
            schedules: scheduled.schedules,
            ..given.to_queue().map_err(anyhow::Error::from)?
        };
        match queues::update(&visit.client, wanted, mask).await {
            Ok(_) => return Ok(done(&paths::queue(&queue), "Saved the rules.")),
            Err(status) => form.refuse_as(status, |path| {
                let mut lists = LISTS.into_iter().map(|(name, _)| name);
                flag_for(path).or_else(|| lists.find(|it| path.starts_with(&format!("queue.{it}"))))
            }),
        }
    }
    page(&visit, &queue, &form).await
}
