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
    /// The base clock on POWER, whose maximum is the turbo clock.
    pub nominal: Option<Mhz>,
    pub max: StatedClock,
    pub cppc_nominal: StatedClock,

    pub driver: Option<String>,
}

/// The path of one of a CPU's cpufreq files.
pub(crate) fn cpufreq_file(cpu: CpuId, name: &str) -> String {
    format!("{CPU_FOLDER}/cpu{cpu}/cpufreq/{name}")
}

pub(crate) fn cpufreq_clock(root: &Root, cpu: CpuId, name: &str) -> Option<Mhz> {
    root.parsed(&cpufreq_file(cpu, name)).and_then(Mhz::from_khz)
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
            nominal: cpufreq_clock(root, cpu, "cpuinfo_nominal_freq"),
            max: clock("cpufreq/cpuinfo_max_freq", Mhz::from_khz),
            cppc_nominal: clock("acpi_cppc/nominal_freq", Mhz::from_whole),

            driver: root.name(&path("cpufreq/scaling_driver")),
        }
    }
}
