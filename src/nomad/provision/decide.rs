//! Whether the stored figure stays. A pure function.

#[cfg(test)]
mod tests;

use schemars::JsonSchema;
use serde::Serialize;

use super::drop_in::{Found, HeldFigure, Trust};
use super::hardware::Fit;

#[derive(Clone, Copy)]
pub(super) struct Rules {
    /// How far a new figure may be from the stored one, as a fraction of it, and leave it standing.
    pub tolerance: f64,
    pub force: bool,
}

/// What one measurement gave.
#[derive(Clone, Debug)]
pub(super) struct Fresh {
    pub figure: HeldFigure,
    /// Whether the machine's own reading was sure. A sheet's figure has high confidence even if not.
    pub is_sure: bool,
    pub sheet: WithSheet,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum WithSheet {
    /// No sheet was given, or it has no entry for this kind.
    NoEntry,
    Unreachable,
    Adopted,
    Slower,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Reason {
    FirstRun,
    Damaged,
    OtherHardware,
    OtherLimits,
    Untrusted,
    Unconfirmed,
    Forced,
    PolicyChanged,
    NowTrusted,
    BeyondTolerance,
    WithinTolerance,
    Sheet,
    SheetUnreachable,
    Removed,
}

impl Reason {
    pub(super) fn holds(self) -> bool {
        matches!(
            self,
            Self::OtherLimits | Self::Untrusted | Self::Unconfirmed | Self::WithinTolerance | Self::SheetUnreachable
        )
    }
}

#[derive(Debug, PartialEq)]
pub(super) struct Decision {
    /// What should be in force; `None` for no drop-in.
    pub figure: Option<HeldFigure>,
    pub reason: Reason,
}

/// By the same hardware and options.
fn by_reading(held: &HeldFigure, fresh: &Fresh, tolerance: f64) -> Reason {
    let change = fresh.figure.total.distance_from(held.total);
    let is_near = change.abs() <= tolerance;
    if fresh.figure.trust == Trust::Low {
        return if is_near { Reason::WithinTolerance } else { Reason::Untrusted };
    }
    let is_other_unit = held.work_version.is_some() && held.work_version != fresh.figure.work_version;
    // A node that was surely slow does not get the entry's figure for being disturbed today.
    let was_slow =
        held.trust == Trust::High && held.sheet.is_none() && held.total.distance_from(fresh.figure.total) < -tolerance;
    match fresh.sheet {
        _ if is_other_unit => Reason::Untrusted,
        WithSheet::Adopted if was_slow && !fresh.is_sure => Reason::Untrusted,
        WithSheet::Adopted => Reason::Sheet,
        WithSheet::Slower if held.sheet.is_some() && change < 0.0 => Reason::BeyondTolerance,
        WithSheet::Unreachable if change >= -tolerance && held.trust == Trust::High => Reason::SheetUnreachable,
        _ if fresh.figure.trust > held.trust => Reason::NowTrusted,
        _ if is_near => Reason::WithinTolerance,
        _ => Reason::BeyondTolerance,
    }
}

fn reason(held: &HeldFigure, fit: &Fit, fresh: Option<&Fresh>, rules: Rules) -> Reason {
    match fit {
        Fit::OtherHardware(_) => return Reason::OtherHardware,
        Fit::OtherLimits(_) if !rules.force => return Reason::OtherLimits,
        _ => {}
    }
    let Some(fresh) = fresh else { return Reason::Untrusted };
    if fresh.figure.trust == Trust::Low && held.trust != Trust::Low {
        Reason::Untrusted
    } else if rules.force {
        Reason::Forced
    } else if fresh.figure.policy != held.policy {
        Reason::PolicyChanged
    } else {
        by_reading(held, fresh, rules.tolerance)
    }
}

/// `first` is `None` after a run that gave no figure. Where a reading alone would replace the stored figure, the
/// reason is `Unconfirmed` until a `second` one says the same.
pub(super) fn decide(
    found: &Found,
    fit: &Fit,
    first: Option<&Fresh>,
    second: Option<&Fresh>,
    rules: Rules,
) -> Decision {
    let fresh = first.map(|fresh| fresh.figure.clone());
    let held = match found {
        Found::Absent => return Decision { figure: fresh, reason: Reason::FirstRun },
        Found::Damaged(_) => return Decision { figure: fresh, reason: Reason::Damaged },
        Found::Whole(drop_in) => &drop_in.figure,
    };
    let hold = |reason| Decision { figure: Some(held.clone()), reason };
    let verdict = reason(held, fit, first, rules);
    if verdict.holds() {
        return hold(verdict);
    }
    let rests_on_reading = matches!(verdict, Reason::NowTrusted | Reason::BeyondTolerance);
    let Some(fresh) = fresh.as_ref().filter(|fresh| rests_on_reading && fresh.total != held.total) else {
        return Decision { figure: fresh, reason: verdict };
    };
    match second {
        Some(second)
            if reason(held, fit, Some(second), rules) == verdict
                && second.figure.total.is_within(rules.tolerance, fresh.total) =>
        {
            let lower = if second.figure.total < fresh.total { &second.figure } else { fresh };
            Decision { figure: Some(lower.clone()), reason: verdict }
        }
        _ => hold(Reason::Unconfirmed),
    }
}
