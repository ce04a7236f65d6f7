//! A notification's form.

use clap::ValueEnum;
use maud::{Markup, html};

use super::entry::Entry;
use crate::{
    http::console::{Visit, form::Form, show},
    proto::{Email, ErrorKind, EventType, Notification, Queue, notification::Target},
    ui::{format, words::word},
};

const EVENTS: &str = "event_types";
const KINDS: &str = "error_kinds";
const TEMPLATE: &str = "Optional. It and the subject may name {queue}, {event}, {id}, {name}, \
    {reference}, {input}, {notes}, {failure}, {retry_count}, {requeue_count} and {batch}.";

/// A tick for each of an enum's values: its field's name, and the value.
fn ticks<T: ValueEnum + Copy + 'static>(list: &str) -> impl Iterator<Item = (String, T)> {
    T::value_variants().iter().map(move |value| (format!("{list}.{}", word(*value)), *value))
}

fn stored<T: ValueEnum + Copy + Into<i32> + 'static>(
    list: &str,
    set: &[i32],
) -> Vec<(String, String)> {
    let text = |value: T| if set.contains(&value.into()) { "true" } else { "" }.to_owned();
    ticks(list).map(|(name, value)| (name, text(value))).collect()
}

fn ticked<T: ValueEnum + Copy + Into<i32> + 'static>(list: &str, form: &Form) -> Vec<i32> {
    ticks::<T>(list).filter(|(name, _)| form.has(name)).map(|(_, value)| value.into()).collect()
}

fn choices<T: ValueEnum + Copy + 'static>(
    list: &str,
    legend: &str,
    label: fn(T) -> String,
    form: &Form,
) -> Markup {
    html! {
        fieldset.choices {
            legend { (legend) }
            .grid { @for (name, value) in ticks(list) { (form.field(&name, &label(value)).tick()) } }
        }
    }
}

fn event(kind: EventType) -> String {
    show::label(&word(kind))
}

fn target(of: &Notification) -> (Email, String) {
    match of.target.clone() {
        Some(Target::Email(email)) => (email, String::new()),
        Some(Target::WebhookUrl(url)) => (Email::default(), url),
        None => Default::default(),
    }
}

impl Entry for Notification {
    const NOUN: &str = "notification";
    const PURPOSE: &str = "A notification tells of the queue's events, by mail or to a webhook.";

    fn all(queue: &mut Queue) -> &mut Vec<Self> {
        &mut queue.notifications
    }

    fn suggested(_: &Visit) -> Self {
        let types = crate::domain::Notification::DEFAULT_TYPES;
        Self { event_types: types.map(Into::into).into(), ..Self::default() }
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn summary(&self) -> String {
        let (email, url) = target(self);
        let to = format::join(email.to.into_iter().chain([url]), ", ");
        format!("{} → {to}", format::join(self.event_types().map(event), ", "))
    }

    fn stored(&self) -> Vec<(String, String)> {
        let (email, url) = target(self);
        let texts = [
            ("name", self.name.clone()),
            ("email.to", email.to.join("\n")),
            ("email.subject", email.subject),
            ("email.body", email.body),
            ("webhook_url", url),
        ];
        let texts = texts.map(|(name, value)| (name.to_owned(), value)).into();
        let events = stored::<EventType>(EVENTS, &self.event_types);
        [texts, events, stored::<ErrorKind>(KINDS, &self.error_kinds)].concat()
    }

    fn fields(form: &Form) -> Markup {
        let wording = ["email.subject", "email.body"];
        html! {
            (form.field("email.to", "Mail to").hint("One address on each line.").lines(1))
            (form.field("webhook_url", "Or call this webhook").placeholder("https://").text())
            (choices(EVENTS, "Events", event, form))
            (choices(KINDS, "Of failed items, only these kinds", show::error_kind, form))
            details open[wording.iter().any(|name| form.fault(name).is_some())] {
                summary { "The mail's wording" }
                .stack {
                    (form.field("email.subject", "Subject").text())
                    (form.field("email.body", "Text").hint(TEMPLATE).lines(4))
                }
            }
        }
    }

    fn read(&mut self, form: &mut Form) {
        let (mut email, mut url) = target(self);
        form.trim_into("name", &mut self.name);
        form.trim_into("webhook_url", &mut url);
        form.trim_into("email.subject", &mut email.subject);
        email.to = form.lines("email.to");
        email.body = form.typed_over("email.body", &email.body);
        if email.to.is_empty() == url.is_empty() {
            form.refuse("email.to", "give either addresses or a webhook");
        }
        self.target =
            Some(if url.is_empty() { Target::Email(email) } else { Target::WebhookUrl(url) });
        self.event_types = ticked::<EventType>(EVENTS, form);
        self.error_kinds = ticked::<ErrorKind>(KINDS, form);
        // The service would put its defaults in their place.
        if self.event_types.is_empty() {
            form.refuse("", "tick at least one event");
        }
    }
}
