//! Why Nomad, left alone, would arrive at another CPU total.

use truehz_core::machine::Evidence;
use truehz_core::rating::{Basis, Rating, Scale, Source, Verdict};
use truehz_core::report::Detection;
use truehz_core::words::counted;

/// Totals that are this near each other, as a fraction, need no explanation.
const SAME_WITHIN: f64 = 0.01;

/// What is wrong with the claim that Nomad goes by.
fn fault_of_claim(rating: &Rating, detection: &Detection) -> Option<String> {
    let (source, group) = (detection.source?.source()?, rating.groups.first()?);
    let claim = group.claims.iter().find(|claim| claim.source == source)?;
    match claim.verdict? {
        Verdict::Matches => None,
        Verdict::Unchecked if group.nominal_source == Some(source) => None,
        Verdict::Placeholder => Some(format!("that is a placeholder, since {}", claim.reason)),
        Verdict::Lower if source == Source::CpufreqBase => Some("the CPUs run faster than their base clock".into()),
        _ => Some(format!("that is {}", claim.reason)),
    }
}

/// Each cause, in words.
pub(super) fn differences(evidence: Evidence, rating: &Rating, detection: &Detection) -> Vec<String> {
    let mut causes = Vec::new();
    let (Some(ours), Some(nomads)) = (rating.total, detection.detected_mhz) else { return causes };
    if (nomads as f64 / ours.get() - 1.0).abs() <= SAME_WITHIN {
        return causes;
    }
    if rating.basis == Basis::Override {
        causes.push("you set the total yourself".into());
    }
    if rating.policy.scale != Scale::ONE {
        causes.push(format!("you scale the rating by {}", rating.policy.scale));
    }
    causes.extend(fault_of_claim(rating, detection));
    if detection.cpus != evidence.cpus.len() {
        causes.push(format!("Nomad counts {}, not {}", counted(detection.cpus, "CPU"), evidence.cpus.len()));
    }
    if detection.is_uniform && rating.groups.len() > 1 {
        causes.push("Nomad counts fast and slow cores alike".into());
    }
    if evidence.binding_quota().is_some() {
        causes.push("Nomad ignores the cgroup quota".into());
    }
    causes
}
