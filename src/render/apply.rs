//! The report of `truehz apply`.

use super::layout::{BOLD, Page, paint};
use super::table;
use crate::model::text::label;
use crate::model::units::in_mhz;
use crate::nomad::provision::Action;
use crate::nomad::provision::apply::ApplyReport;

pub(super) const RESTART: &str = cfg_select! {
    windows => "Restart-Service nomad",
    target_os = "macos" => "restart the Nomad agent",
    _ => "sudo systemctl restart nomad",
};

fn because(outcome: &ApplyReport) -> String {
    let mut parts = vec![outcome.reason.to_string()];
    parts.extend(outcome.differences.iter().cloned());
    if outcome.action == Action::Updated {
        parts.push("only --gpus or --per-core made a change".into());
    }
    parts.join("; ")
}

pub(super) fn this_run(page: &mut Page, report: &crate::report::Report) {
    let (basis, confidence) = (table::basis_in_words(report), label(&report.confidence));
    page.field("This run", &format!("{} ({basis}, {confidence} confidence)", in_mhz(report.total_compute_mhz)));
    table::sheet(page, report);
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
    format!("{} {} ({}).{restart}", headline(outcome), outcome.path, because(outcome))
}

pub(crate) fn table(outcome: &ApplyReport) -> String {
    let mut page = Page::default();
    page.hanging(&paint(BOLD, format!("{} ", headline(outcome))), &outcome.path);
    page.gap();
    page.field("Old", &in_mhz(outcome.previous_mhz));
    page.field("New", &in_mhz(outcome.total_compute_mhz));
    if let Some(report) = &outcome.report {
        this_run(&mut page, report);
        page.field("Nomad alone", &table::nomad_alone(report));
    }
    page.field("Because", &because(outcome));
    if outcome.per_core {
        page.field("Per core", "truehz stands in for dmidecode on the Nomad unit's PATH");
    }
    page.warnings(&outcome.warnings);
    let reload = "sudo systemctl daemon-reload";
    match (outcome.restart_required, outcome.daemon_reload_required) {
        (true, _) if outcome.check => page.next("the same command without --check"),
        (false, _) if outcome.check => page.next("truehz status"),
        (true, needs_reload) => {
            page.gap();
            page.paragraph("Restart the Nomad agent for this to take effect. A reload is not enough.");
            page.next(&if needs_reload { format!("{reload} && {RESTART}") } else { RESTART.into() });
        }
        (false, true) => page.next(reload),
        (false, false) => page.next("truehz status"),
    }
    page.finish()
}

pub(crate) fn prometheus(outcome: &ApplyReport) -> String {
    let mut metrics = super::prometheus::Metrics::default();
    metrics.of_run(outcome.report.as_ref(), outcome.applied_mhz);
    metrics.warnings(&outcome.warnings, false);
    metrics.finish()
}
