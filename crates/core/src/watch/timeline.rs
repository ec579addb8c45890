//! The conditions over time, in constant memory.

use super::tally::Sums;

/// When there are this many points, neighbours are merged.
const MOST_POINTS: usize = 512;
/// The system counts time in steps of 10 ms, so a shorter point would show mostly those.
const FIRST_INTERVAL: f64 = 0.25;

#[derive(Clone, Copy)]
pub(super) struct Point {
    /// From the start of the run.
    pub end_seconds: f64,
    pub sums: Sums,
}

pub(super) struct Timeline {
    pub points: Vec<Point>,
    interval: f64,
}

impl Timeline {
    pub(super) fn new() -> Self {
        Self { points: Vec::with_capacity(MOST_POINTS), interval: FIRST_INTERVAL }
    }

    pub(super) fn is_due(&self, seconds: f64) -> bool {
        seconds - self.points.last().map_or(0.0, |point| point.end_seconds) >= self.interval
    }

    pub(super) fn push(&mut self, point: Point) {
        self.points.push(point);
        if self.points.len() == MOST_POINTS {
            let merged =
                |[first, second]: &[Point; 2]| Point { sums: Sums::total(&[first.sums, second.sums]), ..*second };
            self.points = self.points.as_chunks().0.iter().map(merged).collect();
            self.interval *= 2.0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_fits_and_no_point_is_dropped() {
        let (mut timeline, mut pushed) = (Timeline::new(), 0.0);
        for end_seconds in (1..=864_000).map(|tenths| f64::from(tenths) / 10.0) {
            if timeline.is_due(end_seconds) {
                let mut sums = Sums::default();
                sums.wanted = 1.0;
                timeline.push(Point { end_seconds, sums });
                pushed += 1.0;
            }
        }
        assert!((MOST_POINTS / 2..MOST_POINTS).contains(&timeline.points.len()));
        assert_eq!(timeline.points.iter().map(|point| point.sums.wanted).sum::<f64>(), pushed);
    }
}
