//! A run's raw samples, saved as gzipped JSON so that they can be replayed through the estimator.

use std::io::{self, Write};
use std::time::Duration;

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde::{Deserialize, Serialize};

use super::counter::Counter;
use super::estimator::{Estimator, KnownCycles, Sample, Slice};
use super::{CpuClock, OnProgress, Plan, ProbeError, Request, arch, run, summary};
use crate::model::cpuset::{CpuId, CpuSet};
use crate::model::text::printable;
use crate::sys::files::{self, MIB};

const FORMAT: u64 = 1;
/// The limit on a recording's unpacked size: enough for 10 s of about 16 CPUs.
pub(crate) const SIZE_LIMIT: u64 = 256 * MIB;
pub(crate) const MOST_CPUS: usize = 16;

#[derive(Debug, thiserror::Error)]
pub(crate) enum RecordingError {
    #[error("it is not a file from `truehz samples record`: {}", printable(.0))]
    NotRecording(String),
    #[error("it has format {0}, and this truehz reads up to {FORMAT}. Upgrade truehz")]
    Newer(u64),
}

/// One sample: µs since the previous one, multiplies per slice, ticks of each multiply slice, adds, ticks of the adds.
type Row = (u32, u32, i32, i32, u32, i32);

#[derive(Serialize, Deserialize)]
struct Track {
    id: CpuId,
    counter: Counter,
    samples: Vec<Row>,
    /// From the thread's own turn. Releases before 0.3 neither write nor read it.
    #[serde(default)]
    samples_alone: Vec<Row>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Recording {
    format: u64,
    #[serde(flatten)]
    known: KnownCycles,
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
    pub(crate) fn make(cpus: CpuSet, request: Request, on_progress: OnProgress) -> Result<Self, ProbeError> {
        let sampled =
            run::sample_all(&Plan { cpus, request, core_types: Vec::new(), throttled: &|| None }, on_progress)?;
        let track = |(id, outcome): &(CpuId, super::sampler::Outcome)| Track {
            id: *id,
            counter: outcome.counter,
            samples: rows(&outcome.samples),
            samples_alone: rows(&outcome.samples_alone),
        };
        Ok(Self { format: FORMAT, known: arch::known_cycles(), cpus: sampled.outcomes.iter().map(track).collect() })
    }

    pub(crate) fn pack(&self) -> io::Result<Vec<u8>> {
        let mut packer = GzEncoder::new(Vec::new(), Compression::default());
        packer.write_all(&serde_json::to_vec(self)?)?;
        packer.finish()
    }

    /// Parses a recording, gzipped or not.
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, RecordingError> {
        let wrong = |cause: &dyn std::fmt::Display| RecordingError::NotRecording(cause.to_string());
        let json = if bytes.starts_with(b"{") {
            bytes.to_vec()
        } else {
            files::read_limited(GzDecoder::new(bytes), SIZE_LIMIT).map_err(|error| wrong(&error))?
        };
        #[derive(Deserialize)]
        struct Versioned {
            format: u64,
        }
        let Versioned { format } = serde_json::from_slice(&json).map_err(|error| wrong(&error))?;
        if format > FORMAT {
            return Err(RecordingError::Newer(format));
        }
        let recording: Self = serde_json::from_slice(&json).map_err(|error| wrong(&error))?;
        if recording.cpus.len() > MOST_CPUS
            || recording.cpus.iter().any(|track| !(1.0..1e12).contains(&track.counter.hz))
        {
            return Err(wrong(&"it has too many CPUs, or a counter without a rate"));
        }
        Ok(recording)
    }

    /// Runs the estimator over all the samples, and returns each CPU's result.
    pub(crate) fn replay(&self) -> Vec<CpuClock> {
        let read = |track: &Track| {
            let mut estimator = Estimator::new(track.counter, self.known);
            samples(&track.samples_alone).for_each(|sample| estimator.push_alone(sample));
            samples(&track.samples).for_each(|sample| _ = estimator.push(sample));
            summary::reading(track.id, &estimator)
        };
        self.cpus.iter().map(read).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each CPU's clock, to the nearest 10 MHz, its spread in percent, and whether it has high confidence.
    fn read(bytes: &[u8]) -> Vec<(u64, f64, bool)> {
        let summary = |cpu: &CpuClock| {
            (
                cpu.sustained.unwrap().rounded_to(10.0).unwrap().whole(),
                (cpu.spread.unwrap().get() * 100.0).round(),
                cpu.is_confident(),
            )
        };
        Recording::parse(bytes).unwrap().replay().iter().map(summary).collect()
    }

    /// From guests on shared hosts: the quiet one on Zen 4, the others on Zen 3.
    #[test]
    fn real_runs_read_as_they_did() {
        assert_eq!(read(include_bytes!("../../../tests/fixtures/samples/quiet.json.gz")), [(3410, 2.0, true)]);
        assert_eq!(
            read(include_bytes!("../../../tests/fixtures/stored/samples-1.json.gz")),
            [(3020, 2.0, true), (3010, 3.0, true)]
        );
        assert_eq!(
            read(include_bytes!("../../../tests/fixtures/samples/floating.json.gz")),
            [(3040, 2.0, true), (2990, 5.0, true)]
        );
        assert_eq!(read(include_bytes!("../../../tests/fixtures/samples/loaded.json.gz")), [(2960, 3.0, true); 2]);
    }

    /// From a Skylake guest whose clock fell from 2390 MHz to 1790 halfway. Its faster slices have a mean of 2064.
    /// The rating, not the estimator, marks such a spread as low confidence.
    #[test]
    fn a_real_jump_reads_as_its_mean() {
        assert_eq!(read(include_bytes!("../../../tests/fixtures/samples/jumping.json.gz")), [(2070, 30.0, true)]);
    }

    #[test]
    fn a_newer_format_is_refused() {
        assert!(matches!(Recording::parse(br#"{"format": 2}"#), Err(RecordingError::Newer(2))));
    }
}
