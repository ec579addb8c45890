//! What must work on every operating system: the library, and the command's files and paths.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value;
use truehz::{Basis, Cancel, Code, ErrorKind, Options, Source};

fn stored(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/stored").join(name)
}

fn command(folder: &Path, words: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_truehz"));
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("TRUEHZ_") || name.starts_with("NOMAD_")) {
        command.env_remove(name);
    }
    command.current_dir(folder).env("TRUEHZ_SETTINGS", "none").args(words.split(' ')).args(["--format", "json"]);
    command
}

#[track_caller]
fn json(folder: &Path, words: &str) -> Value {
    let output = command(folder, words).output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
}

#[test]
fn a_program_reads_a_capture_as_types() {
    let figure = Options::new().basis(Basis::Nominal).cpus([1]).replay(&stored("capture-1.tar.gz")).unwrap();
    assert_eq!((figure.basis(), figure.total()), (Basis::Nominal, figure.totals().nominal_mhz));
    let group = figure.core_groups().next().unwrap();
    assert_eq!(group.cpus, [1]);
    assert!(group.claims.iter().any(|claim| claim.source == Source::Cpuinfo && claim.verdict.is_some()));
    assert!(figure.coded_warnings().iter().any(|warning| warning.code == Code::PartialMachine));
}

#[test]
fn each_failure_has_its_kind() {
    let kind = |options: Options| options.measure().unwrap_err().kind();
    assert_eq!(kind(Options::new().cpus([])), ErrorKind::InvalidOptions);
    assert_eq!(kind(Options::new().cpus([8000])), ErrorKind::InvalidOptions);
    assert_eq!(kind(Options::new().basis(Basis::Override)), ErrorKind::InvalidOptions);
    let cancel = Cancel::new();
    cancel.cancel();
    assert_eq!(kind(Options::new().duration(Duration::from_secs(86_400)).cancelled_by(&cancel)), ErrorKind::Cancelled);
    let error = truehz::replay(&stored("sheet-1.toml")).unwrap_err();
    assert!(error.kind() == ErrorKind::Unreadable && !error.to_string().contains("--"), "{error}");
}

#[test]
fn a_capture_made_here_replays_to_the_same_report() {
    let folder = tempfile::tempdir().unwrap();
    let live = json(folder.path(), "capture here.tar.gz");
    assert!(!live["cpus"].as_array().unwrap().is_empty());
    assert_eq!(json(folder.path(), "compare --root here.tar.gz"), live);
}

#[test]
fn runs_at_once_take_turns_and_a_figure_is_replaced_checked_and_removed() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = &scratch.path().join("with space and \u{e9}");
    fs::create_dir_all(folder.join("nomad.d")).unwrap();
    fs::copy(stored("capture-1.tar.gz"), folder.join("capture")).unwrap();
    let apply = "apply --config-dir nomad.d --unit-dir unit --root capture";
    let start =
        |_| command(folder, &format!("{apply} --sheet sheet.toml --publish")).stdout(Stdio::piped()).spawn().unwrap();
    let outputs = (0..4).map(start).collect::<Vec<_>>().into_iter().map(|child| child.wait_with_output().unwrap());
    let changed = outputs.filter(|output| serde_json::from_slice::<Value>(&output.stdout).unwrap()["changed"] == true);
    assert_eq!(changed.count(), 1);
    assert_eq!(json(folder, "sheet show sheet.toml")["kinds"][0]["mhz_per_cpu"]["all"], 2400);

    assert_eq!(json(folder, &format!("{apply} --total-mhz 4000"))["previous_mhz"], 4800);
    assert_eq!(json(folder, "status --offline --config-dir nomad.d --root capture")["applied_mhz"], 4000);
    assert_eq!(json(folder, &format!("{apply} --remove"))["changed"], true);
    assert!(!folder.join("nomad.d/zz-truehz.json").exists());
}

#[test]
fn a_closure_is_watched_and_may_panic() {
    let (answer, watched) = truehz::watch(|| 42).unwrap();
    assert_eq!(answer, 42);
    // A busy host can spoil one reading, which then rightly has no clock.
    let clocks = (0..5).filter_map(|_| truehz::watch(|| ()).unwrap().1.clock());
    assert!(clocks.count() >= 3);
    assert_eq!(watched.lost().is_some(), cfg!(target_os = "linux"));
    assert!(std::panic::catch_unwind(|| truehz::watch(|| panic!("in the workload"))).is_err());
}

#[test]
fn a_program_measures_work_without_changing_the_basis() {
    // Long enough for every kernel to run on a busy machine, or under an emulator.
    let options = Options::new().duration(Duration::from_secs(2));
    let figure = options.clone().work(true).measure().unwrap();
    assert_ne!(figure.basis(), Basis::Work);
    assert!(figure.totals().work_mhz.is_some() && figure.cpus().any(|cpu| cpu.work.is_some()), "{}", figure.to_json());
    assert!(figure.cpus().all(|cpu| cpu.measured.is_none() || cpu.peak.is_some() || cpu.doubts().next().is_some()));
    assert!(options.measure().unwrap().cpus().all(|cpu| cpu.work.is_none()));
}

#[test]
fn a_program_is_told_of_no_flag_and_gets_an_errors_source() {
    let scratch = tempfile::tempdir().unwrap();
    fs::create_dir(scratch.path().join("proc")).unwrap();
    fs::write(scratch.path().join("proc/cpuinfo"), "processor : 0\n\nprocessor : 1\n\n").unwrap();
    let figures = [
        Options::new().cpus([0]).replay(scratch.path()),
        Options::new().basis(Basis::Work).duration(Duration::from_millis(10)).measure(),
    ];
    for figure in figures.map(Result::unwrap) {
        assert!(figure.warnings().count() > 1 && !figure.to_json().contains(" --"));
        assert!(figure.warnings().all(|warning| !warning.contains("--")), "{:?}", figure.coded_warnings());
    }
    let error = truehz::replay(&scratch.path().join("absent")).unwrap_err();
    assert!(std::error::Error::source(&error).is_some());
}
