//! Runs `truehz check` and the default report many times on a sound machine, idle and under load, and counts false alarms.
//! `--runs N` sets the number of checks.

mod support;

use support::{TRUEHZ, conclude, load, median, number, quantile};

/// Runs a command with a sysfs that states a maximum clock which no CPU reaches. That forces the run of one core.
const WITH_HIGH_MAXIMUM: [&str; 6] = [
    "unshare",
    "--mount",
    "sh",
    "-ec",
    r#"for cpu in /sys/devices/system/cpu/cpu[0-9]*; do
         mount -t tmpfs none $cpu; mkdir $cpu/cpufreq; echo 6400000 >$cpu/cpufreq/cpuinfo_max_freq
       done; exec "$@""#,
    "sh",
];

/// What the runs under one condition gave.
#[derive(Default)]
struct Counts {
    slow: usize,
    unknown: usize,
    with_one_core: usize,
    false_warnings: usize,
    /// Checks with a confirmed limit other than steal that the kernel counted too.
    false_limits: usize,
    healthy_seconds: Vec<f64>,
    longest_seconds: f64,
}

fn stolen_seconds() -> f64 {
    truehz_probe::sys::cpu_times().values().map(|times| times.steal).sum()
}

fn count(checks: usize, reports: usize) -> Counts {
    let mut counts = Counts::default();
    for index in 0..checks {
        let wrapper: &[&str] = if index % 2 == 1 { &WITH_HIGH_MAXIMUM } else { &["env"] };
        let began = std::time::Instant::now();
        let stolen_before = stolen_seconds();
        let output = std::process::Command::new(wrapper[0])
            .args(&wrapper[1..])
            .arg(TRUEHZ)
            .args(["check", "--settings", "none", "--format", "json"])
            .output()
            .unwrap();
        let seconds = began.elapsed().as_secs_f64();
        counts.longest_seconds = counts.longest_seconds.max(seconds);
        match output.status.code() {
            Some(0) => counts.healthy_seconds.push(seconds),
            Some(3) => counts.slow += 1,
            _ => counts.unknown += 1,
        }
        let found: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        counts.with_one_core += usize::from(found["report"]["one_core_mhz"].is_number());
        let was_stolen = stolen_seconds() - stolen_before >= 0.1 * seconds;
        let is_false =
            |limit: &serde_json::Value| limit["is_confirmed"] == true && !(limit["cause"] == "steal" && was_stolen);
        let has_false_limit = found["report"]["limits"].as_array().unwrap().iter().any(is_false);
        counts.false_limits += usize::from(has_false_limit);
        if !output.status.success() || has_false_limit {
            eprintln!("{}: {}", found["verdict"], found["why"]);
        }
    }
    for _ in 0..reports {
        // With work, so that all three causes of the warning are in play.
        let report = support::run(&[TRUEHZ, "--work", "--format", "json"]);
        counts.false_warnings += usize::from(report.stdout.contains("\"slow-cpu\""));
    }
    counts
}

fn confirms_a_quota(cpus: usize) -> bool {
    let quota = load::Quota::new(cpus).expect("a cgroup can be made, which needs root");
    let found = support::run(&[&quota.wrapper()[..], &[TRUEHZ, "--format", "json"]].concat()).json();
    println!("\nUnder a quota of a quarter: {}", found["limits"][0]["evidence"]);
    found["limits"]
        .as_array()
        .unwrap()
        .iter()
        .any(|limit| limit["cause"] == "cpu-quota" && limit["is_confirmed"] == true)
}

fn main() {
    let (cpus, runs) = (core_affinity::get_core_ids().unwrap(), number("--runs").unwrap_or(500));
    println!(
        "| Condition | Checks | Slow | Unknown | False limits | Healthy: median, p99 | Longest | Reports | With \
         slow-cpu |\n|---|---|---|---|---|---|---|---|---|"
    );
    let mut all = Vec::new();
    for (condition, tenths) in [("idle", 4), ("3 busy loops per CPU", 3), ("2 compilers per CPU", 3)] {
        let _load = match condition {
            "idle" => None,
            "3 busy loops per CPU" => Some(load::busy_loops(&cpus)),
            _ => Some(load::compiles(&cpus)),
        };
        let (checks, reports) = (runs * tenths / 10, runs * tenths / 25);
        let counts = count(checks, reports);
        let Counts { slow, unknown, false_warnings, false_limits, longest_seconds, .. } = counts;
        let [usual, long] = [50, 99].map(|percent| quantile(counts.healthy_seconds.iter().copied(), percent));
        println!(
            "| {condition} | {checks} | {slow} | {unknown} | {false_limits} | {usual:.2} s, {long:.2} s | \
             {longest_seconds:.2} s | {reports} | {false_warnings} |"
        );
        all.push(counts);
    }
    let sum = |part: fn(&Counts) -> usize| all.iter().map(part).sum::<usize>();
    conclude(&[
        ("a real cgroup quota is confirmed".into(), confirms_a_quota(cpus.len())),
        (
            format!("one core ran alone in {} checks, which is over a third", sum(|counts| counts.with_one_core)),
            sum(|counts| counts.with_one_core) * 3 > runs,
        ),
        ("no false \"slow\"".into(), sum(|counts| counts.slow) == 0),
        ("no falsely confirmed limit".into(), sum(|counts| counts.false_limits) == 0),
        ("at most 2% \"unknown\"".into(), sum(|counts| counts.unknown) * 50 <= runs),
        (
            "a healthy check takes under 1 s (median)".into(),
            all.iter().all(|counts| median(counts.healthy_seconds.iter().copied()) < 1.0),
        ),
        ("no check takes over 4 s".into(), all.iter().all(|counts| counts.longest_seconds <= 4.0)),
        ("at most 1 false slow-cpu in 200 reports".into(), sum(|counts| counts.false_warnings) * 500 <= runs),
    ]);
}
