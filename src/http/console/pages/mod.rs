//! One file for each page, or for a large part of one.

pub mod act;
pub mod correct;
pub mod download;
pub mod edit;
pub mod item;
mod items;
mod overview;
mod preview;
pub mod queue;
pub mod queues;
pub mod rules;
pub mod sign_in;
mod timeline;
pub mod upload;
