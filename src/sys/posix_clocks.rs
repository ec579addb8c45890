//! The clocks of Linux and macOS.

use std::time::Duration;

use nix::time::{ClockId, clock_gettime};

/// Time that NTP does not stretch.
pub(crate) fn monotonic() -> Duration {
    read(ClockId::from_raw(libc::CLOCK_MONOTONIC_RAW))
}

/// How long the calling thread has run.
pub(crate) fn thread_time() -> Duration {
    read(ClockId::CLOCK_THREAD_CPUTIME_ID)
}

/// A clock that cannot be read stands still, which calibration reports.
fn read(clock: ClockId) -> Duration {
    clock_gettime(clock).map(Duration::from).unwrap_or_default()
}
