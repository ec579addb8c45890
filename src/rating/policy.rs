//! The operator's choices.

use std::fmt;

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::Serialize;

use crate::text;
use crate::units::Mhz;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Basis {
    /// The clock that the CPUs sustained
    #[default]
    Measured,
    /// The first credible claim, which turbo does not move
    Nominal,
    /// The measured clock, less what the hypervisor took
    Delivered,
    /// The operator's own figure.
    #[value(skip)]
    Override,
}

/// Where a claim comes from. Base clocks stand before maximums.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Source {
    CpufreqBase,
    CppcNominal,
    Brand,
    CpuidBase,
    Counter,
    Cpuinfo,
    SmbiosCurrent,
    CpufreqMax,
    SmbiosMax,
}

impl Source {
    pub(crate) fn is_maximum(self) -> bool {
        matches!(self, Self::CpufreqMax | Self::SmbiosMax)
    }

    /// SMBIOS's maximum is usually the socket's limit rather than the processor's, so it counts only if asked for.
    pub(crate) fn default_order() -> Vec<Self> {
        Self::value_variants().iter().copied().filter(|source| *source != Self::SmbiosMax).collect()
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

impl Default for Policy {
    fn default() -> Self {
        Self { basis: Basis::default(), sources: Source::default_order(), fixed: None }
    }
}
