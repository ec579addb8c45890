//! The work of one measuring thread.

use std::num::NonZeroU32;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use super::arch::{self, CHAIN_LENGTH, HeavyKernel};
use super::counter::{Counter, Fix, timed};
use super::cycle_counter::CycleCounter;
use super::estimator::{Estimator, Sample, Slice};
use super::shares::{Stalls, Times};
use super::{ProbeError, Request};
use crate::model::cpuset::CpuId;
use crate::model::units::nearest;
use crate::sys;

/// A heavy burst lasts this many slices, which keeps the vector units busy four fifths of the time.
const BURST_SLICES: f64 = 12.0;
const TURNS_PER_CHECK: u32 = 128;
/// Calibration and the whole run may differ this much on the counter's rate.
const COUNTER_DRIFT: f64 = 0.003;

/// What all threads share.
pub(super) struct Team {
    pub request: Request,
    pub kernel: Option<HeavyKernel>,
    /// CPUs whose estimate has yet to converge. Every thread keeps its load on until this is zero.
    pub unconverged: AtomicUsize,
    pub stop: AtomicBool,
}

/// What one thread hands back.
pub(super) struct Outcome {
    pub estimator: Estimator,
    pub stalls: Stalls,
    pub times: Times,
    /// The counter's rate over the whole run, if it kept the rate that it was calibrated at.
    pub counter_hz: Option<f64>,
    pub witness: Option<f64>,
}

/// Keeps a loop at the wanted length, whatever the clock does.
struct Sizer {
    rounds: NonZeroU32,
    ticks: f64,
    /// A stalled counter must not make the loop endless.
    most: f64,
    long_turns: u32,
}

impl Sizer {
    /// `fastest` is a bound on rounds per second.
    fn new(ticks: f64, counter: Counter, fastest: f64) -> Self {
        Self {
            rounds: NonZeroU32::new(16).expect("not zero"),
            ticks,
            most: ticks / counter.hz * fastest,
            long_turns: 0,
        }
    }

    /// A short slice means that the loop is short. A long one may only have been disturbed, so it takes several.
    fn adjust(&mut self, took: i64) {
        let fill = took as f64 / self.ticks;
        self.long_turns = if fill > 1.5 { self.long_turns + 1 } else { 0 };
        if fill < 0.8 || self.long_turns >= 16 {
            let rounds = (f64::from(self.rounds.get()) / fill.clamp(0.125, 2.0)).ceil().min(self.most);
            self.rounds = u32::try_from(nearest(rounds)).ok().and_then(NonZeroU32::new).unwrap_or(NonZeroU32::MIN);
            self.long_turns = 0;
        }
    }

    /// The timed part: no allocation, lock or system call.
    fn time(&self, chain: fn(NonZeroU32) -> usize) -> Slice {
        let rounds = self.rounds;
        Slice { ticks: timed(|| chain(rounds)), instructions: rounds.get() * CHAIN_LENGTH }
    }
}

/// Samples on the calling thread, which is already pinned, until the team stops. `began` is by the monotonic clock.
pub(super) fn sample(cpu: CpuId, team: &Team, began: Duration) -> Result<Outcome, ProbeError> {
    let ran_before = sys::thread_time();
    let (counter, first_fix) = Counter::calibrate()?;
    let mut estimator = Estimator::new(counter, arch::ADD_CYCLES);
    let mut stalls = Stalls::new();
    let mut witness = team.request.counts_cycles.then(CycleCounter::open).flatten();

    let chain = || Sizer::new(counter.slice_ticks(), counter, 10e9 / f64::from(CHAIN_LENGTH));
    let (mut multiplies, mut adds) = (chain(), chain());
    let mut bursts = Sizer::new(counter.slice_ticks() * BURST_SLICES, counter, 3e9);
    let mut converged = false;
    let mut at = Duration::ZERO;

    for turn in (0..TURNS_PER_CHECK).cycle() {
        if let Some(kernel) = team.kernel {
            bursts.adjust(timed(|| (kernel.run)(bursts.rounds)));
        }
        let first = multiplies.time(arch::multiply_chain);
        let add = adds.time(arch::add_chain);
        let second = multiplies.time(arch::multiply_chain);
        at = sys::monotonic().saturating_sub(began);

        stalls.note_turn(at);
        estimator.push(Sample { at, multiply: [first, second], add });
        multiplies.adjust(first.ticks.min(second.ticks));
        adds.adjust(add.ticks);

        if at >= team.request.span.least && !converged && estimator.has_converged() {
            converged = true;
            team.unconverged.fetch_sub(1, Relaxed);
        }
        let is_over = at >= team.request.span.most || team.stop.load(Relaxed) || team.unconverged.load(Relaxed) == 0;
        if (turn == 0 || is_over) && !sys::is_on(cpu) {
            return Err(ProbeError::Lost(cpu));
        }
        if is_over {
            break;
        }
        if let Some(witness) = witness.as_mut().filter(|_| turn == TURNS_PER_CHECK - 1) {
            witness.observe(counter, multiplies.rounds.saturating_add(7 * multiplies.rounds.get()));
            stalls.skip_until(sys::monotonic().saturating_sub(began));
        }
    }

    let running = sys::thread_time().saturating_sub(ran_before);
    let times = Times { wall: at, running, stalled: stalls.long_total, ..Times::default() };
    let whole_run = Fix::take().and_then(|last| last.rate_since(first_fix));
    let counter_hz = whole_run.filter(|hz| (hz / counter.hz - 1.0).abs() <= COUNTER_DRIFT);
    Ok(Outcome { estimator, stalls, times, counter_hz, witness: witness.and_then(|witness| witness.clock()) })
}

#[cfg(test)]
mod tests {
    use super::*;

    const COUNTER: Counter = Counter { hz: 1e9, step: 1, read_cost: 0 };

    #[test]
    fn slices_follow_the_clock_but_not_a_disturbance() {
        let mut sizer = Sizer::new(40_000.0, COUNTER, 1e9);
        for ticks_per_round in [900, 100, 700] {
            (0..80).for_each(|_| sizer.adjust(i64::from(sizer.rounds.get()) * ticks_per_round));
            assert!((32_000..=60_000).contains(&(i64::from(sizer.rounds.get()) * ticks_per_round)));
        }
        let before = sizer.rounds;
        sizer.adjust(5_000_000);
        assert_eq!(sizer.rounds, before);
    }

    #[test]
    fn a_stalled_counter_cannot_make_a_slice_endless() {
        let mut sizer = Sizer::new(40_000.0, COUNTER, 1e8);
        (0..100).for_each(|_| sizer.adjust(0));
        assert_eq!(sizer.rounds.get(), 4000);
    }
}
