//! Estimates each core type's clock on systems where threads cannot be pinned.
//!
//! Such threads move between core types, so no thread's mean is a core's clock. But with every core busy, each type
//! fills one band (a range of quantiles) in the distribution of all slices. Its clock is the middle of that band.

use super::CpuClock;
use super::distribution::Distribution;
use super::summary::clock;
use crate::stats;
use crate::units::Mhz;

/// The clock in the middle of type `index`'s band. `weights` is the relative number of slices per core of each type.
fn middle(all: &Distribution, counts: &[usize], index: usize, weights: &[f64]) -> Option<f64> {
    let weight = |types: std::ops::Range<usize>| types.map(|other| counts[other] as f64 * weights[other]).sum::<f64>();
    all.quantile(1.0 - (weight(0..index) + weight(index..index + 1) / 2.0) / weight(0..counts.len()))
}

/// Gives each CPU the clock of its core type. `counts` has the number of CPUs of each type, fastest first.
pub(super) fn assign(cpus: &mut [CpuClock], all: &Distribution, counts: &[usize]) {
    if counts.len() < 2 || counts.iter().sum::<usize>() != cpus.len() {
        return;
    }
    // After a thread moves, its slices keep their instruction count for a while. So a core's share of the slices is
    // between equal and proportional to its clock. The square root of its approximate clock is halfway.
    let Some((slow, fast)) = all.quantile(0.03).zip(all.quantile(0.9)) else { return };
    let rough: Vec<f64> =
        (0..counts.len()).map(|index| if index + 1 == counts.len() { slow.sqrt() } else { fast.sqrt() }).collect();
    let Some(clocks) = (0..counts.len()).map(|index| middle(all, counts, index, &rough)).collect::<Option<Vec<f64>>>()
    else {
        return;
    };
    // Work cannot be split by core type in this way, so every CPU gets the mean. The total is unchanged.
    let work = stats::mean(cpus.iter().filter_map(|cpu| Some(cpu.work?.get()))).and_then(Mhz::new);
    let mut rest = cpus;
    for (count, mhz) in counts.iter().zip(clocks) {
        let (own, others) = rest.split_at_mut(*count);
        for cpu in own {
            (cpu.sustained, cpu.peak, cpu.spread) = (clock(mhz), clock(mhz), None);
            (cpu.work, cpu.work_spread) = (cpu.work.and(work), None);
        }
        rest = others;
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::engine::counter::Counter;
    use crate::engine::estimator::{Estimator, KnownCycles, Sample, Slice};
    use crate::engine::summary::reading;
    use crate::units::nearest;

    /// Simulates one thread per core, with the real estimator. Every few milliseconds two threads swap cores. With
    /// `fits`, a slice takes the same time on every core; without, it has the same number of instructions.
    fn readings(layout: &[(usize, f64)], fits: bool, rng: &mut fastrand::Rng) -> Vec<CpuClock> {
        let counter = Counter { hz: 24e6, step: 1, read_cost: 0 };
        let mut clocks: Vec<f64> = layout.iter().flat_map(|(count, mhz)| std::iter::repeat_n(*mhz, *count)).collect();
        let mut threads: Vec<(Estimator, f64)> = clocks
            .iter()
            .map(|_| (Estimator::new(counter, KnownCycles { add: 1, least_multiply: None }), 0.0))
            .collect();
        for turn in 1..=100 {
            let a = rng.usize(..clocks.len());
            let b = rng.usize(..clocks.len());
            clocks.swap(a, b);
            for ((estimator, now), mhz) in threads.iter_mut().zip(&clocks) {
                let cycles = 100.0 * if fits { *mhz } else { layout[0].1 };
                let slice = |latency: f64| Slice {
                    instructions: nearest(cycles / latency).try_into().unwrap(),
                    ticks: nearest(cycles / mhz * 24.0).cast_signed(),
                };
                while *now < f64::from(turn) * 5e-3 {
                    *now += 3e-6 * cycles / mhz;
                    estimator.push(Sample {
                        at: Duration::from_secs_f64(*now),
                        multiply: [slice(3.0); 2],
                        add: slice(1.0),
                    });
                }
            }
        }
        let mut all = Distribution::of_rates();
        threads.iter().for_each(|(estimator, _)| all.absorb(&estimator.rates, 3.0, 1));
        let mut cpus: Vec<CpuClock> = (0..).zip(&threads).map(|(id, (estimator, _))| reading(id, estimator)).collect();
        assign(&mut cpus, &all, &layout.iter().map(|(count, _)| *count).collect::<Vec<_>>());
        cpus
    }

    #[test]
    fn the_cores_of_a_hybrid_are_read_apart_though_threads_wander_between_them() {
        // Counts and rough clocks of the M1, M1 Pro, M1 Ultra, M2, M2 Max, M3 Pro, M3 Max, M4 and M4 Max.
        let layouts = [
            [(4, 3000.0), (4, 2064.0)],
            [(8, 3036.0), (2, 2064.0)],
            [(16, 3036.0), (4, 2064.0)],
            [(4, 3204.0), (4, 2424.0)],
            [(8, 3264.0), (4, 2424.0)],
            [(6, 3576.0), (6, 2748.0)],
            [(12, 3576.0), (4, 2568.0)],
            [(4, 3936.0), (6, 2892.0)],
            [(12, 3852.0), (4, 2592.0)],
        ];
        let mut rng = fastrand::Rng::with_seed(3);
        for (layout, fits) in layouts.iter().flat_map(|layout| [(layout, true), (layout, false)]) {
            let wanted = layout.iter().flat_map(|(count, mhz)| std::iter::repeat_n(*mhz, *count));
            for (cpu, mhz) in readings(layout, fits, &mut rng).iter().zip(wanted) {
                assert!((cpu.sustained.unwrap().get() / mhz - 1.0).abs() < 0.005, "{cpu:?} of {layout:?}");
            }
        }
    }
}
