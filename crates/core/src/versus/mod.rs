//! `truehz versus`: whether a new command is slower than an old one.
//!
//! Two processes that are pinned to one CPU take turns every few milliseconds, so they meet the same clock and the same
//! neighbours. The ratio of their CPU times is therefore steady where the machine is not. CPU time is blind to waiting and
//! to lost parallelism, so both commands also run alone. Nothing here starts a process: a [`Racetrack`] does that.

mod estimate;
mod method;
mod race;
#[cfg(test)]
mod tests;

pub use estimate::Estimate;
pub use race::{Options, race};
use schemars::JsonSchema;
use serde::Serialize;
use truehz_probe::cpuset::CpuId;
use truehz_probe::watch::Activity;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Side {
    Old,
    New,
}

/// One value for each command.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Both<T> {
    pub old: T,
    pub new: T,
}

impl<T> Both<T> {
    pub fn by(mut value: impl FnMut(Side) -> T) -> Self {
        Self { old: value(Side::Old), new: value(Side::New) }
    }

    pub fn of(&self, side: Side) -> &T {
        if side == Side::Old { &self.old } else { &self.new }
    }
}

impl Side {
    pub const ALL: [Self; 2] = [Self::Old, Self::New];

    pub fn other(self) -> Self {
        if self == Self::Old { Self::New } else { Self::Old }
    }
}

/// One run of one command.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Times {
    pub wall_seconds: f64,
    /// Of all of its processes that were waited for. Null on Windows.
    pub cpu_seconds: Option<f64>,
    /// How often its threads gave up the CPU to wait: their voluntary context switches. `None` on Windows.
    #[serde(skip)]
    pub waits: Option<u32>,
    /// Known only for a run alone.
    #[serde(skip)]
    pub activity: Option<Activity>,
}

/// One run of each command.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Round {
    /// The CPU that they shared. Null if each ran alone.
    pub cpu: Option<CpuId>,
    /// The one that was started first.
    pub first: Side,
    #[serde(flatten)]
    pub times: Both<Times>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    /// Both run on one CPU at the same time, and their CPU times are compared.
    SharedCpu,
    /// They run one after the other, and their wall times are compared.
    Alternating,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Same,
    Faster,
    Slower,
    Inconclusive,
}

/// Why CPU time on a shared CPU would not show the commands' speed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Obstacle {
    /// This system cannot pin a command, or does not tell what its processes do.
    Unsupported,
    /// A command uses hardly any CPU time itself. Its work may be done by a daemon or in a container.
    WorkElsewhere,
    Waits,
    Parallel,
    FailsTogether,
    SteadierAlone,
}

/// Why there is no verdict.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Doubt {
    OutOfTime,
    Interrupted,
    TooShort,
    /// A command takes equally long however much CPU time it gets.
    FixedTime,
    /// The runs alone give another verdict than the shared ones.
    Contradicted,
    /// A command ends before its processes do, so a part of its work is not timed.
    LeavesProcesses,
}

/// Why a round has no times.
#[derive(Debug)]
pub enum Mishap {
    Interrupted,
    Failed(Failure),
    /// A command left processes behind, which have now been ended.
    LeftRunning,
    /// No command could be started.
    Broken(std::io::Error),
}

/// A command that did not exit with 0.
#[derive(Debug)]
pub struct Failure {
    pub side: Side,
    /// Such as "exit status: 1".
    pub status: String,
    /// The end of what it printed.
    pub output: String,
}

/// Runs the commands.
pub trait Racetrack {
    /// With `is_followed`, it also finds the command's [`Activity`].
    fn alone(&mut self, side: Side, is_followed: bool) -> Result<Times, Mishap>;

    /// Both run to their end, also if one fails, so that each can clean up.
    fn together(&mut self, cpu: CpuId, first: Side) -> Result<Both<Times>, Mishap>;

    /// Since the start.
    fn seconds(&self) -> f64;

    /// Called after each round that counts.
    fn show(&mut self, _rounds: usize, _estimate: Option<Estimate>) {}
}

/// What `truehz versus` found.
#[derive(Debug, Serialize, JsonSchema)]
pub struct VersusReport {
    pub schema: u32,
    pub version: &'static str,
    pub commands: Both<String>,
    pub verdict: Verdict,
    /// Null unless the verdict is `inconclusive`.
    pub doubt: Option<Doubt>,
    pub method: Method,
    /// What speaks against `shared-cpu`. Unless that was forced, it is why the commands alternated.
    pub obstacle: Option<Obstacle>,
    /// The new command's time divided by the old one's, and its 95% interval. Null before the second round.
    pub ratio: Option<f64>,
    pub ratio_low: Option<f64>,
    pub ratio_high: Option<f64>,
    /// The smallest change that matters, as a fraction.
    pub margin: f64,
    pub seconds: f64,
    /// The rounds that were compared.
    pub rounds: Vec<Round>,
    /// The other rounds in which each ran alone. The first warms the caches.
    pub rounds_alone: Vec<Round>,
}
