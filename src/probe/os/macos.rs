//! macOS, where a thread cannot be bound to a core. Every core is loaded at once instead.

use std::collections::BTreeMap;
use std::time::Duration;

use nix::time::ClockId;

use crate::cpuset::CpuId;

pub const CAN_PIN: bool = false;
pub const MONOTONIC_RAW: ClockId = ClockId::from_raw(libc::CLOCK_MONOTONIC_RAW);

pub fn pin(_: CpuId) -> bool {
    true
}

pub fn is_on(_: CpuId) -> bool {
    true
}

pub fn steal_by_cpu() -> BTreeMap<CpuId, Duration> {
    BTreeMap::new()
}

pub fn recall(_: &str) {}
