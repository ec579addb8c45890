//! A lasting fall of the CPU time that a machine gave.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use truehz_probe::units::{Mhz, Share};

use super::trend::Trend;
use crate::causes::{Cause, Limit};

/// The least fall that counts. Other processes come and go by less.
const LEAST_FALL: f64 = 0.2;

/// A lasting fall of the CPU time that the machine gave.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Collapse {
    pub began_seconds: f64,
    pub from_share: Share,
    pub to_share: Share,
}

impl Collapse {
    /// From the share of the CPU time that was received at each time.
    pub(crate) fn of(received: &[(f64, Option<f64>)]) -> Option<Self> {
        // A trend is made for clocks, so each share stands for that part of a clock of 1000 MHz.
        let clocks: Vec<Option<Mhz>> =
            received.iter().map(|(_, share)| Mhz::new(share.as_ref()?.max(0.001) * 1000.0)).collect();
        let trend = Trend::of(&clocks)?;
        if trend.droop.get() < LEAST_FALL {
            return None;
        }
        Some(Self {
            began_seconds: received[trend.droop_from?].0,
            from_share: (trend.peak.get() / 1000.0).into(),
            to_share: (trend.steady.get() / 1000.0).into(),
        })
    }

    /// Gives steal or a quota the time at which it began, if it is the only one of the two.
    pub(crate) fn date(&self, limits: &mut [Limit]) {
        let mut takers = limits.iter_mut().filter(|limit| matches!(limit.cause, Cause::Steal | Cause::CpuQuota));
        if let (Some(only), None) = (takers.next(), takers.next()) {
            only.began_seconds = Some(self.began_seconds);
        }
    }
}
