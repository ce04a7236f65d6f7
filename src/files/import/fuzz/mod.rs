mod text;
mod values;
mod workbooks;

use std::{ops::ControlFlow, sync::Arc};

use anyhow::Result;
use serde_json::{Value, json};

use super::{
    Options, Progress,
    check::check,
    mapping::Field,
    reader::{Reader, Reading},
};
use crate::{
    domain::Rules,
    proto::{NewItem, Queue, Schema, schema::Kind},
};

/// The items that a file would load. No row of a file that passes the check may go missing.
fn items(file: &[u8], queue: &Queue, options: &Options) -> Result<Vec<NewItem>> {
    let mut reader = Reader::open("upload", file, queue, options)?;
    let progress: Progress = Arc::new(|_, done, total| assert!(done <= total));
    let findings = check(&mut reader, &Rules::check(queue).unwrap(), false, &progress)?;
    let mut items = Vec::new();
    let second_pass = reader.read(|reading, converter| {
        if let Reading::Item(entry) = reading {
            if converter.column_for(Field::Input).is_none() {
                let input = serde_json::from_str::<&serde_json::value::RawValue>(&entry.item.input);
                assert!(input.is_ok(), "{}", entry.item.input);
            }
            items.push(entry.item);
        }
        ControlFlow::Continue(())
    });
    second_pass.unwrap();
    assert_eq!(items.len() as u64, findings.items);
    let rows = reader.rows + reader.table.titles.len() as u64;
    assert_eq!(findings.items + findings.skipped.count, rows);
    Ok(items)
}

fn inputs(items: &[NewItem]) -> Vec<Value> {
    items.iter().map(|item| serde_json::from_str(&item.input).unwrap()).collect()
}

fn plain_queue() -> Queue {
    Queue { name: "Q".to_owned(), ..Queue::default() }
}

fn typed_queue() -> Queue {
    let schema = json!({"properties": {
        "sum": {"type": "number"}, "count": {"type": "integer"}, "paid": {"type": "boolean"},
        "day": {"type": "string", "format": "date"}, "lines": {"type": "array"},
        "at": {"type": "string", "format": "date-time"},
    }});
    let kind = Some(Kind::JsonSchema(schema.to_string()));
    Queue { input_schema: Some(Schema { kind }), ..plain_queue() }
}
