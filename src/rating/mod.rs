//! Decides the figure. Everything here is a pure function of the host, the measurement and the policy.

mod claim;
mod core_groups;
mod policy;
mod raw_claims;
#[cfg(test)]
mod tests;
pub(crate) mod trend;
mod warnings;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use claim::{Claim, Verdict};
pub(crate) use core_groups::CoreGroup;
pub use policy::{Basis, Source};
pub(crate) use policy::{Override, Policy};
pub(crate) use raw_claims::QEMU_MHZ;

use crate::machine::Evidence;
use crate::model::units::Mhz;
use crate::model::warning::Warning;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Confidence {
    High,
    Low,
}

/// The total on each basis, whichever was chosen.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Totals {
    /// By the sustained clock.
    pub measured_mhz: Option<Mhz>,
    /// By the first credible claim.
    pub nominal_mhz: Option<Mhz>,
    /// By the sustained clock, less the hypervisor's steal.
    pub delivered_mhz: Option<Mhz>,
}

#[derive(Debug)]
pub(crate) struct Rating {
    pub total: Option<Mhz>,
    pub basis: Basis,
    pub confidence: Confidence,
    pub totals: Totals,
    pub groups: Vec<CoreGroup>,
    /// For each group, its rating per CPU on the chosen basis.
    pub per_cpu: Vec<Option<Mhz>>,
    pub warnings: Vec<Warning>,
}

pub(crate) fn rate(evidence: Evidence, policy: &Policy) -> Rating {
    let Evidence { host, cpus, measurement } = evidence;
    let groups = core_groups::rate(host, cpus, measurement.as_ref().ok(), policy);
    let count = cpus.len() as f64;
    let scale = evidence.binding_quota().map_or(1.0, |quota| quota / count);

    let per_cpu_on = |basis| -> Vec<Option<Mhz>> {
        let rating = |group: &CoreGroup| match (basis, policy.fixed) {
            (Basis::Measured, _) => group.measured.map(|(mhz, _)| mhz),
            (Basis::Nominal, _) => group.nominal.map(|(mhz, _)| mhz),
            (Basis::Delivered, _) => group.delivered,
            (Basis::Override, Some(Override::PerCpu(mhz))) => Some(mhz),
            (Basis::Override, Some(Override::Total(mhz))) => mhz.times(1.0 / (count * scale))?.truncated(),
            (Basis::Override, None) => None,
        };
        groups.iter().map(rating).collect()
    };
    let total_on = |basis| match policy.fixed {
        Some(Override::Total(mhz)) if basis == Basis::Override => Some(mhz),
        _ => {
            let sums = groups.iter().zip(per_cpu_on(basis)).map(|(group, mhz)| mhz?.times(group.cpus.len() as f64));
            Mhz::sum(sums)?.times(scale)?.truncated()
        }
    };

    let is_measured = groups.iter().all(|group| group.measured.is_some());
    let basis = match policy.fixed {
        Some(_) => Basis::Override,
        None if is_measured => policy.basis,
        None => Basis::Nominal,
    };
    let total = total_on(basis);
    let is_trusted = basis == Basis::Override
        || (is_measured && groups.iter().all(|group| group.is_sure) && host.platform.emulator.is_none());
    let mut rating = Rating {
        total,
        basis,
        confidence: if is_trusted && total.is_some() { Confidence::High } else { Confidence::Low },
        totals: Totals {
            measured_mhz: total_on(Basis::Measured),
            nominal_mhz: total_on(Basis::Nominal),
            delivered_mhz: total_on(Basis::Delivered),
        },
        per_cpu: per_cpu_on(basis),
        groups,
        warnings: Vec::new(),
    };
    rating.warnings = warnings::about(evidence, &rating);
    rating
}

impl Rating {
    /// The mean rating of one CPU, in whole MHz.
    pub(crate) fn mean_per_cpu(&self) -> Option<Mhz> {
        let count: usize = self.groups.iter().map(|group| group.cpus.len()).sum();
        let sums = self.groups.iter().zip(&self.per_cpu).map(|(group, mhz)| (*mhz)?.times(group.cpus.len() as f64));
        Mhz::from_whole(Mhz::sum(sums)?.whole() / count as u64)
    }
}
