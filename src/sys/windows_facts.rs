//! What Windows reports about a machine, as plain data, so that it can be parsed and tested on any system.

#![cfg_attr(not(windows), allow(dead_code))]

use crate::model::cpuset::{CpuId, CpuSet, MAX_CPUS};

pub(super) const GROUP_SIZE: CpuId = 64;

// Two relationship values, and then field offsets, of SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX in a 64-bit process.
const CORE: u32 = 0;
const PACKAGE: u32 = 3;
const SIZE: usize = 4;
const EFFICIENCY_CLASS: usize = 9;
const GROUP_COUNT: usize = 30;
const GROUP_MASKS: usize = 32;
const GROUP_MASK_SIZE: usize = 16;

// A job object's flags.
const RATE_CONTROL: u32 = 0x1;
const HARD_CAP: u32 = 0x4;
const MIN_MAX_RATE: u32 = 0x10;

#[derive(Default)]
pub(crate) struct Facts {
    /// From `GetLogicalProcessorInformationEx`.
    pub processor_records: Vec<u8>,
    /// From `GetSystemFirmwareTable`, with its header.
    pub smbios: Vec<u8>,
    /// The flags and the rate of this process's job object.
    pub job_rate: [u32; 2],
}

/// A core or a package.
pub(crate) struct Unit {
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

pub(super) fn online(records: &[u8]) -> Option<CpuSet> {
    units(records, CORE).iter().flat_map(|core| core.cpus.iter()).collect::<CpuSet>().non_empty()
}

impl Facts {
    pub(crate) fn online(&self) -> Option<CpuSet> {
        online(&self.processor_records)
    }

    pub(crate) fn cores(&self) -> Vec<Unit> {
        units(&self.processor_records, CORE)
    }

    pub(crate) fn packages(&self) -> Vec<Unit> {
        units(&self.processor_records, PACKAGE)
    }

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
