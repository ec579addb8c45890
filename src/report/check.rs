//! What `truehz check` prints as JSON.

use schemars::JsonSchema;
use serde::Serialize;

use super::Report;
use crate::health::{Finding, Health};
use crate::model::cpuset::CpuId;
use crate::model::{SCHEMA, text};

#[derive(Serialize, JsonSchema)]
pub(crate) struct CheckReport {
    pub schema: u32,
    pub verdict: Health,
    pub why: String,
    pub slow_cpus: Vec<CpuId>,
    /// On the last reading. Null if none could be taken.
    pub report: Option<Report>,
}

impl CheckReport {
    pub(crate) fn new(finding: Finding, report: Option<Report>) -> Self {
        let slow_cpus = finding.slow_cpus.iter().flat_map(|cpus| cpus.iter()).collect();
        Self { schema: SCHEMA, verdict: finding.health, why: text::printable(&finding.why), slow_cpus, report }
    }
}
