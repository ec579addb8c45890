//! Whether the stored figure stays. A pure function.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Found, HeldFigure};

pub(crate) struct Rules {
    /// How far a new figure may be from the stored one, as a fraction of it, and leave it standing.
    pub tolerance: f64,
    pub force: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Reason {
    FirstRun,
    Damaged,
    OtherHardware,
    Untrusted,
    Forced,
    PolicyChanged,
    NowTrusted,
    BeyondTolerance,
    WithinTolerance,
    Removed,
}

impl Reason {
    pub(crate) fn in_words(self) -> &'static str {
        match self {
            Self::FirstRun => "there was no drop-in",
            Self::Damaged => "the drop-in was damaged",
            Self::OtherHardware => "the stored figure was for other hardware",
            Self::Untrusted => "this run gave no trustworthy figure, so the stored one stands",
            Self::Forced => "--force was given",
            Self::PolicyChanged => "the options have changed",
            Self::NowTrusted => "the stored figure had low confidence, and this one has high",
            Self::BeyondTolerance => "this run is beyond the tolerance",
            Self::WithinTolerance => "same hardware, same options, and this run is within the tolerance",
            Self::Removed => "--remove was given",
        }
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct Decision {
    /// What should be in force; `None` for no drop-in.
    pub figure: Option<HeldFigure>,
    pub reason: Reason,
}

/// `fresh` is `None` after a run that failed. `fingerprint` is this machine's.
pub(crate) fn decide(found: &Found, fresh: Option<HeldFigure>, fingerprint: &str, rules: &Rules) -> Decision {
    let stored = match found {
        Found::Absent => return Decision { figure: fresh, reason: Reason::FirstRun },
        Found::Damaged(_) => return Decision { figure: fresh, reason: Reason::Damaged },
        Found::Whole(drop_in) => &drop_in.figure,
    };
    let reason = match &fresh {
        _ if stored.fingerprint != fingerprint => Reason::OtherHardware,
        None => Reason::Untrusted,
        Some(fresh) if stored.is_trusted && !fresh.is_trusted => Reason::Untrusted,
        Some(_) if rules.force => Reason::Forced,
        Some(fresh) if fresh.policy != stored.policy => Reason::PolicyChanged,
        Some(fresh) if fresh.is_trusted && !stored.is_trusted => Reason::NowTrusted,
        Some(fresh) if fresh.total.is_within(rules.tolerance, stored.total) => Reason::WithinTolerance,
        Some(_) => Reason::BeyondTolerance,
    };
    let holds = matches!(reason, Reason::Untrusted | Reason::WithinTolerance);
    Decision { figure: if holds { Some(stored.clone()) } else { fresh }, reason }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::units::mhz;
    use crate::provision::{DropIn, Extras};

    fn figure(rng: &mut fastrand::Rng) -> HeldFigure {
        HeldFigure {
            total: mhz(rng.choice([3000, 3400, 3450, 3500, 6000]).unwrap()),
            per_cpu: None,
            nominal: None,
            basis: "measured".into(),
            is_trusted: rng.bool(),
            fingerprint: rng.choice(["this", "other"]).unwrap().into(),
            policy: rng.choice(["a", "a", "b"]).unwrap().into(),
        }
    }

    #[test]
    fn the_promises_hold_for_any_stored_and_fresh_figure() {
        let mut rng = fastrand::Rng::with_seed(9);
        for _ in 0..2000 {
            let stored = figure(&mut rng);
            let fresh = (rng.u8(..4) > 0).then(|| HeldFigure { fingerprint: "this".into(), ..figure(&mut rng) });
            let rules = Rules { tolerance: 0.15, force: rng.u8(..4) == 0 };
            let found = Found::Whole(DropIn { figure: stored.clone(), extras: Extras::default() });
            let outcome = decide(&found, fresh.clone(), "this", &rules).figure;

            let is_near = |fresh: &HeldFigure| {
                fresh.total.whole().abs_diff(stored.total.whole()) * 100 <= stored.total.whole() * 15
            };
            let expected = match &fresh {
                _ if stored.fingerprint != "this" => fresh,
                Some(new) if new.is_trusted != stored.is_trusted => {
                    [stored.clone(), new.clone()].into_iter().find(|one| one.is_trusted)
                }
                Some(new) if rules.force || new.policy != stored.policy || !is_near(new) => fresh,
                _ => Some(stored),
            };
            assert_eq!(outcome, expected);
        }
    }
}
