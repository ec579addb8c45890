//! From what was found to one state. A pure function.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use strum::VariantArray;
use truehz_core::words::signed_percent;

use super::agent::Agent;
use super::fit::JobFit;
use super::loading;
use crate::provision::decide::{Decision, Reason};
use crate::provision::other_configs::Rival;
use crate::stored::drop_in::Found;
use crate::stored::hardware::Fit;
use crate::stored::record::{Record, StoredTotal};

/// The first that holds is the state.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema, VariantArray)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    NotApplied,
    Overridden,
    NotLoaded,
    RestartPending,
    OverAllocated,
    Drifted,
    AgentUnreachable,
    InForce,
}

pub(super) struct Findings<'a> {
    pub found: &'a Found,
    /// A file that is loaded later and sets the total.
    pub winner: Option<&'a Rival>,
    /// `None` if it was not asked.
    pub agent: Option<&'a Result<Agent>>,
    /// How it shows that the agent does not read the drop-in.
    pub not_loaded: Option<String>,
    pub jobs: Option<&'a JobFit>,
    pub fit: &'a Fit,
    /// What `apply` would decide now, with the stored total's options.
    pub decision: &'a Decision,
    pub tolerance: f64,
}

fn has_loaded(agent: &Agent, held: &StoredTotal) -> bool {
    agent.record.as_ref().is_some_and(|Record { stored, .. }| {
        stored.per_cpu == held.per_cpu && stored.fingerprint == held.fingerprint && stored.policy == held.policy
    })
}

fn by_agent(agent: &Agent, record: &Record) -> Option<(State, String)> {
    if !record.is_in_force(agent.capacity.total_mhz) {
        // Where all the later files could be read, one that overrides would have been found by name.
        let are_all_read =
            loading::loaded_after_drop_in(agent).is_some_and(|files| files.iter().all(|file| file.is_absolute()));
        if has_loaded(agent, &record.stored) && !are_all_read {
            return Some((
                State::Overridden,
                format!(
                    "the agent has loaded truehz's file, but a later -config gave it {} MHz",
                    agent.capacity.total_mhz
                ),
            ));
        }
        return Some((State::RestartPending, format!("the agent still has {} MHz", agent.capacity.total_mhz)));
    }
    let wanted = record.shimmed()?.mhz_per_core.whole();
    let guessed = agent.guessed_mhz.filter(|guessed| *guessed != wanted)?;
    Some((State::RestartPending, format!("the agent has the total, but {guessed} MHz for each core, not {wanted}")))
}

fn drift(findings: &Findings, held: &StoredTotal) -> Option<String> {
    if findings.decision.reason == Reason::OtherHardware {
        return Some(format!("the CPU total is for other hardware ({})", findings.fit.differences().join("; ")));
    }
    let now = findings.decision.stored.as_ref()?.total;
    if findings.decision.reason == Reason::Sheet {
        return (now != held.total).then(|| format!("the sheet now gives {now} MHz"));
    }
    let has_moved =
        findings.decision.reason == Reason::BeyondTolerance || !now.is_within(findings.tolerance, held.total);
    has_moved.then(|| format!("two readings give {now} MHz, {} from it", signed_percent(now.distance_from(held.total))))
}

/// The state, and why.
pub(super) fn judge(findings: &Findings) -> (State, String) {
    let stored = match findings.found {
        Found::Absent => return (State::NotApplied, "truehz has stored no CPU total on this node".into()),
        Found::Damaged(cause) => return (State::NotApplied, format!("truehz's file is damaged ({cause})")),
        Found::Whole(stored) => stored,
    };
    if let Some(Rival { name, total, .. }) = findings.winner {
        return (State::Overridden, format!("{name} loads later, and sets cpu_total_compute = {total}"));
    }
    if let Some(sign) = &findings.not_loaded {
        return (State::NotLoaded, format!("the agent does not read truehz's file, so no restart will help: {sign}"));
    }
    if let Some(Ok(agent)) = findings.agent
        && let Some(state) = by_agent(agent, stored)
    {
        return state;
    }
    if let Some(excess) = findings.jobs.and_then(JobFit::excess_now) {
        return (State::OverAllocated, excess);
    }
    if let Some(drift) = drift(findings, &stored.stored) {
        return (State::Drifted, drift);
    }
    match findings.agent {
        Some(Err(error)) => (State::AgentUnreachable, format!("{error:#}")),
        Some(Ok(_)) => (State::InForce, "the agent has the stored total, and this measurement agrees with it".into()),
        None => (State::InForce, "the stored total matches this measurement, and no other file overrides it. The agent was not asked (--offline), so it may still need a restart".into()),
    }
}
