//! One reading of a machine as the causes see it, and the ways of confirming that several of them share.

use std::collections::BTreeMap;

use truehz_probe::cpuset::{CpuId, CpuSet};
use truehz_probe::measurement::{CpuClock, Measurement, Shares};
use truehz_probe::units::{Mhz, Share};

use super::alarms::{Events, Sensor};
use super::{Cause, Controls, Limit, Remedy};
use crate::host::Host;
use crate::words::range;

/// A clock is this near a value that it stands for. Spread spectrum lowers it a little, and boards round their steps.
const NEAR: f64 = 0.03;
/// A processor goes to its highest step below a cap, and x86's steps are this far apart.
pub(super) const STEP_MHZ: f64 = 100.0;

/// One counted CPU, as the judge found it.
pub(crate) struct JudgedCpu {
    pub id: CpuId,
    /// `None` if its reading cannot be trusted.
    pub clock: Option<Mhz>,
    pub base: Option<Mhz>,
    pub maximum: Option<Mhz>,
    /// If its clock or work is too low, the MHz that it should reach.
    pub wanted: Option<f64>,
}

#[derive(Clone, Copy)]
pub(crate) struct Inquiry<'a> {
    pub host: &'a Host,
    pub cpus: &'a [JudgedCpu],
    pub measurement: &'a Measurement,
    pub events: &'a Events,
    pub controls: &'a Controls,
    /// The steal above which a machine is slow, and whether steal makes this one slow.
    pub max_steal: f64,
    pub is_slow_by_steal: bool,
}

pub(super) fn is_full(clock: Mhz, maximum: Mhz) -> bool {
    clock.distance_from(maximum) >= -NEAR
}

/// Whether a clock is the one that a ceiling of this cause would give.
pub(super) fn matches_ceiling(cause: Cause, ceiling: Mhz, clock: Mhz) -> bool {
    let is_one_step_below = cause == Cause::FrequencyCap && (0.0..STEP_MHZ).contains(&(ceiling.get() - clock.get()));
    clock.is_within(NEAR, ceiling) || is_one_step_below
}

impl JudgedCpu {
    /// Whether it is slow against a clock above its base.
    pub(super) fn wants_boost(&self) -> bool {
        self.wanted.zip(self.base).is_some_and(|(wanted, base)| wanted > base.get())
    }

    fn is_at_full_clock(&self) -> bool {
        self.clock.zip(self.maximum).is_some_and(|(clock, maximum)| is_full(clock, maximum))
    }

    /// Whether a ceiling is confirmed. `None` if it cannot be why the CPU is slow.
    fn weigh(&self, cause: Cause, ceiling: Mhz) -> Option<bool> {
        if matches_ceiling(cause, ceiling, self.clock?) {
            return Some(true);
        }
        (self.clock? < ceiling && ceiling.get() < self.wanted?).then_some(false)
    }
}

impl Inquiry<'_> {
    /// The limits of a setting that gives some CPUs a highest clock. `evidence` gets that clock, or the range of several.
    pub(super) fn by_ceiling(
        &self,
        cause: Cause,
        ceiling_of: impl Fn(&JudgedCpu) -> Option<Mhz>,
        evidence: impl Fn(String) -> String,
        remedy: impl Fn(&CpuSet) -> Remedy,
    ) -> Vec<Limit> {
        let mut by_confirmation: BTreeMap<bool, BTreeMap<CpuId, Mhz>> = BTreeMap::new();
        for cpu in self.cpus {
            let Some(ceiling) = ceiling_of(cpu) else { continue };
            if let Some(is_confirmed) = cpu.weigh(cause, ceiling) {
                by_confirmation.entry(is_confirmed).or_default().insert(cpu.id, ceiling);
            }
        }
        let limit = |(is_confirmed, ceilings): (bool, BTreeMap<CpuId, Mhz>)| {
            let cpus: CpuSet = ceilings.keys().copied().collect();
            let remedy = remedy(&cpus);
            let evidence = evidence(range(ceilings.values().map(|mhz| mhz.whole())));
            Limit { is_confirmed, ..Limit::confirmed(cause, cpus, evidence, remedy) }
        };
        by_confirmation.into_iter().map(limit).collect()
    }

    /// The limit of a sensor whose alarm was on. `evidence` gets the alarm's value.
    pub(super) fn by_alarm(
        &self,
        sensor: Sensor,
        cause: Cause,
        evidence: impl FnOnce(u64) -> String,
        remedy: &'static str,
    ) -> Option<Limit> {
        let alarm = self.events.alarms.get(&sensor)?;
        let is_held = |cpu: &&JudgedCpu| alarm.cpus.contains(cpu.id) && (cause.takes_time() || !cpu.is_at_full_clock());
        let cpus = self.cpus.iter().filter(is_held).map(|cpu| cpu.id).collect::<CpuSet>().non_empty()?;
        let limit = Limit::confirmed(cause, cpus, evidence(alarm.value), Remedy::Action(remedy));
        Some(Limit { began_seconds: alarm.began_seconds, ..limit })
    }

    pub(super) fn has_sensor(&self, sensor: Sensor) -> bool {
        self.events.sensors.contains(&sensor)
    }

    /// The CPUs that lost at least this share of their time, and the mean that they lost.
    pub(super) fn losers(&self, least: f64, part: fn(Shares) -> Share) -> Option<(CpuSet, Share)> {
        let lost = |cpu: &CpuClock| cpu.shares.map(part).filter(|share| share.get() >= least);
        let cpus = self.measurement.cpus.iter().filter(|cpu| lost(cpu).is_some()).map(|cpu| cpu.id).collect();
        Some((cpus, Share::mean(self.measurement.cpus.iter().filter_map(lost))?))
    }

    /// The slow CPUs whose clock no confirmed limit explains.
    pub(super) fn unexplained_by(&self, limits: &[Limit]) -> Option<CpuSet> {
        let is_explained = |cpu: CpuId| {
            limits.iter().any(|limit| limit.is_confirmed && !limit.cause.takes_time() && limit.cpus.contains(cpu))
        };
        let slow = self.cpus.iter().filter(|cpu| cpu.wanted.is_some() && !cpu.is_at_full_clock());
        slow.map(|cpu| cpu.id).filter(|cpu| !is_explained(*cpu)).collect::<CpuSet>().non_empty()
    }
}
