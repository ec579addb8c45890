//! The operator's choices: the options that shape a CPU total.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantArray};

use crate::model::cpuset::CpuSet;
use crate::model::measurement::Load;
use crate::model::units::Mhz;
use crate::probe::{Aim, Request, Span};

/// What a CPU total is based on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display, EnumString)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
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
    /// The operator's own value.
    Override,
}

/// Where a claim comes from. Base clocks stand before maximums.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display, EnumString, VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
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
    pub(crate) fn is_maximum(self) -> bool {
        matches!(self, Self::CpufreqMax | Self::SmbiosMax)
    }

    /// The order in which the nominal basis tries the sources. It leaves out SMBIOS's maximum, which is usually the
    /// socket's limit and not the processor's.
    pub(crate) fn default_order() -> Vec<Self> {
        Self::VARIANTS.iter().copied().filter(|source| *source != Self::SmbiosMax).collect()
    }
}

/// A value that the operator gave, which wins over any measurement.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only the command uses it"))]
pub(crate) enum Override {
    PerCpu(Mhz),
    Total(Mhz),
}

/// Every option that shapes a CPU total. Two runs with equal policies can be compared.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Policy {
    pub basis: Basis,
    /// The claims that the nominal rating may use, in order.
    pub sources: Vec<Source>,
    pub fixed: Option<Override>,
    pub load: Load,
    /// The CPUs to count, if the operator listed them.
    pub cpus: Option<CpuSet>,
}

impl Policy {
    /// What the probe must measure for this policy. `with_work` asks for work on the other bases too.
    pub(crate) fn request(&self, span: Span, with_work: bool) -> Request {
        let is_by_work = self.basis == Basis::Work;
        Request {
            span,
            load: self.load,
            work: is_by_work || with_work,
            aim: if is_by_work { Aim::Work } else { Aim::Clock },
            is_optional: self.fixed.is_some(),
            ..Request::default()
        }
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            basis: Basis::default(),
            sources: Source::default_order(),
            fixed: None,
            load: Load::default(),
            cpus: None,
        }
    }
}
