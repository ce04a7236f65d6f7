//! A whole store as one file, the same for both kinds. docs/backup.md has its layout.

mod contents;
mod draft;
mod frames;
#[cfg(test)]
mod fuzz;
mod load;
mod save;

pub use self::{
    draft::Draft,
    frames::verify,
    load::{Source, load},
    save::save,
};

/// What a backup holds.
pub struct Summary {
    /// The moment that it shows, in microseconds by the store's clock.
    pub time: i64,
    pub rows: u64,
}
