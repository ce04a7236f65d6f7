//! One JSON object on each line. Its keys are the columns.

use std::{
    fmt,
    io::{BufRead, Read},
};

use anyhow::{Context, Result, anyhow, ensure};
use foldhash::HashMap;
use serde::de::{self, Deserializer, MapAccess};
use serde_json::value::RawValue;

use super::{Cell, Kind, MAX_ROW_BYTES, Row, Source, Text, Visitor};

const MAX_KEYS: usize = 1000;

type Entries = Vec<(String, Box<RawValue>)>;

pub struct JsonLines {
    text: Text,
    /// Every line's keys, numbered as they first appear.
    columns: HashMap<String, usize>,
}

impl JsonLines {
    pub fn open(text: Text) -> Result<Self> {
        let mut columns = HashMap::default();
        for object in objects(&text)? {
            for (key, _) in object?.1 {
                let next = columns.len();
                columns.entry(key).or_insert(next);
            }
            ensure!(
                columns.len() <= MAX_KEYS,
                "the lines have over {MAX_KEYS} different keys; put each payload under \"input\""
            );
        }
        Ok(Self { text, columns })
    }

    pub fn header(&self) -> Row {
        let mut cells = vec![Cell::default(); self.columns.len()];
        for (key, index) in &self.columns {
            cells[*index].text.clone_from(key);
        }
        Row { cells, ..Row::default() }
    }

    fn row(&self, (number, entries): (u64, Entries)) -> Result<Row> {
        let mut cells = vec![Cell::new(Kind::Absent, ""); self.columns.len()];
        for (key, value) in entries {
            let cell = &mut cells[self.columns[&key]];
            *cell = if cell.kind != Kind::Absent {
                Cell::new(Kind::Fault, "the line has this key twice")
            } else if value.get().starts_with('"') {
                let text = serde_json::from_str::<String>(value.get());
                Cell::new(Kind::Text, text.with_context(|| format!("row {number}, key {key:?}"))?)
            } else {
                Cell::new(Kind::Json, value.get())
            };
        }
        Ok(Row { number, cells, hidden: false })
    }
}

impl Source for JsonLines {
    fn visit(&mut self, visitor: Visitor) -> Result<()> {
        for object in objects(&self.text)? {
            if visitor(&self.row(object?)?).is_break() {
                break;
            }
        }
        Ok(())
    }
}

fn objects(text: &Text) -> Result<impl Iterator<Item = Result<(u64, Entries)>>> {
    let (mut reader, mut line, mut number) = (text.reader()?, String::new(), 0);
    let mut next = move || loop {
        line.clear();
        number += 1;
        let length = reader.by_ref().take(MAX_ROW_BYTES as u64).read_line(&mut line)?;
        ensure!(length < MAX_ROW_BYTES, "row {number} is longer than {} MiB", MAX_ROW_BYTES >> 20);
        if length == 0 {
            return Ok(None);
        }
        if !line.trim().is_empty() {
            return Ok(Some((number, parse(number, line.trim_end())?)));
        }
    };
    Ok(std::iter::from_fn(move || next().transpose()))
}

fn parse(number: u64, line: &str) -> Result<Entries> {
    let mut parser = serde_json::Deserializer::from_str(line);
    let entries = parser.deserialize_map(InOrder).and_then(|it| parser.end().map(|()| it));
    entries.map_err(|error| {
        let cause = error.to_string().replace("line 1 column", "character");
        anyhow!("row {number}: each line must be one whole JSON object: {cause}")
    })
}

/// A map would sort the keys, and hide one that is given twice.
struct InOrder;

impl<'de> de::Visitor<'de> for InOrder {
    type Value = Entries;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Entries, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
