//! The guarantees by name, and the breaches of them that a run has found.

use std::{collections::BTreeMap, fmt};

/// As in docs/guarantees.md.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Guarantee {
    Durable,
    Serial,
    Atomic,
    OneLease,
    NeverEarly,
    Unique,
    WithinLimits,
    Chained,
    SafeRepeats,
    CompleteStreams,
    ExactCounts,
    Recovers,
    /// Not the service's promise but the checker's: the run was one that could have shown a fault.
    MeaningfulRun,
}

/// For each rule that was broken: how often, and the first example.
#[derive(Default)]
pub struct Findings(BTreeMap<(Guarantee, &'static str), (usize, String)>);

impl Findings {
    pub fn add(&mut self, guarantee: Guarantee, breach: &'static str, example: impl fmt::Debug) {
        self.0.entry((guarantee, breach)).or_insert_with(|| (0, format!("{example:?}"))).0 += 1;
    }

    pub fn guarantees(&self) -> impl Iterator<Item = Guarantee> {
        self.0.keys().map(|(guarantee, _)| *guarantee)
    }

    pub fn count(&self) -> usize {
        self.0.values().map(|(count, _)| count).sum()
    }

    #[track_caller]
    pub fn assert_none(&self) {
        assert!(self.0.is_empty(), "guarantees were broken:\n{self}");
    }

    #[track_caller]
    pub fn assert_has(&self, guarantee: Guarantee, breach: &'static str) {
        let is_found = self.0.contains_key(&(guarantee, breach));
        assert!(is_found, "the checker missed {guarantee:?}: {breach}. It found:\n{self}");
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|((guarantee, breach), (count, example))| {
            writeln!(formatter, "{guarantee:?}: {breach} ({count} times), first {example:.900}")
        })
    }
}
