//! A cpufreq governor that keeps one clock under any load.

use std::collections::BTreeMap;

use truehz_probe::cpuset::CpuId;
use truehz_probe::units::Mhz;

use super::inquiry::is_full;
use super::{Cause, Inquiry, JudgedCpu, Limit, Remedy, Suspect};
use crate::host::{Host, Root, cpufreq_clock, cpufreq_file};

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Governors(BTreeMap<CpuId, Governor>);

#[derive(Clone, Debug, PartialEq)]
struct Governor {
    name: String,
    /// The clock at which it keeps the CPU, if it does that.
    pinned: Option<Mhz>,
}

impl Governors {
    pub(super) fn read(root: &Root, host: &Host) -> Self {
        let read = |cpu: CpuId| {
            let name = root.name(&cpufreq_file(cpu, "scaling_governor"))?;
            let clock = |file| cpufreq_clock(root, cpu, file);
            // These drivers choose the clock themselves. Their `powersave` is the default, and reaches turbo.
            let is_autonomous = matches!(host.driver(cpu), Some("intel_pstate" | "amd-pstate-epp" | "amd_pstate_epp"));
            let pinned = match name.as_str() {
                "powersave" if !is_autonomous => clock("scaling_min_freq").or_else(|| clock("cpuinfo_min_freq")),
                "userspace" => clock("scaling_setspeed"),
                _ => None,
            };
            Some((cpu, Governor { name, pinned }))
        };
        Self(host.maximums().filter_map(|(cpu, _)| read(cpu)).collect())
    }
}

impl Suspect for Governors {
    fn limits(&self, inquiry: &Inquiry) -> Vec<Limit> {
        let Some(pinning) = self.0.values().find(|governor| governor.pinned.is_some()) else { return Vec::new() };
        let ceiling_of = |cpu: &JudgedCpu| {
            let pinned = self.0.get(&cpu.id)?.pinned?;
            (!is_full(pinned, cpu.maximum?)).then_some(pinned)
        };
        let remedy = |_: &_| Remedy::Command("sudo cpupower frequency-set --governor performance".into());
        inquiry.by_ceiling(Cause::Governor, ceiling_of, |mhz| format!("{} stays at {mhz} MHz", pinning.name), remedy)
    }

    fn would_show(&self, _: &Inquiry) -> Option<Cause> {
        (!self.0.is_empty()).then_some(Cause::Governor)
    }
}
