//! What `truehz check` prints as JSON.

use schemars::JsonSchema;
use serde::Serialize;
use truehz_core::judge::{Health, HealthFinding};
use truehz_core::{SCHEMA, text};
use truehz_nomad::Report;
use truehz_probe::cpuset::CpuId;

#[derive(Serialize, JsonSchema)]
pub struct CheckReport {
    pub schema: u32,
    pub verdict: Health,
    pub why: String,
    pub slow_cpus: Vec<CpuId>,
    /// On the last reading. Null if none could be taken.
    pub report: Option<Report>,
}

impl CheckReport {
    pub fn new(finding: HealthFinding, report: Option<Report>) -> Self {
        let slow_cpus = finding.slow_cpus.iter().collect();
        Self { schema: SCHEMA, verdict: finding.health, why: text::printable(&finding.why), slow_cpus, report }
    }
}
