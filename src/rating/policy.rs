//! The operator's choices.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::measurement::Measured;
use crate::model::text;
use crate::model::units::Mhz;
use crate::probe::{Aim, ProbeError, Request};

/// What a figure rests on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Basis {
    /// The clock that the CPUs sustained
    #[default]
    Measured,
    /// The first credible claim, which turbo does not move
    Nominal,
    /// The measured clock, less what the hypervisor took
    Delivered,
    /// What the CPUs get done with all of them busy, in reference MHz
    Work,
    /// The operator's own figure.
    Override,
}

impl Basis {
    /// What the probe must measure for this basis. `with_work` asks for work beside any other.
    pub(crate) fn request(self, with_work: bool) -> Request {
        if self == Self::Work {
            return Request { work: true, aim: Aim::Work, ..Request::default() };
        }
        Request { work: with_work, ..Request::default() }
    }
}

/// Where a claim comes from. Base clocks stand before maximums.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Source {
    /// cpufreq's `base_frequency`.
    CpufreqBase,
    /// ACPI's `nominal_freq`.
    CppcNominal,
    /// The processor's name.
    Brand,
    /// cpuid leaf 0x16.
    CpuidBase,
    /// The time-stamp counter's rate.
    Counter,
    /// `/proc/cpuinfo`, or what stands for it on another system.
    Cpuinfo,
    /// SMBIOS's Current Speed.
    SmbiosCurrent,
    /// cpufreq's `cpuinfo_max_freq`.
    CpufreqMax,
    /// SMBIOS's Max Speed.
    SmbiosMax,
}

impl Source {
    pub(crate) const ALL: [Self; 9] = [
        Self::CpufreqBase,
        Self::CppcNominal,
        Self::Brand,
        Self::CpuidBase,
        Self::Counter,
        Self::Cpuinfo,
        Self::SmbiosCurrent,
        Self::CpufreqMax,
        Self::SmbiosMax,
    ];

    pub(crate) fn is_maximum(self) -> bool {
        matches!(self, Self::CpufreqMax | Self::SmbiosMax)
    }

    /// SMBIOS's maximum is usually the socket's limit rather than the processor's, so it counts only if asked for.
    pub(crate) fn default_order() -> Vec<Self> {
        Self::ALL.into_iter().filter(|source| *source != Self::SmbiosMax).collect()
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::label(self))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Override {
    PerCpu(Mhz),
    Total(Mhz),
}

#[derive(Clone, Debug)]
pub(crate) struct Policy {
    pub basis: Basis,
    /// The claims that the nominal rating may use, in order.
    pub sources: Vec<Source>,
    pub fixed: Option<Override>,
}

impl Policy {
    /// An operator's figure wins even where the probe fails.
    pub(crate) fn excuse(&self, measured: Result<Measured, ProbeError>) -> Result<Measured, ProbeError> {
        match measured {
            Err(error) if self.fixed.is_some() && !matches!(error, ProbeError::Cancelled) => Ok(Err(error.to_string())),
            measured => measured,
        }
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self { basis: Basis::default(), sources: Source::default_order(), fixed: None }
    }
}
