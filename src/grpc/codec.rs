//! Protobuf on the wire, with a bound on what a request may unpack to.

use std::marker::PhantomData;

use prost::{
    Name,
    bytes::Buf,
    encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field},
};
use prost_reflect::{Kind, MessageDescriptor};
use tonic::{
    Status,
    codec::{BufferSettings, DecodeBuf, Decoder},
};
use tonic_prost::{ProstCodec, ProstEncoder};

use crate::{
    domain::{Error, Result},
    proto::json::descriptor,
};

// Two bytes on the wire can unpack to hundreds. The largest call that is allowed, 10,000 items
// with every time and tag, stays well under both of these.
const MAX_MESSAGES: usize = 100_000;
const MAX_LIST_ENTRIES: usize = 500_000;

/// The generated code uses it in place of tonic's own.
pub struct Codec<T, U>(PhantomData<(T, U)>);

impl<T, U> Default for Codec<T, U> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<T: Name + 'static, U: Name + Default + 'static> tonic::codec::Codec for Codec<T, U> {
    type Encode = T;
    type Decode = U;
    type Encoder = ProstEncoder<T>;
    type Decoder = Self;

    fn encoder(&mut self) -> Self::Encoder {
        ProstCodec::<T, U>::raw_encoder(BufferSettings::default())
    }

    fn decoder(&mut self) -> Self {
        Self::default()
    }
}

impl<T, U: Name + Default> Decoder for Codec<T, U> {
    type Item = U;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<U>, Status> {
        let bytes = buffer.copy_to_bytes(buffer.remaining());
        // Replies come from the server that the user chose, and counting would slow an export.
        if bytes.len() > 2 * MAX_MESSAGES && !U::NAME.ends_with("Response") {
            Tally::default().count(&descriptor::<U>(), &bytes)?;
        }
        // Such as a string that is not UTF-8. prost names the field.
        U::decode(bytes)
            .map(Some)
            .map_err(|error| Error::invalid("message", error.to_string()).into())
    }
}

#[derive(Default)]
struct Tally {
    messages: usize,
    list_entries: usize,
}

impl Tally {
    /// Stops where the bytes make no sense, which decoding then reports. No message of the API
    /// holds itself, so this goes only a few levels deep.
    fn count(&mut self, message: &MessageDescriptor, mut bytes: &[u8]) -> Result<()> {
        while let Some((number, contents)) = next_field(&mut bytes) {
            let Some(field) = message.get_field(number) else { continue };
            self.list_entries += usize::from(field.is_list());
            if let Kind::Message(inner) = field.kind() {
                self.messages += 1;
                self.count(&inner, contents)?;
            }
            if self.messages > MAX_MESSAGES || self.list_entries > MAX_LIST_ENTRIES {
                return Err(Error::invalid(
                    field.name(),
                    "has more entries than any call may have",
                ));
            }
        }
        Ok(())
    }
}

/// Its number, and its contents if it has a length.
fn next_field<'a>(bytes: &mut &'a [u8]) -> Option<(u32, &'a [u8])> {
    let (number, wire_type) = (!bytes.is_empty()).then(|| decode_key(bytes))?.ok()?;
    if wire_type != WireType::LengthDelimited {
        return skip_field(wire_type, number, bytes, DecodeContext::default())
            .ok()
            .map(|()| (number, &[][..]));
    }
    let length = usize::try_from(decode_varint(bytes).ok()?).ok()?;
    Some((number, bytes.split_off(..length)?))
}
