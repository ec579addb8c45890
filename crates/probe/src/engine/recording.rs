//! A run's raw samples, kept so that they can be replayed through the estimator.

use std::time::Duration;

use super::counter::Counter;
use super::estimator::{Estimator, KnownCycles, Sample, Slice};
use super::{CpuClock, OnProgress, Plan, ProbeError, Request, arch, run, summary};
use crate::cpuset::{CpuId, CpuSet};

/// One sample: µs since the previous one, multiplies per slice, ticks of each multiply slice, adds, ticks of the adds.
type Row = (u32, u32, i32, i32, u32, i32);

#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct Track {
    id: CpuId,
    counter: Counter,
    samples: Vec<Row>,
    /// From the thread's own turn. Older recordings have none.
    #[cfg_attr(feature = "serde", serde(default))]
    samples_alone: Vec<Row>,
}

#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
/// Every timed slice of a run.
pub struct Recording {
    // `serde(flatten)` would buffer every unknown key's value, at many times its size in the file.
    add_cycles: u32,
    least_multiply_cycles: Option<u32>,
    cpus: Vec<Track>,
}

fn rows(samples: &[Sample]) -> Vec<Row> {
    let ticks = |slice: Slice| i32::try_from(slice.ticks).unwrap_or(if slice.ticks < 0 { i32::MIN } else { i32::MAX });
    let mut before = 0;
    let row = |sample: &Sample| {
        let step = sample.at.as_micros().saturating_sub(std::mem::replace(&mut before, sample.at.as_micros()));
        let [first, second] = sample.multiply;
        (
            u32::try_from(step).unwrap_or(u32::MAX),
            first.instructions,
            ticks(first),
            ticks(second),
            sample.add.instructions,
            ticks(sample.add),
        )
    };
    samples.iter().map(row).collect()
}

fn samples(rows: &[Row]) -> impl Iterator<Item = Sample> {
    let mut at = Duration::ZERO;
    rows.iter().map(move |&(step, multiplies, first, second, adds, add)| {
        at += Duration::from_micros(step.into());
        let slice = |instructions, ticks: i32| Slice { instructions, ticks: ticks.into() };
        Sample { at, multiply: [slice(multiplies, first), slice(multiplies, second)], add: slice(adds, add) }
    })
}

impl Recording {
    /// The most CPUs that a saved recording may have.
    pub const MOST_CPUS: usize = 16;

    /// Runs the probe, and keeps its samples. The request must set `kept_slice`.
    pub fn make(cpus: CpuSet, request: Request, on_progress: OnProgress) -> Result<Self, ProbeError> {
        let sampled = run::sample_all(&Plan { cpus, request, core_types: Vec::new() }, on_progress)?;
        let track = |(id, outcome): &(CpuId, super::sampler::Outcome)| Track {
            id: *id,
            counter: outcome.counter,
            samples: rows(&outcome.samples),
            samples_alone: rows(&outcome.samples_alone),
        };
        let KnownCycles { add, least_multiply } = arch::known_cycles();
        Ok(Self {
            add_cycles: add,
            least_multiply_cycles: least_multiply,
            cpus: sampled.outcomes.iter().map(track).collect(),
        })
    }

    /// Whether a recording that was read from a file is one that a run could have made.
    pub fn is_valid(&self) -> bool {
        self.cpus.len() <= Self::MOST_CPUS && self.cpus.iter().all(|track| (1.0..1e12).contains(&track.counter.hz))
    }

    /// Runs the estimator over all the samples, and returns each CPU's result.
    pub fn replay(&self) -> Result<Vec<CpuClock>, ProbeError> {
        let read = |track: &Track| {
            let mut estimator = Estimator::new(
                track.counter,
                KnownCycles { add: self.add_cycles, least_multiply: self.least_multiply_cycles },
            );
            samples(&track.samples_alone).for_each(|sample| estimator.push_alone(sample));
            samples(&track.samples).for_each(|sample| _ = estimator.push(sample));
            summary::reading(track.id, &estimator)
        };
        Ok(self.cpus.iter().map(read).collect())
    }
}
