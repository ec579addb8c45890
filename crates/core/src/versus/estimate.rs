//! The ratio of two commands' times, its interval, and the verdict. Pure functions.

use statrs::distribution::{ContinuousCDF, StudentsT};
use truehz_probe::stats;

use super::Verdict;

/// A run stops when its interval is narrow, which favours rounds that agree by chance. So an interval that is to hold the
/// truth in 95% of runs is computed for 99%. The simulations in `tests.rs` count how often it does.
const QUANTILE: f64 = 0.995;
/// One in this many rounds is left out at each end, since a disturbed round can be far off.
const TRIMMED_ONE_IN: usize = 8;

/// The new command's time divided by the old one's.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub ratio: f64,
    pub low: f64,
    pub high: f64,
}

impl Verdict {
    pub(super) fn of_ratio(ratio: f64, margin: f64) -> Self {
        if ratio > 1.0 + margin {
            Self::Slower
        } else if ratio < 1.0 / (1.0 + margin) {
            Self::Faster
        } else {
            Self::Same
        }
    }
}

impl Estimate {
    /// The trimmed mean of the ratios' logarithms, with Tukey and McLaughlin's interval. `None` for fewer than two.
    pub(super) fn of(ratios: &[f64]) -> Option<Self> {
        let mut logs: Vec<f64> = ratios.iter().map(|ratio| ratio.ln()).collect();
        logs.sort_by(f64::total_cmp);
        let trimmed = logs.len() / TRIMMED_ONE_IN;
        let kept = &logs[trimmed..logs.len() - trimmed];
        let &[lowest, .., highest] = kept else { return None };
        let centre = stats::mean(kept.iter().copied())?;

        let winsorized = || logs.iter().map(|log| log.max(lowest).min(highest));
        let mean = stats::mean(winsorized())?;
        let squares: f64 = winsorized().map(|log| (log - mean).powi(2)).sum();
        let count = kept.len() as f64;
        let error = (squares / (count * (count - 1.0))).sqrt();
        let half_width = StudentsT::new(0.0, 1.0, count - 1.0).ok()?.inverse_cdf(QUANTILE) * error;
        Some(Self { ratio: centre.exp(), low: (centre - half_width).exp(), high: (centre + half_width).exp() })
    }

    /// As a fraction of the ratio.
    pub fn half_width(self) -> f64 {
        (self.high / self.low).sqrt() - 1.0
    }

    /// The verdict if the whole interval gives the same one.
    pub(super) fn certain_verdict(self, margin: f64) -> Option<Verdict> {
        Some(Verdict::of_ratio(self.low, margin)).filter(|low| *low == Verdict::of_ratio(self.high, margin))
    }

    /// An interval within half the margin of its estimate lets that decide, or a change of just the margin would never end.
    pub(super) fn verdict(self, margin: f64) -> Option<Verdict> {
        let is_narrow = self.half_width() <= margin / 2.0;
        self.certain_verdict(margin).or(is_narrow.then(|| Verdict::of_ratio(self.ratio, margin)))
    }
}
