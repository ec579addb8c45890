//! What Windows tells of the machine.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ptr::{null, null_mut};

use truehz_probe::sys::processor_records::GROUP_SIZE;
use truehz_probe::sys::{processor_records, read_processor_records};
use windows_sys::Win32::System::JobObjects::{JobObjectCpuRateControlInformation, QueryInformationJobObject};
use windows_sys::Win32::System::Power::{CallNtPowerInformation, PROCESSOR_POWER_INFORMATION, ProcessorInformation};
use windows_sys::Win32::System::SystemInformation::{GetSystemFirmwareTable, RSMB};

use crate::host::windows::Facts;

fn smbios() -> Vec<u8> {
    // SAFETY: with no buffer, it only tells the length that it needs.
    let length = unsafe { GetSystemFirmwareTable(RSMB, 0, null_mut(), 0) };
    let mut table = vec![0; length as usize];
    // SAFETY: the buffer has that length.
    let written = unsafe { GetSystemFirmwareTable(RSMB, 0, table.as_mut_ptr(), length) };
    table.truncate(written as usize);
    table
}

fn job_rate() -> [u32; 2] {
    let mut flags_and_rate = [0u32; 2];
    // SAFETY: no handle means the caller's own job, and the struct that it fills is two 32-bit fields.
    unsafe {
        QueryInformationJobObject(
            null_mut(),
            JobObjectCpuRateControlInformation,
            (&raw mut flags_and_rate).cast(),
            8,
            null_mut(),
        )
    };
    flags_and_rate
}

pub fn facts() -> Facts {
    Facts { processor_records: read_processor_records(), smbios: smbios(), job_rate: job_rate() }
}

/// The first processor's rated clock, which is what WMI calls `MaxClockSpeed`.
pub fn sysctl() -> BTreeMap<String, String> {
    let count =
        processor_records::online(&read_processor_records()).map_or(0, |cpus| cpus.len()).max(GROUP_SIZE.into());
    let mut all = vec![PROCESSOR_POWER_INFORMATION::default(); count];
    let length = u32::try_from(size_of_val(&all[..])).unwrap_or(0);
    // SAFETY: it takes no input, and writes at most the length given.
    let status = unsafe { CallNtPowerInformation(ProcessorInformation, null(), 0, all.as_mut_ptr().cast(), length) };
    (status == 0).then(|| ("windows.max_mhz".into(), all[0].MaxMhz.to_string())).into_iter().collect()
}
