//! Tells the slices that show the clock from those that were held up.

/// An interrupt costs a slice more than this, and a clock that floats moves less from one slice to the next.
const BAND: f64 = 0.10;
/// A jump to another level is believed when two samples in a row are this near each other there.
const CONFIRMED: f64 = 0.03;

/// The rate of the latest sample whose two slices agreed.
#[derive(Default)]
pub(super) struct Level {
    rate: f64,
    candidate: f64,
}

impl Level {
    pub(super) fn admits(&self, rate: f64) -> bool {
        (rate / self.rate - 1.0).abs() <= BAND
    }

    /// Takes a sample whose slices agree, and tells whether it counts. Two that were held up alike may agree by chance.
    pub(super) fn follow(&mut self, rate: f64) -> bool {
        let counts = self.admits(rate) || (rate / self.candidate - 1.0).abs() <= CONFIRMED;
        (self.rate, self.candidate) = if counts { (rate, 0.0) } else { (self.rate, rate) };
        counts
    }

    pub(super) fn rate(&self) -> Option<f64> {
        (self.rate > 0.0).then_some(self.rate)
    }
}
