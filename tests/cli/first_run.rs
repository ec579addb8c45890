//! What someone without Nomad sees first, and what their scripts read.

use serde_json::{Value, json};

use crate::support::machine::Machine;
use crate::support::{feed, fixture, program, report, truehz, warns};

#[test]
fn the_first_line_sets_the_measured_clock_against_the_stated_one() {
    for (mhz, words) in
        [(2075.0, "17% below the 2.50 GHz"), (3000.0, "20% above the 2.50 GHz"), (2495.0, "matches the 2.50 GHz")]
    {
        truehz(&["--root", Machine::sure(mhz).root()]).shows(words);
    }
}

#[test]
fn nomad_is_one_line_unless_an_option_is_about_it() {
    let machine = Machine::sure(1960.0 * 1.1);
    let plain = truehz(&["--root", machine.root()]).shows("CPU total: 4300 MHz").stdout;
    assert!(plain.matches("Nomad").count() == 1 && plain.lines().count() <= 12 && !plain.contains("Note"), "{plain}");
    truehz(&["--root", machine.root(), "--nomad-version", "current"]).shows("Without truehz, Nomad detects 4000 MHz");
    assert_eq!(report(machine.root(), &[])["nomad"]["detected_mhz"], 4000);
}

#[test]
fn a_measured_total_is_never_called_nominal() {
    let slow = report(Machine::sure(2100.0).root(), &["--basis", "nominal"]);
    assert!(slow["basis"] == "measured" && slow["total_compute_mhz"] == 4200 && warns(&slow, "not-nominal"));
    assert_eq!(report(Machine::sure(3000.0).root(), &["--basis", "nominal"])["basis"], "nominal");
}

#[test]
fn a_shell_reads_the_figures_and_runs_no_outside_text() {
    let machine = Machine::reading(&[3000.0], r#""work": 4000"#);
    let read = |lines: String| {
        let script = r#"eval "$(cat)"; echo $truehz_total_mhz $truehz_mhz_per_cpu $truehz_cpus $truehz_confidence $truehz_work_mhz $truehz_kind"#;
        feed(&mut program("sh", &["-c", script]), lines.as_bytes()).exits(0).stdout
    };
    let kind = crate::support::machine::KIND;
    assert_eq!(
        read(truehz(&["--root", machine.root(), "--format", "env"]).stdout),
        format!("6000 3000 2 high 8000 {kind}\n")
    );

    let mut saved = report(machine.root(), &[]);
    saved["machine"]["kind"] = "x; echo ran".into();
    let saved = machine.file("saved.json", saved).path("saved.json");
    assert_eq!(
        read(truehz(&["compare", saved.to_str().unwrap(), "--format", "env"]).stdout),
        "6000 3000 2 high 8000\n"
    );
}

#[test]
fn a_winner_needs_a_lead_beyond_the_noise_in_any_order() {
    let scratch = Machine::empty();
    let saved = |name: &str, cpus: usize, flags: &str, work: u32, spread: f64| {
        let machine = Machine::x86(cpus, "Example @ 3.00GHz", flags, |_| 3000.0);
        machine.measured(&[&vec![3000.0; cpus]], &format!(r#""work": {work}, "work_spread": {spread}"#));
        let file = scratch.beside(&format!("{name}.tar.gz"));
        truehz(&["capture", &file, "--root", machine.root()]).exits(0);
        file
    };
    let winners = |first: &str, second: &str| {
        let [found, reversed] = [[first, second], [second, first]]
            .map(|files| truehz(&["compare", files[0], files[1], "-f", "json"]).json());
        let names = |found: &Value| json!([found["fastest"], found["fastest_per_cpu"]]);
        assert_eq!(names(&found), names(&reversed));
        names(&found)
    };
    let small = saved("small", 2, "", 4600, 0.01);
    assert_eq!(winners(&small, &saved("large", 8, "", 4000, 0.01)), json!(["large", "small"]));
    assert_eq!(winners(&small, &saved("noisy", 2, "", 4000, 0.35)), json!([null, null]));
    assert_eq!(winners(&small, &saved("guest", 2, "hypervisor", 4000, 0.01)), json!([null, null]));
}

#[test]
fn a_pasted_cpuinfo_is_a_machine_and_other_text_is_told_what_to_run() {
    let machine = Machine::x86(2, "Example", "hypervisor", |_| 2500.0);
    let pasted =
        format!("vm:~ # cat /proc/cpuinfo\r\n{}", std::fs::read_to_string(machine.path("proc/cpuinfo")).unwrap());
    machine.file("paste.txt", pasted).file("speed.txt", "Current Speed: 2000 MHz").file("other.txt", "Kernel: 6.1");
    let path = |file: &str| machine.path(file).to_str().unwrap().to_owned();
    truehz(&["compare", &path("paste.txt"), "--dmidecode", &path("speed.txt")])
        .exits(0)
        .shows("5000 MHz")
        .shows("a placeholder");
    let refused = truehz(&["compare", &path("other.txt")]).fails(1, "truehz capture");
    assert!(!refused.stderr.contains("column"), "{refused:?}");
}

#[test]
fn a_plot_states_the_shortfall_and_the_time_of_day() {
    let scratch = Machine::empty();
    let plot = scratch.beside("plot.svg");
    let mut saved: Value = serde_json::from_slice(&std::fs::read(fixture("stored/bench-1.json")).unwrap()).unwrap();
    saved["bench"]["date"] = "2026-01-02T15:04:05Z".into();
    saved["kinds"].as_array_mut().unwrap().iter_mut().for_each(|group| group["sure"] = json!({"measured_mhz": 2400}));
    let saved = scratch.file("bench.json", saved).path("bench.json");
    truehz(&["compare", saved.to_str().unwrap(), "--expect", "3GHz", "--plot", &plot]).exits(0);
    let picture = std::fs::read_to_string(plot).unwrap();
    assert!(picture.contains("below the expected 3.00 GHz") && picture.contains("to 2026-01-02T15:04:05Z"));
}

#[test]
fn the_help_of_a_command_for_any_machine_fits_50_lines_and_names_the_shared_options() {
    for command in ["compare", "check", "bench", "watch", "capture", "gpu"] {
        let page = truehz(&[command, "--help"]).exits(0).stdout;
        assert!(page.lines().count() <= 50, "{page}");
    }
    truehz(&["compare", "--help"]).shows("--mhz-per-cpu,");
}
