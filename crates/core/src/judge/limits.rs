//! Names what holds the CPUs down. Pure functions.
//!
//! A setting that is merely present is no cause. A limit is confirmed only if its value matches the measured clock, its
//! alarm was on, or its counter moved during the run.

use std::collections::{BTreeMap, BTreeSet};

use truehz_probe::cpuset::{CpuId, CpuSet};
use truehz_probe::measurement::{CpuClock, Measurement, Shares};
use truehz_probe::units::{Mhz, Share, tidy};

use super::ceilings::{self, Ceiling, Setting};
use super::slow::{self, Shortfall};
use crate::host::controls::Controls;
use crate::limit::{Cause, Limit};
use crate::machine::Evidence;
use crate::monitor::{Alarm, Sensor};
use crate::rating::Rating;
use crate::words::{counted, range};

/// The steal that is a limit. Operators alert on it from here up, and a short run cannot resolve much less.
const LEAST_STEAL: f64 = 0.10;
/// The time that a quota must have withheld. Its counter is exact.
const LEAST_THROTTLED: f64 = 0.01;
/// A power limit under this part of the processor's design power has been lowered.
const LOWERED_POWER: f64 = 0.9;

/// One reading of a machine, and where it falls short.
struct Inquiry<'a> {
    evidence: Evidence<'a>,
    measurement: &'a Measurement,
    /// The settings at the end of the run.
    controls: &'a Controls,
    /// For each CPU whose clock or work is too low, the MHz that it should reach.
    wanted: BTreeMap<CpuId, f64>,
}

/// The CPUs that one setting holds down, or may.
#[derive(Default)]
struct CappedCpus {
    cpus: Vec<CpuId>,
    ceilings: Vec<Mhz>,
    is_new: bool,
}

impl Inquiry<'_> {
    fn clock_of(&self, cpu: CpuId) -> Option<Mhz> {
        slow::trusted_clock(self.measurement.of(cpu)?)
    }

    fn maximum_of(&self, cpu: CpuId) -> Option<Mhz> {
        self.evidence.host.cpufreq.get(&cpu)?.max.clone().ok()
    }

    fn is_at_full_clock(&self, cpu: CpuId) -> bool {
        self.clock_of(cpu).zip(self.maximum_of(cpu)).is_some_and(|(clock, maximum)| ceilings::is_full(clock, maximum))
    }

    /// Whether a ceiling is confirmed. `None` if it cannot be why the CPU is slow.
    fn weigh(&self, cpu: CpuId, clock: Mhz, ceiling: Ceiling) -> Option<bool> {
        if ceiling.matches(clock) {
            return Some(true);
        }
        let is_in_the_way = clock < ceiling.mhz && ceiling.mhz.get() < *self.wanted.get(&cpu)?;
        is_in_the_way.then_some(false)
    }

    fn by_ceilings(&self, rating: &Rating) -> Vec<Limit> {
        let Evidence { host, events, .. } = self.evidence;
        // A cooling device works through scaling_max_freq, and raising that would not help.
        let is_cooled = |cpu| events.alarms.get(&Sensor::Cooling).is_some_and(|alarm| alarm.cpus.contains(cpu));
        let mut found: BTreeMap<(Setting, bool), CappedCpus> = BTreeMap::new();
        for group in &rating.groups {
            let base = group.base;
            for cpu in group.cpus.iter() {
                let Some(clock) = self.clock_of(cpu) else { continue };
                for ceiling in ceilings::of(host, self.controls, cpu, base, clock) {
                    let Some(is_confirmed) = self.weigh(cpu, clock, ceiling) else { continue };
                    if is_cooled(cpu) && ceiling.setting.cause() == Cause::FrequencyCap {
                        continue;
                    }
                    let held = found.entry((ceiling.setting, is_confirmed)).or_default();
                    held.cpus.push(cpu);
                    held.ceilings.push(ceiling.mhz);
                    held.is_new |= events.new_controls.is_some()
                        && !ceilings::of(host, &host.controls, cpu, base, clock).contains(&ceiling);
                }
            }
        }
        let mut limits = Vec::new();
        for ((setting, is_confirmed), held) in found {
            let cpus: CpuSet = held.cpus.into_iter().collect();
            let maximum = cpus.iter().filter_map(|cpu| self.maximum_of(cpu)).max();
            limits.push(Limit {
                cause: setting.cause(),
                is_confirmed,
                evidence: setting.evidence(self.controls, &range(held.ceilings.iter().map(|mhz| mhz.whole()))),
                remedy: setting.remedy(self.controls, maximum),
                began_seconds: if held.is_new {
                    events.new_controls.as_ref().map(|new| new.began_seconds)
                } else {
                    None
                },
                cpus,
            });
        }
        limits
    }

    fn by_alarm(&self, sensor: Sensor, alarm: &Alarm) -> Option<Limit> {
        let counted_cpus = alarm.cpus.within(self.evidence.cpus)?;
        let cpus: CpuSet =
            counted_cpus.iter().filter(|cpu| sensor.cause().takes_time() || !self.is_at_full_clock(*cpu)).collect();
        let value = alarm.value;
        let (evidence, remedy) = match sensor {
            Sensor::ThrottleCount => (
                format!("throttled for heat {} in this run", counted(value.try_into().ok()?, "time")),
                "check the fans, the heat sink and the room's temperature",
            ),
            Sensor::Cooling => (
                format!("the kernel's cooling is at step {value}"),
                "add a heat sink or a fan, or check those that it has",
            ),
            Sensor::IdleInjection => {
                (format!("the kernel injects {value}% idle time"), "check the cooling, and the settings of thermald")
            }
            Sensor::UnderVoltage => {
                ("the under-voltage alarm is on".into(), "use a stronger power supply, and a short, thick cable")
            }
            Sensor::Prochot => (
                "the board asserts PROCHOT".into(),
                "check the power supplies, the battery and the firmware's event log",
            ),
        };
        Some(Limit {
            began_seconds: alarm.began_seconds,
            ..Limit::confirmed(sensor.cause(), cpus.non_empty()?, evidence, remedy)
        })
    }

    /// The CPUs that lost at least this share of their time, and the mean that they lost.
    fn losers(&self, least: f64, part: fn(Shares) -> Share) -> Option<(CpuSet, Share)> {
        let lost = |cpu: &CpuClock| cpu.shares.map(part).filter(|share| share.get() >= least);
        let cpus = self.measurement.cpus.iter().filter(|cpu| lost(cpu).is_some()).map(|cpu| cpu.id).collect();
        Some((cpus, Share::mean(self.measurement.cpus.iter().filter_map(lost))?))
    }

    fn by_steal(&self, shortfalls: &[Shortfall]) -> Option<Limit> {
        let least = LEAST_STEAL.min(slow::max_steal(self.evidence.host));
        let mean = slow::mean_steal(self.measurement)?.get();
        if !shortfalls.iter().any(|shortfall| shortfall.standard.is_steal()) && mean < LEAST_STEAL {
            return None;
        }
        let (cpus, share) = self.losers(least, |shares| shares.steal)?;
        let remedy = if self.evidence.host.platform.burstable.is_some() {
            "the CPU credits have probably run out. Switch to unlimited mode, or to a type without credits"
        } else {
            "ask the provider to move this VM, or choose dedicated vCPUs"
        };
        Some(Limit::confirmed(Cause::Steal, cpus, format!("steal is {share}"), remedy))
    }

    fn by_quota(&self) -> Option<Limit> {
        let (cpus, share) = self.losers(LEAST_THROTTLED, |shares| shares.quota)?;
        let quota = self.evidence.host.cgroup.quota.map(|cpus| format!("a quota of {} CPUs", tidy(cpus)));
        let evidence = format!("{} took {share} of the time", quota.as_deref().unwrap_or("a quota"));
        Some(Limit::confirmed(
            Cause::CpuQuota,
            cpus,
            evidence,
            "raise the container's CPU limit, or the unit's CPUQuota",
        ))
    }

    /// Settings that can slow a CPU, but name no clock by which they could be confirmed.
    fn by_hints(&self, cpus: &CpuSet) -> Vec<Limit> {
        let Controls { power_limit, profile, preference, .. } = self.controls;
        let mut limits = Vec::new();
        if let Some(limit) = power_limit.filter(|limit| limit.watts < limit.most_watts * LOWERED_POWER) {
            let evidence = format!("RAPL allows {:.1} W of {:.0} W", limit.watts, limit.most_watts);
            limits.push(Limit::possible(
                Cause::PowerLimit,
                cpus.clone(),
                evidence,
                "find what lowered it: thermald, a weak power supply, or a power cap in the firmware",
            ));
        }
        if let Some(profile @ ("low-power" | "quiet" | "cool")) = profile.as_deref() {
            limits.push(Limit::possible(
                Cause::PowerProfile,
                cpus.clone(),
                format!("platform_profile is {profile}"),
                "echo balanced | sudo tee /sys/firmware/acpi/platform_profile",
            ));
        }
        if preference.as_deref() == Some("power") {
            limits.push(Limit::possible(
                Cause::PowerProfile,
                cpus.clone(),
                "energy_performance_preference is power".into(),
                "sudo cpupower set --epp balance_performance",
            ));
        }
        limits
    }

    /// The causes that this machine would have shown, and did not.
    fn ruled_out(&self, limits: &[Limit]) -> Vec<&'static str> {
        let Controls { cpus, turbo, power_limit, .. } = self.controls;
        let mut shown: BTreeSet<Cause> = self.evidence.events.sensors.iter().map(|sensor| sensor.cause()).collect();
        shown.extend(cpus.values().any(|cpu| cpu.scaling_max.is_some()).then_some(Cause::FrequencyCap));
        shown.extend(cpus.values().any(|cpu| cpu.governor.is_some()).then_some(Cause::Governor));
        shown.extend(turbo.is_some().then_some(Cause::TurboOff));
        shown.extend(power_limit.is_some().then_some(Cause::PowerLimit));
        let is_ruled_out = |cause: &Cause| !cause.takes_time() && limits.iter().all(|limit| limit.cause != *cause);
        shown.into_iter().filter(is_ruled_out).map(Cause::in_words).collect()
    }

    /// What is left to suspect, for slow CPUs that no confirmed limit explains.
    fn unexplained(&self, cpus: CpuSet, limits: &[Limit]) -> Limit {
        if self.evidence.host.platform.hypervisor.is_some() {
            let evidence = "a VM cannot see its host's settings, power or heat".into();
            let plot = if self.evidence.is_long_run {
                "this run's plot"
            } else {
                "a plot from `truehz bench --plot clock.svg`"
            };
            return Limit::possible(
                Cause::Host,
                cpus,
                evidence,
                format!("send the provider {plot}, or replace the instance"),
            );
        }
        let evidence = match self.ruled_out(limits).join(", ") {
            none if none.is_empty() => "the system shows no settings or alarms".into(),
            causes => format!("these are ruled out: {causes}"),
        };
        let sensors = &self.evidence.events.sensors;
        let mut remedy =
            "check the power supplies, the cooling, and the firmware's power profile and event log".to_owned();
        if sensors.contains(&Sensor::ThrottleCount) && !sensors.contains(&Sensor::Prochot) {
            remedy += ". To test for PROCHOT: sudo modprobe msr && sudo truehz";
        }
        Limit::possible(Cause::Firmware, cpus, evidence, remedy)
    }
}

/// The confirmed limits, and after them those that may explain the rest of the shortfalls.
pub(super) fn find(evidence: Evidence, rating: &Rating, shortfalls: &[Shortfall]) -> Vec<Limit> {
    let Some(measurement) = &rating.measurement else { return Vec::new() };
    if evidence.host.platform.emulator.is_some() {
        return Vec::new();
    }
    let mut wanted = BTreeMap::new();
    for shortfall in shortfalls.iter().filter(|shortfall| !shortfall.standard.is_steal()) {
        wanted.extend(shortfall.cpus.iter().map(|cpu| (cpu, shortfall.wanted)));
    }
    let controls = evidence.events.new_controls.as_ref().map_or(&evidence.host.controls, |new| &new.latest);
    let inquiry = Inquiry { evidence, measurement, controls, wanted };

    let mut limits = inquiry.by_ceilings(rating);
    limits.extend(evidence.events.alarms.iter().filter_map(|(sensor, alarm)| inquiry.by_alarm(*sensor, alarm)));
    limits.extend(inquiry.by_steal(shortfalls));
    limits.extend(inquiry.by_quota());

    let is_explained = |cpu: CpuId| {
        limits.iter().any(|limit| limit.is_confirmed && !limit.cause.takes_time() && limit.cpus.contains(cpu))
    };
    let unexplained: CpuSet =
        inquiry.wanted.keys().copied().filter(|cpu| !is_explained(*cpu) && !inquiry.is_at_full_clock(*cpu)).collect();
    if let Some(cpus) = unexplained.non_empty() {
        limits.extend(inquiry.by_hints(&cpus));
        limits.push(inquiry.unexplained(cpus, &limits));
    }
    limits.sort_by_key(|limit| !limit.is_confirmed);
    limits
}
