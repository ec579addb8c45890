//! The one judge: whether a machine is as fast as it should be. Pure functions.
//!
//! The verdict of `check` and the warnings of every report come from the same shortfalls, so they cannot disagree.

mod expected;
mod slow;
#[cfg(test)]
mod tests;
mod warnings;

use std::collections::BTreeMap;

pub(crate) use expected::Promise;
use schemars::JsonSchema;
use serde::Serialize;
pub use slow::Thresholds;
use slow::{Shortfall, Standard, Trust};
use strum::{Display, VariantArray};
use truehz_probe::cpuset::CpuSet;
use truehz_probe::measurement::Measurement;
use truehz_probe::units::{Share, nearest, tidy};

use crate::advice::{Advice, Problem};
use crate::causes::{self, Cause, Inquiry, JudgedCpu, Limit};
use crate::machine::Evidence;
use crate::rating::Rating;
use crate::sheet::{Outcome, Standing};
use crate::text::label;
use crate::warning::{Code, Warning};
use crate::words::{counted, range};

/// A longer list of CPUs is given as a count, so that the verdict fits one short line.
const LONGEST_LIST: usize = 12;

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
pub struct HealthFinding {
    pub health: Health,
    pub why: String,
    /// What would make an unknown verdict known.
    pub advice: Option<Advice>,
    pub slow_cpus: CpuSet,
}

impl HealthFinding {
    pub fn unknown(why: impl Into<Problem>) -> Self {
        let Problem { cause, advice } = why.into();
        Self { health: Health::Unknown, why: cause, advice, slow_cpus: CpuSet::default() }
    }
}

/// All that the judge concludes from one reading.
pub(crate) struct Judgement {
    pub finding: HealthFinding,
    pub is_throttled: bool,
    pub limits: Vec<Limit>,
    pub warnings: Vec<Warning>,
}

/// A rated machine, and what it is held against.
#[derive(Clone, Copy)]
pub(crate) struct Case<'a> {
    pub evidence: Evidence<'a>,
    pub rating: &'a Rating,
    pub thresholds: &'a Thresholds,
    pub promise: Option<&'a Promise>,
    pub standing: Option<&'a Standing>,
}

impl Case<'_> {
    /// The measurement, unless its timings show no real clock.
    fn real_measurement(&self) -> Option<&Measurement> {
        if self.evidence.host.platform.emulator.is_some() { None } else { self.rating.measurement.as_ref() }
    }

    fn shortfalls(&self, trust: Trust) -> Vec<Shortfall> {
        let host = self.evidence.host;
        let Some(measurement) = self.real_measurement() else { return Vec::new() };
        let mut all = Vec::from_iter(self.promise.and_then(|promise| promise.shortfall.clone()));
        let mut below_base = slow::below_base(host, self.rating, measurement, trust, self.thresholds.expected);
        below_base.retain(|low| all.iter().all(|missed| low.cpus.outside(&missed.cpus).is_some()));
        all.extend(below_base);
        all.extend(slow::behind_peers(host, self.rating, measurement, trust));
        all.extend(self.standing.and_then(|standing| standing.lag).map(|lag| Shortfall {
            cpus: self.evidence.cpus.clone(),
            socket: None,
            standard: Standard::Sheet,
            found: lag.reading.get(),
            wanted: lag.usual.get(),
        }));
        all.extend(slow::over_max_steal(host, self.thresholds.max_steal, measurement));
        all
    }

    fn limits(&self, shortfalls: &[Shortfall]) -> Vec<Limit> {
        let Evidence { host, events, controls, .. } = self.evidence;
        let Some(measurement) = self.real_measurement() else { return Vec::new() };
        let mut wanted = BTreeMap::new();
        for shortfall in shortfalls.iter().filter(|shortfall| !shortfall.standard.is_steal()) {
            wanted.extend(shortfall.cpus.iter().map(|cpu| (cpu, shortfall.wanted)));
        }
        let mut cpus = Vec::new();
        for group in &self.rating.groups {
            cpus.extend(group.cpus.iter().map(|id| JudgedCpu {
                id,
                clock: measurement.of(id).and_then(slow::trusted_clock),
                base: group.base,
                maximum: host.maximum(id),
                wanted: wanted.get(&id).copied(),
            }));
        }
        let max_steal = self.thresholds.max_steal;
        let is_slow_by_steal = shortfalls.iter().any(|shortfall| shortfall.standard.is_steal());
        causes::find(Inquiry { host, cpus: &cpus, measurement, events, controls, max_steal, is_slow_by_steal })
    }

    /// Why the reading itself cannot show that the machine is sound.
    fn doubt(&self) -> Option<String> {
        if let Some(name) = &self.evidence.host.platform.emulator {
            return Some(format!("emulated by {name}"));
        }
        if self.rating.is_confident() && self.shortfalls(Trust::All).is_empty() {
            return None;
        }
        let readings = || self.rating.measurement.iter().flat_map(|measurement| &measurement.cpus);
        let lacked_time = readings().all(|cpu| cpu.doubts.iter().all(|doubt| doubt.is_for_lack_of_time()));
        if let Some(quota) = self.evidence.binding_quota()
            && lacked_time
        {
            return Some(format!("a quota of {} CPUs leaves too little time to measure. Raise it", tidy(quota)));
        }
        if let Err(reason) = self.evidence.measurement {
            return Some(format!("nothing was measured: {reason}"));
        }
        let doubt = readings().find_map(|cpu| cpu.doubts.first()).map(|doubt| format!(" ({})", label(doubt)));
        Some(format!("the measurement has low confidence{}", doubt.unwrap_or_default()))
    }

    /// Why the clock was not compared with anything that could have shown it to be slow.
    fn lack_of_standard(&self) -> Option<Problem> {
        match self.standing.map(|standing| &standing.outcome) {
            Some(Outcome::Unreachable(problem) | Outcome::Faulty(problem)) => return Some(problem.clone()),
            Some(Outcome::NoEntry) => return Some("the sheet has no entry for this kind of machine".into()),
            _ => {}
        }
        let has_base = self.rating.groups.iter().all(|group| group.base.is_some());
        let is_compared =
            has_base || self.promise.is_some() || self.standing.is_some_and(|standing| standing.has_readings);
        (!is_compared)
            .then(|| Advice::Expect.for_cause(format!("{}, and no base clock is stated", self.clocks_in_words())))
    }

    fn clocks_in_words(&self) -> String {
        let clocks = self.rating.groups.iter().filter_map(|group| Some(group.clock?.whole()));
        format!("{} at {} MHz", counted(self.evidence.cpus.len(), "CPU"), range(clocks))
    }

    fn finding(&self, shortfalls: &[Shortfall], limits: &[Limit]) -> HealthFinding {
        if !shortfalls.is_empty() {
            return slow_finding(shortfalls, limits);
        }
        if let Some(why) = self.doubt().map(Problem::from).or_else(|| self.lack_of_standard()) {
            return HealthFinding::unknown(why);
        }
        let why = with_evidence(self.clocks_in_words(), limits.first());
        HealthFinding { health: Health::Healthy, why, advice: None, slow_cpus: CpuSet::default() }
    }

    pub(crate) fn judge(self) -> Judgement {
        let Self { evidence, rating, .. } = self;
        let shortfalls = self.shortfalls(Trust::OnlyConfident);
        let limits = self.limits(&shortfalls);
        let finding = self.finding(&shortfalls, &limits);
        log::debug!("reading: {}: {}", finding.health, finding.why);

        let mut warnings = warnings::about(self, &shortfalls);
        warnings.extend(self.promise.and_then(Promise::warning));
        warnings.extend(self.standing.iter().flat_map(|standing| standing.warnings()));
        let is_pinned = limits.iter().any(|limit| limit.cause == Cause::Governor && limit.is_confirmed);
        if is_pinned {
            warnings.push(
                Code::Powersave.warning("The governor holds the clock down. Choose another governor, and run again."),
            );
        }
        let below_base = self
            .real_measurement()
            .map(|found| slow::below_base(evidence.host, rating, found, Trust::OnlyConfident, None));
        let is_throttled = is_pinned || below_base.is_some_and(|shortfalls| !shortfalls.is_empty());
        Judgement { finding, is_throttled, limits, warnings }
    }
}

fn with_evidence(why: String, limit: Option<&Limit>) -> String {
    match limit {
        Some(limit) => format!("{why}; {}", limit.evidence),
        None => why,
    }
}

/// How some shortfalls of one standard fall short, such as "at 800 of 2000 MHz".
fn in_words(standard: Standard, shortfalls: &[&Shortfall]) -> String {
    let found = range(shortfalls.iter().map(|shortfall| nearest(shortfall.found)));
    let wanted = range(shortfalls.iter().map(|shortfall| nearest(shortfall.wanted)));
    let Shortfall { found: first, wanted: first_wanted, .. } = shortfalls[0];
    match standard {
        Standard::BaseClock | Standard::PeersClock => format!("at {found} of {wanted} MHz"),
        Standard::ExpectedClock => format!("at {found} of the expected {wanted} MHz"),
        Standard::Sheet => format!("at {found} of the sheet's {wanted} MHz"),
        Standard::PeersWork => format!("doing {} of the other CPUs' work", Share::from(first / first_wanted)),
        Standard::PeersSteal | Standard::MaxSteal => {
            format!("losing {} of the time to steal", Share::from(1.0 - first))
        }
    }
}

/// Names all the slow CPUs, how they fall short of the first standard, and the confirmed cause.
fn slow_finding(shortfalls: &[Shortfall], limits: &[Limit]) -> HealthFinding {
    let slow_cpus: CpuSet = shortfalls.iter().flat_map(|shortfall| shortfall.cpus.iter()).collect();
    let listed = slow_cpus.named();
    let subject = if listed.len() <= LONGEST_LIST { listed } else { counted(slow_cpus.len(), "CPU") };
    let standard = shortfalls[0].standard;
    let alike: Vec<&Shortfall> = shortfalls.iter().filter(|shortfall| shortfall.standard == standard).collect();
    let is_also_steal = shortfalls.iter().any(|shortfall| shortfall.standard.is_steal());
    let explains = |limit: &&Limit| {
        let is_relevant = !limit.cause.takes_time() || (limit.cause == Cause::Steal && is_also_steal);
        limit.is_confirmed && is_relevant && limit.cpus.within(&slow_cpus).is_some()
    };
    let cause = if standard.is_steal() { None } else { limits.iter().find(explains) };
    HealthFinding {
        health: Health::Slow,
        advice: None,
        why: with_evidence(format!("{subject} {}", in_words(standard, &alike)), cause),
        slow_cpus,
    }
}
