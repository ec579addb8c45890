//! A survey: what each node's task gave, and the file that `truehz fleet survey --format json` writes.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use truehz_core::rating::{Confidence, Totals};
use truehz_core::sheet::Reading;
use truehz_core::stored::report::{self, Saved};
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
    pub(crate) fn failed(reason: impl Into<String>) -> Self {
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

#[derive(Deserialize)]
struct SavedNode {
    id: String,
    cpus: Option<u64>,
    survey: Option<Surveyed>,
}

pub(crate) const HOW_TO_MAKE: &str = "Make it with `truehz fleet survey --format json`";

/// The nodes of a saved survey, by their ids.
pub struct SavedSurvey(BTreeMap<String, SavedNode>);

impl SavedSurvey {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Document {
            nodes: Vec<SavedNode>,
        }
        let Document { mut nodes } = report::parse(bytes).map_err(|error| anyhow!("{error}. {HOW_TO_MAKE}"))?;
        ensure!(nodes.iter().any(|node| node.survey.is_some()), "it holds no readings. {HOW_TO_MAKE}");
        for survey in nodes.iter_mut().filter_map(|node| node.survey.as_mut()) {
            // Before 0.4, a survey told of a quota but not of its size. A total cannot be worked out from such a reading.
            if survey.quota_cpus.is_none() && survey.warnings.iter().any(|code| code == "cpu-quota") {
                survey.confident = Totals::default();
            }
        }
        Ok(Self(nodes.into_iter().map(|node| (node.id.clone(), node)).collect()))
    }

    /// A node's result, unless its number of CPUs has changed since the survey.
    pub fn take(&mut self, id: &str, cpus: Option<u64>) -> Option<Surveyed> {
        self.0.remove(id).filter(|saved| saved.cpus == cpus)?.survey
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_survey_opens() {
        let mut survey = SavedSurvey::parse(include_bytes!("../../../../tests/fixtures/stored/survey-1.json")).unwrap();
        assert_eq!(survey.take("id-a", Some(2)).unwrap().confident.measured_mhz, Mhz::new(2400.0));
        assert!(survey.take("id-b", Some(2)).unwrap().error.is_some());
        assert!(survey.take("id-c", Some(4)).is_none());
    }
}
