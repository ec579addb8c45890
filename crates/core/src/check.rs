//! `truehz check`: whether this machine is as fast as it should be.

use std::time::Duration;

use truehz_probe::{Aim, OnProgress, ProbeError, Request, Span};

use crate::assess::assess;
use crate::assessment::Assessment;
use crate::judge::{Health, HealthFinding, Thresholds};
use crate::machine::Machine;
use crate::rating::{Policy, Tolerance};
use crate::sheet::Store;
use crate::sheet::consult::Lookup;

/// The time limits of the two readings, of a thread that does not start or end, and of a sheet on a server. Together with
/// the runs of one core, which a disturbed reading leaves out, they stay under 4 s, since node-problem-detector waits for 5.
const FIRST_READING: Duration = Duration::from_millis(700);
const SECOND_READING: Duration = Duration::from_millis(1000);
const THREAD_TIMEOUT: Duration = Duration::from_millis(350);
pub const SHEET_TIME_LIMIT: Duration = Duration::from_millis(600);
/// The verdict of a check, with the assessment of its last reading.
pub struct Checked {
    pub finding: HealthFinding,
    pub assessment: Assessment,
}

/// The verdict of two readings, of which the first was not healthy. Only the same CPUs twice count as slow.
fn confirmed(first: &HealthFinding, second: HealthFinding) -> HealthFinding {
    let is_either_slow = first.health == Health::Slow || second.health == Health::Slow;
    if is_either_slow && second.health != Health::Unknown && first.slow_cpus.within(&second.slow_cpus).is_none() {
        return HealthFinding::unknown("two readings disagree on which CPUs are slow");
    }
    second
}

pub struct Check<'a> {
    pub policy: Policy,
    pub thresholds: Thresholds,
    /// How long each reading takes, if that is not left to the time limits above.
    pub duration: Option<Duration>,
    pub with_work: bool,
    pub sheet: Option<&'a dyn Store>,
    pub tolerance: Tolerance,
}

impl Check<'_> {
    fn request(&self, most: Duration) -> Request {
        let span = self.duration.map_or(Span { least: Duration::ZERO, most }, Span::exactly);
        let request = self.policy.request(span, self.with_work);
        // A verdict needs no close mean of a clock that floats, and the judge explains a probe that got no time.
        Request { aim: Aim::Work, is_optional: true, thread_timeout: THREAD_TIMEOUT, ..request }
    }

    /// Takes one reading, and a second unless the first is healthy. Returns the last one, with the verdict of both.
    pub fn run(&self, machine: &Machine, on_progress: OnProgress) -> Result<Checked, ProbeError> {
        let measured =
            machine.measure_with_one_core(self.request(FIRST_READING), self.thresholds.expected, on_progress)?;
        let lookup =
            self.sheet.map(|store| Lookup::for_health(store, machine.with(&measured), &self.policy, self.tolerance));
        let first = assess(machine.with(&measured), &self.policy, &self.thresholds, lookup.as_ref());
        if first.finding.health == Health::Healthy {
            return Ok(Checked { finding: first.finding, assessment: first.assessment });
        }
        let measured =
            machine.measure_with_one_core(self.request(SECOND_READING), self.thresholds.expected, on_progress)?;
        let second = assess(machine.with(&measured), &self.policy, &self.thresholds, lookup.as_ref());
        Ok(Checked { finding: confirmed(&first.finding, second.finding), assessment: second.assessment })
    }
}
