//! A clock that waits at a low level for seconds, and then rises for good. Some cloud Xeons hold their base for 1.6 s.

use std::time::Duration;

use super::limits::{LATE_RISE, LATE_RISE_LASTS};
use super::means::{MeanRates, Rates};

/// Follows the windows after the warm-up.
#[derive(Default)]
pub(super) struct LateRise {
    rise: Option<Rise>,
    /// A clock that has come down again floats, and is averaged as a whole.
    has_fallen: bool,
}

/// The windows since the clock rose.
pub(super) struct Rise {
    began: Duration,
    /// How many agreeing samples there were until then.
    pub earlier_samples: u64,
    mean: MeanRates,
}

impl Rise {
    pub(super) fn rates(&self) -> Option<Rates> {
        self.mean.get()
    }
}

impl LateRise {
    /// `warm_rate` is the level at which the warm-up ended, and `samples` counts the agreeing ones so far.
    pub(super) fn note(&mut self, at: Duration, window: Rates, warm_rate: f64, samples: u64) {
        let above = window.agreed / warm_rate - 1.0;
        match &mut self.rise {
            Some(_) if above < LATE_RISE / 2.0 => *self = Self { rise: None, has_fallen: true },
            Some(rise) => rise.mean.add(window),
            None if above > LATE_RISE && !self.has_fallen => {
                self.rise = Some(Rise { began: at, earlier_samples: samples, mean: MeanRates::default() });
            }
            None => {}
        }
    }

    /// The rise, once it has lasted longer than the time before it.
    pub(super) fn lasting(&self, now: Duration) -> Option<&Rise> {
        self.rise.as_ref().filter(|rise| now.saturating_sub(rise.began) >= rise.began.max(LATE_RISE_LASTS))
    }
}
