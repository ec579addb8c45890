//! `--max-drop`: whether a run is too far below its baseline. A pure function.

use crate::words::above_or_below;

/// How far one quantity of this run is above (positive) or below the baseline's.
pub struct GatedChange {
    pub what: &'static str,
    pub fraction: f64,
}

/// Whether a run passes `--max-drop`, and if not, why.
#[derive(Debug, PartialEq)]
pub enum Gate {
    Passed,
    Slower(String),
    Undecided(&'static str),
}

impl Gate {
    /// `changes` is `None` if the run cannot be compared with its baseline.
    pub(crate) fn of(changes: Option<Vec<GatedChange>>, max_drop: f64) -> Self {
        let Some(changes) = changes else {
            return Self::Undecided("--max-drop cannot pass, because this run cannot be compared with the baseline");
        };
        match changes.into_iter().find(|change| change.fraction < -max_drop) {
            Some(GatedChange { what, fraction }) => {
                Self::Slower(format!("{what} is {} the baseline, which is beyond --max-drop", above_or_below(fraction)))
            }
            None => Self::Passed,
        }
    }
}
