//! `truehz watch`: the probe's light sampling, joined to what the machine says of itself.

pub mod baselines;
mod report;

use std::time::SystemTime;

pub use report::{Baseline, CommandRun, WatchReport};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::{As, Same, VecSkipError};
use truehz_probe::ProbeError;
use truehz_probe::cpuset::CpuSet;
use truehz_probe::measurement::{CpuClock, Measurement, Shares, date_now};
use truehz_probe::units::{Mhz, Share};
pub use truehz_probe::watch::{
    Conditions, CpuConditions, Mark, Moment, Note, Reading, Subject, WatchVerdict, Watcher, verdict,
};
use truehz_probe::watch::{Setup, Summary};

use crate::assess::assess;
use crate::causes::Limit;
use crate::causes::Monitor;
use crate::judge::Thresholds;
use crate::machine::{Machine, Measured};
use crate::rating::{Kind, Policy};
use crate::series::{Collapse, Row, Series};

/// A whole run.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Observed {
    /// When it began, in RFC 3339.
    pub date: String,
    pub label: Option<String>,
    /// The key that identical machines share, and the same in words.
    pub kind: String,
    pub kind_name: String,
    /// The CPUs of the fastest type, where some are slower.
    #[schemars(with = "Option<String>")]
    pub fastest_cpus: Option<CpuSet>,
    /// Null if the run cannot be judged. The notes then say why.
    pub verdict: Option<WatchVerdict>,
    // A baseline from a later release may have notes that this one does not know.
    #[serde(deserialize_with = "As::<VecSkipError<Same>>::deserialize")]
    pub notes: Vec<Note>,
    #[serde(flatten)]
    pub whole: Reading,
    /// The largest fall of the clock under load, from one level to a later one.
    #[serde(default)]
    pub clock_fall: Share,
    /// What is confirmed to have held the CPUs down.
    #[serde(default, deserialize_with = "As::<VecSkipError<Same>>::deserialize")]
    pub limits: Vec<Limit>,
    /// At most 512 moments. A longer run has longer ones.
    pub timeline: Vec<Moment>,
}

/// What the probe needs to know of a machine.
pub fn setup(machine: &Machine, subject: Subject) -> Setup {
    let types: Vec<_> = machine.cpus.iter().map(|id| machine.host.core_types.get(&id)).collect();
    Setup {
        cpus: machine.cpus.clone(),
        subject,
        core_types: types.iter().filter_map(|own| types.iter().position(|other| other == own)).collect(),
        is_guest: machine.host.platform.hypervisor.is_some(),
        is_emulated: machine.host.platform.emulator.is_some(),
    }
}

/// Follows a machine's limits beside a [`Watcher`].
pub struct Observer {
    machine: Machine,
    monitor: Monitor,
    /// When a setting last changed. Only the clocks since then can confirm it.
    settled: Mark,
    date: String,
}

/// A CPU's conditions in the form that the judge reads. `settled` has its clock under the final settings.
fn as_reading(whole: &CpuConditions, settled: &CpuConditions) -> CpuClock {
    let conditions = &whole.conditions;
    let shares = conditions.lost_share.map(|lost| Shares {
        delivered: (1.0 - lost.get()).into(),
        other_processes: conditions.other_processes_share.unwrap_or_default(),
        quota: conditions.quota_share.unwrap_or_default(),
        steal: conditions.steal_share.unwrap_or_default(),
    });
    CpuClock { shares, ..CpuClock::at(whole.id, if settled.idle { None } else { settled.conditions.clock_mhz }) }
}

impl Observer {
    pub fn start(machine: Machine, subject: Subject) -> Result<(Self, Watcher), ProbeError> {
        let monitor = machine.monitor();
        let watcher = Watcher::start(setup(&machine, subject))?;
        Ok((Self { machine, monitor, settled: Mark::default(), date: date_now() }, watcher))
    }

    /// Call it after each poll.
    pub fn follow(&mut self, watcher: &Watcher) {
        if self.monitor.follow(&self.machine.root, &self.machine.host, &self.machine.controls, watcher.elapsed()) {
            self.settled = watcher.mark();
        }
    }

    pub fn finish(self, watcher: Watcher) -> Observed {
        let Self { machine, monitor, settled, date } = self;
        let settled = watcher.reading_since(&settled);
        let Summary { verdict, notes, whole, clock_fall, timeline, .. } = watcher.finish();
        let cpus = whole.cpus.iter().zip(&settled.cpus).map(|(whole, settled)| as_reading(whole, settled)).collect();
        let measured = Measured {
            measurement: Ok(Measurement::of_cpus(cpus)),
            events: monitor.finish(&machine.root, Some(whole.seconds)),
        };
        // Samples of a CPU that is only partly busy cannot show it to be slow, so no limit is listed as possible.
        let mut limits =
            assess(machine.with(&measured), &Policy::default(), &Thresholds::DEFAULT, None).assessment.limits;
        limits.retain(|limit| limit.is_confirmed);

        let received = |moment: &Moment| {
            let Conditions { steal_share, quota_share, .. } = moment.conditions;
            (moment.seconds, quota_share.map(|quota| 1.0 - quota.get() - steal_share.unwrap_or_default().get()))
        };
        if let Some(collapse) = Collapse::of(&timeline.iter().map(received).collect::<Vec<_>>()) {
            collapse.date(&mut limits);
        }
        let Kind { key, name, .. } = Kind::of(&machine.host);
        Observed {
            fastest_cpus: Some(machine.fastest_cpus()).filter(|fastest| *fastest != machine.cpus),
            date,
            label: machine.label,
            kind: key,
            kind_name: name,
            verdict,
            notes,
            whole,
            clock_fall,
            limits,
            timeline,
        }
    }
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

fn series(began: Option<SystemTime>, rows: Vec<Row>) -> Series {
    let names = [
        "speed",
        "clock_mhz",
        "shared_core_share",
        "lost_share",
        "steal_share",
        "quota_share",
        "other_processes_share",
    ];
    Series { names: names.map(String::from).into(), rows, began }
}

/// One reading of a run that `began` then: a row for all CPUs, and with `per_cpu` one for each.
pub fn series_of(reading: &Reading, began: SystemTime, per_cpu: bool) -> Series {
    let mut rows = vec![row(reading.seconds, "all", &reading.conditions)];
    if per_cpu {
        rows.extend(reading.cpus.iter().map(|cpu| row(reading.seconds, cpu.id, &cpu.conditions)));
    }
    series(Some(began), rows)
}

impl Observed {
    /// A row for each moment, at its end.
    pub fn series(&self) -> Series {
        let rows = self.timeline.iter().map(|moment| row(moment.seconds, "all", &moment.conditions)).collect();
        series(humantime::parse_rfc3339(&self.date).ok(), rows)
    }

    /// How unsteady the run was by itself, whatever its verdict against a baseline.
    pub fn unsteadiness(&self) -> f64 {
        verdict::unsteadiness(&self.whole.conditions, self.clock_fall)
    }
}
