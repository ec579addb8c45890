//! The one judge: whether a machine is as fast as it should be. Pure functions.
//!
//! The verdict of `check` and the warnings of every report come from the same shortfalls, so they cannot disagree.

mod boost;
mod expected;
mod slow;
#[cfg(test)]
mod tests;
mod warnings;

use std::collections::BTreeMap;

pub(crate) use boost::Boost;
pub(crate) use expected::Promise;
use schemars::JsonSchema;
use serde::Serialize;
pub use slow::Thresholds;
use slow::{Shortfall, Standard, Trust, in_words};
use strum::{Display, VariantArray};
use truehz_probe::cpuset::CpuSet;
use truehz_probe::measurement::{Measurement, OneCore};
use truehz_probe::units::{Mhz, tidy};

use crate::advice::{Advice, Problem};
use crate::causes::{self, Cause, Inquiry, JudgedCpu, Limit};
use crate::machine::Evidence;
use crate::rating::{CoreGroup, Rating, lowest_base};
use crate::sheet::{Outcome, Standing};
use crate::text::label;
use crate::warning::{Code, Warning};
use crate::words::{counted, range};

/// A longer list of CPUs is given as a count, so that the verdict fits one short line.
const LONGEST_LIST: usize = 12;
/// What a line of 80 bytes has room for after "healthy: ".
const LONGEST_HEALTHY: usize = 70;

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
    pub boost: Option<&'a Boost>,
    pub standing: Option<&'a Standing>,
}

impl Case<'_> {
    /// The measurement, unless its timings show no real clock.
    fn real_measurement(&self) -> Option<&Measurement> {
        if self.evidence.host.platform.emulator.is_some() { None } else { self.rating.measurement.as_ref() }
    }

    /// How one core alone falls short, unless the operator expects no more, or a setting asks for that clock.
    fn one_core_shortfall(&self) -> Option<Shortfall> {
        let shortfall = self.boost?.shortfall()?;
        let alone = self.real_measurement()?.one_core?;
        let is_asked_for =
            |limit: &Limit| limit.is_confirmed && limit.cause.is_setting() && limit.cpus.contains(alone.cpu);
        let is_intended =
            self.promise.is_some_and(Promise::is_met) || self.limits(&[], Some(alone)).iter().any(is_asked_for);
        if is_intended { None } else { Some(shortfall) }
    }

    /// With `alone`, that CPU is judged by the clock that it reached alone.
    fn limits(&self, shortfalls: &[Shortfall], alone: Option<OneCore>) -> Vec<Limit> {
        let Evidence { host, events, controls, .. } = self.evidence;
        let Some(measurement) = self.real_measurement() else { return Vec::new() };
        let mut wanted: BTreeMap<_, f64> = BTreeMap::new();
        for shortfall in shortfalls.iter().filter(|shortfall| !shortfall.standard.is_steal()) {
            for cpu in shortfall.cpus.iter() {
                wanted.entry(cpu).and_modify(|mhz| *mhz = shortfall.wanted.max(*mhz)).or_insert(shortfall.wanted);
            }
        }
        let mut cpus = Vec::new();
        for group in &self.rating.groups {
            cpus.extend(group.cpus.iter().map(|id| JudgedCpu {
                id,
                clock: match alone {
                    Some(alone) if alone.cpu == id => Some(alone.mhz),
                    _ => measurement.of(id).and_then(slow::trusted_clock),
                },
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
            let cause = if self.evidence.host.platform.is_tcg { ", without KVM" } else { "" };
            return Some(format!("emulated by {name}{cause}"));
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
        if let Some(Promise { expected, .. }) = self.promise.filter(|promise| !promise.is_met()) {
            return Some(if expected.is_for_one_core {
                format!("{} MHz is for one core alone. Check again when the rest are idle", expected.mhz).into()
            } else {
                "the clock has low confidence, so the expected one was not checked".into()
            });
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

    /// The clock as a share of what it was held against.
    fn share_of_reference(&self) -> Option<String> {
        let percent = |distance: f64| format!("{:.0}%", 100.0 * (1.0 + distance));
        if let Some(Promise { expected, .. }) = self.promise {
            let subject = if expected.is_for_one_core { "one core at " } else { "" };
            return Some(format!("{subject}{} of the expected clock", percent(1.0 / (1.0 + expected.distance?) - 1.0)));
        }
        let mean = |value: fn(&CoreGroup) -> Option<Mhz>| self.rating.exact_mean_of(value);
        match mean(|group| group.base) {
            Some(base) => {
                // A board states only a maximum.
                let name = if mean(|group| lowest_base(&group.claims)).is_some() { "base" } else { "stated" };
                Some(format!("{} of the {name} clock", percent(mean(|group| group.clock)?.distance_from(base))))
            }
            None => Some(format!("{} of the sheet's rating", percent(self.standing?.deviation?))),
        }
    }

    /// The clocks, their share of the reference if there is room, and what is good to know.
    fn healthy_in_words(&self, remark: Option<String>) -> String {
        let clocks = self.clocks_in_words();
        let remark = remark.map(|remark| format!("; {remark}")).unwrap_or_default();
        let whole = self.share_of_reference().map(|share| format!("{clocks}, {share}{remark}"));
        whole.filter(|whole| whole.len() <= LONGEST_HEALTHY).unwrap_or(clocks + &remark)
    }

    fn finding(&self, shortfalls: &[Shortfall], limits: &[Limit]) -> HealthFinding {
        let (no_boost, faults): (Vec<Shortfall>, Vec<Shortfall>) =
            shortfalls.iter().cloned().partition(|shortfall| shortfall.standard == Standard::Boost);
        if !faults.is_empty() {
            return slow_finding(&faults, limits);
        }
        if let Some(why) = self.doubt().map(Problem::from).or_else(|| self.lack_of_standard()) {
            return HealthFinding::unknown(why);
        }
        let no_boost =
            no_boost.first().map(|shortfall| format!("no boost: {}", in_words(Standard::Boost, &[shortfall])));
        let confirmed = limits.iter().find(|limit| limit.is_confirmed).map(|limit| limit.evidence.clone());
        let why = self.healthy_in_words(no_boost.or(confirmed));
        HealthFinding { health: Health::Healthy, why, advice: None, slow_cpus: CpuSet::default() }
    }

    pub(crate) fn judge(self) -> Judgement {
        let Self { evidence, rating, .. } = self;
        let mut shortfalls = self.shortfalls(Trust::OnlyConfident);
        let one_core = self.one_core_shortfall();
        shortfalls.extend(one_core.clone());
        let limits = self.limits(&shortfalls, None);
        let finding = self.finding(&shortfalls, &limits);
        log::debug!("reading: {}: {}", finding.health, finding.why);

        let mut warnings = warnings::about(self, &shortfalls);
        warnings.extend(self.boost.zip(one_core).map(|(boost, shortfall)| boost.warning(&shortfall)));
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
    let evidence = cause.map(|limit| format!("; {}", limit.evidence)).unwrap_or_default();
    HealthFinding {
        health: Health::Slow,
        advice: None,
        why: format!("{subject} {}{evidence}", in_words(standard, &alike)),
        slow_cpus,
    }
}
