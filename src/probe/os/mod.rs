//! What the probe needs from the operating system. Each system's file exports the same items.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod native;

use std::time::Duration;

use nix::time::{ClockId, clock_gettime};

pub(super) use native::{CAN_PIN, MONOTONIC_RAW, is_on, pin, recall, steal_by_cpu};

/// Time that NTP does not stretch.
pub(super) fn monotonic() -> Duration {
    read(MONOTONIC_RAW)
}

/// How long the calling thread has run.
pub(super) fn thread_time() -> Duration {
    read(ClockId::CLOCK_THREAD_CPUTIME_ID)
}

/// A clock that cannot be read stands still, which calibration reports.
fn read(clock: ClockId) -> Duration {
    clock_gettime(clock).map(Duration::from).unwrap_or_default()
}
