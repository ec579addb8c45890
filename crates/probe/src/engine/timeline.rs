//! The mean of one value in each interval of a run.

use std::ops::AddAssign;
use std::time::Duration;

use crate::intervals::Intervals;

const FIRST_WIDTH: Duration = Duration::from_millis(20);

/// A mean over time, as sums.
#[derive(Clone, Copy, Default)]
struct Mean {
    value_seconds: f64,
    seconds: f64,
}

impl AddAssign for Mean {
    fn add_assign(&mut self, other: Self) {
        self.value_seconds += other.value_seconds;
        self.seconds += other.seconds;
    }
}

pub(super) struct Timeline(Intervals<Mean>);

impl Timeline {
    pub(super) fn new() -> Self {
        Self(Intervals::new(FIRST_WIDTH))
    }

    /// Records a value that held from `from` to `to`, which may cover many intervals.
    pub(super) fn record_over(&mut self, from: Duration, to: Duration, value: f64) {
        let last = self.0.index_of(to);
        let width = self.0.width();
        for index in self.0.index_of(from)..=last {
            let start = width * u32::try_from(index).unwrap_or(u32::MAX);
            let seconds = to.min(start + width).saturating_sub(from.max(start)).as_secs_f64();
            self.0.add(start, Mean { value_seconds: value * seconds, seconds });
        }
    }

    /// The interval width, and the mean of each interval up to `end`. The same `end` always gives the same intervals.
    pub(super) fn until(&mut self, end: Duration) -> (Duration, Vec<Option<f64>>) {
        let last = self.0.index_of(end);
        let means =
            self.0.sums()[..=last].iter().map(|mean| (mean.seconds > 0.0).then(|| mean.value_seconds / mean.seconds));
        (self.0.width(), means.collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::intervals::MOST_INTERVALS;

    #[test]
    fn hours_fit_in_the_same_space_and_keep_their_shape() {
        let mut timeline = Timeline::new();
        for second in 0..36_000 {
            let from = Duration::from_secs(second);
            timeline.record_over(from, from + Duration::from_millis(1), if second < 18_000 { 3000.0 } else { 2000.0 });
        }
        let (width, means) = timeline.until(Duration::from_secs(35_999));
        let means: Vec<_> = means.iter().map(|mean| mean.map(crate::units::tidy)).collect();
        assert!((MOST_INTERVALS / 2..=MOST_INTERVALS).contains(&means.len()));
        let fell = means.iter().position(|mean| *mean != Some(3000.0)).unwrap();
        assert_eq!(fell as u128, 18_000_000 / width.as_millis());
        assert_eq!(means.last(), Some(&Some(2000.0)));
    }
}
