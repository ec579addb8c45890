//! `truehz watch` on this machine. Its clock is unknown, so baselines are far from any real one.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;

use serde_json::{Value, json};

use crate::support::machine::Machine;
use crate::support::{TRUEHZ, command, feed, finish, fixture, program, signal, truehz, wait_until};

#[test]
fn a_commands_streams_and_exit_code_pass_through() {
    let ran = feed(&mut command(&["watch", "--", "sh", "-c", "cat; echo said >&2; exit 7"]), b"-h\n").exits(7);
    assert_eq!(ran.stdout, "-h\n");
    assert!(ran.stderr.starts_with("said\n") && ran.stderr.contains("exit code 7"), "{ran:?}");

    truehz(&["watch", "--", "no-such-command"]).fails(127, "command not found");
    truehz(&["watch", "--", "/"]).fails(126, "cannot run /");
    truehz(&["watch", "--duration", "1s", "--", "true"]).exits(2);
}

#[test]
fn a_signal_reaches_the_command_and_an_ignored_one_stays_ignored() {
    let scratch = Machine::empty();
    let ready = scratch.beside("ready");
    let script = format!("trap 'exit 42' TERM; touch {ready}; while :; do sleep 0.05; done");
    let child = command(&["watch", "--", "sh", "-c", &script]).spawn().unwrap();
    wait_until(|| Path::new(&ready).exists());
    signal(&child, "TERM");
    finish(child).exits(42);
    feed(&mut program("nohup", &[TRUEHZ, "watch", "--", "sh", "-c", "kill -HUP $$; exit 5"]), b"").exits(5);
}

#[test]
fn a_pipe_gets_rows_until_it_is_closed() {
    for (format, start) in [(&[][..], "seconds,cpu,speed,"), (&["--format", "json"], "{\"seconds\":")] {
        let mut child = command(&[&["watch", "--interval", "100ms"], format].concat()).spawn().unwrap();
        let lines: Vec<String> =
            BufReader::new(child.stdout.take().unwrap()).lines().take(4).map(Result::unwrap).collect();
        assert!(lines[0].starts_with(start) && lines.len() == 4, "{lines:?}");
        assert!(finish(child).exits(0).stderr.contains("Speed score"));
    }
    let summary = truehz(&["watch", "--duration", "10ms", "--format", "json"]).exits(0).json();
    assert!(summary["command"].is_null() && !summary["cpus"].as_array().unwrap().is_empty(), "{summary}");
}

#[test]
fn a_baseline_gives_the_verdict_and_max_drop_the_exit_code() {
    let scratch = Machine::empty();
    let (saved, plot) = (scratch.beside("before.json"), scratch.beside("plot.svg"));
    let ran = truehz(&["watch", "--format", "json", "--output", &saved, "--", "sleep", "0.3"]).exits(0);
    assert_eq!((&*ran.stdout, &*ran.stderr), ("", ""));
    let before: Value = serde_json::from_slice(&fs::read(&saved).unwrap()).unwrap();
    let against = |changes: Value, more: &[&str]| {
        let mut baseline = before.clone();
        baseline["verdict"] = "steady".into();
        baseline.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        fs::write(&saved, baseline.to_string()).unwrap();
        truehz(&[&["watch", "--baseline", &saved, "--max-drop", "10%"], more].concat())
    };
    let (fast, slow, sleep) = (json!({"clock_mhz": 900_000}), json!({"clock_mhz": 1}), ["--", "sleep", "0.3"]);
    against(fast.clone(), &sleep).fails(3, "mostly because its clock");
    against(fast.clone(), &["--", "sh", "-c", "sleep 0.3; exit 9"]).exits(9);
    against(fast, &[]).fails(1, "one of the two runs has a command");
    let more = [&["--format", "markdown", "--label", "<b>|", "--plot", &plot], &sleep[..]].concat();
    against(slow, &more).fails(0, "| Clock |").fails(0, r"\<b\>\|");
    assert!(fs::read_to_string(&plot).unwrap().contains("&lt;b&gt;"));
    against(json!({"kind": "other"}), &sleep).fails(1, "another kind of machine");
    against(json!({"sampler_version": 2}), &sleep).fails(1, "sampler version 2");
    against(json!({"verdict": null}), &sleep).fails(1, "no verdict");
    truehz(&["watch", "--baseline", &fixture("stored/bench-1.json"), "--", "true"])
        .fails(1, "truehz watch --format json");
}

#[test]
fn a_stored_summary_is_still_a_baseline() {
    let ran = truehz(&["watch", "--baseline", &fixture("stored/watch-1.json"), "-f", "json", "-o", "-", "--", "true"]);
    let stored: Value = serde_json::from_slice(&fs::read(fixture("stored/watch-1.json")).unwrap()).unwrap();
    assert_eq!(ran.exits(0).json()["baseline"]["speed"], stored["speed"]);
}

#[test]
fn a_baseline_with_a_note_from_a_later_release_is_read() {
    let scratch = Machine::empty();
    let mut saved: serde_json::Value =
        serde_json::from_slice(&std::fs::read(fixture("stored/watch-1.json")).unwrap()).unwrap();
    saved["notes"] = serde_json::json!(["from-a-later-release"]);
    scratch.file("baseline.json", saved);
    truehz(&["watch", "--baseline", scratch.path("baseline.json").to_str().unwrap(), "--", "true"]).exits(0);
}
