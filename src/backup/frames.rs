//! The file's framing. Each frame is checked before it is used, and each checksum covers the one
//! before, so a frame that is changed, lost, moved or from another file is noticed.

use std::io::{self, ErrorKind, Read, Write};

use anyhow::{Context, Result, anyhow, ensure};
use flate2::{Compression, read::DeflateDecoder, write::DeflateEncoder};
use prost::Message;
use xxhash_rust::xxh3::xxh3_64_with_seed;

const SIGNATURE: &[u8] = b"workqueue backup\n";
const FORMAT: u32 = 1;
/// Far above the largest row, packed or not.
const MAX_FRAME_BYTES: u64 = 512 << 20;

pub struct Writer<W> {
    output: W,
    checksum: u64,
}

impl<W: Write> Writer<W> {
    pub fn begin(mut output: W) -> Result<Self> {
        output.write_all(&[SIGNATURE, &FORMAT.to_le_bytes()].concat())?;
        Ok(Self { output, checksum: 0 })
    }

    pub fn write(&mut self, message: &impl Message) -> Result<()> {
        let plain = message.encode_to_vec();
        let mut packer = DeflateEncoder::new(Vec::new(), Compression::fast());
        packer.write_all(&plain)?;
        let body = packer.finish()?;
        ensure!(plain.len().max(body.len()) as u64 <= MAX_FRAME_BYTES, "a row is too large");
        Ok(self.write_frame(&body)?)
    }

    /// Only this makes the file whole.
    pub fn end(mut self) -> Result<()> {
        self.write_frame(&[])?;
        Ok(self.output.flush()?)
    }

    fn write_frame(&mut self, body: &[u8]) -> io::Result<()> {
        let length = body.len() as u32;
        self.checksum = xxh3_64_with_seed(body, self.checksum);
        self.output.write_all(&[length.to_le_bytes(), (!length).to_le_bytes()].concat())?;
        self.output.write_all(body)?;
        self.output.write_all(&self.checksum.to_le_bytes())
    }
}

pub struct Reader<R> {
    input: R,
    position: u64,
    checksum: u64,
}

impl<R: Read> Reader<R> {
    pub fn begin(mut input: R) -> Result<Self> {
        let mut start = Vec::new();
        let position = input.by_ref().take(SIGNATURE.len() as u64).read_to_end(&mut start)? as u64;
        ensure!(!start.is_empty(), "the file is empty");
        ensure!(SIGNATURE.starts_with(&start), "the file was not made by `workqueue backup`");
        let mut reader = Self { input, position, checksum: 0 };
        let format = u32::from_le_bytes(reader.array()?);
        ensure!(
            format == FORMAT,
            "the file is damaged, or needs a newer workqueue: \
             it has format {format}, and this one reads {FORMAT}"
        );
        Ok(reader)
    }

    /// `None` at the end of a whole file.
    pub fn read<M: Message + Default>(&mut self) -> Result<Option<M>> {
        let Some(body) = self.read_frame()? else { return Ok(None) };
        let mut plain = Vec::new();
        let unpacked = DeflateDecoder::new(&*body).take(MAX_FRAME_BYTES).read_to_end(&mut plain);
        let message = unpacked.ok().and_then(|_| M::decode(&*plain).ok());
        message.map(Some).with_context(|| self.damage())
    }

    fn read_frame(&mut self) -> Result<Option<Vec<u8>>> {
        // The complement keeps a damaged length from filling memory.
        let (length, complement) = (self.array()?, self.array()?);
        let length = u32::from_le_bytes(length);
        let is_sound = length == !u32::from_le_bytes(complement);
        ensure!(is_sound && u64::from(length) <= MAX_FRAME_BYTES, self.damage());

        let mut body = vec![0; length as usize];
        self.fill(&mut body)?;
        self.checksum = xxh3_64_with_seed(&body, self.checksum);
        ensure!(u64::from_le_bytes(self.array()?) == self.checksum, self.damage());
        if !body.is_empty() {
            return Ok(Some(body));
        }
        let surplus = self.input.by_ref().take(1).read_to_end(&mut body)?;
        ensure!(surplus == 0, "the file is damaged: it goes on after its end");
        Ok(None)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(&mut bytes).map(|()| bytes)
    }

    fn fill(&mut self, bytes: &mut [u8]) -> Result<()> {
        self.position += bytes.len() as u64;
        self.input.read_exact(bytes).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => anyhow!("the file is cut short"),
            _ => error.into(),
        })
    }

    fn damage(&self) -> String {
        format!("the file is damaged before byte {}", self.position)
    }
}

/// Checks every byte of a file, without unpacking it.
pub fn verify(input: impl Read) -> Result<()> {
    let mut reader = Reader::begin(input)?;
    while reader.read_frame()?.is_some() {}
    Ok(())
}
