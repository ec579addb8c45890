//! Format 1 of `truehz samples record`: a [`Recording`] as gzipped JSON.

use std::io;
use std::io::Write;

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};
use truehz_probe::Recording;

use crate::sys::files;
use crate::sys::files::MIB;

const FORMAT: u64 = 1;
/// The limit on a recording's unpacked size: enough for 10 s of about 16 CPUs.
pub const SIZE_LIMIT: u64 = 256 * MIB;
const NOT_A_RECORDING: &str = "it is not a file from `truehz samples record`";

pub fn pack(recording: &Recording) -> io::Result<Vec<u8>> {
    #[derive(Serialize)]
    struct File<'a> {
        format: u64,
        #[serde(flatten)]
        recording: &'a Recording,
    }
    let mut packer = GzEncoder::new(Vec::new(), Compression::default());
    packer.write_all(&serde_json::to_vec(&File { format: FORMAT, recording })?)?;
    packer.finish()
}

/// Parses a recording, gzipped or not.
pub fn parse(bytes: &[u8]) -> Result<Recording> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u64,
    }
    let json = if bytes.starts_with(b"{") {
        bytes.to_vec()
    } else {
        files::read_limited(GzDecoder::new(bytes), SIZE_LIMIT).context(NOT_A_RECORDING)?
    };
    // A recording has more values than `json::parse` allows, and is read without buffering them.
    let unreadable = |error| crate::json::error_of(&error).context(NOT_A_RECORDING);
    let Versioned { format } = serde_json::from_slice(&json).map_err(unreadable)?;
    ensure!(format <= FORMAT, "it has format {format}, and this truehz reads up to {FORMAT}. Upgrade truehz");
    let recording: Recording = serde_json::from_slice(&json).map_err(unreadable)?;
    ensure!(recording.is_valid(), "{NOT_A_RECORDING}: it has too many CPUs, or a counter without a rate");
    Ok(recording)
}

#[cfg(test)]
mod tests {
    use truehz_probe::measurement::CpuClock;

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
        parse(bytes).unwrap().replay().unwrap().iter().map(summary).collect()
    }

    /// From guests on shared hosts: the quiet one on Zen 4, the others on Zen 3.
    #[test]
    fn real_runs_read_as_they_did() {
        assert_eq!(read(include_bytes!("../../../../tests/fixtures/samples/quiet.json.gz")), [(3410, 2.0, true)]);
        assert_eq!(
            read(include_bytes!("../../../../tests/fixtures/stored/samples-1.json.gz")),
            [(3020, 2.0, true), (3010, 3.0, true)]
        );
        assert_eq!(
            read(include_bytes!("../../../../tests/fixtures/samples/floating.json.gz")),
            [(3040, 2.0, true), (2990, 5.0, true)]
        );
        assert_eq!(read(include_bytes!("../../../../tests/fixtures/samples/loaded.json.gz")), [(2960, 3.0, true); 2]);
    }

    /// From a Skylake guest whose clock fell from 2390 MHz to 1790 halfway. Its faster slices have a mean of 2064.
    /// The rating, not the estimator, marks such a spread as low confidence.
    #[test]
    fn a_real_jump_reads_as_its_mean() {
        assert_eq!(read(include_bytes!("../../../../tests/fixtures/samples/jumping.json.gz")), [(2070, 30.0, true)]);
    }

    /// Busy hosts show 11 to 14%. Only a clock that jumps is unsteady, and not one that floats.
    #[test]
    fn a_clock_that_floats_by_a_tenth_is_not_unsteady() {
        let is_unsteady = |spread: f64| {
            let mut cpu = parse(include_bytes!("../../../../tests/fixtures/samples/floating.json.gz"))
                .unwrap()
                .replay()
                .unwrap()
                .remove(0);
            cpu.spread = Some(spread.into());
            cpu.doubt_if_unsteady();
            !cpu.is_confident()
        };
        assert_eq!([0.11, 0.14, 0.25].map(is_unsteady), [false, false, true]);
    }

    #[test]
    fn a_newer_format_is_refused() {
        assert!(parse(br#"{"format": 2}"#).is_err_and(|error| error.to_string().contains("format 2")));
    }
}
