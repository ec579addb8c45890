//! A ceiling on the clock: cpufreq's, intel_pstate's or the firmware's.

use std::collections::BTreeMap;

use truehz_probe::cpuset::{CpuId, CpuSet};
use truehz_probe::units::Mhz;

use super::alarms::Sensor;
use super::inquiry::{STEP_MHZ, is_full, matches_ceiling};
use super::{Cause, Inquiry, JudgedCpu, Limit, Remedy, Suspect};
use crate::host::{CPU_FOLDER, Host, Root, cpufreq_clock};

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Caps {
    scaling_max: BTreeMap<CpuId, Mhz>,
    /// The firmware's ceiling, which also lowers `scaling_max`. It is read only where that is lowered.
    bios_limit: BTreeMap<CpuId, Mhz>,
    /// intel_pstate's ceiling, in percent of the maximum clock.
    max_perf_pct: Option<u8>,
}

/// The first two also show in `scaling_max_freq`, where they cannot be lifted.
#[derive(Clone, Copy, PartialEq)]
enum Setting {
    BiosLimit,
    MaxPerfPct,
    ScalingMax,
}

const SETTINGS: [Setting; 3] = [Setting::BiosLimit, Setting::MaxPerfPct, Setting::ScalingMax];

/// intel_pstate rounds a percentage of the turbo clock up to a step.
fn part_in_steps(turbo: Mhz, percent: u8) -> Option<Mhz> {
    Mhz::new((turbo.get() / STEP_MHZ * f64::from(percent) / 100.0).ceil() * STEP_MHZ)
}

fn lift_max_perf_pct() -> Remedy {
    Remedy::Command(format!("echo 100 | sudo tee /{CPU_FOLDER}/intel_pstate/max_perf_pct"))
}

impl Caps {
    pub(super) fn read(root: &Root, host: &Host) -> Self {
        let mut caps =
            Self { max_perf_pct: root.parsed(&format!("{CPU_FOLDER}/intel_pstate/max_perf_pct")), ..Self::default() };
        for (cpu, maximum) in host.maximums() {
            let Some(scaling_max) = cpufreq_clock(root, cpu, "scaling_max_freq") else { continue };
            caps.scaling_max.insert(cpu, scaling_max);
            if scaling_max < maximum {
                caps.bios_limit.extend(cpufreq_clock(root, cpu, "bios_limit").map(|limit| (cpu, limit)));
            }
        }
        caps
    }

    /// A setting's ceiling, unless the CPU runs above it.
    fn ceiling(&self, setting: Setting, cpu: &JudgedCpu) -> Option<Mhz> {
        let ceiling = match setting {
            Setting::BiosLimit => *self.bios_limit.get(&cpu.id)?,
            Setting::MaxPerfPct => part_in_steps(cpu.maximum?, self.max_perf_pct?)?,
            Setting::ScalingMax => *self.scaling_max.get(&cpu.id)?,
        };
        (cpu.clock? < ceiling || matches_ceiling(Cause::FrequencyCap, ceiling, cpu.clock?)).then_some(ceiling)
    }

    /// The lowest cap, if it lies below what the CPU could do.
    fn lowest(&self, inquiry: &Inquiry, cpu: &JudgedCpu) -> Option<(Setting, Mhz)> {
        // A cooling device works through scaling_max_freq, and raising that would not help.
        if inquiry.events.alarms.get(&Sensor::Cooling).is_some_and(|alarm| alarm.cpus.contains(cpu.id)) {
            return None;
        }
        let maximum = cpu.maximum?;
        // Under acpi-cpufreq, and with turbo off, the highest step is the base clock. A cap there is the default.
        let stops_at_base = inquiry.host.driver(cpu.id) == Some("acpi-cpufreq") || inquiry.controls.is_turbo_off();
        let highest_step = if stops_at_base { cpu.base.unwrap_or(maximum) } else { maximum };
        let caps = || SETTINGS.into_iter().filter_map(|setting| Some((setting, self.ceiling(setting, cpu)?)));
        let lowest = caps().map(|(_, mhz)| mhz).min()?;
        let found =
            caps().find(|(_, mhz)| matches_ceiling(Cause::FrequencyCap, *mhz, lowest) && !is_full(*mhz, maximum));
        found.filter(|(_, mhz)| !is_full(*mhz, highest_step))
    }

    fn limits_of(&self, setting: Setting, inquiry: &Inquiry) -> Vec<Limit> {
        let ceiling_of =
            |cpu: &JudgedCpu| self.lowest(inquiry, cpu).filter(|(found, _)| *found == setting).map(|(_, mhz)| mhz);
        let evidence = |mhz| match setting {
            Setting::BiosLimit => format!("bios_limit is {mhz} MHz"),
            Setting::MaxPerfPct => format!("max_perf_pct is {}, or {mhz} MHz", self.max_perf_pct.unwrap_or_default()),
            Setting::ScalingMax => format!("scaling_max_freq is {mhz} MHz"),
        };
        let remedy = |cpus: &CpuSet| match setting {
            Setting::BiosLimit => {
                Remedy::Action("the firmware sets it. Check the power supply, the cooling and the firmware's settings")
            }
            Setting::MaxPerfPct => lift_max_perf_pct(),
            Setting::ScalingMax => {
                let maximum = cpus.iter().filter_map(|cpu| inquiry.host.maximum(cpu)).max();
                Remedy::Command(format!(
                    "sudo cpupower frequency-set --max {}MHz",
                    maximum.map_or(0.0, |mhz| mhz.get().ceil())
                ))
            }
        };
        let mut limits = inquiry.by_ceiling(Cause::FrequencyCap, ceiling_of, evidence, remedy);
        if setting == Setting::ScalingMax {
            for caveat in limits.iter_mut().filter_map(|limit| limit.caveat.as_mut()) {
                *caveat += " If the cap stays, the firmware sets it.";
            }
        }
        limits
    }
}

impl Suspect for Caps {
    fn limits(&self, inquiry: &Inquiry) -> Vec<Limit> {
        SETTINGS.into_iter().flat_map(|setting| self.limits_of(setting, inquiry)).collect()
    }

    /// With turbo off the stated maximum falls to the base clock, while the percentage is still of the turbo clock.
    fn hints(&self, inquiry: &Inquiry, cpus: &CpuSet) -> Vec<Limit> {
        let Some(percent @ ..100) = self.max_perf_pct else { return Vec::new() };
        let is_above_ceiling =
            |cpu: &JudgedCpu| cpus.contains(cpu.id) && self.ceiling(Setting::MaxPerfPct, cpu).is_none();
        if !inquiry.controls.is_turbo_off() || !inquiry.cpus.iter().any(is_above_ceiling) {
            return Vec::new();
        }
        let evidence = format!("max_perf_pct is {percent}, of a turbo clock that is not stated");
        vec![Limit::possible(Cause::FrequencyCap, cpus.clone(), evidence, lift_max_perf_pct())]
    }

    /// A cooling device hides any other cap.
    fn would_show(&self, inquiry: &Inquiry) -> Option<Cause> {
        (!self.scaling_max.is_empty() && !inquiry.events.alarms.contains_key(&Sensor::Cooling))
            .then_some(Cause::FrequencyCap)
    }
}
