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
    /// The end of `why` that says what to do, if it has one.
    #[serde(skip)]
    pub remedy: String,
}

impl CheckReport {
    /// `remedy` is the finding's advice in words.
    pub fn new(finding: HealthFinding, remedy: Option<String>, report: Option<Report>) -> Self {
        let slow_cpus = finding.slow_cpus.iter().collect();
        let remedy = remedy.map(|remedy| format!(". {remedy}")).unwrap_or_default();
        let why = text::printable(&finding.why) + &remedy;
        Self { schema: SCHEMA, verdict: finding.health, why, slow_cpus, report, remedy }
    }
}
