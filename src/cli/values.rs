//! Values as people type them on a command line.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use anyhow::Context;
use encoding_rs::{Encoding, UTF_8};
use prost_types::Timestamp;

pub use crate::ui::values::{priority, span, time_zone};
use crate::{files::Zone, ui::values};

pub fn future_time(text: &str) -> Result<Timestamp, String> {
    values::future_time(text, Zone::default())
}

pub fn deadline(text: &str) -> Result<Timestamp, String> {
    values::deadline(text, Zone::default())
}

/// The text of a file, or of standard input for "-". A byte-order mark tells its encoding.
pub fn file_text(path: &Path) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    let read = match path.to_str() {
        Some("-") => io::stdin().read_to_end(&mut bytes),
        _ => File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)),
    };
    read.with_context(|| format!("cannot read {}", file_name(path)))?;
    let (encoding, mark) = Encoding::for_bom(&bytes).unwrap_or((UTF_8, 0));
    let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..]);
    // UTF-16 with no mark, and UTF-32, would pass as text with a NUL after each letter.
    let text = text.filter(|text| !text.contains('\0')).map(String::from);
    text.with_context(|| {
        format!("{} is not valid {} text; save it as UTF-8", file_name(path), encoding.name())
    })
}

pub fn file_name(path: &Path) -> String {
    if path == "-" { "standard input".to_owned() } else { path.display().to_string() }
}
