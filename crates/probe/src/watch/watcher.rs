//! Polls the light samplers and the system's times, and keeps the tallies.

use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use super::family::Family;
use super::placement::{self, Placement};
use super::tally::{self, CpuTally, Means, Subject, Sums, Told};
use super::{CpuConditions, Moment, Note, Reading, Summary, verdict};
use crate::cpuset::{CpuId, CpuSet};
use crate::intervals::Intervals;
use crate::sys::cgroup::Quotas;
use crate::sys::{self, CpuTimes};
use crate::units::{Mhz, tidy};
use crate::{LIGHT_THREAD_NAME, LightSamplers, LightSamples, ProbeError};

const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
/// The pause is this many times what a poll cost, so that polling takes 0.25% of one CPU however many threads there are.
const PAUSE_PER_COST: u32 = 400;
/// A longer pause would miss too much. It is longer only once polling has taken 0.8% of a CPU, beyond an allowance for
/// reading many new threads.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const LEAST_TIME_PER_COST: u32 = 125;
const ALLOWANCE: Duration = Duration::from_millis(80);
/// Over a longer interval, in seconds, the waits of threads that have ended cannot be estimated.
const LONGEST_ESTIMATED: f64 = 0.5;
/// An older sample says nothing of a CPU now. An idle CPU is sampled every 100 ms.
const STALE_AFTER: Duration = Duration::from_millis(500);
/// A CPU that is busy for less of the time than this is idle.
const IDLE_BELOW: f64 = 0.1;
/// A shorter run has under 30 samples of a CPU, and under 20 steps of the system's times.
const SHORTEST_JUDGED: f64 = 0.2;
/// The system counts time in steps of 10 ms, so a shorter point of the timeline would show mostly those.
const SHORTEST_POINT: Duration = Duration::from_millis(250);

/// What to watch, and what the caller knows of the machine.
pub struct Setup {
    pub cpus: CpuSet,
    pub subject: Subject,
    /// For each CPU, the position of the first that has the same type of core.
    pub core_types: Vec<usize>,
    pub is_guest: bool,
    pub is_emulated: bool,
}

/// One point of the timeline.
#[derive(Clone, Copy, Default)]
struct Point {
    /// From the start of the run. It is zero for an interval in which no point began.
    end: Duration,
    sums: Sums,
    /// Whether idle CPUs count in it, so that its clock says nothing of the clock under load.
    has_idle: bool,
}

impl AddAssign for Point {
    fn add_assign(&mut self, other: Self) {
        self.end = self.end.max(other.end);
        self.sums += other.sums;
        self.has_idle |= other.has_idle;
    }
}

/// The tallies at one moment of a run. The default is its start.
#[derive(Clone, Default)]
pub struct Mark {
    at: Duration,
    tallies: Vec<CpuTally>,
}

pub struct Watcher {
    setup: Setup,
    samplers: LightSamplers,
    latest: Vec<LightSamples>,
    sampled_at: Vec<Duration>,
    /// The command's CPU time on CPUs whose samples were stale, and that which was missed in long intervals.
    stale_seconds: f64,
    missed_seconds: f64,
    has_failed_read: bool,
    family: Option<Family>,
    /// Where the command's threads were last seen to run.
    last_seen: Placement,
    cpu_seconds: f64,
    times: BTreeMap<CpuId, CpuTimes>,
    quotas: Quotas,
    /// As of the last poll, and as of the start of the point that is still open.
    now: Mark,
    point: Mark,
    timeline: Intervals<Point>,
    began: Instant,
    /// The CPU time of the last two polls, and of all.
    poll_costs: [Duration; 2],
    all_polls_cost: Duration,
}

fn is_idle(tally: &CpuTally) -> bool {
    tally.busy.max(tally.wanted) < IDLE_BELOW * tally.wall
}

impl Watcher {
    pub fn start(setup: Setup) -> Result<Self, ProbeError> {
        let samplers = LightSamplers::start(&setup.cpus)?;
        Ok(Self {
            latest: (0..setup.cpus.len()).map(|index| samplers.collect(index).unwrap_or_default()).collect(),
            sampled_at: vec![Duration::ZERO; setup.cpus.len()],
            stale_seconds: 0.0,
            missed_seconds: 0.0,
            has_failed_read: false,
            times: sys::cpu_times(),
            quotas: Quotas::of_this_process(),
            now: Mark { at: Duration::ZERO, tallies: vec![CpuTally::default(); setup.cpus.len()] },
            point: Mark::default(),
            timeline: Intervals::new(SHORTEST_POINT),
            last_seen: Placement::new(),
            cpu_seconds: 0.0,
            family: if setup.subject == Subject::Command { Family::new() } else { None },
            began: Instant::now(),
            poll_costs: [Duration::ZERO; 2],
            all_polls_cost: Duration::ZERO,
            setup,
            samplers,
        })
    }

    pub fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    /// How long from now until the next poll is due.
    pub fn pause(&self) -> Duration {
        let usual_cost = self.poll_costs[0].min(self.poll_costs[1]);
        let due = self.now.at + (usual_cost * PAUSE_PER_COST).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        due.max(self.all_polls_cost.saturating_sub(ALLOWANCE) * LEAST_TIME_PER_COST).saturating_sub(self.elapsed())
    }

    fn told(&self) -> Told {
        if self.times.is_empty() || self.has_failed_read {
            Told::Nothing
        } else if self.setup.is_guest && self.times.values().all(|since_boot| since_boot.steal == 0.0) {
            Told::AllButSteal
        } else {
            Told::All
        }
    }

    /// Each CPU's times since the last poll.
    fn cpu_times(&mut self) -> BTreeMap<CpuId, CpuTimes> {
        let earlier = std::mem::replace(&mut self.times, sys::cpu_times());
        self.has_failed_read |= earlier.is_empty() != self.times.is_empty();
        let grown = |cpu: CpuId| {
            let before = earlier.get(&cpu)?;
            let now = self.times.get(&cpu)?;
            // A steal counter can run backwards.
            Some((
                cpu,
                CpuTimes { busy: (now.busy - before.busy).max(0.0), steal: (now.steal - before.steal).max(0.0) },
            ))
        };
        self.setup.cpus.iter().filter_map(grown).collect()
    }

    /// Adds the command's times to the tallies of one interval.
    fn add_command(&mut self, tallies: &mut [CpuTally], cpu_times: &BTreeMap<CpuId, CpuTimes>, has_ended: bool) {
        let Some(family) = &mut self.family else { return };
        let usage = family.look(tallies[0].wall, has_ended);
        self.cpu_seconds += usage.cpu_seconds;
        self.has_failed_read |= family.has_failed() || self.times.is_empty();
        if tallies[0].wall > LONGEST_ESTIMATED {
            self.missed_seconds += usage.unseen_seconds;
        }
        usage.busiest.inspect(|process| self.quotas.follow(process));
        let placement = placement::place(&usage, &self.last_seen, cpu_times);
        if usage.busiest.is_some() {
            self.last_seen.clone_from(&usage.by_cpu);
        }
        for (cpu, tally) in self.setup.cpus.iter().zip(&mut *tallies) {
            tally.command = placement.get(&cpu).copied().unwrap_or_default();
            tally.rivals = if usage.allowed.contains(&cpu) { tally.busy - tally.command } else { 0.0 };
        }

        let demand = usage.counted_demand + usage.sampled_demand;
        let steal: f64 = tallies.iter().map(CpuTally::commands_steal).sum();
        let wanted = demand + steal * usage.counted_demand / demand.max(f64::MIN_POSITIVE);
        // It wanted the CPUs on which it ran, or if it got no time at all, those on which it last did.
        let places = if usage.cpu_seconds > 0.0 { &placement } else { &self.last_seen };
        let all: f64 = places.values().sum();
        for (cpu, tally) in self.setup.cpus.iter().zip(tallies) {
            tally.wanted = places.get(&cpu).map_or(0.0, |ran| wanted * ran / all.max(f64::MIN_POSITIVE));
        }
    }

    /// Adds the new samples to the tallies of one interval.
    fn add_samples(&mut self, tallies: &mut [CpuTally]) {
        let mut best = vec![0.0f64; tallies.len()];
        for (index, latest) in self.latest.iter_mut().enumerate() {
            if let Some(samples) = self.samplers.collect(index) {
                (*latest, self.sampled_at[index]) = (samples, self.now.at);
            } else if self.now.at > self.sampled_at[index] + STALE_AFTER {
                self.stale_seconds += tallies[index].command;
            }
            let core_type = self.setup.core_types[index];
            best[core_type] = best[core_type].max(latest.best_adds_per_cycle);
        }
        for (index, tally) in tallies.iter_mut().enumerate() {
            tally.by_wall = Means::of_samples(&self.latest[index], tally.wall);
            tally.by_command = Means::of_samples(&self.latest[index], tally.command);
            tally.best_adds_per_cycle = best[self.setup.core_types[index]];
            self.samplers.set_idle(index, !self.times.is_empty() && is_idle(tally));
        }
    }

    /// Adds what happened since the last poll to the tallies.
    pub fn poll(&mut self) {
        self.poll_workload(false);
    }

    fn poll_workload(&mut self, has_ended: bool) {
        let cost_before = sys::thread_time();
        let at = self.elapsed();
        let wall = (at - std::mem::replace(&mut self.now.at, at)).as_secs_f64();
        let cpu_times = self.cpu_times();
        let throttled = self.quotas.take_throttled().as_secs_f64() / self.setup.cpus.len() as f64;
        let of_cpu = |cpu| {
            let CpuTimes { busy, steal } = cpu_times.get(&cpu).copied().unwrap_or_default();
            CpuTally { wall, busy, steal, throttled, ..CpuTally::default() }
        };
        let mut tallies: Vec<CpuTally> = self.setup.cpus.iter().map(of_cpu).collect();
        self.add_command(&mut tallies, &cpu_times, has_ended);
        self.add_samples(&mut tallies);
        for (whole, tally) in self.now.tallies.iter_mut().zip(tallies) {
            *whole += tally;
        }
        if at >= self.point.at + self.timeline.width() {
            self.close_point();
        }
        let cost = sys::thread_time().saturating_sub(cost_before).saturating_sub(sys::THREAD_TIME_STEP);
        self.poll_costs = [cost, self.poll_costs[0]];
        self.all_polls_cost += cost;
    }

    /// Polls on a thread of its own for as long as `work` runs, and calls `after_poll` each time.
    pub fn around<T>(
        &mut self,
        work: impl FnOnce() -> T,
        mut after_poll: impl FnMut(&Self) + Send,
    ) -> Result<T, ProbeError> {
        let first_cpu = self.setup.cpus.iter().next().unwrap_or_default();
        thread::scope(|scope| {
            // Nothing is sent. The polling ends when the sender is dropped, which a panic in `work` does too.
            let (_sender, receiver) = mpsc::channel::<()>();
            let poll = move || {
                while receiver.recv_timeout(self.pause()) == Err(RecvTimeoutError::Timeout) {
                    self.poll();
                    after_poll(self);
                }
                self.poll_workload(true);
            };
            let spawned = thread::Builder::new().name(LIGHT_THREAD_NAME.into()).spawn_scoped(scope, poll);
            spawned.map_err(|error| ProbeError::Spawn(first_cpu, error))?;
            Ok(work())
        })
    }

    fn tallies_since(&self, mark: &Mark) -> Vec<CpuTally> {
        let earlier = mark.tallies.iter().copied().chain(std::iter::repeat(CpuTally::default()));
        self.now.tallies.iter().zip(earlier).map(|(now, earlier)| now.since(&earlier)).collect()
    }

    /// Whether the CPUs count for as long as the command ran on them, and not all alike.
    fn is_weighted(&self, tallies: &[CpuTally]) -> bool {
        self.setup.subject == Subject::Command && tally::has_command_run(tallies)
    }

    fn counts_idle_cpus(&self, tallies: &[CpuTally]) -> bool {
        !self.times.is_empty() && !self.is_weighted(tallies) && tallies.iter().any(is_idle)
    }

    fn close_point(&mut self) {
        let tallies = self.tallies_since(&self.point);
        let sums = Sums::total(&tally::sums(&tallies, self.setup.subject));
        self.timeline.add(self.point.at, Point { end: self.now.at, sums, has_idle: self.counts_idle_cpus(&tallies) });
        self.point = self.mark();
    }

    /// The moment of the last poll.
    pub fn mark(&self) -> Mark {
        self.now.clone()
    }

    /// The conditions from a mark until the last poll.
    pub fn reading_since(&self, mark: &Mark) -> Reading {
        let tallies = self.tallies_since(mark);
        let sums = tally::sums(&tallies, self.setup.subject);
        let total = Sums::total(&sums);
        let told = self.told();
        let of_cpu = |(index, id): (usize, CpuId)| CpuConditions {
            id,
            weight: (sums[index].wanted / total.wanted.max(f64::MIN_POSITIVE)).into(),
            idle: told != Told::Nothing && is_idle(&tallies[index]),
            conditions: sums[index].conditions(told),
        };
        Reading {
            seconds: tidy(self.now.at.as_secs_f64()),
            conditions: total.conditions(told),
            cpus: self.setup.cpus.iter().enumerate().map(of_cpu).collect(),
        }
    }

    fn notes(&self, whole: &Reading) -> Vec<Note> {
        let tallies = &self.now.tallies;
        let is_too_short = whole.seconds < SHORTEST_JUDGED;
        let is_unsure = self.latest.iter().filter(|samples| samples.is_uneven).count() * 2 > self.latest.len();
        let sampled: f64 = tallies.iter().map(|tally| tally.command).sum();
        let ran_elsewhere = self.cpu_seconds - sampled > sampled.max(IDLE_BELOW * whole.seconds) && !is_too_short;
        let notes = [
            (Note::OtherCpus, ran_elsewhere),
            (Note::ReadFailed, self.has_failed_read),
            (Note::StaleSamples, self.stale_seconds > sampled / 2.0),
            (Note::TooFewPolls, self.missed_seconds > (self.cpu_seconds / 4.0).max(0.05 * whole.seconds)),
            (Note::TooShort, is_too_short),
            (Note::NoClock, whole.conditions.clock_mhz.is_none() || is_unsure || self.setup.is_emulated),
            (
                Note::IdleCommand,
                self.family.is_some()
                    && !self.has_failed_read
                    && !self.is_weighted(tallies)
                    && !is_too_short
                    && !ran_elsewhere,
            ),
            (Note::IdleCpus, self.counts_idle_cpus(tallies) && !is_too_short),
            (Note::NoSystemTimes, self.told() == Told::Nothing && !self.has_failed_read),
            (Note::NoSteal, self.told() == Told::AllButSteal),
            (Note::Unpinned, !sys::CAN_PIN),
        ];
        notes.into_iter().filter(|(_, applies)| *applies).map(|(note, _)| note).collect()
    }

    /// Ends the sampling, and sums up the run until the last poll.
    pub fn finish(mut self) -> Summary {
        if self.point.at.is_zero() {
            self.close_point();
        }
        let whole = self.reading_since(&Mark::default());
        let notes = self.notes(&whole);
        let can_judge = !notes.iter().any(|note| note.rules_out_verdict());
        let told = self.told();
        let points = || self.timeline.sums().iter().filter(|point| !point.end.is_zero());
        let under_load: Vec<Mhz> = points()
            .filter(|point| !point.has_idle)
            .filter_map(|point| point.sums.conditions(told).clock_mhz)
            .collect();
        let clock_fall = verdict::largest_fall(&under_load);
        Summary {
            verdict: can_judge.then(|| verdict::alone(&whole.conditions, clock_fall)),
            timeline: points()
                .map(|point| Moment { seconds: tidy(point.end.as_secs_f64()), conditions: point.sums.conditions(told) })
                .collect(),
            cpu_seconds: self.family.is_some().then_some(self.cpu_seconds),
            clock_fall,
            whole,
            notes,
        }
    }
}
