//! An earlier run, and how this one compares.

use anyhow::{Context, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use truehz_probe::measurement::{Load, WORK_VERSION};
use truehz_probe::units::{Mhz, Share, tidy};

use super::{Bench, mean};
use crate::assessment::Assessment;
use crate::rating::Basis;
use crate::series::GatedChange;
use crate::series::trend::Difference;

/// An earlier run: of `truehz bench`, a short one, or a capture. Values are means over the CPUs.
#[derive(Debug)]
pub struct Earlier {
    pub processor: String,
    pub is_confident: bool,
    pub clock: Mhz,
    pub noise: Share,
    pub work: Option<Mhz>,
    pub work_noise: Option<Share>,
    pub cpu_time: Option<Share>,
    pub load: Option<Load>,
    pub cpus: usize,
    pub total: Option<Mhz>,
    pub date: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Baseline {
    #[serde(flatten)]
    pub difference: Difference,
    pub processor: Option<String>,
    pub load: Option<Load>,
    pub cpus: usize,
    pub total_compute_mhz: Option<Mhz>,
    pub date: Option<String>,
    /// Its work per CPU, and this run's above (positive) or below that, as a fraction.
    pub work_mhz: Option<Mhz>,
    pub work_difference: Option<f64>,
    /// Both runs' noise in work together, and whether the difference exceeds it.
    pub work_noise: Option<Share>,
    pub work_exceeds_noise: Option<bool>,
    /// The CPU time that it received, and this run's above (positive) or below that, as a fraction.
    pub cpu_time_share: Option<Share>,
    pub cpu_time_difference: Option<f64>,
}

impl Baseline {
    pub(super) fn new(earlier: &Earlier, bench: &Bench) -> Option<Self> {
        let work = bench.work_mhz.zip(earlier.work).map(|(now, then)| {
            Difference::between(
                (now, bench.work_noise.unwrap_or_default()),
                (then, earlier.work_noise.unwrap_or_default()),
            )
        });
        let cpu_time = bench.lasting_cpu_time().zip(earlier.cpu_time.filter(|share| share.get() > 0.0));
        Some(Self {
            difference: Difference::between((bench.steady_mhz?, bench.noise?), (earlier.clock, earlier.noise)),
            processor: Some(earlier.processor.clone()),
            load: earlier.load,
            cpus: earlier.cpus,
            total_compute_mhz: earlier.total,
            date: earlier.date.clone(),
            work_mhz: earlier.work,
            work_difference: work.as_ref().map(|work| work.difference),
            work_noise: work.as_ref().map(|work| work.noise),
            work_exceeds_noise: work.map(|work| work.exceeds_noise),
            cpu_time_share: earlier.cpu_time,
            cpu_time_difference: cpu_time.map(|(now, then)| tidy(now.get() / then.get() - 1.0)),
        })
    }

    /// What `--max-drop` judges on a basis. `None` if this run lacks the reading for it.
    pub(super) fn gated(&self, basis: Basis) -> Option<Vec<GatedChange>> {
        let clock = self.difference.difference;
        let cpu_time = self.cpu_time_difference.unwrap_or(0.0);
        let with_cpu_time = |speed: f64| (1.0 + speed) * (1.0 + cpu_time) - 1.0;
        Some(match basis {
            Basis::Work => {
                vec![GatedChange { what: "work times CPU time", fraction: with_cpu_time(self.work_difference?) }]
            }
            Basis::Delivered => vec![GatedChange { what: "the clock times CPU time", fraction: with_cpu_time(clock) }],
            _ => vec![
                GatedChange { what: "the clock", fraction: clock },
                GatedChange { what: "the CPU time received", fraction: cpu_time },
            ],
        })
    }
}

impl Earlier {
    /// A saved run as the baseline of one on `basis`.
    pub fn of(assessment: &Assessment, bench: Option<&Bench>, basis: Basis) -> anyhow::Result<Self> {
        let spread = Share::mean(assessment.cpus.iter().filter_map(|cpu| cpu.spread)).unwrap_or_default();
        let clock = bench
            .and_then(|bench| bench.steady_mhz)
            .or(mean(assessment.cpus.iter().filter_map(|cpu| cpu.measured_mhz)));
        let has_this_work = assessment.work_version == Some(WORK_VERSION);
        let work = if has_this_work { mean(assessment.cpus.iter().filter_map(|cpu| cpu.work_mhz)) } else { None };
        ensure!(
            basis != Basis::Work || work.is_some(),
            "the baseline has no measurement of work that this release can use. Make it again with `truehz bench`"
        );
        Ok(Self {
            processor: assessment.processor(),
            is_confident: assessment.is_confident(),
            work_noise: bench.and_then(|bench| bench.work_noise),
            cpu_time: bench
                .and_then(Bench::lasting_cpu_time)
                .or(Share::mean(assessment.cpus.iter().filter_map(|cpu| cpu.delivered_share))),
            clock: clock.context("the baseline has no measured clock")?,
            noise: bench.and_then(|bench| bench.noise).unwrap_or((spread.get() / 2.0).into()),
            work,
            load: assessment.measurement.as_ref().and_then(|method| method.load),
            cpus: assessment.cpus.len(),
            total: assessment.total_compute_mhz,
            date: assessment.date.clone(),
        })
    }
}
