//! Measures the timing counter's rate, resolution and read cost. The rate that firmware states is not trusted.

use std::time::Duration;

use super::{ProbeError, arch};
use crate::stats::lower_median;
use crate::sys;

/// How long calibration takes. With readings accurate to 100 ns, this gives the rate to 0.005%.
const CALIBRATION_TIME: Duration = Duration::from_millis(4);
const BRACKETS: usize = 8;
/// The most reads to wait for a clock to advance. They take over 10 ms, which is the coarsest kernel tick.
const MAX_READS: usize = 2_000_000;

#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Counter {
    pub hz: f64,
    /// The smallest advance seen, in ticks. Apple's 1 GHz counter moves by about 42.
    pub step: u64,
    /// The overhead of timing: the ticks measured for an empty interval.
    pub read_cost: u64,
}

/// A simultaneous reading of the counter and the monotonic clock.
#[derive(Clone, Copy)]
pub(super) struct ClockPair {
    ticks: u64,
    time: Duration,
    /// The uncertainty: how far apart the two reads may have been, in ticks.
    width: u64,
}

impl ClockPair {
    /// Reads the counter before and after a step of the monotonic clock. Tries a few times, and keeps the tightest.
    pub(super) fn take() -> Option<Self> {
        let bracket = || {
            let mut earlier = arch::counter();
            let mut last = sys::monotonic();
            for _ in 0..MAX_READS {
                let before = arch::counter();
                let time = sys::monotonic();
                let after = arch::counter();
                if time > last {
                    let width = after.wrapping_sub(earlier);
                    return Some(Self { ticks: before.wrapping_add(after.wrapping_sub(before) / 2), time, width });
                }
                (earlier, last) = (before, time);
            }
            None
        };
        (0..BRACKETS).map_while(|_| bracket()).min_by_key(|pair| pair.width)
    }

    /// The relative uncertainty of a rate computed between the two readings.
    pub(super) fn uncertainty_since(self, earlier: Self) -> f64 {
        (self.width as f64 + earlier.width as f64) / self.ticks.wrapping_sub(earlier.ticks) as f64
    }

    pub(super) fn rate_since(self, earlier: Self) -> Option<f64> {
        let ticks = self.ticks.wrapping_sub(earlier.ticks).cast_signed();
        let seconds = self.time.checked_sub(earlier.time)?.as_secs_f64();
        (ticks > 0 && seconds > 0.0).then(|| ticks as f64 / seconds)
    }
}

impl Counter {
    /// Calibrates on the CPU to be measured, since counters can differ between CPUs. Also returns the first reading.
    pub(super) fn calibrate() -> Result<(Self, ClockPair), ProbeError> {
        Self::calibrate_for(CALIBRATION_TIME)
    }

    pub(super) fn calibrate_for(time: Duration) -> Result<(Self, ClockPair), ProbeError> {
        let start = ClockPair::take().ok_or(ProbeError::Counter)?;
        let advance = |_| {
            let before = arch::counter();
            (0..MAX_READS).map(|_| arch::counter().wrapping_sub(before)).find(|ticks| *ticks > 0)
        };
        let step = (0..16).map_while(advance).min().ok_or(ProbeError::Counter)?;
        let empty: [u64; 63] = std::array::from_fn(|_| timed(|| ()).unsigned_abs());
        let read_cost = lower_median(empty).unwrap_or(0);

        while sys::monotonic().saturating_sub(start.time) < time {
            std::hint::black_box(arch::counter());
        }
        let hz = ClockPair::take().and_then(|end| end.rate_since(start)).ok_or(ProbeError::Counter)?;
        Ok((Self { hz, step, read_cost }, start))
    }

    /// The slice length in ticks: 600 times the counter's step or read cost. Longer slices are disturbed more: an SMT
    /// sibling on the host takes about 100 ns whenever it wakes or halts, which hits most slices of 40 µs.
    pub(super) fn slice_ticks(self) -> f64 {
        const SHORTEST: f64 = 10e-6;
        const LONGEST: f64 = 1e-3;
        (600.0 * self.step.max(self.read_cost) as f64).clamp(SHORTEST * self.hz, LONGEST * self.hz)
    }
}

/// The ticks that `work` takes. A faulty counter makes this zero or negative.
#[inline(always)]
pub(super) fn timed<T>(work: impl FnOnce() -> T) -> i64 {
    let before = arch::counter();
    work();
    arch::counter().wrapping_sub(before).cast_signed()
}
