//! Runs one measuring thread's benchmark (work) phases, and tracks where its time went between phases.

use std::time::Duration;

use super::shares::{RunClock, Stalls, Times};
use super::timeline::Timeline;
use super::work::{Tally, Workload};

/// One clock phase plus one work phase. All threads share the schedule, so SMT siblings are in the same phase.
const PERIOD: Duration = Duration::from_millis(25);
const CLOCK_PART: Duration = Duration::from_millis(10);
/// If the clock rises by this factor, earlier work results are discarded as warm-up.
const RISE: f64 = 1.08;

pub(super) fn is_work_phase(at: Duration) -> bool {
    at.as_nanos() % PERIOD.as_nanos() >= CLOCK_PART.as_nanos()
}

pub(super) struct Worker {
    workload: Workload,
    pub tally: Tally,
    shortest_round: Duration,
    fastest_clock: f64,
    /// The times up to the end of the last phase.
    so_far: Times,
    accounted_until: Duration,
    run_clock: RunClock,
    pub work: Timeline,
    pub delivered: Timeline,
    /// Steal that the kernel does not know of.
    pub hidden_steal: Timeline,
}

impl Worker {
    pub(super) fn new(counter_hz: f64, run_clock: RunClock) -> Self {
        Self {
            workload: Workload::new(),
            tally: Tally::new(counter_hz),
            shortest_round: Duration::from_secs(1),
            fastest_clock: 0.0,
            so_far: Times::default(),
            accounted_until: Duration::ZERO,
            run_clock,
            work: Timeline::new(),
            delivered: Timeline::new(),
            hidden_steal: Timeline::new(),
        }
    }

    /// The work in reference MHz; `None` unless there were enough windows and every checksum was right.
    pub(super) fn reading(&self) -> Option<f64> {
        if self.workload.is_right == Some(true) { self.tally.work() } else { None }
    }

    pub(super) fn account(&mut self, at: Duration, stalls: &Stalls) {
        let now = self.run_clock.times(at, stalls);
        let from = std::mem::replace(&mut self.accounted_until, at);
        let before = std::mem::replace(&mut self.so_far, now);
        let since = Times {
            wall: now.wall.saturating_sub(before.wall),
            running: now.running.saturating_sub(before.running),
            stalled: now.stalled.saturating_sub(before.stalled),
            ..now
        };
        if let Some(shares) = since.shares() {
            self.delivered.record_over(from, at, shares.delivered.get());
            self.hidden_steal.record_over(from, at, shares.steal.get());
        }
    }

    /// Runs the benchmark until the phase ends, and returns that time. `multiplies` is the latest multiply rate.
    pub(super) fn phase(
        &mut self,
        mut at: Duration,
        now: impl Fn() -> Duration,
        multiplies: Option<f64>,
        stalls: &mut Stalls,
    ) -> Duration {
        let began = at;
        while is_work_phase(at) && at.saturating_sub(began) < PERIOD {
            self.tally.push(self.workload.round());
            let before = std::mem::replace(&mut at, now());
            self.shortest_round = self.shortest_round.min(at.saturating_sub(before));
            stalls.note_other_turn(at, self.shortest_round);
        }
        let clock = multiplies.unwrap_or_default();
        if clock > self.fastest_clock * RISE {
            self.tally.restart();
        }
        self.fastest_clock = self.fastest_clock.max(clock);
        if let Some(work) = self.tally.close_window(multiplies) {
            self.work.record_over(began.saturating_sub(CLOCK_PART), at.min(began + PERIOD), work);
        }
        self.account(at, stalls);
        stalls.skip_until(now());
        at
    }
}
