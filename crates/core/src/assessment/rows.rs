//! The parts of an assessment: its machine, its groups of cores, its CPUs, and where it stands with a sheet.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::{As, DefaultOnError, Same, VecSkipError};
use truehz_probe::cpuset::{CpuId, CpuSet};
use truehz_probe::measurement::{CpuClock, Doubt, Load, Measurement, Shares};
use truehz_probe::units::{Mhz, Share, tidy};

use crate::host::smbios::Processor;
use crate::host::{Arch, Host};
use crate::rating::{Basis, CoreGroup, Kind, Rating, Source, Totals};
use crate::sheet::{Authority, Entry, Publication, Standing};

/// Where a machine stands with a sheet.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Standing")]
pub struct SheetRow {
    pub source: String,
    /// The entry's rating, as a mean over the CPUs. Null if there is no entry, or the sheet cannot be read.
    pub mhz_per_cpu: Option<Mhz>,
    #[serde(deserialize_with = "As::<DefaultOnError>::deserialize")]
    pub authority: Option<Authority>,
    /// This machine's own reading above (positive) or below it, as a fraction.
    pub deviation: Option<f64>,
    /// Whether the total is the entry's.
    pub adopted: bool,
    /// Whether this run added the machine's reading to the entry, or with `--check` would have.
    #[serde(default)]
    pub published: bool,
    /// Whether the sheet could not be read or has vanished, so that it is not known to lack the entry.
    #[serde(default)]
    pub unread: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Machine")]
pub struct MachineRow {
    /// The key of this kind of machine, by which a sheet knows it, and the same in words.
    pub kind: Option<String>,
    pub kind_name: Option<String>,
    /// The key that release 0.2 gave it, if that was another. An entry under it serves until there is one under `kind`.
    pub former_kind: Option<String>,
    pub online_cpus: usize,
    pub physical_cores: Option<usize>,
    pub sockets: Option<usize>,
    #[serde(deserialize_with = "As::<DefaultOnError>::deserialize")]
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

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SmbiosCounts {
    pub sockets: usize,
    pub cores: Option<u64>,
    pub cores_enabled: Option<u64>,
    pub threads: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Method {
    /// Given by `--assume-mhz` rather than measured.
    pub assumed: bool,
    #[serde(deserialize_with = "As::<DefaultOnError>::deserialize")]
    pub load: Option<Load>,
    pub seconds: Option<f64>,
    pub counter_mhz: Option<Mhz>,
}

/// CPUs that share one rating. Clocks are per CPU.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "KindRow")]
pub struct GroupRow {
    pub name: String,
    /// As a list such as `0-3,8`.
    #[schemars(with = "String")]
    pub cpus: CpuSet,
    pub count: usize,
    pub rated_mhz: Option<Mhz>,
    pub measured_mhz: Option<Mhz>,
    pub nominal_mhz: Option<Mhz>,
    /// The claim that the rating is, if it is one.
    #[serde(deserialize_with = "As::<DefaultOnError>::deserialize")]
    pub rated_source: Option<Source>,
    #[serde(deserialize_with = "As::<DefaultOnError>::deserialize")]
    pub nominal_source: Option<Source>,
    /// In reference MHz, not rounded.
    pub work_mhz: Option<Mhz>,
    /// What a sheet calls these cores.
    pub label: Option<String>,
    /// Their own rating on each basis on which the confidence is high. Sheets are built from these.
    #[serde(default, rename = "sure")]
    pub confident: Totals,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CpuRow {
    pub id: CpuId,
    /// Its socket and its physical core, each numbered from 0 over the whole machine.
    pub socket: Option<usize>,
    pub core: Option<usize>,
    /// The index in `kinds`.
    #[serde(rename = "kind")]
    pub group: usize,
    pub rated_mhz: Option<Mhz>,
    pub measured_mhz: Option<Mhz>,
    /// What it got done, in reference MHz.
    pub work_mhz: Option<Mhz>,
    /// The highest clock held for 10 ms.
    pub peak_mhz: Option<Mhz>,
    /// From the 5th to the 95th percentile, as a share of `measured_mhz`.
    pub spread: Option<Share>,
    /// The same for the work that it did in each cycle.
    pub work_spread: Option<Share>,
    /// The multiply's time in cycles, which should be near a whole number.
    pub multiply_cycles: Option<f64>,
    /// The part of the time that the probe ran. The next three are the rest.
    pub delivered_share: Option<Share>,
    pub other_processes_share: Option<Share>,
    pub quota_share: Option<Share>,
    pub steal_share: Option<Share>,
    #[serde(deserialize_with = "As::<VecSkipError<Same>>::deserialize")]
    pub doubts: Vec<Doubt>,
}

impl MachineRow {
    pub(super) fn of(host: &Host, kind: &Kind) -> Self {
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
            former_kind: kind.former_key().map(str::to_owned),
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
    pub fn shares(&self) -> Option<Shares> {
        Some(Shares {
            delivered: self.delivered_share?,
            other_processes: self.other_processes_share?,
            quota: self.quota_share?,
            steal: self.steal_share?,
        })
    }

    fn new(host: &Host, id: CpuId, group: usize, rated_mhz: Option<Mhz>, clock: Option<&CpuClock>) -> Self {
        let shares = clock.and_then(|clock| clock.shares);
        Self {
            id,
            socket: host.topology.place_of(id).socket,
            core: host.topology.place_of(id).core,
            group,
            rated_mhz,
            measured_mhz: clock.and_then(|clock| clock.sustained),
            work_mhz: clock.and_then(|clock| clock.work),
            peak_mhz: clock.and_then(|clock| clock.peak),
            spread: clock.and_then(|clock| clock.spread),
            work_spread: clock.and_then(|clock| clock.work_spread),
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
    pub(super) fn new(group: &CoreGroup, rating: &Rating) -> Self {
        let rated_source = match rating.basis {
            Basis::Nominal if group.rated == group.own.nominal_mhz => group.nominal_source,
            Basis::Measured | Basis::Delivered if group.rated == group.own.measured_mhz => group.measured_source,
            _ => None,
        };
        Self {
            name: group.name.clone(),
            cpus: group.cpus.clone(),
            count: group.cpus.len(),
            rated_mhz: group.rated,
            measured_mhz: group.clock,
            nominal_mhz: group.own.nominal_mhz,
            rated_source,
            nominal_source: group.nominal_source,
            work_mhz: group.work.and_then(|work| work.rounded_to(1.0)),
            label: Some(group.label.clone()),
            confident: group.confident(),
        }
    }
}

impl SheetRow {
    pub(super) fn of(standing: &Standing) -> Self {
        Self {
            source: standing.source.clone(),
            mhz_per_cpu: standing.mhz_per_cpu,
            authority: standing.entry.as_ref().map(Entry::authority),
            deviation: standing.deviation,
            adopted: standing.outcome.is_adopted(),
            published: matches!(standing.publication, Publication::Added(_)),
            unread: standing.outcome.is_unread(),
        }
    }
}

impl Method {
    pub(super) fn of(measurement: &Measurement) -> Self {
        Self {
            assumed: measurement.assumed,
            load: (!measurement.assumed).then_some(measurement.load),
            seconds: measurement.seconds,
            counter_mhz: measurement.counter,
        }
    }
}

/// Every counted CPU, in order of id.
pub(super) fn cpu_rows(host: &Host, rating: &Rating) -> Vec<CpuRow> {
    let mut rows = Vec::new();
    for (index, group) in rating.groups.iter().enumerate() {
        for id in group.cpus.iter() {
            let clock = rating.measurement.as_ref().and_then(|measurement| measurement.of(id));
            rows.push(CpuRow::new(host, id, index, group.rated, clock));
        }
    }
    rows.sort_by_key(|cpu| cpu.id);
    rows
}
