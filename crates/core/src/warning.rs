//! What the reader should know before trusting a CPU total.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::advice::Advice;

/// What a [`Warning`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, VariantArray)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Code {
    /// The clock was given, not measured.
    Assumed,
    /// The instance type runs on CPU credits.
    Burstable,
    /// Other processes took much of the CPUs' time.
    Contended,
    /// The scheduler charges reserved cores at another speed than the rating.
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
    /// Another of the scheduler's files overrides the CPU total.
    Overridden,
    /// The CPU total overrides another of the scheduler's files.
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
    /// One of the scheduler's files could not be checked.
    UnreadConfig,
    /// A reading has low confidence.
    Unsure,
    /// The clock wanders by over 1%, so identical nodes will differ.
    Floating,
    /// The clock jumps between levels over 15% apart.
    Unsteady,
    /// The reading is beyond what the processor can do.
    Implausible,
    /// The cores run far below their base clock.
    BelowBase,
    /// Work for each cycle moves as it does when another guest has the sibling thread.
    SharedCore,
    /// Isolated CPUs are in the count.
    Isolated,
    /// An operator's total is far from a high-confidence measurement.
    OverrideFar,
    /// The machine is clearly faster or slower than its entry in the sheet.
    OffSheet,
    /// The sheet has no entry for this kind of machine.
    NotOnSheet,
    /// The sheet cannot be read or written.
    SheetUnreachable,
    /// The options differ from the settings file, which the next boot goes by.
    DiffersFromSettings,
    /// This process has other cgroup limits than the stored total was made under.
    OtherLimits,
    /// A CPU was lost during a long run.
    CpuLost,
    /// The cycle counter and the probe disagree.
    WitnessDisagrees,
    /// Running jobs hold more than the node's usable total, now or after a pending restart.
    OverAllocated,
    /// `apply` gave the scheduler a lower total than it had.
    LowersTotal,
    /// A few CPUs, or one socket, are far slower than others that the machine says are alike.
    SlowCpu,
    /// The clock is over 5% below the one that was expected.
    BelowExpected,
    /// `apply` refused a lower total, which the running jobs may not fit.
    WouldOverAllocate,
    /// The scheduler places no new job on this node.
    Ineligible,
    /// The nominal basis was asked for, and no claim is credible.
    NotNominal,
    /// One core alone stays near its base clock, or below it.
    NoBoost,
    /// Some of the machine's CPUs are switched off.
    OfflineCpus,
    /// The SMBIOS table that was given names another processor.
    OtherProcessor,
}

/// Something to know before trusting a CPU total.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Warning {
    /// What it is about.
    pub code: Code,
    /// Whether it calls for action.
    #[serde(default)]
    pub severity: Severity,
    /// The cause, then the remedy.
    pub message: String,
    /// A remedy that the command has yet to add to the message.
    #[doc(hidden)]
    #[serde(skip)]
    pub advice: Option<Advice>,
}

impl Warning {
    #[doc(hidden)]
    pub fn advising(self, advice: impl Into<Option<Advice>>) -> Self {
        Self { advice: advice.into(), ..self }
    }
}

/// Whether a [`Warning`] calls for action.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Severity {
    /// The reader should act.
    #[default]
    Warning,
    /// It is only good to know.
    Note,
}

impl Code {
    /// A warning with this code, which asks the reader to act.
    pub fn warning(self, message: impl Into<String>) -> Warning {
        Warning { code: self, severity: Severity::Warning, message: message.into(), advice: None }
    }

    /// A note with this code: good to know, with nothing to do.
    pub fn note(self, message: impl Into<String>) -> Warning {
        Warning { severity: Severity::Note, ..self.warning(message) }
    }
}
