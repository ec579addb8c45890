//! The probe crate by itself: what `clock()` costs and how right it is, and how right the cycles of `watch()` are.
//! wtarreau's `mhz` takes part if it is on PATH.

#![allow(unsafe_code)]

#[path = "support/reference.rs"]
mod reference;
mod support;

use std::time::{Duration, Instant};

use core_affinity::CoreId;
use support::{conclude, has_flag, is_on_path, load, median, quantile, run};

const CALLS: usize = 2000;
/// The known loop takes about a second.
const ROUNDS: u32 = 1_000_000;
const MULTIPLIES: u32 = 1000;

type Targets = Vec<(String, bool)>;

/// The same thread takes the reference straight before and after each call, since the clock moves within milliseconds.
fn calls(condition: &str, cpu: CoreId, targets: &mut Targets) {
    let mut errors = Vec::new();
    let mut own_errors = Vec::new();
    let mut milliseconds = Vec::new();
    let mut cpu_milliseconds = Vec::new();
    let latency = reference::latency();
    for _ in 0..CALLS {
        // A harness calls it between runs. In a tight loop beside three processes, any code waits three times its length.
        std::thread::sleep(Duration::from_millis(3));
        let before = reference::burst();
        let began = Instant::now();
        let ran_before = truehz_probe::sys::thread_time();
        let clock = truehz_probe::clock();
        cpu_milliseconds.push((truehz_probe::sys::thread_time() - ran_before).as_secs_f64() * 1e3);
        milliseconds.push(began.elapsed().as_secs_f64() * 1e3);
        let after = reference::burst();
        let reference = latency * before.midpoint(after);
        // The same test of the reference against itself.
        own_errors.push((reference::burst() / after.midpoint(reference::burst()) - 1.0).abs() * 100.0);
        errors.extend(clock.ok().map(|clock| (clock.get() / reference - 1.0) * 100.0));
    }
    let bias = median(errors.iter().copied());
    errors.iter_mut().for_each(|error| *error = error.abs());
    let error = median(errors.iter().copied());
    let took = median(milliseconds);
    println!(
        "| {condition} | `clock()` | {took:.2} ms, {:.2} ms | {error:.2}%, {:.2}% | {bias:+.2}% | {:.2}% | {:.1}% |",
        quantile(cpu_milliseconds, 99),
        quantile(errors.iter().copied(), 99),
        median(own_errors),
        (CALLS - errors.len()) as f64 * 100.0 / CALLS as f64
    );
    targets.push((format!("{condition}: a call takes at most 2 ms (median)"), took <= 2.0));
    targets.push((format!("{condition}: the median error is under 0.2%"), error < 0.2));

    if is_on_path("mhz") {
        let peer = |_| {
            let before = reference::burst();
            let finished = run(&["taskset", "-c", &cpu.id.to_string(), "mhz", "-c"]);
            let reference = latency * before.midpoint(reference::burst());
            (finished.seconds * 1e3, (finished.stdout.trim().parse::<f64>().unwrap() / reference - 1.0).abs() * 100.0)
        };
        let runs: Vec<(f64, f64)> = (0..7).map(peer).collect();
        let peers_time = median(runs.iter().map(|run| run.0));
        println!(
            "| {condition} | `mhz -c` | {peers_time:.0} ms | {:.2}% | | | |",
            median(runs.iter().map(|run| run.1))
        );
        targets.push((format!("{condition}: a call takes at most a 500th of mhz's time"), took <= peers_time / 500.0));
    }
}

/// Multiplies, which a busy sibling thread hardly slows. Each takes the reference's latency.
fn known_loop() {
    let mut value = 3u64;
    for _ in 0..ROUNDS {
        // SAFETY: register arithmetic only.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            std::arch::asm!(".rept {n}", "imul {0}, {0}", ".endr", inout(reg) value, n = const MULTIPLIES, options(nomem, nostack));
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!(".rept {n}", "mul {0}, {0}, {0}", ".endr", inout(reg) value, n = const MULTIPLIES, options(nomem, nostack));
        }
    }
    std::hint::black_box(value);
}

fn cycles(condition: &str, targets: &mut Targets) {
    let known = f64::from(ROUNDS) * f64::from(MULTIPLIES) * reference::latency();
    // In a process of its own, since this one's children would count as its workload.
    let own = std::env::current_exe().unwrap();
    let estimate = |_| run(&[own.to_str().unwrap(), "--known-loop"]).stdout.trim().parse::<f64>().unwrap();
    let errors: Vec<f64> = (0..15).map(estimate).map(|cycles| (cycles / known - 1.0) * 100.0).collect();
    let error = median(errors.iter().map(|error| error.abs()));
    let worst = quantile(errors.iter().map(|error| error.abs()), 100);
    println!("| {condition} | {:+.2}% | {error:.2}% | {worst:.2}% |", median(errors));
    targets.push((format!("{condition}: the cycles are within 1% (median)"), error <= 1.0));
}

fn main() {
    if has_flag("--known-loop") {
        return println!("{}", truehz_probe::watch(known_loop).unwrap().1.cycles().unwrap());
    }
    let cpus = core_affinity::get_core_ids().unwrap();
    core_affinity::set_for_current(cpus[0]);
    let mut targets = Targets::new();
    println!(
        "| Other load | Tool | Median time, p99 of CPU time | Error: median, p99 | Median bias | Reference's noise | \
         Refused |\n|---|---|---|---|---|---|---|"
    );
    let awake = load::keep_awake(&cpus[..1]);
    calls("Idle", cpus[0], &mut targets);
    drop(awake);
    let busy = load::busy_loops(&cpus[..1]);
    calls("3 busy processes", cpus[0], &mut targets);
    println!("\n| Cycles of a known loop, 15 runs | Median bias | Median error | Worst error |\n|---|---|---|---|");
    cycles("3 busy processes", &mut targets);
    drop(busy);
    cycles("Idle", &mut targets);
    conclude(&targets);
}
