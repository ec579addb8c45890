//! How often `truehz versus` is right, beside hyperfine with the same time, idle and beside busy processes.
//! `--runs N` sets how often each program is compared with itself in each condition, and half of that with 4% more work.
//! `--serial`, `--other` or `--held-out` runs one group of programs. The last group was not used to tune anything.

mod support;

use std::fs;
use std::process::{Command, Stdio};

use serde_json::Value;
use support::{TRUEHZ, conclude, has_flag, load, mean, median, number, run};

/// A command for the shell, with `{}` for the amount of work.
struct Program {
    name: &'static str,
    line: &'static str,
    amount: f64,
}

const SERIAL: [Program; 4] = [
    Program { name: "gzip", line: "head -c {} data >part$$; gzip -9 <part$$ >/dev/null; rm part$$", amount: 2.5e6 },
    Program { name: "Perl", line: "perl -e 'for (1..{}) { $h{$_ % 999} += $_ }'", amount: 1.5e6 },
    Program { name: "gcc", line: "head -n {} source.c | gcc -O2 -xc -S -o - -", amount: 25.0 },
    Program {
        name: "SQLite",
        line: "sqlite3 :memory: 'with recursive n(i) as (select 1 union all select i + 1 from n where i < {}) select sum(i * i % 7) from n'",
        amount: 5e5,
    },
];
const OTHER: [Program; 3] = [
    Program {
        name: "Node",
        line: "node -e 'let s = 0; for (let i = 0; i < {}; i++) s += JSON.parse(`[${i}]`)[0]'",
        amount: 6e5,
    },
    Program { name: "xz -T2", line: "head -c {} data | xz -1 -T2 --block-size=50k", amount: 3e6 },
    Program { name: "short processes", line: "for i in $(seq {}); do /bin/true; done", amount: 250.0 },
];
const HELD_OUT: [Program; 2] = [
    Program { name: "awk", line: "awk 'BEGIN { for (i = 0; i < {}; i++) s += i % 7 }'", amount: 2e6 },
    Program { name: "Python", line: "/usr/bin/python3 -S -c 'sum(len(str(i)) for i in range({}))'", amount: 1.2e6 },
];

fn versus(old: &str, new: &str, flags: &[&str]) -> Value {
    let output = Command::new(TRUEHZ)
        .args(["versus", "--format", "json", old, new])
        .args(flags)
        .stderr(Stdio::inherit())
        .output()
        .unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    if !report["doubt"].is_null() {
        eprintln!("inconclusive: {}, {}, {}: {new}", report["doubt"], report["method"], report["obstacle"]);
    }
    report
}

fn figure(report: &Value, key: &str) -> f64 {
    report[key].as_f64().unwrap()
}

/// The ratio of its means, from as many runs as truehz made.
fn hyperfine(line: &str, report: &Value) -> f64 {
    let runs: usize = ["rounds", "rounds_alone"].iter().map(|key| report[key].as_array().unwrap().len()).sum();
    let flags = ["--warmup", "1", "--runs", &(runs - 1).to_string(), "--style", "none", "--export-json", "peer.json"];
    assert!(Command::new("hyperfine").args(flags).args([line, line]).stderr(Stdio::null()).status().unwrap().success());
    let peer: Value = serde_json::from_slice(&fs::read("peer.json").unwrap()).unwrap();
    figure(&peer["results"][1], "mean") / figure(&peer["results"][0], "mean")
}

impl Program {
    fn with(&self, amount: f64) -> String {
        self.line.replace("{}", &format!("{amount:.0}"))
    }

    /// A program's start takes a fixed time, so its amount must grow by more than 4% for that much more work.
    fn with_more_work(&self) -> String {
        let seconds = |amount| run(&["sh", "-c", &format!("({}) >/dev/null", self.with(amount))]).seconds;
        let growth = median((0..15).map(|_| seconds(2.0 * self.amount) / seconds(self.amount) - 1.0));
        self.with((self.amount * (1.0 + 0.04 / growth.min(1.0))).ceil())
    }
}

/// The reports on some programs in one condition.
#[derive(Default)]
struct Results {
    unchanged: Vec<Value>,
    slower: Vec<Value>,
    peer_ratios: Vec<f64>,
}

/// The root mean square of the distances from 1, in percent.
fn error(ratios: impl Iterator<Item = f64>) -> f64 {
    100.0 * mean(ratios.map(|ratio| ratio.ln().powi(2))).sqrt()
}

fn count(reports: &[Value], holds: impl Fn(&Value) -> bool) -> usize {
    reports.iter().filter(|report| holds(report)).count()
}

impl Results {
    fn of(program: &Program, more_work: &str, runs: usize, flags: &[&str]) -> Self {
        let (line, mut results) = (program.with(program.amount), Self::default());
        for index in 0..runs {
            let report = versus(&line, &line, flags);
            results.peer_ratios.push(hyperfine(&line, &report));
            results.unchanged.push(report);
            results.slower.extend((index % 2 == 0).then(|| versus(&line, more_work, flags)));
        }
        results
    }

    fn add(&mut self, other: &Self) {
        self.unchanged.extend_from_slice(&other.unchanged);
        self.slower.extend_from_slice(&other.slower);
        self.peer_ratios.extend_from_slice(&other.peer_ratios);
    }

    fn all(&self) -> impl Iterator<Item = &Value> {
        self.unchanged.iter().chain(&self.slower)
    }

    fn same(&self) -> usize {
        count(&self.unchanged, |report| report["verdict"] == "same")
    }

    fn caught(&self) -> usize {
        count(&self.slower, |report| report["verdict"] == "slower")
    }

    fn held(&self) -> usize {
        count(&self.unchanged, |report| (figure(report, "ratio_low")..=figure(report, "ratio_high")).contains(&1.0))
    }

    fn wrong(&self) -> usize {
        self.all().filter(|report| report["verdict"] != "inconclusive").count() - self.same() - self.caught()
    }

    fn error(&self) -> f64 {
        error(self.unchanged.iter().map(|report| figure(report, "ratio")))
    }

    fn peer_error(&self) -> f64 {
        error(self.peer_ratios.iter().copied())
    }

    fn seconds(&self) -> f64 {
        median(self.all().map(|report| figure(report, "seconds")))
    }

    fn print(&self, name: &str) {
        let (runs, shared) =
            (self.unchanged.len(), self.all().filter(|report| report["method"] == "shared-cpu").count());
        println!(
            "| {name} | {}/{runs} | {}/{} | {} | {}/{runs} | {:.2}% | {:.2}% | {:.1} s | {shared}/{} |",
            self.same(),
            self.caught(),
            self.slower.len(),
            self.wrong(),
            self.held(),
            self.error(),
            self.peer_error(),
            self.seconds(),
            self.all().count()
        );
    }
}

/// Runs a group idle and then busy. `beside` gets each program's results, while the condition lasts.
fn group(
    programs: &[Program],
    runs: usize,
    flags: &[&str],
    mut beside: impl FnMut(&Program, &str, &Results),
) -> [Results; 2] {
    let more_work: Vec<String> = programs.iter().map(Program::with_more_work).collect();
    ["idle", "busy"].map(|condition| {
        let _load = (condition == "busy").then(|| load::bursts(&core_affinity::get_core_ids().unwrap()));
        let mut all = Results::default();
        for (program, more_work) in programs.iter().zip(&more_work) {
            let results = Results::of(program, more_work, runs, flags);
            let name = format!("{}, {condition}", program.name);
            results.print(&name);
            beside(program, &name, &results);
            all.add(&results);
        }
        all.print(&format!("All, {condition}"));
        all
    })
}

fn judge_serial(name: &str, [idle, busy]: [Results; 2], targets: &mut Vec<(String, bool)>) {
    let mut both = Results::default();
    both.add(&idle);
    both.add(&busy);
    let runs = both.unchanged.len();
    let met = [
        ("98% of unchanged commands are the same", both.same() * 100 >= 98 * runs),
        ("95% with 4% more work are slower", both.caught() * 100 >= 95 * both.slower.len()),
        ("93% of the intervals hold the truth", both.held() * 100 >= 93 * runs),
        ("a tenth of hyperfine's error beside busy processes", busy.error() <= busy.peer_error() / 10.0),
        ("no more than its error on an idle machine", idle.error() <= idle.peer_error()),
        ("a verdict takes 10 s (median)", both.seconds() <= 10.0),
    ];
    targets.extend(met.map(|(target, is_met)| (format!("{name}: {target}"), is_met)));
}

fn other(runs: usize, targets: &mut Vec<(String, bool)>) {
    let limit = ["--duration", &format!("{}s", number("--seconds").unwrap_or(60))];
    let results = group(&OTHER, runs, &limit, |program, name, auto| {
        let line = program.with(program.amount);
        let forced = ["shared-cpu", "alternating"].map(|method| {
            error(
                (0..runs)
                    .map(|_| figure(&versus(&line, &line, &[&limit[..], &["--method", method]].concat()), "ratio")),
            )
        });
        let [shared, alternating] = forced;
        let target = format!(
            "{name}: auto has {:.2}%, within 1.5 times of {shared:.2}% shared or {alternating:.2}% alternating",
            auto.error()
        );
        targets.push((target, auto.error() <= 1.5 * shared.min(alternating)));
    });
    let (wrong, all) =
        results.iter().fold((0, 0), |(wrong, all), part| (wrong + part.wrong(), all + part.all().count()));
    targets.push(("other commands: at most 2% of the verdicts are wrong".into(), wrong * 50 <= all));
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    support::write_inputs(folder.path());
    std::env::set_current_dir(folder.path()).unwrap();
    let runs = number("--runs").unwrap_or(13);
    let is_chosen = |flag| has_flag(flag) || !["--serial", "--other", "--held-out"].into_iter().any(has_flag);
    println!("| Program | Same | 4% caught | Wrong | Interval holds | Error | hyperfine's | Median time | Shared |");
    println!("{}|", "|---".repeat(9));
    let mut targets = Vec::new();
    for (flag, name, programs) in [("--serial", "serial", &SERIAL[..]), ("--held-out", "held out", &HELD_OUT)] {
        if is_chosen(flag) {
            judge_serial(name, group(programs, runs, &[], |_, _, _| ()), &mut targets);
        }
    }
    if is_chosen("--other") {
        other(runs, &mut targets);
    }
    conclude(&targets);
}
