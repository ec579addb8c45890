//! The part of a report that says what Nomad would detect by itself. `detect` works it out.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::{As, DefaultOnError};
use truehz_core::rating::Source;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DetectedFrom {
    CpufreqBase,
    CppcNominal,
    CpufreqMax,
    SmbiosCurrent,
    Cpuinfo,
    Sysctl,
    /// The first processor's `MaxClockSpeed`, on Windows.
    Wmi,
    /// truehz's own dmidecode shim.
    Truehz,
    /// One or the other: the API of Nomad 1.6 and earlier does not tell which.
    CpufreqOrCpuinfo,
    /// The constant 1000 of Nomad 1.6 and earlier.
    Fallback,
    Nothing,
}

impl DetectedFrom {
    /// The claim that holds the value which Nomad reads.
    pub fn source(self) -> Option<Source> {
        match self {
            Self::CpufreqBase => Some(Source::CpufreqBase),
            Self::CppcNominal => Some(Source::CppcNominal),
            Self::CpufreqMax => Some(Source::CpufreqMax),
            Self::SmbiosCurrent => Some(Source::SmbiosCurrent),
            Self::Cpuinfo | Self::Sysctl | Self::Wmi => Some(Source::Cpuinfo),
            Self::Truehz | Self::CpufreqOrCpuinfo | Self::Fallback | Self::Nothing => None,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Detection {
    /// Whose rules were followed.
    pub version: String,
    /// It can be 0. Null if it cannot be told; `note` says why.
    pub detected_mhz: Option<u64>,
    #[serde(deserialize_with = "As::<DefaultOnError>::deserialize")]
    pub source: Option<DetectedFrom>,
    /// The CPUs that Nomad counts, and the mean speed that it gives each.
    pub cpus: usize,
    pub mhz_per_cpu: Option<u64>,
    pub note: Option<String>,
    /// Whether it gives every CPU the same speed.
    #[serde(skip)]
    pub is_uniform: bool,
    /// Why its total differs from truehz's, in words.
    #[serde(skip)]
    pub differences: Vec<String>,
}
