//! `status`: whether the stored total is in force and still true. It changes nothing.

mod fit;
mod judge;
mod loading;

use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::Result;
use fit::JobFit;
pub use judge::State;
use schemars::JsonSchema;
use serde::Serialize;
use truehz_core::SCHEMA;
use truehz_core::machine::Machine;
use truehz_core::rating::Policy;
use truehz_core::warning::{Code, Warning};
use truehz_probe::OnProgress;
use truehz_probe::units::Mhz;

use super::folder::DropInFile;
use super::other_configs::OtherConfigs;
use super::{Reviewer, failed_to};
use crate::Report;
use crate::api::{Client, Settings};
use crate::provision::agent;
use crate::provision::agent::{Agent, MissingRight};
use crate::stored::drop_in::Found;
use crate::stored::policy;
use crate::stored::record::Record;

pub struct Options {
    pub config_dir: PathBuf,
    /// A stored total is judged by its own policy, and not by this one.
    pub reviewer: Reviewer,
    /// Whether a settings file gave the policy, so that the next boot will apply it even if it is the default.
    pub has_settings_file: bool,
    /// `None` leaves the agent out.
    pub nomad: Option<Settings>,
}

#[derive(Serialize, JsonSchema)]
pub struct StatusReport {
    pub schema: u32,
    pub state: State,
    pub why: String,
    pub path: String,
    /// Seconds since 1970.
    pub checked_at: u64,
    pub stored_mhz: Option<Mhz>,
    /// Null if the agent was not asked, or did not answer. It can be 0.
    pub agent_mhz: Option<u64>,
    /// The stored total, unless it is known not to be in force.
    pub applied_mhz: Option<Mhz>,
    /// The MHz that the node's running jobs hold. Null unless all of them could be read.
    pub allocated_mhz: Option<u64>,
    /// Whether they fit the total that Nomad will have when it next starts. Null if that cannot be told.
    pub fits_after_restart: Option<bool>,
    /// What could not be checked, and why.
    pub unchecked: Vec<String>,
    pub warnings: Vec<Warning>,
    /// This run's short measurement. Null if the probe failed.
    pub report: Option<Report>,
    /// Whether Nomad refused the token.
    #[serde(skip)]
    pub lacks_right: bool,
}

/// Counts the CPUs that `apply` did, as far as they are still there.
fn select(machine: &mut Machine, policy: &Policy) -> Result<()> {
    let allowed = machine.host.topology.allowed.clone();
    Ok(machine.select(policy.cpus.as_ref().and_then(|cpus| cpus.within(&allowed)).unwrap_or(allowed))?)
}

/// `agent` is `None` if Nomad was not asked.
fn unchecked(agent: Option<&Result<Agent>>) -> Option<String> {
    const BY_AGENT: &str = "whether Nomad uses the stored total or needs a restart, and whether the running jobs fit";
    match agent {
        None => Some(format!("{BY_AGENT}, since --offline was given")),
        Some(Err(_)) => Some(format!("{BY_AGENT}, since Nomad could not be asked")),
        Some(Ok(agent)) => agent.allocations.unchecked(),
    }
}

/// A total from a sheet is still true only if its entry is.
fn unchecked_sheet(record: Option<&Record>, report: Option<&Report>) -> Option<String> {
    record?.stored.sheet.as_ref()?;
    let why = match &report?.assessment.sheet {
        None => "no --sheet was given",
        Some(sheet) if sheet.mhz_per_cpu.is_none() => "its entry could not be read",
        Some(_) => return None,
    };
    Some(format!("whether the sheet still gives this total, since {why}"))
}

/// Whether the reviewer's options, which are not those of the stored total, give a lower one.
fn asks_for_less(
    machine: &mut Machine,
    reviewer: &Reviewer,
    found: &Found,
    held: &Record,
    on_progress: OnProgress,
) -> Result<bool> {
    let given = &reviewer.policy;
    let stored = &held.stored;
    // A scale needs no reading, which on a busy node would blur the answer.
    if (Policy { scale: stored.policy.scale, ..given.clone() }) == stored.policy {
        return Ok(given.scale < stored.policy.scale);
    }
    select(machine, given)?;
    let assessment = reviewer.review(machine, found, None, &|| false, on_progress)?.assessment;
    Ok(assessment.and_then(|assessment| assessment.total_compute_mhz).is_some_and(|total| total < stored.total))
}

pub fn status(mut machine: Machine, options: Options, on_progress: OnProgress) -> Result<StatusReport> {
    let folder = std::path::absolute(&options.config_dir).map_err(failed_to("open", &options.config_dir))?;
    let file = DropInFile::read(&folder)?;
    let held = file.found.whole();
    let given = options.reviewer.policy.clone();
    let policy = held.map_or(given.clone(), |held| held.stored.policy.clone());
    let mut reviewer = Reviewer { policy: given.clone(), ..options.reviewer };
    let has_other_options = given != policy && (options.has_settings_file || given != Policy::default());
    let asks_for_less = match held {
        Some(held) if has_other_options => asks_for_less(&mut machine, &reviewer, &file.found, held, on_progress)?,
        _ => false,
    };
    select(&mut machine, &policy)?;
    reviewer.policy = policy;
    let review = reviewer.review(&machine, &file.found, None, &|| false, on_progress)?;

    let others = OtherConfigs::read(&folder);
    let agent = options.nomad.as_ref().map(|settings| {
        let client = Client::new(settings)?;
        agent::ask(&client, agent::identify(&client, &folder, &others)?)
    });
    let answer = agent.as_ref().and_then(|agent| agent.as_ref().ok());
    let later = OtherConfigs::loaded_later(answer.and_then(loading::loaded_after_drop_in).unwrap_or_default());
    let not_loaded = answer.and_then(|agent| loading::why_not_loaded(agent, &file.path, &others));
    let stored_mhz = held.map(|held| held.stored.total);
    let jobs = answer.map(|agent| {
        let is_untouched = not_loaded.is_some() || (held.is_none() && agent.record.is_none());
        let from_folder = || others.total_with(stored_mhz, others.detected(&machine.host, reviewer.version));
        JobFit::new(
            agent,
            if is_untouched { Some(agent.capacity.total_mhz) } else { later.total_set().or_else(from_folder) },
        )
    });
    let lacks_right = matches!(&agent, Some(Err(error)) if error.is::<MissingRight>());
    let is_registering = agent.is_some()
        && !lacks_right
        && stored_mhz
            .is_some_and(|stored| loading::is_registering(answer, others.agent_started_at(), &file.path, stored));
    let loaded_mhz = if not_loaded.is_none() { stored_mhz } else { None };
    let (state, why) = judge::judge(&judge::Findings {
        found: &file.found,
        winner: others.winner().or(later.winner()),
        is_registering,
        lower_options: asks_for_less.then_some(&given),
        not_loaded,
        jobs: jobs.as_ref(),
        agent: agent.as_ref(),
        fit: &review.fit,
        decision: &review.decision,
        reading: review.last_reading,
        tolerance: reviewer.tolerance.on(reviewer.policy.basis),
    });

    let mut warnings = Vec::from_iter(jobs.as_ref().and_then(JobFit::warning));
    if answer.is_some_and(|agent| !agent.is_eligible) {
        warnings.push(Code::Ineligible.warning(
            "This node is ineligible, so Nomad places no new job here. If nobody meant that, run `nomad node \
             eligibility -enable` with its id.",
        ));
    }
    warnings.extend(others.warnings(loaded_mhz));
    warnings.extend(review.fit.warning());
    let report = review.report(&machine, reviewer.version, held);
    let unchecked_sheet = unchecked_sheet(held, report.as_ref());
    match (&report, &review.failure) {
        (Some(report), _) => warnings.extend(report.assessment.warnings.iter().cloned()),
        (None, Some(error)) => warnings.push(Code::NotMeasured.warning(format!("Nothing was measured: {error}."))),
        (None, None) => {}
    }
    if has_other_options && state != State::ApplyPending {
        warnings.push(Code::DiffersFromSettings.warning(format!(
            "The stored total was made with {}, and the settings say {}, so the next apply will replace it. Make \
             them agree.",
            policy::to_text(&reviewer.policy),
            policy::to_text(&given)
        )));
    }
    let is_applied = match &agent {
        Some(Ok(agent)) => held.is_some_and(|held| held.is_in_force(agent.capacity.total_mhz)),
        Some(Err(_)) => false,
        None => matches!(state, State::InForce | State::ApplyPending | State::Drifted | State::Unconfirmed),
    };
    Ok(StatusReport {
        schema: SCHEMA,
        state,
        why,
        path: file.path.display().to_string(),
        checked_at: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
        stored_mhz,
        agent_mhz: answer.map(|agent| agent.capacity.total_mhz),
        applied_mhz: if is_applied { stored_mhz } else { None },
        allocated_mhz: jobs.as_ref().filter(|jobs| jobs.is_complete).map(|jobs| jobs.allocated),
        fits_after_restart: jobs.as_ref().and_then(JobFit::fits_after_restart),
        unchecked: unchecked(agent.as_ref()).into_iter().chain(unchecked_sheet).collect(),
        lacks_right,
        warnings,
        report,
    })
}
