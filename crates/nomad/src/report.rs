//! The report on one machine: its assessment, beside what Nomad would make of it.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use truehz_core::SCHEMA;
use truehz_core::assessment::Assessment;
use truehz_core::host::Host;
use truehz_core::stored::report::parse_report;

use crate::detect::{self, Shimmed};
use crate::{Detection, Version, diagnosis};

/// What `truehz`, `compare` and `capture` print. Unknown is null, never 0.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Report {
    pub schema: u32,
    #[serde(flatten)]
    pub assessment: Assessment,
    pub nomad: Detection,
}

impl Report {
    /// Adds what this version of Nomad would detect by itself, and what it would get wrong even with the total set.
    pub fn new(mut assessment: Assessment, host: &Host, version: Version, shimmed: Option<Shimmed>) -> Self {
        let mut nomad = detect::predict(host, version);
        if !assessment.counts_cpus() {
            nomad.detected_mhz = None;
        }
        nomad.differences = diagnosis::differences(&assessment, &nomad);
        let all_cores_fit =
            |shimmed: Shimmed| shimmed.mhz_per_core.whole().saturating_mul(nomad.cpus as u64) <= shimmed.total.whole();
        if version >= Version::TOPOLOGY && !shimmed.is_some_and(all_cores_fit) {
            assessment.warnings.extend(detect::cores_jobs(&nomad, host, version, &assessment));
        }
        assessment.warnings.extend(detect::shares_limit(host, version, &assessment));
        Self { schema: SCHEMA, assessment, nomad }
    }

    /// The report that an assessment was read from, which has these bytes.
    pub fn of_saved(assessment: Assessment, bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Part {
            nomad: Detection,
        }
        Ok(Self { schema: SCHEMA, assessment, nomad: parse_report::<Part>(bytes)?.nomad })
    }
}
