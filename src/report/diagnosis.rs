//! Why Nomad, left alone, would arrive at another figure.

use super::Report;
use crate::model::text::label;
use crate::nomad::DetectedFrom;
use crate::rating::{Basis, Claim, Source, Verdict};

const SAME_WITHIN: f64 = 0.01;

pub(crate) enum Cause<'a> {
    Override,
    Placeholder(&'a Claim),
    OtherClock(&'a Claim),
    OtherCount { nomads: usize, ours: usize },
    OneSpeedForAll,
    Quota,
}

/// What is wrong with the claim that Nomad goes by.
fn by_claim(report: &Report) -> Option<Cause<'_>> {
    let source = match report.nomad.source? {
        DetectedFrom::Wmi | DetectedFrom::Sysctl => label(&Source::Cpuinfo),
        other => label(&other),
    };
    let claim = report.claims.iter().find(|claim| claim.source.to_string() == source)?;
    match claim.verdict? {
        Verdict::Placeholder => Some(Cause::Placeholder(claim)),
        Verdict::Matches => None,
        Verdict::Unchecked if report.kinds[claim.kind].rated_source == Some(claim.source) => None,
        _ => Some(Cause::OtherClock(claim)),
    }
}

pub(crate) fn why_nomad_differs(report: &Report) -> Vec<Cause<'_>> {
    let mut causes = Vec::new();
    let (Some(ours), Some(nomads)) = (report.total_compute_mhz, report.nomad.detected_mhz) else { return causes };
    if (nomads as f64 / ours.get() - 1.0).abs() <= SAME_WITHIN {
        return causes;
    }
    if report.basis == Basis::Override {
        causes.push(Cause::Override);
    }
    causes.extend(by_claim(report));
    if report.nomad.cpus != report.cpus.len() {
        causes.push(Cause::OtherCount { nomads: report.nomad.cpus, ours: report.cpus.len() });
    }
    if report.nomad.is_uniform && report.kinds.len() > 1 {
        causes.push(Cause::OneSpeedForAll);
    }
    if report.machine.quota_cpus.is_some_and(|quota| quota < report.cpus.len() as f64) {
        causes.push(Cause::Quota);
    }
    causes
}
