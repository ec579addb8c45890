//! The summary of a run of `truehz watch`, and how it compares with a baseline.

use anyhow::{Result, anyhow, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::series::Gate;
use crate::watch::verdict::SpeedChange;
use crate::watch::{Conditions, Note, Observed, WatchVerdict};
use crate::{SCHEMA, VERSION, series};
use truehz_probe::cpuset::CpuSet;

/// It changes with the sampler's instructions or the formula of the speed, since speeds are then no longer comparable.
const SAMPLER_VERSION: u32 = 1;

/// How the watched command went.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CommandRun {
    /// 128 plus the signal's number, if a signal ended it.
    pub exit_code: i32,
    pub wall_seconds: f64,
    /// Null on Windows.
    pub cpu_seconds: Option<f64>,
}

/// The earlier run that this one was compared with.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Baseline {
    pub date: String,
    pub kind_name: String,
    #[serde(default)]
    pub cpus: usize,
    pub command: Option<CommandRun>,
    #[serde(flatten)]
    pub conditions: Conditions,
    /// Null if the two cannot be compared.
    pub change: Option<SpeedChange>,
    /// The faster CPUs that the command ran on then, if it has now left them.
    #[schemars(with = "Option<String>")]
    pub left_cpus: Option<CpuSet>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct WatchReport {
    pub schema: u32,
    pub version: String,
    pub sampler_version: u32,
    pub command: Option<CommandRun>,
    /// Whether a signal cut the run short.
    #[serde(default)]
    pub interrupted: bool,
    pub baseline: Option<Baseline>,
    #[serde(flatten)]
    pub observed: Observed,
}

/// A CPU under this part of the highest clock is a slower one, where the machine does not tell its types of core.
const SLOWER_CLOCK: f64 = 0.85;

/// The faster CPUs, if over half of a command's time has moved away from them.
fn faster_cpus_left(earlier: &Observed, now: &Observed) -> Option<CpuSet> {
    let by_clock = || {
        let clocks = || now.whole.cpus.iter().filter_map(|cpu| Some((cpu.id, cpu.conditions.clock_mhz?.get())));
        let highest = clocks().map(|(_, mhz)| mhz).fold(0.0, f64::max);
        clocks().filter(|(_, mhz)| *mhz >= SLOWER_CLOCK * highest).map(|(id, _)| id).collect()
    };
    let faster = now.fastest_cpus.clone().unwrap_or_else(by_clock);
    let weight = |run: &Observed| -> f64 {
        run.whole.cpus.iter().filter(|cpu| faster.contains(cpu.id)).map(|cpu| cpu.weight.get()).sum()
    };
    (weight(earlier) - weight(now) > 0.5).then_some(faster)
}

impl WatchReport {
    /// The command's time divided by that in the baseline, if it ran to its end.
    pub fn time_ratio(&self) -> Option<f64> {
        let is_whole = !self.interrupted && !self.observed.notes.contains(&Note::TooShort);
        let now = self.command.filter(|command| command.exit_code == 0 && is_whole)?;
        Some(now.wall_seconds / self.baseline.as_ref()?.command?.wall_seconds).filter(|ratio| ratio.is_normal())
    }

    pub fn new(observed: Observed, command: Option<CommandRun>, interrupted: bool) -> Self {
        Self {
            schema: SCHEMA,
            version: VERSION.into(),
            sampler_version: SAMPLER_VERSION,
            command,
            interrupted,
            baseline: None,
            observed,
        }
    }

    /// Fails, with the reason, if nothing can be compared with this run.
    pub fn check_usable(&self) -> Result<()> {
        let conditions = &self.observed.whole.conditions;
        ensure!(
            self.sampler_version == SAMPLER_VERSION,
            "the run was made with sampler version {}, and this truehz has version {SAMPLER_VERSION}",
            self.sampler_version
        );
        ensure!(self.command.is_none_or(|command| command.exit_code == 0), "the command failed");
        ensure!(!self.observed.notes.contains(&Note::TooShort), "the run took under 0.2 s");
        ensure!(!self.interrupted, "the run was cut short");
        ensure!(
            self.observed.verdict.is_some() && SpeedChange::between(conditions, conditions).is_some(),
            "the run has no verdict"
        );
        Ok(())
    }

    /// Fails unless a run with or without a command can be compared with this one.
    pub fn check_baseline_for(&self, has_command: bool) -> Result<()> {
        self.check_usable().map_err(|error| anyhow!("{error}. Make it again"))?;
        ensure!(
            self.command.is_some() == has_command,
            "one of the two runs has a command and the other has none, so their lost time means different things"
        );
        Ok(())
    }

    /// Adds the baseline, and replaces the verdict with the comparison's.
    pub fn compared_with(mut self, earlier: &Self, max_drop: Option<f64>) -> Self {
        let Observed { date, kind, kind_name, whole, .. } = &earlier.observed;
        let now = &mut self.observed;
        let mut change = None;
        if *kind != now.kind || whole.cpus.len() != now.whole.cpus.len() {
            now.verdict = Some(WatchVerdict::OtherKind);
        } else if earlier.observed.notes.contains(&Note::IdleCommand) != now.notes.contains(&Note::IdleCommand) {
            // Other processes count as lost time in only one of the two.
            now.verdict = None;
        } else if now.verdict.is_some() {
            change = SpeedChange::between(&whole.conditions, &now.whole.conditions);
            now.verdict = change.map(|change| change.verdict(max_drop));
        }
        self.baseline = Some(Baseline {
            date: date.clone(),
            kind_name: kind_name.clone(),
            cpus: whole.cpus.len(),
            command: earlier.command,
            conditions: whole.conditions,
            change,
            left_cpus: change.and(self.command).and_then(|_| faster_cpus_left(&earlier.observed, &self.observed)),
        });
        self
    }

    /// Judges the run against its baseline.
    pub fn gate(&self, max_drop: f64) -> Gate {
        if self.interrupted {
            return Gate::Undecided("the run was cut short");
        }
        let change = self.baseline.as_ref().and_then(|baseline| baseline.change);
        Gate::of(
            change.map(|change| vec![series::GatedChange { what: "the machine's speed", fraction: change.speed }]),
            max_drop,
        )
    }
}
