//! The light sampler: a thread on each CPU that wakes every few milliseconds and times a few microseconds of instructions.

use std::num::NonZeroU32;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::thread::Thread;
use std::time::{Duration, Instant};

use super::counter::{Counter, timed};
use super::distribution::Distribution;
use super::estimator::Ratios;
use super::{ProbeError, Request, arch};
use crate::cpuset::{CpuId, CpuSet};
use crate::units::nearest;
use crate::{LIGHT_THREAD_NAME, LightSamples, sys};

const STACK_BYTES: usize = 256 << 10;
/// The pause on a busy CPU. A wake-up costs a guest 20 to 40 µs, and 7 ms is no multiple of a kernel's tick.
const BUSY_PAUSE: Duration = Duration::from_millis(7);
/// The pause on an idle CPU: long enough for the core to stay in its deepest sleep state.
const IDLE_PAUSE: Duration = Duration::from_millis(100);
/// A slice lasts this many steps of the counter, within the two limits, so that one step is at most 1% of it.
const STEPS_IN_SLICE: f64 = 100.0;
const SLICE_SECONDS: [f64; 2] = [2e-6, 20e-6];
/// Where a coarse counter makes slices long, the pause grows to this many of them. A sample takes five.
const SLICES_IN_PAUSE: f64 = 800.0;
/// Samples taken back to back at the start, to find the multiply's latency.
const FIRST_SAMPLES: u32 = 48;
/// The latency and the best rate are worked out again after this many samples.
const REVIEW_EVERY: u32 = 128;
/// The two multiply slices of a sample must agree this well. Otherwise an interrupt or a change of clock hit the sample.
const AGREEMENT: f64 = 0.01;
/// This quantile of the parallel adds' rate is what the core does when its other thread is idle.
const BEST_QUANTILE: f64 = 0.995;

/// One chain, and how many rounds of it fill a slice.
struct Slice {
    chain: fn(NonZeroU32) -> usize,
    rounds: NonZeroU32,
}

impl Slice {
    fn lasting(ticks: f64, chain: fn(NonZeroU32) -> usize, counter: Counter) -> Self {
        let trial = Self { chain, rounds: NonZeroU32::new(16).expect("it is not zero") };
        let per_instruction = (0..5).map(|_| trial.ticks_per_instruction(counter)).fold(f64::MAX, f64::min);
        let rounds = nearest((ticks / per_instruction / f64::from(arch::CHAIN_LENGTH)).min(4096.0));
        Self { chain, rounds: u32::try_from(rounds).ok().and_then(NonZeroU32::new).unwrap_or(NonZeroU32::MIN) }
    }

    fn ticks_per_instruction(&self, counter: Counter) -> f64 {
        let ticks = timed(|| (self.chain)(self.rounds)) as f64 - counter.read_cost as f64;
        ticks.max(1.0) / f64::from(self.rounds.get() * arch::CHAIN_LENGTH)
    }
}

/// The ticks that one instruction of each kind took.
struct Sample {
    multiply: f64,
    add: f64,
    parallel_add: f64,
}

struct Sampler {
    counter: Counter,
    slice_ticks: f64,
    multiply: Slice,
    add: Slice,
    parallel_adds: Slice,
    ratios: Ratios,
    /// Parallel adds in the time of one multiply.
    adds_per_multiply: Distribution,
    multiply_cycles: Option<f64>,
    taken: u32,
}

impl Sampler {
    fn new() -> Result<Self, ProbeError> {
        let (counter, _) = Counter::calibrate()?;
        let [shortest, longest] = SLICE_SECONDS.map(|seconds| seconds * counter.hz);
        let slice_ticks = (STEPS_IN_SLICE * counter.step.max(counter.read_cost) as f64).clamp(shortest, longest);
        Ok(Self {
            multiply: Slice::lasting(slice_ticks, arch::multiply_chain, counter),
            add: Slice::lasting(slice_ticks, arch::add_chain, counter),
            parallel_adds: Slice::lasting(slice_ticks, arch::parallel_adds, counter),
            ratios: Ratios::new(arch::known_cycles()),
            adds_per_multiply: Distribution::of_instructions(),
            multiply_cycles: None,
            taken: 0,
            counter,
            slice_ticks,
        })
    }

    fn busy_pause(&self) -> Duration {
        Duration::from_secs_f64(SLICES_IN_PAUSE * self.slice_ticks / self.counter.hz).max(BUSY_PAUSE)
    }

    fn take(&mut self) -> Option<Sample> {
        // After a sleep the instructions are not in the cache.
        for slice in [&self.multiply, &self.add, &self.parallel_adds] {
            timed(|| (slice.chain)(NonZeroU32::MIN));
        }
        let [before, add, parallel_add, after] = [&self.multiply, &self.add, &self.parallel_adds, &self.multiply]
            .map(|slice| slice.ticks_per_instruction(self.counter));
        let allowed = AGREEMENT.max(2.0 * self.counter.step as f64 / self.slice_ticks);
        let sample = Sample { multiply: before.midpoint(after), add, parallel_add };
        if (before / after - 1.0).abs() > allowed {
            return None;
        }
        self.ratios.record(sample.multiply / sample.add * f64::from(self.ratios.known.add));
        self.adds_per_multiply.record(sample.multiply / sample.parallel_add);
        Some(sample)
    }

    /// Works out the multiply's latency and the core's best rate from all samples so far.
    fn review(&mut self, samples: &mut LightSamples) {
        let Some(latency) = self.ratios.latency() else { return };
        self.multiply_cycles = Some(latency.whole);
        samples.is_uneven = !latency.is_even;
        samples.best_adds_per_cycle =
            self.adds_per_multiply.quantile(BEST_QUANTILE).map_or(0.0, |best| best / latency.whole);
    }

    fn sample_into(&mut self, samples: &Mutex<LightSamples>) {
        let (Some(sample), Ok(mut samples)) = (self.take(), samples.lock()) else { return };
        if self.taken < FIRST_SAMPLES || self.taken.is_multiple_of(REVIEW_EVERY) {
            self.review(&mut samples);
        }
        self.taken = self.taken.wrapping_add(1);
        let Some(cycles) = self.multiply_cycles else { return };
        samples.count += 1;
        samples.sum_of_mhz += cycles / sample.multiply * self.counter.hz / 1e6;
        samples.sum_of_adds_per_cycle += sample.multiply / sample.parallel_add / cycles;
    }
}

/// What one CPU's thread shares with the caller.
#[derive(Default)]
struct Shared {
    samples: Mutex<LightSamples>,
    is_idle: AtomicBool,
    is_stopped: AtomicBool,
}

fn sample_until_stopped(cpu: CpuId, shared: &Shared, ready: &mpsc::Sender<Result<CpuId, ProbeError>>) {
    let started = if sys::pin(cpu) { Sampler::new() } else { Err(ProbeError::Pin(cpu)) };
    // Sending fails only if the caller has given up.
    let mut sampler = match started {
        Ok(sampler) => sampler,
        Err(error) => return drop(ready.send(Err(error))),
    };
    for _ in 0..FIRST_SAMPLES {
        sampler.take();
    }
    (0..4).for_each(|_| sampler.sample_into(&shared.samples));
    ready.send(Ok(cpu)).ok();
    while !shared.is_stopped.load(Relaxed) {
        thread::park_timeout(if shared.is_idle.load(Relaxed) { IDLE_PAUSE } else { sampler.busy_pause() });
        // A CPU can go offline, and come back.
        if !shared.is_stopped.load(Relaxed) && (sys::is_on(cpu) || sys::pin(cpu)) {
            sampler.sample_into(&shared.samples);
        }
    }
}

/// The sampling threads, in the order of their CPUs. Dropping this ends them.
pub struct LightSamplers(Vec<(Thread, Arc<Shared>)>);

impl LightSamplers {
    /// Returns when every CPU has its first samples.
    pub fn start(cpus: &CpuSet) -> Result<Self, ProbeError> {
        let mut samplers = Self(Vec::new());
        let (sender, receiver) = mpsc::channel();
        for cpu in cpus.iter() {
            let shared = Arc::new(Shared::default());
            let theirs = Arc::clone(&shared);
            let ready = sender.clone();
            let builder = thread::Builder::new().name(format!("{LIGHT_THREAD_NAME}{cpu}")).stack_size(STACK_BYTES);
            let spawned = builder.spawn(move || sample_until_stopped(cpu, &theirs, &ready));
            let handle = spawned.map_err(|error| ProbeError::Spawn(cpu, error))?;
            samplers.0.push((handle.thread().clone(), shared));
        }
        let deadline = Instant::now() + Request::default().thread_timeout;
        let mut waiting: Vec<CpuId> = cpus.iter().collect();
        while !waiting.is_empty() {
            let Ok(message) = receiver.recv_timeout(deadline.saturating_duration_since(Instant::now())) else {
                return Err(ProbeError::Starved(waiting.into_iter().collect()));
            };
            let ready = message?;
            waiting.retain(|cpu| *cpu != ready);
        }
        Ok(samplers)
    }

    /// Takes the samples that one CPU gave since the last call. It never waits for that CPU's thread, which may be starved.
    pub fn collect(&self, index: usize) -> Option<LightSamples> {
        let mut samples = self.0[index].1.samples.try_lock().ok()?;
        let emptied = LightSamples { count: 0, sum_of_mhz: 0.0, sum_of_adds_per_cycle: 0.0, ..*samples };
        Some(std::mem::replace(&mut *samples, emptied)).filter(|samples| samples.count > 0)
    }

    /// An idle CPU is sampled rarely.
    pub fn set_idle(&self, index: usize, is_idle: bool) {
        let (thread, shared) = &self.0[index];
        if shared.is_idle.swap(is_idle, Relaxed) && !is_idle {
            thread.unpark();
        }
    }
}

impl Drop for LightSamplers {
    fn drop(&mut self) {
        self.0.iter().for_each(|(_, shared)| shared.is_stopped.store(true, Relaxed));
        sys::move_threads_here(LIGHT_THREAD_NAME);
        self.0.iter().for_each(|(thread, _)| thread.unpark());
    }
}
