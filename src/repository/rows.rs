//! Sets of rows as a statement's parameters.

use std::borrow::Cow;

use sea_orm::Value;
use uuid::Uuid;

use super::index_keys::rank_bytes;
use crate::domain::{ItemKey, Rank, Text, Time};

/// One column of one row. Unlike a [`Value`] it borrows, so comparing rows allocates nothing.
#[derive(Clone, PartialEq)]
pub enum Cell<'a> {
    Int(Option<i64>),
    Flag(bool),
    Id(Option<Uuid>),
    Label(Option<&'a str>),
    Bytes(Option<Cow<'a, [u8]>>),
    /// Stored as the bytes that sort as it does.
    Rank(Option<Rank>),
    /// A text that was never fetched, and so has not changed.
    Unread,
}

impl<'a> Cell<'a> {
    pub fn int(number: impl Into<i64>) -> Self {
        Self::Int(Some(number.into()))
    }

    pub fn time(time: Option<Time>) -> Self {
        Self::Int(time.map(|time| time.0))
    }

    pub fn bytes(bytes: impl Into<Cow<'a, [u8]>>) -> Self {
        Self::Bytes(Some(bytes.into()))
    }

    pub fn text(text: &'a Text) -> Self {
        match text {
            Text::Empty => Self::Bytes(None),
            Text::Loaded(text) => Self::bytes(text.as_bytes()),
            Text::Stored(_) => Self::Unread,
        }
    }
}

impl From<Cell<'_>> for Value {
    fn from(cell: Cell) -> Self {
        match cell {
            Cell::Int(number) => Self::BigInt(number),
            Cell::Flag(truth) => truth.into(),
            Cell::Id(id) => Self::Uuid(id),
            Cell::Label(text) => Self::String(text.map(str::to_owned)),
            Cell::Bytes(bytes) => Self::Bytes(bytes.map(Cow::into_owned)),
            Cell::Rank(rank) => Self::Bytes(rank.map(|rank| rank_bytes(None, rank))),
            Cell::Unread => unreachable!("only a changed text is written"),
        }
    }
}

/// A column's name, and how to take it from a `T`.
pub type Column<T> = (&'static str, for<'a> fn(&'a T) -> Cell<'a>);

/// Columns of equal length, none of them empty. The first holds no NULL.
pub struct Rows(pub Vec<(&'static str, Vec<Value>)>);

impl Rows {
    pub fn of_keys(keys: &[ItemKey]) -> Self {
        Self::of("key", keys.iter().map(|key| key.0))
    }

    pub fn of(name: &'static str, values: impl IntoIterator<Item: Into<Value>>) -> Self {
        Self(vec![(name, values.into_iter().map(Into::into).collect())])
    }
}
