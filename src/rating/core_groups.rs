//! Groups CPUs into groups, and rates each group on every basis.

use std::collections::BTreeMap;

use super::{Claim, Policy, Source, Verdict, raw_claims};
use crate::host::{Arch, CoreType, Host};
use crate::model::cpuset::{CpuId, CpuSet};
use crate::model::measurement::{CpuClock, Measurement};
use crate::model::units::{Mhz, Share};

/// Favoured x86 cores, and a guest's CPUs on a busy host, differ by up to this much.
const SAME_KIND: f64 = 0.12;
/// ReplayArgs a cpufreq maximum is a cluster's own limit.
const SAME_CLUSTER: f64 = 0.03;
const RATING_STEP: f64 = 50.0;
/// Less steal than this is below what a short run resolves.
const NOTABLE_STEAL: f64 = 0.01;

#[derive(Debug)]
pub(crate) struct CoreGroup {
    pub name: String,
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

pub(super) fn rate(host: &Host, cpus: &CpuSet, measurement: Option<&Measurement>, policy: &Policy) -> Vec<CoreGroup> {
    let unknown = CoreType::default();
    let mut by_type: BTreeMap<&CoreType, Vec<CpuId>> = BTreeMap::new();
    for cpu in cpus.iter() {
        by_type.entry(host.core_types.get(&cpu).unwrap_or(&unknown)).or_default().push(cpu);
    }
    let cluster_gap = if host.arch == Some(Arch::X86) { SAME_KIND } else { SAME_CLUSTER };
    let maximum = |cpu| host.cpufreq.get(&cpu)?.max.clone().ok();
    // By the peak, which a slower core never reaches, and a core that a neighbour held down for a while does.
    let sure_clock =
        |cpu| measurement?.of(cpu).filter(|clock| clock.is_sure()).and_then(|clock| clock.peak.or(clock.sustained));

    let mut groups: Vec<(String, CpuSet)> = Vec::new();
    for (core_type, cpus) in by_type {
        let split = split(cpus, cluster_gap, maximum).into_iter().flat_map(|cpus| split(cpus, SAME_KIND, sure_clock));
        groups.extend(split.map(|cpus| (core_type.name(), cpus.into_iter().collect())));
    }
    groups.sort_by_key(|(_, cpus)| cpus.iter().next());
    groups
        .into_iter()
        .enumerate()
        .map(|(index, (name, cpus))| CoreGroup::rate(index, name, cpus, host, measurement, policy))
        .collect()
}

impl CoreGroup {
    fn rate(
        index: usize,
        name: String,
        cpus: CpuSet,
        host: &Host,
        measurement: Option<&Measurement>,
        policy: &Policy,
    ) -> Self {
        let readings: Vec<&CpuClock> = cpus.iter().filter_map(|cpu| measurement?.of(cpu)).collect();
        let sure: Vec<Mhz> = readings.iter().filter(|cpu| cpu.is_sure()).filter_map(|cpu| cpu.sustained).collect();
        let is_sure = sure.len() * 2 > cpus.len();
        let clock = Mhz::median(sure).or_else(|| Mhz::median(readings.iter().filter_map(|cpu| cpu.sustained)));

        let judge =
            |source: &Source| Claim::judge(*source, index, raw_claims::of(*source, host, measurement, &cpus), clock);
        let claims: Vec<Claim> = Source::ALL.iter().map(judge).collect();
        let rating_from = |claim: &Claim| Some((claim.as_rating()?, Some(claim.source)));
        let matching = claims.iter().filter(|claim| claim.verdict == Some(Verdict::Matches)).find_map(rating_from);
        let measured = matching.or_else(|| Some((clock?.rounded_to(RATING_STEP)?, None)));
        let chosen =
            policy.sources.iter().find_map(|source| rating_from(claims.iter().find(|claim| claim.source == *source)?));

        let steal = Share::mean(readings.iter().filter_map(|cpu| Some(cpu.shares?.steal))).unwrap_or_default().get();
        let delivered = measured.and_then(|(rating, _)| match clock.filter(|_| steal >= NOTABLE_STEAL) {
            Some(clock) => Some(clock.times(1.0 - steal)?.rounded_to(RATING_STEP)?.min(rating)),
            None => Some(rating),
        });
        let nominal = chosen.or(measured.map(|(rating, _)| (rating, None)));
        Self { name, cpus, clock, is_sure, claims, measured, nominal, delivered }
    }
}
