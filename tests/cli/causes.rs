//! Why a machine is slow, and what `check` needs before it calls one healthy.

use serde_json::{Value, json};

use crate::support::machine::{CPU, Machine};
use crate::support::{report, truehz};

/// Four CPUs with a base clock of 2000 MHz and turbo to 3200, under intel_pstate's default governor.
pub fn intel(mhz: f64) -> Machine {
    let machine = Machine::x86(4, "Example @ 2.00GHz", "ida", |_| 2000.0);
    let files = [
        ("scaling_driver", "intel_pstate"),
        ("scaling_governor", "powersave"),
        ("base_frequency", "2000000"),
        ("cpuinfo_min_freq", "800000"),
        ("cpuinfo_max_freq", "3200000"),
        ("scaling_max_freq", "3200000"),
    ];
    machine.cpufreq(0..4, &files).file(&format!("{CPU}/intel_pstate/no_turbo"), 0).measured(&[&[mhz; 4]], "");
    machine
}

fn with_steal(share: f64) -> Machine {
    let shares = json!({"delivered": 1.0 - share, "other_processes": 0, "quota": 0, "steal": share});
    Machine::reading(&[2500.0], &format!(r#""shares": {shares}"#))
}

/// Each limit's cause, with a question mark if it is only possible.
fn causes(machine: &Machine) -> String {
    let named = |limit: &Value| {
        format!("{}{}", limit["cause"].as_str().unwrap(), if limit["is_confirmed"] == true { "" } else { "?" })
    };
    report(machine.root(), &[])["limits"].as_array().unwrap().iter().map(named).collect::<Vec<_>>().join(" ")
}

fn check(machine: &Machine, flags: &[&str]) -> crate::support::Ran {
    truehz(&[&["check", "--root", machine.root()], flags].concat())
}

#[test]
fn a_cap_is_a_cause_only_where_it_explains_the_clock() {
    for (mhz, cap, expected) in [
        (799.0, "800000", "frequency-cap"),
        (2500.0, "2550000", "frequency-cap"),
        (799.0, "1400000", "frequency-cap? firmware?"),
        (799.0, "2800000", "firmware?"),
        (2400.0, "2800000", ""),
        (3195.0, "3200000", ""),
    ] {
        assert_eq!(causes(intel(mhz).cpufreq(0..4, &[("scaling_max_freq", cap)])), expected, "{mhz} under {cap}");
    }
    let capped = intel(799.0);
    capped.cpufreq(0..4, &[("scaling_max_freq", "800000")]);
    check(&capped, &[]).exits(3).shows("slow: CPUs 0-3 at 799 of 2000 MHz; scaling_max_freq is 800 MHz");
    truehz(&["--root", capped.root()]).shows("sudo cpupower frequency-set --max 3200MHz");
    check(&capped, &["--format", "prometheus"]).shows(r#"truehz_limit{cause="frequency-cap",command="check"} 1"#);
    check(&capped, &["--exit-codes", "nagios"]).shows("limit_frequency_cap=1");
    check(&capped, &["--expect", "800"]).exits(0).shows("scaling_max_freq");
}

#[test]
fn what_lowered_scaling_max_freq_is_named_in_its_place() {
    let capped = || {
        let machine = intel(1600.0);
        machine.cpufreq(0..4, &[("scaling_max_freq", "1600000")]);
        machine
    };
    check(capped().cpufreq(0..4, &[("bios_limit", "1600000")]), &[]).shows("bios_limit is 1600 MHz");
    check(capped().file(&format!("{CPU}/intel_pstate/max_perf_pct"), 50), &[]).shows("max_perf_pct is 50");
    let device = "sys/class/thermal/cooling_device3";
    assert_eq!(
        causes(capped().file(&format!("{device}/type"), "cpufreq-cpu0").file(&format!("{device}/cur_state"), 4)),
        "thermal"
    );
}

#[test]
fn the_base_clock_as_the_highest_step_is_no_cap() {
    let steps =
        [("scaling_driver", "acpi-cpufreq"), ("scaling_governor", "schedutil"), ("scaling_max_freq", "2000000")];
    assert_eq!(causes(intel(2000.0).cpufreq(0..4, &steps)), "");
    let no_turbo = format!("{CPU}/intel_pstate/no_turbo");
    assert_eq!(causes(intel(1995.0).cpufreq(0..4, &steps[2..]).file(&no_turbo, 1)), "turbo-off");
    assert_eq!(causes(intel(800.0).file(&no_turbo, 1)), "firmware?");

    let without_turbo = Machine::x86(1, "Example @ 2.00GHz", "", |_| 2000.0);
    without_turbo.cpufreq(0..1, &[("cpuinfo_max_freq", "2000000")]).file(&no_turbo, 1).measured(&[&[1995.0]], "");
    assert_eq!(causes(&without_turbo), "");
}

#[test]
fn powersave_is_a_cause_only_under_a_driver_that_it_pins() {
    assert_eq!(causes(&intel(799.0)), "firmware?");
    assert_eq!(causes(intel(799.0).cpufreq(0..4, &[("scaling_driver", "intel_cpufreq")])), "governor");
    truehz(&["--root", intel(799.0).root()])
        .shows("these are ruled out: a frequency cap, the turbo switch, the governor");
}

#[test]
fn a_hint_is_listed_only_for_a_slow_machine_and_an_alarm_only_below_the_full_clock() {
    for (mhz, of_hints, of_alarm) in
        [(799.0, "power-limit? power-profile? firmware?", "under-voltage"), (3195.0, "", "")]
    {
        let machine = intel(mhz);
        for (file, value) in [
            ("name", "package-0"),
            ("enabled", "1"),
            ("constraint_0_power_limit_uw", "875000"),
            ("constraint_0_max_power_uw", "28000000"),
        ] {
            machine.file(&format!("sys/class/powercap/intel-rapl:0/{file}"), value);
        }
        machine.file("sys/firmware/acpi/platform_profile", "low-power").cpu(
            0,
            "thermal_throttle/core_throttle_count",
            156,
        );
        assert_eq!(causes(&machine), of_hints);
        machine.file("sys/class/hwmon/hwmon1/name", "rpi_volt").file("sys/class/hwmon/hwmon1/in0_lcrit_alarm", 1);
        assert_eq!(causes(&machine), of_alarm);
    }
}

#[test]
fn a_capture_gives_the_causes_of_its_machine() {
    let machine = intel(799.0);
    machine.cpufreq(0..2, &[("scaling_max_freq", "800000")]);
    let mut manifest: Value =
        serde_json::from_slice(&std::fs::read(machine.path("truehz-capture.json")).unwrap()).unwrap();
    manifest["events"] =
        json!({"sensors": ["throttle-count"], "alarms": {"throttle-count": {"cpus": "2-3", "value": 12}}});
    machine.file("truehz-capture.json", manifest);
    assert_eq!(causes(&machine), "frequency-cap thermal");

    let capture = machine.beside("capture.tar.gz");
    truehz(&["capture", &capture, "--root", machine.root()]).exits(0).shows("throttled for heat 12 times");
    assert_eq!(report(&capture, &[])["limits"], report(machine.root(), &[])["limits"]);
}

#[test]
fn steal_over_the_limit_is_slow() {
    check(&with_steal(0.9), &[]).exits(3).shows("losing 90% of the time");
    check(&with_steal(0.9), &["--max-steal", "95%"]).exits(0).shows("steal is 90%");
    check(&with_steal(0.05), &["--max-steal", "2%", "--exit-codes", "nagios"]).exits(2).shows("steal=5.0%");
    assert_eq!([0.9, 0.15, 0.05].map(|share| causes(&with_steal(share))), ["steal", "steal", ""]);
    assert_eq!(causes(&Machine::sure(1000.0)), "host?");
}

#[test]
fn a_quota_is_named_also_where_it_leaves_no_reading() {
    let starved =
        r#""shares": {"delivered": 0.01, "other_processes": 0, "quota": 0.99, "steal": 0}, "doubts": ["too-short"]"#;
    let machine = Machine::reading(&[2500.0], starved);
    machine.file("sys/fs/cgroup/cpu.max", "1000 100000");
    check(&machine, &[]).exits(1).shows("a quota of 0.01 CPUs");
    assert_eq!(causes(&machine), "cpu-quota");
}

#[test]
fn healthy_needs_something_to_compare_with() {
    let machine = Machine::arm(&["0xd0c"; 2]);
    machine.measured(&[&[400.0; 2]], "");
    check(&machine, &[]).exits(1).shows("--expect");
    check(&machine, &["--expect", "2.5GHz"]).exits(3);
    check(&machine, &["--expect", "400"]).exits(0);

    let sheet = machine.beside("sheet.toml");
    crate::sheet::build(&sheet, &[2500.0; 3].map(Machine::sure)).exits(0);
    check(&intel(3000.0), &["--sheet", &sheet]).exits(1).shows("no entry");
}

#[test]
fn a_clock_is_slow_by_its_name_and_by_its_peak() {
    check(intel(798.0).cpufreq(0..4, &[("base_frequency", "800000")]), &[]).exits(3);
    check(intel(898.0).cpufreq(0..4, &[("base_frequency", "900000")]), &[]).exits(0);
    for (peak, code) in [(800, 3), (3000, 1)] {
        let jumping = intel(600.0);
        jumping.measured(&[&[600.0; 4]], &format!(r#""peak": {peak}, "spread": 0.5"#));
        check(&jumping, &[]).exits(code);
        check(&jumping, &["--expect", "2GHz"]).exits(code);
    }
}

#[test]
fn the_line_covers_every_slow_cpu_of_a_hybrid() {
    check(&hybrid(399.0, 399.0), &[]).exits(3).shows("CPUs 0-3 at 399 of ");
}

#[test]
fn check_and_status_write_no_series_twice() {
    let machine = with_steal(0.3);
    let series = |command: &[&str]| -> Vec<String> {
        let text = truehz(&[command, &["--root", machine.root(), "--format", "prometheus"]].concat()).stdout;
        text.lines().filter(|line| !line.starts_with('#')).map(|line| line.rsplit_once(' ').unwrap().0.into()).collect()
    };
    let of_status = series(&["status", "--offline", "--config-dir", machine.root()]);
    assert!(of_status.contains(&r#"truehz_limit{cause="steal"}"#.into()));
    assert!(series(&["check"]).iter().all(|name| !of_status.contains(name)));
}

/// CPUs 0 and 1 have a base clock of 2000 MHz, and the others one of 1500 MHz.
fn hybrid(large_mhz: f64, small_mhz: f64) -> Machine {
    let machine = intel(2000.0);
    machine.file("sys/devices/cpu_core/cpus", "0-1").file("sys/devices/cpu_atom/cpus", "2-3");
    machine
        .cpufreq(2..4, &[("base_frequency", "1500000")])
        .measured(&[&[large_mhz, large_mhz, small_mhz, small_mhz]], "");
    machine
}

#[test]
fn one_type_of_core_that_meets_the_expected_clock_does_not_excuse_another() {
    for (large, small, expected, code) in
        [(800.0, 2000.0, "2GHz", 3), (3000.0, 400.0, "3GHz", 3), (1000.0, 750.0, "1GHz", 0)]
    {
        check(&hybrid(large, small), &["--expect", expected]).exits(code);
    }
    truehz(&["--root", hybrid(3200.0, 400.0).root()]).shows("on average");
}

#[test]
fn cores_that_cpufreq_calls_alike_are_no_small_cores() {
    check(intel(2000.0).measured(&[&[3000.0, 3000.0, 1700.0, 1700.0]], ""), &[]).exits(3).shows("CPUs 2-3");
}

#[test]
fn no_setting_hides_another() {
    let capped = intel(1100.0);
    capped.cpufreq(0..4, &[("cpuinfo_max_freq", "2000000"), ("scaling_max_freq", "1110000")]);
    assert_eq!(causes(capped.file(&format!("{CPU}/intel_pstate/max_perf_pct"), 30)), "frequency-cap");
    assert_eq!(causes(intel(1995.0).cpufreq(0..4, &[("boost", "0")])), "turbo-off");

    let cooled = hybrid(600.0, 1400.0);
    cooled
        .cpufreq(0..2, &[("scaling_max_freq", "600000")])
        .cpufreq(2..4, &[("scaling_max_freq", "1400000"), ("related_cpus", "2 3")]);
    cooled
        .file("sys/class/thermal/cooling_device0/type", "cpufreq-cpu2")
        .file("sys/class/thermal/cooling_device0/cur_state", 1);
    assert_eq!(causes(&cooled), "frequency-cap thermal");
    assert_eq!(report(cooled.root(), &[])["limits"][1]["cpus"], "2-3");
}

#[test]
fn a_machine_at_its_full_clock_has_no_limit_whatever_was_expected() {
    assert_eq!(report(intel(3195.0).root(), &["--expect", "4.5GHz"])["limits"], json!([]));
}
