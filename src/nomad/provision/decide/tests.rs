//! Worked cases, and the promises that hold for any input.

use super::*;
use crate::model::units::mhz;
use crate::nomad::provision::drop_in::{DropIn, Extras, Labels};

const RULES: Rules = Rules { tolerance: 0.15, force: false };

fn own(total: u32, trust: Trust) -> Fresh {
    let figure = HeldFigure {
        total: mhz(total),
        per_cpu: None,
        nominal: None,
        basis: "measured".into(),
        trust,
        fingerprint: "this".into(),
        policy: "a".into(),
        sheet: None,
        work_version: None,
    };
    Fresh { figure, is_sure: trust != Trust::Low, sheet: WithSheet::NoEntry }
}

fn sure(total: u32) -> Fresh {
    own(total, Trust::High)
}

fn agreed(total: u32, is_sure: bool) -> Fresh {
    Fresh {
        figure: HeldFigure { sheet: Some(total.to_string()), ..sure(total).figure },
        is_sure,
        sheet: WithSheet::Adopted,
    }
}

fn with(sheet: WithSheet, fresh: Fresh) -> Fresh {
    Fresh { sheet, ..fresh }
}

fn stored(held: &Fresh) -> Found {
    Found::Whole(DropIn { figure: held.figure.clone(), extras: Extras::default(), labels: Labels::default() })
}

#[test]
fn worked_cases() {
    use Reason::*;
    use WithSheet::{Slower, Unreachable};
    let low = |total| own(total, Trust::Low);
    for (held, first, second, total, why) in [
        (sure(4000), sure(4600), sure(4600), 4000, WithinTolerance),
        (sure(4000), sure(4700), sure(4650), 4650, BeyondTolerance),
        (sure(4000), sure(3000), sure(3900), 4000, Unconfirmed),
        (sure(4000), sure(3000), low(3000), 4000, Unconfirmed),
        (sure(4000), sure(3000), sure(5000), 4000, Unconfirmed),
        (sure(4000), low(2000), low(2000), 4000, Untrusted),
        (low(4000), low(2000), low(2000), 4000, Untrusted),
        (low(4000), sure(4100), sure(4100), 4100, NowTrusted),
        (own(4400, Trust::Assumed), sure(4100), sure(4100), 4100, NowTrusted),
        (sure(4000), agreed(4100, true), low(1), 4100, Sheet),
        (sure(4000), agreed(4100, false), low(1), 4100, Sheet),
        (sure(2000), agreed(4100, false), low(1), 2000, Untrusted),
        (sure(2000), agreed(4100, true), low(1), 4100, Sheet),
        (agreed(4000, true), with(Slower, sure(3400)), with(Slower, sure(3400)), 3400, BeyondTolerance),
        (agreed(4000, true), with(Slower, sure(2000)), agreed(4000, true), 4000, Unconfirmed),
        (agreed(4000, true), with(Unreachable, sure(6000)), with(Unreachable, sure(6000)), 4000, SheetUnreachable),
        (agreed(4000, true), with(Unreachable, sure(2000)), with(Unreachable, sure(2000)), 2000, BeyondTolerance),
    ] {
        let decision = decide(&stored(&held), &Fit::Same, Some(&first), Some(&second), RULES);
        assert_eq!((decision.figure.unwrap().total, decision.reason), (mhz(total), why), "{held:?} {first:?}");
    }
}

fn any(rng: &mut fastrand::Rng) -> Fresh {
    let total = rng.choice([2000, 3000, 3400, 3450, 3500, 6000]).unwrap();
    let trust = rng.choice([Trust::Low, Trust::Assumed, Trust::High, Trust::High]).unwrap();
    match rng.u8(..4) {
        0 => agreed(total, rng.bool()),
        1 => with(WithSheet::Unreachable, own(total, trust)),
        _ => own(total, trust),
    }
}

#[test]
fn the_promises_hold_for_any_figures() {
    let mut rng = fastrand::Rng::with_seed(9);
    for _ in 0..5000 {
        let (held, first, second) = (any(&mut rng), any(&mut rng), any(&mut rng));
        let after = |fit: Fit, second| decide(&stored(&held), &fit, Some(&first), second, RULES).figure.unwrap();

        assert_eq!(after(Fit::OtherHardware(Vec::new()), None), first.figure, "no figure outlasts its hardware");
        assert_eq!(after(Fit::OtherLimits(Vec::new()), Some(&second)), held.figure, "a shell's limits move nothing");
        if first.sheet != WithSheet::Adopted {
            assert_eq!(after(Fit::Same, None).total, held.figure.total, "one reading moves nothing");
        }
        let figure = after(Fit::Same, Some(&second));
        assert!(figure == held.figure || figure.trust != Trust::Low, "a doubted reading moves nothing");

        let settled = Fresh { figure: after(Fit::Same, Some(&first)), ..first.clone() };
        let again = decide(&stored(&settled), &Fit::Same, Some(&first), Some(&first), RULES);
        assert_eq!(again.figure, Some(settled.figure), "the same reading again moves nothing");
    }
}
