//! Turns the threads' outcomes into a run's result.

use std::time::Duration;

use super::distribution::Distribution;
use super::sampler::Outcome;
use super::{CpuClock, Doubt, History, Measurement, Plan, Run};
use crate::model::cpuset::CpuId;
use crate::model::stats;
use crate::model::units::{Mhz, tidy};
use crate::sys;

pub(super) fn summarise(plan: &Plan, mut outcomes: Vec<(CpuId, Outcome)>) -> Run {
    let end = outcomes.iter().map(|(_, outcome)| outcome.times.wall).max().unwrap_or_default();
    let counter_hz = stats::median(outcomes.iter().filter_map(|(_, outcome)| outcome.counter_hz));
    // A bucket counts to 2^32, which all CPUs of a large machine reach together within hours.
    let samples: u64 = outcomes.iter().map(|(_, outcome)| outcome.estimator.rates.len()).sum();
    let thinning = u32::try_from(samples >> 31).unwrap_or(u32::MAX).saturating_add(1);
    let (mut clocks, mut stalls) = (Distribution::of_rates(), Distribution::of_microseconds());
    let (mut cpus, mut histories, mut interval) = (Vec::new(), Vec::new(), Duration::ZERO);

    for (id, outcome) in &mut outcomes {
        let estimate = outcome.estimator.estimate();
        let estimate = estimate.as_ref();
        let mut doubts: Vec<Doubt> = outcome.estimator.doubts().collect();
        if outcome.counter_hz.is_none() && !doubts.contains(&Doubt::FaultyCounter) {
            doubts.insert(0, Doubt::FaultyCounter);
        }
        cpus.push(CpuClock {
            id: *id,
            sustained: estimate.and_then(|found| clock(found.sustained)),
            peak: estimate.and_then(|found| clock(found.peak)),
            spread: estimate.map(|found| found.spread.into()),
            multiply_cycles: estimate.map(|found| tidy(found.ratio)),
            shares: outcome.times.shares(),
            doubts,
            work: None,
            work_spread: None,
        });

        let latency = estimate.map(|found| found.latency);
        let rates;
        (interval, rates) = outcome.estimator.timeline.until(end);
        histories.push(History {
            clocks: rates.into_iter().map(|rate| clock(rate? * latency?)).collect(),
            ramp: outcome.estimator.warmup.ramp(),
            witness: outcome.witness.and_then(clock),
        });
        clocks.absorb(&outcome.estimator.rates, latency.unwrap_or(1.0), thinning);
        stalls.absorb(&outcome.stalls.microseconds, 1.0, 1);
    }
    if !sys::CAN_PIN {
        assign_to_core_types(&mut cpus, &clocks, &plan.core_types);
    }

    let counter = counter_hz.and_then(|hz| clock(hz / 1e6));
    Run {
        measurement: Measurement {
            assumed: false,
            load: plan.request.load,
            seconds: Some(tidy(end.as_secs_f64())),
            counter,
            work_version: None,
            cpus,
        },
        interrupted: false,
        kernel: None,
        interval,
        histories,
        clock_percentiles: clocks.percentiles(),
        stalls: stalls.len(),
        stall_percentiles: stalls.percentiles(),
    }
}

/// To 0.1 MHz: finer digits are noise.
fn clock(mhz: f64) -> Option<Mhz> {
    Mhz::new(mhz)?.rounded_to(0.1)
}

/// Threads that are not pinned move between core types, so no thread's median is a core's clock. But with every
/// core busy, each type runs its share of all slices: its clock is in the middle of its band of their distribution.
fn assign_to_core_types(cpus: &mut [CpuClock], all: &Distribution, counts: &[usize]) {
    let total = cpus.len();
    if counts.len() < 2 || counts.iter().sum::<usize>() != total {
        return;
    }
    let mut faster = 0;
    for count in counts {
        let at = |part: f64| all.quantile(1.0 - (faster as f64 + part * *count as f64) / total as f64).and_then(clock);
        let (peak, sustained) = (at(0.25), at(0.5));
        for cpu in &mut cpus[faster..faster + count] {
            (cpu.sustained, cpu.peak, cpu.spread) = (sustained, peak, None);
        }
        faster += count;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::units::mhz;

    #[test]
    fn wandering_threads_still_give_each_core_type_its_clock() {
        let mut all = Distribution::of_rates();
        // Six fast cores and two slow ones. Faster cores finish somewhat more slices.
        (0..6 * 130).for_each(|_| all.record(3200.0));
        (0..2 * 100).for_each(|_| all.record(2060.0));
        let mut cpus = Measurement::assumed(mhz(3200), 0..8).cpus;
        assign_to_core_types(&mut cpus, &all, &[6, 2]);
        let found: Vec<_> = cpus.iter().map(|cpu| cpu.sustained.unwrap().rounded_to(10.0).unwrap().whole()).collect();
        assert_eq!(found, [3200, 3200, 3200, 3200, 3200, 3200, 2060, 2060]);
    }
}
