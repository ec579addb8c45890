//! Sorts CPUs into groups of cores, and rates each group on every basis.

use std::collections::BTreeMap;

use super::{Basis, Claim, Kind, Policy, Source, Verdict, raw_claims};
use crate::host::{Arch, CoreType, Host};
use crate::model::cpuset::{CpuId, CpuSet};
use crate::model::measurement::{CpuClock, Doubt, Measurement};
use crate::model::stats;
use crate::model::units::{Mhz, Share};

/// Favoured x86 cores, and a guest's CPUs on a busy host, differ by up to this much.
const SAME_GROUP: f64 = 0.12;
/// ReplayArgs a cpufreq maximum is a cluster's own limit.
const SAME_CLUSTER: f64 = 0.03;
const RATING_STEP: f64 = 50.0;
/// Less steal than this is below what a short run resolves.
const NOTABLE_STEAL: f64 = 0.01;

#[derive(Debug)]
pub(crate) struct CoreGroup {
    pub name: String,
    /// What a sheet calls it. Groups that only the measurement tells apart share one label.
    pub label: String,
    pub cpus: CpuSet,
    /// The middle of its CPUs' sustained clocks.
    pub clock: Option<Mhz>,
    /// Whether most of its CPUs gave a reading without doubts.
    pub is_sure: bool,
    pub claims: Vec<Claim>,
    /// Per CPU. The source is `None` where the rating is not a claim.
    pub measured: Option<(Mhz, Option<Source>)>,
    pub nominal: Option<(Mhz, Option<Source>)>,
    pub delivered: Option<Mhz>,
    /// The mean of its CPUs' work, not rounded.
    pub work: Option<Mhz>,
    pub is_work_sure: bool,
}

/// Splits wherever two neighbouring clocks are further apart than `gap`. CPUs with no clock join the largest group.
fn split(cpus: Vec<CpuId>, gap: f64, clock: impl Fn(CpuId) -> Option<Mhz>) -> Vec<Vec<CpuId>> {
    let mut known: Vec<(Mhz, CpuId)> = cpus.iter().filter_map(|cpu| Some((clock(*cpu)?, *cpu))).collect();
    known.sort_unstable();
    let runs = known.chunk_by(|(slower, _), (faster, _)| faster.distance_from(*slower) <= gap);
    let mut groups: Vec<Vec<CpuId>> = runs.map(|run| run.iter().map(|(_, cpu)| *cpu).collect()).collect();
    match groups.iter_mut().max_by_key(|group| group.len()) {
        Some(largest) => largest.extend(cpus.into_iter().filter(|cpu| clock(*cpu).is_none())),
        None => groups.push(cpus),
    }
    groups
}

pub(super) fn rate(
    host: &Host,
    kind: &Kind,
    cpus: &CpuSet,
    measurement: Option<&Measurement>,
    policy: &Policy,
) -> Vec<CoreGroup> {
    let unknown = CoreType::default();
    let mut by_type: BTreeMap<(&CoreType, &str), Vec<CpuId>> = BTreeMap::new();
    for cpu in cpus.iter() {
        by_type.entry((host.core_types.get(&cpu).unwrap_or(&unknown), kind.label_of(cpu))).or_default().push(cpu);
    }
    let cluster_gap = if host.arch == Some(Arch::X86) { SAME_GROUP } else { SAME_CLUSTER };
    let maximum = |cpu| host.cpufreq.get(&cpu)?.max.clone().ok();
    // By the peak, which a slower core never reaches, and a core that a neighbour held down for a while does.
    let sure_clock =
        |cpu| measurement?.of(cpu).filter(|clock| clock.is_sure()).and_then(|clock| clock.peak.or(clock.sustained));

    let mut members: Vec<(String, &str, CpuSet)> = Vec::new();
    for ((core_type, label), cpus) in by_type {
        let split = split(cpus, cluster_gap, maximum).into_iter().flat_map(|cpus| split(cpus, SAME_GROUP, sure_clock));
        members.extend(split.map(|cpus| (core_type.name(), label, cpus.into_iter().collect())));
    }
    members.sort_by_key(|(.., cpus)| cpus.iter().next());

    let mut groups = Vec::new();
    for (name, label, cpus) in members {
        let readings: Vec<&CpuClock> = cpus.iter().filter_map(|cpu| measurement?.of(cpu)).collect();
        let is_most = |count: usize| count * 2 > cpus.len() && host.platform.emulator.is_none();
        let is_sure = is_most(readings.iter().filter(|cpu| cpu.is_sure()).count());
        let clock = clock_of(&readings);
        let claim = |source| {
            Claim::judge(source, groups.len(), raw_claims::of(source, host, measurement, &cpus, clock), clock, is_sure)
        };
        let claims = Source::ALL.map(claim).to_vec();
        let measured = measured_rating(&claims, clock);
        groups.push(CoreGroup {
            name,
            label: label.into(),
            clock,
            is_sure,
            measured,
            nominal: nominal_rating(&claims, &policy.sources).or(measured.map(|(rating, _)| (rating, None))),
            delivered: measured.zip(clock).and_then(|((rating, _), clock)| less_steal(rating, clock, &readings)),
            work: stats::mean(readings.iter().filter_map(|cpu| Some(cpu.work?.get()))).and_then(Mhz::new),
            is_work_sure: is_most(readings.iter().filter(|cpu| is_work_sure(cpu)).count()),
            claims,
            cpus,
        });
    }
    groups
}

/// Doubted readings count only where there are no others, and implausible ones never.
fn clock_of(readings: &[&CpuClock]) -> Option<Mhz> {
    let sure = readings.iter().filter(|cpu| cpu.is_sure());
    let plausible = readings.iter().filter(|cpu| !cpu.doubts.contains(&Doubt::Implausible));
    Mhz::median(sure.filter_map(|cpu| cpu.sustained)).or_else(|| Mhz::median(plausible.filter_map(|cpu| cpu.sustained)))
}

/// Work is timed by the counter alone, so what troubles only the chains does not touch it.
fn is_work_sure(cpu: &CpuClock) -> bool {
    let touches_work =
        |doubt: &Doubt| matches!(doubt, Doubt::FaultyCounter | Doubt::StillRising | Doubt::TooShort | Doubt::Unsteady);
    cpu.work.is_some() && !cpu.doubts.iter().any(touches_work)
}

fn rating_from(claim: &Claim) -> Option<(Mhz, Option<Source>)> {
    Some((claim.as_rating()?, Some(claim.source)))
}

fn measured_rating(claims: &[Claim], clock: Option<Mhz>) -> Option<(Mhz, Option<Source>)> {
    let matching = claims.iter().filter(|claim| claim.verdict == Some(Verdict::Matches)).find_map(rating_from);
    matching.or_else(|| Some((clock?.rounded_to(RATING_STEP)?, None)))
}

fn nominal_rating(claims: &[Claim], sources: &[Source]) -> Option<(Mhz, Option<Source>)> {
    sources.iter().find_map(|source| rating_from(claims.iter().find(|claim| claim.source == *source)?))
}

fn less_steal(rating: Mhz, clock: Mhz, readings: &[&CpuClock]) -> Option<Mhz> {
    let steal = Share::mean(readings.iter().filter_map(|cpu| Some(cpu.shares?.steal))).unwrap_or_default().get();
    if steal < NOTABLE_STEAL {
        return Some(rating);
    }
    Some(clock.times(1.0 - steal)?.rounded_to(RATING_STEP)?.min(rating))
}

impl CoreGroup {
    /// Per CPU.
    pub(crate) fn rating_on(&self, basis: Basis) -> Option<Mhz> {
        match basis {
            Basis::Measured => self.measured.map(|(mhz, _)| mhz),
            Basis::Nominal => self.nominal.map(|(mhz, _)| mhz),
            Basis::Delivered => self.delivered,
            Basis::Work => self.work?.rounded_to(RATING_STEP),
            Basis::Override => None,
        }
    }

    /// The rating before it was rounded.
    pub(crate) fn reading_on(&self, basis: Basis) -> Option<Mhz> {
        match basis {
            Basis::Measured => self.clock,
            Basis::Work => self.work,
            _ => self.rating_on(basis),
        }
    }

    pub(crate) fn is_sure_on(&self, basis: Basis) -> bool {
        if basis == Basis::Work { self.is_work_sure } else { self.is_sure }
    }
}
