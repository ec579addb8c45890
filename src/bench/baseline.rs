//! An earlier run, and how this one compares.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::bench::trend::{Difference, Trend};
use crate::model::advice::advice_in_message;
use crate::model::measurement::Load;
use crate::model::units::{Mhz, Share, tidy};
use crate::rating::Basis;

#[derive(Debug, thiserror::Error)]
pub(crate) enum BaselineError {
    #[error("the baseline measured no clock")]
    NoClock,
    #[error("the baseline has no reading of this release's workload")]
    NoWork,
}

advice_in_message!(BaselineError);

/// An earlier run: of `truehz bench`, a short one, or a capture. Clocks are means over the CPUs.
#[derive(Debug)]
pub(crate) struct Earlier {
    pub clock: Mhz,
    pub noise: Share,
    pub work: Option<Mhz>,
    pub load: Option<Load>,
    pub cpus: usize,
    pub total: Option<Mhz>,
    pub date: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Baseline {
    #[serde(flatten)]
    pub difference: Difference,
    pub load: Option<Load>,
    pub cpus: usize,
    pub total_compute_mhz: Option<Mhz>,
    pub date: Option<String>,
    /// Its work per CPU, and this run's above (positive) or below that, as a fraction.
    pub work_mhz: Option<Mhz>,
    pub work_difference: Option<f64>,
}

impl Baseline {
    pub(super) fn new(earlier: &Earlier, trend: &Trend, work: Option<Mhz>) -> Self {
        Self {
            difference: Difference::between((trend.steady, trend.noise), (earlier.clock, earlier.noise)),
            load: earlier.load,
            cpus: earlier.cpus,
            total_compute_mhz: earlier.total,
            date: earlier.date.clone(),
            work_mhz: earlier.work,
            work_difference: work.zip(earlier.work).map(|(now, then)| tidy(now.distance_from(then))),
        }
    }

    /// How far this run is below it: in work on that basis, and else in the steady clock. Negative if it is above.
    pub(super) fn fall(&self, basis: Basis) -> Option<f64> {
        if basis == Basis::Work {
            self.work_difference.map(|difference| -difference)
        } else {
            Some(-self.difference.difference)
        }
    }
}
