//! What holds CPUs down. The [`judge`](crate::judge) finds these.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use truehz_probe::cpuset::CpuSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    FrequencyCap,
    TurboOff,
    Governor,
    Thermal,
    Prochot,
    UnderVoltage,
    PowerLimit,
    PowerProfile,
    IdleInjection,
    Steal,
    CpuQuota,
    /// Never confirmed: a slow machine on which nothing else is.
    Firmware,
    /// The same for a VM.
    Host,
}

impl Cause {
    /// Its name as the subject of a sentence.
    pub fn in_words(self) -> &'static str {
        match self {
            Self::FrequencyCap => "a frequency cap",
            Self::TurboOff => "the turbo switch",
            Self::Governor => "the governor",
            Self::Thermal => "heat",
            Self::Prochot => "the PROCHOT signal",
            Self::UnderVoltage => "low voltage",
            Self::PowerLimit => "a power limit",
            Self::PowerProfile => "the power profile",
            Self::IdleInjection => "idle injection",
            Self::Steal => "the hypervisor",
            Self::CpuQuota => "a CPU quota",
            Self::Firmware => "the firmware",
            Self::Host => "the host",
        }
    }

    /// Whether it takes CPU time. The others lower the clock.
    pub fn takes_time(self) -> bool {
        matches!(self, Self::IdleInjection | Self::Steal | Self::CpuQuota)
    }
}

/// One thing that holds some CPUs down, or may.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Limit {
    pub cause: Cause,
    /// Whether its value matches the measured clock, its alarm was on, or its counter moved during the run. A limit that
    /// is only possible is listed only for a machine that is slow.
    pub is_confirmed: bool,
    /// As a list such as `0-3,8`.
    #[schemars(with = "String")]
    pub cpus: CpuSet,
    /// What was seen, with its value.
    pub evidence: String,
    /// One command or action. truehz itself changes nothing.
    pub remedy: String,
    /// In `bench` and `watch`, when it began. Null if it was there from the start.
    pub began_seconds: Option<f64>,
}

impl Limit {
    pub(crate) fn confirmed(cause: Cause, cpus: CpuSet, evidence: String, remedy: impl Into<String>) -> Self {
        Self { cause, is_confirmed: true, cpus, evidence, remedy: remedy.into(), began_seconds: None }
    }

    pub(crate) fn possible(cause: Cause, cpus: CpuSet, evidence: String, remedy: impl Into<String>) -> Self {
        Self { is_confirmed: false, ..Self::confirmed(cause, cpus, evidence, remedy) }
    }
}
