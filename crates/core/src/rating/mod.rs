//! Decides the CPU total. Everything here is a pure function of the host, the measurement and the policy.

mod claim;
pub(crate) mod core_groups;
pub mod cross_check;
mod digest;
pub(crate) mod kind;
mod policy;
mod raw_claims;
pub(crate) mod review;
#[cfg(test)]
mod tests;
mod usage;

pub use claim::{Claim, Verdict};
pub(crate) use claim::{lowest_base, stated_clock};
pub(crate) use core_groups::{CoreGroup, RATING_STEP};
pub use digest::digest;
pub(crate) use kind::{ALL_CORES, stated_clocks};
pub use kind::{Kind, LONGEST_KEY, is_key, is_key_for_processor};
pub use policy::{Basis, Override, Policy, Scale, Source};
pub use raw_claims::QEMU_MHZ;
pub(crate) use review::PLAUSIBLE_MHZ;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};
use truehz_probe::measurement::Measurement;
use truehz_probe::units::Mhz;
pub(crate) use usage::CLOCK_TOLERANCE;
pub use usage::Tolerance;

use crate::machine::Evidence;
use crate::words::in_mhz;

/// How far a CPU total can be trusted, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize, JsonSchema, Display, EnumString)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Confidence {
    Low,
    // The clock was given with `--assume-mhz`. Reports show this as high; a stored total keeps it apart.
    #[schemars(skip)]
    #[serde(rename(serialize = "high"))]
    Assumed,
    High,
}

/// The total on each basis, whichever was chosen.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Totals {
    /// By the sustained clock.
    pub measured_mhz: Option<Mhz>,
    /// By the first credible claim.
    pub nominal_mhz: Option<Mhz>,
    /// By the sustained clock, less the hypervisor's steal.
    pub delivered_mhz: Option<Mhz>,
    /// By work done, in reference MHz. Unknown where work was not measured.
    pub work_mhz: Option<Mhz>,
}

impl Totals {
    pub fn by(on: impl Fn(Basis) -> Option<Mhz>) -> Self {
        Self {
            measured_mhz: on(Basis::Measured),
            nominal_mhz: on(Basis::Nominal),
            delivered_mhz: on(Basis::Delivered),
            work_mhz: on(Basis::Work),
        }
    }

    pub fn on(&self, basis: Basis) -> Option<Mhz> {
        match basis {
            Basis::Measured => self.measured_mhz,
            Basis::Nominal => self.nominal_mhz,
            Basis::Delivered => self.delivered_mhz,
            Basis::Work => self.work_mhz,
            Basis::Override => None,
        }
    }
}

/// A machine's CPU total, and all that it was worked out from.
#[derive(Debug)]
pub(crate) struct Rating {
    pub total: Option<Mhz>,
    /// What the total rests on. It is the policy's basis, unless the operator gave a value, nothing was measured, or no claim is credible.
    pub basis: Basis,
    pub policy: Policy,
    pub confidence: Confidence,
    pub kind: Kind,
    pub groups: Vec<CoreGroup>,
    /// Whether the groups' ratings were taken from a sheet.
    pub is_from_sheet: bool,
    /// With the doubts that the machine's claims add.
    pub measurement: Option<Measurement>,
    /// The part of the counted CPUs that a cgroup quota allows.
    quota_share: f64,
}

pub(crate) fn rate(evidence: Evidence, policy: &Policy) -> Rating {
    let Evidence { host, cpus, measurement, .. } = evidence;
    let kind = Kind::of(host);
    let measurement = measurement.as_ref().ok().map(|measurement| review::reviewed(evidence, measurement));
    let mut groups = core_groups::rate(host, &kind, cpus, measurement.as_ref(), policy);
    let count = cpus.len() as f64;
    let quota_share = evidence.binding_quota().map_or(1.0, |quota| quota / count);

    // No claim is in reference MHz, so the work basis never falls back on the nominal one.
    let keeps_basis = policy.basis == Basis::Work || groups.iter().all(|group| group.own.measured_mhz.is_some());
    let has_credible_claims = groups.iter().all(|group| group.nominal_source.is_some());
    let basis = match policy.fixed {
        Some(_) => Basis::Override,
        None if keeps_basis && policy.basis == Basis::Nominal && !has_credible_claims => Basis::Measured,
        None if keeps_basis => policy.basis,
        None => Basis::Nominal,
    };
    for group in &mut groups {
        group.rated = match policy.fixed {
            Some(Override::PerCpu(mhz)) => Some(mhz),
            Some(Override::Total(mhz)) => mhz.times(1.0 / (count * quota_share)).and_then(Mhz::truncated),
            None if policy.basis == Basis::Nominal => group.own.nominal_mhz.and_then(|own| policy.scale.apply(own)),
            None => group.own.on(basis).and_then(|own| policy.scale.apply(own)),
        };
    }
    let mut rating = Rating {
        total: None,
        basis,
        policy: policy.clone(),
        confidence: Confidence::Low,
        kind,
        groups,
        is_from_sheet: false,
        measurement,
        quota_share,
    };
    rating.total = match policy.fixed {
        Some(Override::Total(mhz)) => Some(mhz),
        _ => rating.total_of(|group| group.rated),
    };
    rating.confidence = rating.own_confidence();
    rating.log();
    rating
}

impl Rating {
    fn own_confidence(&self) -> Confidence {
        if self.basis == Basis::Override {
            Confidence::High
        } else if self.total.is_none() || !self.is_confident() {
            Confidence::Low
        } else if self.measurement.as_ref().is_some_and(|measurement| measurement.assumed) {
            Confidence::Assumed
        } else {
            Confidence::High
        }
    }

    fn log(&self) {
        for cpu in self.measurement.iter().flat_map(|measurement| &measurement.cpus) {
            let clock = in_mhz(cpu.sustained);
            let work = in_mhz(cpu.work);
            log::debug!("CPU {}: clock {clock}, work {work}, doubts {:?}", cpu.id, cpu.doubts);
        }
        for group in &self.groups {
            for claim in group.claims.iter().filter(|claim| claim.mhz.is_some()) {
                log::debug!("CPU {}: {} states {}: {}", group.cpus, claim.source, in_mhz(claim.mhz), claim.reason);
            }
            log::debug!("CPU {}: rated at {} each", group.cpus, in_mhz(group.rated));
        }
        let total = in_mhz(self.total);
        let kind = &self.kind.key;
        log::debug!("own total: {total} on the {} basis, {} confidence, kind {kind}", self.basis, self.confidence);
    }

    /// The sum over the CPUs of a value that each group has.
    pub(crate) fn sum_of(&self, per_cpu: impl Fn(&CoreGroup) -> Option<Mhz>) -> Option<Mhz> {
        Mhz::sum(self.groups.iter().map(|group| per_cpu(group)?.times(group.cpus.len() as f64)))
    }

    /// That sum, within the cgroup quota, in whole MHz.
    fn total_of(&self, per_cpu: impl Fn(&CoreGroup) -> Option<Mhz>) -> Option<Mhz> {
        self.sum_of(per_cpu)?.times(self.quota_share)?.truncated()
    }

    /// The mean over the CPUs of a value that each group has, in whole MHz.
    pub(crate) fn mean_of(&self, per_cpu: impl Fn(&CoreGroup) -> Option<Mhz>) -> Option<Mhz> {
        Mhz::mean_over_cpus(self.groups.iter().map(|group| (per_cpu(group), group.cpus.len())))
    }

    /// The machine's own totals, whatever a sheet or an operator says.
    pub fn totals(&self) -> Totals {
        Totals::by(|basis| self.total_of(|group| group.own.on(basis)))
    }

    /// Whether the machine's own measurement has high confidence, wherever the total came from.
    pub fn is_confident(&self) -> bool {
        self.groups.iter().all(|group| group.is_confident_on(self.policy.basis))
    }
}
