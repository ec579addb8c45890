//! What the probe found. Captures store these types, so a change here is a change of the capture format.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::cpuset::{CpuId, CpuSet};
use crate::model::units::{Mhz, Share};

/// What the CPUs do between timed slices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Load {
    /// Integer chains only
    #[default]
    Light,
    /// Vector arithmetic, so that power limits bite
    Heavy,
}

/// Why a reading should not be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Doubt {
    FaultyCounter,
    CoarseCounter,
    TooShort,
    Disturbed,
    UnevenRatio,
    StillRising,
}

impl Doubt {
    /// The cause, then the remedy.
    pub(crate) fn explanation(self) -> &'static str {
        match self {
            Self::FaultyCounter => {
                "the counter stalled, jumped or ran backwards. Check the clock source, and run again"
            }
            Self::CoarseCounter => "the counter is too coarse to time short slices. Check the clock source",
            Self::TooShort => "too few slices were timed. Give a longer --duration",
            Self::Disturbed => "almost every slice was disturbed. Run again when the machine is quieter",
            Self::UnevenRatio => {
                "a multiply does not take a whole number of adds, as under an emulator or beside a very busy SMT \
                 sibling. Try a longer --duration"
            }
            Self::StillRising => "the clock was still rising at the end. Give a longer --duration",
        }
    }
}

/// Where a CPU's time went while the probe wanted all of it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Shares {
    /// The part in which the probe ran. The other three are the rest.
    pub delivered: Share,
    /// Taken by other processes.
    pub other_processes: Share,
    /// Withheld by a cgroup quota.
    pub quota: Share,
    /// Taken by the hypervisor.
    pub steal: Share,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CpuClock {
    pub id: CpuId,
    /// `None` if not one slice was usable.
    pub sustained: Option<Mhz>,
    pub peak: Option<Mhz>,
    /// From the 5th to the 95th percentile, as a share of the sustained clock.
    pub spread: Option<Share>,
    /// The multiply's time in cycles, before it is rounded to a whole number.
    pub multiply_cycles: Option<f64>,
    pub shares: Option<Shares>,
    pub doubts: Vec<Doubt>,
}

impl CpuClock {
    pub(crate) fn is_sure(&self) -> bool {
        self.sustained.is_some() && self.doubts.is_empty()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Measurement {
    /// Given by `--assume-mhz` rather than measured.
    pub assumed: bool,
    pub load: Load,
    pub seconds: Option<f64>,
    /// The counter's calibrated rate.
    pub counter: Option<Mhz>,
    /// In order of id.
    pub cpus: Vec<CpuClock>,
}

/// A measurement, or why there is none.
pub(crate) type Measured = Result<Measurement, String>;

impl Measurement {
    pub(crate) fn only(&self, cpus: &CpuSet) -> Self {
        Self { cpus: cpus.iter().filter_map(|cpu| self.of(cpu).cloned()).collect(), ..self.clone() }
    }

    pub(crate) fn assumed(clock: Mhz, cpus: impl Iterator<Item = CpuId>) -> Self {
        let cpu = |id| CpuClock {
            id,
            sustained: Some(clock),
            peak: None,
            spread: None,
            multiply_cycles: None,
            shares: None,
            doubts: Vec::new(),
        };
        Self { assumed: true, load: Load::Light, seconds: None, counter: None, cpus: cpus.map(cpu).collect() }
    }

    pub(crate) fn of(&self, id: CpuId) -> Option<&CpuClock> {
        self.cpus.binary_search_by_key(&id, |cpu| cpu.id).ok().map(|index| &self.cpus[index])
    }
}

/// The value at some percentiles, and the largest.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Percentiles {
    pub p1: f64,
    pub p5: f64,
    pub p50: f64,
    pub p95: f64,
    pub p99: f64,
    pub max: f64,
}

/// What only a long run shows of one CPU.
#[derive(Clone, Debug, Default)]
pub(crate) struct History {
    /// The clock in each interval of `Run::interval`; `None` where the CPU ran no undisturbed slice.
    pub clocks: Vec<Option<Mhz>>,
    pub ramp: Option<Duration>,
    /// The clock by the processor's own cycle counter.
    pub witness: Option<Mhz>,
}

/// A measurement, with the detail that is not stored.
#[derive(Clone, Debug)]
pub(crate) struct Run {
    pub measurement: Measurement,
    pub interrupted: bool,
    /// The name of the vector kernel, under heavy load.
    pub kernel: Option<&'static str>,
    pub interval: Duration,
    /// In the order of `measurement.cpus`.
    pub histories: Vec<History>,
    /// Of all CPUs' undisturbed slices, in MHz.
    pub clock_percentiles: Option<Percentiles>,
    pub stalls: u64,
    /// In microseconds.
    pub stall_percentiles: Option<Percentiles>,
}
