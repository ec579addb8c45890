//! Whether the stored CPU total stays. A pure function.

#[cfg(test)]
mod tests;

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;
use truehz_core::rating::{Confidence, Policy};
use truehz_core::sheet::Outcome;
use truehz_probe::units::Mhz;

use crate::stored::drop_in::Found;
use crate::stored::hardware::Fit;
use crate::stored::record::StoredTotal;

#[derive(Clone, Copy, Default)]
pub(crate) struct Rules {
    /// How far a new total may be from the stored one, as a fraction of it, without replacing it.
    pub tolerance: f64,
    pub force: bool,
    /// The total that Nomad has without a drop-in, if that is known.
    pub fallback_mhz: Option<u64>,
    /// Whether this is a boot, which could never take a higher total back.
    pub is_boot: bool,
    /// The base clock that the machine states, per CPU.
    pub base_mhz: Option<Mhz>,
}

/// A stored rating that is further below the base clock than this was measured while the machine was held down.
const THROTTLED_BELOW: f64 = -0.05;

/// The total that one measurement would store.
#[derive(Clone, Debug)]
pub(crate) struct Candidate {
    pub stored: StoredTotal,
    /// What the sheet made of the measurement, if one was given.
    pub sheet: Option<Outcome>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    FirstRun,
    Damaged,
    OtherHardware,
    OtherLimits,
    OtherWorkload,
    Untrusted,
    Unconfirmed,
    Forced,
    PolicyChanged,
    NowTrusted,
    BeyondTolerance,
    WithinTolerance,
    NotRaisedAtBoot,
    Sheet,
    SheetUnreachable,
    WouldOverAllocate,
    Removed,
}

impl Reason {
    /// Whether the stored total stays for this reason.
    pub(crate) fn keeps_stored(self) -> bool {
        use Reason::*;
        matches!(
            self,
            OtherLimits
                | OtherWorkload
                | Untrusted
                | Unconfirmed
                | WithinTolerance
                | NotRaisedAtBoot
                | SheetUnreachable
        )
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::FirstRun => "no total was stored yet",
            Self::Damaged => "the stored file was damaged",
            Self::OtherHardware => "the stored total was for other hardware",
            Self::OtherLimits => "only this process's cgroup limits differ, so the stored total stays",
            Self::OtherWorkload => {
                "the stored total is in the unit of another version of the workload, so it stays. --force replaces it"
            }
            Self::Untrusted => "this run gave no total that can be trusted, so nothing was changed",
            Self::Unconfirmed => "a second measurement did not confirm the first, so the stored total stays",
            Self::Forced => "--force was given",
            Self::PolicyChanged => "the options have changed",
            Self::NowTrusted => "the stored total had low confidence or was assumed, and this one has high confidence",
            Self::BeyondTolerance => "two measurements are beyond the tolerance",
            Self::WithinTolerance => "the hardware and the options are the same, and this run is within the tolerance",
            Self::NotRaisedAtBoot => {
                "this reading is higher, but a boot does not raise the total on a reading alone. `truehz apply` does"
            }
            Self::Sheet => "the sheet has this rating for this kind of machine",
            Self::SheetUnreachable => "the sheet cannot be used, so the stored total stays",
            Self::WouldOverAllocate => "the running jobs may not fit a lower total, so nothing was changed",
            Self::Removed => "--remove was given",
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Decision {
    /// What should be stored; `None` for no drop-in.
    pub stored: Option<StoredTotal>,
    pub reason: Reason,
}

/// Whether a reading alone may raise the stored total.
fn may_raise(stored: &StoredTotal, rules: Rules) -> bool {
    let from_base = stored.unscaled_rating().zip(rules.base_mhz).map(|(rating, base)| rating.distance_from(base));
    !rules.is_boot || from_base.is_some_and(|distance| distance < THROTTLED_BELOW)
}

/// Whether a boot's total is higher although its options differ only by a lower scale, so that the reading alone raised it.
fn is_raised_by_reading(stored: &StoredTotal, new: &StoredTotal, rules: Rules) -> bool {
    let only_scales_down = new.policy.scale.get() < stored.policy.scale.get()
        && Policy { scale: stored.policy.scale, ..new.policy.clone() } == stored.policy;
    let is_reading = new.sheet.is_none() && stored.confidence == Confidence::High;
    only_scales_down && is_reading && new.total > stored.total && !may_raise(stored, rules)
}

/// The reason when the hardware and the options are the same, so that only the measurement can change the total.
fn by_measurement(stored: &StoredTotal, new: &Candidate, rules: Rules) -> Reason {
    let change = new.stored.total.distance_from(stored.total);
    let is_near = change.abs() <= rules.tolerance;
    if new.stored.confidence == Confidence::Low {
        return if is_near { Reason::WithinTolerance } else { Reason::Untrusted };
    }
    if stored.work_version.is_some() && stored.work_version != new.stored.work_version {
        return Reason::OtherWorkload;
    }
    let is_on_entry = stored.sheet.is_some();
    match &new.sheet {
        Some(outcome) if outcome.is_adopted() => Reason::Sheet,
        // The reading is beyond the tolerance from the entry, even if rounding brings its total back within it.
        Some(Outcome::Slower) if is_on_entry && change <= 0.0 => Reason::BeyondTolerance,

        _ if new.stored.confidence > stored.confidence => Reason::NowTrusted,
        _ if is_near => Reason::WithinTolerance,
        _ if change > 0.0 && stored.confidence == Confidence::High && !may_raise(stored, rules) => {
            Reason::NotRaisedAtBoot
        }
        _ => Reason::BeyondTolerance,
    }
}

fn reason(stored: &StoredTotal, fit: &Fit, new: Option<&Candidate>, rules: Rules) -> Reason {
    match fit {
        Fit::OtherHardware(_) => return Reason::OtherHardware,
        Fit::OtherLimits(_) if !rules.force => return Reason::OtherLimits,
        _ => {}
    }
    let Some(new) = new else { return Reason::Untrusted };
    // Without its sheet, a node cannot tell whether it should leave its entry.
    let misses_entry = matches!(new.sheet, Some(Outcome::Unreachable(_) | Outcome::Vanished))
        && stored.sheet.is_some()
        && new.stored.policy.fixed.is_none();
    if misses_entry || matches!(new.sheet, Some(Outcome::Faulty(_))) {
        Reason::SheetUnreachable
    } else if new.stored.confidence == Confidence::Low && stored.confidence != Confidence::Low {
        Reason::Untrusted
    } else if rules.force {
        Reason::Forced
    } else if new.stored.policy != stored.policy {
        if is_raised_by_reading(stored, &new.stored, rules) { Reason::NotRaisedAtBoot } else { Reason::PolicyChanged }
    } else {
        by_measurement(stored, new, rules)
    }
}

fn by_readings(
    found: &Found,
    fit: &Fit,
    first: Option<&Candidate>,
    second: Option<&Candidate>,
    rules: Rules,
) -> Decision {
    let new = first.map(|first| first.stored.clone());
    let stored = match found {
        Found::Absent => return Decision { stored: new, reason: Reason::FirstRun },
        Found::Damaged(_) => return Decision { stored: new, reason: Reason::Damaged },
        Found::Whole(drop_in) => &drop_in.stored,
    };
    let keep = |reason| Decision { stored: Some(stored.clone()), reason };
    let verdict = reason(stored, fit, first, rules);
    if verdict.keeps_stored() {
        return keep(verdict);
    }
    let rests_on_measurement = matches!(verdict, Reason::NowTrusted | Reason::BeyondTolerance | Reason::Sheet);
    let Some(new) = new.as_ref().filter(|new| rests_on_measurement && new.total != stored.total) else {
        return Decision { stored: new, reason: verdict };
    };
    let confirms = |second: &&Candidate| {
        reason(stored, fit, Some(second), rules) == verdict && second.stored.total.is_within(rules.tolerance, new.total)
    };
    match second.filter(confirms) {
        Some(second) if second.stored.total < new.total => {
            Decision { stored: Some(second.stored.clone()), reason: verdict }
        }
        Some(_) => Decision { stored: Some(new.clone()), reason: verdict },
        None => keep(Reason::Unconfirmed),
    }
}

/// `first` is `None` after a run that gave no total. Where a measurement alone would change the stored total, the reason
/// is `Unconfirmed` until a `second` one says the same.
pub(crate) fn decide(
    found: &Found,
    fit: &Fit,
    first: Option<&Candidate>,
    second: Option<&Candidate>,
    rules: Rules,
) -> Decision {
    let decision = by_readings(found, fit, first, second, rules);
    let Some(doubted) = decision.stored.as_ref().filter(|new| new.confidence == Confidence::Low) else {
        return decision;
    };

    // A total of low confidence lowers nothing: neither the stored one, nor Nomad's own.
    if let Some(old) = found.whole()
        && decision.reason != Reason::OtherHardware
    {
        if doubted.total < old.stored.total {
            return Decision { stored: Some(old.stored.clone()), reason: Reason::Untrusted };
        }
    } else if rules.fallback_mhz.is_some_and(|fallback| doubted.total.whole() < fallback) {
        return Decision { stored: None, ..decision };
    }
    decision
}
