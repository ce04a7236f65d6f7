//! Which items a queue's page shows. It is all in the URL, under the command line's names.

use maud::{Markup, html};

use super::{Visit, form::Form, paths, show};
use crate::{
    proto::{ErrorKind, ItemFilter, Queue, ReviewStatus, SlaStatus},
    ui::filter::FilterArgs,
};

const FILTERS: [(&str, &str); 16] = [
    ("state", "State"),
    ("error-kind", "Kind of error"),
    ("sla", "Deadline"),
    ("review", "Review"),
    ("reference", "Reference"),
    ("reference-prefix", "Reference begins with"),
    ("field", "Input field"),
    ("tag", "Tag"),
    ("without-tag", "Without tag"),
    ("batch", "Batch"),
    ("failure-code", "Failure code"),
    ("worker", "Worker"),
    ("created-since", "Created since"),
    ("created-before", "Created before"),
    ("finished-since", "Finished since"),
    ("finished-before", "Finished before"),
];
/// These have no field, but links set them.
const LINKED: [&str; 2] = ["state", "reference"];
const TIMES: [&str; 4] = ["created-since", "created-before", "finished-since", "finished-before"];
/// On a phone, the list is a screen down.
pub const AT_ITEMS: &str = "#items";

pub fn is_filter(name: &str) -> bool {
    label(name).is_some()
}

fn label(name: &str) -> Option<&'static str> {
    FILTERS.iter().find(|(own, _)| *own == name).map(|(_, label)| *label)
}

/// `None` if the form has been given a refusal.
pub fn filter(form: &mut Form, visit: &Visit) -> Option<ItemFilter> {
    // A pasted reference often has a space at its end.
    let prefix = form.get("reference-prefix").trim().to_owned();
    form.set("reference-prefix", &prefix);
    for (_, value) in form.values.iter_mut().filter(|(name, _)| name == "field") {
        if let Some((path, wanted)) = value.split_once(" = ") {
            *value = format!("{path}={wanted}");
        }
    }
    form.values.retain(|(_, value)| !value.is_empty());
    form.read_as::<FilterArgs>(FilterArgs::in_zone(visit.zone())).map(|it| it.to_filter())
}

/// Each condition as a name, a value, and both in words.
pub fn conditions(form: &Form) -> impl Iterator<Item = (&str, &str, String)> {
    form.values.iter().filter_map(|(name, value)| {
        let is_word = matches!(&**name, "state" | "error-kind" | "sla" | "review");
        let words = || Vec::from_iter(value.split(',').map(show::label)).join(", ");
        let shown = if is_word { words() } else { value.clone() };
        Some((&**name, &**value, format!("{}: {shown}", label(name)?)))
    })
}

pub struct Search<'a> {
    pub queue: &'a Queue,
    pub form: &'a Form,
}

impl Search<'_> {
    /// This page, with only the parameters that `keeps` picks, and then some more.
    pub fn link(&self, keeps: impl Fn(&str, &str) -> bool, more: &[(&str, &str)]) -> String {
        let pairs = self.form.values.iter().map(|(name, value)| (&**name, &**value));
        let kept = pairs.filter(|(name, value)| keeps(name, value));
        let more = more.iter().copied().filter(|(_, value)| !value.is_empty());
        paths::with_query(&paths::queue(self.queue), &Vec::from_iter(kept.chain(more)))
    }

    /// The first page, with one parameter changed.
    pub fn with(&self, name: &str, value: &str) -> String {
        self.link(|own, _| own != name && own != "page", &[(name, value)])
    }

    /// Conditions that only an error can meet would empty every other tab.
    pub fn in_state(&self, state: &str) -> String {
        let keeps =
            |name: &str, _: &str| !matches!(name, "state" | "page" | "error-kind" | "review");
        self.link(keeps, &[("state", state)]) + AT_ITEMS
    }

    /// With these conditions in place of all others.
    pub fn only(&self, conditions: &[(&str, &str)]) -> String {
        self.link(|name, _| name == "window", conditions) + AT_ITEMS
    }

    pub fn fields(&self) -> Markup {
        let form = self.form;
        let field = |name| form.field(name, label(name).unwrap_or_default());
        let is_in_sight = |name: &str| matches!(name, "reference-prefix" | "field" | "");
        html! {
            form.search role="search" action={ (paths::queue(self.queue)) (AT_ITEMS) } {
                (form.hidden(|name| LINKED.contains(&name) || matches!(name, "window" | "order")))
                (field("reference-prefix").text())
                (field("field").placeholder("Supplier=Contoso").text())
                button { "Search" }
                details open[form.faults().any(|(name, _)| !is_in_sight(name))] {
                    summary { "More filters" }
                    .grid {
                        (field("error-kind").choice(show::options::<ErrorKind>(Some("Any"))))
                        (field("sla").choice(show::options::<SlaStatus>(Some("Any"))))
                        (field("review").choice(show::options::<ReviewStatus>(Some("Any"))))
                        @for name in ["tag", "without-tag", "batch", "failure-code", "worker"] {
                            (field(name).text())
                        }
                        @for name in TIMES {
                            (field(name).placeholder("2h or 2031-03-04 08:00").text())
                        }
                    }
                    button { "Apply filters" }
                }
                // A field shows only the first of a repeated parameter.
                @for (name, _) in FILTERS.iter().filter(|(name, _)| !LINKED.contains(name)) {
                    @for value in form.all(name).skip(1) {
                        input type="hidden" name=(name) value=(value);
                    }
                }
            }
            (form.alert())
            @for name in LINKED {
                @if let Some(problem) = form.fault(name) {
                    p.alert role="alert" { (show::label(name)) ": " (problem) "." }
                }
            }
            (self.chips())
        }
    }

    /// One state alone is shown by its tab.
    fn chips(&self) -> Markup {
        let all = conditions(self.form);
        let chips =
            Vec::from_iter(all.filter(|(name, value, _)| *name != "state" || value.contains(',')));
        html! {
            @if !chips.is_empty() {
                ul.chips aria-label="Filters in use" {
                    @for (name, value, text) in chips {
                        @let is_other = |a: &str, b: &str| (a, b) != (name, value) && a != "page";
                        @let without = self.link(is_other, &[]);
                        li {
                            a.chip href={ (without) (AT_ITEMS) } aria-label={ "Remove " (text) } {
                                bdi { (text) }
                            }
                        }
                    }
                    li { a href=(self.only(&[])) { "Clear all" } }
                }
            }
        }
    }
}
