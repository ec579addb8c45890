//! Finds how many cycles a multiply takes, from the ratio of the add chain's rate to the multiply chain's.
//!
//! A busy SMT sibling slows the adds and hardly the multiplies, so it only ever lowers that ratio.

use super::limits::*;
use crate::engine::distribution::Distribution;
use crate::stats;

/// What is known of a processor's latencies before any is measured, in cycles.
#[derive(Clone, Copy, Debug)]
pub(in crate::engine) struct KnownCycles {
    pub add: u32,
    /// No core of this processor's family multiplies faster.
    pub least_multiply: Option<u32>,
}

/// The multiply's time in cycles.
#[derive(Clone, Copy, Debug)]
pub(in crate::engine) struct Latency {
    pub measured: f64,
    pub whole: f64,
    /// Whether the measured one is near enough to the whole one to be trusted.
    pub is_even: bool,
}

pub(in crate::engine) struct Ratios {
    pub known: KnownCycles,
    all: Distribution,
    /// Those from the thread's own turn, while the other threads slept.
    alone: Vec<f64>,
}

fn is_near(ratio: f64, whole: f64) -> bool {
    RATIO_ERRORS.contains(&(ratio / whole - 1.0)) && whole - ratio <= MOST_CYCLES_BELOW
}

impl Ratios {
    pub(in crate::engine) fn new(known: KnownCycles) -> Self {
        Self { known, all: Distribution::of_cycles(), alone: Vec::with_capacity(*SAMPLES_ALONE.end()) }
    }

    pub(in crate::engine) fn record(&mut self, ratio: f64) {
        self.all.record(ratio);
    }

    pub(super) fn record_alone(&mut self, ratio: f64) {
        if self.alone.len() < *SAMPLES_ALONE.end() {
            self.alone.push(ratio);
        }
    }

    /// The ratio in the least disturbed of the samples that were taken with all threads running.
    fn together(&self) -> Option<f64> {
        let middle = self.all.quantile(0.5)?;
        let high = self.all.quantile(RATIO_QUANTILE)?;
        let off = |ratio: f64| ratio / middle.round() - 1.0;
        let is_scattered =
            off(high) > *RATIO_ERRORS.end() && off(high) <= SCATTERED_HIGH && SCATTERED_MEDIAN.contains(&off(middle));
        Some(if is_scattered { middle.min(middle.round() * (1.0 + RATIO_ERRORS.end() / 2.0)) } else { high })
    }

    /// The ratio in the thread's own turn, if that gave enough samples and a whole number.
    fn alone(&self) -> Option<f64> {
        let has_enough = SAMPLES_ALONE.contains(&self.alone.len());
        stats::median(self.alone.iter().copied()).filter(|ratio| has_enough && is_near(*ratio, ratio.round()))
    }

    pub(in crate::engine) fn latency(&self) -> Option<Latency> {
        let together = self.together()?;
        let measured = self.alone().filter(|alone| *alone > together).unwrap_or(together);
        // Under half of the least latency, no sibling is the cause.
        let least = self.known.least_multiply.map(f64::from).filter(|least| (least / 2.0..*least).contains(&measured));
        let whole = least.unwrap_or(measured.round().max(1.0));
        let is_explained =
            is_near(measured, whole) || least.is_some_and(|least| measured >= least * (1.0 - STRANGERS_LOSS));
        // A multiply is as fast as an add only in an emulator.
        Some(Latency { measured, whole, is_even: is_explained && whole > f64::from(self.known.add) })
    }
}
