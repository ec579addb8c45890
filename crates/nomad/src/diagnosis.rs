//! Why Nomad, left alone, would arrive at another CPU total.

use truehz_core::assessment::Assessment;
use truehz_core::rating::{Basis, Source, Verdict};
use truehz_core::words::counted;

use crate::Detection;

/// Totals that are this near each other, as a fraction, need no explanation.
const SAME_WITHIN: f64 = 0.01;

/// What is wrong with the claim that Nomad goes by.
fn fault_of_claim(assessment: &Assessment, detection: &Detection) -> Option<String> {
    let source = detection.source?.source()?;
    let group = assessment.groups.first()?;
    let claim = assessment.claims.iter().find(|claim| claim.source == source)?;
    match claim.verdict? {
        Verdict::Matches => None,
        Verdict::Unchecked if group.nominal_source == Some(source) => None,
        Verdict::Placeholder => Some(format!("that is a placeholder, since {}", claim.reason)),
        Verdict::Lower if source == Source::CpufreqBase => Some("the CPUs run faster than their base clock".into()),
        _ => Some(format!("that is {}", claim.reason)),
    }
}

/// Each cause, in words.
pub(super) fn differences(assessment: &Assessment, detection: &Detection) -> Vec<String> {
    let mut causes = Vec::new();
    let (Some(ours), Some(nomads)) = (assessment.total_compute_mhz, detection.detected_mhz) else { return causes };
    if (nomads as f64 / ours.get() - 1.0).abs() <= SAME_WITHIN {
        return causes;
    }
    // This comes first, since it speaks of the claim as "that".
    causes.extend(fault_of_claim(assessment, detection));
    if assessment.basis == Basis::Override {
        causes.push("you set the total yourself".into());
    }
    causes.extend(assessment.scale.map(|scale| format!("you scale the rating by {scale}")));
    if detection.cpus != assessment.cpus.len() {
        causes.push(format!("Nomad counts {}, not {}", counted(detection.cpus, "CPU"), assessment.cpus.len()));
    }
    if detection.is_uniform && assessment.groups.len() > 1 {
        causes.push("Nomad counts fast and slow cores alike".into());
    }
    if assessment.machine.quota_cpus.is_some_and(|quota| quota < assessment.cpus.len() as f64) {
        causes.push("Nomad ignores the cgroup quota".into());
    }
    causes
}
