//! Converts Windows's hardware facts into Linux-style files, so that both systems share one reader and capture format.

use std::collections::BTreeSet;

use truehz_probe::cpuset::CpuSet;
use truehz_probe::sys::processor_records;
use truehz_probe::sys::processor_records::Unit;

use super::root::Tree;
use super::smbios::{Smbios, TABLE_PATH};
use super::topology::CPU_FOLDER;

// A job object's flags.
const RATE_CONTROL: u32 = 0x1;
const HARD_CAP: u32 = 0x4;
const MIN_MAX_RATE: u32 = 0x10;

#[derive(Default)]
pub struct Facts {
    /// From `GetLogicalProcessorInformationEx`.
    pub processor_records: Vec<u8>,
    /// From `GetSystemFirmwareTable`, with its header.
    pub smbios: Vec<u8>,
    /// The flags and the rate of this process's job object.
    pub job_rate: [u32; 2],
}

impl Facts {
    /// The job object's CPU cap, in ten-thousandths of the whole machine. `None` if the job has only a weight.
    pub(crate) fn cap(&self) -> Option<u32> {
        let [flags, rate] = self.job_rate;
        match (flags & RATE_CONTROL != 0, flags & MIN_MAX_RATE != 0, flags & HARD_CAP != 0) {
            (true, true, _) => Some(rate >> 16),
            (true, false, true) => Some(rate),
            _ => None,
        }
    }
}

fn put(tree: &mut Tree, path: impl Into<String>, content: impl ToString) {
    tree.files.insert(path.into(), Ok(content.to_string().into_bytes()));
}

fn put_classes(tree: &mut Tree, cores: &[Unit]) {
    let classes: BTreeSet<u8> = cores.iter().map(|core| core.efficiency_class).collect();
    if classes.len() < 2 {
        return;
    }
    for (class, name) in classes.into_iter().rev().zip(["cpu_core", "cpu_atom", "cpu_lowpower"]) {
        let cpus: CpuSet =
            cores.iter().filter(|core| core.efficiency_class == class).flat_map(|core| core.cpus.iter()).collect();
        put(tree, format!("sys/devices/{name}/cpus"), cpus);
    }
}

pub fn tree(facts: &Facts) -> Tree {
    let mut tree = Tree::default();
    let Some(online) = processor_records::online(&facts.processor_records) else { return tree };
    let cores = processor_records::cores(&facts.processor_records);
    let packages = processor_records::packages(&facts.processor_records);
    for (units, name) in [(&cores, "thread"), (&packages, "core")] {
        for unit in units {
            let list = unit.cpus.to_string();
            unit.cpus
                .iter()
                .for_each(|cpu| put(&mut tree, format!("{CPU_FOLDER}/cpu{cpu}/topology/{name}_siblings_list"), &list));
        }
    }
    put_classes(&mut tree, &cores);
    if let Some(cap) = facts.cap() {
        put(&mut tree, "sys/fs/cgroup/cpu.max", format!("{} 10000", u64::from(cap) * online.len() as u64));
    }
    put(&mut tree, format!("{CPU_FOLDER}/online"), online);
    if let Ok(table) = Smbios::parse(&facts.smbios) {
        for (file, name) in [("sys_vendor", &table.vendor), ("product_name", &table.product)] {
            name.iter().for_each(|name| put(&mut tree, format!("sys/class/dmi/id/{file}"), name));
        }
        tree.files.insert(TABLE_PATH.into(), Ok(table.to_table()));
    }
    tree
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::{Host, Root};

    fn record(relationship: u32, class: u8, masks: &[(u16, u64)]) -> Vec<u8> {
        let count = u16::try_from(masks.len()).unwrap();
        let mut bytes = [relationship, 32 + 16 * u32::from(count)].map(u32::to_le_bytes).concat();
        bytes.extend([0, class].into_iter().chain([0; 20]).chain(count.to_le_bytes()));
        bytes.extend(masks.iter().flat_map(|(group, mask)| [*mask, u64::from(*group)].map(u64::to_le_bytes).concat()));
        bytes
    }

    fn host(records: Vec<Vec<u8>>, job_rate: [u32; 2]) -> Host {
        Host::read(
            &Root::memory(tree(&Facts { processor_records: records.concat(), job_rate, ..Facts::default() })),
            None,
        )
        .unwrap()
    }

    /// One package of 48 cores and 96 threads, which Windows splits into two groups. Caches have records too.
    fn large() -> Vec<Vec<u8>> {
        let cores = (0..2).flat_map(|group| (0..24).map(move |core| record(0, 0, &[(group, 3 << (2 * core))])));
        cores.chain([record(2, 0, &[(0, 1)]), record(3, 0, &[(0, (1 << 48) - 1), (1, (1 << 48) - 1)])]).collect()
    }

    #[test]
    fn cpus_of_every_processor_group_are_counted() {
        let topology = host(large(), [0, 0]).topology;
        assert_eq!(
            (topology.online.to_string(), topology.physical_cores, topology.sockets),
            ("0-47,64-111".into(), Some(48), Some(1))
        );
    }

    #[test]
    fn only_a_cap_on_the_job_is_a_quota() {
        let quotas = [[0x5, 2500], [0x11, 5000 << 16 | 100], [0x3, 5], [0x1, 2500], [0, 0]]
            .map(|rate| host(large(), rate).cgroup.quota);
        assert_eq!(quotas, [Some(24.0), Some(48.0), None, None, None]);
    }

    #[test]
    fn efficiency_classes_are_types_of_core() {
        let records = vec![record(0, 2, &[(0, 0b11)]), record(0, 1, &[(0, 0b100)]), record(0, 0, &[(0, 0b1000)])];
        let classes: Vec<String> =
            host(records, [0, 0]).core_types.into_values().map(|core| core.class.unwrap()).collect();
        assert_eq!(classes, ["performance", "performance", "efficiency", "low-power"]);
    }
}
