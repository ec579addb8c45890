//! Finds each CPU's core type, without measuring any clock.

use std::collections::BTreeMap;

use truehz_probe::cpuset::{CpuId, CpuSet};
use truehz_probe::units::Mhz;

use super::Host;
use super::arch::{Arch, arm_core_name};
use super::root::Root;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct CoreType {
    /// The processor's name or part number as the machine gives it, so it stays the same across truehz releases.
    pub identity: String,
    pub model: Option<String>,
    /// "performance" or "efficiency", on a hybrid processor whose cores all have the same name.
    pub class: Option<String>,
    /// The base clock. The maximum is not used, because it is higher on favoured cores of the same type.
    pub base: Option<Mhz>,
}

impl CoreType {
    pub fn model(&self) -> &str {
        self.model.as_deref().unwrap_or("unknown processor")
    }

    pub fn name(&self) -> String {
        let model = self.model();
        self.class.as_ref().map_or_else(|| model.to_owned(), |class| format!("{model}, {class} cores"))
    }
}

pub(super) fn read(root: &Root, host: &Host) -> BTreeMap<CpuId, CoreType> {
    let by_pmu: Vec<(CpuSet, &str)> =
        [("cpu_core", "performance"), ("cpu_atom", "efficiency"), ("cpu_lowpower", "low-power")]
            .into_iter()
            .filter_map(|(pmu, class)| Some((root.parsed(&format!("sys/devices/{pmu}/cpus"))?, class)))
            .collect();
    let siblings: BTreeMap<CpuId, bool> = host.topology.threads.iter().map(|(cpu, count)| (*cpu, *count > 1)).collect();
    // Without those lists, an Intel hybrid shows as some cores with SMT and some without. So does a machine with
    // some threads offline, hence the test for a gapless set of CPUs with every pair before every single.
    let is_hybrid_by_smt = host.is_linux
        && host.platform.hypervisor.is_none()
        && host.brand(0).is_some_and(|brand| brand.contains("Gen Intel") || brand.contains("Core(TM) "))
        && siblings.keys().copied().eq((0..).take(siblings.len()))
        && siblings.values().is_sorted_by(|a, b| a >= b)
        && siblings.values().filter(|shared| !**shared).count() >= 4
        && siblings.values().any(|shared| *shared);

    let core_type = |cpu: CpuId| {
        let entry = host.cpuinfo_entry(cpu);
        let common = &host.cpuinfo.common;
        let part = entry
            .implementer
            .as_ref()
            .zip(entry.part.as_ref())
            .or(common.implementer.as_ref().zip(common.part.as_ref()));
        let arm_part = if host.arch == Some(Arch::Arm) { part } else { None };
        let (identity, model) = match arm_part {
            Some((implementer, part)) => (format!("{implementer}/{part}"), Some(arm_core_name(implementer, part))),
            None => (host.brand(cpu).unwrap_or_default().to_owned(), host.brand(cpu).map(str::to_owned)),
        };
        let listed = by_pmu.iter().find(|(cpus, _)| cpus.contains(cpu)).map(|(_, class)| *class);
        let telling_siblings = if is_hybrid_by_smt { siblings.get(&cpu) } else { None };
        let by_smt = telling_siblings.map(|shared| if *shared { "performance" } else { "efficiency" });
        let class = listed.or(by_smt).or_else(|| host.sysctl.level_of(cpu.into())).map(str::to_owned);
        CoreType { identity, model, class, base: host.cpufreq.get(&cpu).and_then(|freq| freq.base.clone().ok()) }
    };
    let mut types: BTreeMap<CpuId, CoreType> =
        host.topology.visible().iter().map(|cpu| (cpu, core_type(cpu))).collect();
    // One unreadable file must not make a new type of core.
    if types.values().any(|core_type| core_type.base.is_none()) {
        types.values_mut().for_each(|core_type| core_type.base = None);
    }
    types
}
