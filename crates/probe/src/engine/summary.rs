//! Turns the threads' outcomes into a run's result.

use std::time::Duration;

use super::distribution::Distribution;
use super::estimator::Estimator;
use super::run::Sampled;
use super::sampler::Outcome;
use super::timeline::Timeline;
use super::{CpuClock, Doubt, History, Measurement, Plan, Run};
use crate::cpuset::CpuId;
use crate::measurement::{WORK_VERSION, date_now};
use crate::units::{Mhz, Share, tidy};
use crate::{stats, sys};

/// One CPU's result from the estimator alone, without time shares or work.
pub(super) fn reading(id: CpuId, estimator: &Estimator) -> CpuClock {
    let estimate = estimator.estimate();
    let estimate = estimate.as_ref();
    CpuClock {
        id,
        sustained: estimate.and_then(|found| clock(found.sustained)),
        peak: estimate.and_then(|found| clock(found.peak)),
        spread: estimate.map(|found| found.spread.into()),
        multiply_cycles: estimate.map(|found| tidy(found.ratio)),
        shares: None,
        doubts: estimator.doubts().collect(),
        work: None,
        work_spread: None,
    }
}

fn whole_reading(id: CpuId, outcome: &Outcome) -> CpuClock {
    let mut cpu = reading(id, &outcome.estimator);
    if outcome.counter_hz.is_none() && !cpu.doubts.contains(&Doubt::FaultyCounter) {
        cpu.doubts.insert(0, Doubt::FaultyCounter);
    }
    cpu.shares = outcome.times.shares();
    if let Some(worker) = &outcome.worker {
        cpu.work = worker.reading().and_then(clock);
        cpu.work_spread = cpu.work.and(worker.tally.spread()).map(Share::from);
    }
    cpu
}

fn shares_until(timeline: &mut Timeline, end: Duration) -> Vec<Option<Share>> {
    timeline.until(end).1.into_iter().map(|share| share.map(Share::from)).collect()
}

fn history(outcome: &mut Outcome, end: Duration) -> History {
    let latency = outcome.estimator.estimate().map(|found| found.latency);
    let mut history = History {
        clocks: outcome.estimator.timeline.until(end).1.into_iter().map(|rate| clock(rate? * latency?)).collect(),
        ramp: outcome.estimator.warmup.ramp(),
        counted_clock: outcome.counted_clock.and_then(clock),
        is_lost: outcome.is_lost,
        ..History::default()
    };
    if let Some(worker) = outcome.worker.as_mut().filter(|worker| worker.reading().is_some()) {
        history.work = worker.work.until(end).1.into_iter().map(|work| clock(work?)).collect();
    }
    if let Some(worker) = &mut outcome.worker {
        history.delivered = shares_until(&mut worker.delivered, end);
        history.hidden_steal = shares_until(&mut worker.hidden_steal, end);
    }
    history
}

pub(super) fn summarise(plan: &Plan, Sampled { mut outcomes, interrupted, kernel, mut steal }: Sampled) -> Run {
    let end = outcomes.iter().map(|(_, outcome)| outcome.ended).max().unwrap_or_default();
    let counter_hz = stats::median(outcomes.iter().filter_map(|(_, outcome)| outcome.counter_hz));
    // Scale the counts down: a histogram bucket holds 2^32, which a large machine's CPUs together reach within hours.
    let samples: u64 = outcomes.iter().map(|(_, outcome)| outcome.estimator.rates.len()).sum();
    let thinning = u32::try_from(samples >> 31).unwrap_or(u32::MAX).saturating_add(1);
    let mut clocks = Distribution::of_rates();
    let mut stalls = Distribution::of_microseconds();
    for (_, outcome) in &outcomes {
        clocks.absorb(
            &outcome.estimator.rates,
            outcome.estimator.estimate().map_or(1.0, |found| found.latency),
            thinning,
        );
        stalls.absorb(&outcome.stalls.microseconds, 1.0, 1);
    }
    let mut cpus: Vec<CpuClock> = outcomes.iter().map(|(id, outcome)| whole_reading(*id, outcome)).collect();
    if !sys::CAN_PIN {
        super::bands::assign(&mut cpus, &clocks, &plan.core_types);
    }
    let interval = Timeline::new().until(end).0;
    Run {
        measurement: Measurement {
            one_core: None,
            assumed: false,
            load: plan.request.load,
            seconds: Some(tidy(end.as_secs_f64())),
            date: Some(date_now()),
            counter: counter_hz.and_then(|hz| clock(hz / 1e6)),
            work_version: plan.request.work.then_some(WORK_VERSION),
            cpus,
        },
        interrupted,
        kernel,
        interval,
        histories: outcomes.iter_mut().map(|(_, outcome)| history(outcome, end)).collect(),
        steal: shares_until(&mut steal, end),
        clock_percentiles: clocks.percentiles(),
        stalls: stalls.len(),
        stall_percentiles: stalls.percentiles(),
    }
}

/// Rounds a clock to 0.1 MHz, since finer digits are noise.
pub(super) fn clock(mhz: f64) -> Option<Mhz> {
    Mhz::new(mhz)?.rounded_to(0.1)
}
