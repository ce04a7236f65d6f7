//! Inputs and outputs. Their text is only ever cut into pieces, so no digit or order can change.

use std::{collections::HashSet, fmt, ops::Range};

use maud::{Markup, html};
use serde::{
    Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;

/// An object with more is shown as text.
const MAX_MEMBERS: usize = 200;
/// Indenting can make a text many times longer.
const MAX_INDENTED_BYTES: usize = 64 << 10;
const MAX_INDENT: usize = 12;

/// One key of a JSON object.
pub struct Member<'a> {
    pub key: String,
    pub json: &'a str,
    /// Of `json` within the payload.
    pub place: Range<usize>,
}

impl Member<'_> {
    /// If it is a string that a one-line field can hold.
    pub fn line(&self) -> Option<String> {
        self.string().filter(|text| !text.contains(char::is_control))
    }

    fn string(&self) -> Option<String> {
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

/// Changes only the space between the tokens, and leaves alone what is not JSON.
pub fn indented(json: &str) -> String {
    if json.len() > MAX_INDENTED_BYTES || serde_json::from_str::<&RawValue>(json).is_err() {
        return json.to_owned();
    }
    let (mut text, mut depth) = (String::new(), 0_usize);
    let (mut in_string, mut escaped, mut previous) = (false, false, ' ');
    for letter in json.chars() {
        if in_string {
            (in_string, escaped) = (escaped || letter != '"', !escaped && letter == '\\');
            text.push(letter);
        } else if !letter.is_ascii_whitespace() {
            let (opened, closes) = ("[{".contains(previous), "]}".contains(letter));
            depth = depth + usize::from(opened) - usize::from(closes);
            if opened != closes || previous == ',' {
                text.push('\n');
                text.push_str(&"  ".repeat(depth.min(MAX_INDENT)));
            } else if previous == ':' {
                text.push(' ');
            }
            text.push(letter);
            (in_string, previous) = (letter == '"', letter);
        }
    }
    text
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
                        Some(text) => (text),
                        None => code { (indented(member.json)) },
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
    html! { pre { "\n" (text) } }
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
