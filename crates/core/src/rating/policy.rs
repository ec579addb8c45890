//! The operator's choices: the options that shape a CPU total.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantArray};
use truehz_probe::cpuset::CpuSet;
use truehz_probe::measurement::Load;
use truehz_probe::units::Mhz;
use truehz_probe::{Aim, Request, Span};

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
    /// Where people know the value from.
    pub fn in_words(self) -> &'static str {
        match self {
            Self::CpufreqBase => "cpufreq's base clock",
            Self::CppcNominal => "ACPI's nominal clock",
            Self::Brand => "the processor's name",
            Self::CpuidBase => "cpuid",
            Self::Counter => "the TSC",
            Self::Cpuinfo => "/proc/cpuinfo",
            Self::SmbiosCurrent => "dmidecode",
            Self::CpufreqMax => "cpufreq's maximum",
            Self::SmbiosMax => "dmidecode's maximum",
        }
    }
    pub fn is_maximum(self) -> bool {
        matches!(self, Self::CpufreqMax | Self::SmbiosMax)
    }

    /// The order in which the nominal basis tries the sources. It leaves out SMBIOS's maximum, which is usually the
    /// socket's limit and not the processor's.
    pub fn default_order() -> Vec<Self> {
        Self::VARIANTS.iter().copied().filter(|source| *source != Self::SmbiosMax).collect()
    }
}

/// A value that the operator gave, which wins over any measurement.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Override {
    PerCpu(Mhz),
    Total(Mhz),
}

/// A factor on the per-CPU rating. It changes what one MHz stands for, and keeps the ratios between machines.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, JsonSchema)]
#[schemars(inline)]
pub struct Scale(f64);

impl Scale {
    pub const ONE: Self = Self(1.0);

    pub fn new(factor: f64) -> Option<Self> {
        (0.1..=10.0).contains(&factor).then_some(Self(factor))
    }

    pub fn get(self) -> f64 {
        self.0
    }

    /// A rating with this scale applied, in whole MHz.
    pub fn apply(self, rating: Mhz) -> Option<Mhz> {
        if self == Self::ONE { Some(rating) } else { rating.times(self.0)?.rounded_to(1.0) }
    }

    /// The rating that a scaled one was made from, to within the rounding.
    pub fn undo(self, scaled: Mhz) -> Option<Mhz> {
        scaled.times(1.0 / self.0)?.rounded_to(1.0)
    }
}

impl FromStr for Scale {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().ok().and_then(Self::new).ok_or("give a factor from 0.1 to 10, such as 0.6")
    }
}

impl fmt::Display for Scale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Every option that shapes a CPU total. Two runs with equal policies can be compared.
#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub basis: Basis,
    /// The claims that the nominal rating may use, in order.
    pub sources: Vec<Source>,
    pub fixed: Option<Override>,
    /// Applied after any sheet. It is 1 where `fixed` is given.
    pub scale: Scale,
    pub load: Load,
    /// The CPUs to count, if the operator listed them.
    pub cpus: Option<CpuSet>,
}

impl Policy {
    /// What the probe must measure for this policy. `with_work` asks for work on the other bases too.
    pub fn request(&self, span: Span, with_work: bool) -> Request {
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
            scale: Scale::ONE,
            load: Load::default(),
            cpus: None,
        }
    }
}
