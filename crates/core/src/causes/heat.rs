//! Throttling for heat, by the processor itself or by the kernel's cooling devices.

use truehz_probe::cpuset::{CpuId, CpuSet};

use super::alarms::{AlarmFile, Sensor, cooling_devices, devices, hwmon_devices};
use super::{Cause, Inquiry, Limit, Remedy, Suspect};
use crate::host::{Arch, CPU_FOLDER, Root, cpufreq_file};
use crate::words::counted;

/// The bit of Intel's thermal status register that is set while the processor throttles for heat.
pub(super) const STATUS_BIT: u64 = 1;
/// A Raspberry Pi's firmware throttles from the first, unseen by the kernel. x86 processors do from 90 to 110 °C.
const HOT_BOARD_CELSIUS: u8 = 80;
const HOT_X86_CELSIUS: u8 = 90;
/// No processor needs cooling below this. A Pi 3B+ takes its first step down here.
const COLD_CELSIUS: u8 = 60;
const CHECK_COOLING: &str = "check the fans, the heat sink and the room's temperature";

pub(super) struct Heat;

/// Whether a thermal zone or hwmon device of this name measures the processor.
fn is_processor(name: &str) -> bool {
    let name = name.replace('_', "-");
    let part = name.strip_suffix("-thermal").map(|part| part.trim_end_matches(|c: char| c.is_ascii_digit()));
    matches!(&*name, "x86-pkg-temp" | "coretemp" | "k10temp") || matches!(part, Some("cpu" | "soc"))
}

/// The files that hold the processor's temperature.
pub(super) fn thermometers(root: &Root) -> Vec<String> {
    let zones =
        devices(root, "thermal", "thermal_zone", "type").into_iter().map(|(name, folder)| (name, folder + "/temp"));
    let chips = hwmon_devices(root).map(|(name, folder)| (name, folder + "/temp1_input"));
    zones.chain(chips).filter(|(name, _)| is_processor(name)).map(|(_, path)| path).collect()
}

/// A sensor that does not work reads 0, or far too much.
pub(super) fn celsius(root: &Root, path: &str) -> Option<u8> {
    u8::try_from(root.parsed::<u32>(path)? / 1000).ok().filter(|celsius| (1..=150).contains(celsius))
}

fn hot_from(inquiry: &Inquiry) -> u8 {
    if inquiry.host.arch == Some(Arch::X86) { HOT_X86_CELSIUS } else { HOT_BOARD_CELSIUS }
}

/// The cluster that a device such as `cpufreq-cpu4` cools.
fn cooled_cluster(root: &Root, device_type: &str) -> Option<CpuSet> {
    let first: CpuId = device_type.strip_prefix("cpufreq-cpu")?.parse().ok()?;
    root.value(&cpufreq_file(first, "related_cpus")).ok()?.replace(' ', ",").parse().ok()
}

pub(super) fn alarm_files(root: &Root) -> impl Iterator<Item = AlarmFile> {
    let lowering = cooling_devices(root).filter(|(name, _)| name == "Processor" || name.starts_with("cpufreq-"));
    lowering.map(|(name, path)| AlarmFile { sensor: Sensor::Cooling, path, cpus: cooled_cluster(root, &name) })
}

/// How often a core or its package has been throttled since boot.
pub(super) fn throttle_count(root: &Root, cpu: CpuId) -> Option<u64> {
    let count =
        |unit: &str| root.parsed::<u64>(&format!("{CPU_FOLDER}/cpu{cpu}/thermal_throttle/{unit}_throttle_count"));
    Some(count("core")?.saturating_add(count("package").unwrap_or(0)))
}

impl Suspect for Heat {
    fn limits(&self, inquiry: &Inquiry) -> Vec<Limit> {
        let celsius = inquiry.events.celsius;
        let at = celsius.map(|celsius| format!(", at {celsius} °C")).unwrap_or_default();
        let counted_evidence = |times: u64| {
            format!("throttled for heat {} in this run{at}", counted(times.try_into().unwrap_or(usize::MAX), "time"))
        };
        let throttled =
            inquiry.by_alarm(Sensor::ThrottleCount, Cause::Thermal, counted_evidence, CHECK_COOLING).or_else(|| {
                let evidence = |_| format!("the processor throttles for heat{at}");
                inquiry.by_alarm(Sensor::ThermalStatus, Cause::Thermal, evidence, CHECK_COOLING)
            });
        let remedy = if celsius.is_some_and(|celsius| celsius < COLD_CELSIUS) {
            "the processor is cold, so thermald probably set that. Check its settings, or stop it and reboot"
        } else {
            "add a heat sink or a fan, or check those that it has"
        };
        let evidence = |step| format!("the kernel's cooling is at step {step}{at}");
        throttled.into_iter().chain(inquiry.by_alarm(Sensor::Cooling, Cause::Thermal, evidence, remedy)).collect()
    }

    fn hints(&self, inquiry: &Inquiry, cpus: &CpuSet) -> Vec<Limit> {
        let Some(celsius) = inquiry.events.celsius.filter(|celsius| *celsius >= hot_from(inquiry)) else {
            return Vec::new();
        };
        let evidence = format!("the processor is at {celsius} °C");
        vec![Limit::possible(Cause::Thermal, cpus.clone(), evidence, Remedy::Action(CHECK_COOLING))]
    }

    /// A cooling device knows nothing of the firmware's throttling, and a counter stands still while that is unbroken.
    fn would_show(&self, inquiry: &Inquiry) -> Option<Cause> {
        let is_cold = inquiry.events.celsius.is_some_and(|celsius| celsius < COLD_CELSIUS);
        (is_cold || inquiry.has_sensor(Sensor::Prochot)).then_some(Cause::Thermal)
    }
}
