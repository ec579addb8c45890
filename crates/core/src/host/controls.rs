//! The settings that can hold a clock down. A file that matters only in rare cases is read only in those.

use std::collections::BTreeMap;

use truehz_probe::cpuset::CpuId;
use truehz_probe::units::Mhz;

use super::topology::CPU_FOLDER;
use super::{CpuFreq, Root};

const POWERCAP_FOLDER: &str = "sys/class/powercap";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Controls {
    pub cpus: BTreeMap<CpuId, CpuControls>,
    /// intel_pstate's ceiling, in percent of the maximum clock.
    pub max_perf_pct: Option<u8>,
    pub turbo: Option<TurboSwitch>,
    /// ACPI's `platform_profile`, and the first CPU's `energy_performance_preference`.
    pub profile: Option<String>,
    pub preference: Option<String>,
    /// The lowest long-term limit of any package.
    pub power_limit: Option<PowerLimit>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CpuControls {
    pub scaling_max: Option<Mhz>,
    /// The firmware's ceiling, which also lowers `scaling_max`.
    pub bios_limit: Option<Mhz>,
    pub governor: Option<String>,
    /// The clock at which the governor keeps the CPU under any load, if it does that.
    pub pinned: Option<Mhz>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TurboSwitch {
    /// Its path in the folder of the CPUs.
    pub file: &'static str,
    /// The value that allows turbo.
    pub on: u8,
    pub is_off: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PowerLimit {
    pub watts: f64,
    /// What the processor is designed for.
    pub most_watts: f64,
}

impl CpuControls {
    fn read(root: &Root, cpu: CpuId, freq: &CpuFreq) -> Self {
        let path = |file: &str| format!("{CPU_FOLDER}/cpu{cpu}/cpufreq/{file}");
        let clock = |file: &str| root.parsed(&path(file)).and_then(Mhz::from_khz);
        let scaling_max = clock("scaling_max_freq");
        let is_capped = scaling_max.is_some() && scaling_max < freq.max.clone().ok();
        let governor = root.name(&path("scaling_governor"));
        // These drivers choose the clock themselves. Their `powersave` is the default, and reaches turbo.
        let is_autonomous =
            matches!(freq.driver.as_deref(), Some("intel_pstate" | "amd-pstate-epp" | "amd_pstate_epp"));
        let pinned = match governor.as_deref() {
            Some("powersave") if !is_autonomous => clock("scaling_min_freq").or_else(|| clock("cpuinfo_min_freq")),
            Some("userspace") => clock("scaling_setspeed"),
            _ => None,
        };
        Self { scaling_max, bios_limit: if is_capped { clock("bios_limit") } else { None }, governor, pinned }
    }
}

/// The switch that is off, or else any. Each CPU may have its own, and the first CPU's stands for those.
fn turbo_switch(root: &Root) -> Option<TurboSwitch> {
    let read = |(file, on): (&'static str, u8)| {
        let value: u8 = root.parsed(&format!("{CPU_FOLDER}/{}", file.replace('*', "0")))?;
        Some(TurboSwitch { file, on, is_off: value != on })
    };
    let switches = [("intel_pstate/no_turbo", 0), ("cpufreq/boost", 1), ("cpu*/cpufreq/boost", 1)];
    switches.into_iter().filter_map(read).min_by_key(|switch| !switch.is_off)
}

fn power_limit_of(root: &Root, zone: &str) -> Option<PowerLimit> {
    let path = |file: &str| format!("{POWERCAP_FOLDER}/{zone}/{file}");
    if !root.value(&path("name")).ok()?.starts_with("package") || root.parsed(&path("enabled")) != Some(1u8) {
        return None;
    }
    let watts = |file: &str| root.parsed(&path(file)).map(|microwatts: u64| microwatts as f64 / 1e6);
    Some(PowerLimit { watts: watts("constraint_0_power_limit_uw")?, most_watts: watts("constraint_0_max_power_uw")? })
}

impl Controls {
    pub(crate) fn read(root: &Root, cpufreq: &BTreeMap<CpuId, CpuFreq>) -> Self {
        let scaled = cpufreq.iter().filter(|(_, freq)| freq.max.is_ok());
        let cpus: BTreeMap<CpuId, CpuControls> =
            scaled.map(|(cpu, freq)| (*cpu, CpuControls::read(root, *cpu, freq))).collect();
        let preference_of = |cpu| root.name(&format!("{CPU_FOLDER}/cpu{cpu}/cpufreq/energy_performance_preference"));
        let zones = root.list(POWERCAP_FOLDER, |name| name.starts_with("intel-rapl"));
        Self {
            max_perf_pct: root.parsed(&format!("{CPU_FOLDER}/intel_pstate/max_perf_pct")),
            turbo: turbo_switch(root),
            profile: root.name("sys/firmware/acpi/platform_profile"),
            preference: cpus.keys().next().and_then(preference_of),
            power_limit: zones
                .iter()
                .filter_map(|zone| power_limit_of(root, zone))
                .min_by(|a, b| a.watts.total_cmp(&b.watts)),
            cpus,
        }
    }

    pub(crate) fn is_turbo_off(&self) -> bool {
        self.turbo.as_ref().is_some_and(|switch| switch.is_off)
    }
}
