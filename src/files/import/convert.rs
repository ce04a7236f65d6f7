//! A row as an item.

use std::time::SystemTime;

use chrono::SecondsFormat;
use prost_types::Timestamp;
use serde_json::{Value, value::RawValue};

use super::{
    Options,
    damage::Damage,
    dates::{DateOrder, Dates, Edge},
    json::Json,
    mapping::{Column, Field, Target},
    numbers::{DecimalMark, Numbers},
    problems::Problem,
    schema::{Property, Type},
};
use crate::{
    client::named_priority,
    domain::{Text, field::quote},
    files::read::{Cell, Format, Kind, Row, Table},
    proto::NewItem,
};

const USUAL_INPUT_BYTES: usize = 256;

/// What priority 1 means in a file: high in Power Automate's, low in UiPath's.
#[derive(Clone, Copy, PartialEq)]
pub enum PriorityOne {
    High,
    Low,
}

#[derive(Default)]
pub struct Entry {
    pub row: u64,
    pub item: NewItem,
}

pub struct Converter {
    pub columns: Vec<Column>,
    /// For each column, what stands before its value in the input, such as `"Amount":`.
    labels: Vec<String>,
    has_input_column: bool,
    dates: Dates,
    numbers: Numbers,
    /// `None` where damaged cells are allowed.
    damage: Option<Damage>,
    priority_one: Option<PriorityOne>,
    /// Spaces around the header's names show that those around values are only layout.
    is_padded: bool,
    encoding_is_guessed: bool,
    began: SystemTime,
}

impl Converter {
    pub fn new(table: &Table, columns: Vec<Column>, options: &Options) -> Self {
        let is_padded = table.header.cells.iter().any(|it| it.text.starts_with(' '));
        let label = |column: &Column| match &column.target {
            Target::Data { key, .. } => format!("{}:", Value::from(key.as_str())),
            _ => String::new(),
        };
        Self {
            labels: columns.iter().map(label).collect(),
            has_input_column: columns.iter().any(|it| it.sets(Field::Input)),
            columns,
            dates: Dates::new(options.date_order, options.zone),
            numbers: Numbers::new(options.decimal_mark),
            damage: (!options.allow_damaged_cells).then(|| Damage::new(table.format)),
            priority_one: options.priority_one,
            is_padded: is_padded && table.format == Format::Delimited,
            encoding_is_guessed: options.layout.encoding.is_none()
                && table.format != Format::Workbook,
            began: SystemTime::now(),
        }
    }

    /// Notes how the row writes its dates and numbers. Every row is learnt before any is converted.
    pub fn learn(&mut self, row: &Row) {
        for column in &self.columns {
            let cell = row.cell(column.index);
            if let Some(damage) = &mut self.damage {
                damage.learn(column, cell);
            }
            let Some(kind) = column.kind() else { continue };
            match kind {
                Type::Date | Type::DateTime => self.dates.learn(cell.value()),
                Type::Text => self.dates.learn_if_evident(cell.value()),
                Type::Number | Type::Integer => self.numbers.learn(cell),
                _ => {}
            }
        }
    }

    /// If it is settled, and a column is read by it.
    pub fn date_order(&self) -> Option<DateOrder> {
        let is_dated = |it: &Column| matches!(it.kind(), Some(Type::Date | Type::DateTime));
        self.dates.order().filter(|_| self.columns.iter().any(is_dated))
    }

    pub fn decimal_mark(&self) -> Option<DecimalMark> {
        self.numbers.mark()
    }

    pub fn convert(&self, row: &Row) -> Result<Entry, Vec<Problem>> {
        let mut entry = Entry { row: row.number, ..Entry::default() };
        let (mut data, mut problems) = (String::with_capacity(USUAL_INPUT_BYTES), Vec::new());
        data.push('{');
        for (column, label) in self.columns.iter().zip(&self.labels) {
            let cell = row.cell(column.index);
            let soundness = self.damage.as_ref().map_or(Ok(()), |it| it.check(column, cell));
            let outcome = match &column.target {
                Target::Ignored => Ok(()),
                _ if cell.kind == Kind::Fault => Err(cell.text.clone()),
                _ if soundness.is_err() => soundness,
                _ if self.encoding_is_guessed
                    && !cell.text.is_ascii()
                    && cell.text.contains(char::REPLACEMENT_CHARACTER) =>
                {
                    Err("a character is damaged; correct it, or name the file's --encoding"
                        .to_owned())
                }
                Target::Field(_) if cell.value().is_empty() => Ok(()),
                Target::Field(field) => self.set(&mut entry, *field, cell),
                Target::Data { property, .. } => self.json(cell, *property).map(|value| {
                    if let Some(value) = value {
                        value.append_to(&mut data, label);
                    }
                }),
            };
            if let Err(why) = outcome {
                problems.push(Problem::new(row.number, Some(column), why));
            }
        }
        if !self.has_input_column {
            entry.item.input = data + "}";
        }
        if problems.is_empty() { Ok(entry) } else { Err(problems) }
    }

    pub fn column_for(&self, field: Field) -> Option<&Column> {
        self.columns.iter().find(|it| it.sets(field))
    }

    fn set(&self, entry: &mut Entry, field: Field, cell: &Cell) -> Result<(), String> {
        let (item, text) = (&mut entry.item, cell.value());
        match field {
            Field::Reference => item.reference = text.to_owned(),
            Field::Name => item.name = text.to_owned(),
            Field::OrderingKey => item.ordering_key = text.to_owned(),
            Field::Input => item.input.clone_from(&cell.text),
            Field::Notes => item.notes = notes(text)?,
            Field::Priority => item.priority = self.priority(text)?,
            Field::Tags => item.tags = tags(text)?,
            Field::Status => item.on_hold = is_on_hold(text)?,
            Field::Defer => item.defer_time = Some(self.time(text, Edge::Start)?),
            Field::Due => item.due_time = Some(self.time(text, Edge::End)?),
            Field::Expires => item.expire_time = Some(self.expiry(text)?),
        }
        Ok(())
    }

    fn time(&self, text: &str, edge: Edge) -> Result<Timestamp, String> {
        Ok(SystemTime::from(self.dates.moment(text, edge)?).into())
    }

    /// A date, or a duration from the start of the import.
    fn expiry(&self, text: &str) -> Result<Timestamp, String> {
        self.time(text, Edge::End).or_else(|problem| {
            let duration = humantime::parse_duration(text).ok().filter(|it| !it.is_zero());
            duration.and_then(|it| self.began.checked_add(it)).map(Into::into).ok_or(problem)
        })
    }

    fn priority(&self, text: &str) -> Result<i32, String> {
        match (named_priority(text), without_zero_fraction(text).parse(), self.priority_one) {
            (Some(number), ..) => Ok(number),
            (_, Ok(number @ 1..=3), Some(PriorityOne::Low)) => Ok(4 - number),
            (_, Ok(number @ (1 | 3)), None) => Err(format!(
                "priority {number} is ambiguous: 1 is High in Power Automate's files and Low in \
                 UiPath's; give --priority-1 high or --priority-1 low"
            )),
            // The API would take 0 for "not given", which is Normal and not the first of all.
            (_, Ok(0), _) => {
                Err("0 is no priority; write High, Normal, Low or a number from 10".into())
            }
            (_, Ok(number), _) => Ok(number),
            _ => Err(format!("{} is not High, Normal, Low or a whole number", quote(text))),
        }
    }

    /// `None` leaves the key out.
    fn json<'a>(&self, cell: &'a Cell, property: Property) -> Result<Option<Json<'a>>, String> {
        let text = cell.value();
        Ok(Some(match property.kind {
            _ if cell.kind == Kind::Absent => return Ok(None),
            _ if cell.kind == Kind::Json => Json::raw(&cell.text),
            Type::Text if !self.is_padded && !cell.text.is_empty() => Json::text(&cell.text),
            _ if text.is_empty() => return Ok(property.if_empty.map(Json::raw)),
            Type::Text => Json::text(text),
            Type::Number => Json::raw(self.numbers.read(cell)?),
            Type::Integer => Json::raw(without_zero_fraction(&self.numbers.read(cell)?).to_owned()),
            Type::Boolean => Json::raw(if boolean(text)? { "true" } else { "false" }),
            Type::Date => Json::text(self.dates.date(text)?.to_string()),
            Type::DateTime => {
                let moment = self.dates.moment(text, Edge::Start)?;
                Json::text(moment.to_rfc3339_opts(SecondsFormat::AutoSi, true))
            }
            Type::Json => Json::raw(
                serde_json::from_str::<&RawValue>(text)
                    .map_err(|error| format!("the schema asks for JSON here: {error}"))?
                    .get(),
            ),
        }))
    }
}

/// Many programs write a whole number as 12.0, and many refuse to read that as one.
fn without_zero_fraction(number: &str) -> &str {
    let parts =
        number.split_once('.').filter(|(_, fraction)| fraction.bytes().all(|it| it == b'0'));
    parts.map_or(number, |(whole, _)| whole)
}

fn boolean(text: &str) -> Result<bool, String> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "y" | "1" => Ok(true),
        "false" | "no" | "n" | "0" => Ok(false),
        _ => Err(format!("{} is not true, false, yes, no, 1 or 0", quote(text))),
    }
}

/// The server would cut them.
fn notes(text: &str) -> Result<String, String> {
    if text.len() > Text::MAX_REMARK_BYTES {
        return Err(format!("notes may be {} KiB; shorten them", Text::MAX_REMARK_BYTES >> 10));
    }
    Ok(text.to_owned())
}

fn tags(text: &str) -> Result<Vec<String>, String> {
    if text.starts_with('[') {
        return serde_json::from_str(text).map_err(|error| format!("not a list of texts: {error}"));
    }
    let tags = text.split([',', ';', '\n']).map(str::trim).filter(|tag| !tag.is_empty());
    Ok(tags.map(str::to_owned).collect())
}

fn is_on_hold(text: &str) -> Result<bool, String> {
    match without_zero_fraction(text).to_ascii_lowercase().replace([' ', '_'], "").as_str() {
        "0" | "queued" => Ok(false),
        "1" | "onhold" => Ok(true),
        _ => Err(format!("{} is not 0 (Queued) or 1 (On hold)", quote(text))),
    }
}
