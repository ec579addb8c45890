//! The report of `truehz apply`.

use truehz_core::assessment::Assessment;
use truehz_core::text::label;
use truehz_core::words::{change_in_mhz, in_mhz};
use truehz_nomad::provision::apply::ApplyReport;
use truehz_nomad::provision::{Action, Reason};

use super::layout::{BOLD, Page};
use super::table;

pub(super) const RESTART: &str = cfg_select! {
    windows => "Restart-Service nomad",
    target_os = "macos" => "restart the Nomad agent",
    _ => "sudo systemctl restart nomad",
};

const DISABLE: &str = cfg_select! {
    target_os = "linux" => "If truehz runs at boot, it will write the file again. Stop that with `sudo systemctl disable truehz`.",
    _ => "If truehz runs at boot, it will write the file again. Disable that task too.",
};

fn because(outcome: &ApplyReport) -> String {
    let mut parts = vec![outcome.reason.to_string()];
    parts.extend(outcome.differences.iter().cloned());
    if outcome.action == Action::Updated {
        parts.push("only --gpus or --per-core made a change".into());
    }
    parts.join("; ")
}

pub(super) fn this_run(page: &mut Page, assessment: &Assessment) {
    let basis = table::basis_in_words(assessment);
    let confidence = label(&assessment.confidence);
    page.field(
        "This run",
        &format!("{} in total ({basis}, {confidence} confidence)", in_mhz(assessment.total_compute_mhz)),
    );
    table::sheet(page, assessment);
    table::limits(page, assessment);
}

fn headline(outcome: &ApplyReport) -> &'static str {
    match (outcome.action, outcome.check) {
        _ if outcome.reason == Reason::WouldOverAllocate => "Refused to change",
        (Action::Unchanged, false) if outcome.refreshed => "Refreshed the meta in",
        (Action::Unchanged, true) if outcome.refreshed => "Would refresh the meta in",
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
    let change = change_in_mhz(outcome.nomad_before_mhz, outcome.nomad_after_mhz);
    let disable = if outcome.reason == Reason::Removed { format!(" {DISABLE}") } else { String::new() };
    format!("{} {} ({}). CPU total: {change}.{restart}{disable}", headline(outcome), outcome.path, because(outcome))
}

pub fn table(outcome: &ApplyReport) -> String {
    let mut page = Page::default();
    page.styled(BOLD, &format!("CPU total: {}", change_in_mhz(outcome.nomad_before_mhz, outcome.nomad_after_mhz)));
    page.hanging(&format!("{} ", headline(outcome)), &outcome.path);
    page.gap();
    if let Some(report) = &outcome.report {
        this_run(&mut page, &report.assessment);
    }
    page.field("Reason", &because(outcome));
    if outcome.per_core {
        page.field("Per core", "a dmidecode shim on Nomad's PATH reports the same MHz per core");
    }
    if let Some(report) = &outcome.report {
        page.gap();
        table::nomad(&mut page, report);
    }
    page.warnings(&outcome.warnings);
    if outcome.reason == Reason::Removed {
        page.gap();
        page.paragraph(DISABLE);
    }
    let reload = "sudo systemctl daemon-reload";
    match (outcome.restart_required, outcome.daemon_reload_required) {
        _ if outcome.reason == Reason::WouldOverAllocate => {}
        (true, _) if outcome.check => page.next("the same command without --check"),
        (false, _) if outcome.check => page.next("truehz status"),
        (true, needs_reload) => {
            page.gap();
            page.paragraph("This takes effect when the Nomad agent restarts. A reload is not enough.");
            let restart = if needs_reload { format!("{reload} && {RESTART}") } else { RESTART.into() };
            if outcome.is_unchecked_lowering {
                page.next(&format!("sudo truehz status, and if it finds that the jobs fit: {restart}"));
            } else {
                page.next(&restart);
            }
        }
        (false, true) => page.next(reload),
        (false, false) => page.next("truehz status"),
    }
    page.finish()
}

pub fn prometheus(outcome: &ApplyReport) -> String {
    let mut metrics = super::prometheus::Metrics::default();
    metrics.of_run(outcome.report.as_ref(), outcome.applied_mhz);
    metrics.warnings(&outcome.warnings, false);
    metrics.finish()
}
