//! An input's values, written with no copy in between.

use std::borrow::Cow;

use serde_json::Value;

pub struct Json<'a> {
    content: Cow<'a, str>,
    is_text: bool,
}

impl<'a> Json<'a> {
    pub fn text(text: impl Into<Cow<'a, str>>) -> Self {
        Self { content: text.into(), is_text: true }
    }

    /// What is JSON already.
    pub fn raw(json: impl Into<Cow<'a, str>>) -> Self {
        Self { content: json.into(), is_text: false }
    }

    /// `object` is still open, and `label` is the key with its colon.
    pub fn append_to(self, object: &mut String, label: &str) {
        if object != "{" {
            object.push(',');
        }
        object.push_str(label);
        let needs_escape = |byte| byte < b' ' || byte == b'"' || byte == b'\\';
        if !self.is_text {
            object.push_str(&self.content);
        } else if self.content.bytes().any(needs_escape) {
            object.push_str(&Value::from(self.content).to_string());
        } else {
            object.push('"');
            object.push_str(&self.content);
            object.push('"');
        }
    }
}
