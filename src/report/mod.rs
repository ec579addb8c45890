//! The report on one machine. The same type is written as JSON and read back.

pub(crate) mod diagnosis;
pub(crate) mod saved;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::host::smbios::Processor;
use crate::host::{Arch, Host};
use crate::model::cpuset::CpuId;
use crate::model::measurement::{CpuClock, Doubt, Load, Shares};
use crate::model::units::{Mhz, Share, tidy};
use crate::nomad::{Detection, Version};
use crate::rating::{Basis, Claim, Confidence, Rating, Source, Totals};

use crate::machine::Evidence;
use crate::model::SCHEMA;
use crate::model::warning::Warning;

/// What `truehz`, `compare` and `capture` print. Unknown is null, never 0.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Report {
    pub schema: u32,
    /// The figure for Nomad's `cpu_total_compute`.
    pub total_compute_mhz: Option<Mhz>,
    pub basis: Basis,
    pub confidence: Confidence,
    pub totals: Totals,
    /// With an operator's figure: the measured total above (positive) or below it, as a fraction.
    pub measured_from_override: Option<f64>,
    pub machine: MachineRow,
    pub measurement: Option<Method>,
    pub kinds: Vec<GroupRow>,
    /// The CPUs that are counted.
    pub cpus: Vec<CpuRow>,
    pub claims: Vec<Claim>,
    pub nomad: Detection,
    pub warnings: Vec<Warning>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Machine")]
pub(crate) struct MachineRow {
    pub online_cpus: usize,
    pub physical_cores: Option<usize>,
    pub sockets: Option<usize>,
    pub architecture: Option<Arch>,
    pub vendor: Option<String>,
    pub product: Option<String>,
    /// "unknown" for a guest whose hypervisor has no name.
    pub hypervisor: Option<String>,
    pub emulator: Option<String>,
    /// The tightest cgroup quota, in CPUs.
    pub quota_cpus: Option<f64>,
    /// What firmware says of the running processors. It is often wrong, and no count is taken from it.
    pub smbios: Option<SmbiosCounts>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct SmbiosCounts {
    pub sockets: usize,
    pub cores: Option<u64>,
    pub cores_enabled: Option<u64>,
    pub threads: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Method {
    /// Given by `--assume-mhz` rather than measured.
    pub assumed: bool,
    pub load: Option<Load>,
    pub seconds: Option<f64>,
    pub counter_mhz: Option<Mhz>,
}

/// CPUs that share one rating. Clocks are per CPU.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "KindRow")]
pub(crate) struct GroupRow {
    pub name: String,
    /// As a list such as `0-3,8`.
    pub cpus: String,
    pub count: usize,
    pub rated_mhz: Option<Mhz>,
    pub measured_mhz: Option<Mhz>,
    pub nominal_mhz: Option<Mhz>,
    /// The claim that the rating is, if it is one.
    pub rated_source: Option<Source>,
    pub nominal_source: Option<Source>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct CpuRow {
    pub id: CpuId,
    /// The index in `kinds`.
    pub kind: usize,
    pub rated_mhz: Option<Mhz>,
    pub measured_mhz: Option<Mhz>,
    /// The highest clock held for 10 ms.
    pub peak_mhz: Option<Mhz>,
    /// From the 5th to the 95th percentile, as a share of `measured_mhz`.
    pub spread: Option<Share>,
    /// The multiply's time in cycles, which should be near a whole number.
    pub multiply_cycles: Option<f64>,
    /// The part of the time that the probe ran. The next three are the rest.
    pub delivered_share: Option<Share>,
    pub other_processes_share: Option<Share>,
    pub quota_share: Option<Share>,
    pub steal_share: Option<Share>,
    pub doubts: Vec<Doubt>,
}

impl MachineRow {
    fn of(host: &Host) -> Self {
        let smbios = host.smbios.as_ref().ok().filter(|table| !table.processors.is_empty()).map(|table| {
            let sum =
                |count: fn(&Processor) -> Option<u16>| table.running().map(|record| count(record).map(u64::from)).sum();
            SmbiosCounts {
                sockets: table.running().count(),
                cores: sum(|record| record.cores),
                cores_enabled: sum(|record| record.cores_enabled),
                threads: sum(|record| record.threads),
            }
        });
        Self {
            online_cpus: host.topology.online.len(),
            physical_cores: host.topology.physical_cores,
            sockets: host.topology.sockets,
            architecture: host.arch,
            vendor: host.platform.vendor.clone(),
            product: host.platform.product.clone(),
            hypervisor: host.platform.hypervisor.clone(),
            emulator: host.platform.emulator.clone(),
            quota_cpus: host.cgroup.quota.map(tidy),
            smbios,
        }
    }
}

impl CpuRow {
    pub(crate) fn shares(&self) -> Option<Shares> {
        Some(Shares {
            delivered: self.delivered_share?,
            other_processes: self.other_processes_share?,
            quota: self.quota_share?,
            steal: self.steal_share?,
        })
    }

    fn new(id: CpuId, kind: usize, rated_mhz: Option<Mhz>, clock: Option<&CpuClock>) -> Self {
        let shares = clock.and_then(|clock| clock.shares);
        Self {
            id,
            kind,
            rated_mhz,
            measured_mhz: clock.and_then(|clock| clock.sustained),
            peak_mhz: clock.and_then(|clock| clock.peak),
            spread: clock.and_then(|clock| clock.spread),
            multiply_cycles: clock.and_then(|clock| clock.multiply_cycles),
            delivered_share: shares.map(|shares| shares.delivered),
            other_processes_share: shares.map(|shares| shares.other_processes),
            quota_share: shares.map(|shares| shares.quota),
            steal_share: shares.map(|shares| shares.steal),
            doubts: clock.map(|clock| clock.doubts.clone()).unwrap_or_default(),
        }
    }
}

impl Report {
    pub(crate) fn new(evidence: Evidence, rating: &Rating, version: Version) -> Self {
        let measurement = evidence.measurement.as_ref().ok();
        let nomad = Detection::of(evidence.host, version);
        let (mut kinds, mut cpus) = (Vec::new(), Vec::new());
        for (index, (kind, rated)) in rating.groups.iter().zip(&rating.per_cpu).enumerate() {
            cpus.extend(
                kind.cpus.iter().map(|id| CpuRow::new(id, index, *rated, measurement.and_then(|all| all.of(id)))),
            );
            let rests_on = match rating.basis {
                Basis::Nominal => kind.nominal,
                Basis::Measured | Basis::Delivered => kind.measured.filter(|(mhz, _)| Some(*mhz) == *rated),
                Basis::Override => None,
            };
            kinds.push(GroupRow {
                name: kind.name.clone(),
                cpus: kind.cpus.to_string(),
                count: kind.cpus.len(),
                rated_mhz: *rated,
                measured_mhz: kind.clock,
                nominal_mhz: kind.nominal.map(|(mhz, _)| mhz),
                rated_source: rests_on.and_then(|(_, source)| source),
                nominal_source: kind.nominal.and_then(|(_, source)| source),
            });
        }
        cpus.sort_by_key(|cpu| cpu.id);

        let against_override = rating.totals.measured_mhz.zip(rating.total).filter(|_| rating.basis == Basis::Override);
        Self {
            schema: SCHEMA,
            total_compute_mhz: rating.total,
            basis: rating.basis,
            confidence: rating.confidence,
            totals: rating.totals,
            measured_from_override: against_override.map(|(measured, given)| tidy(measured.distance_from(given))),
            machine: MachineRow::of(evidence.host),
            measurement: measurement.map(|found| Method {
                assumed: found.assumed,
                load: Some(found.load).filter(|_| !found.assumed),
                seconds: found.seconds,
                counter_mhz: found.counter,
            }),
            kinds,
            cpus,
            claims: rating.groups.iter().flat_map(|kind| kind.claims.iter().cloned()).collect(),
            warnings: [rating.warnings.clone(), nomad.warnings(evidence.host, version, rating)].concat(),
            nomad,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Unusable {
    #[error("no figure: there is no measurement and no credible claim")]
    NoFigure,
    #[error("the confidence is low")]
    Unsure,
}

impl Report {
    pub(crate) fn is_assumed(&self) -> bool {
        self.measurement.as_ref().is_some_and(|method| method.assumed)
    }

    /// The figure, if it may be used.
    pub(crate) fn accepted(&self, is_strict: bool) -> Result<Mhz, Unusable> {
        let total = self.total_compute_mhz.ok_or(Unusable::NoFigure)?;
        if is_strict && self.confidence == Confidence::Low { Err(Unusable::Unsure) } else { Ok(total) }
    }
}
