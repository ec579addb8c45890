//! From what was found to one state. A pure function.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use strum::VariantArray;
use truehz_core::rating::{Basis, Policy};
use truehz_core::words::above_or_below;
use truehz_probe::units::Mhz;

use super::fit::JobFit;
use super::loading;
use crate::decide::{Decision, Reason};
use crate::provision::agent::Agent;
use crate::provision::other_configs::Rival;
use crate::stored::drop_in::Found;
use crate::stored::hardware::Fit;
use crate::stored::policy;
use crate::stored::record::{Record, StoredTotal};

/// The first that holds is the state.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema, VariantArray)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    NotApplied,
    Overridden,
    Registering,
    NotLoaded,
    RestartPending,
    OverAllocated,
    Drifted,
    Unconfirmed,
    AgentUnreachable,
    ApplyPending,
    InForce,
}

pub(super) struct Findings<'a> {
    pub found: &'a Found,
    /// A file that is loaded later and sets the total.
    pub winner: Option<&'a Rival>,
    /// `None` if it was not asked.
    pub agent: Option<&'a Result<Agent>>,
    /// Whether the agent has restarted with the drop-in, and the servers do not know that yet.
    pub is_registering: bool,
    /// How it shows that the agent does not read the drop-in.
    pub not_loaded: Option<String>,
    /// The options that `status` was given, if they ask for a lower total. No boot can store that.
    pub lower_options: Option<&'a Policy>,
    pub jobs: Option<&'a JobFit>,
    pub fit: &'a Fit,
    /// What `apply` would decide now, with the stored total's options.
    pub decision: &'a Decision,
    /// What the last measurement gave for one CPU.
    pub reading: Option<Mhz>,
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
    has_moved.then(|| {
        format!(
            "this node now measures {now} MHz, {} its stored total of {} MHz",
            above_or_below(now.distance_from(held.total)),
            held.total
        )
    })
}

/// A reading beside the stored rating. Both are for one CPU, before any `--scale`.
struct Compared {
    reading: Mhz,
    rating: Mhz,
}

impl Compared {
    fn distance(&self) -> f64 {
        self.reading.distance_from(self.rating)
    }

    fn in_words(&self) -> String {
        format!(
            "this node measures {} MHz per CPU, {} its stored rating of {} MHz",
            self.reading,
            above_or_below(self.distance()),
            self.rating
        )
    }

    /// A node may be faster than a base clock or its sheet's entry, but not slower.
    fn is_far(&self, held: &StoredTotal, tolerance: f64) -> bool {
        let may_be_faster = held.sheet.is_some() || held.basis == Basis::Nominal;
        self.distance() < -tolerance || (self.distance() > tolerance && !may_be_faster)
    }
}

/// The state by the last reading, where `apply` would change nothing.
fn by_reading(findings: &Findings, record: &Record) -> (State, String) {
    if record.stored.basis == Basis::Override {
        return (State::InForce, "the total is your own value, so no measurement is held against it".into());
    }
    let Some((reading, rating)) = findings.reading.zip(record.stored.unscaled_rating()) else {
        return (State::Unconfirmed, "nothing was measured, so the stored total could not be checked".into());
    };
    let compared = Compared { reading, rating };
    // `apply` compares rounded ratings, which may be just within the tolerance where the reading is just beyond it.
    if compared.is_far(&record.stored, findings.tolerance) && findings.decision.reason != Reason::WithinTolerance {
        return (
            State::Unconfirmed,
            format!(
                "{}. `apply` would keep the total, because {}",
                compared.in_words(),
                why_kept(findings.decision.reason)
            ),
        );
    }
    (State::InForce, compared.in_words())
}

fn why_kept(reason: Reason) -> &'static str {
    match reason {
        Reason::SheetUnreachable => "it cannot read the sheet",
        Reason::OtherLimits => "this process has cgroup limits of its own",
        Reason::OtherWorkload => "that is from another version of the workload",
        Reason::Unconfirmed => "two readings disagree",
        _ => "the reading has low confidence",
    }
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
    if findings.is_registering {
        return (
            State::Registering,
            "Nomad has restarted since the total was stored, and this node has not registered again yet".into(),
        );
    }
    if let Some(Ok(Agent { status, .. })) = findings.agent
        && matches!(status.as_str(), "down" | "disconnected")
    {
        return (State::AgentUnreachable, format!("Nomad has this node as {status}"));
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
    let (state, why) = by_reading(findings, stored);
    match (findings.agent, findings.lower_options) {
        _ if state != State::InForce => (state, why),
        (Some(Err(error)), _) => (State::AgentUnreachable, format!("{error:#}")),
        (_, Some(given)) => (
            State::ApplyPending,
            format!(
                "the options ({}) ask for a lower total than the stored one ({}). truehz lowers a total only while \
                 Nomad can show that the jobs fit",
                policy::to_text(given),
                policy::to_text(&stored.stored.policy)
            ),
        ),
        (Some(Ok(_)), None) => (state, format!("the agent has the stored total, and {why}")),
        (None, None) => (state, format!("no other file overrides the stored total, and {why}")),
    }
}
