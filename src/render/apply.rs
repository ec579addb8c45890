//! The report of `truehz apply`.

use schemars::JsonSchema;
use serde::Serialize;

use super::layout::{BOLD, Page, paint};
use super::table;
use crate::model::text::label;
use crate::model::units::Mhz;
use crate::model::warning::Warning;
use crate::provision::Reason;
use crate::report::Report;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Action {
    Created,
    Replaced,
    /// The figure stayed, but GPU meta or the dmidecode stand-in changed.
    Updated,
    Removed,
    Unchanged,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct ApplyReport {
    pub schema: u32,
    pub path: String,
    /// With `--check` nothing was written, and the other keys say what would have been.
    pub check: bool,
    pub changed: bool,
    /// Nomad reads the figure only when the agent starts.
    pub restart_required: bool,
    /// The Nomad unit's drop-in changed, so `systemctl daemon-reload` must come before the restart.
    pub daemon_reload_required: bool,
    pub action: Action,
    pub reason: Reason,
    pub previous_mhz: Option<Mhz>,
    /// The figure in force now. This run's own is in `report`.
    pub total_compute_mhz: Option<Mhz>,
    pub per_core: bool,
    pub warnings: Vec<Warning>,
    /// Null after `--remove`, and when the run was refused.
    pub report: Option<Report>,
}

fn headline(outcome: &ApplyReport) -> &'static str {
    match (outcome.action, outcome.check) {
        (Action::Unchanged, _) => "Unchanged:",
        (Action::Created, false) => "Created",
        (Action::Created, true) => "Would create",
        (Action::Replaced, false) => "Replaced",
        (Action::Replaced, true) => "Would replace",
        (Action::Updated, false) => "Updated",
        (Action::Updated, true) => "Would update",
        (Action::Removed, false) => "Removed",
        (Action::Removed, true) => "Would remove",
    }
}

/// One line, for formats that cannot say what happened.
pub(crate) fn summary(outcome: &ApplyReport) -> String {
    let restart =
        if outcome.restart_required && !outcome.check { " Restart the Nomad agent for it to take effect." } else { "" };
    format!("{} {} ({}).{restart}", headline(outcome), outcome.path, outcome.reason.in_words())
}

pub(crate) fn table(outcome: &ApplyReport) -> String {
    let mut page = Page::default();
    page.hanging(&paint(BOLD, format!("{} ", headline(outcome))), &outcome.path);
    page.gap();
    let figure = |mhz: Option<Mhz>| mhz.map_or("none".into(), |mhz| format!("{mhz} MHz"));
    page.field("Old", &figure(outcome.previous_mhz));
    page.field("New", &figure(outcome.total_compute_mhz));
    if let Some(report) = &outcome.report {
        page.field(
            "This run",
            &format!(
                "{} ({}, {} confidence)",
                figure(report.total_compute_mhz),
                table::basis_in_words(report),
                label(&report.confidence)
            ),
        );
        page.field("Nomad alone", &table::nomad_alone(report));
    }
    let extras = if outcome.action == Action::Updated { "; only --gpus or --per-core made a change" } else { "" };
    page.field("Because", &format!("{}{extras}", outcome.reason.in_words()));
    if outcome.per_core {
        page.field("Per core", "truehz stands in for dmidecode on the Nomad unit's PATH");
    }
    page.warnings(&outcome.warnings);
    if outcome.restart_required && !outcome.check {
        page.gap();
        let reload =
            if outcome.daemon_reload_required { "Run `systemctl daemon-reload`, then restart" } else { "Restart" };
        page.paragraph(&format!("{reload} the Nomad agent for this to take effect. A reload is not enough."));
    }
    page.finish()
}
