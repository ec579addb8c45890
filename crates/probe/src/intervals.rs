//! Sums over time, in constant memory.

use std::ops::AddAssign;
use std::time::Duration;

/// The most intervals that are kept.
pub const MOST_INTERVALS: usize = 512;

/// One sum for each interval of time. When the intervals run out, neighbours are merged, and the width doubles.
pub struct Intervals<T> {
    width: Duration,
    sums: Vec<T>,
}

impl<T: Copy + Default + AddAssign> Intervals<T> {
    /// Empty intervals of this width, which must not be zero. Nothing is allocated after this.
    pub fn new(width: Duration) -> Self {
        Self { width, sums: vec![T::default(); MOST_INTERVALS] }
    }

    /// The width of each interval now.
    pub fn width(&self) -> Duration {
        self.width
    }

    /// The position of the interval that holds this time. It widens the intervals until there is one.
    pub fn index_of(&mut self, at: Duration) -> usize {
        loop {
            match usize::try_from(at.as_nanos() / self.width.as_nanos()) {
                Ok(index) if index < MOST_INTERVALS => return index,
                _ => self.widen(),
            }
        }
    }

    fn widen(&mut self) {
        for index in 0..MOST_INTERVALS / 2 {
            let mut merged = self.sums[2 * index];
            merged += self.sums[2 * index + 1];
            self.sums[index] = merged;
        }
        self.sums[MOST_INTERVALS / 2..].fill(T::default());
        self.width *= 2;
    }

    /// Adds to the interval that holds this time.
    pub fn add(&mut self, at: Duration, amount: T) {
        let index = self.index_of(at);
        self.sums[index] += amount;
    }

    /// Every interval's sum, in order of time.
    pub fn sums(&self) -> &[T] {
        &self.sums
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_fits_and_nothing_is_dropped() {
        let mut intervals = Intervals::new(Duration::from_millis(250));
        for tenths in 0..864_000 {
            intervals.add(Duration::from_millis(tenths * 100), 1u64);
        }
        let used = intervals.sums().iter().filter(|sum| **sum > 0).count();
        assert!((MOST_INTERVALS / 2..=MOST_INTERVALS).contains(&used));
        assert_eq!(intervals.sums().iter().sum::<u64>(), 864_000);
    }
}
