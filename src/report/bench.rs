//! What `truehz bench` prints.

use schemars::JsonSchema;
use serde::Serialize;
use truehz_core::bench::Bench;
use truehz_nomad::Report;

/// What `truehz bench` prints: a report whose clocks are the steady ones, and the run behind it.
#[derive(Debug, Serialize, JsonSchema)]
pub struct BenchReport {
    #[serde(flatten)]
    pub report: Report,
    pub bench: Bench,
}
