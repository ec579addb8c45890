//! Follows the kernel's alarms and throttle counters over a run, and in a long run its settings too.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use truehz_probe::cpuset::{CpuId, CpuSet};
use truehz_probe::units::tidy;

use crate::host::controls::Controls;
use crate::host::{CPU_FOLDER, Root};
use crate::limit::Cause;
use crate::machine::Machine;

const THERMAL_FOLDER: &str = "sys/class/thermal";
const HWMON_FOLDER: &str = "sys/class/hwmon";
/// Intel's IA32_THERM_STATUS, and its bit that is set while another part of the board asserts PROCHOT.
const THERM_STATUS: u64 = 0x19c;
const PROCHOT_BIT: u64 = 1 << 2;
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// The pause is this many times what a look cost, so that following takes 0.1% of one CPU on a machine of any size.
const PAUSE_PER_COST: u32 = 1000;

/// A place where the kernel shows that it, or the hardware, holds the CPUs down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sensor {
    /// How often a core or its package was throttled for heat.
    ThrottleCount,
    /// The state of a cooling device that lowers the clock.
    Cooling,
    /// The percentage of idle time that a cooling device injects.
    IdleInjection,
    UnderVoltage,
    Prochot,
}

impl Sensor {
    pub(crate) fn cause(self) -> Cause {
        match self {
            Self::ThrottleCount | Self::Cooling => Cause::Thermal,
            Self::IdleInjection => Cause::IdleInjection,
            Self::UnderVoltage => Cause::UnderVoltage,
            Self::Prochot => Cause::Prochot,
        }
    }

    fn of_cooling_device(name: &str) -> Option<Self> {
        let name = name.trim_start_matches("thermal-");
        if name == "intel_powerclamp" || name.starts_with("idle-") {
            Some(Self::IdleInjection)
        } else if name == "Processor" || name.starts_with("cpufreq-") {
            Some(Self::Cooling)
        } else {
            None
        }
    }
}

/// What one sensor showed during a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Alarm {
    pub cpus: CpuSet,
    /// The highest state, or how far the counter moved.
    pub value: u64,
    /// `None` if it was on from the start, or the run was short.
    #[serde(skip)]
    pub began_seconds: Option<f64>,
}

/// What a run saw beside its measurement. This type is part of the capture format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Events {
    /// The sensors that the machine has.
    pub sensors: BTreeSet<Sensor>,
    pub alarms: BTreeMap<Sensor, Alarm>,
    #[serde(skip)]
    pub new_controls: Option<NewControls>,
}

/// Settings that changed during a long run.
#[derive(Clone, Debug)]
pub struct NewControls {
    /// When the first one changed.
    pub began_seconds: f64,
    pub latest: Controls,
}

/// A file whose value is above 0 while something holds some CPUs down.
#[derive(Clone)]
struct StateFile {
    sensor: Sensor,
    path: String,
    cpus: CpuSet,
}

pub struct Monitor {
    states: Vec<StateFile>,
    /// Each CPU's throttle count at the start. The counts since boot say nothing of this run.
    counts: BTreeMap<CpuId, u64>,
    /// The counted CPUs of each socket whose register can be read.
    sockets: Vec<CpuSet>,
    events: Events,
    due: Duration,
}

/// The cluster that a device such as `cpufreq-cpu4` cools.
fn cooled_cluster(root: &Root, device_type: &str) -> Option<CpuSet> {
    let first: CpuId = device_type.strip_prefix("cpufreq-cpu")?.parse().ok()?;
    root.value(&format!("{CPU_FOLDER}/cpu{first}/cpufreq/related_cpus")).ok()?.replace(' ', ",").parse().ok()
}

fn state_files(root: &Root, all: &CpuSet) -> Vec<StateFile> {
    let mut files = Vec::new();
    for device in root.list(THERMAL_FOLDER, |name| name.starts_with("cooling_device")) {
        let name = root.value(&format!("{THERMAL_FOLDER}/{device}/type")).unwrap_or_default();
        let Some(sensor) = Sensor::of_cooling_device(&name) else { continue };
        let cpus = cooled_cluster(root, &name).unwrap_or_else(|| all.clone());
        files.push(StateFile { sensor, path: format!("{THERMAL_FOLDER}/{device}/cur_state"), cpus });
    }
    for device in root.list(HWMON_FOLDER, |name| name.starts_with("hwmon")) {
        if root.value(&format!("{HWMON_FOLDER}/{device}/name")).as_deref() == Ok("rpi_volt") {
            let path = format!("{HWMON_FOLDER}/{device}/in0_lcrit_alarm");
            files.push(StateFile { sensor: Sensor::UnderVoltage, path, cpus: all.clone() });
        }
    }
    files
}

fn throttle_count(root: &Root, cpu: CpuId) -> Option<u64> {
    let count =
        |unit: &str| root.parsed::<u64>(&format!("{CPU_FOLDER}/cpu{cpu}/thermal_throttle/{unit}_throttle_count"));
    Some(count("core")?.saturating_add(count("package").unwrap_or(0)))
}

fn therm_status(root: &Root, socket: &CpuSet) -> Option<u64> {
    root.register(socket.iter().next()?, THERM_STATUS)
}

impl Monitor {
    /// Takes the first look. Only this machine's counters can move, so another's are not read.
    pub fn start(machine: &Machine) -> Self {
        let Machine { root, host, cpus, .. } = machine;
        let mut counts = BTreeMap::new();
        if machine.is_local() {
            counts.extend(cpus.iter().map_while(|cpu| Some((cpu, throttle_count(root, cpu)?))));
        }
        // The kernel has throttle counts exactly on the processors that have that register.
        let mut by_socket: BTreeMap<Option<usize>, Vec<CpuId>> = BTreeMap::new();
        for cpu in counts.keys() {
            by_socket.entry(host.topology.place_of(*cpu).socket).or_default().push(*cpu);
        }
        let sockets: Vec<CpuSet> = by_socket
            .into_values()
            .map(CpuSet::from_iter)
            .filter(|socket| therm_status(root, socket).is_some())
            .collect();

        let states = state_files(root, cpus);
        let mut sensors: BTreeSet<Sensor> = states.iter().map(|file| file.sensor).collect();
        sensors.extend((!counts.is_empty()).then_some(Sensor::ThrottleCount));
        sensors.extend((!sockets.is_empty()).then_some(Sensor::Prochot));
        let mut monitor =
            Self { states, counts, sockets, events: Events { sensors, ..Events::default() }, due: SHORTEST_PAUSE };
        monitor.look_at_states(machine, None);
        monitor
    }

    fn raise(&mut self, sensor: Sensor, cpus: &CpuSet, value: u64, began_seconds: Option<f64>) {
        let alarm = self.events.alarms.entry(sensor).or_insert(Alarm { cpus: CpuSet::default(), value, began_seconds });
        alarm.cpus = alarm.cpus.iter().chain(cpus.iter()).collect();
        alarm.value = alarm.value.max(value);
    }

    fn look_at_states(&mut self, machine: &Machine, seconds: Option<f64>) {
        for file in self.states.clone() {
            // intel_powerclamp shows -1 while it is off.
            if let Some(state @ 1..) = machine.root.parsed(&file.path) {
                self.raise(file.sensor, &file.cpus, state, seconds);
            }
        }
        for socket in self.sockets.clone() {
            if therm_status(&machine.root, &socket).is_some_and(|status| status & PROCHOT_BIT != 0) {
                self.raise(Sensor::Prochot, &socket, 1, seconds);
            }
        }
    }

    fn look(&mut self, machine: &Machine, seconds: Option<f64>) {
        self.look_at_states(machine, seconds);
        let moved =
            |(cpu, before): (&CpuId, &u64)| Some((*cpu, throttle_count(&machine.root, *cpu)?.checked_sub(*before)?));
        let moves: BTreeMap<CpuId, u64> =
            self.counts.iter().filter_map(moved).filter(|(_, times)| *times > 0).collect();
        if let Some(most) = moves.values().max() {
            self.raise(Sensor::ThrottleCount, &moves.keys().copied().collect(), *most, seconds);
        }
    }

    /// For a long run, which calls this as often as it likes. Returns whether a setting has just changed.
    pub fn follow(&mut self, machine: &Machine, elapsed: Duration) -> bool {
        if elapsed < self.due {
            return false;
        }
        let cost_before = truehz_probe::sys::thread_time();
        let seconds = tidy(elapsed.as_secs_f64());
        self.look(machine, Some(seconds));
        let latest = Controls::read(&machine.root, &machine.host.cpufreq);
        let earlier = self.events.new_controls.as_ref();
        let has_changed = latest != *earlier.map_or(&machine.host.controls, |earlier| &earlier.latest);
        if has_changed {
            let began_seconds = earlier.map_or(seconds, |earlier| earlier.began_seconds);
            self.events.new_controls = Some(NewControls { began_seconds, latest });
        }
        let cost = truehz_probe::sys::thread_time().saturating_sub(cost_before);
        self.due = elapsed + SHORTEST_PAUSE.max(cost * PAUSE_PER_COST);
        has_changed
    }

    /// Takes the last look. `seconds` is the length of a long run.
    pub fn finish(mut self, machine: &Machine, seconds: Option<f64>) -> Events {
        self.look(machine, seconds);
        self.events
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// A folder that stands for this machine, so that its files can change during a run.
    struct Changing(tempfile::TempDir);

    impl Changing {
        fn set(&self, file: &str, value: impl ToString) {
            let path = self.0.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, value.to_string()).unwrap();
        }

        fn set_cpu(&self, cpu: CpuId, file: &str, value: u64) {
            self.set(&format!("{CPU_FOLDER}/cpu{cpu}/{file}"), value);
        }

        fn new() -> Self {
            let folder = Self(tempfile::tempdir().unwrap());
            folder.set(&format!("{CPU_FOLDER}/online"), "0-1");
            for cpu in 0..2 {
                folder.set_cpu(cpu, "thermal_throttle/core_throttle_count", 156);
                folder.set_cpu(cpu, "cpufreq/cpuinfo_max_freq", 3_000_000);
                folder.set_cpu(cpu, "cpufreq/scaling_max_freq", 3_000_000);
            }
            folder.set("sys/class/thermal/cooling_device0/type", "intel_powerclamp");
            folder.set("sys/class/thermal/cooling_device0/cur_state", -1);
            folder.set("sys/class/thermal/cooling_device1/type", "Fan");
            folder.set("sys/class/thermal/cooling_device1/cur_state", 3);
            folder
        }

        fn machine(&self) -> Machine {
            Machine::as_if_local(Root::folder(self.0.path()).unwrap())
        }
    }

    #[test]
    fn only_what_moves_during_the_run_is_an_alarm() {
        let folder = Changing::new();
        let machine = folder.machine();
        let quiet = Monitor::start(&machine).finish(&machine, None);
        assert_eq!(quiet.sensors, [Sensor::ThrottleCount, Sensor::IdleInjection].into());
        assert!(quiet.alarms.is_empty());

        let monitor = Monitor::start(&machine);
        folder.set_cpu(1, "thermal_throttle/core_throttle_count", 168);
        let alarm = Alarm { cpus: [1].into_iter().collect(), value: 12, began_seconds: None };
        assert_eq!(monitor.finish(&machine, None).alarms, [(Sensor::ThrottleCount, alarm)].into());
    }

    #[test]
    fn a_long_run_keeps_the_time_at_which_each_thing_began() {
        let folder = Changing::new();
        let machine = folder.machine();
        let mut monitor = Monitor::start(&machine);
        let hours = |count: u64| Duration::from_secs(count * 3600);
        assert!(!monitor.follow(&machine, hours(1)));
        folder.set("sys/class/thermal/cooling_device0/cur_state", 25);
        assert!(!monitor.follow(&machine, hours(2)));
        folder.set("sys/class/thermal/cooling_device0/cur_state", 0);
        folder.set_cpu(0, "cpufreq/scaling_max_freq", 800_000);
        assert!(monitor.follow(&machine, hours(3)) && !monitor.follow(&machine, hours(4)));

        let events = monitor.finish(&machine, Some(20_000.0));
        let alarm = &events.alarms[&Sensor::IdleInjection];
        assert_eq!((alarm.value, alarm.began_seconds), (25, Some(7200.0)));
        assert_eq!(events.new_controls.unwrap().began_seconds, 10_800.0);
    }
}
