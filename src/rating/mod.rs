//! Decides the figure. Everything here is a pure function of the host, the measurement and the policy.

mod claim;
mod kinds;
mod policy;
mod statements;
#[cfg(test)]
mod tests;
pub(crate) mod trend;
mod warnings;

use schemars::JsonSchema;
use serde::Serialize;

pub(crate) use claim::{Claim, Verdict};
pub(crate) use kinds::Kind;
pub(crate) use policy::{Basis, Override, Policy, Source};
pub(crate) use statements::QEMU_MHZ;
pub(crate) use warnings::{Code, Warning};

use crate::cpuset::CpuSet;
use crate::host::Host;
use crate::probe::Measurement;
use crate::units::Mhz;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Confidence {
    High,
    Low,
}

/// The total on each basis, whichever was chosen.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub(crate) struct Totals {
    pub measured_mhz: Option<Mhz>,
    pub nominal_mhz: Option<Mhz>,
    pub delivered_mhz: Option<Mhz>,
}

/// All that is known of one machine.
pub(crate) struct Evidence {
    pub host: Host,
    /// The CPUs to count.
    pub cpus: CpuSet,
    /// The measurement, or why there is none.
    pub measurement: Result<Measurement, String>,
}

#[derive(Debug)]
pub(crate) struct Rating {
    pub total: Option<Mhz>,
    pub basis: Basis,
    pub confidence: Confidence,
    pub totals: Totals,
    pub kinds: Vec<Kind>,
    /// For each kind, its rating per CPU on the chosen basis.
    pub per_cpu: Vec<Option<Mhz>>,
    pub warnings: Vec<Warning>,
}

impl Evidence {
    /// The quota in CPUs, if it is less than the CPUs counted.
    pub(crate) fn binding_quota(&self) -> Option<f64> {
        self.host.cgroup.quota.filter(|quota| *quota < self.cpus.len() as f64)
    }
}

pub(crate) fn rate(evidence: &Evidence, policy: &Policy) -> Rating {
    let Evidence { host, cpus, measurement } = evidence;
    let kinds = kinds::rate(host, cpus, measurement.as_ref().ok(), policy);
    let count = cpus.len() as f64;
    let scale = evidence.binding_quota().map_or(1.0, |quota| quota / count);

    let per_cpu_on = |basis| -> Vec<Option<Mhz>> {
        let rating = |kind: &Kind| match (basis, policy.fixed) {
            (Basis::Measured, _) => kind.measured.map(|(mhz, _)| mhz),
            (Basis::Nominal, _) => kind.nominal.map(|(mhz, _)| mhz),
            (Basis::Delivered, _) => kind.delivered,
            (Basis::Override, Some(Override::PerCpu(mhz))) => Some(mhz),
            (Basis::Override, Some(Override::Total(mhz))) => mhz.times(1.0 / (count * scale))?.truncated(),
            (Basis::Override, None) => None,
        };
        kinds.iter().map(rating).collect()
    };
    let total_on = |basis| match policy.fixed {
        Some(Override::Total(mhz)) if basis == Basis::Override => Some(mhz),
        _ => {
            let sums = kinds.iter().zip(per_cpu_on(basis)).map(|(kind, mhz)| mhz?.times(kind.cpus.len() as f64));
            Mhz::sum(sums)?.times(scale)?.truncated()
        }
    };

    let is_measured = kinds.iter().all(|kind| kind.measured.is_some());
    let basis = match policy.fixed {
        Some(_) => Basis::Override,
        None if is_measured => policy.basis,
        None => Basis::Nominal,
    };
    let total = total_on(basis);
    let is_trusted = basis == Basis::Override
        || (is_measured && kinds.iter().all(|kind| kind.is_sure) && host.platform.emulator.is_none());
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
        kinds,
        warnings: Vec::new(),
    };
    rating.warnings = warnings::about(evidence, &rating);
    rating
}

impl Rating {
    /// The mean rating of one CPU, in whole MHz.
    pub(crate) fn mean_per_cpu(&self) -> Option<Mhz> {
        let count: usize = self.kinds.iter().map(|kind| kind.cpus.len()).sum();
        let sums = self.kinds.iter().zip(&self.per_cpu).map(|(kind, mhz)| (*mhz)?.times(kind.cpus.len() as f64));
        Mhz::from_whole(Mhz::sum(sums)?.whole() / count as u64)
    }
}
