//! What provisioning does in the thousands, through the real command on made-up machines. It fails if a mark is missed.
//!
//! - 1,000 boots of one kind, twenty at a time, with one sheet that starts empty. Their clocks float over 15%, and
//!   2% run at half speed.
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

type Mark = (String, bool);

fn guest(mhz: f64) -> Machine {
    let machine = Machine::qemu(2);
    machine.measured(&[&[mhz; 2]], "");
    machine
}

fn boot(mhz: f64, sheet: &str) -> u64 {
    let machine = guest(mhz);
    let (config, unit) = (machine.beside("nomad.d"), machine.beside("unit"));
    fs::create_dir(&config).unwrap();
    let options = ["--config-dir", &config, "--unit-dir", &unit, "--sheet", sheet, "--publish", "--format", "json"];
    run(&[&[TRUEHZ, "apply", "--root", machine.root()], &options[..]].concat()).json()["total_compute_mhz"]
        .as_u64()
        .unwrap()
}

fn boots(rng: &mut fastrand::Rng) -> Vec<Mark> {
    let scratch = Machine::empty();
    let sheet = &scratch.beside("sheet.toml");
    // The very first node is a slow one, which is the worst case.
    let clock = |index: usize| 3250.0 * (1.0 + 0.15 * rng.f64()) * if index.is_multiple_of(50) { 0.5 } else { 1.0 };
    let clocks: Vec<f64> = (0..1000).map(clock).collect();
    let mut totals = vec![boot(clocks[0], sheet)];
    for wave in clocks[1..].chunks(20) {
        std::thread::scope(|scope| {
            let threads: Vec<_> = wave.iter().map(|mhz| scope.spawn(move || boot(*mhz, sheet))).collect();
            totals.extend(threads.into_iter().map(|thread| thread.join().unwrap()));
        });
    }
    let (slow, sound): (Vec<_>, Vec<_>) = clocks.into_iter().zip(totals).partition(|(mhz, _)| *mhz < 3000.0);
    let figures: BTreeSet<u64> = sound.iter().map(|(_, total)| *total).collect();
    let overrated = slow.iter().filter(|(mhz, total)| *total as f64 > 2.0 * mhz * 1.02).count();
    vec![
        (format!("{} sound nodes have one figure ({figures:?})", sound.len()), figures.len() == 1),
        (format!("none of {} slow nodes has more than its own ({overrated} do)", slow.len()), overrated == 0),
        ("no slow node has the sound nodes' figure".into(), !slow.iter().any(|(_, total)| figures.contains(total))),
    ]
}

fn build(rng: &mut fastrand::Rng) -> Mark {
    let scratch = Machine::empty();
    let report = |index: usize| {
        let machine = Machine::x86(16, &format!("Model {}", index % 10), "hypervisor", |_| 2500.0);
        machine.measured(&[&[3000.0 + 400.0 * rng.f64(); 16]], "");
        run(&[TRUEHZ, "--root", machine.root(), "--format", "json"]).stdout
    };
    let reports: Vec<String> = (0..100).map(report).collect();
    (0..5000).for_each(|index| _ = scratch.file(&format!("{index}.json"), &reports[index % reports.len()]));
    let (built, kib) = run_with_peak(&[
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
    let (seconds, mb) = (built.seconds, kib * 1.024e-3);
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

fn kills(rng: &mut fastrand::Rng) -> Mark {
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
    let mut marks = boots(&mut rng);
    marks.extend([build(&mut rng), kills(&mut rng)]);
    conclude(&marks);
}
