//! The clocks that cpufreq and ACPI's CPPC state. The current clock is skipped: it is slow to read, and meaningless.

use truehz_probe::cpuset::CpuId;
use truehz_probe::units::Mhz;

use super::StatedClock;
use super::root::{ReadError, Root};
use super::topology::CPU_FOLDER;
use crate::text;

#[derive(Debug)]
pub struct CpuFreq {
    pub base: StatedClock,
    pub max: StatedClock,
    pub cppc_nominal: StatedClock,
    /// What an operator or a thermal daemon has limited the clock to.
    pub limit: Option<Mhz>,
    /// How many times the core or its package has been thermally throttled since boot.
    pub throttlings: u64,
    pub driver: Option<String>,
    pub governor: Option<String>,
}

/// Whether turbo is disabled. Each cpufreq driver has its own switch for it.
pub(super) fn is_turbo_off(root: &Root) -> bool {
    let switch = |file: &str| root.parsed::<u8>(&format!("{CPU_FOLDER}/{file}"));
    switch("intel_pstate/no_turbo") == Some(1) || switch("cpufreq/boost") == Some(0)
}

impl CpuFreq {
    pub(super) fn read(root: &Root, cpu: CpuId) -> Self {
        let path = |file: &str| format!("{CPU_FOLDER}/cpu{cpu}/{file}");
        let clock = |file: &str, unit: fn(u64) -> Option<Mhz>| match root.value(&path(file)) {
            Ok(value) if value.is_empty() => Err(format!("{file} is empty")),
            Ok(value) => value
                .parse()
                .ok()
                .and_then(unit)
                .ok_or_else(|| format!("{file} holds \"{}\"", text::name(&value).unwrap_or_default())),
            Err(ReadError::Missing) => Err(format!("no {file} in sysfs")),
            Err(error) => Err(format!("{file}: {error}")),
        };
        Self {
            base: clock("cpufreq/base_frequency", Mhz::from_khz),
            max: clock("cpufreq/cpuinfo_max_freq", Mhz::from_khz),
            cppc_nominal: clock("acpi_cppc/nominal_freq", Mhz::from_whole),
            limit: clock("cpufreq/scaling_max_freq", Mhz::from_khz).ok(),
            throttlings: ["core", "package"]
                .iter()
                .filter_map(|unit| root.parsed(&path(&format!("thermal_throttle/{unit}_throttle_count"))))
                .max()
                .unwrap_or(0),
            driver: root.name(&path("cpufreq/scaling_driver")),
            governor: root.name(&path("cpufreq/scaling_governor")),
        }
    }

    /// Whether the governor keeps the lowest clock under any load, as `powersave` does except with these two drivers.
    pub(crate) fn is_held_low(&self) -> bool {
        self.governor.as_deref() == Some("powersave")
            && !matches!(self.driver.as_deref(), Some("intel_pstate" | "amd-pstate-epp" | "amd_pstate_epp"))
    }
}
