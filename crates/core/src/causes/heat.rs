//! Throttling for heat, by the processor itself or by the kernel's cooling devices.

use truehz_probe::cpuset::{CpuId, CpuSet};

use super::alarms::{AlarmFile, Sensor, cooling_devices};
use super::{Cause, Inquiry, Limit, Suspect};
use crate::host::{CPU_FOLDER, Root, cpufreq_file};
use crate::words::counted;

pub(super) struct Heat;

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
        let throttled = inquiry.by_alarm(
            Sensor::ThrottleCount,
            Cause::Thermal,
            |times| {
                format!("throttled for heat {} in this run", counted(times.try_into().unwrap_or(usize::MAX), "time"))
            },
            "check the fans, the heat sink and the room's temperature",
        );
        let cooled = inquiry.by_alarm(
            Sensor::Cooling,
            Cause::Thermal,
            |step| format!("the kernel's cooling is at step {step}"),
            "add a heat sink or a fan, or check those that it has",
        );
        throttled.into_iter().chain(cooled).collect()
    }

    fn would_show(&self, inquiry: &Inquiry) -> Option<Cause> {
        (inquiry.has_sensor(Sensor::ThrottleCount) || inquiry.has_sensor(Sensor::Cooling)).then_some(Cause::Thermal)
    }
}
