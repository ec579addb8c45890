//! Turns timed slices into a clock. It reads nothing but its arguments, and allocates only when made.

#[cfg(test)]
mod tests;

use std::time::Duration;

use super::Doubt;
use super::counter::Counter;
use super::distribution::Distribution;
use super::timeline::Timeline;
use super::warmup::Warmup;
use crate::model::stats;

/// A disturbance has a random length, so two multiply slices that agree this well had none.
const AGREEMENT: f64 = 0.0025;
/// One step of the counter may be at most this part of a slice.
const COARSEST_STEP: f64 = 0.003;
const MAX_FAULTY_SHARE: f64 = 0.01;

const WINDOW: Duration = Duration::from_millis(10);
const WINDOW_SIZES: std::ops::RangeInclusive<usize> = 5..=512;

const SAMPLES_TO_TRUST: u64 = 40;
const SAMPLES_TO_CONVERGE: u64 = 150;
/// The median must move less than this over `STEADY_WINDOWS` windows, unless it has had `PATIENCE` to do so.
const CONVERGED: f64 = 0.002;
const STEADY_WINDOWS: u32 = 3;
const PATIENCE: Duration = Duration::from_millis(330);
/// A clock that jumps between levels, as when a neighbour runs vector code in bursts, is watched for longer.
const WIDE_SPREAD: f64 = 0.06;
const PATIENCE_WHEN_WIDE: Duration = Duration::from_millis(1500);

/// Noise only ever slows the add chain, so a high quantile of the ratio is the undisturbed one.
const RATIO_QUANTILE: f64 = 0.9;
/// How far the ratio may be from its whole number. A busy SMT sibling slows adds by a few percent.
const RATIO_ERRORS: std::ops::RangeInclusive<f64> = -0.045..=0.007;
/// Among mostly disturbed samples some agree by chance. True ones stand on a ceiling no higher above their median than this.
const CEILING: f64 = 0.0035;

/// One timed run of a chain.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slice {
    pub instructions: u32,
    pub ticks: i64,
}

/// An add slice between two multiply slices, timed back to back.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sample {
    /// When it ended, by the monotonic clock, from the start of the run.
    pub at: Duration,
    pub multiply: [Slice; 2],
    pub add: Slice,
}

#[derive(Debug)]
pub(super) struct Estimate {
    /// The multiply's time in cycles as measured, and as a whole number.
    pub ratio: f64,
    pub latency: f64,
    /// In MHz.
    pub sustained: f64,
    pub peak: f64,
    pub spread: f64,
}

pub(super) struct Estimator {
    counter: Counter,
    add_cycles: f64,
    now: Duration,
    samples: u64,
    faulty: u64,
    coarse: u64,
    /// Samples since the clock last rose, disturbed or not.
    warm_samples: u64,
    /// Millions of multiplies a second, in undisturbed samples since the clock last rose.
    pub rates: Distribution,
    ratios: Distribution,
    window: Vec<f64>,
    window_began: Duration,
    peak_rate: f64,
    anchor: f64,
    steady_windows: u32,
    pub warmup: Warmup,
    pub timeline: Timeline,
}

impl Estimator {
    pub(super) fn new(counter: Counter, add_cycles: u32) -> Self {
        Self {
            counter,
            add_cycles: add_cycles.into(),
            now: Duration::ZERO,
            samples: 0,
            faulty: 0,
            coarse: 0,
            warm_samples: 0,
            rates: Distribution::of_rates(),
            ratios: Distribution::of_cycles(),
            window: Vec::with_capacity(*WINDOW_SIZES.end()),
            window_began: Duration::ZERO,
            peak_rate: 0.0,
            anchor: 0.0,
            steady_windows: 0,
            warmup: Warmup::new(),
            timeline: Timeline::new(),
        }
    }

    /// Millions of instructions a second; `None` if the counter did not advance.
    fn rate(&self, slice: Slice) -> Option<f64> {
        let ticks = slice.ticks as f64 - self.counter.read_cost as f64;
        (ticks > 0.0).then(|| f64::from(slice.instructions) * self.counter.hz / ticks / 1e6)
    }

    pub(super) fn push(&mut self, sample: Sample) {
        self.now = sample.at;
        self.samples += 1;
        self.warm_samples += 1;
        let [first, second] = sample.multiply.map(|slice| self.rate(slice));
        let (Some(first), Some(second), Some(add)) = (first, second, self.rate(sample.add)) else {
            self.faulty += 1;
            return;
        };
        let step = self.counter.step as f64 / sample.multiply[0].ticks as f64;
        self.coarse += u64::from(step > COARSEST_STEP);
        if (first / second - 1.0).abs() > AGREEMENT.max(step * 1.01) {
            return;
        }

        let rate = 2.0 / (first.recip() + second.recip());
        self.rates.record(rate);
        self.ratios.record(add * self.add_cycles / rate);
        self.warmup.note_slice(sample.at, rate);
        self.window.push(rate);
        let is_due =
            sample.at.saturating_sub(self.window_began) >= WINDOW && self.window.len() >= *WINDOW_SIZES.start();
        if is_due || self.window.len() == *WINDOW_SIZES.end() {
            self.close_window();
        }
    }

    fn close_window(&mut self) {
        let Some(rate) = stats::quantile(&mut self.window, 0.5) else { return };
        self.timeline.record(self.now, rate);
        self.peak_rate = self.peak_rate.max(rate);
        if self.warmup.note_window(self.now, rate) {
            // The window that rose is kept, so that a run which ends here still has a reading.
            self.rates.clear();
            self.window.iter().for_each(|rate| self.rates.record(*rate));
            self.warm_samples = self.rates.len();
        }
        self.window.clear();
        self.window_began = self.now;

        let median = self.rates.quantile(0.5).unwrap_or(rate);
        if (median / self.anchor - 1.0).abs() <= CONVERGED {
            self.steady_windows += 1;
        } else {
            (self.anchor, self.steady_windows) = (median, 0);
        }
    }

    /// Whether more slices would change nothing. Cheap, except just after a window has closed.
    pub(super) fn has_converged(&self) -> bool {
        self.window.is_empty()
            && self.warmup.is_settled()
            && self.rates.len() >= SAMPLES_TO_CONVERGE
            && (self.steady_windows >= STEADY_WINDOWS || self.now >= PATIENCE)
            && (self.now >= PATIENCE_WHEN_WIDE || self.estimate().is_some_and(|found| found.spread <= WIDE_SPREAD))
            && self.doubts().next().is_none()
    }

    /// `None` if no sample was undisturbed.
    pub(super) fn estimate(&self) -> Option<Estimate> {
        let ratio = self.ratios.quantile(RATIO_QUANTILE)?;
        let latency = ratio.round().max(1.0);
        let clock = |quantile| self.rates.quantile(quantile).map(|rate| rate * latency);
        let sustained = clock(0.5)?;
        let spread = (clock(0.95)? - clock(0.05)?) / sustained;
        Some(Estimate { ratio, latency, sustained, peak: sustained.max(self.peak_rate * latency), spread })
    }

    pub(super) fn doubts(&self) -> impl Iterator<Item = Doubt> + use<> {
        let share_of = |part: u64, whole: u64| part as f64 / whole.max(1) as f64;
        let undisturbed = share_of(self.rates.len(), self.warm_samples);
        let has_ceiling = || {
            self.rates
                .quantile(0.9)
                .zip(self.rates.quantile(0.5))
                .is_some_and(|(top, middle)| top / middle - 1.0 <= CEILING)
        };
        let is_disturbed = undisturbed < 0.04 || (undisturbed < 0.5 && !has_ceiling());
        let is_quiet = self.warmup.is_quiet(self.now);
        let is_young = self.now < Duration::from_millis(100);
        // No processor multiplies as fast as it adds, but a translator may.
        let is_uneven = self.estimate().is_some_and(|found| {
            found.latency <= self.add_cycles || !RATIO_ERRORS.contains(&(found.ratio / found.latency - 1.0))
        });
        [
            (Doubt::FaultyCounter, share_of(self.faulty, self.samples) > MAX_FAULTY_SHARE),
            (Doubt::CoarseCounter, share_of(self.coarse, self.samples) > 0.25),
            (Doubt::TooShort, !is_disturbed && if is_quiet { self.rates.len() < SAMPLES_TO_TRUST } else { is_young }),
            (Doubt::Disturbed, is_disturbed),
            (Doubt::UnevenRatio, is_uneven),
            (Doubt::StillRising, !is_quiet && !is_young),
        ]
        .into_iter()
        .filter_map(|(doubt, holds)| holds.then_some(doubt))
    }
}
