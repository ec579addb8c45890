//! A RAPL limit on the processor's power.

use truehz_probe::cpuset::CpuSet;

use super::{Cause, Inquiry, JudgedCpu, Limit, Remedy, Suspect};
use crate::host::Root;

const FOLDER: &str = "sys/class/powercap";
/// A limit under this part of the processor's design power has been lowered.
const LOWERED: f64 = 0.9;

/// The long-term and the short-term limit of a zone. Either can bind.
const CONSTRAINTS: [&str; 2] = ["constraint_0_power_limit_uw", "constraint_1_power_limit_uw"];

/// The lowest limit of any package or of the whole platform, through the registers or MMIO.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct PowerLimits(Option<PowerLimit>);

#[derive(Clone, Debug, PartialEq)]
struct PowerLimit {
    zone: String,
    watts: f64,
    /// What a package is designed for.
    most_watts: f64,
}

fn watts(root: &Root, zone: &str, file: &str) -> Option<f64> {
    root.parsed(&format!("{FOLDER}/{zone}/{file}")).map(|microwatts: u64| microwatts as f64 / 1e6)
}

/// A limit that the firmware has locked reads as disabled too. One that is really unused is 0 W.
fn lowest_watts(root: &Root, zone: &str) -> Option<f64> {
    let [long_term, short_term] = CONSTRAINTS.map(|file| watts(root, zone, file));
    let is_enabled = root.parsed(&format!("{FOLDER}/{zone}/enabled")) == Some(1u8);
    let long_term = long_term.filter(|watts| is_enabled || *watts > 0.0);
    long_term.into_iter().chain(short_term.filter(|watts| *watts > 0.0)).min_by(f64::total_cmp)
}

fn lowest_limit(root: &Root) -> Option<PowerLimit> {
    let mut zones = root.list(FOLDER, |name| name.starts_with("intel-rapl"));
    zones.retain(|zone| {
        root.name(&format!("{FOLDER}/{zone}/name")).is_some_and(|name| name.starts_with("package") || name == "psys")
    });
    let designed = zones.iter().filter_map(|zone| watts(root, zone, "constraint_0_max_power_uw"));
    let most_watts = designed.filter(|watts| *watts > 0.0).min_by(f64::total_cmp)?;
    let limit = |zone: String| Some(PowerLimit { watts: lowest_watts(root, &zone)?, zone, most_watts });
    zones.into_iter().filter_map(limit).min_by(|a, b| a.watts.total_cmp(&b.watts))
}

impl PowerLimits {
    pub(super) fn read(root: &Root) -> Self {
        Self(lowest_limit(root))
    }
}

impl Suspect for PowerLimits {
    fn hints(&self, _: &Inquiry, cpus: &CpuSet) -> Vec<Limit> {
        let Some(limit) = self.0.as_ref().filter(|limit| limit.watts < limit.most_watts * LOWERED) else {
            return Vec::new();
        };
        let zone = crate::text::printable(&limit.zone);
        let evidence = format!("RAPL allows {:.1} W of {:.0} W, in {zone}", limit.watts, limit.most_watts);
        let remedy =
            Remedy::Action("find what lowered it: thermald, a weak power supply, or a power cap in the firmware");
        vec![Limit::possible(Cause::PowerLimit, cpus.clone(), evidence, remedy)]
    }

    /// A limit at the design power can hold back a boost, but not the base clock.
    fn would_show(&self, inquiry: &Inquiry) -> Option<Cause> {
        (self.0.is_some() && !inquiry.cpus.iter().any(JudgedCpu::wants_boost)).then_some(Cause::PowerLimit)
    }
}
