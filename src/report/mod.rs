//! The report on one machine. The same type is written as JSON and read back.

pub(crate) mod diagnosis;
mod reading;
pub(crate) mod saved;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::host::smbios::Processor;
use crate::host::{Arch, Host};
use crate::model::cpuset::CpuId;
use crate::model::measurement::{CpuClock, Doubt, Load, Shares};
use crate::model::units::{Mhz, Share, tidy};
use crate::nomad::{Detection, Version};
pub(crate) use reading::NotReading;

use crate::rating::{self, Basis, Claim, Confidence, CoreGroup, Kind, Policy, Rating, Source, Totals};

use crate::machine::Evidence;
use crate::model::SCHEMA;
use crate::model::warning::{Code, Warning};
use crate::sheet::{self, Lookup, Standing};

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
    /// Null unless a sheet was given.
    pub sheet: Option<Standing>,
    /// Of the workload behind `work_mhz`. Null where work was not measured.
    pub work_version: Option<u32>,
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
    /// The key of this kind of machine, by which a sheet knows it, and the same in words.
    pub kind: Option<String>,
    pub kind_name: Option<String>,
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
    /// In reference MHz, not rounded.
    pub work_mhz: Option<Mhz>,
    /// What a sheet calls these cores.
    pub label: Option<String>,
    /// Their own rating on each basis on which the reading is sure. Sheets are built from these.
    #[serde(default)]
    pub sure: Totals,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct CpuRow {
    pub id: CpuId,
    /// The index in `kinds`.
    pub kind: usize,
    pub rated_mhz: Option<Mhz>,
    pub measured_mhz: Option<Mhz>,
    /// What it got done, in reference MHz.
    pub work_mhz: Option<Mhz>,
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
    fn of(host: &Host, kind: &Kind) -> Self {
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
            kind: Some(kind.key.clone()),
            kind_name: Some(kind.name.clone()),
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
            work_mhz: clock.and_then(|clock| clock.work),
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

impl GroupRow {
    fn new(group: &CoreGroup, rated: Option<Mhz>, rating: &Rating) -> Self {
        let rests_on = match rating.basis {
            Basis::Nominal => group.nominal,
            Basis::Measured | Basis::Delivered => group.measured,
            Basis::Work | Basis::Override => None,
        };
        Self {
            name: group.name.clone(),
            cpus: group.cpus.to_string(),
            count: group.cpus.len(),
            rated_mhz: rated,
            measured_mhz: group.clock,
            nominal_mhz: group.nominal.map(|(mhz, _)| mhz),
            rated_source: rests_on.filter(|(mhz, _)| Some(*mhz) == rated).and_then(|(_, source)| source),
            nominal_source: group.nominal.and_then(|(_, source)| source),
            work_mhz: group.work.and_then(|work| work.rounded_to(1.0)),
            label: Some(group.label.clone()),
            sure: Totals::by(|basis| group.rating_on(basis).filter(|_| group.is_sure_on(basis))),
        }
    }
}

impl Report {
    /// Rates the machine, holds that against its entry in a sheet if one is given, and says what Nomad would do.
    pub(crate) fn new(evidence: Evidence, policy: &Policy, version: Version, lookup: Option<&Lookup>) -> Self {
        let mut rating = rating::rate(evidence, policy);
        let (sheet, about_sheet) = lookup.map(|lookup| sheet::stand(&mut rating, lookup)).unzip();
        let nomad = Detection::of(evidence.host, version);
        let mut warnings = rating::warnings::about(evidence, &rating);
        warnings.extend(about_sheet.flatten());
        warnings.extend(nomad.warnings(evidence.host, version, &rating));

        let measurement = rating.measurement.as_ref();
        let (mut kinds, mut cpus) = (Vec::new(), Vec::new());
        for (index, (group, rated)) in rating.groups.iter().zip(&rating.per_cpu).enumerate() {
            kinds.push(GroupRow::new(group, *rated, &rating));
            cpus.extend(
                group.cpus.iter().map(|id| CpuRow::new(id, index, *rated, measurement.and_then(|all| all.of(id)))),
            );
        }
        cpus.sort_by_key(|cpu| cpu.id);

        let totals = rating.totals();
        let against_override = totals.measured_mhz.zip(rating.total).filter(|_| rating.basis == Basis::Override);
        Self {
            schema: SCHEMA,
            total_compute_mhz: rating.total,
            basis: rating.basis,
            confidence: rating.confidence,
            totals,
            measured_from_override: against_override.map(|(measured, given)| tidy(measured.distance_from(given))),
            sheet,
            work_version: totals.work_mhz.and(measurement).and_then(|found| found.work_version),
            machine: MachineRow::of(evidence.host, &rating.kind),
            measurement: measurement.map(|found| Method {
                assumed: found.assumed,
                load: Some(found.load).filter(|_| !found.assumed),
                seconds: found.seconds,
                counter_mhz: found.counter,
            }),
            kinds,
            cpus,
            claims: rating.groups.iter().flat_map(|group| group.claims.iter().cloned()).collect(),
            warnings,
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

    pub(crate) fn is_on_sheet(&self) -> bool {
        self.sheet.as_ref().is_some_and(|sheet| sheet.adopted)
    }

    pub(crate) fn warns(&self, code: Code) -> bool {
        self.warnings.iter().any(|warning| warning.code == code)
    }

    /// The mean over the CPUs of a figure that each group has, in whole MHz.
    pub(crate) fn mean_per_cpu(&self, figure: impl Fn(&GroupRow) -> Option<Mhz>) -> Option<Mhz> {
        reading::mean(&self.kinds.iter().collect::<Vec<_>>(), figure)
    }

    /// The figure, if it may be used.
    pub(crate) fn accepted(&self, is_strict: bool) -> Result<Mhz, Unusable> {
        let total = self.total_compute_mhz.ok_or(Unusable::NoFigure)?;
        if is_strict && self.confidence == Confidence::Low { Err(Unusable::Unsure) } else { Ok(total) }
    }
}
