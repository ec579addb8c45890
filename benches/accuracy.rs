//! Holds truehz against a reference taken at the same time: idle, beside busy processes, and under a quota.
//! With `--peers`, so are `7zz b` and `mhz`, where they are on PATH. The quota needs root.

#![allow(unsafe_code)]

mod support;

use std::arch::asm;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use core_affinity::CoreId;
use support::{Finished, TRUEHZ, median, run};

const RUNS: usize = 15;
const PEER_RUNS: usize = 5;
const ROUNDS: u32 = 100;

/// Millions of instructions a second. It shares no code with the probe: it has a 64-bit multiply, an `xor` for its
/// one-cycle chain, and the system's clock.
macro_rules! rate_of {
    ($x86:literal, $arm:literal) => {{
        let (mut value, began) = (0x9e37_79b9_7f4a_7c15u64, Instant::now());
        for _ in 0..ROUNDS {
            // SAFETY: register arithmetic only.
            unsafe {
                #[cfg(target_arch = "x86_64")]
                asm!(".rept 100", $x86, ".endr", inout(reg) value, in(reg) 0xbf58_476d_1ce4_e5b9u64);
                #[cfg(target_arch = "aarch64")]
                asm!(".rept 100", $arm, ".endr", inout(reg) value, in(reg) 0xbf58_476d_1ce4_e5b9u64);
            }
        }
        std::hint::black_box(&mut value);
        let took = began.elapsed();
        let empty = (0..3).map(|_| Instant::now().elapsed()).min().unwrap();
        f64::from(ROUNDS) * 100.0 / took.saturating_sub(empty).as_secs_f64() / 1e6
    }};
}

/// One CPU's clock in MHz until `stop`, in about a tenth of the time. Noise only slows a slice, so each burst counts
/// for its fastest one; the clock can move between bursts, so the result is their median.
fn reference(cpu: CoreId, stop: &AtomicBool) -> f64 {
    assert!(core_affinity::set_for_current(cpu));
    let (mut multiplies, mut latency) = (Vec::new(), Vec::new());
    while !stop.load(Relaxed) {
        let multiply = (0..12).map(|_| rate_of!("imul {0}, {1}", "mul {0}, {0}, {1}")).fold(0.0, f64::max);
        latency.push((0..4).map(|_| rate_of!("xor {0}, {1}", "eor {0}, {0}, {1}")).fold(0.0, f64::max) / multiply);
        multiplies.push(multiply);
        std::thread::sleep(Duration::from_millis(2));
    }
    median(latency).round() * median(multiplies)
}

struct Tool {
    name: &'static str,
    command: &'static [&'static str],
    /// Each CPU's clock, from the first CPU on.
    clocks: fn(&str) -> Vec<f64>,
}

const TOOLS: [Tool; 3] = [
    Tool {
        name: "truehz",
        command: &[TRUEHZ, "--format", "json"],
        clocks: |output| {
            let report: serde_json::Value = serde_json::from_str(output).unwrap();
            assert_eq!(report["basis"], "measured");
            if report["confidence"] != "high" {
                eprintln!("truehz was unsure: {}", report["warnings"][0]["message"]);
            }
            report["cpus"].as_array().unwrap().iter().map(|cpu| cpu["measured_mhz"].as_f64().unwrap()).collect()
        },
    },
    Tool { name: "mhz", command: &["mhz", "-c"], clocks: |output| vec![output.trim().parse().unwrap()] },
    Tool {
        name: "7zz",
        // It is ended once it has printed its clock readings, before its compression test.
        command: &["bash", "-c", "exec 3< <(exec stdbuf -oL 7zz b -mmt1); grep -m1 'CPU Freq' <&3; kill -9 $!"],
        clocks: |output| {
            let line = output.lines().find_map(|line| line.split_once("CPU Freq (MHz):")).unwrap().1;
            vec![median(line.split_whitespace().map(|mhz| mhz.parse().unwrap()))]
        },
    },
];

/// A cgroup that is allowed half a CPU.
struct Quota(PathBuf);

impl Quota {
    fn new() -> Option<Self> {
        let name = format!("truehz-bench-{}", std::process::id());
        let version_1 = Path::new("/sys/fs/cgroup/cpu/cpu.cfs_quota_us").exists();
        let (parent, file) =
            if version_1 { ("/sys/fs/cgroup/cpu", "cpu.cfs_quota_us") } else { ("/sys/fs/cgroup", "cpu.max") };
        let quota = Self(Path::new(parent).join(name));
        fs::create_dir(&quota.0).and_then(|()| fs::write(quota.0.join(file), "50000")).ok().map(|()| quota)
    }
}

impl Drop for Quota {
    fn drop(&mut self) {
        fs::remove_dir(&self.0).ok();
    }
}

struct Busy(Child);

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

/// The worst CPU's error in percent, and the run.
fn trial(tool: &Tool, cpus: &[CoreId], wrapper: &[&str]) -> (f64, Finished) {
    let (first, stop) = (cpus[0].id.to_string(), AtomicBool::new(false));
    // The peers measure one CPU, and must stay on the one that they are compared with.
    let pinning: &[&str] = if tool.name == "truehz" { &[] } else { &["taskset", "-c", &first] };
    let stop = &stop;
    let (finished, references) = std::thread::scope(|scope| {
        let threads: Vec<_> = cpus.iter().map(|cpu| scope.spawn(move || reference(*cpu, stop))).collect();
        let finished = std::panic::catch_unwind(|| run(&[wrapper, pinning, tool.command].concat()));
        stop.store(true, Relaxed);
        (finished.unwrap(), threads.into_iter().map(|thread| thread.join().unwrap()).collect::<Vec<f64>>())
    });
    let errors = (tool.clocks)(&finished.stdout).into_iter().zip(references).map(|(clock, reference)| {
        let error = (clock / reference - 1.0).abs() * 100.0;
        if tool.name == "truehz" && error > 0.5 {
            eprintln!("truehz read {clock:.1} MHz and the reference {reference:.1}");
        }
        error
    });
    (errors.fold(0.0, f64::max), finished)
}

fn scenario(name: &str, tools: &[&Tool], cpus: &[CoreId], wrapper: &[&str]) {
    for tool in tools {
        let trials: Vec<_> =
            (0..if tool.name == "truehz" { RUNS } else { PEER_RUNS }).map(|_| trial(tool, cpus, wrapper)).collect();
        let (errors, seconds) =
            (|| trials.iter().map(|(error, _)| *error), median(trials.iter().map(|(_, run)| run.seconds)));
        println!(
            "{name:<24}{:<8}{:>5}{:>13.2}%{:>12.2}%{seconds:>9.2} s",
            tool.name,
            trials.len(),
            median(errors()),
            errors().fold(0.0, f64::max)
        );
    }
}

fn main() {
    let cpus = core_affinity::get_core_ids().unwrap();
    let wants_peers = std::env::args().any(|argument| argument == "--peers");
    let is_on_path = |name: &str| {
        std::env::split_paths(&std::env::var_os("PATH").unwrap()).any(|folder| folder.join(name).is_file())
    };
    let tools: Vec<&Tool> =
        TOOLS.iter().filter(|tool| tool.name == "truehz" || (wants_peers && is_on_path(tool.name))).collect();

    println!("{:<24}{:<8}{:>5}{:>14}{:>13}{:>11}", "Machine", "Tool", "Runs", "Median error", "Worst error", "Time");
    scenario("idle", &tools, &cpus, &[]);
    let spin = |cpu: &CoreId| {
        Busy(
            Command::new("taskset")
                .args(["-c", &cpu.id.to_string(), "sh", "-c", "while :; do :; done"])
                .spawn()
                .unwrap(),
        )
    };
    let busy: Vec<Busy> = cpus.iter().flat_map(|cpu| [cpu; 3]).map(spin).collect();
    scenario("3 busy processes a CPU", &tools, &cpus, &[]);
    drop(busy);
    match Quota::new() {
        Some(quota) => scenario(
            "quota of half a CPU",
            &tools,
            &cpus,
            &["sh", "-c", "echo $$ >\"$0/cgroup.procs\" && exec \"$@\"", quota.0.to_str().unwrap()],
        ),
        None => println!("No cgroup could be made, so the quota was not tried."),
    }

    println!("\n{:<6}{:>9}{:>16}", "CPUs", "Time", "Peak memory");
    for count in (0..).map(|power| 1 << power).take_while(|count| *count < cpus.len()).chain([cpus.len()]) {
        let list = cpus[..count].iter().map(|cpu| cpu.id.to_string()).collect::<Vec<_>>().join(",");
        let runs: Vec<Finished> = (0..RUNS).map(|_| run(&[TRUEHZ, "--cpus", &list])).collect();
        println!(
            "{count:<6}{:>7.3} s{:>12} KiB",
            median(runs.iter().map(|run| run.seconds)),
            median(runs.iter().map(|run| run.peak_kib))
        );
    }
}
