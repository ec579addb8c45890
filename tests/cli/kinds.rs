//! A kind joins the machines that deserve one rating, and an entry outlives a change of its key.

use serde_json::{Value, json};

use crate::support::machine::{CPU, Machine};
use crate::support::{column, report, truehz};

fn kind(machine: &Machine) -> Value {
    report(machine.root(), &[])["machine"]["kind"].clone()
}

/// Each core has a part number and a maximum, and runs at that.
fn board(cores: &[(&str, u32)]) -> Machine {
    let machine = Machine::arm(&cores.iter().map(|(part, _)| *part).collect::<Vec<_>>());
    for (id, (_, mhz)) in cores.iter().enumerate() {
        machine.cpu(id, "cpufreq/cpuinfo_max_freq", mhz * 1000);
    }
    machine.measured(&[&cores.iter().map(|(_, mhz)| f64::from(*mhz)).collect::<Vec<_>>()], "");
    machine
}

fn rk3588(first: u32, second: u32) -> Machine {
    board(&[("0xd05", 1800), ("0xd0b", first), ("0xd0b", second)])
}

fn azure(size: &str) -> Machine {
    let machine = Machine::sure(3000.0);
    let data = json!({"ds": {"meta_data": {"imds": {"compute": {"vmSize": size}}}}});
    machine.file("sys/class/dmi/id/product_name", "Virtual Machine").file("run/cloud-init/instance-data.json", data);
    machine
}

#[test]
fn binned_arm_chips_are_one_kind_with_named_cores_and_other_speed_grades_are_not() {
    assert_eq!(kind(&rk3588(2256, 2352)), kind(&rk3588(2304, 2304)));
    assert_eq!(column(&report(rk3588(2256, 2352).root(), &[])["kinds"], "label"), json!(["cortex-a55", "cortex-a76"]));
    assert_ne!(kind(&board(&[("0xd08", 1500)])), kind(&board(&[("0xd08", 1800)])));
}

#[test]
fn compact_cores_have_a_label_of_their_own_and_favoured_ones_do_not() {
    let labels = |maximums: [u32; 2]| {
        let machine = Machine::x86(2, "Example", "", |_| 2000.0);
        machine.cpu(0, "cpufreq/cpuinfo_max_freq", maximums[0] * 1000).cpu(
            1,
            "cpufreq/cpuinfo_max_freq",
            maximums[1] * 1000,
        );
        column(&report(machine.root(), &[])["kinds"], "label")
    };
    assert_eq!(labels([5150, 3300]), json!(["example", "example-slower"]));
    assert_eq!(labels([5150, 5000]), json!(["all"]));
    assert_eq!(labels([7333, 4500]), json!(["all", "all"]));
}

#[test]
fn a_clouds_family_counts_and_its_size_does_not() {
    assert_ne!(kind(&azure("Standard_A2_v2")), kind(&azure("Standard_F2s")));
    assert_eq!(kind(&azure("Standard_E2s_v3")), kind(&azure("Standard_E16-4s_v3")));
    let metal = |size| kind(Machine::x86(2, "Example", "", |_| 2400.0).file("sys/class/dmi/id/product_name", size));
    assert_eq!(metal("c7i.metal-24xl"), metal("c7i.metal-48xl"));
    assert_ne!(metal("c7i.metal-24xl"), metal("m7i.metal-24xl"));
}

#[test]
fn a_cpuset_does_not_change_the_kind() {
    let (hybrid, whole) = (rk3588(2304, 2304), kind(&rk3588(2304, 2304)));
    assert_eq!(kind(hybrid.file("sys/fs/cgroup/cpuset.cpus.effective", "1-2")), whole);

    let under_lxcfs = |cpus: &str| {
        let machine = Machine::x86(2, "Example", "", |_| 2400.0);
        for cpu in 0..8 {
            machine
                .file(&format!("{CPU}/cpu{cpu}/topology/thread_siblings_list"), format!("{},{}", cpu % 4, cpu % 4 + 4));
        }
        kind(machine.file("proc/self/status", format!("Cpus_allowed_list:\t{cpus}")))
    };
    assert_eq!(under_lxcfs("2,6"), under_lxcfs("5,6"));
}

#[test]
fn an_entry_from_the_last_release_serves_until_there_is_one_under_the_new_key() {
    let machine = rk3588(2256, 2352);
    let sheet = machine.beside("sheet.toml");
    let ratings = "0x41-0xd05-1800 = 1750, 0x41-0xd0b-2250 = 2200, 0x41-0xd0b-2350 = 2301";
    std::fs::write(
        &sheet,
        format!("format = 1\nbasis = 'measured'\nkinds.0x41-0xd05-1800-c07102cf.mhz_per_cpu = {{ {ratings} }}"),
    )
    .unwrap();
    let total = || report(machine.root(), &["--sheet", &sheet])["total_compute_mhz"].clone();
    assert_eq!(total(), 1750 + 2200 + 2301);
    truehz(&["sheet", "set", &sheet, kind(&machine).as_str().unwrap(), "cortex-a55=1800,cortex-a76=2250"]).exits(0);
    assert_eq!(total(), 1800 + 2 * 2250);
}
