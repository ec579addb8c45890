//! `truehz check`: whether this machine is as fast as it should be.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use strum::{Display, VariantArray};
use truehz_probe::cpuset::CpuSet;
use truehz_probe::measurement::Measured;
use truehz_probe::{Aim, OnProgress, ProbeError, Request, Span};

use crate::machine::Machine;
use crate::rating;
use crate::rating::slow::Trust;
use crate::rating::{Policy, Rating, slow};
use crate::sheet::consult::Lookup;
use crate::sheet::{Outcome, Standing, Store};
use crate::text::label;
use crate::words::{above_or_below, counted};

/// The time limits of the two readings, of a thread that does not start or end, and of a sheet in Nomad. Together they
/// stay under 4 s, since node-problem-detector waits for 5.
const FIRST_READING: Duration = Duration::from_millis(700);
const SECOND_READING: Duration = Duration::from_millis(1000);
const THREAD_TIMEOUT: Duration = Duration::from_millis(350);
pub const SHEET_TIME_LIMIT: Duration = Duration::from_millis(600);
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
    pub slow_cpus: Option<CpuSet>,
}

impl Finding {
    pub fn unknown(why: impl Into<String>) -> Self {
        Self { health: Health::Unknown, why: why.into(), slow_cpus: None }
    }

    /// The verdict of two readings, of which the first was not healthy. Only the same CPUs twice count as slow.
    fn confirmed_by(self, second: Self) -> Self {
        let is_repeated =
            self.slow_cpus.zip(second.slow_cpus.as_ref()).is_some_and(|(first, second)| first.within(second).is_some());
        match second.health {
            Health::Slow if !is_repeated => Self::unknown("only one of two readings found these CPUs slow"),
            _ => second,
        }
    }
}

/// One reading, rated and judged.
pub struct Checked {
    pub finding: Finding,
    pub measured: Measured,
    pub rating: Rating,
    pub standing: Option<Standing>,
}

fn subject(cpus: &CpuSet) -> String {
    Some(cpus.named()).filter(|list| list.len() <= LONGEST_LIST).unwrap_or_else(|| counted(cpus.len(), "CPU"))
}

/// The verdict of one reading.
fn judge(machine: &Machine, measured: &Measured, rating: &Rating, standing: Option<&Standing>) -> Finding {
    let (host, cpus) = (&machine.host, &machine.cpus);
    if let Err(reason) = measured {
        return Finding::unknown(format!("nothing was measured: {reason}"));
    }
    if let Some(name) = &host.platform.emulator {
        return Finding::unknown(format!("emulated by {name}"));
    }
    let shortfalls = slow::of_each_cpu(host, rating, Trust::OnlyConfident);
    if let Some(first) = shortfalls.first() {
        let slow_cpus = Some(shortfalls.iter().flat_map(|shortfall| shortfall.cpus.iter()).collect());
        return Finding {
            health: Health::Slow,
            why: format!("{} {}", subject(&first.cpus), first.in_words()),
            slow_cpus,
        };
    }
    let readings = || rating.measurement.iter().flat_map(|measurement| &measurement.cpus);
    if !rating.is_confident() || !slow::of_each_cpu(host, rating, Trust::All).is_empty() {
        let doubt = readings().find_map(|cpu| cpu.doubts.first()).map(|doubt| format!(" ({})", label(doubt)));
        return Finding::unknown(format!("the measurement has low confidence{}", doubt.unwrap_or_default()));
    }
    match standing {
        Some(Standing { outcome: Outcome::Slower, deviation: Some(deviation), mhz_per_cpu: Some(entry), .. }) => {
            let why = format!("the CPUs are {} the sheet's {entry} MHz", above_or_below(*deviation));
            Finding { health: Health::Slow, why, slow_cpus: Some(cpus.clone()) }
        }
        Some(Standing { outcome: Outcome::Unreachable(cause) | Outcome::Faulty(cause), .. }) => Finding::unknown(cause),
        _ => {
            let clocks = || rating.groups.iter().filter_map(|group| group.clock);
            let clock = match clocks().min().zip(clocks().max()) {
                Some((low, high)) if low != high => format!(" at {low} to {high} MHz"),
                Some((only, _)) => format!(" at {only} MHz"),
                None => String::new(),
            };
            let why = format!("{}{clock}", counted(cpus.len(), "CPU"));
            Finding { health: Health::Healthy, why, slow_cpus: None }
        }
    }
}

pub struct Check<'a> {
    pub policy: Policy,
    pub with_work: bool,
    pub sheet: Option<&'a dyn Store>,
    pub tolerance: f64,
}

impl Check<'_> {
    fn request(&self, most: Duration) -> Request {
        let request = self.policy.request(Span { least: Duration::ZERO, most }, self.with_work);
        // A verdict needs no close mean of a clock that floats.
        Request { aim: Aim::Work, thread_timeout: THREAD_TIMEOUT, ..request }
    }

    /// Takes one reading, and a second unless the first is healthy. Returns the last one, with the verdict of both.
    pub fn run(&self, machine: &Machine, on_progress: OnProgress) -> Result<Checked, ProbeError> {
        let measured = machine.measure(self.request(FIRST_READING), on_progress)?;
        let rating = rating::rate(machine.with(&measured), &self.policy);
        let lookup = self.sheet.map(|store| Lookup::new(store, &rating, self.tolerance, false));
        let checked = |measured, mut rating| {
            let standing = lookup.as_ref().map(|lookup| lookup.apply_to(&mut rating, None, false));
            let finding = judge(machine, &measured, &rating, standing.as_ref());
            log::debug!("reading: {}: {}", finding.health, finding.why);
            Checked { finding, measured, rating, standing }
        };
        let first = checked(measured, rating);
        if first.finding.health == Health::Healthy {
            return Ok(first);
        }
        let measured = machine.measure(self.request(SECOND_READING), on_progress)?;
        let rating = rating::rate(machine.with(&measured), &self.policy);
        let second = checked(measured, rating);
        Ok(Checked { finding: first.finding.confirmed_by(second.finding), ..second })
    }
}
