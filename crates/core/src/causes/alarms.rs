//! The kernel's alarms, and what they showed during a run.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use truehz_probe::cpuset::CpuSet;

use super::Controls;
use crate::host::Root;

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
    /// The processor says that it throttles for heat just now. It is in the register that has PROCHOT.
    ThermalStatus,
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
    /// The processor's highest temperature.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub celsius: Option<u8>,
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
pub(super) struct AlarmFile {
    pub sensor: Sensor,
    pub path: String,
    /// `None` for all.
    pub cpus: Option<CpuSet>,
}

/// The name and the folder of each device of a class whose folder starts with `start`. `name_file` holds its name.
pub(super) fn devices(root: &Root, class: &str, start: &str, name_file: &str) -> Vec<(String, String)> {
    let folder = format!("sys/class/{class}");
    let named = |device: String| {
        Some((root.value(&format!("{folder}/{device}/{name_file}")).ok()?, format!("{folder}/{device}")))
    };
    root.list(&folder, |name| name.starts_with(start)).into_iter().filter_map(named).collect()
}

/// The type of each cooling device, and the file with its state.
pub(super) fn cooling_devices(root: &Root) -> impl Iterator<Item = (String, String)> {
    let all = devices(root, "thermal", "cooling_device", "type").into_iter();
    all.map(|(name, folder)| (name.trim_start_matches("thermal-").into(), format!("{folder}/cur_state")))
}

pub(super) fn hwmon_devices(root: &Root) -> impl Iterator<Item = (String, String)> {
    devices(root, "hwmon", "hwmon", "name").into_iter()
}
