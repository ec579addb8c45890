//! The sampling loop that each measuring thread runs.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::time::Duration;

use super::arch::{CHAIN_LENGTH, HeavyKernel};
use super::counter::{ClockPair, Counter, timed};
use super::cycle_counter::CycleCounter;
use super::estimator::{Estimator, Sample, Slice};
use super::shares::{RunClock, Stalls, Times};
use super::turns::Turn;
use super::worker::{Worker, is_work_phase};
use super::{ProbeError, Request, arch};
use crate::cpuset::CpuId;
use crate::sys;
use crate::units::{Mhz, nearest};

/// The length of a heavy-load burst, in slices. It keeps the vector units busy 80% of the time.
const BURST_SLICES: f64 = 12.0;
const PASSES_PER_CHECK: u32 = 128;
/// The largest allowed relative difference between the counter's calibrated rate and its rate over the whole run.
const COUNTER_DRIFT: f64 = 0.003;

/// The limit on recorded samples: enough for 10 s of the shortest slices.
const MOST_SAMPLES_KEPT: usize = 350_000;

/// A loop begins at 16 rounds, and can grow eightfold in each of these.
const SIZING_SAMPLES: usize = 2;
/// More than fit into a turn, unless the clock has stopped.
const MOST_SAMPLES_ALONE: usize = 100;

/// What all threads share.
pub(super) struct SharedState {
    pub request: Request,
    pub kernel: Option<HeavyKernel>,
    /// The number of CPUs whose estimate has not converged. Every thread keeps its CPU loaded until this is zero.
    pub unconverged: AtomicUsize,
    pub has_converged: AtomicBool,
    pub stop: AtomicBool,
    /// Each CPU's latest clock in MHz, or 0 before it has one.
    pub clocks: BTreeMap<CpuId, AtomicU32>,
}

/// What one thread hands back.
pub(super) struct Outcome {
    pub estimator: Estimator,
    pub stalls: Stalls,
    pub times: Times,
    /// When it ended, from the start of the run.
    pub ended: Duration,
    /// The counter's rate over the whole run, if it kept the rate that it was calibrated at.
    pub counter_hz: Option<f64>,
    pub counted_clock: Option<f64>,
    pub worker: Option<Worker>,
    /// The raw samples. Empty unless the request asks to keep them.
    pub samples: Vec<Sample>,
    /// The samples of the thread's own turn.
    pub samples_alone: Vec<Sample>,
    pub counter: Counter,
    /// The thread was moved off its CPU. The other fields cover the time before that.
    pub is_lost: bool,
}

/// Adjusts a loop's iteration count so that the loop takes a target time at any clock.
struct LoopSizer {
    rounds: NonZeroU32,
    ticks: f64,
    /// The upper limit on `rounds`, so that a stopped counter cannot make the loop endless.
    most: f64,
    long_turns: u32,
}

impl LoopSizer {
    /// `ticks` is the target time, and `fastest` an upper bound on rounds per second.
    fn new(ticks: f64, counter: Counter, fastest: f64) -> Self {
        Self {
            rounds: NonZeroU32::new(16).expect("not zero"),
            ticks,
            most: ticks / counter.hz * fastest,
            long_turns: 0,
        }
    }

    /// Grows the loop after one short slice. Shrinks it only after several long ones, since one may be an interruption.
    fn adjust(&mut self, took: i64) {
        let fill = took as f64 / self.ticks;
        self.long_turns = if fill > 1.5 { self.long_turns + 1 } else { 0 };
        if fill < 0.8 || self.long_turns >= 16 {
            let rounds = (f64::from(self.rounds.get()) / fill.clamp(0.125, 2.0)).ceil().min(self.most);
            self.rounds = u32::try_from(nearest(rounds)).ok().and_then(NonZeroU32::new).unwrap_or(NonZeroU32::MIN);
            self.long_turns = 0;
        }
    }

    /// Times one slice. It must not allocate, lock or make a system call.
    fn time(&self, chain: fn(NonZeroU32) -> usize) -> Slice {
        let rounds = self.rounds;
        Slice { ticks: timed(|| chain(rounds)), instructions: rounds.get() * CHAIN_LENGTH }
    }
}

/// The loop lengths of the multiply chain and the add chain.
pub(super) struct Chains {
    multiplies: LoopSizer,
    adds: LoopSizer,
}

impl Chains {
    pub(super) fn new(counter: Counter, slice_ticks: f64) -> Self {
        let sizer = || LoopSizer::new(slice_ticks, counter, 10e9 / f64::from(CHAIN_LENGTH));
        Self { multiplies: sizer(), adds: sizer() }
    }

    /// Brings the loops to their length.
    pub(super) fn size(&mut self) {
        (0..SIZING_SAMPLES).for_each(|_| _ = self.sample(Duration::default));
    }

    pub(super) fn sample(&mut self, now: impl Fn() -> Duration) -> Sample {
        let first = self.multiplies.time(arch::multiply_chain);
        let add = self.adds.time(arch::add_chain);
        let second = self.multiplies.time(arch::multiply_chain);
        self.multiplies.adjust(first.ticks.min(second.ticks));
        self.adds.adjust(add.ticks);
        Sample { at: now(), multiply: [first, second], add }
    }
}

/// Sleeps through the other threads' turns, and samples during this thread's own.
fn take_turn(turn: &Turn, chains: &mut Chains, now: impl Fn() -> Duration + Copy) -> Vec<Sample> {
    chains.size();
    std::thread::sleep(turn.own.start.saturating_sub(now()));
    let samples = std::iter::repeat_with(|| chains.sample(now));
    let samples = samples.take(MOST_SAMPLES_ALONE).take_while(|sample| sample.at < turn.own.end).collect();
    std::thread::sleep(turn.all_end.saturating_sub(now()));
    samples
}

impl SharedState {
    pub(super) fn mean_clock(&self) -> Option<Mhz> {
        let known = self.clocks.values().map(|clock| clock.load(Relaxed)).filter(|mhz| *mhz > 0);
        Mhz::new(crate::stats::mean(known.map(f64::from))?)
    }

    /// Updates the count of unconverged CPUs. An estimate can lose convergence while its thread waits for the others.
    fn note_convergence(&self, was: &mut bool, is: bool) {
        match (std::mem::replace(was, is), is) {
            (false, true) => self.unconverged.fetch_sub(1, Relaxed),
            (true, false) => self.unconverged.fetch_add(1, Relaxed),
            _ => return,
        };
    }

    fn is_over(&self, at: Duration) -> bool {
        if self.unconverged.load(Relaxed) == 0 {
            self.has_converged.store(true, Relaxed);
        }
        at >= self.request.span.most || self.stop.load(Relaxed) || self.has_converged.load(Relaxed)
    }
}

/// Samples on the calling thread, which is already pinned, until all threads stop. `began` is monotonic clock time.
pub(super) fn sample(
    cpu: CpuId,
    turn: Option<Turn>,
    shared: &SharedState,
    began: Duration,
) -> Result<Outcome, ProbeError> {
    let request = shared.request;
    let mut ran_before = sys::thread_time();
    let now = || sys::monotonic().saturating_sub(began);
    let (counter, first_pair) = Counter::calibrate()?;
    let slice_ticks = counter.slice_ticks().max(request.kept_slice.unwrap_or_default().as_secs_f64() * counter.hz);
    let mut chains = Chains::new(counter, slice_ticks);
    let mut estimator = Estimator::new(counter, arch::known_cycles());

    let mut samples_alone = Vec::new();
    if let Some(turn) = &turn {
        samples_alone = take_turn(turn, &mut chains, now);
        ran_before = sys::thread_time();
    }
    samples_alone.iter().for_each(|sample| estimator.push_alone(*sample));
    let run_clock = RunClock::starting_at(turn.map_or(Duration::ZERO, |turn| turn.all_end), ran_before);
    let mut stalls = Stalls::new();
    let mut counted_clock = request.is_long.then(CycleCounter::open).flatten();
    let mut worker = request.work.then(|| Worker::new(counter.hz, run_clock));
    let mut samples = Vec::with_capacity(if request.kept_slice.is_some() { MOST_SAMPLES_KEPT } else { 0 });

    let mut bursts = LoopSizer::new(slice_ticks * BURST_SLICES, counter, 3e9);
    let mut at = Duration::ZERO;
    let mut has_converged = false;
    let mut is_lost = false;

    for pass in (0..PASSES_PER_CHECK).cycle() {
        if let Some(kernel) = shared.kernel {
            bursts.adjust(timed(|| _ = (kernel.run)(bursts.rounds)));
        }
        let sample = chains.sample(now);
        at = sample.at;
        stalls.note_turn(at);
        if samples.len() < samples.capacity() {
            samples.push(sample);
        }
        let has_closed_window = estimator.push(sample);
        stalls.interrupts = estimator.interrupts;
        if has_closed_window && let Some(mhz) = estimator.latest_clock() {
            shared.clocks[&cpu].store(nearest(mhz).try_into().unwrap_or(0), Relaxed);
        }
        if has_closed_window && at >= request.least() {
            let has_work = worker.as_ref().is_none_or(|worker| worker.reading().is_some());
            shared.note_convergence(&mut has_converged, has_work && estimator.has_converged(request.aim));
            stalls.skip_until(now());
        }
        if is_work_phase(at)
            && !shared.is_over(at)
            && let Some(worker) = &mut worker
        {
            at = worker.phase(at, now, estimator.level(), &mut stalls);
        }

        let is_over = shared.is_over(at);
        is_lost = (pass == 0 || is_over) && !sys::is_on(cpu);
        if is_over || is_lost {
            break;
        }
        if pass == PASSES_PER_CHECK - 1
            && let Some(counted_clock) = counted_clock.as_mut()
        {
            counted_clock.observe(counter, chains.multiplies.rounds.saturating_add(7 * chains.multiplies.rounds.get()));
            stalls.skip_until(now());
        }
    }
    if is_lost && !request.is_long {
        return Err(ProbeError::Lost(cpu));
    }
    shared.stop.fetch_or(is_lost, Relaxed);

    worker.iter_mut().for_each(|worker| worker.account(at, &stalls));
    let times = run_clock.times(at, &stalls);
    let counter_hz = ClockPair::take().and_then(|last| {
        last.rate_since(first_pair)
            .filter(|hz| (hz / counter.hz - 1.0).abs() <= COUNTER_DRIFT + last.uncertainty_since(first_pair))
    });
    let counted_clock = counted_clock.and_then(|counted_clock| counted_clock.clock());
    Ok(Outcome {
        estimator,
        stalls,
        times,
        ended: at,
        counter_hz,
        counted_clock,
        worker,
        samples,
        samples_alone,
        counter,
        is_lost,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const COUNTER: Counter = Counter { hz: 1e9, step: 1, read_cost: 0 };

    #[test]
    fn slices_follow_the_clock_but_not_a_disturbance() {
        let mut sizer = LoopSizer::new(40_000.0, COUNTER, 1e9);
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
        let mut sizer = LoopSizer::new(40_000.0, COUNTER, 1e8);
        (0..100).for_each(|_| sizer.adjust(0));
        assert_eq!(sizer.rounds.get(), 4000);
    }
}
