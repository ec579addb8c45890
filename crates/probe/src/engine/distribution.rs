//! A histogram of fixed size over real values, so that recording never allocates.

use hdrhistogram::Histogram;

use super::Percentiles;
use crate::units::{nearest, tidy};

#[derive(Clone)]
pub(super) struct Distribution {
    histogram: Histogram<u32>,
    unit: f64,
}

impl Distribution {
    /// Values are kept to `digits` significant digits, or to `unit` where that is coarser.
    fn new(unit: f64, highest: f64, digits: u8) -> Self {
        let histogram =
            Histogram::new_with_bounds(1, nearest(highest / unit), digits).expect("the bounds are constants");
        Self { histogram, unit }
    }

    /// A histogram for rates, in millions of instructions or cycles per second.
    pub(super) fn of_rates() -> Self {
        Self::new(0.02, 10_000.0, 3)
    }

    pub(super) fn of_cycles() -> Self {
        Self::new(0.002, 32.0, 3)
    }

    pub(super) fn of_instructions() -> Self {
        Self::new(0.01, 128.0, 3)
    }

    pub(super) fn of_microseconds() -> Self {
        Self::new(1.0, 60e6, 2)
    }

    pub(super) fn record(&mut self, value: f64) {
        self.histogram.saturating_record(nearest(value / self.unit));
    }

    /// Adds another histogram's values, each multiplied by `factor`, with their counts divided by `thinning`.
    pub(super) fn absorb(&mut self, other: &Self, factor: f64, thinning: u32) {
        for bucket in other.histogram.iter_recorded() {
            let value = other.histogram.median_equivalent(bucket.value_iterated_to()) as f64 * other.unit * factor;
            self.histogram.saturating_record_n(nearest(value / self.unit), bucket.count_at_value().div_ceil(thinning));
        }
    }

    pub(super) fn clear(&mut self) {
        self.histogram.reset();
    }

    pub(super) fn len(&self) -> u64 {
        self.histogram.len()
    }

    /// The middle of the quantile's bucket: its top would be biased upwards.
    pub(super) fn quantile(&self, quantile: f64) -> Option<f64> {
        let value = self.histogram.median_equivalent(self.histogram.value_at_quantile(quantile));
        (self.len() > 0).then_some(value as f64 * self.unit)
    }

    pub(super) fn percentiles(&self) -> Option<Percentiles> {
        let at = |quantile| self.quantile(quantile).map(tidy);
        Some(Percentiles { p1: at(0.01)?, p5: at(0.05)?, p50: at(0.5)?, p95: at(0.95)?, p99: at(0.99)?, max: at(1.0)? })
    }
}
