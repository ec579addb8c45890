//! The report of `truehz status`.

use strum::VariantArray;
use truehz_core::text::label;
use truehz_nomad::provision::status::{State, StatusReport};
use truehz_probe::units::Mhz;

use super::apply::{RESTART, this_run};
use super::layout::{BAD, GOOD, Page, paint};
use super::prometheus::{Metrics, flag};

/// No line here may harm a running job.
fn next(status: &StatusReport) -> Option<&'static str> {
    const FIND_SCALE: &str = "truehz fleet plan, which finds a --scale at which the jobs fit";
    let is_restart_safe = status.fits_after_restart == Some(true);
    Some(match status.state {
        State::InForce => return None,
        State::NotApplied | State::Drifted => "sudo truehz apply --check, to see what apply would change",
        State::ApplyPending => "sudo truehz apply, with the same options, while Nomad is up",
        State::Registering => "sudo truehz status, in a minute. If it says the same, read Nomad's log",
        State::Unconfirmed => "truehz bench, to see the clock over time",
        State::OverAllocated => FIND_SCALE,
        State::RestartPending if is_restart_safe => RESTART,
        State::RestartPending if status.fits_after_restart == Some(false) => FIND_SCALE,
        State::RestartPending => {
            "sudo truehz status with the rights of node-policy.hcl, to see whether a restart is safe"
        }
        State::Overridden => {
            "sudo truehz apply --remove, rename the other file so that it sorts before zz-truehz.json, and apply again"
        }
        State::NotLoaded => "give truehz the agent's folder with --config-dir, and run truehz apply --check",
        State::AgentUnreachable if status.lacks_right => {
            "set TRUEHZ_TOKEN_FILE to a token with the rights of node-policy.hcl"
        }
        State::AgentUnreachable => {
            "check that Nomad runs, and NOMAD_ADDR. `truehz status --offline` leaves the agent out"
        }
    })
}

pub fn table(status: &StatusReport) -> String {
    let mut page = Page::default();
    let style = if status.state == State::InForce { GOOD } else { BAD };
    page.hanging(&paint(style.bold(), format!("{}: ", label(&status.state))), &status.why);
    page.gap();
    let stored = match status.stored_mhz {
        Some(mhz) => format!("{mhz} MHz, in {}", status.path),
        None => format!("none; it would be in {}", status.path),
    };
    page.field("Stored total", &stored);
    if let Some(mhz) = status.agent_mhz {
        page.field("Nomad uses", &format!("{mhz} MHz"));
    }
    if let Some(mhz) = status.allocated_mhz {
        page.field("Jobs hold", &format!("{mhz} MHz"));
    }
    status.unchecked.iter().for_each(|what| page.field("Not checked", what));
    if let Some(report) = &status.report {
        this_run(&mut page, &report.assessment);
    }
    page.warnings(&status.warnings);
    if let Some(next) = next(status) {
        page.next(next);
    }
    page.finish()
}

pub fn prometheus(status: &StatusReport) -> String {
    let mut metrics = Metrics::default();
    let states =
        State::VARIANTS.iter().map(|&state| (vec![("state", label(&state))], Some(flag(state == status.state))));
    metrics.gauge("state", "1 for the state that the stored total is in.", states);
    metrics.single("status_timestamp_seconds", "When this was written.", Some(status.checked_at as f64));
    metrics.single("stored_compute_hertz", "The CPU total in Nomad's drop-in.", status.stored_mhz.map(Mhz::hz));
    metrics.single(
        "agent_compute_hertz",
        "The CPU total that the running agent has.",
        status.agent_mhz.map(|mhz| mhz as f64 * 1e6),
    );
    metrics.single(
        "allocated_compute_hertz",
        "What the node's running jobs hold.",
        status.allocated_mhz.map(|mhz| mhz as f64 * 1e6),
    );
    metrics.of_run(status.report.as_ref(), status.applied_mhz);
    metrics.warnings(&status.warnings, true);
    metrics.finish()
}
