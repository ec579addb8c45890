//! The one judge: whether a machine is as fast as it should be. Pure functions.
//!
//! The verdict of `check` and the warnings of every report come from the same [`Shortfall`]s, so they cannot disagree.

mod caps;
mod expected;
mod slow;
#[cfg(test)]
mod tests;
mod warnings;

pub use expected::Expected;
use schemars::JsonSchema;
use serde::Serialize;
pub use slow::Shortfall;
use slow::{Standard, Trust};
use strum::{Display, VariantArray};
use truehz_probe::cpuset::CpuSet;

use crate::machine::Evidence;
use crate::rating::Rating;
use crate::sheet::{Outcome, Standing};
use crate::text::label;
use crate::warning::Warning;
use crate::words::{above_or_below, counted};

/// A longer list of CPUs is given as a count, so that the verdict fits one short line.
const LONGEST_LIST: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema, Display, VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Health {
    Healthy,
    Slow,
    Unknown,
}

/// A verdict with its reason.
#[derive(Clone, Debug)]
pub struct Finding {
    pub health: Health,
    pub why: String,
    pub slow_cpus: CpuSet,
}

impl Finding {
    pub fn unknown(why: impl Into<String>) -> Self {
        Self { health: Health::Unknown, why: why.into(), slow_cpus: CpuSet::default() }
    }
}

/// All that the judge concludes from one reading.
pub(crate) struct Judgement {
    pub finding: Finding,
    pub is_throttled: bool,
    pub warnings: Vec<Warning>,
}

pub(crate) fn judge(
    evidence: Evidence,
    rating: &Rating,
    expected: Option<&Expected>,
    standing: Option<&Standing>,
) -> Judgement {
    let mut shortfalls = slow::shortfalls(evidence.host, rating, Trust::OnlyConfident);
    let is_below_base = shortfalls.iter().any(|shortfall| shortfall.standard == Standard::BaseClock);

    let mut warnings = warnings::about(evidence, rating, &shortfalls);
    warnings.extend(expected.and_then(Expected::warning));
    warnings.extend(standing.iter().flat_map(|standing| standing.warnings()));

    shortfalls.extend(expected.and_then(|expected| expected.shortfall.clone()));
    let finding = by_shortfalls(&shortfalls)
        .or_else(|| by_doubts(evidence, rating))
        .or_else(|| by_sheet(standing?, evidence.cpus))
        .unwrap_or_else(|| healthy(rating, evidence.cpus));
    log::debug!("reading: {}: {}", finding.health, finding.why);
    Judgement { finding, is_throttled: is_below_base || caps::is_held_low(evidence.host, evidence.cpus), warnings }
}

fn by_shortfalls(shortfalls: &[Shortfall]) -> Option<Finding> {
    let first = shortfalls.first()?;
    let listed = first.cpus.named();
    let subject = if listed.len() <= LONGEST_LIST { listed } else { counted(first.cpus.len(), "CPU") };
    Some(Finding {
        health: Health::Slow,
        why: format!("{subject} {}", first.in_words()),
        slow_cpus: shortfalls.iter().flat_map(|shortfall| shortfall.cpus.iter()).collect(),
    })
}

/// "Unknown", if the reading cannot show that the machine is sound.
fn by_doubts(evidence: Evidence, rating: &Rating) -> Option<Finding> {
    if let Err(reason) = evidence.measurement {
        return Some(Finding::unknown(format!("nothing was measured: {reason}")));
    }
    if let Some(name) = &evidence.host.platform.emulator {
        return Some(Finding::unknown(format!("emulated by {name}")));
    }
    if rating.is_confident() && slow::shortfalls(evidence.host, rating, Trust::All).is_empty() {
        return None;
    }
    let mut readings = rating.measurement.iter().flat_map(|measurement| &measurement.cpus);
    let doubt = readings.find_map(|cpu| cpu.doubts.first()).map(|doubt| format!(" ({})", label(doubt)));
    Some(Finding::unknown(format!("the measurement has low confidence{}", doubt.unwrap_or_default())))
}

fn by_sheet(standing: &Standing, cpus: &CpuSet) -> Option<Finding> {
    if let Outcome::Unreachable(cause) | Outcome::Faulty(cause) = &standing.outcome {
        return Some(Finding::unknown(cause));
    }
    let lag = standing.lag?;
    let why = format!("the CPUs are {} the sheet's readings of {} MHz", above_or_below(lag.distance()), lag.usual);
    Some(Finding { health: Health::Slow, why, slow_cpus: cpus.clone() })
}

fn healthy(rating: &Rating, cpus: &CpuSet) -> Finding {
    let clocks = || rating.groups.iter().filter_map(|group| group.clock);
    let clock = match clocks().min().zip(clocks().max()) {
        Some((low, high)) if low != high => format!(" at {low} to {high} MHz"),
        Some((only, _)) => format!(" at {only} MHz"),
        None => String::new(),
    };
    Finding {
        health: Health::Healthy,
        why: format!("{}{clock}", counted(cpus.len(), "CPU")),
        slow_cpus: CpuSet::default(),
    }
}
