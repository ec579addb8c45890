//! Machines and readings that must not pass in silence, and real hardware that must not be taken for a guest.

use serde_json::{Value, json};

use crate::support::machine::{CPU, Machine};
use crate::support::{claim, report, truehz, warns};

fn message(found: &Value, code: &str) -> Option<String> {
    let warning = found["warnings"].as_array().unwrap().iter().find(|warning| warning["code"] == code)?;
    warning["message"].as_str().map(str::to_owned)
}

fn server() -> Machine {
    Machine::x86(2, "Example @ 3.70GHz", "", |id| 800.0 + id as f64)
}

#[test]
fn a_stuck_clock_is_below_base() {
    let at =
        |machine: &Machine, mhz: f64| message(&report(machine.measured(&[&[mhz; 2]], "").root(), &[]), "below-base");
    assert_eq!(at(&server(), 3300.0), None);
    assert!(at(&server(), 800.0).unwrap().contains("78% below the base clock"));
}

#[test]
fn a_doubted_reading_has_low_confidence_and_discredits_no_claim() {
    let capped = server();
    capped.cpufreq(0..2, &[("cpuinfo_max_freq", "4000000"), ("scaling_driver", "intel_pstate")]);
    for (machine, mhz, more, code) in [
        (server(), 7400.0, "", "implausible"),
        (capped, 6000.0, "", "implausible"),
        (server(), 2000.0, r#""spread": 0.3"#, "unsteady"),
    ] {
        let found = report(machine.measured(&[&[mhz; 2]], more).root(), &[]);
        assert!(warns(&found, code) && found["confidence"] == "low", "{found}");
        assert_eq!(found["totals"]["nominal_mhz"], 7400);
    }
}

#[test]
fn a_wandering_clock_is_sure_and_floating_unless_the_figure_does_not_follow_it() {
    let machine = Machine::reading(&[3000.0], r#""spread": 0.04"#);
    let found = report(machine.root(), &[]);
    assert!(found["confidence"] == "high" && message(&found, "floating").unwrap().contains("varies by 4.0%"));
    assert!(!warns(&report(machine.root(), &["--basis", "nominal"]), "floating"));
}

#[test]
fn an_ordinary_cloud_vm_gets_no_warning_and_no_note() {
    let more = r#""spread": 0.04, "shares": {"delivered": 0.98, "other_processes": 0.01, "quota": 0, "steal": 0.01}"#;
    let machine = Machine::x86(2, "Example Processor", "hypervisor", |_| 2500.0);
    let table = truehz(&["--root", machine.measured(&[&[3410.0, 3390.0]], more).root()]).stdout;
    assert!(!table.contains("Warning:") && !table.contains("Note:"), "{table}");
}

#[test]
fn isolated_cpus_are_told_of_while_they_are_counted() {
    let machine = Machine::qemu(4);
    machine.file(&format!("{CPU}/isolated"), "2-3");
    assert!(message(&report(machine.root(), &[]), "isolated").unwrap().contains("--cpus 0-1 leaves them out"));
    assert!(!warns(&report(machine.root(), &["--cpus", "0-1"]), "isolated"));
}

#[test]
fn one_weak_sign_names_no_hypervisor() {
    let hypervisor = |machine: Machine, vendor: &str, product: &str| {
        machine.file("sys/class/dmi/id/sys_vendor", vendor).file("sys/class/dmi/id/product_name", product);
        report(machine.root(), &[])["machine"]["hypervisor"].clone()
    };
    for (vendor, product) in [
        ("Google", "Google Compute Engine"),
        ("Google", "Panther"),
        ("Microsoft Corporation", "Surface Pro"),
        ("Amazon EC2", "m5.metal"),
        ("XENON", "KVM-8 console server"),
    ] {
        assert_eq!(hypervisor(server(), vendor, product), json!(null), "{product}");
    }
    assert_eq!(hypervisor(Machine::qemu(1), "Google", "Google Compute Engine"), "KVM");
    assert_eq!(hypervisor(Machine::arm(&["0x000"]), "Example", "Board"), json!(null));
}

#[test]
fn a_firmwares_idle_clock_is_not_the_nominal_one() {
    let machine = Machine::x86(2, "Example Processor", "", |id| 1400.0 + 700.0 * id as f64);
    let found = report(machine.smbios("Example", 4400, 693).measured(&[&[3900.0; 2]], "").root(), &[]);
    assert_ne!(claim(&found, "smbios-current")["verdict"], "base");
    assert_ne!(found["totals"]["nominal_mhz"], 1386);
}

#[test]
fn cloud_init_tells_the_burstable_types_that_dmi_does_not() {
    let is_burstable = |metadata: Value| {
        let machine = Machine::qemu(1);
        machine.file("run/cloud-init/instance-data.json", json!({"ds": {"meta_data": metadata}}));
        warns(&report(machine.root(), &[]), "burstable")
    };
    assert!(is_burstable(json!({"instance-type": "t2.micro"})));
    assert!(is_burstable(json!({"imds": {"compute": {"vmSize": "Standard_B2s"}}})));
    assert!(is_burstable(json!({"instance": {"instance-type": "ecs.t6-c1m1.large"}})));
    assert!(!is_burstable(json!({"instance-type": "trn1.2xlarge"})));
}

#[test]
fn a_core_whose_model_would_be_misread_has_low_confidence() {
    for (part, confidence) in [("0x0a1", "low"), ("0x0af", "high")] {
        let machine = Machine::with_cpuinfo(2, |_| format!("CPU implementer\t: 0x43\nCPU part\t: {part}"));
        assert_eq!(report(machine.measured(&[&[4000.0; 2]], "").root(), &[])["confidence"], confidence);
    }
}

#[test]
fn a_clock_that_floats_by_a_tenth_has_high_confidence() {
    let found = report(Machine::reading(&[2990.0], r#""spread": 0.11, "peak": 3200"#).root(), &[]);
    assert!(found["confidence"] == "high" && warns(&found, "floating"), "{found}");
}
