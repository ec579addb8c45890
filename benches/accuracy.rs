//! Compares truehz with a reference taken at the same time, and fails if it misses a target.
//!
//! - By default: idle, beside busy loops, beside a compile and under a quota (which needs root), 100 runs each.
//! - `--runs N` sets another number. `--peers` adds `7zz b` and `mhz`, where they are on PATH.
//! - `--short`: nine idle runs, whose median error must be within 5%. That holds on the noisiest machine.

#[path = "support/reference.rs"]
mod reference;
mod support;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use core_affinity::CoreId;
use serde_json::Value;
use support::{Finished, TRUEHZ, conclude, has_flag, is_on_path, load, mean, median, number, run};

struct Tool {
    name: &'static str,
    command: Vec<String>,
    /// Each CPU's clock, from the first CPU on, and whether the tool was confident.
    read: fn(&Finished) -> (Vec<f64>, bool),
    runs: usize,
}

struct Trial {
    /// In percent: the mean over the CPUs with its sign, and the worst CPU's without.
    bias: f64,
    error: f64,
    /// The same error for a second reference, which shows how much of it is the reference's own.
    reference_error: f64,
    is_confident: bool,
    seconds: f64,
}

fn read_report(report: &Value) -> (Vec<f64>, bool) {
    if report["confidence"] != "high" {
        eprintln!("low confidence: {}", report["warnings"][0]["message"]);
    }
    let clocks = report["cpus"].as_array().unwrap().iter().map(|cpu| cpu["measured_mhz"].as_f64().unwrap_or(0.0));
    (clocks.collect(), report["confidence"] == "high")
}

fn tool(name: &'static str, command: &[&str], runs: usize, read: fn(&Finished) -> (Vec<f64>, bool)) -> Tool {
    Tool { name, command: command.iter().map(|word| (*word).to_owned()).collect(), read, runs }
}

fn peers(first: CoreId) -> Vec<Tool> {
    // They measure one CPU, and must stay on the one that they are compared with.
    let cpu = first.id.to_string();
    let mhz =
        tool("mhz", &["taskset", "-c", &cpu, "mhz", "-c"], 5, |run| (vec![run.stdout.trim().parse().unwrap()], true));
    // It is ended once it has printed its clock readings, before its compression test.
    let script = "exec 3< <(exec stdbuf -oL 7zz b -mmt1); grep -m1 'CPU Freq' <&3; kill -9 $!";
    let zip = tool("7zz", &["taskset", "-c", &cpu, "bash", "-c", script], 3, |run| {
        let line = run.stdout.split_once("CPU Freq (MHz):").unwrap().1;
        (vec![median(line.split_whitespace().map(|mhz| mhz.parse().unwrap()))], true)
    });
    [mhz, zip].into_iter().filter(|peer| is_on_path(peer.name)).collect()
}

fn trial(tool: &Tool, cpus: &[CoreId], wrapper: &[&str]) -> Trial {
    let command: Vec<&str> = wrapper.iter().copied().chain(tool.command.iter().map(String::as_str)).collect();
    let stop = &AtomicBool::new(false);
    let (finished, mut references) = std::thread::scope(|scope| {
        let threads: Vec<_> =
            cpus.iter().chain(cpus).map(|cpu| scope.spawn(move || reference::clock(*cpu, stop))).collect();
        let finished = std::panic::catch_unwind(|| run(&command));
        stop.store(true, Relaxed);
        (finished.unwrap(), threads.into_iter().map(|thread| thread.join().unwrap()).collect::<Vec<f64>>())
    });
    let (mut clocks, is_confident) = (tool.read)(&finished);
    let second = references.split_off(cpus.len());
    let reference_error = references.iter().zip(&second).map(|(a, b)| (a / b - 1.0).abs() * 100.0).fold(0.0, f64::max);
    // Threads that cannot be pinned can be compared only in their mean.
    if cfg!(target_os = "macos") {
        (clocks, references) = (vec![mean(clocks)], vec![mean(references)]);
    }
    let errors: Vec<f64> =
        clocks.iter().zip(references).map(|(clock, reference)| (clock / reference - 1.0) * 100.0).collect();
    let error = errors.iter().fold(0.0, |worst, error| error.abs().max(worst));
    Trial { bias: mean(errors), error, reference_error, is_confident, seconds: finished.seconds }
}

fn worst_confident(trials: &[Trial]) -> f64 {
    trials.iter().filter(|trial| trial.is_confident).fold(0.0, |worst, trial| trial.error.max(worst))
}

fn low_confidence(trials: &[Trial]) -> usize {
    trials.iter().filter(|trial| !trial.is_confident).count()
}

fn scenario(name: &str, tool: &Tool, cpus: &[CoreId], wrapper: &[&str]) -> Vec<Trial> {
    let trials: Vec<Trial> = (0..tool.runs).map(|_| trial(tool, cpus, wrapper)).collect();
    println!(
        "| {name} | {} | {} | {:.2}% | {:.2}% | {:+.2}% | {:.2}% | {} | {:.2} s |",
        tool.name,
        trials.len(),
        median(trials.iter().map(|trial| trial.error)),
        median(trials.iter().map(|trial| trial.reference_error)),
        median(trials.iter().map(|trial| trial.bias)),
        worst_confident(&trials),
        low_confidence(&trials),
        median(trials.iter().map(|trial| trial.seconds))
    );
    trials
}

fn main() {
    let cpus = core_affinity::get_core_ids().unwrap();
    let scratch = tempfile::tempdir().unwrap();
    let scratch = scratch.path().to_str().unwrap();
    let runs = number("--runs").unwrap_or(if has_flag("--short") { 9 } else { 100 });
    let default = tool("truehz", &[TRUEHZ, "--format", "json"], runs, |run| read_report(&run.json()));
    println!(
        "| Other load | Tool | Runs | Median error | Reference's noise | Median bias | Worst error at high confidence \
         | Low confidence | Median time |\n|---|---|---|---|---|---|---|---|---|"
    );
    if has_flag("--short") {
        let error = median(scenario("Only the references", &default, &cpus, &[]).iter().map(|trial| trial.error));
        return conclude(&[(format!("a median error of at most 5% ({error:.2}%)"), error <= 5.0)]);
    }

    let command = [
        TRUEHZ,
        "apply",
        "--config-dir",
        scratch,
        "--unit-dir",
        scratch,
        "--cpus",
        "all",
        "--force",
        "--format",
        "json",
    ];
    let apply = tool("truehz apply", &command, runs.div_ceil(4), |run| read_report(&run.json()["report"]));
    let peers = if has_flag("--peers") { peers(cpus[0]) } else { Vec::new() };
    let (mut defaults, mut applies, mut targets) = (Vec::new(), Vec::new(), Vec::new());
    let mut all_tools = |name: &str, wrapper: &[&str]| {
        let trials = scenario(name, &default, &cpus, wrapper);
        let error = median(trials.iter().map(|trial| trial.error));
        targets.push((format!("{name}: a median error of at most 0.2% ({error:.2}%)"), error <= 0.2));
        defaults.extend(trials);
        applies.extend(scenario(name, &apply, &cpus, wrapper));
        peers.iter().for_each(|peer| drop(scenario(name, peer, &cpus, wrapper)));
    };
    all_tools("Only the references", &[]);
    for (name, start) in [
        ("3 busy loops a CPU", load::busy_loops as fn(&[CoreId]) -> load::Background),
        ("2 compiles a CPU", load::compiles),
    ] {
        let _load = start(&cpus);
        all_tools(name, &[]);
    }
    match load::Quota::new(cpus.len()) {
        Some(quota) => {
            let _awake = load::keep_awake(&cpus);
            all_tools("Quota of a quarter", &quota.wrapper());
        }
        None => println!("No cgroup could be made, so the quota was not tried."),
    }
    let worst = worst_confident(&defaults).max(worst_confident(&applies));
    targets.push((format!("no confident run over 2% off ({worst:.2}%)"), worst <= 2.0));
    for (name, trials, percent) in [("default", &defaults, 3), ("apply", &applies, 1)] {
        let (count, all) = (low_confidence(trials), trials.len());
        targets.push((
            format!("at most {percent}% of {name} runs with low confidence ({count} of {all})"),
            count * 100 <= percent * all,
        ));
    }
    conclude(&targets);
}
