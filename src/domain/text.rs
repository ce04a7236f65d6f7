use std::sync::Arc;

/// A text that may be long. The rules never read one, so it is fetched only for a reply.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Text {
    #[default]
    Empty,
    Loaded(Arc<str>),
    /// Still in the store, with this many bytes.
    Stored(usize),
}

impl Text {
    pub const MAX_REMARK_BYTES: usize = 64 << 10;

    pub fn new(text: &str) -> Self {
        if text.is_empty() { Self::Empty } else { Self::Loaded(text.into()) }
    }

    /// Notes, progress and failure texts are cut, not refused, so that an outcome is recorded.
    pub fn remark(text: &str) -> Self {
        Self::new(&text[..text.floor_char_boundary(Self::MAX_REMARK_BYTES)])
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Empty => 0,
            Self::Loaded(text) => text.len(),
            Self::Stored(bytes) => *bytes,
        }
    }

    pub fn is_stored(&self) -> bool {
        matches!(self, Self::Stored(_))
    }

    /// # Panics
    /// If the text has not been fetched: an empty one in its place would be a wrong result.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Empty => "",
            Self::Loaded(text) => text,
            Self::Stored(_) => panic!("a text was read before it was fetched"),
        }
    }
}
