//! Parses Windows's list of cores and packages. It is plain data, so that it can be tested on any system.

use crate::cpuset::{CpuId, CpuSet, MAX_CPUS};

/// The CPUs in a processor group.
pub const GROUP_SIZE: CpuId = 64;

// Two relationship values, and then field offsets, of SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX in a 64-bit process.
const CORE: u32 = 0;
const PACKAGE: u32 = 3;
const SIZE: usize = 4;
const EFFICIENCY_CLASS: usize = 9;
const GROUP_COUNT: usize = 30;
const GROUP_MASKS: usize = 32;
const GROUP_MASK_SIZE: usize = 16;

/// A core or a package.
pub struct Unit {
    /// Its logical CPUs.
    pub cpus: CpuSet,
    /// Higher is faster. It is 0 for all cores unless the processor is a hybrid.
    pub efficiency_class: u8,
}

pub(super) fn cpus_of(group: u16, mask: u64) -> impl Iterator<Item = CpuId> {
    let numbers = (0..GROUP_SIZE).filter(move |number| mask >> number & 1 == 1);
    numbers.filter_map(move |number| group.checked_mul(GROUP_SIZE)?.checked_add(number)).filter(|id| *id < MAX_CPUS)
}

fn field<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}

fn unit(record: &[u8]) -> Option<Unit> {
    let masks = record
        .get(GROUP_MASKS..)?
        .chunks_exact(GROUP_MASK_SIZE)
        .take(u16::from_le_bytes(field(record, GROUP_COUNT)?).into());
    let in_group = |mask| Some(cpus_of(u16::from_le_bytes(field(mask, 8)?), u64::from_le_bytes(field(mask, 0)?)));
    Some(Unit {
        cpus: masks.filter_map(in_group).flatten().collect::<CpuSet>().non_empty()?,
        efficiency_class: *record.get(EFFICIENCY_CLASS)?,
    })
}

fn units(mut records: &[u8], relationship: u32) -> Vec<Unit> {
    let mut found = Vec::new();
    while let Some(size) = field(records, SIZE).map(u32::from_le_bytes).filter(|size| *size >= 8) {
        let Some((record, rest)) = records.split_at_checked(size as usize) else { break };
        if field(record, 0).map(u32::from_le_bytes) == Some(relationship) {
            found.extend(unit(record));
        }
        records = rest;
    }
    found
}

/// The CPUs that are online.
pub fn online(records: &[u8]) -> Option<CpuSet> {
    units(records, CORE).iter().flat_map(|core| core.cpus.iter()).collect::<CpuSet>().non_empty()
}

/// The machine's cores.
pub fn cores(records: &[u8]) -> Vec<Unit> {
    units(records, CORE)
}

/// The machine's packages.
pub fn packages(records: &[u8]) -> Vec<Unit> {
    units(records, PACKAGE)
}
