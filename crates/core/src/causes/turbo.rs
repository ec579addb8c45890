//! What keeps a processor at its base clock: one of the kernel's switches, or the firmware.

use std::collections::{BTreeMap, BTreeSet};

use truehz_probe::cpuset::{CpuId, CpuSet};
use truehz_probe::units::Mhz;

use super::inquiry::is_full;
use super::{Cause, Inquiry, JudgedCpu, Limit, Remedy, Suspect};
use crate::host::{CPU_FOLDER, Host, Root, cpufreq_clock, cpufreq_file};

const IN_FIRMWARE: &str = "if this processor has turbo, switch it on in the firmware's settings";

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Turbo {
    has_switch: bool,
    /// What switches it off, for each CPU where something does.
    off: BTreeMap<CpuId, Switch>,
    /// The CPUs whose driver lists steps that only boost reaches.
    with_boost_steps: BTreeSet<CpuId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Switch {
    NoTurbo,
    Boost,
    PolicyBoost,
    /// Under acpi-cpufreq the turbo step is 1 MHz above the base clock, and the firmware's limit can leave out just that.
    BiosLimit,
}

impl Switch {
    fn remedy(self) -> Remedy {
        let write = |value: u8, file: &str| Remedy::Command(format!("echo {value} | sudo tee /{CPU_FOLDER}/{file}"));
        match self {
            Self::NoTurbo => write(0, "intel_pstate/no_turbo"),
            Self::Boost => write(1, "cpufreq/boost"),
            Self::PolicyBoost => write(1, "cpufreq/policy*/boost"),
            Self::BiosLimit => {
                Remedy::Action("bios_limit does that. Check the firmware's settings, the power supply and the cooling")
            }
        }
    }
}

fn is_turbo_step_cut_off(root: &Root, cpu: CpuId) -> Option<bool> {
    let limit = cpufreq_clock(root, cpu, "bios_limit")?;
    let steps = root.value(&cpufreq_file(cpu, "scaling_available_frequencies")).ok()?;
    let top = steps.split_whitespace().filter_map(|khz| Mhz::from_khz(khz.parse().ok()?)).max()?;
    Some(top.whole() == limit.whole() + 1)
}

impl Turbo {
    pub(super) fn read(root: &Root, host: &Host) -> Self {
        let no_turbo: Option<u8> = root.parsed(&format!("{CPU_FOLDER}/intel_pstate/no_turbo"));
        let boost: Option<u8> = root.parsed(&format!("{CPU_FOLDER}/cpufreq/boost"));
        let mut turbo = Self { has_switch: no_turbo.or(boost).is_some(), ..Self::default() };
        for (cpu, _) in host.maximums() {
            let own: Option<u8> = root.parsed(&cpufreq_file(cpu, "boost"));
            turbo.has_switch |= own.is_some();
            let switch = if no_turbo == Some(1) {
                Switch::NoTurbo
            } else if boost == Some(0) {
                Switch::Boost
            } else if own == Some(0) {
                Switch::PolicyBoost
            } else if host.driver(cpu) == Some("acpi-cpufreq") && is_turbo_step_cut_off(root, cpu) == Some(true) {
                Switch::BiosLimit
            } else {
                continue;
            };
            turbo.off.insert(cpu, switch);
            if root.name(&cpufreq_file(cpu, "scaling_boost_frequencies")).is_some() {
                turbo.with_boost_steps.insert(cpu);
            }
        }
        turbo
    }

    pub(super) fn is_off(&self) -> bool {
        !self.off.is_empty()
    }

    /// A switch also reads "off" on a processor that has no turbo, or whose firmware hides it.
    fn is_known_to_exist(&self, inquiry: &Inquiry, cpu: &JudgedCpu) -> bool {
        inquiry.host.cpuinfo.has_turbo
            || self.with_boost_steps.contains(&cpu.id)
            || self.off.get(&cpu.id) == Some(&Switch::BiosLimit)
            || cpu.base.zip(cpu.maximum).is_some_and(|(base, maximum)| !is_full(base, maximum))
    }
}

impl Suspect for Turbo {
    fn limits(&self, inquiry: &Inquiry) -> Vec<Limit> {
        let mut limits = Vec::new();
        for switch in self.off.values().collect::<BTreeSet<_>>() {
            let ceiling_of = |cpu: &JudgedCpu| {
                cpu.base.filter(|_| self.off.get(&cpu.id) == Some(switch) && self.is_known_to_exist(inquiry, cpu))
            };
            let evidence = |mhz| format!("turbo is off at {mhz} MHz");
            limits.extend(inquiry.by_ceiling(Cause::TurboOff, ceiling_of, evidence, |_| switch.remedy()));
        }
        let may_be_hidden = |cpu: &&JudgedCpu| {
            cpu.wants_boost()
                && self.off.get(&cpu.id) == Some(&Switch::NoTurbo)
                && !self.is_known_to_exist(inquiry, cpu)
        };
        if let Some(cpus) = inquiry.cpus.iter().filter(may_be_hidden).map(|cpu| cpu.id).collect::<CpuSet>().non_empty()
        {
            let evidence = "no_turbo is 1, and the processor offers no turbo".into();
            limits.push(Limit::possible(Cause::TurboOff, cpus, evidence, Remedy::Action(IN_FIRMWARE)));
        }
        limits
    }

    fn would_show(&self, _: &Inquiry) -> Option<Cause> {
        (self.has_switch && !self.is_off()).then_some(Cause::TurboOff)
    }
}
