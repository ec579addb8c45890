//! Counting CPUs on the kinds of machine that trip counters up.

use serde_json::json;

use crate::support::machine::{CPU, Machine};
use crate::support::{column, report, truehz, warns};

fn guest(count: usize) -> Machine {
    Machine::x86(count, "Example @ 2.00GHz", "hypervisor", |_| 2000.0)
}

fn only_cpuinfo(content: &str) -> Machine {
    let machine = Machine::empty();
    machine.file("proc/cpuinfo", content);
    machine
}

#[test]
fn cores_and_sockets_are_counted_by_siblings_not_by_ids() {
    let machine = guest(8);
    for id in 0..8 {
        machine.cpu(id, "topology/thread_siblings_list", format!("{},{}\n\0", id % 4, id % 4 + 4));
        machine.cpu(id, "topology/core_siblings_list", ["0-1,4-5", "2-3,6-7"][id % 4 / 2]);
        machine.cpu(id, "topology/core_id", 0).cpu(id, "topology/physical_package_id", -1);
    }
    let found = report(machine.root(), &[])["machine"].clone();
    assert_eq!([&found["online_cpus"], &found["physical_cores"], &found["sockets"]], [8, 4, 2]);
}

#[test]
fn an_old_kernel_has_masks_and_no_online_list() {
    let machine = guest(4);
    machine.remove(&format!("{CPU}/online")).cpu(0, "online", 0);
    for id in 0..4 {
        machine.remove(&format!("{CPU}/cpu{id}/topology/thread_siblings_list"));
        machine.cpu(id, "topology/thread_siblings", ["00000000,00000003", "00000000,0000000c"][id / 2]);
    }
    let found = report(machine.root(), &[]);
    assert_eq!((column(&found["cpus"], "id"), &found["machine"]["physical_cores"]), (json!([1, 2, 3]), &json!(2)));
}

#[test]
fn the_affinity_mask_and_the_cpuset_narrow_the_count() {
    let machine = guest(8);
    machine.file("proc/self/status", "Cpus_allowed_list:\t2-3").file("sys/fs/cgroup/cpuset.cpus.effective", "0-3");
    let ids = |arguments: &[&str]| column(&report(machine.root(), arguments)["cpus"], "id");
    assert_eq!(
        [ids(&[]), ids(&["--cpus", "all"]), ids(&["--cpus", "1"])],
        [json!([2, 3]), json!([0, 1, 2, 3]), json!([1])]
    );
    assert!(warns(&report(machine.root(), &[]), "partial-machine"));
    truehz(&["--root", machine.root(), "--cpus", "5"]).fails(2, "outside this process's cpuset");
    truehz(&["--root", machine.root(), "--cpus", "9"]).fails(2, "offline or does not exist");
}

#[test]
fn a_mask_may_list_offline_cpus_or_the_real_ids_of_a_renumbered_container() {
    for (mask, ids) in [("0-63", [0, 1]), ("1,17", [1, 17]), ("40-41", [40, 41])] {
        let machine = guest(2);
        machine.file("proc/self/status", format!("Cpus_allowed_list:\t{mask}"));
        let found = report(machine.root(), &[]);
        assert_eq!((column(&found["cpus"], "id"), &found["total_compute_mhz"]), (json!(ids), &json!(4000)));
    }
}

#[test]
fn a_hybrid_has_two_kinds_however_it_shows_and_favoured_cores_make_no_third() {
    let hybrid = || {
        let machine = Machine::x86(8, "13th Gen Intel(R) Core(TM) Example", "aperfmperf", |_| 400.0);
        machine.cpufreq(0..2, &[("cpuinfo_max_freq", "5200000")]).cpufreq(2..8, &[("cpuinfo_max_freq", "4900000")]);
        machine
    };
    let machines = [hybrid(), hybrid(), hybrid()];
    machines[0].cpufreq(0..4, &[("base_frequency", "1900000")]).cpufreq(4..8, &[("base_frequency", "1400000")]);
    machines[1].file("sys/devices/cpu_core/cpus", "0-3").file("sys/devices/cpu_atom/cpus", "4-7");
    (0..4).for_each(|id| _ = machines[2].cpu(id, "topology/thread_siblings_list", ["0-1", "2-3"][id / 2]));
    for machine in &machines {
        assert_eq!(column(&report(machine.root(), &[])["kinds"], "cpus"), json!(["0-3", "4-7"]));
    }
    truehz(&["--root", machines[0].root(), "--nomad-version", "current"])
        .shows("cpu_total_compute = 13200")
        .shows("Nomad detects 13200 MHz from cpufreq's base clock");
}

#[test]
fn arm_clusters_are_kinds_by_part_and_by_their_own_maximum() {
    let machine = Machine::arm(&["0xd05", "0xd05", "0xd0b", "0xd0b", "0xd0b"]);
    machine.cpufreq(0..4, &[("cpuinfo_max_freq", "1800000")]).cpufreq(4..5, &[("cpuinfo_max_freq", "1996800")]);
    let found = report(machine.root(), &[]);
    assert_eq!(
        (column(&found["kinds"], "cpus"), &found["total_compute_mhz"]),
        (json!(["0-1", "2-3", "4"]), &json!(4 * 1800 + 1996))
    );
}

#[test]
fn each_architectures_cpuinfo_is_read_by_any_binary() {
    let s390x = "vendor_id : IBM/S390\n# processors : 2\nprocessor 0: version = FF,  identification = 0A0B0C,  \
                 machine = 3906\nprocessor 1: version = FF,  identification = 0A0B0C,  machine = 3906\n\ncpu number : \
                 0\ncpu MHz dynamic : 4900\ncpu MHz static : 5200\n\ncpu number : 1\ncpu MHz dynamic : 4900\ncpu MHz \
                 static : 5200";
    let power = "processor : 0\ncpu : POWER9\nclock : 2750.000000MHz\n\nprocessor : 8\ncpu : POWER9\nclock : \
                 2750.000000MHz\n\ntimebase : 512000000";
    for (cpuinfo, architecture, ids, total) in [
        (s390x, "s390", json!([0, 1]), json!(10_400)),
        (power, "power", json!([0, 8]), json!(5500)),
        ("processor : 0\nhart : 1\nisa : rv64imafdc", "riscv", json!([0]), json!(null)),
        (
            "processor : 0\nModel Name : Example\nCPU MHz : 2500.00\nISA : loongarch64",
            "loongarch",
            json!([0]),
            json!(2500),
        ),
        (
            "Processor : ARMv6-compatible\nBogoMIPS : 697.95\nCPU implementer : 0x41\nCPU part : 0xb76",
            "arm",
            json!([0]),
            json!(null),
        ),
        (
            "cpu : Example\nncpus probed : 2\nCpu4ClkTck : 000000003b9aca00\nCpu9ClkTck : 000000003b9aca00",
            "sparc",
            json!([4, 9]),
            json!(2000),
        ),
    ] {
        let found = report(only_cpuinfo(cpuinfo).root(), &[]);
        assert_eq!(
            json!([found["machine"]["architecture"], column(&found["cpus"], "id"), found["total_compute_mhz"]]),
            json!([architecture, ids, total])
        );
        assert!(warns(&found, "no-sysfs"));
    }
}

#[test]
fn a_garbled_list_is_passed_over_but_one_beyond_the_limit_is_refused() {
    let machine = guest(2);
    machine.file(&format!("{CPU}/online"), "garbage");
    assert_eq!(report(machine.root(), &[])["machine"]["online_cpus"], 2);
    machine.file(&format!("{CPU}/online"), "0-4294967295");
    truehz(&["--root", machine.root()]).fails(1, "limit of 8192 CPUs");
    truehz(&["--root", only_cpuinfo("processor : 8192").root()]).fails(1, "limit of 8192 CPUs");
}

#[test]
fn a_wrong_root_is_named_for_what_it_is() {
    let machine = Machine::empty();
    truehz(&["--root", machine.root()]).fails(1, "no CPU is described");
    truehz(&["--root", &machine.beside("absent")]).fails(1, "No such file");
    machine.file("notes.txt", "hello");
    truehz(&["--root", machine.path("notes.txt").to_str().unwrap()]).fails(1, "neither a folder nor a .tar.gz");
}
