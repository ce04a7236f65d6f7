//! One file for each page, or for a large part of one.

pub mod act;
pub mod correct;
pub mod download;
pub mod edit;
pub mod entry;
mod input;
pub mod item;
mod items;
mod notification;
mod overview;
mod preview;
mod question;
pub mod queue;
pub mod queues;
pub mod rules;
mod schedule;
pub mod sign_in;
mod timeline;
pub mod upload;
