//! What the command line and the console share: the API in the terms that people read and type.

pub mod actions;
pub mod filter;
pub mod format;
pub mod items;
pub mod queues;
pub mod reading;
pub mod rules;
pub mod values;
pub mod words;
