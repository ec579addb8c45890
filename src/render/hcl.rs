//! The CPU total as a fragment of Nomad's configuration. No text from the machine goes into it.

use truehz_core::assessment::Assessment;
use truehz_core::text::label;
use truehz_core::words::counted;
use truehz_probe::units::Mhz;

use super::table;

pub(crate) fn origin(assessment: &Assessment) -> String {
    format!(
        "{}, {}, {} confidence",
        counted(assessment.cpus.len(), "CPU"),
        table::basis_in_words(assessment),
        label(&assessment.confidence)
    )
}

pub fn render(total: Mhz, origin: &str) -> String {
    format!("# truehz: {origin}\nclient {{\n  cpu_total_compute = {total}\n}}\n")
}
