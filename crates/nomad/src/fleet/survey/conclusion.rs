//! What follows from a survey: whether it may change a sheet, and whether it counts as failed.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use truehz_core::sheet::Store;
use truehz_core::sheet::rebuild::{Edited, Rebuild};

use super::Ending;
use crate::api::ApiError;
use crate::fleet::{Node, kinds};

/// How many nodes were to run the job, and how many of them gave a report.
#[derive(Default)]
struct Turnout {
    asked: usize,
    answered: usize,
}

impl Turnout {
    fn add(&mut self, node: &Node) {
        self.asked += 1;
        self.answered += usize::from(has_answered(node));
    }

    fn is_too_low(&self) -> bool {
        self.answered * 2 < self.asked
    }
}

fn has_answered(node: &Node) -> bool {
    node.survey.as_ref().is_some_and(|survey| survey.error.is_none())
}

fn save(nodes: &[Node], ending: &Ending, store: &dyn Store, mut rebuild: Rebuild) -> Result<Edited> {
    let mut of_all = Turnout::default();
    let mut by_kind = BTreeMap::<&String, Turnout>::new();
    for node in nodes.iter().filter(|node| ending.asked.contains(&node.id)) {
        of_all.add(node);
        if let Some(kind) = &node.kind_key {
            by_kind.entry(kind).or_default().add(node);
        }
        if let Some(reading) = node.survey.as_ref().and_then(|survey| survey.reading.clone()) {
            rebuild.add(node.name.clone(), reading);
        }
    }
    for (kind, _) in by_kind.into_iter().filter(|(_, turnout)| turnout.is_too_low() || of_all.is_too_low()) {
        rebuild.note_unanswered(kind.clone());
    }
    rebuild.save(store)
}

pub struct Conclusion {
    /// The sheet, if it was saved.
    pub saved: Option<Edited>,
    pub failure: Option<anyhow::Error>,
}

/// Saves the readings to a sheet if one is given, unless the survey was cut short.
pub fn conclude(nodes: &mut [Node], ending: &Ending, sheet: Option<(&dyn Store, Rebuild)>) -> Conclusion {
    kinds::fill_in(nodes);
    let failed = |error| Conclusion { saved: None, failure: Some(error) };
    if let Some(error) = ending.is_interrupted.then_some(ApiError::Cancelled).or(ending.failure.clone()) {
        return failed(error.into());
    }
    if !nodes.iter().any(has_answered) {
        return failed(anyhow!("no node could be measured"));
    }
    match sheet.map(|(store, rebuild)| save(nodes, ending, store, rebuild)).transpose() {
        Ok(saved) => Conclusion {
            saved,
            failure: ending.left_behind.as_ref().map(|_| anyhow!("the survey's job could not be removed")),
        },
        Err(error) => failed(error),
    }
}
