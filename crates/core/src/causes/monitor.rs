//! Follows the kernel's alarms and throttle counters over a run, and in a long run its settings too.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use truehz_probe::cpuset::{CpuId, CpuSet};
use truehz_probe::units::tidy;

use super::alarms::{Alarm, AlarmFile, Events, NewControls, Sensor};
use super::heat::throttle_count;
use super::{Controls, heat, idle_injection, prochot, under_voltage};
use crate::host::{Host, Root};

/// Intel's IA32_THERM_STATUS.
const THERM_STATUS: u64 = 0x19c;
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// The pause is this many times what a look cost, so that following takes 0.1% of one CPU on a machine of any size.
const PAUSE_PER_COST: u32 = 1000;

pub struct Monitor {
    cpus: CpuSet,
    files: Vec<AlarmFile>,
    thermometers: Vec<String>,
    /// Each CPU's throttle count at the start. The counts since boot say nothing of this run.
    counts: BTreeMap<CpuId, u64>,
    /// The counted CPUs of each socket whose register can be read.
    sockets: Vec<CpuSet>,
    events: Events,
    due: Duration,
}

fn therm_status(root: &Root, socket: &CpuSet) -> Option<u64> {
    root.register(socket.iter().next()?, THERM_STATUS)
}

impl Monitor {
    /// Takes the first look. Counters are read only if they can move, as `is_live` says.
    pub fn start(root: &Root, host: &Host, cpus: &CpuSet, is_live: bool) -> Self {
        let mut counts = BTreeMap::new();
        if is_live {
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

        let files: Vec<AlarmFile> = heat::alarm_files(root)
            .chain(idle_injection::alarm_files(root))
            .chain(under_voltage::alarm_files(root))
            .collect();
        let mut sensors: BTreeSet<Sensor> = files.iter().map(|file| file.sensor).collect();
        sensors.extend((!counts.is_empty()).then_some(Sensor::ThrottleCount));
        sensors.extend((!sockets.is_empty()).then_some(Sensor::Prochot));
        let events = Events { sensors, ..Events::default() };
        let mut monitor = Self {
            cpus: cpus.clone(),
            files,
            thermometers: heat::thermometers(root),
            counts,
            sockets,
            events,
            due: SHORTEST_PAUSE,
        };
        monitor.look_at_states(root, None);
        monitor
    }

    fn raise(&mut self, sensor: Sensor, cpus: &CpuSet, value: u64, began_seconds: Option<f64>) {
        let alarm = self.events.alarms.entry(sensor).or_insert(Alarm { cpus: CpuSet::default(), value, began_seconds });
        alarm.cpus = alarm.cpus.iter().chain(cpus.iter()).collect();
        alarm.value = alarm.value.max(value);
    }

    fn look_at_states(&mut self, root: &Root, seconds: Option<f64>) {
        for file in self.files.clone() {
            // intel_powerclamp shows -1 while it is off.
            if let Some(state @ 1..) = root.parsed(&file.path) {
                self.raise(file.sensor, &file.cpus.unwrap_or(self.cpus.clone()), state, seconds);
            }
        }
        for socket in self.sockets.clone() {
            let status = therm_status(root, &socket).unwrap_or(0);
            for (bit, sensor) in [(prochot::STATUS_BIT, Sensor::Prochot), (heat::STATUS_BIT, Sensor::ThermalStatus)] {
                if status & bit != 0 {
                    self.raise(sensor, &socket, 1, seconds);
                }
            }
        }
        let hottest = self.thermometers.iter().filter_map(|path| heat::celsius(root, path)).max();
        self.events.celsius = self.events.celsius.max(hottest);
    }

    fn look(&mut self, root: &Root, seconds: Option<f64>) {
        self.look_at_states(root, seconds);
        let moved = |(cpu, before): (&CpuId, &u64)| Some((*cpu, throttle_count(root, *cpu)?.checked_sub(*before)?));
        let moves: BTreeMap<CpuId, u64> =
            self.counts.iter().filter_map(moved).filter(|(_, times)| *times > 0).collect();
        if let Some(most) = moves.values().max() {
            self.raise(Sensor::ThrottleCount, &moves.keys().copied().collect(), *most, seconds);
        }
    }

    /// For a long run, which calls this as often as it likes. Returns whether a setting has just changed.
    pub fn follow(&mut self, root: &Root, host: &Host, at_start: &Controls, elapsed: Duration) -> bool {
        if elapsed < self.due {
            return false;
        }
        let cost_before = truehz_probe::sys::thread_time();
        let seconds = tidy(elapsed.as_secs_f64());
        self.look(root, Some(seconds));
        let latest = Controls::read(root, host);
        let earlier = self.events.new_controls.as_ref();
        let has_changed = latest != *earlier.map_or(at_start, |earlier| &earlier.latest);
        if has_changed {
            let began_seconds = earlier.map_or(seconds, |earlier| earlier.began_seconds);
            self.events.new_controls = Some(NewControls { began_seconds, latest });
        }
        let cost = truehz_probe::sys::thread_time().saturating_sub(cost_before);
        self.due = elapsed + SHORTEST_PAUSE.max(cost * PAUSE_PER_COST);
        has_changed
    }

    /// Takes the last look. `seconds` is the length of a long run.
    pub fn finish(mut self, root: &Root, seconds: Option<f64>) -> Events {
        self.look(root, seconds);
        self.events
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::host::CPU_FOLDER;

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

        fn open(&self) -> (Root, Host) {
            let root = Root::folder(self.0.path()).unwrap();
            let host = Host::read(&root, None).unwrap();
            (root, host)
        }
    }

    #[test]
    fn only_what_moves_during_the_run_is_an_alarm() {
        let folder = Changing::new();
        let (root, host) = folder.open();
        let quiet = Monitor::start(&root, &host, &host.topology.online, true).finish(&root, None);
        assert_eq!(quiet.sensors, [Sensor::ThrottleCount, Sensor::IdleInjection].into());
        assert!(quiet.alarms.is_empty());

        let monitor = Monitor::start(&root, &host, &host.topology.online, true);
        folder.set_cpu(1, "thermal_throttle/core_throttle_count", 168);
        let alarm = Alarm { cpus: [1].into_iter().collect(), value: 12, began_seconds: None };
        assert_eq!(monitor.finish(&root, None).alarms, [(Sensor::ThrottleCount, alarm)].into());
    }

    #[test]
    fn a_long_run_keeps_the_time_at_which_each_thing_began() {
        let folder = Changing::new();
        let (root, host) = folder.open();
        let mut monitor = Monitor::start(&root, &host, &host.topology.online, true);
        let controls = Controls::read(&root, &host);
        let hours = |count: u64| Duration::from_secs(count * 3600);
        assert!(!monitor.follow(&root, &host, &controls, hours(1)));
        folder.set("sys/class/thermal/cooling_device0/cur_state", 25);
        assert!(!monitor.follow(&root, &host, &controls, hours(2)));
        folder.set("sys/class/thermal/cooling_device0/cur_state", 0);
        folder.set_cpu(0, "cpufreq/scaling_max_freq", 800_000);
        assert!(
            monitor.follow(&root, &host, &controls, hours(3)) && !monitor.follow(&root, &host, &controls, hours(4))
        );

        let events = monitor.finish(&root, Some(20_000.0));
        let alarm = &events.alarms[&Sensor::IdleInjection];
        assert_eq!((alarm.value, alarm.began_seconds), (25, Some(7200.0)));
        assert_eq!(events.new_controls.unwrap().began_seconds, 10_800.0);
    }
}
