//! Bytes as text.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
};

use anyhow::{Result, ensure};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::rewound;
use crate::files::BUFFER_BYTES;

const SAMPLE_BYTES: usize = 64 << 10;
/// The detector is slow on all but ASCII, so it gets only this many samples that have more.
const TELLING_SAMPLES: usize = 4;

pub struct Text {
    file: File,
    encoding: &'static Encoding,
    /// The encoding, for people.
    pub description: String,
    /// How it begins.
    pub sample: String,
}

impl Text {
    pub fn open(content: impl Read, given: Option<&'static Encoding>) -> Result<Self> {
        // It has no name, so not even a crash leaves it behind.
        let mut file = tempfile::tempfile()?;
        io::copy(&mut BufReader::with_capacity(BUFFER_BYTES, content), &mut file)?;
        let encoding = given.map_or_else(|| detect(&file), Ok)?;
        let is_sure = given.is_some() || encoding.name().starts_with("UTF");
        // Other letters make it another file, which would be loaded beside the first.
        let hint = " (a guess; if letters are wrong, remove what was loaded with \
                    `item delete --batch`, then give --encoding)";
        let doubt = if is_sure { "" } else { hint };
        let description = format!("{}{doubt}", encoding.name());
        let mut text = Self { file, encoding, description, sample: String::new() };
        let mut sample = Vec::new();
        text.reader()?.take(SAMPLE_BYTES as u64).read_to_end(&mut sample)?;
        ensure!(
            !sample.contains(&0),
            "the file holds NUL bytes, so it is neither plain text nor an .xlsx workbook. \
             If it is UTF-16, give --encoding utf-16le"
        );
        text.sample = String::from_utf8_lossy(&sample).into_owned();
        Ok(text)
    }

    /// As UTF-8, from the start. A byte-order mark overrules the encoding.
    pub fn reader(&self) -> io::Result<impl BufRead> {
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(Some(self.encoding)).bom_override(true).strip_bom(true);
        let text = decoder.build_with_buffer(rewound(&self.file)?, vec![0; BUFFER_BYTES])?;
        Ok(BufReader::with_capacity(BUFFER_BYTES, text))
    }
}

fn detect(file: &File) -> io::Result<&'static Encoding> {
    let mut reader = BufReader::with_capacity(SAMPLE_BYTES, rewound(file)?);
    if let Some((encoding, _)) = Encoding::for_bom(reader.fill_buf()?) {
        return Ok(encoding);
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    let (mut telling, mut sound, mut broken) = (0, 0, 0);
    while telling < TELLING_SAMPLES {
        let bytes = reader.fill_buf()?;
        let length = bytes.len();
        telling += usize::from(detector.feed(bytes, length == 0));
        if !bytes.is_ascii() {
            for chunk in bytes.utf8_chunks() {
                sound += chunk.valid().chars().filter(|it| !it.is_ascii()).count();
                broken += usize::from(!chunk.invalid().is_empty());
            }
        }
        if length == 0 {
            break;
        }
        reader.consume(length);
    }
    // For one stray byte, the detector would garble every other letter. As UTF-8, its cell is refused.
    if sound >= broken {
        return Ok(UTF_8);
    }
    // Without a Western European domain as its hint, it reads "£5" in Windows-1252 as "Ł5".
    Ok(detector.guess(Some(b"fr"), Utf8Detection::Allow))
}
