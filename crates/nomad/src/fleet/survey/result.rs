//! What one node's task gave.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use truehz_core::rating::{Confidence, Totals};
use truehz_core::sheet::Reading;
use truehz_core::stored::report::Saved;
use truehz_core::text;
use truehz_core::text::label;
use truehz_probe::units::Mhz;

/// What one node measured, or why it did not.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Surveyed {
    /// For all of the node's online CPUs, also where the task was given fewer.
    pub total_compute_mhz: Option<Mhz>,
    pub mhz_per_cpu: Option<Mhz>,
    pub confidence: Option<Confidence>,
    /// Its rating per CPU on each basis on which the confidence is high.
    #[serde(default, rename = "sure")]
    pub confident: Totals,
    /// How many CPUs each group of cores has, by the label that a sheet gives it.
    #[serde(default)]
    pub cpus_by_label: BTreeMap<String, usize>,
    /// The cgroup quota that the task had, in CPUs.
    pub quota_cpus: Option<f64>,
    /// The types of core that truehz found there.
    pub model: Option<String>,
    pub kind_key: Option<String>,
    pub former_kind_key: Option<String>,
    /// The codes of its warnings.
    #[serde(default)]
    pub warnings: Vec<String>,
    pub error: Option<String>,
    #[serde(skip)]
    pub(crate) reading: Option<Result<Reading, String>>,
}

impl Surveyed {
    pub(super) fn failed(reason: impl Into<String>) -> Self {
        Self { error: Some(text::printable(&reason.into())), ..Self::default() }
    }

    pub fn from_output(stdout: &[u8]) -> Self {
        let assessment = match Saved::parse(stdout) {
            Ok(saved) => saved.assessment,
            Err(error) => return Self::failed(format!("its output cannot be used: {error}")),
        };
        let mean = assessment.mhz_per_cpu();
        let reading = Reading::of(&assessment).map_err(|why| why.to_string());
        let confident = Totals::by(|basis| reading.as_ref().ok()?.mean_on(basis));
        let mut cpus_by_label: BTreeMap<String, usize> = BTreeMap::new();
        for group in reading.iter().flat_map(|reading| &reading.groups) {
            let count = cpus_by_label.entry(text::printable(&group.label)).or_default();
            *count = count.saturating_add(group.cpus);
        }
        Self {
            cpus_by_label,
            quota_cpus: assessment.machine.quota_cpus,
            total_compute_mhz: mean.and_then(|mean| mean.times(assessment.machine.online_cpus as f64)),
            mhz_per_cpu: mean,
            confidence: Some(assessment.confidence),
            confident,
            model: text::name(
                &assessment.groups.iter().map(|group| group.name.as_str()).collect::<Vec<_>>().join(" + "),
            ),
            kind_key: assessment.machine.kind.as_deref().and_then(text::name),
            former_kind_key: assessment.machine.former_kind.as_deref().and_then(text::name),
            warnings: assessment.warnings.iter().map(|warning| label(&warning.code)).collect(),
            error: None,
            reading: Some(reading),
        }
    }
}
