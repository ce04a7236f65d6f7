use proptest::{collection::vec, prelude::*, sample::select};

use super::template::Template;
use crate::{
    fuzz,
    proto::{Event, Failure, Item},
};

const WORDS: &[&str] =
    &["{", "}", "{{", "_", "{name}", "{input}", "{event}", "{failure}", "{batch}", "{retry_count}"];

fn event(text: &str, r#type: i32, kind: i32) -> Event {
    let failure = Failure { kind, code: text.to_owned(), message: text.to_owned() };
    let item = Item { name: text.to_owned(), input: text.to_owned(), ..Item::default() };
    Event { r#type, item: Some(item), failure: Some(failure), ..Event::default() }
}

#[test]
fn a_template_is_its_text_with_each_value_put_in_once() {
    let pieces = vec(select(&["{name}", "a", "é", " ", "{ ", " }", "{1}", "{}"][..]), 0..10);
    let values = vec(select(WORDS), 0..4).prop_map(|words| words.concat());
    fuzz::run("templates", 500, (pieces, values), |(pieces, name)| {
        let text = pieces.concat();
        let expanded = Template::parse("body", &text).unwrap().expand(&event(&name, 1, 1), 4096);
        assert_eq!(expanded, text.replace("{name}", &name));
    });
}

#[test]
fn any_template_is_refused_or_fits_its_room() {
    let texts = fuzz::mutated_text(vec(select(WORDS), 0..10).prop_map(|it| it.concat()), WORDS);
    let inputs = (texts, "[aé😀]{0,60}", -1..40, -1..10, 0..200_usize);
    fuzz::run("changed templates", 1000, inputs, |(text, value, r#type, kind, room)| {
        match Template::parse("body", &text) {
            Ok(template) => {
                let expanded = template.expand(&event(&value, r#type, kind), room);
                assert!(expanded.len() <= room + " [...]".len(), "{expanded}");
            }
            Err(error) => assert!(error.to_string().contains("is no placeholder"), "{error}"),
        }
    });
}
