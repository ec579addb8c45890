//! Judges the conditions of a run, alone or against those of an earlier run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use truehz_probe::units::{Share, tidy};

use super::tally::{Conditions, speed_factor_of_core};

/// A change of speed under this is none. `docs/figures.md` has what it catches on a shared host, and its false alarms.
pub const THRESHOLD: f64 = 0.06;

/// What the machine did during a watch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum WatchVerdict {
    /// A shared core and lost time together took under 6% of the speed.
    Steady,
    /// They took more.
    Disturbed,
    /// The speed was within 6% of the baseline's.
    SameMachine,
    /// It was lower than that.
    SlowerMachine,
    /// It was higher than that.
    FasterMachine,
    /// The baseline is from another kind of machine, so the speeds cannot be compared.
    OtherKind,
}

/// The part of the speed that a shared core and lost time took.
pub fn disturbance(conditions: &Conditions) -> f64 {
    let kept = |share: Option<Share>| 1.0 - share.map_or(0.0, Share::get);
    1.0 - speed_factor_of_core(kept(conditions.shared_core_share)) * kept(conditions.lost_share)
}

/// The verdict on a run that has no baseline.
pub fn alone(conditions: &Conditions) -> WatchVerdict {
    if disturbance(conditions) < THRESHOLD { WatchVerdict::Steady } else { WatchVerdict::Disturbed }
}

/// How the speed changed since a baseline, as a fraction: -0.1 is 10% slower. The three causes multiply to that.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    pub speed: f64,
    pub through_clock: f64,
    pub through_shared_core: f64,
    pub through_lost_time: f64,
}

impl Change {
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

    fn mhz(value: impl Into<f64>) -> truehz_probe::units::Mhz {
        truehz_probe::units::Mhz::new(value.into()).unwrap()
    }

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
        let change = Change::between(&conditions(3000, 4.0, 0.0), &conditions(2700, 2.0, 0.5)).unwrap();
        let expected =
            Change { speed: -0.7031, through_clock: -0.1, through_shared_core: -0.3402, through_lost_time: -0.5 };
        assert_eq!(change, expected);
        assert_eq!(Change::between(&conditions(3000, 4.0, 1.0), &conditions(3000, 4.0, 0.0)), None);
    }

    #[test]
    fn six_percent_decides() {
        let verdict = |clock, max_drop| {
            Change::between(&conditions(1000, 4.0, 0.0), &conditions(clock, 4.0, 0.0)).unwrap().verdict(max_drop)
        };
        assert_eq!(
            [939, 941, 1059, 1061].map(|clock| verdict(clock, None)),
            [SlowerMachine, SameMachine, SameMachine, FasterMachine]
        );
        assert_eq!([verdict(960, Some(0.02)), verdict(939, Some(0.2))], [SlowerMachine; 2]);
        let judged = [(3.8, 0.01), (4.0, 0.07), (3.5, 0.0)].map(|(adds, lost)| alone(&conditions(1000, adds, lost)));
        assert_eq!(judged, [Steady, Disturbed, Disturbed]);
    }
}
