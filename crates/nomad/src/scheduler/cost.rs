//! What an allocation holds, as Nomad's scheduler counts it.

use std::collections::BTreeMap;

use super::DeviceLabel;
use crate::Version;
use crate::api::types::Lifecycle;

/// Amounts of all that a quota can limit.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Demand {
    pub cpu_mhz: u64,
    pub cores: u64,
    pub memory_mb: u64,
    /// Each task's `memory_max`, or its `memory` where that is larger.
    pub memory_max_mb: u64,
    pub devices: BTreeMap<DeviceLabel, u64>,
}

impl Demand {
    pub fn add(&mut self, other: &Self, times: u64) {
        let add = |sum: &mut u64, amount: u64| *sum = sum.saturating_add(amount.saturating_mul(times));
        add(&mut self.cpu_mhz, other.cpu_mhz);
        add(&mut self.cores, other.cores);
        add(&mut self.memory_mb, other.memory_mb);
        add(&mut self.memory_max_mb, other.memory_max_mb);
        other.devices.iter().for_each(|(label, count)| add(self.devices.entry(label.clone()).or_default(), *count));
    }
}

/// When a task runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    Prestart,
    /// From before the main tasks until they end.
    PrestartAndMain,
    Main,
    Poststart,
    Poststop,
}

impl Lifecycle {
    /// `None` for a hook that truehz does not know.
    pub(crate) fn phase(&self) -> Option<Phase> {
        match self.hook.as_str() {
            "prestart" if self.sidecar => Some(Phase::PrestartAndMain),
            "prestart" => Some(Phase::Prestart),
            "" => Some(Phase::Main),
            "poststart" => Some(Phase::Poststart),
            "poststop" => Some(Phase::Poststop),
            _ => None,
        }
    }
}

/// The three stages of an allocation's life. Tasks of different stages never run together.
#[derive(Clone, Copy)]
enum Stage {
    Before,
    Main,
    After,
}

/// The stages in which this version of the scheduler counts a task.
fn stages_of(phase: Phase, scheduler: Version) -> &'static [Stage] {
    match phase {
        Phase::Prestart => &[Stage::Before],
        Phase::PrestartAndMain if scheduler < Version::PHASES => &[Stage::Before, Stage::Main, Stage::After],
        Phase::PrestartAndMain => &[Stage::Before, Stage::Main],
        Phase::Poststart if scheduler < Version::POSTSTART => &[],
        Phase::Main | Phase::Poststart => &[Stage::Main],
        Phase::Poststop => &[Stage::After],
    }
}

/// What one allocation holds: of each amount, what its largest stage needs. Reserved cores and devices are held through
/// all stages, so those add up.
pub(crate) fn of_allocation(tasks: impl IntoIterator<Item = (Phase, Demand)>, scheduler: Version) -> Demand {
    let is_old = scheduler < Version::PHASES;
    let mut throughout = Demand::default();
    let mut stages = <[Demand; 3]>::default();
    for (phase, mut task) in tasks {
        let cpu_mhz = if task.cores > 0 && !is_old { std::mem::take(&mut task.cpu_mhz) } else { 0 };
        let held =
            Demand { cpu_mhz, cores: task.cores, devices: std::mem::take(&mut task.devices), ..Demand::default() };
        throughout.add(&held, 1);
        for stage in stages_of(phase, scheduler) {
            stages[*stage as usize].add(&task, 1);
        }
    }
    let largest = |amount: fn(&Demand) -> u64| stages.iter().map(amount).max().unwrap_or(0);
    Demand {
        cpu_mhz: throughout.cpu_mhz.saturating_add(largest(|stage| stage.cpu_mhz)),
        memory_mb: largest(|stage| stage.memory_mb),
        memory_max_mb: largest(|stage| stage.memory_max_mb),
        ..throughout
    }
}
