//! Turns timed slices into a clock. It reads nothing but its arguments, and allocates only when made.

mod late_rise;
mod latency;
mod level;
mod limits;
mod means;
#[cfg(test)]
mod tests;

use std::time::Duration;

use late_rise::LateRise;
use latency::Latency;
pub(super) use latency::{KnownCycles, Ratios};
use level::Level;
use limits::*;
use means::{Means, Rates, RunningMean};

use super::counter::Counter;
use super::distribution::Distribution;
use super::shares::Interrupts;
use super::timeline::Timeline;
use super::warmup::Warmup;
use super::{Aim, Doubt};
use crate::measurement::UNSTEADY_SPREAD;
use crate::stats;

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

/// What one sample shows. Rates are in millions of multiplies a second.
struct SampleRates {
    first: f64,
    second: f64,
    /// Of both multiply slices together.
    rate: f64,
    /// The multiply's time in cycles, going by the adds.
    ratio: f64,
    /// How far apart two undisturbed slices may be, and whether these two are within that.
    agreement: f64,
    agree: bool,
}

/// Counts since the clock last rose.
#[derive(Default)]
struct Warm {
    samples: f64,
    /// Those of which both multiply slices were near the clock's level.
    near: f64,
    /// Those whose slices agreed, and of them those that also agreed with the last such one.
    agreed: f64,
    repeated: f64,
}

pub(super) struct Estimator {
    counter: Counter,
    now: Duration,
    samples: u64,
    faulty: u64,
    level: Level,
    warm: Warm,
    /// Millions of multiplies a second, in agreeing samples since the clock last rose.
    pub rates: Distribution,
    ratios: Ratios,
    /// The multiply's latency in cycles, as of the last window.
    latency: Option<f64>,
    /// The part of their speed that the adds lost, going by that latency.
    add_loss: RunningMean,
    /// The rates of this window's agreeing samples.
    window: Vec<f64>,
    /// The time for each instruction, in all of this window's slices that were not held up.
    window_time: RunningMean,
    window_began: Duration,
    means: Means,
    late_rise: LateRise,
    peak_rate: f64,
    /// The mean as of the last window in which it moved, and the number of windows since.
    anchor: f64,
    steady_windows: u32,
    pub warmup: Warmup,
    pub timeline: Timeline,
    pub interrupts: Interrupts,
}

impl Estimator {
    pub(super) fn new(counter: Counter, known: KnownCycles) -> Self {
        Self {
            counter,
            now: Duration::ZERO,
            samples: 0,
            faulty: 0,
            level: Level::default(),
            warm: Warm::default(),
            rates: Distribution::of_rates(),
            ratios: Ratios::new(known),
            latency: None,
            add_loss: RunningMean::default(),
            window: Vec::with_capacity(*WINDOW_SIZES.end()),
            window_time: RunningMean::default(),
            window_began: Duration::ZERO,
            means: Means::new(),
            late_rise: LateRise::default(),
            peak_rate: 0.0,
            anchor: 0.0,
            steady_windows: 0,
            warmup: Warmup::new(),
            timeline: Timeline::new(),
            interrupts: Interrupts::default(),
        }
    }

    /// Millions of instructions a second; `None` if the counter did not advance.
    fn rate(&self, slice: Slice) -> Option<f64> {
        let ticks = slice.ticks as f64 - self.counter.read_cost as f64;
        (ticks > 0.0).then(|| f64::from(slice.instructions) * self.counter.hz / ticks / 1e6)
    }

    /// Millions of multiplies a second, just now.
    pub(super) fn level(&self) -> Option<f64> {
        self.level.rate()
    }

    /// The clock just now, in MHz.
    pub(super) fn latest_clock(&self) -> Option<f64> {
        Some(self.level()? * self.latency?)
    }

    /// `None` if the counter did not advance in one of the sample's slices.
    fn rates_of(&self, sample: Sample) -> Option<SampleRates> {
        let first = self.rate(sample.multiply[0])?;
        let second = self.rate(sample.multiply[1])?;
        let add = self.rate(sample.add)?;
        let rate = 2.0 / (first.recip() + second.recip());
        let agreement = AGREEMENT.max(1.01 * self.counter.step as f64 / sample.multiply[0].ticks as f64);
        let ratio = add * f64::from(self.ratios.known.add) / rate;
        Some(SampleRates { first, second, rate, ratio, agreement, agree: (first / second - 1.0).abs() <= agreement })
    }

    /// Takes a sample from the thread's own turn. It counts only for the latency, since one busy CPU has another clock.
    pub(super) fn push_alone(&mut self, sample: Sample) {
        if let Some(rates) = self.rates_of(sample).filter(|rates| rates.agree) {
            self.ratios.record_alone(rates.ratio);
        }
    }

    /// Tells whether the sample ended a window, which is when the estimate changes.
    pub(super) fn push(&mut self, sample: Sample) -> bool {
        self.now = sample.at;
        self.samples += 1;
        self.warm.samples += 1.0;
        let Some(SampleRates { first, second, rate, ratio, agreement, agree }) = self.rates_of(sample) else {
            self.faulty += 1;
            return false;
        };
        let before = self.level.rate();
        let has_agreed = agree && self.level.follow(rate);

        for rate in [first, second] {
            self.note_slice(sample.multiply[0].instructions, rate);
        }
        if self.level.admits(first) && self.level.admits(second) {
            self.warm.near += 1.0;
            let loss = self.latency.map(|latency| 1.0 - ratio / latency).filter(|loss| loss.abs() <= MOST_ADD_LOSS);
            if let Some(loss) = loss {
                self.add_loss.add(if loss.abs() > HARMLESS_ADD_LOSS { loss } else { 0.0 });
            }
        }
        if !has_agreed {
            return false;
        }
        self.warm.agreed += 1.0;
        self.warm.repeated += f64::from(before.is_some_and(|before| (rate / before - 1.0).abs() <= agreement));
        self.rates.record(rate);
        self.ratios.record(ratio);
        self.warmup.note_slice(sample.at, rate);
        self.window.push(rate);
        let is_due =
            sample.at.saturating_sub(self.window_began) >= WINDOW && self.window.len() >= *WINDOW_SIZES.start();
        let is_over = is_due || self.window.len() == *WINDOW_SIZES.end();
        if is_over {
            self.close_window();
        }
        is_over
    }

    /// A multiply slice near the clock's level counts for the clock. What a slower one lost is time that was taken away.
    fn note_slice(&mut self, instructions: u32, rate: f64) {
        let Some(level) = self.level.rate() else { return };
        let seconds_at = |rate: f64| f64::from(instructions) / rate / 1e6;
        if self.level.admits(rate) {
            self.window_time.add(rate.recip());
            self.interrupts.note(seconds_at(rate), 0.0);
        } else {
            self.interrupts.note(seconds_at(level), seconds_at(rate) - seconds_at(level));
        }
    }

    /// The clock over a few samples, in MHz, with no regard to warm-up.
    pub(super) fn instant(&self) -> Result<f64, Doubt> {
        if self.faulty > 0 {
            return Err(Doubt::FaultyCounter);
        }
        if self.is_counter_coarse() {
            return Err(Doubt::CoarseCounter);
        }
        if self.rates.len() < SAMPLES_FOR_AN_INSTANT || self.warm.near < self.warm.samples / 2.0 {
            return Err(Doubt::Disturbed);
        }
        let latency = self.ratios.latency().filter(|latency| latency.is_even).ok_or(Doubt::UnevenRatio)?;
        Ok(self.window_rates().ok_or(Doubt::Disturbed)?.all * latency.whole)
    }

    fn window_rates(&self) -> Option<Rates> {
        let agreed = stats::mean(self.window.iter().copied())?;
        Some(Rates { all: self.window_time.get().map_or(agreed, f64::recip), agreed })
    }

    fn close_window(&mut self) {
        let Some(window) = self.window_rates() else { return };
        self.means.note(window, self.warmup.is_settled());
        if self.warmup.is_settled() {
            self.late_rise.note(self.now, window, self.warmup.level(), self.rates.len());
        }
        let began = self.window_began.max(self.now.saturating_sub(LONGEST_WINDOW_SHOWN));
        self.timeline.record_over(began, self.now, self.without_sibling(window));
        self.peak_rate = self.peak_rate.max(window.agreed);
        if self.warmup.note_window(self.now, window.agreed) && !self.warmup.has_wandered() {
            // The window that rose is kept, so that a run which ends here still has a spread.
            self.rates.clear();
            self.window.iter().for_each(|rate| self.rates.record(*rate));
            self.warm = Warm::default();
        }
        self.latency = self.ratios.latency().map(|latency| latency.whole);
        self.window.clear();
        self.window_time = RunningMean::default();
        self.window_began = self.now;

        let mean = self.means.from(self.warmup.floor()).unwrap_or(window).agreed;
        if (mean / self.anchor - 1.0).abs() <= CONVERGED {
            self.steady_windows += 1;
        } else {
            (self.anchor, self.steady_windows) = (mean, 0);
        }
    }

    /// What the adds lost to a sibling thread. The clock slows both chains alike, so it has no part in this.
    fn add_loss(&self) -> f64 {
        self.add_loss.get().unwrap_or(0.0).max(0.0)
    }

    /// The rate of all slices, plus the part of their loss that the adds show to be a sibling thread's.
    fn without_sibling(&self, rates: Rates) -> f64 {
        (rates.all * (1.0 + SIBLINGS_SHARE * self.add_loss())).min(rates.agreed.max(rates.all))
    }

    /// Whether the clock floats, and the thread has had the CPU too briefly to know its mean.
    fn has_seen_too_little(&self) -> bool {
        let seconds_timed = self.samples as f64 * 3.0 * self.counter.slice_ticks() / self.counter.hz;
        self.warmup.has_wandered() && seconds_timed < LEAST_TIMED.as_secs_f64() && self.now < PATIENCE_WHEN_BUSY
    }

    /// Whether more slices would change nothing.
    pub(super) fn has_converged(&self, aim: Aim) -> bool {
        let widest = if aim == Aim::Clock && self.now < PATIENCE_WHEN_WIDE { WIDE_SPREAD } else { UNSTEADY_SPREAD };
        self.warmup.is_settled()
            && self.rates.len() >= SAMPLES_TO_CONVERGE
            && (self.steady_windows >= STEADY_WINDOWS || self.now >= PATIENCE)
            && !(aim == Aim::Clock && self.has_seen_too_little())
            && self.estimate().is_some_and(|found| found.spread <= widest)
            && self.doubts().next().is_none()
    }

    /// `None` if no sample was undisturbed.
    pub(super) fn estimate(&self) -> Option<Estimate> {
        let Latency { measured: ratio, whole: latency, .. } = self.ratios.latency()?;
        let rise = self.late_rise.lasting(self.now);
        let rates = match rise {
            Some(rise) => rise.rates()?,
            None => self.means.from(self.warmup.floor()).or_else(|| self.window_rates())?,
        };
        // The samples before a rise are the lowest ones.
        let left_out = rise.map_or(0.0, |rise| rise.earlier_samples as f64 / self.rates.len() as f64);
        let quantile = |part: f64| self.rates.quantile(left_out + part * (1.0 - left_out));
        let sustained = self.without_sibling(rates) * latency;
        let spread = (quantile(0.95)? - quantile(0.05)?) * latency / sustained;
        Some(Estimate { ratio, latency, sustained, peak: sustained.max(self.peak_rate * latency), spread })
    }

    fn is_counter_coarse(&self) -> bool {
        self.counter.step as f64 > COARSEST_STEP * self.counter.slice_ticks()
    }

    fn is_disturbed(&self) -> bool {
        let Warm { samples, near, agreed, repeated } = self.warm;
        let is_by_chance = agreed < 0.5 * samples && repeated < 0.5 * agreed && self.add_loss() > BUSY_SIBLING;
        samples >= SAMPLES_TO_TRUST as f64 && (agreed < 0.02 * samples || near < 0.1 * samples || is_by_chance)
    }

    /// In the order of `Doubt`.
    pub(super) fn doubts(&self) -> impl Iterator<Item = Doubt> + use<> {
        let is_disturbed = self.is_disturbed();
        let has_few = self.rates.len() < SAMPLES_TO_TRUST;
        let is_rising = !self.warmup.is_quiet(self.now);
        let is_too_short = has_few || (is_rising && self.now < YOUNG);
        let all = [
            (Doubt::FaultyCounter, self.faulty as f64 > (MAX_FAULTY_SHARE * self.samples as f64).max(1.0)),
            (Doubt::CoarseCounter, self.is_counter_coarse()),
            (Doubt::TooShort, is_too_short && !is_disturbed),
            (Doubt::Disturbed, is_disturbed),
            (Doubt::UnevenRatio, !has_few && self.ratios.latency().is_some_and(|latency| !latency.is_even)),
            (Doubt::StillRising, is_rising && !is_too_short),
        ];
        all.into_iter().filter_map(|(doubt, holds)| holds.then_some(doubt))
    }
}
