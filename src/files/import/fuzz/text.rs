//! Delimited text and JSON Lines.

use csv::{QuoteStyle, Terminator, WriterBuilder};
use proptest::{collection::vec, prelude::*, sample::select};
use serde_json::{Value, json};

use super::{inputs, items, plain_queue, typed_queue};
use crate::{
    files::{BUFFER_BYTES, Layout, Treatment, import::Options},
    fuzz::{self, Bytes},
};

const SAMPLES: &[&str] = &[
    "Reference,Priority,Due date,sum,Tags\r\nA,High,2031-03-24,\"1,234.50\",\"a, b\"\r\nB,20,24/03/2031 17:00,(7),\r\n",
    "sep=;\nMarch;\n\ncount;paid;day;at;lines\n1;yes;24.03.2031;2031-03-24T17:00Z;[1]\n2.0;no;;;\nTotal;3;;;\n",
    "Name\tInput\tExpires in\tProcessing notes\tStatus\tPostpone\nx\t\"[1,\n\"\"b\"\"]\"\t2 days\tcall\t1\t1 Mar 2021\n",
    "Supplier,Amount\n,EUR\nCafé,10\nAcme,20\n\nPrinted in March,\n",
    "{\"reference\":7,\"sum\":1.50,\"tags\":[\"x\"],\"a\":{\"b\":[null]}}\n\n{\"expires\":\"2h\",\"day\":\"2031-03-24\",\"t\":\"\\u00e9\"}\n",
];
const WORDS: &[&str] = &[
    ",", ";", "|", "\"\"", "\r\n", "\n\n", "sep=", "Total", "#N/A", "1E+15", "{", "}", "[", ":",
    "null", "\\ud800", "years", "Input",
];

fn records() -> impl Strategy<Value = Vec<[String; 3]>> {
    let text = || "[aé5😀,;|\t\r\n\" \\\\\\x01]{0,6}";
    vec(("x[a,;\"]{0,3}", text(), text()).prop_map(<[String; 3]>::from), 1..5)
}

fn expected(records: &[[String; 3]]) -> Vec<Value> {
    records.iter().map(|[name, b, c]| json!({"name": name, "b": b, "c": c})).collect()
}

#[test]
fn a_table_comes_back_however_it_is_saved() {
    let ends = select(&[Terminator::CRLF, Terminator::Any(b'\n'), Terminator::Any(b'\r')][..]);
    let ways = (select(&b",;\t|"[..]), ends, any::<(bool, bool)>(), 0..60_usize);
    fuzz::run("tables", 100, (records(), ways), |(mut records, (delimiter, end, ways, shift))| {
        let (quote_all, as_utf16) = ways;
        // Now and then, the reader's buffer ends somewhere in the cells that follow.
        if shift < 20 {
            records[0][0] += &"a".repeat(BUFFER_BYTES - 20 - shift);
        }
        let mut builder = WriterBuilder::new();
        builder.quote_style(if quote_all { QuoteStyle::Always } else { QuoteStyle::Necessary });
        let mut writer = builder.delimiter(delimiter).terminator(end).from_writer(Vec::new());
        writer.write_record(["name", "b", "c"]).unwrap();
        records.iter().for_each(|record| writer.write_record(record).unwrap());
        let mut file = writer.into_inner().unwrap();
        if as_utf16 {
            let text = format!("\u{feff}{}", String::from_utf8(file).unwrap());
            file = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        }

        let layout = Layout {
            delimiter: Some(delimiter),
            header_row: Some(1),
            units_row: Some(Treatment::Keep),
            ..Layout::default()
        };
        let told = Options { layout, total_rows: Some(Treatment::Keep), ..Options::default() };
        assert_eq!(inputs(&items(&file, &plain_queue(), &told).unwrap()), expected(&records));
        match items(&file, &plain_queue(), &Options::default()) {
            Ok(items) => assert_eq!(inputs(&items), expected(&records)),
            Err(error) => assert!(error.to_string().contains(" --"), "{error}"),
        }
    });
}

#[test]
fn json_lines_come_back() {
    fuzz::run("JSON Lines", 200, records(), |records| {
        let objects = expected(&records);
        let file = String::from_iter(objects.iter().map(|object| format!("{object}\n")));
        let items = items(file.as_bytes(), &plain_queue(), &Options::default()).unwrap();
        assert_eq!(inputs(&items), objects);
    });
}

#[test]
fn any_text_file_is_loaded_whole_or_refused() {
    let files = (fuzz::mutated(select(SAMPLES), WORDS), any::<bool>());
    fuzz::run("changed text files", 600, files, |(Bytes(file), is_typed)| {
        let queue = if is_typed { typed_queue() } else { plain_queue() };
        if let Ok(items) = items(&file, &queue, &lenient()) {
            assert!(items.len() <= file.iter().filter(|byte| b"\r\n".contains(byte)).count() + 1);
        }
    });
}

/// Otherwise the changed files would be refused before they reach most of the code.
#[test]
fn the_samples_are_sound() {
    for sample in SAMPLES {
        items(sample.as_bytes(), &typed_queue(), &lenient()).unwrap();
    }
}

fn lenient() -> Options {
    let layout = Layout { units_row: Some(Treatment::Skip), ..Layout::default() };
    Options { layout, total_rows: Some(Treatment::Skip), ..Options::default() }
}

#[test]
fn a_row_of_millions_of_empty_cells_is_refused_before_it_is_read() {
    let file = format!("Reference,Sum\nA{}\n", ",".repeat(1 << 20));
    let error = items(file.as_bytes(), &plain_queue(), &Options::default()).unwrap_err();
    assert_eq!(error.to_string(), "row 2 has over 16384 columns");
}
