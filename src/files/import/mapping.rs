//! What each column becomes.

use std::{fmt, str::FromStr};

use anyhow::{Result, bail, ensure};

use super::schema::{Property, Schema, Type};
use crate::files::read::Row;

#[derive(Clone, Copy, PartialEq)]
pub enum Field {
    Reference,
    Priority,
    Due,
    Defer,
    Expires,
    Tags,
    OrderingKey,
    Input,
    Name,
    Notes,
    Status,
}

/// Each field's name in the API, and the other names that a column may have for it.
const FIELDS: [(Field, &str, &[&str]); 11] = [
    (Field::Reference, "reference", &["unique reference"]),
    (Field::Priority, "priority", &[]),
    (Field::Due, "due_time", &["due date", "deadline"]),
    (Field::Defer, "defer_time", &["defer until", "delay until", "postpone"]),
    (Field::Expires, "expire_time", &["expires", "expires in"]),
    (Field::Tags, "tags", &[]),
    (Field::OrderingKey, "ordering_key", &[]),
    (Field::Input, "input", &[]),
    (Field::Name, "name", &[]),
    (Field::Notes, "notes", &["processing notes"]),
    (Field::Status, "status", &[]),
];

pub fn field_names() -> impl Iterator<Item = &'static str> {
    FIELDS.into_iter().map(|(_, name, _)| name)
}

impl Field {
    pub fn named(name: &str) -> Option<Self> {
        let mut fields = FIELDS.iter();
        let found =
            fields.find(|(_, own, others)| others.iter().chain([own]).any(|it| same(it, name)));
        found.map(|(field, ..)| *field)
    }

    fn name(self) -> &'static str {
        FIELDS.iter().find(|(field, ..)| *field == self).expect("every field is listed").1
    }

    /// In other files than Power Automate's, these are more likely a customer's or an invoice's.
    fn needs_input_column(self) -> bool {
        matches!(self, Self::Name | Self::Notes | Self::Status)
    }
}

/// Letter case and what lies between the words do not count.
pub fn same(one: &str, other: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        let is_gap = |it: &char| it.is_whitespace() || matches!(it, '_' | '-');
        name.chars().filter(move |it| !is_gap(it)).flat_map(char::to_uppercase)
    }
    letters(one).eq(letters(other))
}

/// A person's choice for one column, written `COLUMN=TARGET`.
#[derive(Clone)]
pub struct Choice {
    /// Its name, or `#3` for the third.
    pub(super) column: String,
    wish: Wish,
}

#[derive(Clone)]
enum Wish {
    Field(Field),
    Data { key: Option<String> },
    Ignore,
}

impl FromStr for Choice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (column, target) = text.rsplit_once('=').ok_or("write it like 'Invoice=reference'")?;
        let wish = match (target, target.strip_prefix("data:")) {
            ("ignore", _) => Wish::Ignore,
            ("data", _) => Wish::Data { key: None },
            (_, Some(key)) => Wish::Data { key: Some(key.to_owned()) },
            _ => Wish::Field(Field::named(target).ok_or_else(|| {
                let fields = Vec::from_iter(field_names()).join(", ");
                format!("after the = comes data, data:KEY, ignore, or one of {fields}")
            })?),
        };
        Ok(Self { column: column.to_owned(), wish })
    }
}

impl Choice {
    pub(super) fn names(&self, name: &str) -> bool {
        same(&self.column, name)
    }

    fn picks(&self, index: usize, name: &str) -> bool {
        self.names(name) || self.column == format!("#{}", index + 1)
    }
}

pub struct Column {
    pub index: usize,
    pub name: String,
    pub target: Target,
}

impl Column {
    pub fn sets(&self, field: Field) -> bool {
        matches!(self.target, Target::Field(own) if own == field)
    }

    /// What its values are read as, unless its field has a reading of its own.
    pub fn kind(&self) -> Option<Type> {
        match self.target {
            Target::Field(Field::Due | Field::Defer | Field::Expires) => Some(Type::DateTime),
            Target::Data { property, .. } => Some(property.kind),
            _ => None,
        }
    }
}

pub enum Target {
    Field(Field),
    Data { key: String, property: Property },
    Ignored,
}

impl Target {
    fn clashes_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Field(one), Self::Field(other)) => one == other,
            (Self::Data { key: one, .. }, Self::Data { key: other, .. }) => one == other,
            _ => false,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Field(field) => formatter.write_str(field.name()),
            Self::Ignored => formatter.write_str("ignored"),
            Self::Data { key, property } => {
                let kind = match property.kind {
                    Type::Text => "",
                    Type::Date => " (date)",
                    Type::DateTime => " (date and time)",
                    Type::Number => " (number)",
                    Type::Integer => " (integer)",
                    Type::Boolean => " (boolean)",
                    Type::Json => " (JSON)",
                };
                write!(formatter, "input.{key}{kind}")
            }
        }
    }
}

/// The schema's own spelling, or else its rules would pass over "AMOUNT".
fn key_for(name: &str, schema: &Schema) -> String {
    let alike = schema.keys().into_iter().filter(|key| same(key, name));
    alike.max_by_key(|key| *key == name).unwrap_or(name).to_owned()
}

/// Leaves out the columns that have neither a name nor a choice; they must then be empty.
pub fn map(header: &Row, choices: &[Choice], schema: &Schema) -> Result<Vec<Column>> {
    let mut names: Vec<_> = header.cells.iter().map(|cell| cell.value()).collect();
    // In a workbook, the header ends at its last name.
    let places = choices.iter().filter_map(|it| it.column.strip_prefix('#')?.parse::<u16>().ok());
    names.resize(names.len().max(places.max().unwrap_or(0).into()), "");
    for choice in choices {
        ensure!(
            names.iter().enumerate().any(|(index, name)| choice.picks(index, name)),
            "--map: there is no column {:?}, only {names:?}",
            choice.column
        );
    }

    let is_chosen =
        |field| choices.iter().any(|it| matches!(it.wish, Wish::Field(f) if f == field));
    let chosen = |index: usize| choices.iter().rfind(|it| it.picks(index, names[index]));
    let by_name = |index: usize| Field::named(names[index]).filter(|field| !is_chosen(*field));
    let has_input = is_chosen(Field::Input)
        || (0..names.len()).any(|it| chosen(it).is_none() && by_name(it) == Some(Field::Input));

    let mut columns: Vec<Column> = Vec::new();
    for (index, name) in names.iter().enumerate() {
        let field = by_name(index).filter(|field| has_input || !field.needs_input_column());
        let wish = match chosen(index) {
            Some(choice) => choice.wish.clone(),
            None if name.is_empty() => continue,
            None => field.map_or(Wish::Data { key: None }, Wish::Field),
        };
        let place = format!("#{}", index + 1);
        let name = if name.is_empty() { place.clone() } else { (*name).to_owned() };
        let target = match wish {
            Wish::Field(field) => Target::Field(field),
            Wish::Ignore => Target::Ignored,
            Wish::Data { .. } if has_input => bail!(
                "the Input column is the whole payload, which leaves no place for column {name:?}. \
                 Give --map '{name}=ignore', or --map Input=data to make both part of the input"
            ),
            Wish::Data { key } => {
                let key = key.unwrap_or_else(|| key_for(&name, schema));
                Target::Data { property: schema.property(&key), key }
            }
        };
        if let Some(earlier) = columns.iter().find(|it| it.target.clashes_with(&target)) {
            bail!(
                "columns #{} {:?} and {place} {name:?} would both be {target}. \
                 Give --map '{place}=data:KEY' or --map '{place}=ignore'",
                earlier.index + 1,
                earlier.name
            );
        }
        columns.push(Column { index, name, target });
    }
    Ok(columns)
}
