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
        .shows("These are ruled out: a frequency cap, the turbo switch, the governor");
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
    // The stated base clock does not stand in for a sheet that was asked for.
    check(&intel(3000.0), &["--sheet", &machine.beside("absent.toml")]).exits(1).shows("unknown:");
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

/// Adds what CPU 0 reached alone to the machine's measurement.
fn with_one_core(machine: Machine, mhz: f64, others_idle: bool) -> Machine {
    let mut manifest: Value =
        serde_json::from_slice(&std::fs::read(machine.path("truehz-capture.json")).unwrap()).unwrap();
    manifest["measurement"]["one_core"] = json!({"cpu": 0, "mhz": mhz, "others_idle": others_idle});
    machine.file("truehz-capture.json", manifest);
    machine
}

#[test]
fn one_core_alone_is_held_against_its_base_clock_and_its_maximum() {
    for (all, alone, others_idle, code, line) in [
        (1800.0, 1800.0, true, 3, "slow: CPUs 0-3 at 1800 of 2000 MHz with only one busy"),
        (1800.0, 1800.0, false, 0, "healthy: 4 CPUs at 1800 MHz, 90% of the base clock"),
        (2100.0, 2250.0, true, 0, "no boost: one core at 2250 of 3200 MHz"),
        (2100.0, 2350.0, true, 0, "healthy: 4 CPUs at 2100 MHz, 105% of the base clock"),
    ] {
        let machine = with_one_core(intel(all), alone, others_idle);
        check(&machine, &[]).exits(code).shows(line);
        let found = report(machine.root(), &[]);
        assert_eq!((found["one_core_mhz"].as_f64(), &found["throttled"]), (Some(alone), &json!(false)));
        assert_eq!(found["total_compute_mhz"], report(intel(all).root(), &[])["total_compute_mhz"]);
    }
}

#[test]
fn one_core_is_no_fault_where_a_setting_or_a_promise_asks_for_that_clock() {
    check(&with_one_core(intel(2900.0), 1200.0, true), &[]).exits(0);
    let low = || with_one_core(intel(1700.0), 1800.0, true);
    check(&low(), &["--expect", "1.7GHz"]).exits(0);
    check(low().cpufreq(0..4, &[("scaling_max_freq", "1800000")]), &[]).exits(0);
    check(low().cpufreq(0..4, &[("scaling_max_freq", "1900000")]), &[]).exits(3).shows("only one busy");
}

#[test]
fn the_figure_on_the_box_is_for_one_core() {
    for (all, alone, others_idle, code) in
        [(2600.0, 3150.0, false, 0), (2600.0, 2700.0, true, 3), (2600.0, 2700.0, false, 1), (2100.0, 3150.0, true, 3)]
    {
        check(&with_one_core(intel(all), alone, others_idle), &["--expect", "3.2GHz"]).exits(code);
    }
    check(&intel(2600.0), &["--expect", "3.2GHz"]).exits(1).shows("for one core");
}

#[test]
fn heat_is_suspected_when_hot_and_ruled_out_only_when_cold() {
    let at = |celsius: u32| {
        let machine = intel(800.0);
        machine
            .file("sys/class/hwmon/hwmon2/name", "coretemp")
            .file("sys/class/hwmon/hwmon2/temp1_input", celsius * 1000);
        machine
    };
    let rules_out_heat = |machine: &Machine| report(machine.root(), &[])["limits"].to_string().contains(", heat");
    assert_eq!([40, 75, 105].map(|celsius| rules_out_heat(&at(celsius))), [true, false, false]);
    assert_eq!([75, 105].map(|celsius| causes(&at(celsius))), ["firmware?", "thermal? firmware?"]);

    let hot = at(105);
    let capture = hot.beside("hot.tar.gz");
    truehz(&["capture", &capture, "--root", hot.root()]).exits(0);
    truehz(&["--root", &capture]).shows("105 °C");

    let cold = at(35);
    cold.file("sys/class/thermal/cooling_device0/type", "Processor")
        .file("sys/class/thermal/cooling_device0/cur_state", 3);
    truehz(&["--root", cold.root()]).shows("thermald probably");
}

#[test]
fn every_rapl_limit_that_can_bind_is_suspected() {
    for (zone, name, file, microwatts, expected) in [
        ("intel-rapl:0", "package-0", "constraint_1_power_limit_uw", 5_000_000, "power-limit? firmware?"),
        ("intel-rapl-mmio:0", "package-0", "constraint_0_power_limit_uw", 5_000_000, "power-limit? firmware?"),
        ("intel-rapl:1", "psys", "constraint_0_power_limit_uw", 5_000_000, "power-limit? firmware?"),
        ("intel-rapl:1", "psys", "constraint_0_power_limit_uw", 0, "firmware?"),
        ("intel-rapl:0:0", "core", "constraint_0_power_limit_uw", 5_000_000, "firmware?"),
    ] {
        let machine = intel(800.0);
        let set = |zone: &str, file: &str, value: &str| {
            machine.file(&format!("sys/class/powercap/{zone}/{file}"), value);
        };
        set("intel-rapl:0", "name", "package-0");
        set("intel-rapl:0", "constraint_0_max_power_uw", "28000000");
        set(zone, "name", name);
        set(zone, "enabled", "0");
        set(zone, file, &microwatts.to_string());
        assert_eq!(causes(&machine), expected, "{zone}/{file}");
    }
}

#[test]
fn each_way_to_switch_turbo_off_is_found() {
    let one_policy = intel(2000.0);
    one_policy.cpufreq(2..4, &[("boost", "0")]);
    assert_eq!(report(one_policy.root(), &[])["limits"][0]["cpus"], "2-3");
    let steps = [
        ("scaling_driver", "acpi-cpufreq"),
        ("scaling_governor", "performance"),
        ("scaling_available_frequencies", "2001000 2000000 800000"),
    ];
    for (limit, expected) in [("2000000", "turbo-off"), ("2001000", "")] {
        assert_eq!(causes(intel(2000.0).cpufreq(0..4, &steps).cpufreq(0..4, &[("bios_limit", limit)])), expected);
    }
    let board = Machine::arm(&["0xd05"; 2]);
    board.cpufreq(0..2, &[("cpuinfo_max_freq", "1600000"), ("scaling_boost_frequencies", "1800000")]);
    assert_eq!(causes(board.file(&format!("{CPU}/cpufreq/boost"), 0).measured(&[&[1598.0; 2]], "")), "turbo-off");
    assert_eq!(causes(intel(1296.0).file(&format!("{CPU}/intel_pstate/max_perf_pct"), 38)), "frequency-cap");
}

#[test]
fn a_missing_driver_and_offline_cpus_are_named() {
    let board = Machine::arm(&["0xd05"; 2]);
    board.file("sys/firmware/devicetree/base/model", "Board").measured(&[&[1000.0; 2]], "");
    assert_eq!(report(board.root(), &["--expect", "2GHz"])["limits"][0]["cause"], "no-driver");
    let is_warned = |present: &str, smt: &str| {
        board
            .file(&format!("{CPU}/present"), present)
            .file(&format!("{CPU}/offline"), "2-7")
            .file(&format!("{CPU}/smt/control"), smt);
        crate::support::warns(&report(board.root(), &[]), "offline-cpus")
    };
    assert_eq!([is_warned("0-3", "on"), is_warned("0-1", "on"), is_warned("0-3", "off")], [true, false, false]);
}

#[test]
fn smbios_is_the_reference_of_last_resort_unless_it_is_a_placeholder() {
    for (stated, measured, code) in [(2600, 2598.0, 0), (2600, 1000.0, 3), (2000, 1000.0, 1), (2000, 1998.0, 0)] {
        let guest = Machine::arm(&["0xd40"; 2]);
        guest.smbios("VMware", stated, stated).measured(&[&[measured; 2]], "");
        check(&guest, &[]).exits(code);
    }
}

#[test]
fn a_sheet_judges_work_and_serves_under_either_load() {
    let machine = |work: u32| Machine::reading(&[3000.0], &format!(r#""work": {work}"#));
    let sound = machine(4000);
    let sheet = sound.beside("sheet.toml");
    let key = crate::support::machine::KIND.replace("-2500-", "-2500-heavy-");
    let entry = "mhz_per_cpu = 3000\nwork_mhz = 4000\nreadings = [3000, 3000, 3000]";
    std::fs::write(&sheet, format!("format = 2\nbasis = 'measured'\n[kinds.{key}]\n{entry}")).unwrap();
    check(&sound, &["--sheet", &sheet, "--work"]).exits(0);
    check(&machine(2000), &["--sheet", &sheet, "--work"]).exits(3).shows("50% of the sheet's work");
}
