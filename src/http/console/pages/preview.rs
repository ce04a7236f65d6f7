//! What a file would become, and the fields that settle how it is read.

use maud::{Markup, html};

use super::upload::{self, Outcome};
use crate::{
    files::import::{Findings, Plan, Tally, field_names},
    http::console::{Visit, form::Form, paths, payload, show, widgets::id_of},
    proto::{NewItem, Queue},
    ui::{
        format,
        reading::{conventions, remarks},
    },
};

const CELL_CHARS: usize = 80;

pub fn view(visit: &Visit, queue: &Queue, form: &Form, outcome: &Outcome) -> Markup {
    let flags = upload::flags();
    let refusal = outcome.refusal.as_ref().map_or("", |it| &it.message);
    let is_loaded = outcome.plan.as_ref().is_some_and(|plan| plan.already_loaded);
    // The fields that the file raises a question about come out of the fold.
    let (asked, others): (Vec<_>, Vec<_>) = flags.get_arguments().partition(|flag| {
        let name = flag.get_long().unwrap_or_default();
        refusal.contains(&format!("--{name}"))
            || form.fault(name).is_some()
            || name == "again" && is_loaded
            || name != "time-zone" && name != "map" && form.has(name)
    });
    let (plan, ready) = (outcome.plan.as_ref(), outcome.checked.as_ref());
    let fields =
        |flags: &[&clap::Arg]| html! { .grid { @for flag in flags { (field(form, flag, plan)) } } };
    html! {
        .card.stack {
            @if !refusal.is_empty() {
                p.alert.words role="alert" { (in_our_terms(refusal, &flags)) }
            }
            @if let Some(plan) = plan.filter(|plan| plan.already_loaded) {
                p.aside {
                    "This file was loaded on " (show::short_time(plan.load_time, visit.zone()))
                    ", and will not be loaded twice. "
                    a href=(paths::with_query(&paths::queue(queue), &[("batch", &plan.batch)])) {
                        "See its items"
                    }
                }
            }
            @if !asked.is_empty() { (fields(&asked)) }
            details #reading { summary { "How the file is written" } (fields(&others)) }
            @if let Some(plan) = plan { (columns(form, plan)) }
            @if let Some((findings, tally)) = ready { (first_items(visit, findings, tally)) }
            .buttons {
                // First, so that Enter in a field never loads.
                button #preview.primary[ready.is_none()] { "Preview" }
                @if let Some((findings, tally)) = ready.filter(|_| !is_loaded) {
                    @let left_out = tally.duplicates.count + tally.loaded_before;
                    @let new = findings.items.saturating_sub(left_out);
                    button #load.primary name="load" value="true" {
                        "Load " (show::items(new as i64))
                    }
                }
                a href=(paths::queue(queue)) { "Go back" }
            }
        }
    }
}

fn label(flag: &str) -> String {
    match flag {
        "map" => "Column rules".to_owned(),
        "again" => "Load it again".to_owned(),
        flag => show::label(flag),
    }
}

fn field(form: &Form, flag: &clap::Arg, plan: Option<&Plan>) -> Markup {
    let name = flag.get_long().unwrap_or_default();
    let help = flag.get_help().map(ToString::to_string).unwrap_or_default();
    let hint = show::sentence(help.split(" [default").next().unwrap_or_default());
    let (label, choices) = (label(name), flag.get_possible_values());
    let field = form.field(name, &label).hint(&hint);
    if name == "map" {
        column_rules(form, plan)
    } else if !flag.get_action().takes_values() {
        field.tick()
    } else if choices.is_empty() {
        field.text()
    } else {
        let choices = choices.iter().map(|it| it.get_name()).map(|value| {
            let meaning = match value {
                "dmy" => "Day first (dmy)".to_owned(),
                "mdy" => "Month first (mdy)".to_owned(),
                "ymd" => "Year first (ymd)".to_owned(),
                other => show::label(other),
            };
            (value, meaning)
        });
        field.choice([("", "Ask if unclear".to_owned())].into_iter().chain(choices))
    }
}

/// What a column can be told to be, each as a rule and in words.
fn targets(column: &str) -> impl Iterator<Item = (String, String)> {
    let fields = field_names().map(|name| (name, show::label(&name.replace('_', "-"))));
    let others = [("data", "Part of the input".to_owned()), ("ignore", "Left out".to_owned())];
    others.into_iter().chain(fields).map(move |(name, text)| (format!("{column}={name}"), text))
}

/// The rules that no column's list can show, and room for one more.
fn column_rules(form: &Form, plan: Option<&Plan>) -> Markup {
    let columns = || plan.iter().flat_map(|plan| &plan.columns);
    let is_listed =
        |rule: &str| columns().flat_map(|it| targets(&it.column)).any(|it| it.0 == rule);
    let rules = form.all("map").filter(|rule| !rule.is_empty() && !is_listed(rule));
    html! {
        .field {
            label for=(id_of("map")) { (label("map")) }
            @for rule in rules {
                input type="text" name="map" value=(rule) aria-label="Column rule";
            }
            input id=(id_of("map")) type="text" name="map" autocomplete="off";
            .note {
                @if let Some(problem) = form.fault("map") { p.fault { (show::sentence(problem)) } }
                p { "Such as Invoice=reference, or #3=data:Total for the third column." }
            }
        }
    }
}

fn columns(form: &Form, plan: &Plan) -> Markup {
    html! {
        h2 { "Columns" }
        p.quiet { "Read as " (plan.format) ". " @for line in conventions(plan) { (line) " " } }
        .grid.mapping {
            @for (index, it) in plan.columns.iter().enumerate() {
                @let is_chosen = |rule: &str| form.all("map").any(|given| given == rule);
                .field {
                    label for={ "column-" (index) } { (it.column) }
                    select id={ "column-" (index) } name="map" {
                        option value="" {
                            @if targets(&it.column).any(|(rule, _)| is_chosen(&rule)) {
                                "By its name"
                            }
                            @else if let Some(key) = it.target.strip_prefix("input.") {
                                "Input: " (key)
                            }
                            @else { (show::label(&it.target.replace('_', "-"))) }
                        }
                        @for (rule, text) in targets(&it.column) {
                            option value=(rule) selected[is_chosen(&rule)] { (text) }
                        }
                    }
                }
            }
        }
    }
}

fn cells(visit: &Visit, item: &NewItem) -> Vec<(String, String)> {
    let time = |time| format::clock(time, visit.zone(), "%-d %b %Y %H:%M");
    let members = payload::members(&item.input);
    let own = [
        ("Reference", item.reference.clone()),
        ("Name", item.name.clone()),
        (
            "Priority",
            if item.priority == 0 { String::new() } else { format::priority(item.priority) },
        ),
        ("Not before", time(item.defer_time)),
        ("Due", time(item.due_time)),
        ("Expires", time(item.expire_time)),
        ("Tags", item.tags.join(", ")),
        ("Ordering key", item.ordering_key.clone()),
        ("Notes", item.notes.clone()),
        ("State", if item.on_hold { "On hold" } else { "" }.to_owned()),
        ("Input", if members.is_some() { String::new() } else { item.input.clone() }),
    ];
    let own = own.into_iter().filter(|(_, text)| !text.is_empty());
    let input = members.into_iter().flatten().map(|it| {
        (format!("Input: {}", it.key), it.string().unwrap_or_else(|| it.json.to_owned()))
    });
    own.map(|(name, text)| (name.to_owned(), text)).chain(input).collect()
}

fn first_items(visit: &Visit, findings: &Findings, tally: &Tally) -> Markup {
    let rows = Vec::from_iter(findings.preview.iter().map(|item| cells(visit, item)));
    let mut names = Vec::new();
    for (name, _) in rows.iter().flatten() {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    html! {
        h2 {
            @if findings.items > rows.len() as u64 { "The first " (rows.len()) " of " }
            (show::items(findings.items as i64))
        }
        @for remark in remarks(findings, tally) { p.aside { (remark) } }
        .scroll tabindex="0" role="group" aria-label="The first items" {
            table {
                thead { tr { @for name in &names { th { (name) } } } }
                tbody {
                    @for row in &rows {
                        tr { @for name in &names {
                            @let cell = row.iter().find(|(own, _)| own == *name);
                            td { (show::shortened(cell.map_or("", |(_, text)| text), CELL_CHARS)) }
                        } }
                    }
                }
            }
        }
    }
}

/// An import's refusal names the command line's flags. Here they are links to the fields.
fn in_our_terms(refusal: &str, flags: &clap::Command) -> Markup {
    let refusal = show::capitalised(refusal);
    let mut pieces = refusal.split("--");
    let (mut parts, mut before) = (Vec::new(), pieces.next().unwrap_or_default().to_owned());
    let mut last = "";
    for piece in pieces {
        let flag = flags.get_arguments().find_map(|flag| {
            let name = flag.get_long()?;
            Some((name, piece.strip_prefix(name)?, flag.get_action().takes_values()))
        });
        let Some((name, after, has_value)) = flag else {
            before = format!("{before}--{piece}");
            continue;
        };
        // As in "give --total-rows skip or --total-rows keep".
        if std::mem::replace(&mut last, name) == name && before.ends_with(" or ") {
            before += after.trim_start();
            continue;
        }
        let order = ["give ", "Give "].into_iter().find(|order| before.ends_with(order));
        let names_value = order.is_some() && has_value && after.starts_with(' ');
        if let Some(order) = order {
            let verb = if has_value { "set " } else { "tick " };
            before.truncate(before.len() - order.len());
            before += &if order == "Give " { show::capitalised(verb) } else { verb.to_owned() };
        }
        parts.push(html! { (before) a href={ "#" (id_of(name)) } { (label(name)) } });
        before = format!("{}{after}", if names_value { " to" } else { "" });
    }
    html! { @for part in parts { (part) } (before) }
}
