//! What each era of Nomad would detect.

use serde_json::{Value, json};

use crate::support::machine::{CPU, Machine};
use crate::support::{report, truehz, warns};

/// By 1.5.3, 1.6, 1.7.0, 1.9 and 1.10.
fn detected(machine: &Machine) -> Value {
    ["1.5.3", "1.6", "v1.7.0", "1.9", "1.10"]
        .map(|version| report(machine.root(), &["--nomad-version", version])["nomad"]["detected_mhz"].clone())
        .into()
}

fn idling() -> Machine {
    Machine::x86(2, "Example", "", |id| [1200.9, 1700.0][id])
}

#[test]
fn each_source_counts_from_its_version_on() {
    let maximum = ("cpuinfo_max_freq", "3500000");
    assert_eq!(
        detected(idling().cpufreq(0..2, &[maximum, ("base_frequency", "2000000")])),
        json!([7000, 7000, 4000, 4000, 4000])
    );
    assert_eq!(detected(idling().smbios("QEMU", 2000, 2000)), json!([2400, 3400, 4000, 4000, 4000]));
    assert_eq!(detected(&idling()), json!([2400, 3400, 0, 2400, 2400]));
    assert_eq!(detected(&Machine::arm(&["0xd0c"; 2])), json!([1000, 1000, 0, 0, 0]));
    for (driver, latest) in [("acpi-cpufreq", 4900), ("amd-pstate", 7000)] {
        let machine = idling();
        machine.cpufreq(0..2, &[maximum, ("scaling_driver", driver)]).cpu(0, "acpi_cppc/nominal_freq", 2450).cpu(
            1,
            "acpi_cppc/nominal_freq",
            2450,
        );
        assert_eq!(detected(&machine), json!([7000, 7000, 7000, 7000, latest]));
    }
}

#[test]
fn without_numa_files_dmidecode_is_thrown_away() {
    assert_eq!(
        detected(idling().smbios("QEMU", 2000, 2000).remove("sys/devices/system/node/online")),
        json!([2400, 3400, 4000, 2400, 2400])
    );
}

#[test]
fn cpus_past_a_gap_in_the_ids_are_lost() {
    let machine = Machine::x86(4, "Example", "", |_| 800.0);
    machine
        .cpufreq(0..4, &[("cpuinfo_max_freq", "3000000")])
        .file(&format!("{CPU}/online"), "0,2-3")
        .file("sys/devices/system/node/node0/cpulist", "0,2-3");
    let found = report(machine.root(), &[]);
    assert_eq!([&found["nomad"]["detected_mhz"], &found["total_compute_mhz"]], [6000, 9000]);
}

#[test]
fn reserved_cores_and_the_limit_on_shares_are_warned_of() {
    let machine = Machine::qemu(2);
    let warned = |code, arguments: &[&str]| warns(&report(machine.root(), arguments), code);
    assert!(
        warned("cores-jobs", &[])
            && !warned("cores-jobs", &["--mhz-per-cpu", "2000"])
            && !warned("cores-jobs", &["--nomad-version", "1.6"])
    );
    assert!(
        warned("cpu-shares-limit", &["--total-mhz", "262145"])
            && !warned("cpu-shares-limit", &["--total-mhz", "262144"])
    );
    truehz(&["--nomad-version", "seven"]).fails(2, "not a Nomad version");
}
