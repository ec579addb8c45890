//! Sorts CPUs into groups of cores, and rates each group on every basis.

use std::collections::BTreeMap;

use strum::VariantArray;
use truehz_probe::cpuset::{CpuId, CpuSet};
use truehz_probe::measurement::{CpuClock, Doubt, Measurement};
use truehz_probe::stats;
use truehz_probe::units::{Mhz, Share};

use super::claim::{firmware_clock, mark_lone_placeholders};
use super::review::PLAUSIBLE_MHZ;
use super::{Basis, Claim, Kind, Policy, Source, Totals, Verdict, lowest_base, raw_claims, stated_clocks};
use crate::host::smbios::SmbiosError;
use crate::host::{Arch, CoreType, Host};

/// Favoured x86 cores, and a guest's CPUs on a busy host, differ by up to this much.
const SAME_GROUP: f64 = 0.12;
/// Outside x86, the binned cpufreq maximums of equal cores differ by up to this much.
pub(super) const SAME_CLUSTER: f64 = 0.09;
/// A measured rating is a multiple of this many MHz.
pub(crate) const RATING_STEP: f64 = 50.0;
/// Less steal than this is below what a short run resolves.
const NOTABLE_STEAL: f64 = 0.01;

/// The CPUs of one machine that share a rating. Every clock here is per CPU.
#[derive(Debug)]
pub(crate) struct CoreGroup {
    pub name: String,
    /// The processor's name alone.
    pub model: String,
    /// What a sheet calls it. Groups that only the measurement tells apart share one label.
    pub label: String,
    pub cpus: CpuSet,
    /// The median of its CPUs' sustained clocks, and the mean of their work. Neither is rounded.
    pub clock: Option<Mhz>,
    pub work: Option<Mhz>,
    /// Whether most of its CPUs measured the clock, and work, without doubts.
    pub is_clock_confident: bool,
    pub is_work_confident: bool,
    pub claims: Vec<Claim>,
    /// Its base clock: the lowest that any source gives, since in a guest some may describe another machine.
    pub base: Option<Mhz>,
    /// Its own rating on each basis.
    pub own: Totals,
    /// The claims that its measured and its nominal rating were taken from, if any.
    pub measured_source: Option<Source>,
    pub nominal_source: Option<Source>,
    /// What each of its CPUs counts for in the total: its own rating or a sheet's, with the scale; or the operator's.
    pub rated: Option<Mhz>,
}

/// Splits wherever two neighbouring clocks are further apart than `gap`. CPUs with no clock join the largest group.
pub(super) fn split(cpus: Vec<CpuId>, gap: f64, clock: impl Fn(CpuId) -> Option<Mhz>) -> Vec<Vec<CpuId>> {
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

/// The sets of CPUs that the machine says are alike: by their type of core and their maximum clock.
pub(crate) fn alike<'a>(host: &Host, kind: &'a Kind, cpus: &CpuSet) -> Vec<Members<'a>> {
    let unknown = CoreType::default();
    let mut by_type: BTreeMap<(&CoreType, &str), Vec<CpuId>> = BTreeMap::new();
    for cpu in cpus.iter() {
        by_type.entry((host.core_types.get(&cpu).unwrap_or(&unknown), kind.label_of(cpu))).or_default().push(cpu);
    }
    let cluster_gap = if host.arch == Some(Arch::X86) { SAME_GROUP } else { SAME_CLUSTER };
    let mut all = Vec::new();
    for ((core_type, label), cpus) in by_type {
        let of_type = Members { core_type: core_type.clone(), label, cpus: cpus.into_iter().collect() };
        all.extend(of_type.split_by(cluster_gap, |cpu| host.maximum(cpu)));
    }
    all
}

pub(super) fn rate(
    host: &Host,
    kind: &Kind,
    cpus: &CpuSet,
    measurement: Option<&Measurement>,
    policy: &Policy,
) -> Vec<CoreGroup> {
    // A slower type of core never reaches the others' peak. A core that a neighbour slowed for a while does.
    let peak = |cpu| {
        measurement?.of(cpu).filter(|clock| clock.is_confident()).and_then(|clock| clock.peak.or(clock.sustained))
    };
    let mut members: Vec<Members> =
        alike(host, kind, cpus).iter().flat_map(|alike| alike.split_by(SAME_GROUP, peak)).collect();
    members.sort_by_key(|members| members.cpus.iter().next());
    let stated_clock = stated_clocks(host);
    let rate = |(index, members): (usize, Members)| {
        let mut group = members.rate(index, host, measurement, policy);
        let bases = lowest_base(&group.claims).into_iter().chain(group.cpus.iter().next().and_then(&stated_clock));
        group.base =
            bases.filter(|mhz| PLAUSIBLE_MHZ.contains(&mhz.whole())).min().or_else(|| firmware_clock(&group.claims));
        group
    };
    members.into_iter().enumerate().map(rate).collect()
}

/// A group before it is rated.
pub(crate) struct Members<'a> {
    core_type: CoreType,
    label: &'a str,
    pub cpus: CpuSet,
}

impl Members<'_> {
    fn split_by(&self, gap: f64, clock: impl Fn(CpuId) -> Option<Mhz>) -> Vec<Self> {
        let part = |cpus| Self { core_type: self.core_type.clone(), label: self.label, cpus };
        split(self.cpus.iter().collect(), gap, clock).into_iter().map(CpuSet::from_iter).map(part).collect()
    }

    fn rate(self, index: usize, host: &Host, measurement: Option<&Measurement>, policy: &Policy) -> CoreGroup {
        let Self { core_type, label, cpus } = self;
        let readings: Vec<&CpuClock> = cpus.iter().filter_map(|cpu| measurement?.of(cpu)).collect();
        let holds_for_most = |test: fn(&CpuClock) -> bool| {
            readings.iter().filter(|cpu| test(cpu)).count() * 2 > cpus.len() && host.platform.emulator.is_none()
        };
        let is_clock_confident = holds_for_most(CpuClock::is_confident);
        let clock = clock_of(&readings);
        let work = stats::mean(readings.iter().filter_map(|cpu| Some(cpu.work?.get()))).and_then(Mhz::new);
        let judge = |source: &Source| {
            let stated = raw_claims::of(*source, host, measurement, &cpus, clock);
            let is_smbios = matches!(source, Source::SmbiosCurrent | Source::SmbiosMax);
            let needs_root = is_smbios && matches!(host.smbios, Err(SmbiosError::NeedsRoot));
            Claim { needs_root, ..Claim::judge(*source, index, stated, clock, is_clock_confident) }
        };
        let mut claims: Vec<Claim> = Source::VARIANTS.iter().map(judge).collect();
        if host.platform.hypervisor.is_some() {
            mark_lone_placeholders(&mut claims, clock.filter(|_| is_clock_confident));
        }

        let usable = || claims.iter().filter(|claim| claim.as_rating().is_some());
        let matching = usable().find(|claim| claim.verdict == Some(Verdict::Matches));
        // Stored totals on POWER rest on its maximum, which counts only where it is sustained.
        let counts = |source: &&Source| host.arch != Some(Arch::Power) || **source != Source::CpufreqBase;
        let nominal =
            policy.sources.iter().filter(counts).find_map(|source| usable().find(|claim| claim.source == *source));
        // With a wrong latency a reading is off by a third or more, so a stated clock is the better guess.
        let is_uneven =
            readings.iter().filter(|cpu| cpu.doubts.contains(&Doubt::UnevenRatio)).count() * 2 > readings.len();
        let yields_to_claim = is_uneven && nominal.is_some();
        let measured = if yields_to_claim {
            None
        } else {
            matching.and_then(Claim::as_rating).or_else(|| clock?.rounded_to(RATING_STEP))
        };
        CoreGroup {
            name: core_type.name(),
            model: core_type.model().into(),
            label: label.into(),
            clock,
            work,
            is_clock_confident,
            is_work_confident: holds_for_most(is_work_confident),
            own: Totals {
                measured_mhz: measured,
                nominal_mhz: nominal.and_then(Claim::as_rating).or(measured),
                delivered_mhz: measured.zip(clock).and_then(|(rating, clock)| less_steal(rating, clock, &readings)),
                work_mhz: work.and_then(|work| work.rounded_to(RATING_STEP)),
            },
            measured_source: matching.map(|claim| claim.source),
            nominal_source: nominal.map(|claim| claim.source),
            base: None,
            rated: None,
            claims,
            cpus,
        }
    }
}

/// A group's clock. Low-confidence readings count only where there are no others, and implausible ones never.
fn clock_of(readings: &[&CpuClock]) -> Option<Mhz> {
    let confident = readings.iter().filter(|cpu| cpu.is_confident());
    let plausible = readings.iter().filter(|cpu| !cpu.doubts.contains(&Doubt::Implausible));
    Mhz::median(confident.filter_map(|cpu| cpu.sustained))
        .or_else(|| Mhz::median(plausible.filter_map(|cpu| cpu.sustained)))
}

/// Whether a CPU's work can be trusted. Doubts that concern only the timing of the clock do not matter here.
fn is_work_confident(cpu: &CpuClock) -> bool {
    let touches_work =
        |doubt: &Doubt| matches!(doubt, Doubt::FaultyCounter | Doubt::StillRising | Doubt::TooShort | Doubt::Unsteady);
    cpu.work.is_some() && !cpu.doubts.iter().any(touches_work)
}

fn less_steal(rating: Mhz, clock: Mhz, readings: &[&CpuClock]) -> Option<Mhz> {
    let steal = Share::mean(readings.iter().filter_map(|cpu| Some(cpu.shares?.steal))).unwrap_or_default().get();
    if steal < NOTABLE_STEAL {
        return Some(rating);
    }
    Some(clock.times(1.0 - steal)?.rounded_to(RATING_STEP)?.min(rating))
}

impl CoreGroup {
    pub(crate) fn is_confident_on(&self, basis: Basis) -> bool {
        if basis == Basis::Work { self.is_work_confident } else { self.is_clock_confident }
    }

    /// Its own rating on each basis on which the measurement has high confidence.
    pub fn confident(&self) -> Totals {
        Totals::by(|basis| if self.is_confident_on(basis) { self.own.on(basis) } else { None })
    }
}
