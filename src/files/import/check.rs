//! Finds what the server would refuse, before anything is sent.

use std::{collections::hash_map, ops::ControlFlow, time::SystemTime};

use anyhow::Result;
use foldhash::HashMap;
use prost_types::Timestamp;
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use super::{
    Progress, Stage,
    convert::{Converter, Entry},
    mapping::{Field, Target},
    problems::{Problem, Problems, RowList},
    reader::{Reader, Reading},
};
use crate::{
    domain::{Candidate, Error, Rules, field::quote},
    proto::NewItem,
};

const PREVIEW_ITEMS: usize = 10;
const ANY_ID: &str = "ffffffffffffffffffffffffffffffff";
const ROWS_A_REPORT: u64 = 4096;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Findings {
    pub items: u64,
    /// Titles, repeated headers, and the units, hidden rows and totals that were to be left out.
    pub skipped: RowList,
    /// Their expiry time has passed.
    pub expired: RowList,
    /// The first items.
    #[serde(skip)]
    pub preview: Vec<NewItem>,
}

pub fn check(
    reader: &mut Reader,
    rules: &Rules,
    refuse_repeats: bool,
    progress: &Progress,
) -> Result<Findings> {
    let (mut findings, mut problems) = (Findings::default(), Problems::default());
    reader.table.titles.iter().for_each(|row| findings.skipped.add(row.number));
    let mut first_rows = HashMap::default();
    let (now, total) = (Timestamp::from(SystemTime::now()), reader.rows);
    let mut place = 0;
    reader.read(|reading, converter| {
        if place % ROWS_A_REPORT == 0 {
            progress(Stage::Checking, place, total);
        }
        place += 1;
        match reading {
            Reading::Skipped(row) => findings.skipped.add(row),
            Reading::Refused(all) => all.into_iter().for_each(|it| problems.add(it)),
            Reading::Item(mut entry) => {
                // Any will do. With none, the check would spend time on making one.
                entry.item.id = ANY_ID.to_owned();
                let repeat = refuse_repeats.then(|| repeat(&entry, &mut first_rows, converter));
                if let Some(problem) = flaw(&entry, rules, converter).or(repeat.flatten()) {
                    problems.add(problem);
                }
                findings.count(*entry, now);
            }
        }
        ControlFlow::Continue(())
    })?;
    problems.into_result()?;
    Ok(findings)
}

impl Findings {
    fn count(&mut self, Entry { row, item }: Entry, now: Timestamp) {
        self.items += 1;
        if item.expire_time.is_some_and(|time| time.seconds < now.seconds) {
            self.expired.add(row);
        }
        if self.preview.len() < PREVIEW_ITEMS {
            self.preview.push(NewItem { id: String::new(), ..item });
        }
    }
}

fn flaw(entry: &Entry, rules: &Rules, converter: &Converter) -> Option<Problem> {
    Some(match Candidate::new(&entry.item).check(rules).err()? {
        Error::InvalidField { field, problem } | Error::SchemaViolation { field, problem } => {
            let own = field.split('[').next().and_then(Field::named);
            let column = own.and_then(|field| converter.column_for(field)).or_else(|| {
                converter.columns.iter().find(|column| match &column.target {
                    Target::Data { key, .. } => concerns(&problem, key),
                    _ => false,
                })
            });
            Problem::new(entry.row, column, format!("{field} {problem}"))
        }
        other => Problem::new(entry.row, None, other.to_string()),
    })
}

/// Whether a schema's refusal is about this key of the input.
pub fn concerns(problem: &str, key: &str) -> bool {
    let path = format!(" at /{}", key.replace('~', "~0").replace('/', "~1"));
    [format!("{path}:"), format!("{path}/"), format!("{key:?} is a required")]
        .iter()
        .any(|sign| problem.contains(sign))
}

/// `first_rows` is keyed by hashes, so that a million references take little memory.
fn repeat(
    entry: &Entry,
    first_rows: &mut HashMap<u64, u64>,
    converter: &Converter,
) -> Option<Problem> {
    let reference = Some(&entry.item.reference).filter(|it| !it.is_empty())?;
    match first_rows.entry(xxh3_64(reference.as_bytes())) {
        hash_map::Entry::Vacant(free) => {
            free.insert(entry.row);
            None
        }
        hash_map::Entry::Occupied(first) => {
            let why = format!(
                "{} is in row {} too, and the queue's references are unique; \
                 give --skip-duplicates to load only the first",
                quote(reference),
                first.get()
            );
            Some(Problem::new(entry.row, converter.column_for(Field::Reference), why))
        }
    }
}
