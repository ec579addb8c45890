//! Converts the benchmark kernels' times into reference MHz. It does no I/O, and allocates only in `new`.

use super::KERNEL_COUNT;
use crate::engine::distribution::Distribution;
use crate::stats;

/// The geometric mean of the cycles that the kernels take on the reference: a Skylake server thread whose sibling is
/// busy. `docs/work.md` says where it comes from. It is the unit, and never changes within a `WORK_VERSION`.
const REFERENCE_CYCLES: f64 = 61_000.0;
/// A slice this many times longer than the median was interrupted. A busy SMT sibling slows all, so it still counts.
const HELD_UP: f64 = 1.3;
const WINDOW_ROUNDS: std::ops::RangeInclusive<usize> = 8..=512;
const WINDOWS_TO_TRUST: u32 = 4;

pub(crate) struct Tally {
    counter_hz: f64,
    /// For each kernel, its ticks in this window.
    window: [Vec<f64>; KERNEL_COUNT],
    sum: f64,
    windows: u32,
    /// Each window's work divided by the multiply rate, which is proportional to work per cycle.
    against_clock: Distribution,
}

fn undisturbed_mean(ticks: &mut [f64]) -> Option<f64> {
    let usual = stats::quantile(ticks, 0.5)?;
    stats::mean(ticks.iter().copied().filter(|ticks| (usual / HELD_UP..=usual * HELD_UP).contains(ticks)))
        .filter(|mean| *mean > 0.0)
}

impl Tally {
    pub(crate) fn new(counter_hz: f64) -> Self {
        let window = std::array::from_fn(|_| Vec::with_capacity(*WINDOW_ROUNDS.end()));
        Self { counter_hz, window, sum: 0.0, windows: 0, against_clock: Distribution::of_cycles() }
    }

    pub(crate) fn push(&mut self, round: [i64; KERNEL_COUNT]) {
        if self.window[0].len() < *WINDOW_ROUNDS.end() {
            self.window.iter_mut().zip(round).for_each(|(all, ticks)| all.push(ticks as f64));
        }
    }

    /// Ends the window and returns its work, unless it has too few rounds. `multiplies` is the latest multiply rate.
    pub(crate) fn close_window(&mut self, multiplies: Option<f64>) -> Option<f64> {
        if self.window[0].len() < *WINDOW_ROUNDS.start() {
            return None;
        }
        let log_sum: Option<f64> = self.window.iter_mut().map(|ticks| undisturbed_mean(ticks).map(f64::ln)).sum();
        self.window.iter_mut().for_each(Vec::clear);
        let seconds = (log_sum? / KERNEL_COUNT as f64).exp() / self.counter_hz;
        let work = REFERENCE_CYCLES / seconds / 1e6;
        self.sum += work;
        self.windows += 1;
        if let Some(rate) = multiplies {
            self.against_clock.record(work / rate);
        }
        Some(work)
    }

    /// Discards the work measured so far as warm-up.
    pub(crate) fn restart(&mut self) {
        (self.sum, self.windows) = (0.0, 0);
    }

    /// The mean work over all windows, in reference MHz; `None` if there are too few.
    pub(crate) fn work(&self) -> Option<f64> {
        (self.windows >= WINDOWS_TO_TRUST).then(|| self.sum / f64::from(self.windows))
    }

    /// The range of work per cycle from the 5th to the 95th percentile, as a share of the median.
    pub(crate) fn spread(&self) -> Option<f64> {
        let at = |quantile| self.against_clock.quantile(quantile);
        Some((at(0.95)? - at(0.05)?) / at(0.5)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The work of 20 windows on a 1 GHz counter, relative to a core on which every kernel takes 20 µs.
    fn relative(slowed: impl Fn(usize, usize, usize) -> i64) -> (f64, f64) {
        let mut tally = Tally::new(1e9);
        for window in 0..20 {
            (0..100).for_each(|round| tally.push(std::array::from_fn(|kernel| 20_000 + slowed(window, round, kernel))));
            tally.close_window(Some(1000.0));
        }
        let rounded = |value: f64| (value * 100.0).round() / 100.0;
        (rounded(tally.work().unwrap() / (REFERENCE_CYCLES / 20.0)), rounded(tally.spread().unwrap()))
    }

    #[test]
    fn lost_time_does_not_lower_the_figure_and_a_sibling_does() {
        assert_eq!(relative(|_, round, _| if round % 3 == 0 { 3_000_000 } else { 0 }), (1.0, 0.0));
        assert_eq!(relative(|_, _, _| 20_000), (0.5, 0.0));
        assert_eq!(relative(|window, _, _| if window < 5 { 20_000 } else { 0 }), (0.88, 0.5));
    }

    #[test]
    fn every_kernel_weighs_the_same() {
        for slow in 0..KERNEL_COUNT {
            assert_eq!(relative(|_, _, kernel| if kernel == slow { 31 * 20_000 } else { 0 }).0, 0.5);
        }
    }

    #[test]
    fn too_little_is_no_figure() {
        let mut tally = Tally::new(1e9);
        (0..100).for_each(|_| tally.push([20_000; _]));
        assert!(tally.close_window(None).is_some() && tally.work().is_none());
    }
}
