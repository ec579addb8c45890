//! What the runs show of each command, and so which method suits them. Pure functions.
//!
//! Noise only ever adds to a time, so a rule on times goes by a command's best run.

use truehz_probe::stats;

use super::{Both, Method, Obstacle, Round, Side, Times};

/// A shorter run, in seconds, is mostly the start of the shell.
const SHORTEST: f64 = 0.01;
/// A command waits if it sleeps for this part of its time, and does its work elsewhere if for the second.
const WAITS: f64 = 0.1;
const WORKS_ELSEWHERE: f64 = 0.9;
/// The looks at a command mostly miss waits of this many seconds. So one also waits if it has over twice as many waits as
/// the other, and those would matter at this length.
const SHORT_WAIT: f64 = 0.0005;
/// Beside a rival, a command that sleeps for more than this part of its time may take no longer, and yet be no harness.
const MOSTLY_ASLEEP: f64 = 0.8;
/// A command with more runnable threads than this is parallel. A runtime's helper threads add up to a quarter.
const PARALLEL_THREADS: f64 = 1.4;
/// Two commands differ in parallelism if all runs of one have this many times the threads of all runs of the other.
const MORE_THREADS: f64 = 1.08;
/// Beside its rival, a fixed-time command gets under the first part of its CPU time, and takes under the second times as long.
const FIXED_CPU: f64 = 0.7;
const FIXED_WALL: f64 = 1.35;
/// On a busy machine a rival takes little from it. Then it shows by a wall time that moves by less than this factor.
const FIXED_SPREAD: f64 = 1.03;

/// The lowest and the highest of some values.
#[derive(Clone, Copy)]
struct Range {
    least: f64,
    most: f64,
}

fn range(rounds: &[Round], side: Side, value: fn(&Times) -> Option<f64>) -> Option<Range> {
    let values = || rounds.iter().filter_map(|round| value(round.times.of(side)));
    Some(Range { least: values().reduce(f64::min)?, most: values().reduce(f64::max)? })
}

fn ranges(rounds: &[Round], value: fn(&Times) -> Option<f64>) -> Option<Both<Range>> {
    Some(Both { old: range(rounds, Side::Old, value)?, new: range(rounds, Side::New, value)? })
}

fn wall(times: &Times) -> Option<f64> {
    Some(times.wall_seconds)
}

fn cpu(times: &Times) -> Option<f64> {
    times.cpu_seconds
}

impl Method {
    /// The new command's time divided by the old one's, for each round.
    pub(super) fn ratios(self, rounds: &[Round]) -> Vec<f64> {
        let time = if self == Self::SharedCpu { cpu } else { wall };
        let ratios = rounds.iter().filter_map(|round| Some(time(&round.times.new)? / time(&round.times.old)?));
        ratios.filter(|ratio| ratio.is_normal()).collect()
    }
}

pub(super) fn are_too_short(alone: &[Round]) -> bool {
    ranges(alone, wall).is_some_and(|walls| walls.old.least.max(walls.new.least) < SHORTEST)
}

fn has_more_waits(alone: &[Round], side: Side, margin: f64) -> Option<bool> {
    let waits = ranges(alone, |times| Some(times.waits?.into()))?;
    let extra = waits.of(side).least - 2.0 * waits.of(side.other()).most;
    Some(extra * SHORT_WAIT > margin / 2.0 * range(alone, side, wall)?.least)
}

/// What the runs alone have against comparing CPU times. Those would miss any difference in sleep or in parallelism.
pub(super) fn obstacle(alone: &[Round], margin: f64) -> Option<Obstacle> {
    let asleep = |side| stats::median(alone.iter().filter_map(|round| Some(round.times.of(side).activity?.asleep)));
    let (Some(old), Some(new), Some(threads)) =
        (asleep(Side::Old), asleep(Side::New), ranges(alone, |times| Some(times.activity?.threads)))
    else {
        return Some(Obstacle::Unsupported);
    };
    let most_asleep = old.max(new);
    let has_more_threads =
        |side: Side| threads.of(side).least > PARALLEL_THREADS.min(MORE_THREADS * threads.of(side.other()).most);
    let differ_in_waits = (new - old).abs() > margin / 2.0
        || Side::ALL.into_iter().any(|side| has_more_waits(alone, side, margin) == Some(true));
    if most_asleep > WORKS_ELSEWHERE {
        Some(Obstacle::WorkElsewhere)
    } else if most_asleep > WAITS || differ_in_waits {
        Some(Obstacle::Waits)
    } else if Side::ALL.into_iter().any(has_more_threads) {
        Some(Obstacle::Parallel)
    } else {
        None
    }
}

/// Whether a rival would hold up both commands.
pub(super) fn compute_enough(alone: &[Round]) -> bool {
    ranges(alone, |times| Some(times.activity?.asleep))
        .is_some_and(|asleep| asleep.old.least.max(asleep.new.least) < MOSTLY_ASLEEP)
}

fn is_fixed(alone: &[Round], shared: &[Round], side: Side) -> Option<bool> {
    let usual = |side, value: fn(&Times) -> Option<f64>| {
        stats::median(shared.iter().filter_map(|round| value(round.times.of(side))))
    };
    let (wall_alone, cpu_alone) = (range(alone, side, wall)?, range(alone, side, cpu)?);
    let gave_way =
        usual(side, cpu)? < FIXED_CPU * cpu_alone.least && usual(side, wall)? < FIXED_WALL * wall_alone.least;
    let has_rival = usual(side.other(), cpu)? > usual(side, cpu)? / 2.0;
    let all = range(&[alone, shared].concat(), side, wall)?;
    Some(gave_way || (has_rival && all.most < FIXED_SPREAD * all.least))
}

/// Whether a command takes as long beside the other as alone, as a benchmark harness does. Every CPU must show that, since
/// a vCPU that is much faster than the one of the runs alone looks the same.
pub(super) fn runs_for_fixed_time(alone: &[Round], shared: &[Round]) -> bool {
    let by_cpu = || shared.chunk_by(|a, b| a.cpu == b.cpu);
    let is_always_fixed = |side| by_cpu().all(|rounds| is_fixed(alone, rounds, side) == Some(true));
    !shared.is_empty() && Side::ALL.into_iter().any(is_always_fixed)
}
