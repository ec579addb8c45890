//! `status`: whether the stored figure is in force and still true. It changes nothing.

mod agent;
mod judge;

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use schemars::JsonSchema;
use serde::Serialize;

pub(crate) use judge::State;

use super::apply::cures_cores_jobs;
use super::assess::Inquiry;
use super::decide::Rules;
use super::folder::Stored;
use super::other_configs::OtherConfigs;
use super::{ApplyError, Shape};
use crate::consult::SheetOptions;
use crate::machine::Machine;
use crate::model::SCHEMA;
use crate::model::units::Mhz;
use crate::model::warning::{Code, Warning};
use crate::nomad::Version;
use crate::nomad::api::{Client, Settings};
use crate::probe::{Span, Watch};
use crate::report::Report;

/// Even with a second reading, a run every quarter of an hour takes under 0.1% of the CPUs' time.
const SPAN: Span = Span { least: Duration::ZERO, most: Duration::from_millis(400) };

pub(crate) struct Options {
    pub config_dir: PathBuf,
    /// What the next boot would apply, where that is known. The figure is judged by its own options.
    pub shape: Option<Shape>,
    pub duration: Option<Duration>,
    pub with_work: bool,
    pub version: Version,
    pub sheet: Option<SheetOptions>,
    pub tolerance: f64,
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
    /// The stored figure, unless it is known not to be in force.
    pub applied_mhz: Option<Mhz>,
    pub warnings: Vec<Warning>,
    /// This run's short measurement. Null if the probe failed.
    pub report: Option<Report>,
}

/// Counts the CPUs that `apply` did, as far as they are still there.
fn select(machine: &mut Machine, shape: &Shape) -> Result<(), ApplyError> {
    let allowed = machine.host.topology.allowed.clone();
    Ok(machine.select(shape.cpus.as_ref().and_then(|cpus| cpus.within(&allowed)).unwrap_or(allowed))?)
}

pub(crate) fn status(mut machine: Machine, options: &Options, watch: Watch) -> Result<StatusReport, ApplyError> {
    let stored = Stored::read(&options.config_dir)?;
    let held = stored.found.whole();
    let shape =
        held.and_then(|held| Shape::from_key(&held.figure.policy)).or(options.shape.clone()).unwrap_or_default();
    select(&mut machine, &shape)?;
    let inquiry = Inquiry {
        shape: &shape,
        span: options.duration.map_or(SPAN, Span::exactly),
        with_work: options.with_work,
        version: options.version,
        is_strict: false,
        sheet: options.sheet.as_ref(),
        rules: Rules { tolerance: options.tolerance, force: false },
    };
    let assessment = inquiry.assess(&machine, &stored.found, watch)?;

    let others = OtherConfigs::read(&options.config_dir);
    let agent = options.nomad.as_ref().map(|settings| agent::ask(&Client::new(settings)?, others.node_id()));
    let answer = agent.as_ref().and_then(|agent| agent.as_ref().ok());
    let loaded = answer.and_then(|agent| OtherConfigs::loaded_after_ours(&agent.files));
    let (state, why) = judge::judge(&judge::Findings {
        found: &stored.found,
        winner: others.winner().or(loaded.as_ref().and_then(OtherConfigs::winner)),
        agent: agent.as_ref(),
        fit: &assessment.fit,
        decision: &assessment.decision,
        tolerance: options.tolerance,
    });

    let mut warnings = others.warnings();
    warnings.extend(assessment.fit.warning());
    match (&assessment.report, &assessment.failure) {
        (Some(report), _) => {
            let is_cured = held.is_some_and(|held| cures_cores_jobs(held, report));
            warnings.extend(
                report.warnings.iter().filter(|warning| !(is_cured && warning.code == Code::CoresJobs)).cloned(),
            );
        }
        (None, failure) => warnings
            .extend(failure.as_ref().map(|error| Code::NotMeasured.says(format!("Nothing was measured: {error}.")))),
    }
    if let Some(next) = options.shape.as_ref().map(Shape::key).filter(|next| *next != shape.key()) {
        warnings.push(Code::DiffersFromSettings.says(format!(
            "The stored figure was made with {}, and the settings say {next}, so the next boot will replace it. Make them agree.",
            shape.key()
        )));
    }
    let stored_mhz = held.map(|held| held.figure.total);
    let is_applied = match answer {
        Some(agent) => stored_mhz.map(Mhz::whole) == Some(agent.total),
        None => matches!(state, State::InForce | State::Drifted) && agent.is_none(),
    };
    Ok(StatusReport {
        schema: SCHEMA,
        state,
        why,
        path: stored.path.display().to_string(),
        checked_at: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
        stored_mhz,
        agent_mhz: answer.map(|agent| agent.total),
        applied_mhz: stored_mhz.filter(|_| is_applied),
        warnings,
        report: assessment.report,
    })
}
