//! What calamine does not tell about a workbook, from the XML parts themselves.

use std::{
    io::{self, BufReader, Cursor, Read},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use foldhash::HashSet;
use quick_xml::{
    Reader,
    events::{BytesStart, Event},
};
use zip::ZipArchive;

pub const UNREADABLE: &str = "this is not a whole .xlsx workbook; save it again as .xlsx or CSV";
/// Unpacked. A workbook's texts are held in memory.
const MAX_BYTES: u64 = 100 << 20;

pub type Packed = Cursor<Arc<[u8]>>;

pub struct Extras {
    pub hidden_rows: HashSet<u64>,
    /// A program wrote it, and left its formulas for a spreadsheet to work out.
    pub uncalculated: bool,
}

/// Unpacks each part once. calamine would trust its stated size, and stop short of its checksum.
pub fn unpack(content: impl Read) -> Result<(Packed, ZipArchive<Packed>)> {
    let too_large =
        || format!("a workbook may be {} MiB unpacked; save it as CSV", MAX_BYTES >> 20);
    let mut bytes = Vec::new();
    let packed_size = content.take(MAX_BYTES).read_to_end(&mut bytes)? as u64;
    ensure!(packed_size < MAX_BYTES, too_large());
    let packed = Cursor::new(bytes.into());
    let mut archive = ZipArchive::new(Packed::clone(&packed)).context(UNREADABLE)?;
    let mut room = MAX_BYTES;
    for index in 0..archive.len() {
        let part = archive.by_index(index).context(UNREADABLE)?;
        ensure!(part.size() <= room, too_large());
        let size = io::copy(&mut part.take(room + 1), &mut io::sink()).context(UNREADABLE)?;
        room = room.checked_sub(size).with_context(too_large)?;
    }
    Ok((packed, archive))
}

/// `sheet` counts from 0, in the workbook's order.
pub fn extras(archive: &mut ZipArchive<Packed>, sheet: usize) -> Result<Extras> {
    let (mut links, mut uncalculated) = (Vec::new(), false);
    visit(archive, "xl/workbook.xml", |name, element| match name {
        "sheet" => links.push(attribute(element, "id")),
        "calcPr" => uncalculated = is_set(element, "fullCalcOnLoad"),
        _ => {}
    })?;

    let mut target = None;
    visit(archive, "xl/_rels/workbook.xml.rels", |name, element| {
        if name == "Relationship" && links.get(sheet) == Some(&attribute(element, "Id")) {
            target = attribute(element, "Target");
        }
    })?;
    let target = target.context("the workbook does not say where its sheet is")?;
    let part = format!("xl/{}", target.trim_start_matches('/').trim_start_matches("xl/"));

    let (mut hidden_rows, mut number) = (HashSet::default(), 0);
    visit(archive, &part, |name, element| {
        if name == "row" {
            number = attribute(element, "r").and_then(|it| it.parse().ok()).unwrap_or(number + 1);
            hidden_rows.extend(is_set(element, "hidden").then_some(number));
        }
    })?;
    Ok(Extras { hidden_rows, uncalculated })
}

fn visit(
    archive: &mut ZipArchive<Packed>,
    part: &str,
    mut visitor: impl FnMut(&str, &BytesStart),
) -> Result<()> {
    let mut reader = Reader::from_reader(BufReader::new(archive.by_name(part)?));
    let mut buffer = Vec::new();
    loop {
        match reader.read_event_into(&mut buffer)? {
            Event::Start(it) | Event::Empty(it) => visitor(it.local_name().as_ref(), &it),
            Event::Eof => return Ok(()),
            _ => {}
        }
        buffer.clear();
    }
}

fn attribute(element: &BytesStart, name: &str) -> Option<String> {
    let found = element.attributes().flatten().find(|it| it.key.local_name().as_ref() == name);
    found.map(|it| it.value.into_owned())
}

fn is_set(element: &BytesStart, name: &str) -> bool {
    matches!(attribute(element, name).as_deref(), Some("1" | "true"))
}
