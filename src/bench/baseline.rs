//! An earlier run, and how this one compares.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Bench;
use super::timeline::mean;
use crate::model::measurement::{Load, WORK_VERSION};
use crate::model::units::{Mhz, Share, tidy};
use crate::rating::Basis;
use crate::rating::trend::{Difference, Trend};
use crate::report::Report;
use crate::report::saved::{self, LoadError, Saved, SavedError};

#[derive(Debug, thiserror::Error)]
pub(crate) enum BaselineError {
    #[error("{0}")]
    Load(#[from] LoadError),
    #[error("the baseline measured no clock")]
    NoClock,
    #[error("the baseline has no reading of this release's workload")]
    NoWork,
}

/// From `truehz bench`, from a short run, or from a capture.
#[derive(Debug)]
pub(crate) struct Earlier {
    report: Report,
    date: Option<String>,
    clock: (Mhz, Share),
    work: Option<Mhz>,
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

/// A report, and the long run behind it if there was one.
pub(crate) fn parse(bytes: &[u8]) -> Result<(Report, Option<Bench>), SavedError> {
    #[derive(Deserialize)]
    struct Long {
        bench: Option<Bench>,
    }
    Ok((Report::parse(bytes)?, saved::parse::<Long>(bytes)?.bench))
}

impl Earlier {
    pub(crate) fn new(report: Report, bench: Option<Bench>) -> Result<Self, BaselineError> {
        let long = bench.as_ref().and_then(|bench| bench.steady_mhz.zip(bench.noise));
        let spread = Share::mean(report.cpus.iter().filter_map(|cpu| cpu.spread)).unwrap_or_default();
        let short = mean(report.cpus.iter().filter_map(|cpu| cpu.measured_mhz))
            .map(|clock| (clock, (spread.get() / 2.0).into()));
        let work = mean(report.cpus.iter().filter_map(|cpu| cpu.work_mhz))
            .filter(|_| report.work_version == Some(WORK_VERSION));
        Ok(Self {
            clock: long.or(short).ok_or(BaselineError::NoClock)?,
            date: bench.and_then(|bench| bench.date),
            work,
            report,
        })
    }

    pub(crate) fn load(path: &Path, basis: Basis) -> Result<Self, BaselineError> {
        let (report, bench) = match saved::open(path)? {
            Saved::Json(bytes) => parse(&bytes).map_err(|error| LoadError::Report(path.into(), error))?,
            Saved::Machine(report) => (*report, None),
        };
        let earlier = Self::new(report, bench)?;
        if basis == Basis::Work && earlier.work.is_none() { Err(BaselineError::NoWork) } else { Ok(earlier) }
    }
}

impl Baseline {
    pub(super) fn new(earlier: &Earlier, trend: &Trend, work: Option<Mhz>) -> Self {
        Self {
            difference: Difference::between((trend.steady, trend.noise), earlier.clock),
            load: earlier.report.measurement.as_ref().and_then(|method| method.load),
            cpus: earlier.report.cpus.len(),
            total_compute_mhz: earlier.report.total_compute_mhz,
            date: earlier.date.clone(),
            work_mhz: earlier.work,
            work_difference: work.zip(earlier.work).map(|(now, then)| tidy(now.distance_from(then))),
        }
    }

    /// How far this run is below it: in work on that basis, and else in the steady clock. Negative if it is above.
    pub(crate) fn fall(&self, basis: Basis) -> Option<f64> {
        if basis == Basis::Work {
            self.work_difference.map(|difference| -difference)
        } else {
            Some(-self.difference.difference)
        }
    }
}
