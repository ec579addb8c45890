//! Systems on which truehz cannot measure. It can still read other machines' files.

use std::time::Duration;

use crate::cpuset::CpuSet;

pub const CAN_PIN: bool = false;

pub fn pin(_: crate::cpuset::CpuId) -> bool {
    false
}

pub fn affinity() -> Option<CpuSet> {
    super::numbered_from_zero()
}

pub const THREAD_TIME_STEP: Duration = Duration::ZERO;

pub fn thread_time() -> Duration {
    Duration::ZERO
}
