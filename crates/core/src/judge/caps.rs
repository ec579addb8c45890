//! Cores that run far below their base clock, and what can be seen to hold them there.

use truehz_probe::cpuset::CpuSet;
use truehz_probe::units::Mhz;

use super::Shortfall;
use crate::host::{CpuFreq, Host};
use crate::rating::review::PLAUSIBLE_MHZ;
use crate::rating::{CoreGroup, Source, Verdict, stated_clocks};
use crate::warning::{Code, Warning};

const BASES: [Source; 6] =
    [Source::CpufreqBase, Source::CppcNominal, Source::Brand, Source::CpuidBase, Source::Counter, Source::Cpuinfo];

/// The group's base clock: the lowest that any source gives, since in a guest some may describe another machine.
pub(super) fn base_clock(host: &Host, group: &CoreGroup) -> Option<Mhz> {
    let claims =
        group.claims.iter().filter(|claim| BASES.contains(&claim.source) && claim.verdict != Some(Verdict::Momentary));
    let stated = group.cpus.iter().next().and_then(stated_clocks(host));
    claims.filter_map(|claim| claim.mhz).chain(stated).filter(|mhz| PLAUSIBLE_MHZ.contains(&mhz.whole())).min()
}

fn visible_caps(host: &Host, cpus: &CpuSet, base: f64) -> Vec<String> {
    let freqs: Vec<&CpuFreq> = cpus.iter().filter_map(|cpu| host.cpufreq.get(&cpu)).collect();
    let mut caps = Vec::new();
    if let Some(limit) = freqs.iter().filter_map(|freq| freq.limit).min().filter(|limit| limit.get() < base) {
        caps.push(format!("scaling_max_freq is {limit} MHz"));
    }
    let mut governors = freqs.iter().filter_map(|freq| freq.governor.as_deref());
    if let Some(governor) = governors.find(|name| matches!(*name, "powersave" | "userspace" | "conservative")) {
        caps.push(format!("the governor is {governor}"));
    }
    if host.is_turbo_off {
        caps.push("turbo is switched off".into());
    }
    if let Some(count) = freqs.iter().map(|freq| freq.throttlings).max().filter(|count| *count > 0) {
        caps.push(format!("the thermal throttle count is {count}"));
    }
    caps
}

/// Whether the governor holds some of these CPUs at their lowest clock.
pub(super) fn is_held_low(host: &Host, cpus: &CpuSet) -> bool {
    cpus.iter().any(|cpu| host.cpufreq.get(&cpu).is_some_and(CpuFreq::is_held_low))
}

pub(super) fn below_base(host: &Host, shortfall: &Shortfall) -> Warning {
    let caps = visible_caps(host, &shortfall.cpus, shortfall.wanted);
    let cause = if !caps.is_empty() {
        format!("The likely cause: {}. Change that, and run again", caps.join(", and "))
    } else if host.platform.hypervisor.is_some() {
        "A VM cannot see the cause. Ask the provider, or replace the instance".into()
    } else {
        "The kernel shows no limit. Check the firmware's power profile, the power supplies and the cooling".into()
    };
    Code::BelowBase.warning(format!(
        "The clock of {} is {} MHz, far below the base clock of {} MHz. That is throttling: tasks run slower, and a CPU total measured now will be too low once it ends. {cause}.",
        shortfall.cpus.named(), shortfall.found.floor(), shortfall.wanted.floor()))
}
