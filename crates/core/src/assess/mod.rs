//! The one path from evidence to a verdict.

mod rows;

use truehz_probe::units::{Mhz, tidy};

use crate::assessment::{Assessment, GroupRow, MachineRow, Method, SheetRow, Top};
use crate::judge::{self, Boost, HealthFinding, Promise, Thresholds};
use crate::machine::Evidence;
use crate::rating::{self, Basis, Claim, Override, Policy, Rating, Scale, Totals};
use crate::sheet::Standing;
use crate::sheet::consult::Lookup;
use crate::warning::Code;
use crate::{VERSION, text};

/// An assessment that was made just now, with the results that a report does not keep.
pub struct Judged {
    pub assessment: Assessment,
    /// Whether the machine is as fast as it should be.
    pub finding: HealthFinding,
    /// `None` unless a sheet was given.
    pub standing: Option<Standing>,
}

fn top(evidence: Evidence, rating: &Rating) -> Top {
    let one_core = rating.measurement.as_ref().and_then(|measurement| measurement.one_core);
    Top {
        max_mhz: evidence.cpus.iter().filter_map(|cpu| evidence.host.maximum(cpu)).max(),
        one_core_mhz: one_core.map(|alone| alone.mhz),
        one_core_others_idle: one_core.map(|alone| alone.others_idle),
    }
}

/// Rates a machine, holds it against its entry in a sheet, and judges it. Every command goes through this.
pub fn assess(evidence: Evidence, policy: &Policy, thresholds: &Thresholds, sheet: Option<&Lookup>) -> Judged {
    let mut rating = rating::rate(evidence, policy);
    let standing = sheet.map(|lookup| lookup.apply_to(&mut rating));
    let groups: Vec<GroupRow> = rating.groups.iter().map(|group| GroupRow::new(group, &rating)).collect();
    let cpus = rows::cpu_rows(evidence.host, &rating);
    let claims: Vec<Claim> = rating.groups.iter().flat_map(|group| group.claims.iter().cloned()).collect();
    let top = top(evidence, &rating);
    let boost = Boost::of(&groups, &claims, top, evidence.host.platform.hypervisor.is_some());
    let promise = thresholds.expected.map(|mhz| Promise::judge(mhz, &groups, &cpus, boost.as_ref()));
    let judgement = judge::Case {
        evidence,
        rating: &rating,
        thresholds,
        boost: boost.as_ref(),
        promise: promise.as_ref(),
        standing: standing.as_ref(),
    }
    .judge();

    let measurement = rating.measurement.as_ref();
    let is_counted = evidence.host.pasted.as_ref().is_none_or(|pasted| pasted.counts_cpus);
    let totals = if is_counted { rating.totals() } else { Totals::default() };
    let operators_total = if rating.basis == Basis::Override { rating.total } else { None };
    let assessment = Assessment {
        version: Some(VERSION.into()),
        date: measurement.and_then(|found| text::name(found.date.as_ref()?)),
        label: evidence.label.map(str::to_owned),
        total_compute_mhz: rating.total.filter(|_| is_counted || matches!(policy.fixed, Some(Override::Total(_)))),
        basis: rating.basis,
        confidence: rating.confidence,
        scale: (policy.scale != Scale::ONE).then_some(policy.scale.get()),
        totals,
        measured_from_override: totals
            .measured_mhz
            .zip(operators_total)
            .map(|(measured, given)| tidy(measured.distance_from(given))),
        expected: promise.map(|promise| promise.expected),
        is_throttled: judgement.is_throttled,
        sheet: standing.as_ref().map(SheetRow::of),
        work_version: totals.work_mhz.and(measurement).and_then(|found| found.work_version),
        machine: MachineRow::of(evidence.host, &rating.kind),
        measurement: measurement.map(Method::of),
        groups,
        cpus,
        claims,
        top,
        limits: judgement.limits,
        warnings: judgement.warnings,
    };
    Judged { assessment, finding: judgement.finding, standing }
}

/// Judges a saved report against a promised clock: the given one, or else its own.
pub fn judge_promise(assessment: &mut Assessment, given: Option<Mhz>) {
    let Some(mhz) = given.or(assessment.expected.as_ref().map(|saved| saved.mhz)) else { return };
    let boost =
        Boost::of(&assessment.groups, &assessment.claims, assessment.top, assessment.machine.hypervisor.is_some());
    let promise = Promise::judge(mhz, &assessment.groups, &assessment.cpus, boost.as_ref());
    assessment.warnings.retain(|warning| warning.code != Code::BelowExpected);
    assessment.warnings.extend(promise.warning());
    assessment.expected = Some(promise.expected);
}
