//! What a clock did over a long run, and whether two runs differ.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use truehz_probe::stats;
use truehz_probe::units::{Mhz, Share, nearest_index, tidy};

/// The final part of a run from which the steady clock is taken.
const STEADY_PART: f64 = 0.25;
/// The smallest drop from the peak that counts as a droop. An idle machine's clock can vary by less than this.
const LEAST_DROOP: f64 = 0.02;
/// The lower bound on a run's noise, which is the probe's own accuracy.
const LEAST_NOISE: f64 = 0.005;

/// The steady clock: the median over the last quarter of the intervals that have a reading.
pub fn steady(clocks: &[Option<Mhz>]) -> Option<Mhz> {
    let known: Vec<Mhz> = clocks.iter().flatten().copied().collect();
    let tail = nearest_index((known.len() as f64 * STEADY_PART).ceil());
    Mhz::median(known[known.len() - tail..].iter().copied())?.rounded_to(0.1)
}

#[derive(Debug, PartialEq)]
pub struct Trend {
    /// The highest level held for a few intervals together.
    pub peak: Mhz,
    pub steady: Mhz,
    /// How far the steady clock is below the peak.
    pub droop: Share,
    /// The interval in which the clock dropped from its peak and stayed down; `None` if it only fluctuated.
    pub droop_from: Option<usize>,
    /// Half the range from the 5th to the 95th percentile, as a share of the steady clock, after any droop.
    pub noise: Share,
}

impl Trend {
    pub fn of(clocks: &[Option<Mhz>]) -> Option<Self> {
        let steady = steady(clocks)?;
        let known: Vec<(usize, f64)> =
            clocks.iter().enumerate().filter_map(|(index, clock)| Some((index, (*clock)?.get()))).collect();
        // Smooth with a moving median, so that one outlier is neither a peak nor a droop.
        let around = |at: usize| {
            stats::median(known[at.saturating_sub(2)..known.len().min(at + 3)].iter().map(|(_, clock)| *clock))
        };
        let smooth: Vec<f64> = (0..known.len()).filter_map(around).collect();
        let peak = smooth.iter().copied().fold(steady.get(), f64::max);
        let depth = peak - steady.get();

        // A droop starts where the clock was last near its peak. If that is late in the run, there was no droop.
        let last_high = smooth.iter().rposition(|clock| *clock >= peak - depth / 4.0).unwrap_or(0);
        let early = stats::median(smooth[..=last_high].iter().copied())?;
        let has_drooped = (last_high as f64) < smooth.len() as f64 * (1.0 - STEADY_PART)
            && early >= steady.get() * (1.0 + LEAST_DROOP);
        let settled_from = if has_drooped { (last_high + 1 + known.len()) / 2 } else { 0 };
        let mut settled: Vec<f64> =
            known[settled_from.min(known.len() - 1)..].iter().map(|(_, clock)| *clock).collect();
        let range = stats::quantile(&mut settled, 0.95)? - stats::quantile(&mut settled, 0.05)?;
        Some(Self {
            peak: Mhz::new(peak)?.rounded_to(0.1)?,
            steady,
            droop: (depth / peak).into(),
            droop_from: if has_drooped { known.get(last_high + 1).map(|(index, _)| *index) } else { None },
            noise: (range / 2.0 / steady.get()).max(LEAST_NOISE).into(),
        })
    }
}

/// This run against an earlier one.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Difference {
    /// The earlier run's clock per CPU.
    pub steady_mhz: Mhz,
    /// This run's clock above (positive) or below it, as a fraction.
    pub difference: f64,
    /// Both runs' noise together.
    pub noise: Share,
    pub exceeds_noise: bool,
}

impl Difference {
    pub fn between((clock, noise): (Mhz, Share), (earlier, earlier_noise): (Mhz, Share)) -> Self {
        let difference = clock.distance_from(earlier);
        let noise = noise.get().max(LEAST_NOISE).hypot(earlier_noise.get().max(LEAST_NOISE));
        Self {
            steady_mhz: earlier,
            difference: tidy(difference),
            noise: noise.into(),
            exceeds_noise: difference.abs() > noise,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mhz(value: impl Into<f64>) -> truehz_probe::units::Mhz {
        truehz_probe::units::Mhz::new(value.into()).unwrap()
    }

    fn trend(clock: impl Fn(u32) -> f64) -> Trend {
        Trend::of(&(0..300).map(|index| Mhz::new(clock(index))).collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn a_power_limit_is_a_droop_with_a_start() {
        let found = trend(|index| if index < 100 { 3400.0 } else { 2380.0 });
        assert_eq!(
            found,
            Trend {
                peak: mhz(3400),
                steady: mhz(2380),
                droop: 0.3.into(),
                droop_from: Some(100),
                noise: LEAST_NOISE.into()
            }
        );
    }

    #[test]
    fn slow_heating_is_a_droop_too() {
        let found = trend(|index| (1500.0 - 3.0 * f64::from(index.saturating_sub(60))).max(1200.0));
        assert_eq!(found.steady, mhz(1200));
        assert!((60..90).contains(&found.droop_from.unwrap()));
    }

    #[test]
    fn ramps_gaps_spikes_and_wandering_are_not() {
        assert_eq!(trend(|index| f64::from(index.min(10)) * 300.0).droop_from, None);
        assert_eq!(
            trend(|index| [3000.0, 0.0, 3000.0, 3000.0][index as usize % 4] + if index == 50 { 900.0 } else { 0.0 })
                .peak,
            mhz(3000)
        );
        let wandering = trend(|index| 3000.0 + 90.0 * (f64::from(index) / 5.0).sin());
        assert_eq!(wandering.droop_from, None);
        assert!((0.025..0.035).contains(&wandering.noise.get()));
        assert_eq!(Trend::of(&[None, None]), None);
        assert_eq!(Trend::of(&[Some(mhz(900))]).unwrap().steady, mhz(900));
    }

    #[test]
    fn a_difference_counts_only_beyond_both_runs_noise() {
        let exceeds =
            |noise: f64| Difference::between((mhz(3120), noise.into()), (mhz(3000), noise.into())).exceeds_noise;
        assert!(exceeds(0.02) && !exceeds(0.03));
    }
}
