//! Cores that run far below their base clock, and what can be seen to hold them there.

use truehz_probe::cpuset::CpuSet;
use truehz_probe::measurement::Load;
use truehz_probe::units::Mhz;

use super::review::PLAUSIBLE_MHZ;
use super::{CoreGroup, Source, Verdict, kind};
use crate::host::{CpuFreq, Host};
use crate::warning::{Code, Warning};

/// Cores under this part of their base clock are throttled. Wide vector code may run well below it by design.
pub(super) const FAR_BELOW: f64 = 0.8;
const FAR_BELOW_WHEN_HEAVY: f64 = 0.6;
const BASES: [Source; 6] =
    [Source::CpufreqBase, Source::CppcNominal, Source::Brand, Source::CpuidBase, Source::Counter, Source::Cpuinfo];

/// The group's base clock: the lowest that any source gives, since in a guest some may describe another machine.
pub(super) fn base_clock(host: &Host, group: &CoreGroup) -> Option<Mhz> {
    let claims =
        group.claims.iter().filter(|claim| BASES.contains(&claim.source) && claim.verdict != Some(Verdict::Momentary));
    let stated = group.cpus.iter().next().and_then(kind::stated_clocks(host));
    claims.filter_map(|claim| claim.mhz).chain(stated).filter(|mhz| PLAUSIBLE_MHZ.contains(&mhz.whole())).min()
}

fn visible_caps(host: &Host, group: &CoreGroup, base: Mhz) -> Vec<String> {
    let freqs: Vec<&CpuFreq> = group.cpus.iter().filter_map(|cpu| host.cpufreq.get(&cpu)).collect();
    let mut caps = Vec::new();
    if let Some(limit) = freqs.iter().filter_map(|freq| freq.limit).min().filter(|limit| *limit < base) {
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

/// The group's base clock, if its cores were measured with high confidence to run far below it.
pub(super) fn missed_base_clock(host: &Host, group: &CoreGroup, load: Load) -> Option<Mhz> {
    let (clock, base) = (group.clock?, base_clock(host, group)?);
    let floor = if load == Load::Heavy { FAR_BELOW_WHEN_HEAVY } else { FAR_BELOW };
    (group.is_clock_confident && clock.get() < base.get() * floor).then_some(base)
}

/// Whether the governor holds some of these CPUs at their lowest clock.
pub(super) fn is_held_low(host: &Host, cpus: &CpuSet) -> bool {
    cpus.iter().any(|cpu| host.cpufreq.get(&cpu).is_some_and(CpuFreq::is_held_low))
}

pub(super) fn below_base(host: &Host, group: &CoreGroup) -> Option<Warning> {
    let (clock, base) = (group.clock?, group.missed_base_clock?);
    let caps = visible_caps(host, group, base);
    let cause = if !caps.is_empty() {
        format!("The likely cause: {}. Change that, and run again", caps.join(", and "))
    } else if host.platform.hypervisor.is_some() {
        "A VM cannot see the cause. Ask the provider, or replace the instance".into()
    } else {
        "The kernel shows no limit. Check the firmware's power profile, the power supplies and the cooling".into()
    };
    Some(Code::BelowBase.warning(format!(
        "The clock of {} is {clock} MHz, far below the base clock of {base} MHz. That is throttling: tasks run slower, and a CPU total measured now will be too low once it ends. {cause}.",
        group.cpus.named()
    )))
}
