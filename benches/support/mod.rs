//! Runs a command, and takes its time and peak memory.

#![allow(dead_code, reason = "each benchmark uses a part")]

pub mod load;

use std::process::{Command, Stdio};
use std::time::Instant;

pub const TRUEHZ: &str = env!("CARGO_BIN_EXE_truehz");

pub struct Finished {
    pub stdout: String,
    pub seconds: f64,
}

impl Finished {
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

pub fn run(command: &[&str]) -> Finished {
    let began = Instant::now();
    let output =
        Command::new(command[0]).args(&command[1..]).env("TRUEHZ_SETTINGS", "none").stderr(Stdio::inherit()).output();
    let (output, seconds) =
        (output.unwrap_or_else(|error| panic!("{}: {error}", command[0])), began.elapsed().as_secs_f64());
    // 3 is a check's verdict, and no failure.
    assert!(matches!(output.status.code(), Some(0 | 3)), "{command:?} failed");
    Finished { stdout: String::from_utf8(output.stdout).unwrap(), seconds }
}

/// What a command used: its peak memory, and its CPU time.
pub struct Usage {
    pub kib: f64,
    pub cpu_seconds: f64,
}

/// A child's peak starts at its parent's size, so the command is run by GNU time, which is small.
pub fn run_with_peak(command: &[&str]) -> (Finished, Usage) {
    let file = tempfile::NamedTempFile::new().unwrap();
    let finished = run(&[&["time", "-q", "-f", "%M %U %S", "-o", file.path().to_str().unwrap()], command].concat());
    let figures: Vec<f64> = std::fs::read_to_string(file.path())
        .unwrap()
        .split_whitespace()
        .map(|figure| figure.parse().unwrap())
        .collect();
    (finished, Usage { kib: figures[0], cpu_seconds: figures[1] + figures[2] })
}

pub fn quantile(values: impl IntoIterator<Item = f64>, percent: usize) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values.get((values.len() * percent / 100).min(values.len().saturating_sub(1))).copied().unwrap_or(f64::NAN)
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    quantile(values, 50)
}

pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

pub fn has_flag(flag: &str) -> bool {
    std::env::args().any(|argument| argument == flag)
}

/// The number after a flag.
pub fn number(flag: &str) -> Option<usize> {
    std::env::args().skip_while(|argument| argument != flag).nth(1).map(|number| number.parse().unwrap())
}

pub fn is_on_path(name: &str) -> bool {
    std::env::split_paths(&std::env::var_os("PATH").unwrap()).any(|folder| folder.join(name).is_file())
}

/// Prints each target, and ends the process with a failure if any was missed.
pub fn conclude(targets: &[(String, bool)]) {
    println!();
    for (target, is_met) in targets {
        println!("{} {target}", if *is_met { "met:   " } else { "MISSED:" });
    }
    if targets.iter().any(|(_, is_met)| !is_met) {
        std::process::exit(1);
    }
}

/// Writes `data`, which is 6 MB of words, and `source.c`, which has a function on each of its lines.
pub fn write_inputs(folder: &std::path::Path) {
    let mut rng = fastrand::Rng::with_seed(1);
    let words: Vec<String> = (0..2000).map(|_| (0..rng.u8(2..10)).map(|_| rng.lowercase()).collect()).collect();
    std::fs::write(
        folder.join("data"),
        (0..1_000_000).map(|_| words[rng.usize(..2000)].as_str()).collect::<Vec<_>>().join(" "),
    )
    .unwrap();
    let function = |n| {
        format!(
            "int f{n}(int *a, int n) {{ int s = 0; for (int i = 0; i < n; i++) for (int j = i; j < n; j += {n}) s += \
             a[i] % (a[j] | 1); return s; }}\n"
        )
    };
    std::fs::write(folder.join("source.c"), (1..=60).map(function).collect::<String>()).unwrap();
}
