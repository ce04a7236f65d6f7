//! A schedule's form.

use maud::{Markup, html};

use super::entry::Entry;
use crate::{
    http::console::{Visit, form::Form, payload},
    proto::{Queue, Schedule},
    ui::{format, values},
};

const CRON: &str = "In cron's five parts: minute, hour, day, month and weekday. \
    30 7 * * MON-FRI is 07:30 on weekdays, and 0 2 1 * * is 02:00 on the first of each month.";

impl Entry for Schedule {
    const NOUN: &str = "schedule";
    const PURPOSE: &str = "A schedule adds an item at set times.";

    fn all(queue: &mut Queue) -> &mut Vec<Self> {
        &mut queue.schedules
    }

    fn suggested(visit: &Visit) -> Self {
        Self { time_zone: visit.time_zone.name().to_owned(), ..Self::default() }
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn summary(&self) -> String {
        format!("{} in {}", self.cron, self.time_zone)
    }

    fn stored(&self) -> Vec<(String, String)> {
        let item = self.item.clone().unwrap_or_default();
        let priority = Some(item.priority).filter(|number| *number != 0).map(format::priority);
        let fields = [
            ("name", self.name.clone()),
            ("cron", self.cron.clone()),
            ("time_zone", self.time_zone.clone()),
            ("item.name", item.name),
            ("item.reference", item.reference),
            ("item.input", item.input),
            ("item.priority", priority.unwrap_or_default()),
            ("item.tags", item.tags.join("\n")),
        ];
        fields.map(|(name, value)| (name.to_owned(), value)).into()
    }

    fn fields(form: &Form) -> Markup {
        html! {
            (form.field("cron", "When").hint(CRON).text())
            (form.field("time_zone", "Time zone").placeholder("UTC").text())
            hr;
            .grid {
                (form.field("item.name", "The item's name").text())
                (form.field("item.reference", "Reference").text())
            }
            (form.field("item.input", "Input").lines(4))
            .grid {
                (form.field("item.priority", "Priority").placeholder("Normal").text())
                (form.field("item.tags", "Tags").hint("One on each line.").lines(1))
            }
        }
    }

    fn read(&mut self, form: &mut Form) {
        let item = self.item.get_or_insert_default();
        for (name, text) in [
            ("name", &mut self.name),
            ("cron", &mut self.cron),
            ("time_zone", &mut self.time_zone),
            ("item.name", &mut item.name),
            ("item.reference", &mut item.reference),
        ] {
            form.trim_into(name, text);
        }
        item.input = payload::edited(form, "item.input", &item.input);
        item.priority = form.read("item.priority", values::priority).unwrap_or_default();
        item.tags = form.lines("item.tags");
    }
}
