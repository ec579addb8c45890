//! `truehz versus` with real commands. Their times are unknown, so these tests assert on no verdict that needs one.

use std::process::Stdio;

use crate::support::machine::Machine;
use crate::support::{command, finish, signal, truehz, wait_until};

const WORK: &str = "i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done";

fn is_alive(id: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{}/stat", id.trim())).is_ok_and(|stat| !stat.contains(") Z "))
}

#[test]
fn shared_rounds_are_pinned_and_the_exit_code_follows_the_verdict() {
    let scratch = Machine::empty();
    let masks = scratch.beside("masks");
    let line = format!("grep Cpus_allowed_list /proc/self/status >>{masks}; {WORK}");
    let ran = truehz(&["versus", &line, &line, "--method", "shared-cpu", "--duration", "10ms", "--format", "json"]);
    let found = ran.json();
    let code = [("same", 0), ("faster", 0), ("slower", 3), ("inconclusive", 1)]
        .into_iter()
        .find(|(verdict, _)| found["verdict"] == *verdict);
    assert_eq!(ran.code, code.map(|(_, code)| code));
    let rounds = found["rounds"].as_array().unwrap();
    let masks = std::fs::read_to_string(masks).unwrap();
    assert_eq!(rounds.len(), 6);
    for round in rounds {
        assert!(masks.contains(&format!("\t{}\n", round["cpu"])) && round["new"]["cpu_seconds"].is_number(), "{round}");
    }
    assert!(
        found["ratio_low"].as_f64() <= found["ratio"].as_f64()
            && found["ratio"].as_f64() <= found["ratio_high"].as_f64()
    );
}

#[test]
fn a_command_that_sleeps_alternates() {
    truehz(&["versus", "sleep 0.05", "sleep 0.05", "--duration", "10ms"]).shows("They took turns").shows("sleep");
}

#[test]
fn a_failure_shows_only_the_end_of_the_output() {
    let ran = truehz(&["versus", "echo quiet", "read line; seq 300000; printf '\\033[2J'; exit 7"])
        .fails(1, "the new command failed (exit status: 7)");
    assert!(ran.stderr.contains("new: 300000") && ran.stderr.len() < 20_000, "{}", ran.stderr.len());
    assert!(ran.stdout.is_empty() && !ran.stderr.contains("quiet") && !ran.stderr.contains('\x1b'));
}

#[test]
fn ctrl_c_ends_every_process_and_still_reports() {
    let scratch = Machine::empty();
    let file = scratch.beside("id");
    // `timeout` starts a process group of its own.
    let line = format!("timeout 1h sh -c 'trap \"\" TERM; echo $$ >{file}; exec sleep 1h'; true");
    let child = command(&["versus", &line, "true", "--format", "json"]).stdout(Stdio::piped()).spawn().unwrap();
    let id = || std::fs::read_to_string(&file).unwrap_or_default();
    wait_until(|| id().ends_with('\n'));
    signal(&child, "INT");
    assert_eq!(finish(child).exits(130).json()["doubt"], "interrupted");
    wait_until(|| !is_alive(&id()));
}

#[test]
fn bad_usage_runs_nothing() {
    let scratch = Machine::empty();
    let input = scratch.file("input", "data").path("input").display().to_string();
    truehz(&["versus", &format!("cat {input}"), "true", "--output", &input]).fails(2, "would be overwritten");
    truehz(&["versus", "true", "true", "--margin", "0%"]).fails(2, "more than 0%");
    truehz(&["versus", "", "true"]).exits(2);
}

#[test]
fn watch_runs_a_script_without_a_first_line_and_does_not_outlive_a_kill() {
    let scratch = Machine::empty();
    let file = scratch.beside("id");
    let script = scratch.file("script", format!("echo $$ >{file}; exec sleep 1h")).path("script");
    std::fs::set_permissions(&script, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let mut child = command(&["watch", "--", script.to_str().unwrap()]).spawn().unwrap();
    let id = || std::fs::read_to_string(&file).unwrap_or_default();
    wait_until(|| id().ends_with('\n'));
    child.kill().and_then(|()| child.wait()).unwrap();
    wait_until(|| !is_alive(&id()));
}

#[test]
fn a_process_that_is_left_behind_is_ended_and_leaves_no_verdict() {
    let scratch = Machine::empty();
    let file = scratch.beside("id");
    truehz(&["versus", "true", &format!("sleep 1h & echo $! >{file}")]).exits(1).shows("left processes running");
    wait_until(|| !is_alive(&std::fs::read_to_string(&file).unwrap()));
}
