//! What provisioning does in the thousands, through the real command on made-up machines. It fails if a target is missed.
//!
//! - 1,000 boots of one kind, twenty at a time, with one sheet that starts empty. Their clocks float over 15%, and
//!   2% run at half speed. The first publisher is in turn sound, 30% slow and 25% fast, and then the first two are slow. The same with work's spread.
//! - 100 boots each of nodes near the edge of the tolerance.
//! - `sheet build` from 5,000 reports.
//! - `apply` killed at a random moment, 10,000 times, or `--kills N`.

#[path = "../tests/cli/support/machine.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod machine;
mod support;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::{Command, Stdio};

use machine::Machine;
use support::{TRUEHZ, conclude, median, number, run, run_with_peak};

type Target = (String, bool);

/// Every twentieth quantile of 400 work readings, taken one after another on a sound Zen 3 guest.
const MEASURED_WORK: [f64; 21] = [
    3485.0, 3752.0, 3936.0, 4017.0, 4091.0, 4154.0, 4225.0, 4328.0, 4404.0, 4466.0, 4507.0, 4542.0, 4585.0, 4637.0,
    4701.0, 4741.0, 4768.0, 4798.0, 4830.0, 4869.0, 4914.0,
];
/// The boots in which the vote may still be open.
const SETTLING_BOOTS: usize = 10;

fn guest(mhz: f64) -> Machine {
    let machine = Machine::qemu(2);
    machine.measured(&[&[mhz; 2]], "");
    machine
}

/// Sound nodes on one basis.
#[derive(Clone, Copy)]
struct Population {
    basis: &'static str,
    /// The reading at a quantile.
    reading: fn(f64) -> f64,
    /// The part of them that must get one rating.
    target: f64,
}

const POPULATIONS: [Population; 2] = [
    Population { basis: "measured", reading: |quantile| 3250.0 * (1.0 + 0.15 * quantile), target: 1.0 },
    Population { basis: "work", reading: measured_work, target: 0.98 },
];

fn measured_work(quantile: f64) -> f64 {
    let mut steps = MEASURED_WORK.windows(2).zip(0..);
    let (pair, index) = steps.find(|(_, index)| quantile * 20.0 < f64::from(index + 1)).unwrap();
    pair[0] + (pair[1] - pair[0]) * (quantile * 20.0 - f64::from(index))
}

/// Boots the node whose files are in `node`, with these two readings, and returns its total.
fn boot(node: &Machine, readings: [f64; 2], basis: &str, sheet: &str) -> u64 {
    let machine = Machine::qemu(2);
    if basis == "work" {
        machine.measured(&[&[3000.0; 2]], &format!(r#""work": {}"#, readings[0]));
    } else {
        machine.measured(&[&[readings[0]; 2], &[readings[1]; 2]], "");
    }
    let options = ["--config-dir", node.root(), "--unit-dir", &node.beside("unit"), "--sheet", sheet, "--publish"];
    let command = [TRUEHZ, "apply", "--root", machine.root(), "--basis", basis, "--format", "json"];
    run(&[&command[..], &options].concat()).json()["total_compute_mhz"].as_u64().unwrap()
}

/// `first` has the first publishers' readings, each as a part of a sound node's median.
fn thousand_boots(rng: &mut fastrand::Rng, population: Population, first: &[f64]) -> Target {
    let scratch = Machine::empty();
    let sheet = &scratch.beside("sheet.toml");
    let first_boot = |mhz: f64| boot(&Machine::empty(), [mhz; 2], population.basis, sheet);
    // Node 2 is a slow one, so it takes part in the vote.
    let is_slow = |index: usize| index % 50 == 2;
    let mut readings: Vec<f64> =
        (0..1000).map(|index| (population.reading)(rng.f64()) * if is_slow(index) { 0.5 } else { 1.0 }).collect();
    for (reading, part) in readings.iter_mut().zip(first) {
        *reading = (population.reading)(0.5) * part;
    }

    let mut totals: Vec<u64> = readings[..SETTLING_BOOTS].iter().copied().map(first_boot).collect();
    for wave in readings[SETTLING_BOOTS..].chunks(20) {
        std::thread::scope(|scope| {
            let threads: Vec<_> = wave.iter().map(|mhz| scope.spawn(|| first_boot(*mhz))).collect();
            totals.extend(threads.into_iter().map(|thread| thread.join().unwrap()));
        });
    }
    let of =
        |slow: bool| (SETTLING_BOOTS..1000).filter(move |index| is_slow(*index) == slow).map(|index| totals[index]);
    let distinct: BTreeSet<u64> = of(false).collect();
    let common = distinct.into_iter().max_by_key(|total| of(false).filter(|other| other == total).count()).unwrap();
    let share = of(false).filter(|total| *total == common).count() as f64 / of(false).count() as f64;
    let lifted = of(true).filter(|total| *total >= common).count();
    (
        format!(
            "{} basis, first publishers at {first:?} of the median: {:.1}% of the sound nodes get {common} MHz, and \
             {lifted} slow nodes do",
            population.basis,
            share * 100.0
        ),
        share >= population.target && lifted == 0,
    )
}

/// Nodes from 10% to 20% below their entry, whose readings float over 6%.
fn reboots(rng: &mut fastrand::Rng) -> Target {
    let scratch = Machine::empty();
    let sheet = &scratch.beside("sheet.toml");
    (0..3).for_each(|_| _ = boot(&Machine::empty(), [2900.0; 2], "measured", sheet));
    let mut most_changes = 0;
    for percent_below in 10..=20 {
        let (node, middle) = (Machine::empty(), 29.0 * f64::from(100 - percent_below));
        let mut reading = || middle * (0.97 + 0.06 * rng.f64());
        let totals: Vec<u64> = (0..100).map(|_| boot(&node, [reading(), reading()], "measured", sheet)).collect();
        most_changes = most_changes.max(totals.windows(2).filter(|pair| pair[0] != pair[1]).count());
    }
    (
        format!("in 100 boots near the edge of the tolerance, a total changes at most twice ({most_changes})"),
        most_changes <= 2,
    )
}

fn build(rng: &mut fastrand::Rng) -> Target {
    let scratch = Machine::empty();
    let report = |index: usize| {
        let machine = Machine::x86(16, &format!("Model {}", index % 10), "hypervisor", |_| 2500.0);
        machine.measured(&[&[3000.0 + 400.0 * rng.f64(); 16]], "");
        run(&[TRUEHZ, "--root", machine.root(), "--format", "json"]).stdout
    };
    let reports: Vec<String> = (0..100).map(report).collect();
    (0..5000).for_each(|index| _ = scratch.file(&format!("{index}.json"), &reports[index % reports.len()]));
    let (built, usage) = run_with_peak(&[
        TRUEHZ,
        "sheet",
        "build",
        scratch.root(),
        "-o",
        &scratch.beside("sheet.toml"),
        "--format",
        "json",
    ]);
    let readings: u64 =
        built.json()["kinds"].as_array().unwrap().iter().map(|kind| kind["readings"].as_u64().unwrap()).sum();
    let (seconds, mb) = (built.seconds, usage.kib * 1.024e-3);
    (
        format!("sheet build takes {readings} reports of 16 CPUs in under 5 s and 100 MB ({seconds:.2} s, {mb:.0} MB)"),
        readings == 5000 && seconds < 5.0 && mb < 100.0,
    )
}

/// The total, and the per-core speed that Nomad would be told through its unit's PATH.
fn state(config: &str, unit: &str) -> (String, Option<String>) {
    let stored: serde_json::Value =
        serde_json::from_slice(&fs::read(format!("{config}/zz-truehz.json")).unwrap()).unwrap();
    let is_on_path = fs::read_to_string(format!("{unit}/truehz.conf")).is_ok_and(|conf| conf.ends_with("bin\"\n"));
    let answer =
        Command::new(format!("{unit}/truehz-bin/dmidecode")).args(["-t", "4"]).env("PATH", "/usr/bin:/bin").output();
    let answer = answer.ok().filter(|_| is_on_path).map(|output| String::from_utf8(output.stdout).unwrap());
    let speed = answer
        .filter(|answer| answer.contains("This is truehz"))
        .and_then(|answer| Some(answer.split_once("Current Speed: ")?.1.trim().to_owned()));
    (stored["client"]["cpu_total_compute"].to_string(), speed)
}

fn kills(rng: &mut fastrand::Rng) -> Target {
    let machine = guest(3000.0);
    let (config, unit) = (machine.beside("nomad.d"), machine.beside("unit"));
    fs::create_dir(&config).unwrap();
    let common = [TRUEHZ, "apply", "--root", machine.root(), "--config-dir", &config, "--unit-dir", &unit];
    let commands = [
        &["--mhz-per-cpu", "1000"][..],
        &["--mhz-per-cpu", "2000", "--per-core"],
        &["--mhz-per-cpu", "3000", "--per-core"],
    ]
    .map(|own| [&common, own].concat());
    let whole = [("2000", None), ("4000", Some("2000 MHz")), ("6000", Some("3000 MHz"))]
        .map(|(total, speed)| (total.to_owned(), speed.map(str::to_owned)));
    let length = median((0..30).map(|turn| run(&commands[turn % 3]).seconds));
    let (wanted, mut killed, mut seen) = (number("--kills").unwrap_or(10_000), 0, BTreeMap::new());
    while killed < wanted {
        let command = &commands[rng.usize(..3)];
        let mut child = Command::new(command[0]).args(&command[1..]).stdout(Stdio::null()).spawn().unwrap();
        std::thread::sleep(std::time::Duration::from_secs_f64(length * 1.2 * rng.f64()));
        child.kill().unwrap();
        killed += usize::from(child.wait().unwrap().code().is_none());
        *seen.entry(state(&config, &unit)).or_insert(0) += 1;
    }
    let broken: usize = seen.iter().filter(|(state, _)| !whole.contains(state)).map(|(_, count)| count).sum();
    (
        format!("{killed} kills of apply leave a whole state ({broken} did not; {} states seen)", seen.len()),
        broken == 0 && seen.len() == 3,
    )
}

fn main() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut targets = Vec::new();
    for population in POPULATIONS {
        targets.extend(
            [&[1.0][..], &[0.7], &[1.25], &[0.7, 0.72]].map(|first| thousand_boots(&mut rng, population, first)),
        );
    }
    targets.extend([reboots(&mut rng), build(&mut rng), kills(&mut rng)]);
    conclude(&targets);
}
