//! A time series in constant memory: when the intervals run out, adjacent pairs are merged.

use std::time::Duration;

const INTERVALS: usize = 512;
const FIRST_WIDTH: Duration = Duration::from_millis(20);

pub(super) struct Timeline {
    width: Duration,
    /// The weighted sum of each interval's values, and their weight.
    intervals: Vec<(f64, f64)>,
}

impl Timeline {
    pub(super) fn new() -> Self {
        Self { width: FIRST_WIDTH, intervals: vec![(0.0, 0.0); INTERVALS] }
    }

    fn index_of(&mut self, at: Duration) -> usize {
        loop {
            match usize::try_from(at.as_nanos() / self.width.as_nanos()) {
                Ok(index) if index < INTERVALS => return index,
                _ => self.widen(),
            }
        }
    }

    fn widen(&mut self) {
        for index in 0..INTERVALS / 2 {
            let (a, b) = (self.intervals[2 * index], self.intervals[2 * index + 1]);
            self.intervals[index] = (a.0 + b.0, a.1 + b.1);
        }
        self.intervals[INTERVALS / 2..].fill((0.0, 0.0));
        self.width *= 2;
    }

    /// Records a value that held from `from` to `to`, which may cover many intervals.
    pub(super) fn record_over(&mut self, from: Duration, to: Duration, value: f64) {
        let last = self.index_of(to);
        for index in self.index_of(from)..=last {
            let start = self.width.mul_f64(index as f64);
            let weight = to.min(start + self.width).saturating_sub(from.max(start)).as_secs_f64();
            self.intervals[index].0 += value * weight;
            self.intervals[index].1 += weight;
        }
    }

    /// The interval width, and the mean of each interval up to `end`. The same `end` always gives the same intervals.
    pub(super) fn until(&mut self, end: Duration) -> (Duration, Vec<Option<f64>>) {
        let last = self.index_of(end);
        let means = self.intervals[..=last].iter().map(|&(sum, count)| (count > 0.0).then(|| sum / count));
        (self.width, means.collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hours_fit_in_the_same_space_and_keep_their_shape() {
        let mut timeline = Timeline::new();
        for second in 0..36_000 {
            let from = Duration::from_secs(second);
            timeline.record_over(from, from + Duration::from_millis(1), if second < 18_000 { 3000.0 } else { 2000.0 });
        }
        let (width, means) = timeline.until(Duration::from_secs(35_999));
        let means: Vec<_> = means.iter().map(|mean| mean.map(crate::units::tidy)).collect();
        assert!((INTERVALS / 2..=INTERVALS).contains(&means.len()));
        let fell = means.iter().position(|mean| *mean != Some(3000.0)).unwrap();
        assert_eq!(fell as u128, 18_000_000 / width.as_millis());
        assert_eq!(means.last(), Some(&Some(2000.0)));
    }
}
