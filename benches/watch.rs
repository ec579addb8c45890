//! What `truehz watch` costs, how right its clock is, and whether it tells a slower machine from a slower program.
//! `--cost`, `--lost` or `--blame` runs one part. `--rounds N` sets how often each program runs in the last, and `--dump`
//! prints each of those runs to standard error.

#[path = "support/reference.rs"]
mod reference;
mod support;

use std::fs;
use std::io::Read;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use serde_json::Value;
use support::{TRUEHZ, conclude, has_flag, is_on_path, load, mean, median, number, run};

type Targets = Vec<(String, bool)>;

fn watched(flags: &[&str], command: &[&str]) -> Value {
    run(&[&[TRUEHZ, "watch", "--format", "json", "--output", "-"], flags, &["--"], command].concat()).json()
}

fn value(report: &Value, pointer: &str) -> f64 {
    report.pointer(pointer).and_then(Value::as_f64).unwrap_or(f64::NAN)
}

/// The CPU time of all of a process's threads so far, in seconds.
fn thread_seconds(process: u32) -> f64 {
    let nanoseconds = |task: fs::DirEntry| {
        fs::read_to_string(task.path().join("schedstat")).ok()?.split(' ').next()?.parse::<f64>().ok()
    };
    fs::read_dir(format!("/proc/{process}/task")).unwrap().flatten().filter_map(nanoseconds).sum::<f64>() / 1e9
}

/// The part of each CPU that a watch takes, once it has started.
fn cpu_share(cpus: usize, command: &[&str]) -> f64 {
    let arguments = [&["watch", "--format", "json", "--output", "/dev/null", "--"], command].concat();
    let mut child = std::process::Command::new(TRUEHZ).args(arguments).spawn().unwrap();
    let [before, after] = [1, 4].map(|seconds| {
        std::thread::sleep(std::time::Duration::from_secs(seconds));
        thread_seconds(child.id())
    });
    assert!(child.wait().unwrap().success());
    (after - before) / 4.0 / cpus as f64
}

/// A fixed amount of work on every CPU that a sibling thread hardly slows, so that 1% can be seen. Returns its seconds.
fn multiplies(cpus: &[core_affinity::CoreId]) -> f64 {
    let began = std::time::Instant::now();
    std::thread::scope(|scope| {
        for cpu in cpus {
            scope.spawn(|| {
                core_affinity::set_for_current(*cpu);
                let factor = std::hint::black_box(0x9e37_79b9_7f4a_7c15u64);
                std::hint::black_box(
                    (0..80_000_000).fold(factor, |value, _| value.wrapping_mul(value) ^ factor).wrapping_mul(factor),
                );
            });
        }
    });
    began.elapsed().as_secs_f64()
}

fn cost(targets: &mut Targets) {
    let cpus = core_affinity::get_core_ids().unwrap();
    let sleep = ["sleep", "6"];
    let idle = cpu_share(cpus.len(), &sleep);
    let busy = {
        let _load = load::busy_loops(&cpus);
        cpu_share(cpus.len(), &sleep)
    };
    // The command times itself, so the few milliseconds that truehz takes to start are not in the ratio.
    let own = std::env::current_exe().unwrap();
    let with_threads = cpu_share(cpus.len(), &[own.to_str().unwrap(), "--many"]);
    let mut others = crowd(10_000);
    let among_others = cpu_share(cpus.len(), &sleep);
    others.wait().unwrap();
    let workload = [own.to_str().unwrap(), "--multiply"];
    let seconds = |wrapper: &[&str]| run(&[wrapper, &workload].concat()).stdout.trim().parse::<f64>().unwrap();
    let wrapper = [TRUEHZ, "watch", "--output", "/dev/null", "--"];
    let slowdown = median((0..40).map(|_| {
        let [plain, with, again, last] = [&[][..], &wrapper, &wrapper, &[]].map(seconds);
        (with + again) / (plain + last) - 1.0
    }));
    let error = median((0..10).map(|_| {
        let (_load, stop) = (load::keep_awake(&cpus[..1]), AtomicBool::new(false));
        std::thread::scope(|scope| {
            let reference = scope.spawn(|| reference::clock(cpus[0], &stop));
            let report = run(&[TRUEHZ, "watch", "--duration", "1s", "--format", "json"]).json();
            stop.store(true, Relaxed);
            (value(&report, "/cpus/0/clock_mhz") / reference.join().unwrap() - 1.0).abs()
        })
    }));
    let first = median((0..20).map(|_| run(&[TRUEHZ, "watch", "--duration", "10ms", "--format", "json"]).seconds));
    println!("| Cost and accuracy | Measured |\n|---|---|");
    println!("| Share of each CPU: busy, idle | {:.2}%, {:.2}% |", busy * 100.0, idle * 100.0);
    println!(
        "| The same with 2,000 threads, and among 10,000 processes | {:.2}%, {:.2}% |",
        with_threads * 100.0,
        among_others * 100.0
    );
    println!("| Slowdown of a command on all CPUs, median of 40 alternations | {:.2}% |", slowdown * 100.0);
    println!("| Clock's error against the reference, median of 10 | {:.2}% |", error * 100.0);
    println!("| Time to a first reading of all CPUs | {:.0} ms |", first * 1000.0);
    targets.push(("at most 1% of each CPU".into(), busy.max(idle).max(with_threads).max(among_others) <= 0.01));
    targets.push(("a command is at most 1.5% slower".into(), slowdown <= 0.015));
    targets.push(("the clock is within 1% of the reference".into(), error <= 0.01));
    if is_on_path("mhz") {
        let peer = median((0..5).map(|_| run(&["mhz", "-c"]).seconds));
        println!("| `mhz -c`, for one CPU | {:.0} ms |", peer * 1000.0);
        targets.push(("a first reading takes under a twentieth of mhz's time".into(), first < peer / 20.0));
    }
}

const LOOP: &str = "i=0; while [ $i -lt 400000 ]; do i=$((i + 1)); done";
const CHILDREN: &str = "for i in $(seq 600); do sh -c :; done";
const SLEEPS: &str = "for i in $(seq 5); do sleep 0.3; done";

/// The error of `lost_share` in one run. A serial, CPU-bound command loses all the time in which it did not run.
fn lost_error(outer: &[&str], inner: &[&str], script: &str) -> (f64, f64) {
    let watch = [TRUEHZ, "watch", "--format", "json", "--output", "-", "--"];
    let report = run(&[outer, &watch, inner, &["sh", "-c", script]].concat()).json();
    let not_running = 1.0 - value(&report, "/command/cpu_seconds") / value(&report, "/command/wall_seconds");
    let truth = if script == SLEEPS { 0.0 } else { not_running.max(0.0) };
    (truth, (value(&report, "/lost_share") - truth).abs())
}

fn lost(targets: &mut Targets) {
    let cpus = core_affinity::get_core_ids().unwrap();
    let first = cpus[0].id.to_string();
    let on_first = ["taskset", "-c", &first];
    let quota = load::Quota::new(1).expect("a cgroup can be made, which needs root");
    println!(
        "\n| Time lost, and the worst error of 5 runs | One long process | 600 short ones | Sleeping \
         |\n|---|---|---|---|"
    );
    let mut worst = 0.0f64;
    let mut row = |condition: &str, outer: &[&str], inner: &[&str]| {
        let cells = [LOOP, CHILDREN, SLEEPS].map(|script| {
            let runs: Vec<(f64, f64)> = (0..5).map(|_| lost_error(outer, inner, script)).collect();
            let error = runs.iter().map(|(_, error)| *error).max_by(f64::total_cmp).unwrap();
            worst = std::cmp::max_by(worst, error, f64::total_cmp);
            format!("{:.0}% ± {:.1}", median(runs.iter().map(|(truth, _)| *truth)) * 100.0, error * 100.0)
        });
        println!("| {condition} | {} |", cells.join(" | "));
    };
    row("Idle", &[], &[]);
    row("A quota on truehz's cgroup", &quota.wrapper(), &[]);
    row("A quota on the command's own", &[], &quota.wrapper());
    let one = load::loops(&cpus[..1], 1, &[]);
    row("1 busy process", &[], &[]);
    row("1 busy process on its only CPU", &on_first, &[]);
    drop(one);
    let many = load::loops(&cpus, 12usize.div_ceil(cpus.len()), &[]);
    row("12 busy processes", &[], &[]);
    targets.push(("the time lost is within 5 points in every run".into(), worst <= 0.05));
    drop(many);
    hard_cases(&cpus, targets);
}

/// The workloads that need more than a shell. Each prints the seconds that it waited for a CPU.
fn workload(idle_threads: usize, works: f64, sleeps: f64) {
    for _ in 0..idle_threads {
        std::thread::spawn(|| {
            loop {
                std::thread::park()
            }
        });
    }
    let (began, ran_before) = (Instant::now(), truehz_probe::sys::thread_time());
    let ran = || (truehz_probe::sys::thread_time() - ran_before).as_secs_f64();
    while ran() < works {}
    eprintln!("{}", began.elapsed().as_secs_f64() - ran());
    std::thread::sleep(Duration::from_secs_f64(sleeps));
}

/// Sleeping processes. They end when the shell is waited for, which closes their input.
fn crowd(count: usize) -> Child {
    let script = format!("exec 3<&0; for i in $(seq {count}); do cat <&3 >/dev/null & done; echo; wait");
    let mut shell =
        Command::new("sh").args(["-c", &script]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    shell.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    shell
}

/// The true loss and the reported one, unless there is no verdict. A command that prints no wait has lost nothing.
fn hard_run(outer: &[&str], command: &[&str]) -> (f64, Option<f64>) {
    let words = [outer, &[TRUEHZ, "watch", "--format", "json", "--output", "-", "--"], command].concat();
    let output = Command::new(words[0]).args(&words[1..]).output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    let waited = String::from_utf8_lossy(&output.stderr).lines().find_map(|line| line.parse().ok()).unwrap_or(0.0);
    (
        waited / value(&report, "/command/wall_seconds"),
        report["verdict"].is_string().then(|| value(&report, "/lost_share")),
    )
}

fn hard_cases(cpus: &[core_affinity::CoreId], targets: &mut Targets) {
    let own = std::env::current_exe().unwrap();
    let own = own.to_str().unwrap();
    let [first, last] = [cpus[0], cpus[cpus.len() - 1]].map(|cpu| cpu.id.to_string());
    println!("\n| Hard case | True loss | Worst error of 5 runs | Without a verdict |\n|---|---|---|---|");
    let mut row = |name: &str, outer: &[&str], command: &[&str], needs_verdict: bool| {
        let runs: Vec<_> = (0..5).map(|_| hard_run(outer, command)).collect();
        let errors: Vec<f64> = runs.iter().filter_map(|(truth, found)| Some((found.as_ref()? - truth).abs())).collect();
        let worst = errors.iter().copied().fold(0.0, f64::max);
        let truth = median(runs.iter().map(|(truth, _)| *truth));
        println!("| {name} | {:.0}% | {:.1} | {} |", truth * 100.0, worst * 100.0, runs.len() - errors.len());
        targets.push((
            format!("{name}: within 5 points"),
            worst <= 0.05 && (errors.len() == runs.len() || !needs_verdict),
        ));
    };
    let _one = load::loops(&cpus[..1], 1, &[]);
    row("1,000 idle threads, beside a busy CPU", &[], &["taskset", "-c", &last, own, "--threads"], false);
    row("A real-time script", &[], &["chrt", "-f", "1", "sh", "-c", CHILDREN], false);
    row("Contended, under ulimit -n 5", &["prlimit", "--nofile=5"], &["taskset", "-c", &first, own, "--burst"], false);
    let mut others = crowd(2000);
    row("A short burst among 2,000 processes", &[], &["taskset", "-c", &first, own, "--burst"], true);
    others.wait().unwrap();
}

/// Shell commands of half a second or more, so that `watch` can judge them. `{}` is the amount of work, which is 5, or 6 for 20% more.
const PROGRAMS: [(&str, &str); 5] = [
    ("short processes", "for i in $(seq {}00); do sh -c :; done"),
    ("gzip", "for i in $(seq {}); do head -c 4000000 data; done | gzip -9 >/dev/null"),
    ("sha512sum", "for i in $(seq {}); do cat data data data data data; done | sha512sum >/dev/null"),
    ("gcc", "for i in $(seq {}); do head -n 11 source.c | gcc -O2 -xc -c - -o source.o; done"),
    (
        "sqlite3",
        "sqlite3 :memory: 'with recursive n(i) as (select 1 union all select i + 1 from n where i < {} * 200000) \
         select sum(i * i % 7) from n' >/dev/null",
    ),
];

/// One run of a program, and the machine's speed during it by each of the three methods.
struct Run {
    seconds: f64,
    speeds: [f64; 3],
}

const METHODS: [&str; 3] = ["`watch`", "A clock reading before and after", "Steal alone"];

fn one_run(folder: &Path, script: &str, amount: &str) -> Run {
    let reading = || value(&run(&[TRUEHZ, "--duration", "50ms", "--format", "json"]).json(), "/totals/measured_mhz");
    let script = format!("cd {} && {}", folder.display(), script.replace("{}", amount));
    let (before, report, after) = (reading(), watched(&[], &["sh", "-c", &script]), reading());
    if has_flag("--dump") {
        eprintln!("{}", serde_json::json!({"script": script, "report": report}));
    }
    Run {
        seconds: value(&report, "/command/wall_seconds"),
        speeds: [value(&report, "/speed"), before.midpoint(after), 1.0 - value(&report, "/steal_share")],
    }
}

/// Every ordered pair of two runs from different rounds: the baseline, and the run that is judged.
fn pairs<'a>(baselines: &'a [Run], runs: &'a [Run]) -> impl Iterator<Item = [&'a Run; 2]> {
    let with = move |(round, baseline)| {
        runs.iter().enumerate().filter(move |(other, _)| *other != round).map(move |(_, run)| [baseline, run])
    };
    baselines.iter().enumerate().flat_map(with)
}

/// The share of these pairs in which a method calls the machine slower, by the 6% that `watch` uses.
fn blamed(pairs: &[[&Run; 2]], method: usize) -> f64 {
    mean(pairs.iter().map(|[baseline, run]| f64::from(u8::from(run.speeds[method] < baseline.speeds[method] * 0.94))))
}

fn is_slower(ratio: f64) -> bool {
    ratio > 1.1
}

fn is_alike(ratio: f64) -> bool {
    (ratio - 1.0).abs() <= 0.03
}

fn blame(targets: &mut Targets) {
    let folder = tempfile::tempdir().unwrap();
    support::write_inputs(folder.path());
    let (mut unchanged, mut longer): ([Vec<Run>; 5], [Vec<Run>; 5]) = Default::default();
    for _ in 0..number("--rounds").unwrap_or(60) {
        for (index, (_, script)) in PROGRAMS.iter().enumerate() {
            unchanged[index].push(one_run(folder.path(), script, "5"));
            longer[index].push(one_run(folder.path(), script, "6"));
        }
    }
    let same: Vec<[&Run; 2]> = unchanged.iter().flat_map(|runs| pairs(runs, runs)).collect();
    let more_work: Vec<[&Run; 2]> =
        unchanged.iter().zip(&longer).flat_map(|(runs, longer)| pairs(runs, longer)).collect();
    let with_ratio = |wanted: fn(f64) -> bool| -> Vec<[&Run; 2]> {
        same.iter().copied().filter(|[baseline, run]| wanted(run.seconds / baseline.seconds)).collect()
    };
    let (slower, alike) = (with_ratio(is_slower), with_ratio(is_alike));
    let sets = [&slower, &alike, &same, &more_work];
    println!("\nPrograms: {}", PROGRAMS.map(|(name, _)| name).join(", "));
    println!(
        "| Calls the machine slower | Same work, over 10% longer (should be high) | Same work, within 3% (should be \
         low) | Same work, all | 20% more work |\n|---|---|---|---|---|"
    );
    println!("| Pairs | {} |", sets.map(|set| set.len().to_string()).join(" | "));
    for (method, name) in METHODS.iter().enumerate() {
        println!("| {name} | {} |", sets.map(|set| format!("{:.0}%", blamed(set, method) * 100.0)).join(" | "));
    }
    for ((name, _), runs) in PROGRAMS.iter().zip(&unchanged) {
        let among = |wanted: fn(f64) -> bool| -> Vec<[&Run; 2]> {
            pairs(runs, runs).filter(|[baseline, run]| wanted(run.seconds / baseline.seconds)).collect()
        };
        let shares = [among(is_slower), among(is_alike)].map(|set| format!("{:.0}%", blamed(&set, 0) * 100.0));
        println!("| `watch`, for {name} | {} | | |", shares.join(" | "));
    }
    if slower.len() * 50 < same.len() {
        println!("This host is too quiet to show whether slowdowns are caught.");
    }
    // With 160 runs of each, the two shares differ by up to 5 points by chance.
    targets.push(("more work is not blamed on the machine".into(), blamed(&more_work, 0) <= blamed(&same, 0) + 0.05));
}

fn main() {
    if has_flag("--multiply") {
        return println!("{}", multiplies(&core_affinity::get_core_ids().unwrap()));
    }
    for (flag, threads, works, sleeps) in
        [("--threads", 1000, 0.3, 3.0), ("--burst", 0, 0.15, 0.6), ("--many", 2000, 6.0, 0.0)]
    {
        if has_flag(flag) {
            return workload(threads, works, sleeps);
        }
    }
    let mut targets = Targets::new();
    let parts = [("--cost", cost as fn(&mut Targets)), ("--lost", lost), ("--blame", blame)];
    let is_any_chosen = parts.iter().any(|(flag, _)| has_flag(flag));
    for (flag, part) in parts {
        if has_flag(flag) || !is_any_chosen {
            part(&mut targets);
        }
    }
    conclude(&targets);
}
