//! Runs a command, and takes its time and peak memory.

use std::io::Read;
use std::process::{Command, Stdio};
use std::time::Instant;

pub const TRUEHZ: &str = env!("CARGO_BIN_EXE_truehz");

pub struct Finished {
    pub stdout: String,
    pub seconds: f64,
    pub peak_kib: f64,
}

/// A child's peak starts at its parent's size, so the command is run by GNU time, which is small.
pub fn run(command: &[&str]) -> Finished {
    let mut peak = tempfile::NamedTempFile::new().unwrap();
    let began = Instant::now();
    let output =
        Command::new("time").args(["-f", "%M", "-o"]).arg(peak.path()).args(command).stderr(Stdio::inherit()).output();
    let (output, seconds) = (output.expect("GNU time is needed"), began.elapsed().as_secs_f64());
    assert!(output.status.success(), "{command:?} failed");
    let mut kib = String::new();
    peak.read_to_string(&mut kib).unwrap();
    Finished { stdout: String::from_utf8(output.stdout).unwrap(), seconds, peak_kib: kib.trim().parse().unwrap() }
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
