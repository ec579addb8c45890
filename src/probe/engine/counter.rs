//! Finds the counter's rate, step and read cost. What firmware says of the rate is only a claim.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{ProbeError, arch};
use crate::model::stats::lower_median;
use crate::sys;

/// With a reading good to 100 ns, this gives the rate to 0.005%.
const BASELINE: Duration = Duration::from_millis(4);
const BRACKETS: usize = 8;
/// Bounds each wait for a clock to move. It is over 10 ms of reads, which is the coarsest kernel tick.
const MAX_READS: usize = 2_000_000;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Counter {
    pub hz: f64,
    /// The smallest advance seen, in ticks. Apple's 1 GHz counter moves by about 42.
    pub step: u64,
    /// The ticks that a timed interval has in it when it holds nothing.
    pub read_cost: u64,
}

/// The counter and the monotonic clock at one moment.
#[derive(Clone, Copy)]
pub(super) struct Fix {
    ticks: u64,
    time: Duration,
    /// How far apart the two may have been, in ticks.
    width: u64,
}

impl Fix {
    /// The narrowest of a few brackets, each around a moment at which the clock moved.
    pub(super) fn take() -> Option<Self> {
        let bracket = || {
            let (mut earlier, mut last) = (arch::counter(), sys::monotonic());
            for _ in 0..MAX_READS {
                let (before, time, after) = (arch::counter(), sys::monotonic(), arch::counter());
                if time > last {
                    let width = after.wrapping_sub(earlier);
                    return Some(Self { ticks: before.wrapping_add(after.wrapping_sub(before) / 2), time, width });
                }
                (earlier, last) = (before, time);
            }
            None
        };
        (0..BRACKETS).map_while(|_| bracket()).min_by_key(|fix| fix.width)
    }

    /// By what part a rate taken between the two may be off.
    pub(super) fn blur_since(self, earlier: Self) -> f64 {
        (self.width as f64 + earlier.width as f64) / self.ticks.wrapping_sub(earlier.ticks) as f64
    }

    pub(super) fn rate_since(self, earlier: Self) -> Option<f64> {
        let ticks = self.ticks.wrapping_sub(earlier.ticks).cast_signed();
        let seconds = self.time.checked_sub(earlier.time)?.as_secs_f64();
        (ticks > 0 && seconds > 0.0).then(|| ticks as f64 / seconds)
    }
}

impl Counter {
    /// Runs on the CPU to be measured, since counters can differ between CPUs. Also returns its first fix.
    pub(super) fn calibrate() -> Result<(Self, Fix), ProbeError> {
        let start = Fix::take().ok_or(ProbeError::Counter)?;
        let advance = |_| {
            let before = arch::counter();
            (0..MAX_READS).map(|_| arch::counter().wrapping_sub(before)).find(|ticks| *ticks > 0)
        };
        let step = (0..16).map_while(advance).min().ok_or(ProbeError::Counter)?;
        let empty: [u64; 63] = std::array::from_fn(|_| timed(|| ()).unsigned_abs());
        let read_cost = lower_median(empty).unwrap_or(0);

        while sys::monotonic().saturating_sub(start.time) < BASELINE {
            std::hint::black_box(arch::counter());
        }
        let hz = Fix::take().and_then(|end| end.rate_since(start)).ok_or(ProbeError::Counter)?;
        Ok((Self { hz, step, read_cost }, start))
    }

    /// How long a slice should be for one step, or one read, to be a six-hundredth of it. Shorter is better
    /// otherwise: a host's SMT sibling takes about 100 ns whenever it wakes or halts, which few slices of 40 µs escape.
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
