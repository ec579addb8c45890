//! What follows from a survey: whether it may change a sheet, and whether it counts as failed.

use anyhow::{Result, anyhow};
use truehz_core::sheet::Store;
use truehz_core::sheet::rebuild::{Edited, Rebuild};

use super::Ending;
use crate::api::ApiError;
use crate::fleet::Node;

fn has_answered(node: &Node) -> bool {
    node.survey.as_ref().is_some_and(|survey| survey.error.is_none())
}

fn save(nodes: &[Node], store: &dyn Store, mut rebuild: Rebuild) -> Result<Edited> {
    for node in nodes {
        if let Some(reading) = node.survey.as_ref().and_then(|survey| survey.reading.clone()) {
            rebuild.add(node.name.clone(), reading);
        }
    }
    rebuild.save(store)
}

pub struct Conclusion {
    /// The sheet, if it was saved.
    pub saved: Option<Edited>,
    pub failure: Option<anyhow::Error>,
}

/// Saves the readings to a sheet if one is given, unless the survey was cut short.
pub fn conclude(nodes: &[Node], ending: &Ending, sheet: Option<(&dyn Store, Rebuild)>) -> Conclusion {
    let failed = |error| Conclusion { saved: None, failure: Some(error) };
    if let Some(error) = ending.is_interrupted.then_some(ApiError::Cancelled).or(ending.failure.clone()) {
        return failed(error.into());
    }
    if !nodes.iter().any(has_answered) {
        return failed(anyhow!("no node could be measured"));
    }
    match sheet.map(|(store, rebuild)| save(nodes, store, rebuild)).transpose() {
        Ok(saved) => Conclusion {
            saved,
            failure: ending.left_behind.as_ref().map(|_| anyhow!("the survey's job could not be removed")),
        },
        Err(error) => failed(error),
    }
}
