//! Reads back what `truehz fleet survey --format json` wrote.

use std::collections::BTreeMap;

use serde::Deserialize;
use truehz_core::report::saved;
use truehz_core::report::saved::SavedError;

use super::Surveyed;
use crate::fleet::Node;

#[derive(Deserialize)]
struct SavedNode {
    id: String,
    cpus: Option<u64>,
    survey: Option<Surveyed>,
}

#[derive(Debug, thiserror::Error)]
pub enum SavedSurveyError {
    #[error("{0}. Make it with `truehz fleet survey --format json`")]
    Unreadable(#[from] SavedError),
    #[error("it holds no readings. Make it with `truehz fleet survey --format json`")]
    NoReadings,
}

/// The nodes of a saved survey, by their ids.
pub struct SavedSurvey(BTreeMap<String, SavedNode>);

impl SavedSurvey {
    pub fn parse(bytes: &[u8]) -> Result<Self, SavedSurveyError> {
        #[derive(Deserialize)]
        struct Document {
            nodes: Vec<SavedNode>,
        }
        let Document { nodes } = saved::parse(bytes)?;
        if nodes.iter().all(|node| node.survey.is_none()) {
            return Err(SavedSurveyError::NoReadings);
        }
        Ok(Self(nodes.into_iter().map(|node| (node.id.clone(), node)).collect()))
    }

    /// Gives each node its result, unless its number of CPUs has changed since the survey.
    pub fn give_to(mut self, nodes: &mut [Node]) {
        for node in nodes {
            node.survey =
                self.0.remove(&node.id).filter(|saved| saved.cpus == node.cpus).and_then(|saved| saved.survey);
        }
    }
}
