//! Whether a run is too far below its baseline. A pure function.

/// How far one quantity of this run is above (positive) or below the baseline's.
#[derive(Debug, PartialEq)]
pub struct GatedChange {
    pub what: &'static str,
    pub fraction: f64,
}

/// Whether a run passes, and if not, why.
#[derive(Debug, PartialEq)]
pub enum Gate {
    Passed,
    Slower(GatedChange),
    Undecided(&'static str),
}

impl Gate {
    /// `changes` is `None` if the run cannot be compared with its baseline.
    pub(crate) fn of(changes: Option<Vec<GatedChange>>, max_drop: f64) -> Self {
        let Some(changes) = changes else {
            return Self::Undecided("this run cannot be compared with the baseline");
        };
        changes.into_iter().find(|change| change.fraction < -max_drop).map_or(Self::Passed, Self::Slower)
    }
}
