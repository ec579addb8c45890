//! The probe's results.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use crate::cpuset::{CpuId, CpuSet};
use crate::units::{Mhz, Share};

/// The version of the benchmark that measures work. Results of different versions differ in unit, and are never mixed.
pub const WORK_VERSION: u32 = 1;
/// A clock with a wider spread jumps between distant levels: the probe runs to its time limit, and the confidence is low.
/// On a busy host a clock floats by up to 14%, and its mean is still right to 0.6%. A neighbour's vector code takes 25%.
pub const UNSTEADY_SPREAD: f64 = 0.15;

/// What the CPUs do between timed slices.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema))]
#[cfg_attr(feature = "serde", serde(rename_all = "kebab-case"))]
#[non_exhaustive]
pub enum Load {
    /// Integer instructions only.
    #[default]
    Light,
    /// Vector arithmetic, which reaches the processor's power limits.
    Heavy,
}

impl fmt::Display for Load {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Light => "light",
            Self::Heavy => "heavy",
        })
    }
}

impl FromStr for Load {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "light" => Ok(Self::Light),
            "heavy" => Ok(Self::Heavy),
            _ => Err("a load is light or heavy"),
        }
    }
}

/// Why a reading should not be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema))]
#[cfg_attr(feature = "serde", serde(rename_all = "kebab-case"))]
#[non_exhaustive]
pub enum Doubt {
    /// The counter that times the probe stalled, ran backwards or changed its rate.
    FaultyCounter,
    /// The counter's steps are too large to time the probe.
    CoarseCounter,
    /// The run ended before enough samples were taken.
    TooShort,
    /// Almost every sample was interrupted.
    Disturbed,
    /// A multiply did not take a whole number of cycles, as under an emulator.
    UnevenRatio,
    /// The clock was still rising at the end.
    StillRising,
    // These are added after measuring, so they never appear in a capture.
    /// The clock jumps between levels that are over 15% apart.
    Unsteady,
    /// The reading is beyond what the processor can do.
    Implausible,
    /// The method may misread this type of core, and no measurement has shown that it does not.
    UnverifiedCore,
}

impl fmt::Display for Doubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::FaultyCounter => "the timer that truehz measures with stalled, jumped or ran backwards",
            Self::CoarseCounter => "the timer that truehz measures with is too coarse",
            Self::TooShort => "the run was too short",
            Self::Disturbed => "almost every sample was interrupted",
            Self::UnevenRatio => {
                "the timed instructions did not take a whole number of cycles, as happens under an emulator or when \
                 another VM keeps the same core very busy"
            }
            Self::StillRising => "the clock was still rising at the end",
            Self::Unsteady => "the clock jumps between levels over 15% apart, so another run may differ",
            Self::UnverifiedCore => {
                "by its maker's model this type of core would be misread, and that has not been checked on hardware"
            }
            Self::Implausible => "the reading is beyond what the processor can do, and is not used",
        })
    }
}

impl Doubt {
    /// Every doubt, in order.
    pub const ALL: &[Self] = &[
        Self::FaultyCounter,
        Self::CoarseCounter,
        Self::TooShort,
        Self::Disturbed,
        Self::UnevenRatio,
        Self::StillRising,
        Self::Unsteady,
        Self::Implausible,
        Self::UnverifiedCore,
    ];

    /// Whether it can come from getting too little CPU time.
    pub fn is_for_lack_of_time(self) -> bool {
        matches!(self, Self::TooShort | Self::Disturbed | Self::StillRising)
    }
}

/// How a CPU's time was divided while the probe tried to use all of it.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Shares {
    /// The share in which the probe ran. The four shares add up to 1.
    pub delivered: Share,
    /// Taken by other processes, and by interrupts.
    pub other_processes: Share,
    /// Withheld by a cgroup quota.
    pub quota: Share,
    /// Taken by the hypervisor.
    pub steal: Share,
}

/// What one CPU sustained.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct CpuClock {
    /// The kernel's number for it.
    pub id: CpuId,
    /// The sustained clock; `None` if no slice (one timed run of instructions) was usable.
    pub sustained: Option<Mhz>,
    /// The highest clock that it held for 10 ms.
    pub peak: Option<Mhz>,
    /// The clock's range from the 5th to the 95th percentile, as a share of the sustained clock.
    pub spread: Option<Share>,
    /// The measured latency of a multiply in cycles, before it is rounded to a whole number.
    pub multiply_cycles: Option<f64>,
    /// Where its time went.
    pub shares: Option<Shares>,
    /// Why the reading should not be trusted, if so.
    pub doubts: Vec<Doubt>,
    /// The benchmark's speed, in reference MHz.
    #[cfg_attr(feature = "serde", serde(default, skip_serializing_if = "Option::is_none"))]
    pub work: Option<Mhz>,
    /// The range of work per cycle from the 5th to the 95th percentile, as a share of the median.
    #[cfg_attr(feature = "serde", serde(default, skip_serializing_if = "Option::is_none"))]
    pub work_spread: Option<Share>,
}

impl CpuClock {
    /// A reading that has nothing but a clock.
    #[doc(hidden)]
    pub fn at(id: CpuId, sustained: Option<Mhz>) -> Self {
        Self {
            id,
            sustained,
            peak: None,
            spread: None,
            multiply_cycles: None,
            shares: None,
            doubts: Vec::new(),
            work: None,
            work_spread: None,
        }
    }

    /// Adds the doubt that follows from the spread. A stored reading lacks it, so that the limit can change.
    #[doc(hidden)]
    pub fn doubt_if_unsteady(&mut self) {
        if self.spread.is_some_and(|spread| spread.get() > UNSTEADY_SPREAD) {
            self.doubts.push(Doubt::Unsteady);
        }
    }

    /// Whether it has a clock, and no doubts.
    pub fn is_confident(&self) -> bool {
        self.sustained.is_some() && self.doubts.is_empty()
    }
}

/// What some CPUs sustained with all of them busy.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Measurement {
    /// Whether a person gave the clock, and nothing was measured.
    pub assumed: bool,
    /// What the CPUs did between timed slices.
    pub load: Load,
    /// How long it took.
    pub seconds: Option<f64>,
    /// When it ended, in RFC 3339.
    #[cfg_attr(feature = "serde", serde(default, skip_serializing_if = "Option::is_none"))]
    pub date: Option<String>,
    /// The calibrated rate of the counter used for timing.
    pub counter: Option<Mhz>,
    /// The benchmark's `WORK_VERSION`, if work was measured.
    #[cfg_attr(feature = "serde", serde(default, skip_serializing_if = "Option::is_none"))]
    pub work_version: Option<u32>,
    /// In order of id.
    pub cpus: Vec<CpuClock>,
    #[doc(hidden)]
    #[cfg_attr(feature = "serde", serde(default, skip_serializing_if = "Option::is_none"))]
    pub one_core: Option<OneCore>,
}

/// What one CPU reached while the probe ran on no other. This type is part of the capture format.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct OneCore {
    pub cpu: CpuId,
    pub mhz: Mhz,
    /// Whether all other CPUs together used under half a CPU. Busy ones take the boost away.
    pub others_idle: bool,
}

/// The present time, as a measurement's date.
pub fn date_now() -> String {
    humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string()
}

impl Measurement {
    #[doc(hidden)]
    pub fn only(&self, cpus: &CpuSet) -> Self {
        Self {
            cpus: cpus.iter().filter_map(|cpu| self.of(cpu).cloned()).collect(),
            one_core: self.one_core.filter(|alone| cpus.contains(alone.cpu)),
            ..self.clone()
        }
    }

    #[doc(hidden)]
    pub fn of_cpus(cpus: Vec<CpuClock>) -> Self {
        Self {
            assumed: false,
            load: Load::Light,
            seconds: None,
            date: None,
            counter: None,
            work_version: None,
            cpus,
            one_core: None,
        }
    }

    #[doc(hidden)]
    pub fn assumed(clock: Mhz, cpus: impl Iterator<Item = CpuId>) -> Self {
        Self { assumed: true, ..Self::of_cpus(cpus.map(|id| CpuClock::at(id, Some(clock))).collect()) }
    }

    /// One part of the CPUs' time, as a mean over those that know it.
    #[doc(hidden)]
    pub fn mean_share(&self, part: fn(Shares) -> Share) -> Option<Share> {
        Share::mean(self.cpus.iter().filter_map(|cpu| cpu.shares.map(part)))
    }

    /// The reading of one CPU.
    pub fn of(&self, id: CpuId) -> Option<&CpuClock> {
        self.cpus.binary_search_by_key(&id, |cpu| cpu.id).ok().map(|index| &self.cpus[index])
    }
}

/// The value at some percentiles, and the largest.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema))]
pub struct Percentiles {
    pub p1: f64,
    pub p5: f64,
    pub p50: f64,
    pub p95: f64,
    pub p99: f64,
    pub max: f64,
}

/// One CPU's time series and other details from a long run.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// The clock in each interval of `Run::interval`; `None` where the CPU ran no undisturbed slice.
    pub clocks: Vec<Option<Mhz>>,
    /// Also per interval: work, the share of time in which the probe ran, and steal time that the kernel does not
    /// report. Each is empty if work was not measured.
    pub work: Vec<Option<Mhz>>,
    pub delivered: Vec<Option<Share>>,
    pub hidden_steal: Vec<Option<Share>>,
    pub is_lost: bool,
    pub ramp: Option<Duration>,
    /// The clock according to the hardware cycle counter.
    pub counted_clock: Option<Mhz>,
}

/// A measurement, with the detail that is not stored.
#[derive(Clone, Debug)]
pub struct Run {
    pub measurement: Measurement,
    pub interrupted: bool,
    /// The name of the vector kernel, under heavy load.
    pub kernel: Option<&'static str>,
    pub interval: Duration,
    /// In the order of `measurement.cpus`.
    pub histories: Vec<History>,
    /// Steal time in each interval as the kernel reports it, averaged over the CPUs.
    pub steal: Vec<Option<Share>>,
    /// Percentiles of the clock over all CPUs' undisturbed slices, in MHz.
    pub clock_percentiles: Option<Percentiles>,
    pub stalls: u64,
    /// Percentiles of the stalls' lengths, in microseconds.
    pub stall_percentiles: Option<Percentiles>,
}
