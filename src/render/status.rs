//! The report of `truehz status`.

use strum::VariantArray;
use truehz_core::text::label;
use truehz_nomad::provision::status::{State, StatusReport};
use truehz_probe::units::Mhz;

use super::apply::{RESTART, this_run};
use super::layout::{BAD, GOOD, Page, paint};
use super::prometheus::{Metrics, flag};

fn next(status: &StatusReport) -> Option<&'static str> {
    match status.state {
        State::NotLoaded => {
            Some("give the agent that folder with -config, or give truehz the agent's with --config-dir")
        }
        State::RestartPending if status.fits_after_restart == Some(false) => {
            Some("nomad node drain -enable -self, and then restart Nomad")
        }
        State::OverAllocated => Some("nomad node drain -enable -self, or stop some of its jobs"),
        State::InForce => None,
        State::NotApplied | State::Drifted => Some("sudo truehz apply"),
        State::Overridden => Some("remove the other cpu_total_compute, and restart Nomad"),
        State::RestartPending => Some(RESTART),
        State::AgentUnreachable => {
            Some("start Nomad or check NOMAD_ADDR; `truehz status --offline` leaves the agent out")
        }
    }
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
    super::table::warnings(&mut page, &status.warnings);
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
