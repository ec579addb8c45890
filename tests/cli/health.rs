//! Slow CPUs, `--expect`, `check`, and `compare` with several machines.

use std::fs;

use serde_json::{Value, json};

use crate::support::machine::Machine;
use crate::support::{column, fixture, report, truehz, warns};

/// A server whose base clock is 3000 MHz, with the clocks of each of its readings.
fn server(readings: &[&[f64]]) -> Machine {
    let machine = Machine::x86(readings[0].len(), "Example @ 3.00GHz", "", |_| 3000.0);
    machine.measured(readings, "");
    machine
}

fn all_but(cpu: usize, mhz: f64) -> Vec<f64> {
    (0..64).map(|id| if id == cpu { mhz } else { 3500.0 }).collect()
}

fn edit_reading(machine: &Machine, cpu: usize, key: &str, value: Value) {
    let mut capture: Value = serde_json::from_slice(&fs::read(machine.path("truehz-capture.json")).unwrap()).unwrap();
    capture["measurement"]["cpus"][cpu][key] = value;
    machine.file("truehz-capture.json", capture);
}

#[test]
fn one_slow_cpu_of_64_is_named() {
    let machine = server(&[&all_but(17, 2450.0)]);
    truehz(&["--root", machine.root()]).shows("CPU 17 is at 2450 MHz, 30% below").shows("[slow-cpu]");
    assert_eq!(report(machine.root(), &[])["total_compute_mhz"], 63 * 3500 + 2450);
    let rows = truehz(&["--root", machine.root(), "--per-cpu"]).stdout;
    assert_eq!(
        rows.lines().filter(|line| line.split_whitespace().next().is_some_and(|id| id.parse::<u8>().is_ok())).count(),
        64
    );

    let steal = json!({"delivered": 0.3, "other_processes": 0, "quota": 0, "steal": 0.7});
    for (key, value, words) in [("work", json!(2000), "doing 50% of"), ("shares", steal, "losing 70% of the time")] {
        let usual = r#""work": 4000, "shares": {"delivered": 1, "other_processes": 0, "quota": 0, "steal": 0}"#;
        edit_reading(machine.measured(&[&[3500.0; 64]], usual), 5, key, value);
        truehz(&["--root", machine.root()]).shows(&format!("CPU 5 is {words}"));
    }
}

#[test]
fn favoured_cores_and_hidden_small_cores_are_no_faults() {
    let favoured: Vec<f64> = (0..8).map(|id| if id < 2 { 5000.0 } else { 4500.0 }).collect();
    let hybrid: Vec<f64> = (0..16).map(|id| if id < 8 { 4500.0 } else { 3200.0 }).collect();
    for clocks in [favoured, hybrid] {
        assert!(!warns(&report(server(&[&clocks]).root(), &[]), "slow-cpu"));
    }
}

#[test]
fn sockets_at_different_clocks_have_a_row_each() {
    let machine = server(&[&(0..8).map(|id| if id < 4 { 3650.0 } else { 3350.0 }).collect::<Vec<_>>()]);
    for id in 0..8 {
        machine.cpu(id, "topology/core_siblings_list", if id < 4 { "0-3" } else { "4-7" }).cpu(
            id,
            "topology/physical_package_id",
            id / 4,
        );
    }
    let table = truehz(&["--root", machine.root()]).shows("3.35 GHz to 3.65 GHz measured").stdout;
    assert!(table.lines().any(|line| line.starts_with("4-7") && line.contains("3350")), "{table}");
    assert_eq!(column(&report(machine.root(), &[])["cpus"], "socket"), json!([0, 0, 0, 0, 1, 1, 1, 1]));
}

#[test]
fn a_promise_is_judged_in_any_unit_and_never_becomes_the_total() {
    let machine = Machine::sure(3400.0);
    for promise in ["3700", "3700MHz", "3.7GHz", "3.7 ghz"] {
        let found = report(machine.root(), &["--expect", promise, "--label", "web\x1b[2J"]);
        assert!(warns(&found, "below-expected"));
        assert_eq!(json!([found["total_compute_mhz"], found["label"]]), json!([6800, "web\u{fffd}[2J"]));
    }
    assert!(!warns(&report(machine.root(), &["--expect", "3.5GHz"]), "below-expected"));
    assert!(!warns(&report(Machine::disturbed(2000.0).root(), &["--expect", "3.5GHz"]), "below-expected"));
    truehz(&["--expect", "3.7"]).fails(2, "3.7GHz");
}

#[test]
fn check_confirms_a_slow_reading_and_each_monitor_gets_its_own_codes() {
    let (stuck, sound) = (all_but(3, 800.0), all_but(3, 3500.0));
    for (machine, verdict, codes) in [
        (server(&[&sound]), "healthy: 64 CPUs at 3500 MHz", [0, 0, 0]),
        (server(&[&stuck, &sound]), "unknown:", [1, 3, 2]),
        (server(&[&stuck, &stuck]), "slow: CPU 3 at 800 of 3000 MHz", [3, 2, 1]),
        (server(&[&[800.0; 4]]), "slow: CPUs 0-3 at 800 of 3000 MHz", [3, 2, 1]),
        (server(&[&stuck, &all_but(4, 800.0)]), "unknown:", [1, 3, 2]),
        (Machine::disturbed(800.0), "unknown:", [1, 3, 2]),
        (Machine::empty(), "unknown:", [1, 3, 2]),
    ] {
        for (style, code) in ["truehz", "nagios", "npd"].into_iter().zip(codes) {
            let line =
                truehz(&["check", "--root", machine.root(), "--exit-codes", style]).exits(code).shows(verdict).stdout;
            assert!(line.lines().count() == 1 && line.split(" | ").next().unwrap().len() <= 80, "{line}");
        }
    }
    truehz(&["check", "--exit-codes", "npd", "--expect", "fast"]).exits(2);
    truehz(&["check", "--exit-codes", "nagios", "--no-such-flag"]).exits(3);
}

#[test]
fn a_busy_machine_is_healthy_unless_it_misses_a_promise_or_its_sheet() {
    let busy = r#""shares": {"delivered": 0.2, "other_processes": 0.8, "quota": 0, "steal": 0}"#;
    let machine = Machine::reading(&[2400.0], busy);
    let check = |more: &[&str]| truehz(&[&["check", "--root", machine.root()], more].concat());
    check(&[]).exits(0);
    check(&["--expect", "3GHz", "--format", "prometheus"]).exits(3).shows("truehz_check_verdict{verdict=\"slow\"} 1");
    let sheet = machine.beside("sheet.toml");
    crate::sheet::build(&sheet, &[3200.0; 3].map(Machine::sure)).exits(0);
    assert_eq!(check(&["--sheet", &sheet, "--format", "json"]).exits(3).json()["slow_cpus"], json!([0, 1]));
}

#[test]
fn steal_counts_against_a_machine_in_a_comparison() {
    let with_steal = |steal: f64| {
        let shares = json!({"delivered": 1.0 - steal, "other_processes": 0, "quota": 0, "steal": steal});
        Machine::reading(&[3000.0], &format!(r#""work": 4000, "shares": {shares}"#))
    };
    let (sound, burstable) = (with_steal(0.0), with_steal(0.8));
    let (saved, plot) = (sound.beside("saved.json"), sound.beside("plot.svg"));
    truehz(&["--root", burstable.root(), "--label", "<t3>", "--format", "json", "--output", &saved]).exits(0);
    truehz(&["compare", sound.root(), &saved, "--plot", &plot]).exits(0).shows("0.20");
    assert!(fs::read_to_string(&plot).unwrap().contains("&lt;t3&gt;"));

    fs::write(&saved, fs::read_to_string(&saved).unwrap().replace("\"work_version\": 1", "\"work_version\": 9"))
        .unwrap();
    truehz(&["compare", sound.root(), &saved]).exits(0).shows("version");
    truehz(&["compare", sound.root(), &fixture("prng.c")]).fails(1, "prng.c: it is not a report");
}

#[test]
fn a_machine_that_is_only_busy_is_no_slower_in_a_comparison() {
    let with_others = |others: f64| {
        let shares = json!({"delivered": 1.0 - others, "other_processes": others, "quota": 0, "steal": 0});
        Machine::reading(&[3000.0], &format!(r#""work": 4000, "shares": {shares}"#))
    };
    let found = truehz(&["compare", with_others(0.0).root(), with_others(0.5).root(), "--format", "json"]).json();
    assert_eq!(column(&found["machines"], "whole_machine_mhz"), json!([8000, 8000]));
}

#[test]
fn a_saved_bench_is_shown_and_plotted_again() {
    let scratch = Machine::empty();
    let plot = scratch.beside("plot.svg");
    truehz(&["compare", &fixture("stored/bench-1.json"), "--plot", &plot]).exits(0);
    assert!(fs::read_to_string(plot).unwrap().contains("<polyline"));
}

#[test]
fn check_and_the_report_judge_a_promise_alike() {
    // Most of the CPUs keep the promise, and the machine counts at their median.
    let mostly = [3000.0, 3000.0, 3000.0, 3000.0, 3000.0, 2750.0, 2750.0, 2750.0];
    for (clocks, is_slow) in [(mostly, false), ([2750.0; 8], true)] {
        let machine = server(&[&clocks]);
        assert_eq!(warns(&report(machine.root(), &["--expect", "3GHz"]), "below-expected"), is_slow);
        truehz(&["check", "--root", machine.root(), "--expect", "3GHz"]).exits(if is_slow { 3 } else { 0 });
    }
}

#[test]
fn check_measures_under_the_load_and_for_the_time_that_it_is_given() {
    let checked = truehz(&["check", "--duration", "1500ms", "--load", "heavy", "--format", "json"]).json();
    let method = &checked["report"]["measurement"];
    // A run never ends before its duration, and without one it ends within a second.
    assert!(method["load"] == "heavy" && method["seconds"].as_f64() >= Some(1.5), "{method}");
}

#[test]
fn compare_obeys_the_same_flags_for_a_file_as_for_a_root() {
    let machine = Machine::sure(3000.0);
    let dmidecode = fixture("dmidecode.txt");
    for flags in [
        &[][..],
        &["--dmidecode", &dmidecode],
        &["--basis", "nominal", "--scale", "0.5"],
        &["--cpus", "1", "--label", "a"],
        &["--nomad-version", "1.6", "--expect", "4GHz"],
    ] {
        let as_file = truehz(&[&["compare", machine.root(), "--format", "json"], flags].concat()).json();
        assert_eq!(as_file, report(machine.root(), &[&["compare"], flags].concat()), "{flags:?}");
    }
}

#[test]
fn a_saved_report_takes_a_new_promise_and_refuses_flags_that_need_the_machine() {
    let machine = Machine::sure(3000.0);
    let saved = machine.beside("saved.json");
    truehz(&["--root", machine.root(), "--expect", "4GHz", "--format", "json", "--output", &saved]).exits(0);
    let shown = |flags: &[&str]| truehz(&[&["compare", &saved, "--format", "json"], flags].concat());
    assert!(warns(&shown(&[]).json(), "below-expected"));
    assert!(!warns(&shown(&["--expect", "3GHz"]).json(), "below-expected"));
    assert_eq!(shown(&["--label", "web"]).json()["label"], "web");
    shown(&["--basis", "nominal"]).fails(2, "--basis cannot change");
    truehz(&["compare", &saved, machine.root(), "--label", "web"]).fails(2, "--label is for one machine");
}

#[test]
fn a_throttled_machine_stays_out_of_a_sheet_also_by_a_report_of_an_earlier_release() {
    let machine = server(&[&[800.0; 4]]);
    let mut saved = report(machine.root(), &[]);
    assert_eq!(saved.as_object_mut().unwrap().remove("throttled"), Some(json!(true)));
    fs::write(machine.beside("old.json"), saved.to_string()).unwrap();
    truehz(&["sheet", "build", &machine.beside("old.json"), "--output", &machine.beside("s.toml")])
        .fails(1, "throttled");
}

#[test]
fn a_promise_is_about_most_cpus_of_the_fastest_type_however_few_those_are() {
    let check = |machine: &Machine| truehz(&["check", "--root", machine.root(), "--expect", "4.4GHz"]);
    let hybrid = server(&[&[&[4400.0; 2][..], &[3000.0; 16]].concat()]);
    check(&hybrid).exits(3);
    hybrid.file("sys/devices/cpu_core/cpus", "0-1").file("sys/devices/cpu_atom/cpus", "2-17");
    check(&hybrid).exits(0);
    check(&server(&[&[&[4400.0][..], &[2500.0; 7]].concat()])).exits(3).shows("CPUs 1-7 at 2500 of");
}
