//! Short readings on the calling thread, wherever it runs.

use std::sync::LazyLock;
use std::time::Duration;

use super::arch;
use super::counter::{ClockPair, Counter};
use super::estimator::{Estimator, KnownCycles};
use super::sampler::Chains;
use crate::measurement::Doubt;
use crate::units::Mhz;
use crate::{ProbeError, sys};

/// The first calibration only sizes the slices. The counter's rate comes from the whole reading.
const ROUGH_CALIBRATION: Duration = Duration::from_micros(50);
/// How far the two may differ. With readings good to 100 ns, the first is good to 0.4%.
const ROUGH_ERROR: f64 = 0.02;
/// The rate that the clock is worked out from must be known this well.
const RATE_ERROR: f64 = 0.002;
/// With slices of 10 to 20 µs, these take 0.7 to 1.4 ms. A reading usually needs a third of them.
const MOST_SAMPLES: usize = 24;

/// A VM traps the instructions that ask the processor, so they are run once.
static KNOWN_CYCLES: LazyLock<KnownCycles> = LazyLock::new(arch::known_cycles);

fn start() -> Result<(Counter, ClockPair, Chains), ProbeError> {
    let (counter, first) = Counter::calibrate_for(ROUGH_CALIBRATION)?;
    let mut chains = Chains::new(counter, counter.slice_ticks());
    chains.size();
    Ok((counter, first, chains))
}

pub fn clock() -> Result<Mhz, ProbeError> {
    let (counter, first, mut chains) = start()?;
    let mut estimator = Estimator::new(counter, *KNOWN_CYCLES);
    let mut reading = Err(Doubt::Disturbed);
    for _ in 0..MOST_SAMPLES {
        estimator.push(chains.sample(Duration::default));
        reading = estimator.instant();
        if reading.is_ok() {
            break;
        }
    }
    let last = ClockPair::take().ok_or(ProbeError::Counter)?;
    let correction = last.rate_since(first).ok_or(ProbeError::Counter)? / counter.hz;
    if last.uncertainty_since(first) > RATE_ERROR
        || (correction - 1.0).abs() > ROUGH_ERROR + last.uncertainty_since(first)
    {
        return Err(ProbeError::Unsure(Doubt::Disturbed));
    }
    let mhz = reading.map_err(ProbeError::Unsure)?;
    Mhz::new(mhz * correction).ok_or(ProbeError::Unsure(Doubt::Implausible))
}

/// The part of the calling thread's CPU time that interrupts take, from running for this long.
pub fn interrupt_share(duration: Duration) -> Result<f64, ProbeError> {
    let (counter, _, mut chains) = start()?;
    let mut estimator = Estimator::new(counter, *KNOWN_CYCLES);
    let began = sys::thread_time();
    while sys::thread_time().saturating_sub(began) < duration {
        (0..MOST_SAMPLES).for_each(|_| _ = estimator.push(chains.sample(Duration::default)));
    }
    Ok(estimator.interrupts.share())
}
