//! What was typed into a form or a URL, and what is wrong with it.

use std::error::Error;

use axum::{
    extract::{FromRequest, Request},
    http::StatusCode,
};
use clap::error::ContextKind;
use tonic::Status;
use tonic_types::StatusExt;
use xxhash_rust::xxh3::xxh3_64;

use super::trouble::Trouble;
use crate::{client::reason, domain::field::quote};

/// Far more than any page sends. Each is found by a search of them all.
const MAX_VALUES: usize = 1000;

#[derive(Clone, Default)]
pub struct Form {
    pub values: Vec<(String, String)>,
    /// By field. One with no name is about the whole form.
    faults: Vec<(String, String)>,
    status: StatusCode,
}

impl<S: Send + Sync> FromRequest<S> for Form {
    type Rejection = Trouble;

    async fn from_request(request: Request, state: &S) -> Result<Self, Trouble> {
        let given = axum::Form::<Vec<(String, String)>>::from_request(request, state).await;
        let given = given.map_err(|refusal| {
            Trouble::of_body(&refusal)
                .unwrap_or(Trouble::new(refusal.status(), refusal.body_text()))
        })?;
        let mut form = Self::default();
        given.0.into_iter().try_for_each(|(name, value)| form.receive(name, &value))?;
        Ok(form)
    }
}

impl Form {
    /// For editing what is stored. It remembers each value, so that [`Self::is_edited`] can tell.
    pub fn showing(stored: &[(String, String)]) -> Self {
        let mut form = Self::default();
        for (name, value) in stored {
            form.set(name, value);
            form.set(&memory_of(name), &digest(value));
        }
        form
    }

    pub fn receive(&mut self, name: String, value: &str) -> Result<(), Trouble> {
        if self.values.len() == MAX_VALUES {
            let message = format!("a form may have at most {MAX_VALUES} values");
            return Err(Trouble::new(StatusCode::PAYLOAD_TOO_LARGE, message));
        }
        // A browser sends every line end as CR LF.
        self.values.push((name, value.replace("\r\n", "\n")));
        Ok(())
    }

    /// Empty if it was not given.
    pub fn get(&self, name: &str) -> &str {
        self.all(name).next().unwrap_or_default()
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.values.iter().filter(move |(own, _)| own == name).map(|(_, value)| value.as_str())
    }

    pub fn has(&self, name: &str) -> bool {
        !self.get(name).is_empty()
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.values.retain(|(own, _)| own != name);
        self.values.push((name.to_owned(), value.to_owned()));
    }

    /// `None` if it is blank, or refused.
    pub fn read<T>(&mut self, name: &str, parse: impl Fn(&str) -> Result<T, String>) -> Option<T> {
        let text = Some(self.get(name).trim()).filter(|text| !text.is_empty())?;
        parse(text).map_err(|problem| self.refuse(name, problem)).ok()
    }

    /// Reads the fields as the command line reads its flags of the same names.
    pub fn read_as<T: clap::FromArgMatches>(&mut self, flags: clap::Command) -> Option<T> {
        let given = self.values.iter().filter(|(_, value)| !value.is_empty());
        let words = Vec::from_iter(given.filter_map(|(name, value)| {
            let flag = flags.get_arguments().find(|flag| flag.get_long() == Some(name))?;
            let is_switch = !flag.get_action().takes_values();
            Some(if is_switch { format!("--{name}") } else { format!("--{name}={value}") })
        }));
        let matches = flags.no_binary_name(true).try_get_matches_from(words);
        let refuse = |error: clap::Error| {
            let part = |kind| error.get(kind).map(ToString::to_string);
            let flag = part(ContextKind::InvalidArg).unwrap_or_default();
            let name = flag.trim_start_matches('-').split(' ').next().unwrap_or_default();
            let choices = part(ContextKind::ValidValue).map(|all| format!("choose one of {all}"));
            let problem = error.source().map(ToString::to_string).or(choices);
            self.refuse(name, problem.unwrap_or_else(|| "give this only once".to_owned()));
        };
        matches.and_then(|matches| T::from_arg_matches(&matches)).map_err(refuse).ok()
    }

    /// Whether this person changed it. Fields that they left alone must not undo others' changes,
    /// and one that both changed is refused, once.
    pub fn is_edited(&mut self, name: &str, stored: &str) -> bool {
        let (typed, now) = (digest(self.get(name)), digest(stored));
        let shown = self.get(&memory_of(name));
        let is_edited = typed != shown && typed != now;
        if is_edited && now != shown {
            let problem = format!(
                "someone changed this meanwhile, to {}; save again to replace that",
                quote(stored)
            );
            self.refuse(name, problem);
            self.set(&memory_of(name), &now);
        }
        is_edited
    }

    /// What was typed in place of a stored text, with that text's line ends, which browsers lose.
    pub fn typed_over(&self, name: &str, stored: &str) -> String {
        let ends = stored.match_indices(['\r', '\n']).filter_map(|(place, end)| match end {
            "\r" if stored[place..].starts_with("\r\n") => None,
            "\n" if stored[..place].ends_with('\r') => Some("\r\n"),
            end => Some(end),
        });
        let (ends, typed) = (Vec::from_iter(ends), self.get(name));
        if typed == stored {
            return stored.to_owned();
        } else if typed.matches('\n').count() != ends.len() {
            return typed.replace('\n', ends.first().unwrap_or(&"\n"));
        }
        let lines = typed.split('\n').zip(ends.into_iter().chain([""]));
        lines.flat_map(|(line, end)| [line, end]).collect()
    }

    /// A text that was left alone keeps any spaces around it.
    pub fn trim_into(&self, name: &str, stored: &mut String) {
        if self.get(name) != stored {
            self.get(name).trim().clone_into(stored);
        }
    }

    /// A field that has one entry on each line.
    pub fn lines(&self, name: &str) -> Vec<String> {
        let lines = self.get(name).lines().map(str::trim);
        lines.filter(|line| !line.is_empty()).map(str::to_owned).collect()
    }

    /// Refuses a value that may be a costly slip, but only the first time that it is sent.
    pub fn query(&mut self, name: &str, doubt: &str) {
        let (queried, typed) = (queried_of(name), digest(self.get(name)));
        if self.get(&queried) != typed {
            self.set(&queried, &typed);
            self.refuse(name, format!("{doubt}; save again if you mean that"));
        }
    }

    /// The names of those of the stored fields that this person changed.
    pub fn edits(&mut self, stored: &[(String, String)]) -> Vec<String> {
        let edited = stored.iter().filter(|(name, value)| self.is_edited(name, value));
        edited.map(|(name, _)| name.clone()).collect()
    }

    /// Brings the fields that were left alone up to date with what is stored.
    pub fn catch_up(&mut self, stored: &[(String, String)]) {
        for (name, value) in stored {
            let (typed, shown) = (digest(self.get(name)), self.get(&memory_of(name)));
            if shown.is_empty() || typed == shown || typed == digest(value) {
                self.set(name, value);
                self.set(&memory_of(name), &digest(value));
            }
        }
    }

    pub fn with_values(self, values: Vec<(String, String)>) -> Self {
        Self { values, ..self }
    }

    pub fn refuse(&mut self, name: &str, problem: impl Into<String>) {
        self.faults.push((name.to_owned(), problem.into()));
        self.status = StatusCode::BAD_REQUEST;
    }

    /// Puts a service's refusal beside the field that `field_for` finds for the path at fault.
    pub fn refuse_as<'a>(&mut self, status: Status, field_for: impl Fn(&str) -> Option<&'a str>) {
        let violation =
            status.get_details_bad_request().and_then(|mut it| it.field_violations.pop());
        let (path, problem) = match (violation, reason(&status).as_deref()) {
            (Some(violation), _) => (violation.field, violation.description),
            (None, Some("QUEUE_EXISTS")) => ("queue.name".to_owned(), status.message().to_owned()),
            (None, Some("DUPLICATE_REFERENCE")) => {
                let (path, problem) = status.message().split_once(": ").unwrap_or_default();
                (path.to_owned(), problem.to_owned())
            }
            (None, _) => (String::new(), String::new()),
        };
        match field_for(&path) {
            Some(name) => self.refuse(name, problem),
            None => self.refuse("", status.message()),
        }
        self.status = Trouble::from(status).status;
    }

    pub fn fault(&self, name: &str) -> Option<&str> {
        self.faults().find(|(own, _)| *own == name).map(|(_, problem)| problem)
    }

    pub fn faults(&self) -> impl Iterator<Item = (&str, &str)> {
        self.faults.iter().map(|(name, problem)| (name.as_str(), problem.as_str()))
    }

    pub fn is_sound(&self) -> bool {
        self.faults.is_empty()
    }

    pub fn status(&self) -> StatusCode {
        self.status
    }
}

/// The name of the hidden field that tells what this one held at first.
pub fn memory_of(name: &str) -> String {
    format!("was.{name}")
}

/// The name of the hidden field that tells which value of this one has been queried.
pub fn queried_of(name: &str) -> String {
    format!("queried.{name}")
}

/// The same for a text and for what a browser sends back if it is left alone.
pub fn digest(text: &str) -> String {
    let text = text.replace("\r\n", "\n").replace('\r', "\n").replace('\0', "\u{fffd}");
    format!("{:x}", xxh3_64(text.as_bytes()))
}
