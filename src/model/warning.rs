//! What the reader should know before trusting a figure.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a [`Warning`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Code {
    /// The clock was given, not measured.
    Assumed,
    /// The instance type runs on CPU credits.
    Burstable,
    /// Other processes took much of the CPUs' time.
    Contended,
    /// Nomad charges reserved cores at another speed than the rating.
    CoresJobs,
    /// The total is scaled to a cgroup quota.
    CpuQuota,
    /// The total is above the kernel's limit on CPU shares.
    CpuSharesLimit,
    /// The clock fell during a long run.
    Droop,
    /// Timings under an emulator say nothing of a clock.
    Emulated,
    /// NVIDIA's driver is missing or hung, or has lost a card.
    GpuDriver,
    /// `/sys` describes no CPU.
    NoSysfs,
    /// Nothing was measured.
    NotMeasured,
    /// Another of Nomad's files overrides the figure.
    Overridden,
    /// The figure overrides another of Nomad's files.
    Overrides,
    /// Not every online CPU is counted.
    PartialMachine,
    /// The governor holds the clock at its lowest.
    Powersave,
    /// The SMBIOS table breaks off.
    SmbiosTruncated,
    /// The hypervisor took some of the CPUs' time.
    Steal,
    /// The measured total is above the nominal one.
    Turbo,
    /// One of Nomad's files could not be checked.
    UnreadConfig,
    /// A reading is doubted.
    Unsure,
    /// The cycle counter and the probe disagree.
    WitnessDisagrees,
}

/// Something to know before trusting a figure.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Warning {
    /// What it is about.
    pub code: Code,
    /// The cause, then the remedy.
    pub message: String,
}

impl Code {
    pub(crate) fn says(self, message: impl Into<String>) -> Warning {
        Warning { code: self, message: message.into() }
    }
}
