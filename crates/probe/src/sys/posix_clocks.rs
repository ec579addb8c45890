//! The clocks of Linux and macOS.

use std::time::Duration;

use nix::time::{ClockId, clock_gettime};

/// The raw monotonic clock, which NTP does not adjust.
pub fn monotonic() -> Duration {
    read(ClockId::from_raw(libc::CLOCK_MONOTONIC_RAW))
}

pub const THREAD_TIME_STEP: Duration = Duration::ZERO;

/// How long the calling thread has run.
pub fn thread_time() -> Duration {
    read(ClockId::CLOCK_THREAD_CPUTIME_ID)
}

/// Reads a clock. An error gives zero, so the clock appears stopped and calibration reports it.
pub(super) fn read(clock: ClockId) -> Duration {
    clock_gettime(clock).map(Duration::from).unwrap_or_default()
}
