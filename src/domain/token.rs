//! The opaque texts that callers hand back: lease tokens, cursors and page tokens.
//!
//! Each ends in a checksum. Without it, a cursor or a page token that was damaged on its way would
//! often name another place, and its reader would miss what lies between.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use xxhash_rust::xxh3::xxh3_64;

pub fn encode_token<const N: usize>(words: [i64; N]) -> String {
    wrap_token(words.map(i64::to_be_bytes).as_flattened())
}

pub fn decode_token<const N: usize>(token: &str) -> Option<[i64; N]> {
    let content = unwrap_token(token).filter(|content| content.len() == N * 8)?;
    let words: [[u8; 8]; N] = content.as_chunks().0.try_into().ok()?;
    Some(words.map(i64::from_be_bytes))
}

pub fn wrap_token(content: &[u8]) -> String {
    URL_SAFE_NO_PAD.encode([content, &checksum(content)].concat())
}

pub fn unwrap_token(token: &str) -> Option<Vec<u8>> {
    let mut bytes = URL_SAFE_NO_PAD.decode(token).ok()?;
    let (content, _) = bytes.split_last_chunk().filter(|(it, sum)| checksum(it) == **sum)?;
    bytes.truncate(content.len());
    Some(bytes)
}

fn checksum(content: &[u8]) -> [u8; 4] {
    (xxh3_64(content) as u32).to_be_bytes()
}
