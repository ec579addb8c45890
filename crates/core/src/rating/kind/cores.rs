//! Which of a machine's cores are of one design, by what the machine states.

use std::collections::BTreeMap;

use truehz_probe::cpuset::CpuId;
use truehz_probe::units::Mhz;

use super::{Design, slug, slug_with_clock, stated_clocks};
use crate::host::{Arch, CoreType, Host, brand};
use crate::rating::core_groups::{SAME_CLUSTER, split};
use crate::rating::review::PLAUSIBLE_MHZ;

/// Compact x86 cores, such as Zen 5c, differ from the others only in a maximum that is at least this much lower.
const COMPACT_GAP: f64 = 0.25;
/// Each Arm chip states its own binned maximum, so maximums count only by their class. Each class is this factor wide,
/// which is the clock's tolerance.
const CLASS_WIDTH: f64 = 1.15;
/// One edge between classes, in MHz. It puts the known bins of the RK3588 (2208 to 2400) in one class, and those of
/// Grace (3366 to 3474) in another.
const CLASS_EDGE: f64 = 2150.0;

/// The middle of the class that a clock is in.
fn clock_class(clock: Mhz) -> Option<Mhz> {
    let class = (clock.get() / CLASS_EDGE).log(CLASS_WIDTH).floor();
    Mhz::new(CLASS_EDGE * CLASS_WIDTH.powf(class + 0.5))?.rounded_to(10.0)
}

/// Splits the CPUs of one type of core by their maximums, fastest first.
fn tiers(host: &Host, core: &CoreType, cpus: Vec<CpuId>) -> Vec<Vec<CpuId>> {
    let is_plausible = |cpu: &CpuId| host.maximum(*cpu).is_some_and(|max| PLAUSIBLE_MHZ.contains(&max.whole()));
    let gap = match host.arch {
        Some(Arch::Arm) => SAME_CLUSTER,
        // Some Threadrippers state absurd maximums for equal cores.
        Some(Arch::X86) if core.class.is_none() && cpus.iter().all(is_plausible) => COMPACT_GAP,
        _ => f64::INFINITY,
    };
    split(cpus, gap, |cpu| host.maximum(cpu)).into_iter().rev().collect()
}

/// `tier` is 0 for the fastest cores of a type.
fn design(host: &Host, core: &CoreType, tier: usize, clock: Option<Mhz>) -> Design {
    let slower = match tier {
        0 => None,
        1 => Some("slower".to_owned()),
        _ => Some(format!("slower-{tier}")),
    };
    let (label, key_start) = if host.arch == Some(Arch::Arm) {
        let model = core.model.as_ref().unwrap_or(&core.identity);
        (slug(core.class.as_ref().unwrap_or(model)), slug(model))
    } else {
        (slug_with_clock(core.class.as_ref().unwrap_or(&core.identity), clock), slug_with_clock(&core.identity, clock))
    };
    Design {
        identity: core.identity.clone(),
        class: core.class.clone().or(slower.clone()),
        clock,
        name: core.name(),
        label: slower.map_or(label.clone(), |slower| format!("{label}-{slower}")),
        key_start,
    }
}

/// The design of each CPU, also of those outside this process's cpuset.
pub(super) fn designs(host: &Host) -> BTreeMap<CpuId, Design> {
    let stated = stated_clocks(host);
    let clock_of = |cpu: CpuId| match host.arch {
        Some(Arch::Arm) if host.maximum(cpu).is_some() => None,
        // With Hyper-V on, the clock that Windows gives for a real machine can be an idle one.
        _ if host.is_windows && host.platform.hypervisor.is_none() => host.brand(cpu).and_then(brand::clock),
        _ => stated(cpu),
    };
    let mut by_type: BTreeMap<(&CoreType, Option<Mhz>), Vec<CpuId>> = BTreeMap::new();
    for (cpu, core) in &host.core_types {
        by_type.entry((core, clock_of(*cpu))).or_default().push(*cpu);
    }
    let mut designs = BTreeMap::new();
    for ((core, clock), cpus) in by_type {
        for (tier, cpus) in tiers(host, core, cpus).into_iter().enumerate() {
            let fastest = cpus.iter().filter_map(|cpu| host.maximum(*cpu)).max();
            let class = if host.arch == Some(Arch::Arm) { fastest.and_then(clock_class) } else { None };
            let design = design(host, core, tier, clock.or(class));
            designs.extend(cpus.into_iter().map(|cpu| (cpu, design.clone())));
        }
    }
    designs
}
