//! Decides the figure. Everything here is a pure function of the host, the measurement and the policy.

mod caps;
mod claim;
mod core_groups;
mod digest;
mod kind;
mod policy;
mod raw_claims;
mod review;
#[cfg(test)]
mod tests;
pub(crate) mod trend;
pub(crate) mod warnings;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use claim::{Claim, Verdict};
pub(crate) use core_groups::CoreGroup;
pub(crate) use digest::digest;
pub(crate) use kind::{ALL_CORES, Kind};
pub use policy::{Basis, Source};
pub(crate) use policy::{Override, Policy};
pub(crate) use raw_claims::QEMU_MHZ;

use crate::machine::Evidence;
use crate::model::measurement::Measurement;
use crate::model::units::Mhz;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Confidence {
    High,
    Low,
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
    pub(crate) fn by(figure: impl Fn(Basis) -> Option<Mhz>) -> Self {
        Self {
            measured_mhz: figure(Basis::Measured),
            nominal_mhz: figure(Basis::Nominal),
            delivered_mhz: figure(Basis::Delivered),
            work_mhz: figure(Basis::Work),
        }
    }

    pub(crate) fn on(&self, basis: Basis) -> Option<Mhz> {
        match basis {
            Basis::Measured => self.measured_mhz,
            Basis::Nominal => self.nominal_mhz,
            Basis::Delivered => self.delivered_mhz,
            Basis::Work => self.work_mhz,
            Basis::Override => None,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Rating {
    pub total: Option<Mhz>,
    pub basis: Basis,
    /// The policy's basis, which a machine that could not be measured does not get.
    pub asked_basis: Basis,
    pub confidence: Confidence,
    pub kind: Kind,
    pub groups: Vec<CoreGroup>,
    /// For each group, its rating per CPU on the chosen basis.
    pub per_cpu: Vec<Option<Mhz>>,
    /// Whether those are a sheet's.
    pub is_agreed: bool,
    /// With the doubts that the machine's claims add.
    pub measurement: Option<Measurement>,
    /// The part of the counted CPUs that a cgroup quota allows.
    scale: f64,
}

pub(crate) fn rate(evidence: Evidence, policy: &Policy) -> Rating {
    let Evidence { host, cpus, measurement } = evidence;
    let kind = Kind::of(host);
    let measurement = measurement.as_ref().ok().map(|measurement| review::reviewed(host, measurement));
    let groups = core_groups::rate(host, &kind, cpus, measurement.as_ref(), policy);
    let count = cpus.len() as f64;
    let scale = evidence.binding_quota().map_or(1.0, |quota| quota / count);

    // No claim is in reference MHz, so nothing can stand in for work.
    let has_own = policy.basis == Basis::Work || groups.iter().all(|group| group.measured.is_some());
    let basis = match policy.fixed {
        Some(_) => Basis::Override,
        None if has_own => policy.basis,
        None => Basis::Nominal,
    };
    let per_cpu = groups.iter().map(|group| match policy.fixed {
        Some(Override::PerCpu(mhz)) => Some(mhz),
        Some(Override::Total(mhz)) => mhz.times(1.0 / (count * scale))?.truncated(),
        None => group.rating_on(basis),
    });
    let mut rating = Rating {
        total: None,
        basis,
        asked_basis: policy.basis,
        confidence: Confidence::Low,
        kind,
        per_cpu: per_cpu.collect(),
        groups,
        is_agreed: false,
        measurement,
        scale,
    };
    rating.total = match policy.fixed {
        Some(Override::Total(mhz)) => Some(mhz),
        _ => rating.total_of(&rating.per_cpu),
    };
    if rating.total.is_some() && (basis == Basis::Override || rating.is_sure()) {
        rating.confidence = Confidence::High;
    }
    rating
}

impl Rating {
    /// The sum over the CPUs, of a figure for each group.
    pub(crate) fn sum_of(&self, per_cpu: &[Option<Mhz>]) -> Option<Mhz> {
        Mhz::sum(self.groups.iter().zip(per_cpu).map(|(group, mhz)| (*mhz)?.times(group.cpus.len() as f64)))
    }

    fn total_of(&self, per_cpu: &[Option<Mhz>]) -> Option<Mhz> {
        self.sum_of(per_cpu)?.times(self.scale)?.truncated()
    }

    /// The mean over the CPUs, in whole MHz.
    pub(crate) fn mean_of(&self, per_cpu: &[Option<Mhz>]) -> Option<Mhz> {
        let count: usize = self.groups.iter().map(|group| group.cpus.len()).sum();
        Mhz::from_whole(self.sum_of(per_cpu)?.whole() / count as u64)
    }

    pub(crate) fn mean_per_cpu(&self) -> Option<Mhz> {
        self.mean_of(&self.per_cpu)
    }

    /// The machine's own totals, whatever a sheet or an operator says.
    pub(crate) fn totals(&self) -> Totals {
        Totals::by(|basis| self.total_of(&self.groups.iter().map(|group| group.rating_on(basis)).collect::<Vec<_>>()))
    }

    /// Whether the machine's own reading can be trusted.
    pub(crate) fn is_sure(&self) -> bool {
        self.groups.iter().all(|group| group.is_sure_on(self.asked_basis))
    }

    /// Takes a sheet's figure for each group.
    pub(crate) fn adopt(&mut self, per_cpu: Vec<Option<Mhz>>) {
        self.total = self.total_of(&per_cpu);
        self.per_cpu = per_cpu;
        self.basis = self.asked_basis;
        self.confidence = Confidence::High;
        self.is_agreed = true;
    }
}
