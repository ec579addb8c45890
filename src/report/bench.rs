//! What `truehz bench` prints, and an earlier run read back as its baseline.

use schemars::JsonSchema;
use serde::Serialize;

use super::Report;
use super::saved::Saved;
use crate::bench::{BaselineError, Bench, Earlier, mean};
use crate::model::measurement::WORK_VERSION;
use crate::model::units::Share;
use crate::rating::{Basis, Confidence};

/// What `truehz bench` prints: a report whose clocks are the steady ones, and the run behind it.
#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct BenchReport {
    #[serde(flatten)]
    pub report: Report,
    pub bench: Bench,
}

impl BenchReport {
    pub(crate) fn new(mut report: Report, bench: Bench) -> Self {
        report.warnings.extend(bench.warnings());
        Self { report, bench }
    }
}

impl Saved {
    /// This run as the baseline of one on `basis`.
    pub(crate) fn as_baseline(&self, basis: Basis) -> Result<Earlier, BaselineError> {
        let (report, bench) = (&self.report, self.bench.as_ref());
        let spread = Share::mean(report.cpus.iter().filter_map(|cpu| cpu.spread)).unwrap_or_default();
        let clock =
            bench.and_then(|bench| bench.steady_mhz).or(mean(report.cpus.iter().filter_map(|cpu| cpu.measured_mhz)));
        let work = mean(report.cpus.iter().filter_map(|cpu| cpu.work_mhz))
            .filter(|_| report.work_version == Some(WORK_VERSION));
        if basis == Basis::Work && work.is_none() {
            return Err(BaselineError::NoWork);
        }
        Ok(Earlier {
            processor: report.processor(),
            is_confident: report.confidence == Confidence::High,
            work_noise: bench.and_then(|bench| bench.work_noise),
            cpu_time: bench
                .and_then(Bench::lasting_cpu_time)
                .or(Share::mean(report.cpus.iter().filter_map(|cpu| cpu.delivered_share))),
            clock: clock.ok_or(BaselineError::NoClock)?,
            noise: bench.and_then(|bench| bench.noise).unwrap_or((spread.get() / 2.0).into()),
            work,
            load: report.measurement.as_ref().and_then(|method| method.load),
            cpus: report.cpus.len(),
            total: report.total_compute_mhz,
            date: report.date.clone().or(bench.and_then(|bench| bench.date.clone())),
        })
    }
}
