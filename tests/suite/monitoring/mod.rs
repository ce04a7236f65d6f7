//! What operators see: metrics, probes, logs and traces.

mod collector;
pub mod logs;
pub mod metrics;
pub mod probes;
pub mod traces;
