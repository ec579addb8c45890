//! What the probe needs from the operating system. Each system's file exports the same items.
#![cfg_attr(not(can_measure), allow(dead_code, unused_imports))]

#[cfg(target_os = "linux")]
mod affinity;
pub mod cgroup;
mod core_model;
mod cpu_times;
mod emulator;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(all(windows, target_arch = "x86_64"), path = "windows.rs")]
#[cfg_attr(not(any(target_os = "linux", target_os = "macos", all(windows, target_arch = "x86_64"))), path = "other.rs")]
mod native;
#[cfg(any(target_os = "linux", target_os = "macos"))]
mod posix_clocks;
pub mod processor_records;

pub(crate) use core_model::has_unverified_cores;
pub use core_model::is_unverified_arm_core;
pub use cpu_times::{CpuTimes, SECONDS_PER_TICK, cpu_times, parse_cpu_times};
pub use emulator::is_emulated;
pub use native::*;

use crate::cpuset::{CpuSet, MAX_CPUS};

/// A file of Linux's kernel. It is empty if it cannot be read, and on other systems: on Windows the path would be in the
/// current drive, where any user may make such a file.
fn linux_file(path: &str) -> String {
    if cfg!(target_os = "linux") { std::fs::read_to_string(path).unwrap_or_default() } else { String::new() }
}

/// The CPU ids 0 to N-1, for systems that have no stable CPU ids.
#[cfg_attr(any(target_os = "linux", windows), allow(dead_code))]
fn numbered_from_zero() -> Option<CpuSet> {
    let count = std::thread::available_parallelism().ok()?.get();
    (0..MAX_CPUS).take(count).collect::<CpuSet>().non_empty()
}
