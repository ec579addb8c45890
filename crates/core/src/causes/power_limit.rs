//! A RAPL limit on the processor's power.

use truehz_probe::cpuset::CpuSet;

use super::{Cause, Inquiry, Limit, Remedy, Suspect};
use crate::host::Root;

const FOLDER: &str = "sys/class/powercap";
/// A limit under this part of the processor's design power has been lowered.
const LOWERED: f64 = 0.9;

/// The lowest long-term limit of any package.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct PowerLimits(Option<PowerLimit>);

#[derive(Clone, Copy, Debug, PartialEq)]
struct PowerLimit {
    watts: f64,
    /// What the processor is designed for.
    most_watts: f64,
}

fn limit_of(root: &Root, zone: &str) -> Option<PowerLimit> {
    let path = |file: &str| format!("{FOLDER}/{zone}/{file}");
    if !root.value(&path("name")).ok()?.starts_with("package") || root.parsed(&path("enabled")) != Some(1u8) {
        return None;
    }
    let watts = |file: &str| root.parsed(&path(file)).map(|microwatts: u64| microwatts as f64 / 1e6);
    Some(PowerLimit { watts: watts("constraint_0_power_limit_uw")?, most_watts: watts("constraint_0_max_power_uw")? })
}

impl PowerLimits {
    pub(super) fn read(root: &Root) -> Self {
        let zones = root.list(FOLDER, |name| name.starts_with("intel-rapl"));
        Self(zones.iter().filter_map(|zone| limit_of(root, zone)).min_by(|a, b| a.watts.total_cmp(&b.watts)))
    }
}

impl Suspect for PowerLimits {
    fn hints(&self, _: &Inquiry, cpus: &CpuSet) -> Vec<Limit> {
        let Some(limit) = self.0.filter(|limit| limit.watts < limit.most_watts * LOWERED) else { return Vec::new() };
        let evidence = format!("RAPL allows {:.1} W of {:.0} W", limit.watts, limit.most_watts);
        let remedy =
            Remedy::Action("find what lowered it: thermald, a weak power supply, or a power cap in the firmware");
        vec![Limit::possible(Cause::PowerLimit, cpus.clone(), evidence, remedy)]
    }

    fn would_show(&self, _: &Inquiry) -> Option<Cause> {
        self.0.is_some().then_some(Cause::PowerLimit)
    }
}
