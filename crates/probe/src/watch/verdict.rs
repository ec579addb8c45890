//! Judges the conditions of a run, alone or against those of an earlier run.

use super::tally::{Conditions, speed_factor_of_core};
use crate::units::{Mhz, Share, tidy};

/// A change of speed under this is none. `docs/figures.md` has what it catches on a shared host, and its false alarms.
pub const THRESHOLD: f64 = 0.06;

/// What the machine did during a watch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema))]
#[cfg_attr(feature = "serde", serde(rename_all = "kebab-case"))]
#[non_exhaustive]
pub enum WatchVerdict {
    /// A shared core and lost time together took under 6% of the speed, and the clock fell by less than that.
    Steady,
    /// They took more, or the clock fell further.
    Disturbed,
    /// The speed was within 6% of the baseline's.
    SameMachine,
    /// It was lower than that.
    SlowerMachine,
    /// It was higher than that.
    FasterMachine,
    /// The baseline is from another kind of machine, or another number of CPUs, so the speeds cannot be compared.
    OtherKind,
}

/// The part of the speed that a shared core and lost time took.
pub fn disturbance(conditions: &Conditions) -> f64 {
    let kept = |share: Option<Share>| 1.0 - share.map_or(0.0, Share::get);
    1.0 - speed_factor_of_core(kept(conditions.shared_core_share)) * kept(conditions.lost_share)
}

/// The largest fall of a clock from one level to a later one. A level is the median of three readings in a row.
pub(super) fn largest_fall(clocks: &[Mhz]) -> Share {
    let mut highest = 0.0f64;
    let mut fall = 0.0f64;
    for level in clocks.windows(3).filter_map(|three| Mhz::median(three.iter().copied())) {
        highest = highest.max(level.get());
        fall = fall.max(1.0 - level.get() / highest);
    }
    fall.into()
}

/// How unsteady a run was: the larger of its disturbance and the fall of its clock.
pub fn unsteadiness(conditions: &Conditions, clock_fall: Share) -> f64 {
    disturbance(conditions).max(clock_fall.get())
}

/// The verdict on a run that has no baseline.
pub fn alone(conditions: &Conditions, clock_fall: Share) -> WatchVerdict {
    if unsteadiness(conditions, clock_fall) < THRESHOLD { WatchVerdict::Steady } else { WatchVerdict::Disturbed }
}

/// How the speed changed since a baseline, as a fraction: -0.1 is 10% slower. The three causes multiply to that.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema))]
pub struct SpeedChange {
    pub speed: f64,
    pub through_clock: f64,
    pub through_shared_core: f64,
    pub through_lost_time: f64,
}

impl SpeedChange {
    /// `None` if either run has no speed.
    pub fn between(before: &Conditions, now: &Conditions) -> Option<Self> {
        let kept = |conditions: &Conditions| 1.0 - conditions.lost_share.map_or(0.0, Share::get);
        let clock = now.clock_mhz?.get() / before.clock_mhz?.get();
        let core = speed_factor_of_core(now.adds_per_cycle? / before.adds_per_cycle?);
        let time = kept(now) / kept(before);
        let [speed, through_clock, through_shared_core, through_lost_time] =
            [clock * core * time, clock, core, time].map(|factor| tidy(factor - 1.0));
        speed.is_finite().then_some(Self { speed, through_clock, through_shared_core, through_lost_time })
    }

    /// A `max_drop` under the usual threshold replaces it, so that a run that fails is never called the same.
    pub fn verdict(self, max_drop: Option<f64>) -> WatchVerdict {
        if self.speed < -max_drop.map_or(THRESHOLD, |drop| drop.min(THRESHOLD)) {
            WatchVerdict::SlowerMachine
        } else if self.speed > THRESHOLD {
            WatchVerdict::FasterMachine
        } else {
            WatchVerdict::SameMachine
        }
    }
}

#[cfg(test)]
mod tests {
    use super::WatchVerdict::*;
    use super::*;
    use crate::units::mhz;

    fn conditions(clock: u32, adds_per_cycle: f64, lost: f64) -> Conditions {
        Conditions {
            clock_mhz: Some(mhz(clock)),
            adds_per_cycle: Some(adds_per_cycle),
            shared_core_share: Some((1.0 - adds_per_cycle / 4.0).into()),
            lost_share: Some(lost.into()),
            ..Conditions::default()
        }
    }

    #[test]
    fn a_change_names_its_causes() {
        let change = SpeedChange::between(&conditions(3000, 4.0, 0.0), &conditions(2700, 2.0, 0.5)).unwrap();
        let expected =
            SpeedChange { speed: -0.7031, through_clock: -0.1, through_shared_core: -0.3402, through_lost_time: -0.5 };
        assert_eq!(change, expected);
        assert_eq!(SpeedChange::between(&conditions(3000, 4.0, 1.0), &conditions(3000, 4.0, 0.0)), None);
    }

    #[test]
    fn six_percent_decides() {
        let verdict = |clock, max_drop| {
            SpeedChange::between(&conditions(1000, 4.0, 0.0), &conditions(clock, 4.0, 0.0)).unwrap().verdict(max_drop)
        };
        assert_eq!(
            [939, 941, 1059, 1061].map(|clock| verdict(clock, None)),
            [SlowerMachine, SameMachine, SameMachine, FasterMachine]
        );
        assert_eq!([verdict(960, Some(0.02)), verdict(939, Some(0.2))], [SlowerMachine; 2]);
        let judged =
            [(3.8, 0.01), (4.0, 0.07), (3.5, 0.0)].map(|(adds, lost)| alone(&conditions(1000, adds, lost), 0.0.into()));
        assert_eq!(judged, [Steady, Disturbed, Disturbed]);
    }

    #[test]
    fn a_clock_that_falls_is_a_disturbance_and_a_ramp_or_a_spike_is_not() {
        let fall = |clocks: &[u32]| largest_fall(&clocks.iter().map(|clock| mhz(*clock)).collect::<Vec<_>>());
        assert_eq!(fall(&[3000, 3000, 3000, 2700, 2700]).get(), 0.1);
        assert_eq!(fall(&[1000, 2000, 3000, 3000, 3500, 3000, 3000, 2000, 3000, 3000]).get(), 0.0);
        assert_eq!(alone(&conditions(2900, 4.0, 0.0), 0.1.into()), Disturbed);
    }
}
