//! The CPU total as a fragment of Nomad's configuration. No text from the machine goes into it.

use super::table;
use crate::model::text::{counted, label};
use crate::model::units::Mhz;
use crate::report::Report;

pub(crate) fn origin(report: &Report) -> String {
    format!(
        "{}, {}, {} confidence",
        counted(report.cpus.len(), "CPU"),
        table::basis_in_words(report),
        label(&report.confidence)
    )
}

pub(crate) fn render(total: Mhz, origin: &str) -> String {
    format!("# truehz: {origin}\nclient {{\n  cpu_total_compute = {total}\n}}\n")
}
