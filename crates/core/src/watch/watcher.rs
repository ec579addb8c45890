//! Polls the light samplers and the system's times, and keeps the tallies.

use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::time::{Duration, Instant};

use truehz_probe::cpuset::CpuId;
use truehz_probe::intervals::Intervals;
use truehz_probe::measurement::date_now;
use truehz_probe::sys::CpuTimes;
use truehz_probe::units::tidy;
use truehz_probe::{LIGHT_THREAD_NAME, LightSamplers, LightSamples, ProbeError, sys};

use super::placement::Placement;
use super::tally::{CpuTally, Means, Sums};
use super::{CpuConditions, Moment, Note, Observed, Reading, Subject, placement, tally, verdict};
use crate::machine::Machine;
use crate::rating;
use crate::watch::family::Family;

const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
/// The pause is this many times what a poll cost, so that polling takes 0.25% of one CPU however many threads there are.
const PAUSE_PER_COST: u32 = 400;
/// A CPU that is busy for less of the time than this is idle.
const IDLE_BELOW: f64 = 0.1;
/// A shorter run has under 30 samples of a CPU, and under 20 steps of the system's times.
const SHORTEST_JUDGED: f64 = 0.2;

/// The system counts time in steps of 10 ms, so a shorter point of the timeline would show mostly those.
const SHORTEST_POINT: Duration = Duration::from_millis(250);

/// One point of the timeline.
#[derive(Clone, Copy, Default)]
struct Point {
    /// From the start of the run. It is zero for an interval in which no point began.
    end: Duration,
    sums: Sums,
}

impl AddAssign for Point {
    fn add_assign(&mut self, other: Self) {
        self.end = self.end.max(other.end);
        self.sums += other.sums;
    }
}

/// What is kept for one CPU from poll to poll.
struct Cpu {
    id: CpuId,
    /// The index of the first CPU that has the same type of core.
    core_type: usize,
    latest: LightSamples,
    /// The tallies since the start, the last point of the timeline, and the last reading.
    whole: CpuTally,
    point: CpuTally,
    reading: CpuTally,
}

pub struct Watcher {
    machine: Machine,
    samplers: LightSamplers,
    subject: Subject,
    family: Option<Family>,
    /// Where the command's threads were last seen to run.
    last_seen: Placement,
    cpus: Vec<Cpu>,
    times: BTreeMap<CpuId, CpuTimes>,
    throttled: Duration,
    timeline: Intervals<Point>,
    /// When the point that is still open began.
    point_began: Duration,
    date: String,
    began: Instant,
    polled: Instant,
    poll_cost: Duration,
}

fn throttled(machine: &Machine) -> Duration {
    machine.host.cgroup.throttled(&machine.root).unwrap_or_default()
}

impl Watcher {
    pub fn start(machine: Machine, subject: Subject) -> Result<Self, ProbeError> {
        let samplers = LightSamplers::start(&machine.cpus)?;
        let types: Vec<_> = machine.cpus.iter().map(|id| machine.host.core_types.get(&id)).collect();
        let cpu = |(index, id)| Cpu {
            id,
            core_type: types.iter().position(|other| *other == types[index]).unwrap_or(index),
            latest: samplers.collect(index).unwrap_or_default(),
            whole: CpuTally::default(),
            point: CpuTally::default(),
            reading: CpuTally::default(),
        };
        Ok(Self {
            cpus: machine.cpus.iter().enumerate().map(cpu).collect(),
            family: (subject == Subject::Command).then(|| Family::new(LIGHT_THREAD_NAME)),
            last_seen: Placement::new(),
            times: sys::cpu_times(),
            throttled: throttled(&machine),
            timeline: Intervals::new(SHORTEST_POINT),
            point_began: Duration::ZERO,
            date: date_now(),
            began: Instant::now(),
            polled: Instant::now(),
            poll_cost: Duration::ZERO,
            machine,
            samplers,
            subject,
        })
    }

    pub fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    /// How long from now until the next poll is due.
    pub fn pause(&self) -> Duration {
        (self.poll_cost * PAUSE_PER_COST).max(SHORTEST_PAUSE).saturating_sub(self.polled.elapsed())
    }

    fn seconds(&self) -> f64 {
        (self.polled - self.began).as_secs_f64()
    }

    fn has_times(&self) -> bool {
        !self.times.is_empty()
    }

    /// Each CPU's times since the last poll.
    fn cpu_times(&mut self) -> BTreeMap<CpuId, CpuTimes> {
        let earlier = std::mem::replace(&mut self.times, sys::cpu_times());
        let grown = |cpu: CpuId| {
            let before = earlier.get(&cpu)?;
            let now = self.times.get(&cpu)?;
            // A steal counter can run backwards.
            Some((
                cpu,
                CpuTimes { busy: (now.busy - before.busy).max(0.0), steal: (now.steal - before.steal).max(0.0) },
            ))
        };
        self.machine.cpus.iter().filter_map(grown).collect()
    }

    /// The command's times on each CPU since the last poll.
    fn command_times(&mut self, cpu_times: &BTreeMap<CpuId, CpuTimes>) -> Placement {
        let Some(usage) = self.family.as_mut().map(Family::look) else { return Placement::new() };
        let placement = placement::place(&usage, &self.last_seen, cpu_times);
        if !usage.by_cpu.is_empty() {
            self.last_seen = usage.by_cpu;
        }
        placement
    }

    /// Takes in the new samples, and returns the best rate of adds for each type of core.
    fn collect_samples(&mut self) -> Vec<f64> {
        let mut best = vec![0.0f64; self.cpus.len()];
        for (index, cpu) in self.cpus.iter_mut().enumerate() {
            cpu.latest = self.samplers.collect(index).unwrap_or(cpu.latest);
            best[cpu.core_type] = best[cpu.core_type].max(cpu.latest.best_adds_per_cycle);
        }
        best
    }

    /// Adds what happened since the last poll to the tallies.
    pub fn poll(&mut self) {
        let cost_before = sys::thread_time();
        let wall = std::mem::replace(&mut self.polled, Instant::now()).elapsed().as_secs_f64();
        let cpu_times = self.cpu_times();
        let throttled_before = std::mem::replace(&mut self.throttled, throttled(&self.machine));
        let throttled = self.throttled.saturating_sub(throttled_before).as_secs_f64();
        let command_times = self.command_times(&cpu_times);
        let best = self.collect_samples();
        let command_total = command_times.values().map(|times| times.ran).sum::<f64>();
        let count = self.cpus.len();
        for (index, cpu) in self.cpus.iter_mut().enumerate() {
            let times = cpu_times.get(&cpu.id);
            let command = command_times.get(&cpu.id).copied().unwrap_or_default();
            let means = |weight| Means::of_samples(&cpu.latest, weight);
            let tally = CpuTally {
                wall,
                busy: times.map_or(0.0, |times| times.busy),
                command: command.ran,
                waited: command.waited,
                steal: times.map_or(0.0, |times| times.steal),
                throttled: throttled
                    * if command_total > 0.0 { command.ran / command_total } else { 1.0 / count as f64 },
                by_wall: means(wall),
                by_command: means(command.ran),
                best_adds_per_cycle: best[cpu.core_type],
            };
            self.samplers.set_idle(index, times.is_some() && tally.busy.max(tally.command) < IDLE_BELOW * wall);
            cpu.whole += tally;
            cpu.point += tally;
            cpu.reading += tally;
        }
        if self.polled - self.began >= self.point_began + self.timeline.width() {
            self.close_point();
        }
        self.poll_cost = sys::thread_time().saturating_sub(cost_before).saturating_sub(sys::THREAD_TIME_STEP);
    }

    fn close_point(&mut self) {
        let tallies: Vec<CpuTally> = self.cpus.iter_mut().map(|cpu| std::mem::take(&mut cpu.point)).collect();
        let sums = Sums::total(&tally::sums(&tallies, self.subject));
        let end = self.polled - self.began;
        self.timeline.add(self.point_began, Point { end, sums });
        self.point_began = end;
    }

    fn reading_of(&self, tallies: &[CpuTally]) -> Reading {
        let sums = tally::sums(tallies, self.subject);
        let total = Sums::total(&sums);
        let of_cpu = |((cpu, tally), sums): ((&Cpu, &CpuTally), &Sums)| CpuConditions {
            id: cpu.id,
            weight: (sums.wanted / total.wanted.max(f64::MIN_POSITIVE)).into(),
            idle: self.has_times() && tally.busy.max(tally.command) < IDLE_BELOW * tally.wall,
            conditions: sums.conditions(self.has_times()),
        };
        Reading {
            seconds: tidy(self.seconds()),
            conditions: total.conditions(self.has_times()),
            cpus: self.cpus.iter().zip(tallies).zip(&sums).map(of_cpu).collect(),
        }
    }

    /// The conditions between the last call and the last poll.
    pub fn take_reading(&mut self) -> Reading {
        let tallies: Vec<CpuTally> = self.cpus.iter_mut().map(|cpu| std::mem::take(&mut cpu.reading)).collect();
        self.reading_of(&tallies)
    }

    fn notes(&self, tallies: &[CpuTally], whole: &Reading) -> Vec<Note> {
        let is_too_short = whole.seconds < SHORTEST_JUDGED;
        let is_weighted = self.subject == Subject::Command && tally::has_command_run(tallies);
        let is_unsure = self.cpus.iter().filter(|cpu| cpu.latest.is_uneven).count() * 2 > self.cpus.len();
        let notes = [
            (Note::TooShort, is_too_short),
            (
                Note::NoClock,
                whole.conditions.clock_mhz.is_none() || is_unsure || self.machine.host.platform.emulator.is_some(),
            ),
            (Note::IdleCommand, self.subject == Subject::Command && self.has_times() && !is_weighted && !is_too_short),
            (Note::IdleCpus, !is_weighted && !is_too_short && whole.cpus.iter().any(|cpu| cpu.idle)),
            (Note::NoSystemTimes, !self.has_times()),
            (Note::Unpinned, !sys::CAN_PIN),
        ];
        notes.into_iter().filter(|(_, applies)| *applies).map(|(note, _)| note).collect()
    }

    /// Ends the sampling, and sums up the run until the last poll.
    pub fn finish(mut self) -> Observed {
        if self.point_began.is_zero() {
            self.close_point();
        }
        let tallies: Vec<CpuTally> = self.cpus.iter().map(|cpu| cpu.whole).collect();
        let whole = self.reading_of(&tallies);
        let notes = self.notes(&tallies, &whole);
        let can_judge = !notes.contains(&Note::TooShort) && !notes.contains(&Note::NoClock);
        let moment = |point: &Point| Moment {
            seconds: tidy(point.end.as_secs_f64()),
            conditions: point.sums.conditions(self.has_times()),
        };
        let kind = rating::Kind::of(&self.machine.host);
        Observed {
            label: self.machine.host.given.label.clone(),
            kind: kind.key,
            kind_name: kind.name,
            verdict: can_judge.then(|| verdict::alone(&whole.conditions)),
            timeline: self.timeline.sums().iter().filter(|point| !point.end.is_zero()).map(moment).collect(),
            date: self.date,
            whole,
            notes,
        }
    }
}
