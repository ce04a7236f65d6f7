//! An item's input as fields: one for each key of a JSON object, or else one for the whole text.

use maud::{Markup, html};
use tonic::Status;

use crate::{
    files::import::concerns,
    http::console::{
        form::Form,
        payload::{self, Member},
    },
    proto::Item,
};

fn name_of(member: &Member) -> String {
    format!("input.{}", member.key)
}

/// A string without its quotes, and anything else as JSON.
fn text_of(member: &Member) -> String {
    member.string().unwrap_or_else(|| payload::indented(member.json))
}

pub fn stored(item: &Item) -> Vec<(String, String)> {
    match payload::members(&item.input) {
        Some(members) => members.iter().map(|it| (name_of(it), text_of(it))).collect(),
        None => vec![("input".to_owned(), item.input.clone())],
    }
}

pub fn fields(item: &Item, form: &Form) -> Markup {
    html! {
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
    }
}

/// Only the values that were edited are replaced. Every other byte stays.
pub fn edited(item: &Item, form: &mut Form) -> String {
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

/// The field that a refusal of the input is about.
pub fn at_fault(item: &Item, status: &Status) -> Option<String> {
    match payload::members(&item.input) {
        Some(all) => all.iter().find(|it| concerns(status.message(), &it.key)).map(name_of),
        None => Some("input".to_owned()),
    }
}
