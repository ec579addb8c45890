//! One thing that holds some CPUs down, as a report lists it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use truehz_probe::cpuset::CpuSet;

use super::Cause;

/// One thing that holds some CPUs down, or may.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Limit {
    pub cause: Cause,
    /// Whether its value matches the measured clock, its alarm was on, or its counter moved during the run. A limit that
    /// is only possible is listed only for a machine that is slow.
    pub is_confirmed: bool,
    /// As a list such as `0-3,8`.
    #[schemars(with = "String")]
    pub cpus: CpuSet,
    /// What was seen, with its value.
    pub evidence: String,
    /// One command or action. truehz itself changes nothing.
    pub remedy: String,
    /// Whether the remedy is a line for the shell.
    #[serde(default)]
    pub is_command: bool,
    /// What can undo the remedy, or keep it from working.
    pub caveat: Option<String>,
    /// In `bench` and `watch`, when it began. Null if it was there from the start.
    pub began_seconds: Option<f64>,
}

/// Every remedy that is a command writes a setting of the running kernel.
const UNDONE: &str = "A reboot undoes that, and so can thermald, TLP or another power daemon.";

pub(super) enum Remedy {
    Command(String),
    Action(&'static str),
}

impl Limit {
    pub(super) fn confirmed(cause: Cause, cpus: CpuSet, evidence: String, remedy: Remedy) -> Self {
        let is_command = matches!(remedy, Remedy::Command(_));
        let remedy = match remedy {
            Remedy::Command(line) => line,
            Remedy::Action(words) => words.into(),
        };
        Self {
            cause,
            is_confirmed: true,
            cpus,
            evidence,
            remedy,
            is_command,
            caveat: is_command.then(|| UNDONE.into()),
            began_seconds: None,
        }
    }

    pub(super) fn possible(cause: Cause, cpus: CpuSet, evidence: String, remedy: Remedy) -> Self {
        Self { is_confirmed: false, ..Self::confirmed(cause, cpus, evidence, remedy) }
    }
}
