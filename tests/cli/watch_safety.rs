//! `truehz watch` stands between a script and its command, and must lose neither a signal nor a result.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::Stdio;

use nix::pty::{Winsize, openpty};
use nix::sys::termios::tcgetattr;

use crate::support::machine::Machine;
use crate::support::{TRUEHZ, command, finish, fixture, program, signal, truehz, wait_until};

const SLEEP: [&str; 3] = ["--", "sleep", "0.3"];

fn watch(flags: &[&str], command: &[&str]) -> crate::support::Ran {
    truehz(&[&["watch"], flags, command].concat())
}

#[test]
fn truehz_reports_and_then_dies_of_the_commands_signal() {
    for (name, number) in [("KILL", 9), ("TERM", 15), ("SEGV", 11)] {
        let ran = command(&["watch", "--", "sh", "-c", &format!("ulimit -c 0; kill -{name} $$")]).output().unwrap();
        assert_eq!(ran.status.signal(), Some(number));
        assert!(String::from_utf8(ran.stderr).unwrap().contains("Speed score"));
    }
}

#[test]
fn a_signal_reaches_the_command_once_whether_truehz_or_its_group_got_it() {
    let scratch = Machine::empty();
    let log = scratch.beside("log");
    let script =
        format!("trap 'echo USR1 >>{log}' USR1; trap 'exit 42' USR2; : >{log}; while :; do (sleep 0.01) 2>&-; done");
    let child = command(&["watch", "--", "sh", "-c", &script]).process_group(0).spawn().unwrap();
    let lines = || fs::read_to_string(&log).ok().map(|text| text.lines().count());
    wait_until(|| lines().is_some());
    // While truehz is stopped, the command handles the group's signal, so a second one could not merge with it.
    signal(&child, "STOP");
    assert!(program("sh", &["-c", &format!("kill -USR1 -{}", child.id())]).status().unwrap().success());
    wait_until(|| lines() == Some(1));
    signal(&child, "CONT");
    signal(&child, "USR2");
    finish(child).exits(42);
    assert_eq!(lines(), Some(1));
}

#[test]
fn a_closed_pipe_leaves_the_commands_exit_code() {
    for flags in [&[][..], &["--output", "-"]] {
        for code in [0, 7] {
            let (reader, writer) = std::io::pipe().unwrap();
            drop(reader);
            let mut run = command(&[&["watch"], flags, &["--", "sh", "-c", &format!("exit {code}")]].concat());
            assert_eq!(run.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap().code(), Some(code));
        }
    }
    watch(&["--output", "/dev/full"], &["--", "true"]).fails(1, "Speed score").fails(1, "cannot write");
}

#[test]
fn a_usable_baseline_is_never_lost() {
    let scratch = Machine::empty();
    let saved = scratch.beside("before.json");
    fs::copy(fixture("stored/watch-1.json"), &saved).unwrap();
    let save = ["--format", "json", "--output", &saved];
    watch(&save, &["--", "sh", "-c", "sleep 0.3; exit 101"]).fails(101, "keeps its earlier run");
    watch(&["--baseline", &saved, "--format", "markdown", "--output", &saved], &SLEEP)
        .fails(2, "overwrite the baseline");
    watch(&["--format", "csv", "--output", &saved, "--duration", "10ms"], &[]).fails(2, "holds a baseline");
    watch(&["--baseline", &saved, "--plot", &saved], &SLEEP).exits(2);
    assert_eq!(fs::read(&saved).unwrap(), fs::read(fixture("stored/watch-1.json")).unwrap());

    fs::remove_file(&saved).unwrap();
    watch(&["--baseline", &saved], &SLEEP).fails(1, "end its name with a slash");
    watch(&save, &["--", "sh", "-c", "sleep 0.3; exit 101"]).exits(101);
    watch(&["--baseline", &saved], &SLEEP).fails(1, "the command failed");
}

#[test]
fn a_log_is_written_as_it_goes_and_a_run_that_is_cut_short_fails_the_gate() {
    let scratch = Machine::empty();
    let (log, folder) = (scratch.beside("day.csv"), scratch.beside("saved/"));
    let flags = ["--interval", "100ms", "--duration", "1h", "--baseline", &folder, "--max-drop", "99%"];
    let child = command(&[&["watch", "--format", "csv", "--output", &log], &flags[..]].concat()).spawn().unwrap();
    wait_until(|| fs::read_to_string(&log).is_ok_and(|text| text.lines().count() > 3));
    signal(&child, "TERM");
    finish(child).fails(1, "cut short");
    let text = fs::read_to_string(&log).unwrap();
    assert!(
        text.lines().skip(1).all(|row| humantime::parse_rfc3339(row.rsplit(',').next().unwrap()).is_ok()),
        "{text}"
    );
    assert_eq!(fs::read_dir(folder).unwrap().count(), 0);
}

#[test]
fn compare_shows_saved_summaries_and_another_number_of_cpus_is_another_machine() {
    let (before, after) = (fixture("stored/watch-1.json"), fixture("watch-slower.json"));
    truehz(&["compare", &before]).exits(0).shows("Speed score");
    truehz(&["compare", &before, &after]).exits(0).shows("slower than in the baseline");
    truehz(&["compare", &before, &fixture("stored/report-1.json")]).fails(2, "is a summary of truehz watch");

    let scratch = Machine::empty();
    let mut smaller: serde_json::Value = serde_json::from_slice(&fs::read(&after).unwrap()).unwrap();
    smaller["cpus"].as_array_mut().unwrap().pop();
    let smaller = scratch.file("smaller.json", smaller).path("smaller.json");
    assert_eq!(truehz(&["compare", &before, smaller.to_str().unwrap(), "-f", "json"]).json()["verdict"], "other-kind");
}

#[test]
fn a_folder_follows_the_last_runs_and_passes_over_a_damaged_one() {
    let scratch = Machine::empty();
    let folder = scratch.beside("baselines/");
    let run = |drop: &str| watch(&["--baseline", &folder, "--max-drop", drop], &SLEEP);
    run("99%").fails(0, "is now the baseline");
    watch(&["--baseline", &folder], &["--", "sh", "-c", "exit 101"]).exits(101);

    let newest = fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
    let mut lucky: serde_json::Value = serde_json::from_slice(&fs::read(&newest).unwrap()).unwrap();
    (lucky["clock_mhz"], lucky["speed"]) = (900_000.into(), 900_000.into());
    fs::write(&newest, lucky.to_string()).unwrap();
    run("95%").fails(3, "beyond --max-drop");
    run("95%").exits(0);

    (lucky["kind"], lucky["kind_name"], lucky["date"]) = ("other".into(), "Example 9000".into(), "2999".into());
    fs::write(Path::new(&folder).join("other-2cpus.json"), lucky.to_string()).unwrap();
    fs::write(&newest, "{").unwrap();
    run("99.9%").fails(0, "is passed over").fails(0, "Example 9000");
}

#[test]
#[cfg(target_os = "linux")]
fn the_live_view_follows_the_terminals_size_and_ends_on_q() {
    let pty = openpty(&Winsize { ws_row: 24, ws_col: 100, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
    let terminal = || Stdio::from(pty.slave.try_clone().unwrap());
    let settings = tcgetattr(&pty.slave).unwrap();
    // With an interval of an hour, only the new size can cause the second drawing.
    let mut run = program("setsid", &["--ctty", "--wait", TRUEHZ, "watch", "--interval", "1h", "--duration", "1m"]);
    let mut child = run.stdin(terminal()).stdout(terminal()).stderr(terminal()).spawn().unwrap();
    let mut master = File::from(pty.master);
    let read_until = |master: &mut File, end: &str| {
        let mut seen = Vec::new();
        while !seen.ends_with(end.as_bytes()) {
            assert!(!seen.ends_with(b"Speed score"), "the run ended without {end:?}");
            let mut byte = [0];
            master.read_exact(&mut byte).unwrap();
            seen.extend(byte);
        }
        String::from_utf8(seen).unwrap()
    };
    let widest = |screen: &str| screen.split("\x1b[2K").map(|line| line.trim_end().chars().count()).max().unwrap();

    let wide = read_until(&mut master, "Watching") + &read_until(&mut master, "\x1b[J");
    assert!(wide.contains("Busy Steal") && wide.contains("Clock █") && widest(&wide) > 50, "{wide}");
    assert!(program("stty", &["cols", "44"]).stdin(terminal()).status().unwrap().success());
    assert!(widest(&read_until(&mut master, "\x1b[J")) <= 50);

    master.write_all(b"q").unwrap();
    assert!(read_until(&mut master, "Speed score").contains("\x1b[?1049l"));
    assert!(child.wait().unwrap().success());
    assert_eq!(tcgetattr(&pty.slave).unwrap(), settings);
}

#[test]
#[cfg(target_os = "linux")]
fn a_command_that_has_left_the_group_still_gets_the_groups_signal() {
    let scratch = Machine::empty();
    let ready = scratch.beside("ready");
    let script = format!("trap 'exit 42' TERM; touch {ready}; for _ in $(seq 600); do sleep 0.1; done");
    let child = command(&["watch", "--", "setsid", "sh", "-c", &script]).process_group(0).spawn().unwrap();
    wait_until(|| Path::new(&ready).exists());
    assert!(program("sh", &["-c", &format!("kill -TERM -{}", child.id())]).status().unwrap().success());
    finish(child).exits(42);
}
