//! Verdicts on what machines say.

use serde_json::json;

use crate::support::machine::{CPU, Machine};
use crate::support::{claim, command, feed, fixture, program, report, truehz, warns};

#[test]
fn all_nine_sources_are_listed_each_with_a_reason() {
    let found = report(Machine::qemu(1).root(), &["compare", "--assume-mhz", "3000"]);
    let claims = found["claims"].as_array().unwrap();
    assert_eq!(claims.len(), 9);
    assert!(claims.iter().all(|claim| claim["reason"] != "" && claim["mhz"].is_null() == claim["verdict"].is_null()));
    assert_eq!(
        json!([claim(&found, "cpuinfo")["verdict"], claim(&found, "cpuinfo")["distance"]]),
        json!(["lower", -0.1667])
    );
    assert_eq!(found["measurement"]["assumed"], true);
}

#[test]
fn a_placeholder_is_known_by_who_wrote_it() {
    for (maker, max, current, verdicts) in [
        ("QEMU", 2000, 2000, ["placeholder", "placeholder"]),
        ("Red Hat", 2000, 2000, ["placeholder", "placeholder"]),
        ("QEMU", 2000, 2600, ["placeholder", "unchecked"]),
        ("Example Silicon", 2000, 2000, ["unchecked", "unchecked"]),
        ("Example Silicon", 30_000, 2400, ["placeholder", "unchecked"]),
        ("Example Silicon", 4000, 396, ["unchecked", "momentary"]),
    ] {
        let found = report(Machine::arm(&["0xd0c"]).smbios(maker, max, current).root(), &[]);
        assert_eq!(
            ["smbios-max", "smbios-current"].map(|source| claim(&found, source)["verdict"].clone()),
            verdicts,
            "{maker}"
        );
        assert_eq!(found["total_compute_mhz"], if verdicts[1] == "unchecked" { json!(current) } else { json!(null) });
    }
}

#[test]
fn cpuinfo_is_a_claim_only_where_the_kernel_cannot_follow_the_clock() {
    for (flags, bogomips, step, verdict) in [
        ("hypervisor", 0, 0.0, "unchecked"),
        ("hypervisor", 0, 300.0, "momentary"),
        ("hypervisor aperfmperf", 6000, 0.0, "momentary"),
        ("hypervisor aperfmperf", 4800, 0.0, "unchecked"),
        ("aperfmperf", 4800, 0.0, "momentary"),
        ("", 6000, 0.0, "momentary"),
        ("", 4800, 0.0, "unchecked"),
    ] {
        let machine =
            Machine::x86(2, "Example", &format!("{flags}\nbogomips : {bogomips}"), |id| 2400.0 + step * id as f64);
        assert_eq!(claim(&report(machine.root(), &[]), "cpuinfo")["verdict"], verdict, "{flags} {bogomips} {step}");
    }
}

#[test]
fn an_odd_file_costs_one_claim() {
    let machine = Machine::x86(1, "Example @ 2.10GHz", "", |_| 800.0);
    machine.cpufreq(0..1, &[("base_frequency", "<unknown>"), ("cpuinfo_max_freq", "7333000")]).cpu(
        0,
        "acpi_cppc/nominal_freq",
        0,
    );
    machine.bytes("sys/firmware/dmi/tables/DMI", &[1, 27, 0, 0, 1]);
    let found = report(machine.root(), &[]);
    assert_eq!(found["total_compute_mhz"], 2100);
    assert_eq!(claim(&found, "cpufreq-max")["credible"], false);
    for (source, cause) in [("cpufreq-base", "<unknown>"), ("cppc-nominal", "\"0\""), ("smbios-current", "truncated")] {
        assert!(claim(&found, source)["reason"].as_str().unwrap().contains(cause), "{found:#}");
    }
}

#[test]
fn links_pipes_and_huge_files_are_not_read() {
    let machine = Machine::arm(&["0xd08"]);
    std::fs::write(machine.beside("outside"), "1500000").unwrap();
    let path = machine.cpufreq(0..1, &[("scaling_driver", "x")]).path(&format!("{CPU}/cpu0/cpufreq/cpuinfo_max_freq"));
    let reason = || {
        let found = report(machine.root(), &[]);
        assert_eq!(found["total_compute_mhz"], json!(null));
        std::fs::remove_file(&path).unwrap();
        claim(&found, "cpufreq-max")["reason"].as_str().unwrap().to_owned()
    };
    for target in [machine.beside("outside"), "../../../../../../../outside".into()] {
        std::os::unix::fs::symlink(target, &path).unwrap();
        assert!(reason().contains("outside the root"));
    }
    assert!(program("mkfifo", &[path.to_str().unwrap()]).status().unwrap().success());
    assert!(reason().contains("not a regular file"));
    std::fs::File::create(&path).unwrap().set_len(1 << 40).unwrap();
    assert!(reason().contains("limit of 64 KiB"));

    machine.file(&format!("{CPU}/cpufreq/policy0/cpuinfo_max_freq"), 1_500_000);
    std::os::unix::fs::symlink("../../cpufreq/policy0/cpuinfo_max_freq", &path).unwrap();
    assert_eq!(report(machine.root(), &[])["total_compute_mhz"], 1500);
}

#[test]
fn the_operator_chooses_by_flag_or_by_variable() {
    let machine = Machine::x86(2, "Example @ 2.10GHz", "hypervisor", |_| 2194.9);
    let total = |arguments: &[&str], variables: &[(&str, &str)]| {
        let arguments = [arguments, &["--root", machine.root(), "--assume-mhz", "2790", "--format", "mhz"]].concat();
        feed(command(&arguments).envs(variables.iter().copied()), b"").exits(0).stdout
    };
    assert_eq!(total(&[], &[]), "5600\n");
    assert_eq!(total(&["--basis", "nominal"], &[]), "4200\n");
    assert_eq!(total(&[], &[("TRUEHZ_BASIS", "nominal"), ("TRUEHZ_SOURCES", "cpuinfo,brand")]), "4388\n");
    assert_eq!(total(&["--mhz-per-cpu", "1000"], &[("TRUEHZ_BASIS", "nominal")]), "2000\n");
    truehz(&["--root", machine.root(), "--assume-mhz", "2790", "--total-mhz", "7000"])
        .shows("7000 MHz is 25% above the measured 5600 MHz");
}

#[test]
fn hypervisors_emulators_and_burstable_types_are_named() {
    let named = |brand: &str, product: &str| {
        let machine = Machine::x86(1, brand, "hypervisor", |_| 2500.0);
        report(machine.file("sys/class/dmi/id/product_name", product).root(), &["--assume-mhz", "2500"])
    };
    assert_eq!(named("Example", "VirtualBox")["machine"]["hypervisor"], "VirtualBox");
    assert!(warns(&named("Example", "t3a.small"), "burstable") && !warns(&named("Example", "m5.large"), "burstable"));
    let translated = named("VirtualApple @ 2.50GHz", "");
    assert_eq!([&translated["machine"]["emulator"], &translated["confidence"]], ["Rosetta", "low"]);
    assert!(warns(&translated, "emulated"));
}

#[test]
fn dmidecode_comes_from_a_file_or_a_pipe_and_a_wrong_one_is_refused() {
    let machine = Machine::arm(&["0xd0c"]);
    let found = report(machine.root(), &["--dmidecode", &fixture("dmidecode.txt")]);
    assert_eq!([&found["total_compute_mhz"], &found["machine"]["smbios"]["threads"]], [2300, 576]);
    // Nomad takes the first speed, which here is an empty socket's.
    assert_eq!(found["nomad"]["detected_mhz"], 1200);

    let piped =
        |input: &[u8]| feed(&mut command(&["--root", machine.root(), "--dmidecode", "-", "--format", "mhz"]), input);
    assert_eq!(piped(b"Current Speed: 3000 MHz\r\n").exits(0).stdout, "3000\n");
    piped(b"hello\n").fails(1, "not dmidecode's output");
    piped(b"").fails(1, "empty");
    truehz(&["--root", machine.root(), "--dmidecode", "/dev/zero"]).fails(1, "limit of 8 MiB");
}

#[test]
fn a_reading_that_cannot_be_right_gives_way_to_the_stated_clock() {
    let result = |machine: &Machine| {
        let found = report(machine.root(), &[]);
        format!("{} {} {}", found["total_compute_mhz"], found["basis"], found["confidence"]).replace('"', "")
    };
    assert_eq!(result(&Machine::reading(&[1700.0], r#""doubts": ["uneven-ratio"]"#)), "5000 nominal low");
    for (reading, wanted) in
        [(5998.0, "3000 nominal low"), (1500.0, "3000 nominal low"), (3900.0, "3900 measured high")]
    {
        let power = Machine::with_cpuinfo(1, |_| {
            "cpu\t\t: POWER10 (architected)\nclock\t\t: 3000.000000MHz\n\ntimebase\t: 512000000".into()
        });
        assert_eq!(result(power.measured(&[&[reading]], "")), wanted);
    }
}
