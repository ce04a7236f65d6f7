//! A durable work-queue service for business transactions, over gRPC.
//!
//! Each layer uses only those after it: `cli`, `server`, `http`, `ui`, `files`, `client`,
//! `monitor`, `notify`, `grpc`, `engine`, `backup`, `repository`, `domain`, `proto`, `pem`, `corked`.

mod backup;
pub mod cli;
mod client;
mod corked;
mod domain;
mod engine;
mod files;
#[cfg(test)]
mod fuzz;
mod grpc;
mod http;
mod monitor;
mod notify;
mod pem;
pub mod proto;
mod repository;
pub mod server;
mod ui;
