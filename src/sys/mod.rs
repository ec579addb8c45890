//! What truehz needs from the operating system. Each system's file exports the same items.

#![cfg_attr(not(can_measure), allow(dead_code, unused_imports))]

#[cfg(target_os = "linux")]
mod affinity;
#[cfg(feature = "cli")]
pub(crate) mod atomic;
#[cfg(feature = "cli")]
#[cfg_attr(any(target_os = "linux", target_os = "macos"), path = "child_unix.rs")]
#[cfg_attr(not(any(target_os = "linux", target_os = "macos")), path = "child_other.rs")]
pub(crate) mod child;
#[cfg(feature = "cli")]
pub(crate) mod env_file;
pub(crate) mod files;
#[cfg(feature = "cli")]
pub(crate) mod lock;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(all(windows, target_arch = "x86_64"), path = "windows.rs")]
#[cfg_attr(not(any(target_os = "linux", target_os = "macos", all(windows, target_arch = "x86_64"))), path = "other.rs")]
mod native;
#[cfg(feature = "cli")]
#[cfg_attr(not(windows), path = "owner_unix.rs")]
#[cfg_attr(windows, path = "owner_windows.rs")]
pub(crate) mod owner;
#[cfg(any(target_os = "linux", target_os = "macos"))]
mod posix_clocks;
#[cfg(feature = "cli")]
pub(crate) mod systemd;
pub(crate) mod usage;
pub(crate) mod windows_facts;

pub(crate) use native::*;

use crate::model::cpuset::{CpuSet, MAX_CPUS};

/// The CPU ids 0 to N-1, for systems that have no stable CPU ids.
#[cfg_attr(any(target_os = "linux", windows), allow(dead_code))]
fn numbered_from_zero() -> Option<CpuSet> {
    let count = std::thread::available_parallelism().ok()?.get();
    (0..MAX_CPUS).take(count).collect::<CpuSet>().non_empty()
}
