//! Correcting a failed item's input and retrying it, in one step.

use axum::{Extension, extract::Path, response::IntoResponse};
use maud::{Markup, html};

use super::item;
use crate::{
    files::import::concerns,
    http::console::{
        Answer, Visit,
        form::Form,
        paths,
        payload::{self, Member},
        session::done,
        show,
    },
    proto::{Item, ItemSelection, ItemState, Queue},
    ui::{actions::Deed, items},
};

const CHANGED: &str = "the item has changed since you opened it, so nothing was done; \
    check its state and history";

fn name_of(member: &Member) -> String {
    format!("input.{}", member.key)
}

/// A string without its quotes, and anything else as JSON.
fn text_of(member: &Member) -> String {
    member.string().unwrap_or_else(|| payload::indented(member.json))
}

fn stored(item: &Item) -> Vec<(String, String)> {
    match payload::members(&item.input) {
        Some(members) => members.iter().map(|it| (name_of(it), text_of(it))).collect(),
        None => vec![("input".to_owned(), item.input.clone())],
    }
}

pub fn form(item: &Item) -> Form {
    Form::showing(&stored(item))
}

pub fn view(queue: &Queue, item: &Item, form: &Form) -> Markup {
    let path = paths::item(queue, &item.id);
    html! {
        h2 { "Correct the input and retry" }
        form.stack.correction method="post" action=(path) {
            (form.alert())
            input type="hidden" name="version" value=(item.version);
            @match payload::members(&item.input) {
                Some(members) => @for member in &members {
                    @let name = name_of(member);
                    @let field = form.field(&name, &member.key);
                    @if text_of(member).contains(['\n', '\r']) {
                        (field.lines(2))
                    } @else {
                        (field.text())
                    }
                },
                None => (form.field("input", "Input").lines(6)),
            }
            hr;
            (form.field("notes", "Why").placeholder("Optional, for the history").text())
            .buttons {
                button.primary { "Save and retry" }
                a href={ (path) "/edit" } { "Edit as text" }
            }
        }
        (payload::exact(&item.input))
    }
}

/// Only the values that were edited are replaced. Every other byte stays.
fn corrected(item: &Item, form: &mut Form) -> String {
    let mut input = item.input.clone();
    let Some(members) = payload::members(&item.input) else {
        let is_edited = form.is_edited("input", &input);
        return if is_edited { payload::edited(form, "input", &input) } else { input };
    };
    for member in members.iter().rev() {
        let name = name_of(member);
        if !form.is_edited(&name, &text_of(member)) {
            continue;
        }
        let typed = form.typed_over(&name, &member.string().unwrap_or(member.json.to_owned()));
        let json = match (member.string(), payload::parse(&typed)) {
            (Some(_), _) => serde_json::json!(typed).to_string(),
            (None, Ok(json)) if member.json.contains('\n') => json.get().to_owned(),
            // It was indented only to be read.
            (None, Ok(json)) => payload::on_one_line(json),
            (None, Err(error)) if member.json.starts_with(['{', '[']) => {
                form.refuse(&name, format!("must be JSON: {error}"));
                continue;
            }
            (None, Err(_)) => {
                form.refuse(
                    &name,
                    "write a number like 1234.50, true, false or a \"text\" in quotes",
                );
                continue;
            }
        };
        input.replace_range(member.place.clone(), &json);
    }
    input
}

pub async fn run(
    Extension(visit): Extension<Visit>,
    Path(names): Path<(String, String)>,
    mut form: Form,
) -> Answer {
    let (queue, mut item) = item::find(&visit, &names).await?;
    // Someone may have paid it by hand meanwhile, and said so in a review.
    if form.get("version") != item.version.to_string() || item.state() != ItemState::Error {
        form.catch_up(&stored(&item));
        form.refuse("", CHANGED);
    } else {
        let input = corrected(&item, &mut form);
        if form.is_sound() && save_and_retry(&visit, &mut item, input, &mut form).await {
            let notice = format!("{} is queued again.", show::title(&item));
            return Ok(done(&paths::item(&queue, &item.id), notice));
        }
    }
    Ok(item::page(&visit, &queue, &item, Some(form)).await?.into_response())
}

/// Returns whether both were done. If not, the form says why.
async fn save_and_retry(visit: &Visit, item: &mut Item, input: String, form: &mut Form) -> bool {
    let is_corrected = input != item.input;
    if is_corrected {
        match items::update(&visit.client, Item { input, ..item.clone() }, vec!["input".into()])
            .await
        {
            Ok(saved) => *item = saved,
            Err(status) => {
                let members = payload::members(&item.input);
                let mut all = members.iter().flatten();
                let at_fault = all.find(|it| concerns(status.message(), &it.key)).map(name_of);
                let name = at_fault.or(members.is_none().then(|| "input".to_owned()));
                form.refuse_as(status, |path| name.as_deref().filter(|_| path == "item.input"));
                return false;
            }
        }
    }
    let selection = ItemSelection {
        queue: item.queue.clone(),
        ids: vec![item.id.clone()],
        notes: form.get("notes").to_owned(),
        ..ItemSelection::default()
    };
    let retry = Deed::Retry { include_processed: false, on_hold: false };
    let problem = match retry.call(&visit.client, selection).await {
        Ok(report) => match report.refusals.into_values().next() {
            Some(refusal) => refusal.message,
            None => return true,
        },
        Err(status) if !is_corrected => {
            form.refuse_as(status, |_| None);
            return false;
        }
        Err(status) => status.message().to_owned(),
    };
    let saved = if is_corrected { "the correction was saved, but " } else { "" };
    form.catch_up(&stored(item));
    form.refuse("", format!("{saved}the item was not retried: {problem}"));
    false
}
