//! Samples a machine lightly while something else runs on it. `docs/watch.md` has the method.

mod family;
mod placement;
mod tally;
pub mod verdict;
mod watcher;

use std::sync::mpsc;
use std::sync::mpsc::RecvTimeoutError;
use std::thread;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::{As, Same, VecSkipError};
pub use tally::{Conditions, Subject};
use truehz_probe::cpuset::CpuId;
use truehz_probe::units::{Mhz, Share};
use truehz_probe::{LIGHT_THREAD_NAME, ProbeError};
pub use verdict::WatchVerdict;
pub use watcher::Watcher;

use crate::machine::Machine;
use crate::series::{Row, Series};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CpuConditions {
    pub id: CpuId,
    /// How much this CPU counts in the whole. With a command, it is the part of the command's time that was spent here.
    pub weight: Share,
    /// Whether it was busy for under 10% of the time. Its clock is then its idle clock.
    pub idle: bool,
    #[serde(flatten)]
    pub conditions: Conditions,
}

/// The conditions over one interval, or over a whole run.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Reading {
    /// When it ended, from the start of the run.
    pub seconds: f64,
    #[serde(flatten)]
    pub conditions: Conditions,
    pub cpus: Vec<CpuConditions>,
}

/// The conditions since the moment before, over all CPUs.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Moment {
    pub seconds: f64,
    #[serde(flatten)]
    pub conditions: Conditions,
}

/// A limit on what a run can tell.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Note {
    /// The run took under 0.2 s, and has no verdict.
    TooShort,
    /// The timings show no real clock, as under an emulator. The run has no verdict.
    NoClock,
    /// The command used under 10% of a CPU, so all CPUs count alike.
    IdleCommand,
    /// Idle CPUs count in the result, with their idle clocks.
    IdleCpus,
    /// The system does not tell where its time went, or where the command ran.
    NoSystemTimes,
    /// The system cannot keep a thread on one CPU.
    Unpinned,
}

/// A whole run.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Observed {
    /// When it began, in RFC 3339.
    pub date: String,
    pub label: Option<String>,
    /// The key that identical machines share, and the same in words.
    pub kind: String,
    pub kind_name: String,
    /// Null if the run cannot be judged. The notes then say why.
    pub verdict: Option<WatchVerdict>,
    // A baseline from a later release may have notes that this one does not know.
    #[serde(deserialize_with = "As::<VecSkipError<Same>>::deserialize")]
    pub notes: Vec<Note>,
    #[serde(flatten)]
    pub whole: Reading,
    /// At most 512 moments. A longer run has longer ones.
    pub timeline: Vec<Moment>,
}

/// Watches this process and its descendants for as long as `work` runs.
pub fn around<T>(machine: Machine, work: impl FnOnce() -> T) -> Result<(T, Observed), ProbeError> {
    let first_cpu = machine.cpus.iter().next().unwrap_or_default();
    let mut watcher = Watcher::start(machine, Subject::Command)?;
    let result = thread::scope(|scope| {
        // Nothing is sent. The polling ends when the sender is dropped, which a panic in `work` does too.
        let (_sender, receiver) = mpsc::channel::<()>();
        let watcher = &mut watcher;
        let poll = move || {
            while receiver.recv_timeout(watcher.pause()) == Err(RecvTimeoutError::Timeout) {
                watcher.poll();
            }
            watcher.poll();
        };
        let spawned = thread::Builder::new().name(LIGHT_THREAD_NAME.into()).spawn_scoped(scope, poll);
        spawned.map_err(|error| ProbeError::Spawn(first_cpu, error))?;
        Ok(work())
    })?;
    Ok((result, watcher.finish()))
}

fn row(seconds: f64, cpu: impl ToString, conditions: &Conditions) -> Row {
    let mut values = vec![conditions.speed, conditions.clock_mhz.map(Mhz::get)];
    let shares = [
        conditions.shared_core_share,
        conditions.lost_share,
        conditions.steal_share,
        conditions.quota_share,
        conditions.other_processes_share,
    ];
    values.extend(shares.map(|share| share.map(Share::get)));
    Row { seconds, cpu: Some(cpu.to_string()), values }
}

fn series(rows: Vec<Row>) -> Series {
    let names = [
        "speed",
        "clock_mhz",
        "shared_core_share",
        "lost_share",
        "steal_share",
        "quota_share",
        "other_processes_share",
    ];
    Series { names: names.map(String::from).into(), rows }
}

impl Reading {
    /// A row for all CPUs, and then one for each.
    pub fn series(&self) -> Series {
        let mut rows = vec![row(self.seconds, "all", &self.conditions)];
        rows.extend(self.cpus.iter().map(|cpu| row(self.seconds, cpu.id, &cpu.conditions)));
        series(rows)
    }
}

impl Observed {
    /// A row for each moment, at its end.
    pub fn series(&self) -> Series {
        series(self.timeline.iter().map(|moment| row(moment.seconds, "all", &moment.conditions)).collect())
    }
}
