//! Reads back what `truehz fleet survey --format json` wrote.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};
use serde::Deserialize;
use truehz_core::rating::Totals;
use truehz_core::stored::report;

use super::Surveyed;
use crate::fleet::Node;

#[derive(Deserialize)]
struct SavedNode {
    id: String,
    cpus: Option<u64>,
    survey: Option<Surveyed>,
}

const HOW_TO_MAKE: &str = "Make it with `truehz fleet survey --format json`";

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

    /// Gives each node its result, unless its number of CPUs has changed since the survey.
    pub fn give_to(mut self, nodes: &mut [Node]) -> Result<()> {
        for node in nodes.iter_mut() {
            node.survey =
                self.0.remove(&node.id).filter(|saved| saved.cpus == node.cpus).and_then(|saved| saved.survey);
        }
        ensure!(
            nodes.iter().any(|node| node.survey.is_some()),
            "the survey has none of this cluster's nodes. It may be from another cluster or region. {HOW_TO_MAKE}"
        );
        Ok(())
    }
}
