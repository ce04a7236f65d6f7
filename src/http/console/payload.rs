//! Inputs and outputs. Their text is only ever cut into pieces, so no digit or order can change.

use std::{collections::HashSet, fmt, ops::Range};

use maud::{Markup, html};
use serde::{
    Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;

use super::form::Form;

/// An object with more is shown as text.
const MAX_MEMBERS: usize = 200;
/// Indenting can make a text many times longer.
const MAX_INDENTED_BYTES: usize = 64 << 10;
const MAX_INDENT: usize = 12;
/// A text with more of either scrolls, so that what follows it stays in reach.
const LONG_BYTES: usize = 2000;
const LONG_LINES: usize = 30;

/// One key of a JSON object.
pub struct Member<'a> {
    pub key: String,
    pub json: &'a str,
    /// Of `json` within the payload.
    pub place: Range<usize>,
}

impl Member<'_> {
    pub fn string(&self) -> Option<String> {
        serde_json::from_str(self.json).ok()
    }
}

struct InOrder;

impl<'a> Visitor<'a> for InOrder {
    type Value = Vec<(String, &'a RawValue)>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).take(MAX_MEMBERS).collect()
    }
}

/// `None` unless it is an object whose keys can label a table's rows or a form's fields.
pub fn members(payload: &str) -> Option<Vec<Member<'_>>> {
    let mut parser = serde_json::Deserializer::from_str(payload);
    let entries = parser.deserialize_map(InOrder).ok()?;
    parser.end().ok()?;
    let mut keys = HashSet::new();
    let are_labels = entries.iter().all(|(key, _)| {
        !key.trim().is_empty() && !key.contains(char::is_control) && keys.insert(key)
    });
    let members = || {
        entries.iter().map(|(key, value)| {
            let json = value.get();
            let start = json.as_ptr().addr() - payload.as_ptr().addr();
            Member { key: key.clone(), json, place: start..start + json.len() }
        })
    };
    (are_labels && !entries.is_empty()).then(|| members().collect())
}

/// The letters of a JSON text but the space between its tokens, and whether each follows a
/// string's opening quote.
fn letters(json: &str) -> impl Iterator<Item = (char, bool)> {
    let (mut in_string, mut escaped) = (false, false);
    json.chars().filter_map(move |letter| {
        let is_quoted = in_string;
        in_string ^= letter == '"' && !escaped;
        escaped = is_quoted && !escaped && letter == '\\';
        (is_quoted || !letter.is_ascii_whitespace()).then_some((letter, is_quoted))
    })
}

pub fn on_one_line(json: &RawValue) -> String {
    letters(json.get()).map(|(letter, _)| letter).collect()
}

pub fn parse(json: &str) -> serde_json::Result<&RawValue> {
    serde_json::from_str(json)
}

/// Changes only the space between the tokens, and leaves alone what is not JSON.
pub fn indented(json: &str) -> String {
    if json.len() > MAX_INDENTED_BYTES || parse(json).is_err() {
        return json.to_owned();
    }
    let (mut text, mut depth, mut previous) = (String::new(), 0_usize, ' ');
    for (letter, is_quoted) in letters(json) {
        if !is_quoted {
            let (opened, closes) = ("[{".contains(previous), "]}".contains(letter));
            depth = depth + usize::from(opened) - usize::from(closes);
            if opened != closes || previous == ',' {
                text.push('\n');
                text.push_str(&"  ".repeat(depth.min(MAX_INDENT)));
            } else if previous == ':' {
                text.push(' ');
            }
            previous = letter;
        }
        text.push(letter);
    }
    text
}

/// A whole input as it was edited in the field of that name.
pub fn edited(form: &mut Form, name: &str, stored: &str) -> String {
    let typed = form.typed_over(name, stored);
    let was_json = stored.trim_start().starts_with(['{', '[']) && parse(stored).is_ok();
    if let Some(error) = parse(&typed).err().filter(|_| was_json) {
        form.query(name, &format!("this is no longer JSON: {error}"));
    }
    typed
}

pub fn view(payload: &str) -> Markup {
    let Some(members) = members(payload) else {
        let readable = indented(payload);
        return html! { (block(&readable)) @if readable != payload { (exact(payload)) } };
    };
    html! {
        dl.facts.payload {
            @for member in &members {
                dt { (member.key) }
                dd {
                    @match member.string() {
                        Some(text) => (bounded(&text, html! { (text) })),
                        None => {
                            @let json = indented(member.json);
                            (bounded(&json, html! { code { (json) } }))
                        },
                    }
                }
            }
        }
        (exact(payload))
    }
}

pub fn exact(payload: &str) -> Markup {
    html! { details.exact { summary { "Exact text" } (block(payload)) } }
}

/// A browser drops the first line end.
fn block(text: &str) -> Markup {
    bounded(text, html! { pre { "\n" (text) } })
}

fn bounded(text: &str, shown: Markup) -> Markup {
    let is_long = text.len() > LONG_BYTES || text.lines().count() > LONG_LINES;
    html! { @if is_long { .long tabindex="0" { (shown) } } @else { (shown) } }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn indenting_changes_only_the_space_between_tokens() {
        let json = r#"{"b" :1.10,"a":[ ],"c\"":["x, {y}\\",{"d":1E400}]}"#;
        let expected = "{\n  \"b\": 1.10,\n  \"a\": [],\n  \"c\\\"\": [\n    \"x, {y}\\\\\",\n    \
                        {\n      \"d\": 1E400\n    }\n  ]\n}";
        assert_eq!(indented(json), expected);
        assert_eq!(indented("{not: json}"), "{not: json}");
    }

    #[test]
    fn only_an_object_with_few_and_distinct_keys_has_members() {
        let object = |keys| {
            format!("{{{}}}", Vec::from_iter((0..keys).map(|key| format!("\"{key}\":0"))).join(","))
        };
        assert_eq!(members(&object(MAX_MEMBERS)).unwrap().len(), MAX_MEMBERS);
        for other in
            [&object(MAX_MEMBERS + 1), "{}", "[1]", "1", r#"{"a":1,"a":2}"#, r#"{"a":1} x"#]
        {
            assert!(members(other).is_none(), "{other}");
        }
    }
}
