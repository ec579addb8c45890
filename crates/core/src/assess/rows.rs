//! Makes the parts of an assessment from a rating.

use truehz_probe::cpuset::CpuId;
use truehz_probe::measurement::{CpuClock, Measurement};
use truehz_probe::units::{Mhz, tidy};

use crate::assessment::{CpuRow, GroupRow, MachineRow, Method, SheetRow, SmbiosCounts};
use crate::host::Host;
use crate::host::smbios::Processor;
use crate::rating::{Basis, CoreGroup, Kind, Rating};
use crate::sheet::{Entry, Publication, Standing};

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
            pasted: host.pasted.clone(),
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
            model: group.model.clone(),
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
