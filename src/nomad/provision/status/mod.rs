//! `status`: whether the stored total is in force and still true. It changes nothing.

mod agent;
mod judge;

use std::path::PathBuf;
use std::time::SystemTime;

use schemars::JsonSchema;
use serde::Serialize;

pub(crate) use judge::State;

use super::folder::DropInFile;
use super::other_configs::OtherConfigs;
use super::{ApplyError, Assessor};
use crate::machine::Machine;
use crate::model::SCHEMA;
use crate::model::units::Mhz;
use crate::model::warning::{Code, Warning};
use crate::nomad::api::{Client, Settings};
use crate::nomad::stored_policy;
use crate::probe::Watch;
use crate::rating::Policy;
use crate::report::Report;

pub(crate) struct Options {
    pub config_dir: PathBuf,
    /// A stored total is judged by its own policy, and not by this one.
    pub assessor: Assessor,
    /// Whether a settings file gave the policy, so that the next boot will apply it even if it is the default.
    pub has_settings_file: bool,
    /// `None` leaves the agent out.
    pub nomad: Option<Settings>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct StatusReport {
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
    pub warnings: Vec<Warning>,
    /// This run's short measurement. Null if the probe failed.
    pub report: Option<Report>,
}

/// Counts the CPUs that `apply` did, as far as they are still there.
fn select(machine: &mut Machine, policy: &Policy) -> Result<(), ApplyError> {
    let allowed = machine.host.topology.allowed.clone();
    Ok(machine.select(policy.cpus.as_ref().and_then(|cpus| cpus.within(&allowed)).unwrap_or(allowed))?)
}

pub(crate) fn status(mut machine: Machine, options: Options, watch: Watch) -> Result<StatusReport, ApplyError> {
    let file = DropInFile::read(&options.config_dir)?;
    let held = file.found.whole();
    let given = options.assessor.policy.clone();
    let policy = held.map_or(given.clone(), |held| held.stored.policy.clone());
    select(&mut machine, &policy)?;
    let assessor = Assessor { policy, ..options.assessor };
    let assessment = assessor.assess(&machine, &file.found, true, watch)?;

    let others = OtherConfigs::read(&options.config_dir);
    let agent = options.nomad.as_ref().map(|settings| agent::ask(&Client::new(settings)?, others.node_id()));
    let answer = agent.as_ref().and_then(|agent| agent.as_ref().ok());
    let loaded = answer.and_then(|agent| OtherConfigs::loaded_after_ours(&agent.files));
    let (state, why) = judge::judge(&judge::Findings {
        found: &file.found,
        winner: others.winner().or(loaded.as_ref().and_then(OtherConfigs::winner)),
        agent: agent.as_ref(),
        fit: &assessment.fit,
        decision: &assessment.decision,
        tolerance: assessor.tolerance.on(assessor.policy.basis),
    });

    let mut warnings = others.warnings();
    warnings.extend(assessment.fit.warning());
    let report = assessment.report(&machine, assessor.version, held);
    match (&report, &assessment.failure) {
        (Some(report), _) => warnings.extend(report.warnings.iter().cloned()),
        (None, Some(error)) => warnings.push(Code::NotMeasured.warning(format!("Nothing was measured: {error}."))),
        (None, None) => {}
    }
    if given != assessor.policy && (options.has_settings_file || given != Policy::default()) {
        warnings.push(Code::DiffersFromSettings.warning(format!(
            "The stored total was made with {}, and the settings say {}, so the next boot will replace it. Make them agree.",
            stored_policy::to_text(&assessor.policy),
            stored_policy::to_text(&given)
        )));
    }
    let stored_mhz = held.map(|held| held.stored.total);
    let is_applied = match answer {
        Some(agent) => stored_mhz.map(Mhz::whole) == Some(agent.total),
        None => matches!(state, State::InForce | State::Drifted) && agent.is_none(),
    };
    Ok(StatusReport {
        schema: SCHEMA,
        state,
        why,
        path: file.path.display().to_string(),
        checked_at: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
        stored_mhz,
        agent_mhz: answer.map(|agent| agent.total),
        applied_mhz: stored_mhz.filter(|_| is_applied),
        warnings,
        report,
    })
}
