//! Decides when a clock has stopped rising.

use std::time::Duration;

/// The minimum run length. A governor can wait 100 ms before each step up, and schedutil needs 75 ms to reach the top.
const SHORTEST_RUN: Duration = Duration::from_millis(240);
const QUIET_TO_SETTLE: Duration = Duration::from_millis(140);
/// A run of fixed length that ends before settling is still trusted after this long without a rise.
const QUIET_TO_TRUST: Duration = Duration::from_millis(75);
const RISE: f64 = 0.004;
/// A drop by this fraction means that the clock is fluctuating, not ramping up. After that only a large rise counts.
const FALL: f64 = 0.006;
const RISE_WHILE_WANDERING: f64 = 0.06;
/// Drops before this time are ignored: they come from other CPUs waking up.
const FALLS_COUNT_FROM: Duration = Duration::from_millis(40);

/// The ramp-up counts as over when the clock reaches this fraction of its final level.
const RAMP_ENDS_AT: f64 = 0.97;
const MAX_MILESTONES: usize = 256;

pub(super) struct Warmup {
    level: f64,
    rose_at: Duration,
    wandering: bool,
    has_wandered: bool,
    settled: bool,
    /// The time and rate of each new high that is at least 1% above the previous one.
    milestones: Vec<(Duration, f64)>,
}

impl Warmup {
    pub(super) fn new() -> Self {
        let milestones = Vec::with_capacity(MAX_MILESTONES);
        Self { level: 0.0, rose_at: Duration::ZERO, wandering: false, has_wandered: false, settled: false, milestones }
    }

    /// Records an undisturbed slice. Slices time the ramp-up more finely than windows can.
    pub(super) fn note_slice(&mut self, at: Duration, rate: f64) {
        let is_new_high = self.milestones.last().is_none_or(|(_, high)| rate > high * 1.01);
        if is_new_high && !self.settled && self.milestones.len() < MAX_MILESTONES {
            self.milestones.push((at, rate));
        }
    }

    /// Records a window's median. Returns whether the clock rose, in which case all earlier windows were warm-up.
    pub(super) fn note_window(&mut self, at: Duration, rate: f64) -> bool {
        if self.settled {
            return false;
        }
        let rose = rate > self.level * (1.0 + if self.wandering { RISE_WHILE_WANDERING } else { RISE });
        if rose {
            self.has_wandered &= rate <= self.level * (1.0 + RISE_WHILE_WANDERING);
            (self.level, self.rose_at, self.wandering) = (rate, at, false);
        } else if rate < self.level * (1.0 - FALL) && at >= FALLS_COUNT_FROM {
            (self.wandering, self.has_wandered) = (true, true);
        }
        self.settled = at >= SHORTEST_RUN && at.saturating_sub(self.rose_at) >= QUIET_TO_SETTLE;
        rose
    }

    pub(super) fn level(&self) -> f64 {
        self.level
    }

    /// The rate below which the run's first windows count as ramp-up. It is lower for a fluctuating clock, where a
    /// small rise is not a ramp, and dropping the windows before it would bias the result upwards.
    pub(super) fn floor(&self) -> f64 {
        self.level * (1.0 - if self.has_wandered { RISE_WHILE_WANDERING } else { RISE })
    }

    /// Whether the clock has fluctuated since the last large rise.
    pub(super) fn has_wandered(&self) -> bool {
        self.has_wandered
    }

    pub(super) fn is_settled(&self) -> bool {
        self.settled
    }

    pub(super) fn is_quiet(&self, now: Duration) -> bool {
        self.settled || now.saturating_sub(self.rose_at) >= QUIET_TO_TRUST
    }

    pub(super) fn ramp(&self) -> Option<Duration> {
        self.milestones.iter().find(|(_, rate)| *rate >= self.level * RAMP_ENDS_AT).map(|(at, _)| *at)
    }
}
