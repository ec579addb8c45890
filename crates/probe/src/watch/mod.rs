//! Samples a machine lightly while something else runs on it. `docs/watch.md` has the method.

mod activity;
#[cfg_attr(not(target_os = "linux"), path = "no_family.rs")]
mod family;
mod placement;
mod tally;
pub mod verdict;
mod watcher;

pub use activity::{Activity, activity_during, descendants};
pub use tally::{Conditions, Subject};
pub use verdict::WatchVerdict;
pub use watcher::{Mark, Setup, Watcher};

use crate::cpuset::CpuId;
use crate::units::Share;

/// What a command and its descendants did between two looks.
#[derive(Default)]
struct FamilyUsage {
    cpu_seconds: f64,
    /// The part of that which no thread showed that was still there.
    unseen_seconds: f64,
    /// How long its threads ran or waited for a CPU. The kernel's own counts leave out steal. The rest is from the number of
    /// runnable threads, which steal does not change.
    counted_demand: f64,
    sampled_demand: f64,
    /// The CPUs that it may use.
    allowed: std::collections::BTreeSet<CpuId>,
    /// The time of the threads that were seen, by the CPU on which each last ran.
    by_cpu: placement::Placement,
    /// The id of the process that ran longest.
    busiest: Option<i32>,
}

#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema))]
pub struct CpuConditions {
    pub id: CpuId,
    /// How much this CPU counts in the whole. With a command, it is the part of the command's time that was spent here.
    pub weight: Share,
    /// Whether it was busy for under 10% of the time. Its clock is then its idle clock.
    pub idle: bool,
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub conditions: Conditions,
}

/// The conditions over one interval, or over a whole run.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema))]
pub struct Reading {
    /// When it ended, from the start of the run.
    pub seconds: f64,
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub conditions: Conditions,
    pub cpus: Vec<CpuConditions>,
}

/// The conditions since the moment before, over all CPUs.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema))]
pub struct Moment {
    pub seconds: f64,
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub conditions: Conditions,
}

/// A limit on what a run can tell.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema))]
#[cfg_attr(feature = "serde", serde(rename_all = "kebab-case"))]
pub enum Note {
    /// The run took under 0.2 s, and has no verdict.
    TooShort,
    /// The timings show no real clock, as under an emulator. The run has no verdict.
    NoClock,
    /// The command wanted under 10% of a CPU, so all CPUs count alike.
    IdleCommand,
    /// Idle CPUs count in the result, with their idle clocks.
    IdleCpus,
    /// The system does not tell where its time went, or where the command ran.
    NoSystemTimes,
    /// The system cannot keep a thread on one CPU. The run has no verdict.
    Unpinned,
    /// The hypervisor reports no steal, so the time that it took is not known.
    NoSteal,
    /// The command ran mostly on CPUs that were not sampled. The run has no verdict.
    OtherCpus,
    /// A file in `/proc` could not be read, so the time lost is not known. The run has no verdict.
    ReadFailed,
    /// The samplers got no turn for most of the command's time. The run has no verdict.
    StaleSamples,
    /// Much of the command began and ended between two polls that were far apart. The run has no verdict.
    TooFewPolls,
}

impl Note {
    pub fn rules_out_verdict(self) -> bool {
        !matches!(self, Self::IdleCommand | Self::IdleCpus | Self::NoSystemTimes | Self::NoSteal)
    }
}

/// A whole run.
pub struct Summary {
    /// `None` if the run cannot be judged. The notes then say why.
    pub verdict: Option<WatchVerdict>,
    pub notes: Vec<Note>,
    pub whole: Reading,
    pub clock_fall: Share,
    pub timeline: Vec<Moment>,
    /// The workload's CPU time, where the system tells it.
    pub cpu_seconds: Option<f64>,
}
