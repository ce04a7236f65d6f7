//! XLSX files.

use std::io::{Cursor, Write};

use anyhow::Result;
use proptest::{prelude::*, sample::select};
use serde_json::json;
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use super::{inputs, items, plain_queue};
use crate::{
    files::{Layout, Treatment, import::Options},
    fuzz::{self, Bytes},
    proto::NewItem,
};

const SHEET: &str = "xl/worksheets/sheet1.xml";
const STRINGS: &str = "xl/sharedStrings.xml";
const PARTS: &[(&str, &str)] = &[
    (
        "_rels/.rels",
        r#"<Relationships><Relationship Id="r0" Target="xl/workbook.xml"
        Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/officeDocument"/></Relationships>"#,
    ),
    (
        "xl/workbook.xml",
        r#"<workbook xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships">
        <workbookPr date1904="0"/><sheets><sheet name="S" sheetId="1" r:id="r1"/></sheets>
        <calcPr fullCalcOnLoad="1"/></workbook>"#,
    ),
    (
        "xl/_rels/workbook.xml.rels",
        r#"<Relationships><Relationship Id="r1" Target="worksheets/sheet1.xml"
        Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/worksheet"/></Relationships>"#,
    ),
    (
        "xl/styles.xml",
        r#"<styleSheet><numFmts><numFmt numFmtId="164" formatCode="00\-000"/></numFmts><cellXfs>
        <xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="164"/><xf numFmtId="46"/></cellXfs></styleSheet>"#,
    ),
    (
        STRINGS,
        r#"<sst uniqueCount="3"><si><t>Reference</t></si><si><r><t>Due </t></r><r><t>date</t></r></si>
        <si><t>code_x0041_</t></si></sst>"#,
    ),
    (
        SHEET,
        r#"<worksheet><dimension ref="A1:C4"/><sheetData>
        <row r="1"><c r="A1" t="s"><v>0</v></c><c r="B1" t="s"><v>1</v></c><c r="C1" t="s"><v>2</v></c></row>
        <row r="2"><c r="A2"><v>7</v></c><c r="B2" s="1"><v>48000.5</v></c><c r="C2" s="2"><v>123</v></c></row>
        <row r="3" hidden="1"><c r="A3" t="inlineStr"><is><t>B</t></is></c><c r="C3" s="3"><v>1.5</v></c></row>
        <row><c t="b"><v>1</v></c><c/><c><f t="shared" si="0" ref="C4:C5">A2*2</f><v>14</v></c></row>
        </sheetData><mergeCells><mergeCell ref="D1:E1"/></mergeCells></worksheet>"#,
    ),
];
const WORDS: &[&str] = &[
    "<",
    ">",
    "/",
    "-",
    ";",
    "XFD",
    "&amp;",
    "&#0;",
    "_xD800_",
    "[h]",
    " t=\"e\"",
    " t=\"d\"",
    " s=\"1\"",
    "<c/>",
    "<v>1</v>",
    "<row>",
    "</row>",
    "<c r=\"A2\"><v>9</v></c>",
];

/// The sample, with other content for some parts.
fn book(others: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    for (name, sound) in PARTS {
        let other = others.iter().find(|(other, _)| other == name);
        archive.start_file(name, options).unwrap();
        archive.write_all(other.map_or(sound.as_bytes(), |(_, content)| content)).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn load(file: &[u8]) -> Result<Vec<NewItem>> {
    let layout = Layout { hidden_rows: Some(Treatment::Keep), ..Layout::default() };
    items(file, &plain_queue(), &Options { layout, ..Options::default() })
}

#[test]
fn the_sample_is_sound() {
    let codes = ["00-123", "36:00:00", "14"].map(|code| json!({"codeA": code}));
    assert_eq!(inputs(&load(&book(&[])).unwrap()), codes);
}

#[test]
fn any_xml_is_loaded_whole_or_refused() {
    let parts = prop_oneof![select(PARTS), select(&PARTS[PARTS.len() - 1..])];
    let changed = (parts, fuzz::mutation(WORDS))
        .prop_map(|((name, sound), mutation)| (name, Bytes(mutation.apply(sound))));
    fuzz::run("changed workbook parts", 500, changed, |(name, Bytes(content))| {
        if let Ok(items) = load(&book(&[(name, &content)])) {
            assert!(items.len() < 10);
        }
    });
}

#[test]
fn a_damaged_archive_gives_the_same_items_or_is_refused() {
    let file = book(&[]);
    let sound = load(&file).unwrap();
    fuzz::run("changed archives", 500, fuzz::mutation(&["PK", "ÿÿ"]), |mutation| {
        let damaged = mutation.apply(&file);
        // With another beginning, it is a text file.
        if let (Ok(items), true) = (load(&damaged), damaged.starts_with(&file[..4])) {
            assert_eq!(items, sound);
        }
    });
}

/// Why a workbook is refused that has these rows under a header, and this one shared text.
fn refusal(rows: &str, text: &str) -> String {
    let header = r#"<row><c t="inlineStr"><is><t>Due date</t></is></c></row>"#;
    let sheet = format!("<worksheet><sheetData>{header}{rows}</sheetData></worksheet>");
    let strings = format!("<sst><si><t>{text}</t></si></sst>");
    load(&book(&[(SHEET, sheet.as_bytes()), (STRINGS, strings.as_bytes())]))
        .unwrap_err()
        .to_string()
}

#[test]
fn a_part_that_fails_its_checksum_is_refused() {
    let mut file = book(&[]);
    let at = file.windows(4).position(|bytes| bytes == b"code").unwrap();
    file[at] = b'm';
    assert!(load(&file).unwrap_err().to_string().contains("not a whole .xlsx"));
}

#[test]
fn a_cell_that_is_saved_twice_or_out_of_order_is_not_dropped() {
    for place in ["A1", "A2"] {
        let rows = format!(r#"<row><c r="A2"><v>1</v></c><c r="{place}"><v>2</v></c></row>"#);
        assert!(refusal(&rows, "").contains("twice or out of order"));
    }
}

#[test]
fn a_shared_text_cannot_be_repeated_without_bound() {
    let (cell, text) = (r#"<c t="s"><v>0</v></c>"#, "x".repeat(1 << 20));
    let wide = format!("<row>{}</row>", cell.repeat(16_000));
    assert!(refusal(&wide, &text).contains("row 2 is longer than 8 MiB"));
}

#[test]
fn a_date_far_out_of_range_is_refused() {
    for days in ["-1e300", "1e300", "NaN", "2958466"] {
        let why = refusal(&format!(r#"<row><c s="1"><v>{days}</v></c></row>"#), "");
        assert!(
            why.contains("row 2, column \"Due date\": the cell's date is out of range"),
            "{why}"
        );
    }
}
