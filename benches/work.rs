//! Alternates readings with real programs, and shows how well the clock, work and two peers follow their speed.
//! Then it adds three busy loops to each CPU, which must move work by under 5%.
//!
//! It needs gzip, gcc and sqlite3. `stress-ng` and `7zz` take part where they are on PATH. `--rounds N` sets the length.

mod support;

use std::fmt::Write;
use std::path::Path;

use core_affinity::CoreId;
use support::{TRUEHZ, conclude, is_on_path, load, mean, median, number, quantile, run};

/// Each takes about a tenth of a second, on each CPU at once.
const PROGRAMS: [&str; 3] =
    ["gzip -c text >/dev/null", "gcc -O2 -S -o - code.c >/dev/null", "sqlite3 :memory: <script.sql >/dev/null"];
/// A machine whose real programs vary less than this, from the 5th to the 95th percentile, shows nothing.
const VARIES: f64 = 1.10;
const BLOCK: usize = 4;

fn prepare(folder: &Path) {
    let mut rng = fastrand::Rng::with_seed(1);
    let words: Vec<String> = (0..3000).map(|_| (0..rng.usize(2..10)).map(|_| rng.lowercase()).collect()).collect();
    let text: Vec<&str> = (0..250_000).map(|_| words[rng.usize(..3000) * rng.usize(..3000) / 3000].as_str()).collect();
    let mut code = String::new();
    for index in 0..24 {
        writeln!(
            code,
            "int f{index}(int *v, int n) {{ int s = {index}; for (int i = 0; i < n; i++) for (int j = i; j < n; j += \
             2) s += v[i] > v[j] ? v[j] / 7 : s ^ i; return s; }}"
        )
        .unwrap();
    }
    let script = "create table t as with recursive c(x) as (select 1 union all select x + 1 from c where x < 50000)
        select x, hex(x * 7919 % 10007) as h from c; create index i on t(h); select h, count(*) from t group by h \
                  order by 2;";
    for (name, content) in [("text", text.join(" ")), ("code.c", code), ("script.sql", script.into())] {
        std::fs::write(folder.join(name), content).unwrap();
    }
}

/// The geometric mean of the programs' speeds, with every CPU busy.
fn real_speed(folder: &Path, cpus: &[CoreId]) -> f64 {
    let seconds = |program: &str| {
        let script = format!("cd {} && {program}", folder.display());
        std::thread::scope(|scope| {
            let on = |cpu: &CoreId| run(&["taskset", "-c", &cpu.id.to_string(), "sh", "-c", &script]).seconds;
            let threads: Vec<_> = cpus.iter().map(|cpu| scope.spawn(move || on(cpu))).collect();
            mean(threads.into_iter().map(|thread| thread.join().unwrap()))
        })
    };
    mean(PROGRAMS.map(|program| -seconds(program).ln())).exp()
}

/// The clock, work, and the time taken.
fn reading() -> (f64, f64, f64) {
    let finished = run(&[TRUEHZ, "--basis", "work", "--format", "json"]);
    let report = finished.json();
    let of = |key: &str| mean(report["cpus"].as_array().unwrap().iter().map(|cpu| cpu[key].as_f64().unwrap()));
    (of("measured_mhz"), of("work_mhz"), finished.seconds)
}

fn field(output: &str, start: &str, index: usize) -> f64 {
    output.lines().find_map(|line| line.split_once(start)?.1.split_whitespace().nth(index)?.parse().ok()).unwrap()
}

fn peer(name: &str) -> (f64, f64) {
    if name == "stress-ng" {
        let finished = run(&["stress-ng", "--hash", "0", "--timeout", "1", "--metrics-brief", "--stdout"]);
        return (field(&finished.stdout, "] hash ", 4), finished.seconds);
    }
    let finished = run(&["7zz", "b", "1", "-md18"]);
    (field(&finished.stdout, "Tot:", 2), finished.seconds)
}

/// Pairs of a reading and the real programs' speed just before and after it.
#[derive(Default)]
struct Series {
    pairs: Vec<(f64, f64)>,
    seconds: Vec<f64>,
}

fn spread(values: impl Iterator<Item = f64> + Clone) -> f64 {
    quantile(values.clone(), 95) / quantile(values, 5)
}

impl Series {
    fn correlation(&self) -> f64 {
        let (x, y) = (mean(self.pairs.iter().map(|pair| pair.0)), mean(self.pairs.iter().map(|pair| pair.1)));
        let product = |of: &dyn Fn(&(f64, f64)) -> f64| mean(self.pairs.iter().map(of));
        product(&|pair| (pair.0 - x) * (pair.1 - y))
            / (product(&|pair| (pair.0 - x).powi(2)) * product(&|pair| (pair.1 - y).powi(2))).sqrt()
    }

    /// How far, in percent, a scheduler that took the reading for the speed would be off: the standard deviation of their
    /// ratio. One run of the programs is noisy itself, so each point is the mean of `block` rounds.
    fn error(&self, block: usize) -> f64 {
        let ratio = |pairs: &[(f64, f64)]| mean(pairs.iter().map(|pair| (pair.1 / pair.0).ln()));
        let ratios: Vec<f64> = self.pairs.chunks_exact(block).map(ratio).collect();
        let middle = mean(ratios.iter().copied());
        mean(ratios.iter().map(|ratio| (ratio - middle).powi(2))).sqrt() * 100.0
    }

    fn print(&self, name: &str) {
        let (own, left) =
            (spread(self.pairs.iter().map(|pair| pair.0)), spread(self.pairs.iter().map(|pair| pair.1 / pair.0)));
        println!(
            "| {name} | {} | {:.2} | {own:.2} | {left:.2} | {:.1}% | {:.1}% | {:.2} s |",
            self.pairs.len(),
            self.correlation(),
            self.error(1),
            self.error(BLOCK),
            median(self.seconds.iter().copied())
        );
    }
}

/// The median change in percent, of readings beside the loops against idle ones on both sides.
fn change_under_load(cpus: &[CoreId]) -> f64 {
    let mut idle = reading().1;
    let pair = |_| {
        let loops = load::busy_loops(cpus);
        let loaded = reading().1;
        drop(loops);
        let before = std::mem::replace(&mut idle, reading().1);
        (loaded / ((before + idle) / 2.0) - 1.0) * 100.0
    };
    median((0..45).map(pair))
}

fn main() {
    let (cpus, folder) = (core_affinity::get_core_ids().unwrap(), tempfile::tempdir().unwrap());
    prepare(folder.path());
    let (mut clock, mut work) = (Series::default(), Series::default());
    let mut peers: Vec<(&str, Series)> = ["stress-ng", "7zz"]
        .into_iter()
        .filter(|name| is_on_path(name))
        .map(|name| (name, Series::default()))
        .collect();
    let mut before = real_speed(folder.path(), &cpus);
    let mut around = || {
        let after = real_speed(folder.path(), &cpus);
        (std::mem::replace(&mut before, after) * after).sqrt()
    };
    for round in 0..number("--rounds").unwrap_or(120) {
        let ((mhz, done, seconds), real) = (reading(), around());
        for (series, value) in [(&mut clock, mhz), (&mut work, done)] {
            series.pairs.push((value, real));
            series.seconds.push(seconds);
        }
        for (name, series) in peers.iter_mut().filter(|_| round % 4 == 0) {
            let (value, seconds) = peer(name);
            series.pairs.push((value, around()));
            series.seconds.push(seconds);
        }
    }

    println!(
        "| Reading | Runs | Correlation with real programs | Its own spread | Unexplained spread | Error | Error over \
         4 runs | Median time |\n|---|---|---|---|---|---|---|---|"
    );
    clock.print("The clock");
    work.print("Work");
    peers.iter().for_each(|(name, series)| series.print(name));
    let real = spread(work.pairs.iter().map(|pair| pair.1));
    let per_mhz = || work.pairs.iter().zip(&clock.pairs).map(|(work, clock)| work.0 / clock.0);
    println!("\nSpreads are p95 / p5. The real programs' is {real:.2}.");
    println!(
        "Work for each MHz: {:.2} (p5), {:.2} (median), {:.2} (p95).",
        quantile(per_mhz(), 5),
        median(per_mhz()),
        quantile(per_mhz(), 95)
    );

    let (change, seconds) = (change_under_load(&cpus), median(work.seconds.iter().copied()));
    let mut targets = vec![
        (format!("3 busy loops a CPU move work by under 5% ({change:+.1}%)"), change.abs() < 5.0),
        (format!("a reading takes at most 0.6 s ({seconds:.2} s)"), seconds <= 0.6),
    ];
    let follows_programs = "the error of work over 4 runs is at most two thirds of the clock's";
    if real < VARIES {
        println!("\nnot tested: {follows_programs}. On this host the real programs vary by only {real:.2}.");
    } else {
        targets.push((follows_programs.into(), work.error(BLOCK) <= clock.error(BLOCK) * 2.0 / 3.0));
    }
    conclude(&targets);
}
