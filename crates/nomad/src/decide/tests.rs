//! Worked cases, and the promises that hold for any input.

use truehz_core::rating::{Basis, Policy};

use super::*;
use crate::stored::record::{Extras, Labels, Record};

fn mhz(value: impl Into<f64>) -> truehz_probe::units::Mhz {
    truehz_probe::units::Mhz::new(value.into()).unwrap()
}

const RULES: Rules = Rules { tolerance: 0.15, force: false, fallback_mhz: None, is_boot: false, base_mhz: None };

fn own(total: u32, confidence: Confidence) -> Candidate {
    let stored = StoredTotal {
        total: mhz(total),
        per_cpu: None,
        nominal: None,
        basis: Basis::Measured,
        confidence,
        fingerprint: "this".into(),
        policy: Policy::default(),
        sheet: None,
        work_version: None,
    };
    Candidate { stored, sheet: None }
}

fn sure(total: u32) -> Candidate {
    own(total, Confidence::High)
}

fn agreed(total: u32) -> Candidate {
    Candidate {
        stored: StoredTotal { sheet: Some(truehz_core::sheet::Ratings::for_all(mhz(total))), ..sure(total).stored },
        sheet: Some(Outcome::Adopted),
    }
}

fn unreachable() -> Outcome {
    Outcome::Unreachable("".into())
}

fn with(sheet: Outcome, fresh: Candidate) -> Candidate {
    Candidate { sheet: Some(sheet), ..fresh }
}

fn stored(held: &Candidate) -> Found {
    Found::Whole(Record { stored: held.stored.clone(), extras: Extras::default(), labels: Labels::default() })
}

#[test]
fn worked_cases() {
    use Outcome::{Faulty, Slower};
    use Reason::*;
    let low = |total| own(total, Confidence::Low);
    for (held, first, second, total, why) in [
        (sure(4000), sure(4600), sure(4600), 4000, WithinTolerance),
        (sure(4000), sure(4700), sure(4650), 4650, BeyondTolerance),
        (sure(4000), sure(4650), sure(4700), 4650, BeyondTolerance),
        (sure(4000), sure(3000), sure(3900), 4000, Unconfirmed),
        (sure(4000), sure(3000), low(3000), 4000, Unconfirmed),
        (sure(4000), sure(3000), sure(5000), 4000, Unconfirmed),
        (sure(4000), low(2000), low(2000), 4000, Untrusted),
        (low(4000), low(2000), low(2000), 4000, Untrusted),
        (low(4000), sure(4100), sure(4100), 4100, NowTrusted),
        (own(4400, Confidence::Assumed), sure(4100), sure(4100), 4100, NowTrusted),
        (sure(4000), agreed(4100), agreed(4100), 4100, Sheet),
        (sure(2000), agreed(4100), with(Slower, sure(2000)), 2000, Unconfirmed),
        (agreed(4000), with(Faulty("".into()), sure(2000)), sure(2000), 4000, SheetUnreachable),
        (sure(2000), with(unreachable(), sure(4000)), with(unreachable(), sure(4000)), 4000, BeyondTolerance),
        (agreed(4000), with(Slower, sure(3400)), with(Slower, sure(3400)), 3400, BeyondTolerance),
        (agreed(4000), with(Slower, sure(2000)), agreed(4000), 4000, Unconfirmed),
        (agreed(4000), with(unreachable(), sure(6000)), with(unreachable(), sure(6000)), 4000, SheetUnreachable),
        (agreed(4000), with(unreachable(), sure(2000)), with(unreachable(), sure(2000)), 4000, SheetUnreachable),
    ] {
        let decision = decide(&stored(&held), &Fit::Same, Some(&first), Some(&second), RULES);
        assert_eq!((decision.stored.unwrap().total, decision.reason), (mhz(total), why), "{held:?} {first:?}");
    }
}

#[test]
fn a_boot_raises_a_total_only_on_more_than_a_reading() {
    let at_boot = |rating: u32, fit: Fit, new: Candidate| {
        let held = sure(2 * rating);
        let held = Candidate { stored: StoredTotal { per_cpu: Some(mhz(rating)), ..held.stored }, ..held };
        let rules = Rules { is_boot: true, base_mhz: Some(mhz(2000)), ..RULES };
        decide(&stored(&held), &fit, Some(&new), Some(&new), rules).reason
    };
    assert_eq!(at_boot(1910, Fit::Same, sure(6000)), Reason::NotRaisedAtBoot);
    assert_eq!(at_boot(1890, Fit::Same, sure(6000)), Reason::BeyondTolerance);
    assert_eq!(at_boot(2400, Fit::Same, sure(3000)), Reason::BeyondTolerance);
    assert_eq!(at_boot(2400, Fit::Same, agreed(6000)), Reason::Sheet);
    assert_eq!(at_boot(2400, Fit::OtherHardware(Vec::new()), sure(6000)), Reason::OtherHardware);
}

fn any(rng: &mut fastrand::Rng) -> Candidate {
    let total = rng.choice([2000, 3000, 3400, 3450, 3500, 6000]).unwrap();
    let confidence = rng.choice([Confidence::Low, Confidence::Assumed, Confidence::High, Confidence::High]).unwrap();
    match rng.u8(..4) {
        0 => agreed(total),
        1 => with(unreachable(), own(total, confidence)),
        _ => own(total, confidence),
    }
}

#[test]
fn the_promises_hold_for_any_figures() {
    let mut rng = fastrand::Rng::with_seed(9);
    for _ in 0..5000 {
        let held = any(&mut rng);
        let first = any(&mut rng);
        let second = any(&mut rng);
        let after = |fit: Fit, second| decide(&stored(&held), &fit, Some(&first), second, RULES).stored.unwrap();

        assert_eq!(after(Fit::OtherHardware(Vec::new()), None), first.stored, "no figure outlasts its hardware");
        assert_eq!(after(Fit::OtherLimits(Vec::new()), Some(&second)), held.stored, "a shell's limits move nothing");
        assert_eq!(after(Fit::Same, None).total, held.stored.total, "one reading moves nothing");
        let kept = after(Fit::Same, Some(&second));
        assert!(kept == held.stored || kept.confidence != Confidence::Low, "a doubted reading moves nothing");

        let settled = Candidate { stored: after(Fit::Same, Some(&first)), ..first.clone() };
        let again = decide(&stored(&settled), &Fit::Same, Some(&first), Some(&first), RULES);
        assert_eq!(again.stored, Some(settled.stored), "the same reading again moves nothing");
    }
}

fn changed(mut candidate: Candidate, change: impl FnOnce(&mut StoredTotal)) -> Candidate {
    change(&mut candidate.stored);
    candidate
}

/// After two readings that agree.
fn reason_for(held: &Candidate, new: &Candidate, rules: Rules) -> Reason {
    decide(&stored(held), &Fit::Same, Some(new), Some(new), rules).reason
}

#[test]
fn a_lower_scale_lets_no_fast_reading_raise_the_total_at_a_boot() {
    use Reason::{NotRaisedAtBoot, PolicyChanged};
    let scaled = |candidate, scale: &str| changed(candidate, |total| total.policy.scale = scale.parse().unwrap());
    let boot = Rules { is_boot: true, ..RULES };
    let other_basis = changed(scaled(sure(5000), "0.9"), |total| total.policy.basis = Basis::Nominal);
    for (held, new, rules, reason) in [
        (sure(4000), scaled(sure(5000), "0.9"), boot, NotRaisedAtBoot),
        (sure(4000), scaled(sure(5000), "0.9"), RULES, PolicyChanged),
        (sure(4000), scaled(sure(5000), "1.1"), boot, PolicyChanged),
        (sure(4000), scaled(sure(4000), "0.9"), boot, PolicyChanged),
        (sure(4000), scaled(sure(3600), "0.9"), boot, PolicyChanged),
        (sure(4000), scaled(agreed(5000), "0.9"), boot, PolicyChanged),
        (sure(4000), other_basis, boot, PolicyChanged),
        (own(4000, Confidence::Low), scaled(sure(5000), "0.9"), boot, PolicyChanged),
    ] {
        assert_eq!(reason_for(&held, &new, rules), reason, "{held:?} {new:?}");
    }
}

#[test]
fn each_rule_holds_only_in_its_own_case() {
    use Reason::*;
    let by_work = |candidate, version| changed(candidate, |total| total.work_version = Some(version));
    let fixed = changed(sure(3000), |total| total.policy.fixed = Some(truehz_core::rating::Override::Total(mhz(3000))));
    for (held, new, reason) in [
        (by_work(sure(4000), 1), by_work(sure(6000), 2), OtherWorkload),
        (by_work(sure(4000), 1), by_work(sure(6000), 1), BeyondTolerance),
        (sure(4000), by_work(sure(6000), 1), BeyondTolerance),
        (sure(4000), with(Outcome::Slower, sure(3900)), WithinTolerance),
        (agreed(4000), with(Outcome::Slower, sure(4100)), WithinTolerance),
        (agreed(4000), with(unreachable(), fixed), PolicyChanged),
        (own(4000, Confidence::Low), own(4100, Confidence::Low), WithinTolerance),
        (own(4000, Confidence::Low), own(6000, Confidence::Low), Untrusted),
    ] {
        assert_eq!(reason_for(&held, &new, RULES), reason, "{held:?} {new:?}");
    }
    let assumed = |total| own(total, Confidence::Assumed);
    assert_eq!(reason_for(&assumed(4000), &assumed(6000), Rules { is_boot: true, ..RULES }), BeyondTolerance);
}

#[test]
fn force_overrides_a_shells_limits_but_lowers_nothing_on_a_doubted_reading() {
    let force = Rules { force: true, ..RULES };
    let low = |total| own(total, Confidence::Low);
    let limited = decide(&stored(&sure(4000)), &Fit::OtherLimits(Vec::new()), Some(&sure(2000)), None, force);
    assert_eq!(limited.reason, Reason::Forced);
    assert_eq!(reason_for(&sure(4000), &low(5000), force), Reason::Untrusted);
    assert_eq!(
        [3999, 4000].map(|total| reason_for(&low(4000), &low(total), force)),
        [Reason::Untrusted, Reason::Forced]
    );

    let rules = Rules { fallback_mhz: Some(4000), ..RULES };
    let is_stored = |total| decide(&Found::Absent, &Fit::Same, Some(&low(total)), None, rules).stored.is_some();
    assert_eq!([3999, 4000].map(is_stored), [false, true]);
}
