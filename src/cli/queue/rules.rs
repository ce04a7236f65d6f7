//! A queue's rules as the flags of `create` and `update`.

use std::path::Path;

use clap::{
    Arg, ArgMatches, Command,
    builder::{BoolishValueParser, EnumValueParser, PossibleValuesParser, TypedValueParser},
};
use serde_json::{Value, json};

use crate::{
    cli::{explain, values},
    proto::UniqueReferences,
    ui::rules::{GivenRules, Kind, RULES, Rule},
};

fn parsing(kind: Kind, arg: Arg) -> Arg {
    let arg = arg.value_parser(move |text: &str| kind.parse(text));
    match kind {
        Kind::Text => arg.value_name("TEXT"),
        Kind::Count | Kind::Breaker => arg.value_name("COUNT"),
        Kind::Factor => arg.value_name("NUMBER"),
        Kind::Span => arg.value_name("DURATION"),
        Kind::Rate => arg.value_name("COUNT/DURATION"),
        Kind::Switch => arg
            .value_name("BOOL")
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true")
            .hide_possible_values(true)
            .value_parser(BoolishValueParser::new().map(Value::Bool)),
        Kind::Uniqueness => arg.value_name("WHEN").ignore_case(true).value_parser(
            EnumValueParser::<UniqueReferences>::new().map(|it| json!(it.as_str_name())),
        ),
        Kind::Schema => arg.value_name("FILE").value_parser(move |path: &str| {
            kind.parse(&values::file_text(Path::new(path)).map_err(|error| explain(&error))?)
        }),
    }
}

impl clap::Args for GivenRules {
    fn augment_args(command: Command) -> Command {
        let flag =
            |rule: &Rule| parsing(rule.kind, Arg::new(rule.flag).long(rule.flag).help(rule.help));
        command.next_help_heading("Rules").args(RULES.iter().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for GivenRules {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given =
            |rule: &'static Rule| Some((rule, matches.get_one::<Value>(rule.flag)?.clone()));
        Ok(Self(RULES.iter().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|given| self.0.extend(given.0))
    }
}

pub fn names() -> PossibleValuesParser {
    PossibleValuesParser::new(RULES.iter().map(|rule| rule.flag))
}
