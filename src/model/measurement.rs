//! What the probe found. Captures store these types, so a change here is a change of the capture format.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::cpuset::{CpuId, CpuSet};
use crate::model::units::{Mhz, Share};

/// Work readings of different versions are in different units, and are never mixed.
pub(crate) const WORK_VERSION: u32 = 1;
/// A clock that spreads further is unsteady. The probe then goes on for as long as it may, and the rating doubts it.
pub(crate) const UNSTEADY_SPREAD: f64 = 0.10;

/// What the CPUs do between timed slices.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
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
    // The rating adds these two, so no capture holds them.
    Unsteady,
    Implausible,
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
    /// In reference MHz.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub work: Option<Mhz>,
    /// How far work for each cycle moved, from the 5th to the 95th percentile, as a share of its middle.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub work_spread: Option<Share>,
}

impl CpuClock {
    pub(crate) fn is_confident(&self) -> bool {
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
    /// Of the workload, where work was measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub work_version: Option<u32>,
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
            work: None,
            work_spread: None,
        };
        Self {
            assumed: true,
            load: Load::Light,
            seconds: None,
            counter: None,
            work_version: None,
            cpus: cpus.map(cpu).collect(),
        }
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
    /// The same for work, for the part of the time in which the CPU ran the probe, and for steal that the kernel does
    /// not know of. Each is empty where work was not measured.
    pub work: Vec<Option<Mhz>>,
    pub delivered: Vec<Option<Share>>,
    pub hidden_steal: Vec<Option<Share>>,
    pub is_lost: bool,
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
    /// In each interval, by the kernel, as a mean over the CPUs.
    pub steal: Vec<Option<Share>>,
    /// Of all CPUs' undisturbed slices, in MHz.
    pub clock_percentiles: Option<Percentiles>,
    pub stalls: u64,
    /// In microseconds.
    pub stall_percentiles: Option<Percentiles>,
}
