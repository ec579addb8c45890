//! The probe on the machine that runs the tests. Only invariants are asserted.

use std::process::Child;

use crate::support::machine::Machine;
use crate::support::{Ran, column, command, finish, program, signal, truehz, wait_until};

/// Starts a run that would take a day, and waits until its threads are measuring.
fn long_run(arguments: &[&str]) -> (Child, String) {
    let child = command(&[arguments, &["--duration", "24h"]].concat()).spawn().unwrap();
    let mut thread = None;
    wait_until(|| {
        let tasks = std::fs::read_dir(format!("/proc/{}/task", child.id())).unwrap().flatten();
        let has_run = |task: &std::fs::DirEntry| {
            let stat = std::fs::read_to_string(task.path().join("stat")).unwrap_or_default();
            stat.contains("(truehz-cpu")
                && stat.split(' ').nth(13).is_some_and(|ticks| ticks.parse::<u64>().unwrap() >= 10)
        };
        thread = tasks.filter(has_run).map(|task| task.file_name().into_string().unwrap()).min();
        thread.is_some()
    });
    (child, thread.unwrap())
}

fn own_cpus() -> Vec<usize> {
    core_affinity::get_core_ids().unwrap().iter().map(|cpu| cpu.id).collect()
}

#[test]
fn every_cpu_of_the_mask_is_measured() {
    let found = truehz(&["--format", "json"]).exits(0).json();
    assert_eq!(column(&found["cpus"], "id"), serde_json::json!(own_cpus()));
    assert_eq!(found["basis"], "measured");
    for cpu in found["cpus"].as_array().unwrap() {
        assert!(cpu["measured_mhz"].is_number() && cpu["delivered_share"].is_number(), "{cpu}");
        assert_eq!(cpu["work_mhz"], serde_json::Value::Null, "the default run spends no time on work");
    }
}

#[test]
fn the_library_measures_and_leaves_the_callers_affinity_alone() {
    let before = own_cpus();
    let figure = truehz::measure(Some(std::time::Duration::from_millis(200))).unwrap();
    assert_eq!(figure.cpus().map(|cpu| cpu.id).collect::<Vec<_>>(), before);
    assert_eq!(own_cpus(), before);
    assert!(truehz::measure(Some(std::time::Duration::ZERO)).is_err());
}

#[test]
fn bad_values_are_bad_usage() {
    for (arguments, message) in [
        (["--duration", "0s"], "10ms to 24h"),
        (["--duration", "999999999999years"], "10ms to 24h"),
        (["--duration", "2"], "with its unit"),
        (["--cpus", "8191"], "offline or does not exist"),
        (["--cpus", "0-4294967295"], "limit of 8192"),
        (["--total-mhz", "0"], "from 1 to"),
        (["--mhz-per-cpu", "2.4"], "whole number"),
        (["--assume-mhz", "2000"], "--root"),
    ] {
        assert_eq!(truehz(&arguments).fails(2, message).stdout, "");
    }
}

#[test]
fn a_closed_pipe_is_a_plain_failure() {
    let (reader, writer) = std::io::pipe().unwrap();
    let mut command = command(&["--duration", "50ms"]);
    drop(reader);
    finish(command.stdout(writer).spawn().unwrap()).fails(1, "Broken pipe");
}

#[test]
fn ctrl_c_ends_a_run_with_no_figure() {
    let (child, _) = long_run(&[]);
    signal(&child, "INT");
    assert_eq!(finish(child).fails(130, "interrupted").stdout, "");
}

#[test]
fn a_thread_that_loses_its_cpu_ends_a_run_and_cuts_a_bench_short() {
    // With one CPU there is nowhere to move a thread to.
    let [first, .., last] = own_cpus()[..] else { return };
    let moved = |command: &[&str]| {
        let (child, thread) = long_run(&[command, &["--cpus", &first.to_string()]].concat());
        // Its status says nothing: the thread may end before taskset has read the new mask back.
        program("taskset", &["-p", "-c", &last.to_string(), &thread]).output().unwrap();
        finish(child)
    };
    moved(&[]).fails(1, "went offline, or was taken");
    moved(&["bench"]).exits(0).shows("cpu-lost");
}

#[test]
fn an_interrupted_bench_reports_and_plots_what_it_has() {
    let folder = tempfile::tempdir().unwrap();
    let (plot, saved) = (folder.path().join("plot.svg"), folder.path().join("saved.json"));
    let (child, _) = long_run(&[
        "bench",
        "--cpus",
        &own_cpus()[0].to_string(),
        "--load",
        "heavy",
        "--format",
        "json",
        "--plot",
        plot.to_str().unwrap(),
    ]);
    signal(&child, "INT");
    let ran: Ran = finish(child).exits(0);
    let bench = &ran.json()["bench"];
    assert_eq!((&bench["interrupted"], bench["heavy_kernel"].is_string()), (&true.into(), true));
    assert!(std::fs::read_to_string(plot).unwrap().contains("<polyline"));

    std::fs::write(&saved, &ran.stdout).unwrap();
    truehz(&["bench", "--duration", "300ms", "--baseline", saved.to_str().unwrap()])
        .exits(0)
        .shows("The baseline was measured under heavy load");
    truehz(&["bench", "--baseline", "/dev/null"]).fails(1, "not a report");
}

#[test]
fn max_drop_fails_a_bench_that_is_far_below_its_baseline() {
    // No processor is at these clocks, so the outcome does not depend on this one's.
    let against =
        |mhz| truehz(&["bench", "--duration", "300ms", "--max-drop", "1%", "--baseline", Machine::sure(mhz).root()]);
    against(100.0).exits(0).shows("from another processor");
    against(6500.0).exits(3);
    truehz(&["bench", "--max-drop", "1%", "--baseline", Machine::disturbed(100.0).root()]).fails(1, "low confidence");
}

#[test]
fn recorded_samples_replay_to_the_same_estimate() {
    let scratch = crate::support::machine::Machine::empty();
    let file = &scratch.beside("run.json.gz");
    let recorded = truehz(&["samples", "record", file, "--duration", "50ms"]).exits(0);
    assert!(!recorded.json()["cpus"].as_array().unwrap().is_empty());
    assert_eq!(truehz(&["samples", "replay", file]).exits(0).stdout, recorded.stdout);
    truehz(&["samples", "record", file, "--duration", "11s"]).fails(2, "at most 10s");
    truehz(&["samples", "replay", &crate::support::fixture("dmidecode.txt")]).fails(1, "truehz samples record");
}
