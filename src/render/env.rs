//! The main figures as lines of `name=value`. No value needs quoting, in a shell, a CI job's output or a label.

use truehz_core::assessment::Assessment;
use truehz_core::stored::sheet::is_key;
use truehz_core::text::label;
use truehz_probe::units::Mhz;

/// An unknown value has no line.
pub fn render(assessment: &Assessment) -> String {
    let whole = |mhz: Option<Mhz>| mhz.map(|mhz| mhz.to_string());
    let values = [
        ("total_mhz", whole(assessment.total_compute_mhz)),
        ("mhz_per_cpu", whole(assessment.mhz_per_cpu())),
        ("cpus", Some(assessment.cpus.len().to_string())),
        // A saved report can hold any text here.
        ("kind", assessment.machine.kind.clone().filter(|kind| is_key(kind))),
        ("confidence", Some(label(&assessment.confidence))),
        ("work_mhz", whole(assessment.totals.work_mhz)),
    ];
    values.into_iter().filter_map(|(name, value)| Some(format!("truehz_{name}={}\n", value?))).collect()
}

/// For `apply`, whose stored total may be from an earlier reading than this run's.
pub(crate) fn render_stored(assessment: &Assessment, total: Mhz) -> String {
    if assessment.total_compute_mhz == Some(total) {
        return render(assessment);
    }
    let mut stored = assessment.clone();
    stored.total_compute_mhz = Some(total);
    stored.groups.iter_mut().for_each(|group| group.rated_mhz = total.times(1.0 / assessment.cpus.len() as f64));
    render(&stored)
}
