//! `apply`, on made-up machines, so that every figure is known.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use serde_json::json;

use crate::support::machine::{CPU, Machine};
use crate::support::node::Node;
use crate::support::{feed, finish, fixture, program, warns};

#[test]
fn the_drop_in_has_the_figure_and_its_meta_and_anyone_may_read_it() {
    let (node, machine) = (Node::new(), Machine::qemu(2));
    node.apply(&machine, "--assume-mhz 3010")
        .exits(0)
        .shows("CPU total: 4000 -> 6000 MHz (+50%)")
        .shows("Nomad detects 4000 MHz from dmidecode")
        .shows("when the Nomad agent restarts");
    // Stored drop-ins hold the fingerprint, so this value must never change.
    let meta = json!({"truehz.format": "1", "truehz.basis": "measured", "truehz.confidence": "assumed", "truehz.kind": "example-2500-fc12b578", "truehz.mhz_per_cpu": "3000",
        "truehz.nominal_mhz": "5000", "truehz.fingerprint": "957c815756e7c053", "truehz.policy": "basis=measured"});
    let mut stored = node.stored().unwrap();
    let hardware = stored["meta"].as_object_mut().unwrap().remove("truehz.hardware").unwrap();
    assert!(hardware.as_str().unwrap().contains("Example Processor"), "{hardware}");
    assert_eq!(stored, json!({"cpu_total_compute": 6000, "meta": meta}));
    assert_eq!(fs::metadata(node.drop_in()).unwrap().mode() & 0o777, 0o644);
    assert_eq!(node.files(), "nomad.d nomad.d/zz-truehz.json");
}

#[test]
fn the_figure_holds_until_there_is_a_reason() {
    let (node, machine) = (Node::new(), Machine::qemu(2));
    let step = |machine: &Machine, arguments: &str| {
        let inode = || fs::metadata(node.drop_in()).map(|file| file.ino()).ok();
        let before = inode();
        let found = node.apply(machine, &format!("{arguments} --format json")).exits(0).json();
        assert_eq!([&found["changed"], &found["restart_required"]], [inode() != before; 2]);
        assert_eq!(found["total_compute_mhz"].as_u64(), node.total());
        format!("{} {}", node.total().unwrap(), found["reason"].as_str().unwrap())
    };
    assert_eq!(step(&machine, ""), "5000 first-run");
    assert_eq!(step(&machine, "--assume-mhz 3000"), "6000 now-trusted");
    assert_eq!(step(&machine, "--assume-mhz 3400"), "6000 within-tolerance");
    assert_eq!(step(&machine, ""), "6000 untrusted");
    assert_eq!(step(&machine, "--assume-mhz 3400 --tolerance 5%"), "6800 beyond-tolerance");
    assert_eq!(step(&machine, "--assume-mhz 3300 --force"), "6600 forced");
    assert_eq!(step(&machine, "--assume-mhz 3200 --load heavy"), "6400 policy-changed");
    assert_eq!(
        step(machine.file("sys/class/dmi/id/product_name", "larger"), "--assume-mhz 3100 --load heavy"),
        "6200 other-hardware"
    );
    assert_eq!(
        step(machine.file("sys/fs/cgroup/cpu.max", "190000 100000"), "--assume-mhz 3100 --load heavy"),
        "5890 other-hardware"
    );
    assert_eq!(step(&Machine::qemu(4), ""), "10000 other-hardware");
}

#[test]
fn a_failed_run_keeps_this_hardwares_figure_and_removes_anothers() {
    let (node, machine) = (Node::new(), Machine::arm(&["0xd0c"; 2]));
    node.apply(&machine, "--assume-mhz 3000").exits(0);
    node.apply(&machine, "--force").fails(1, "no CPU total");
    assert_eq!(node.total(), Some(6000));
    node.apply(&Machine::qemu(2), "--strict").fails(1, "--strict").shows("Removed");
    assert_eq!(node.total(), None);
}

#[test]
fn check_writes_nothing_and_exits_3_on_a_difference() {
    let (node, machine) = (Node::new(), Machine::qemu(2));
    node.apply(&machine, "--assume-mhz 3000 --check --per-core").exits(3).shows("Would create");
    assert_eq!(node.files(), "nomad.d");
    node.apply(&machine, "--assume-mhz 3000").exits(0);
    node.apply(&machine, "--assume-mhz 3100 --check").exits(0);
    node.apply(&machine, "--assume-mhz 4000 --check").exits(3).shows("6000 -> 8000 MHz");
    node.apply(&machine, "--remove --check").exits(3);
    assert_eq!(node.total(), Some(6000));
}

#[test]
fn a_narrow_affinity_mask_is_refused_and_costs_no_figure() {
    let (node, machine) = (Node::new(), Machine::qemu(4));
    node.apply(&machine, "--assume-mhz 3000").exits(0);
    machine.file("proc/self/status", "Cpus_allowed_list:\t1");
    node.apply(&machine, "--assume-mhz 3000").fails(1, "only on CPU 1 of 0-3");
    node.apply(&machine, "--assume-mhz 3000 --cpus all").exits(0).shows("Unchanged");
    node.apply(&machine, "--assume-mhz 3000 --cpus 1").exits(0);
    assert_eq!(node.total(), Some(3000));
}

#[test]
fn other_files_that_set_the_total_are_warned_of() {
    let warned = |name: &str, content: &str| {
        let node = Node::new();
        fs::write(node.path("nomad.d").join(name), content).unwrap();
        let found = node.apply(&Machine::qemu(1), "--format json").exits(0).json();
        ["overrides", "overridden", "unread-config"].into_iter().find(|code| warns(&found, code))
    };
    assert_eq!(warned("client.hcl", "\u{feff}client {\r\n  cpu_total_compute = 9\r\n}"), Some("overrides"));
    assert_eq!(warned("zzz.json", r#"{"client": {"cpu_total_compute": 9}}"#), Some("overridden"));
    assert_eq!(warned("zzz.hcl", "client {"), Some("unread-config"));
    assert_eq!(warned("zzz.hcl", "# client { cpu_total_compute = 9 }\nclient { cpu_total_compute = 0 }"), None);
    assert_eq!(warned("zzz.hcl~", "client { cpu_total_compute = 9 }"), None);
}

#[test]
fn a_file_that_is_not_ours_is_never_touched_and_a_damaged_one_is_kept_aside() {
    let (node, machine) = (Node::new(), Machine::qemu(2));
    let ours = fs::read_to_string(fixture("stored/drop-in-1.json")).unwrap();
    for (content, message) in [
        (r#"{"client": {"cpu_total_compute": 9}}"#, "not written by truehz"),
        (&ours.replace("format\": \"1", "format\": \"2"), "newer truehz"),
    ] {
        fs::write(node.drop_in(), content).unwrap();
        for arguments in ["--force", "--remove"] {
            node.apply(&machine, arguments).fails(1, message);
        }
        assert_eq!(fs::read_to_string(node.drop_in()).unwrap(), content);
    }
    fs::write(node.drop_in(), &ours[..150]).unwrap();
    node.apply(&machine, "").fails(0, "was damaged");
    assert_eq!(
        (node.total(), fs::read_to_string(node.path("nomad.d/zz-truehz.json.damaged")).unwrap()),
        (Some(5000), ours[..150].into())
    );
    node.apply(&machine, "--remove").exits(0);
    assert_eq!(node.files(), "nomad.d");
}

#[test]
fn a_write_that_fails_or_is_killed_leaves_the_whole_old_file() {
    let (node, machine) = (Node::new(), Machine::qemu(2));
    node.apply(&machine, "--assume-mhz 3000").exits(0);
    // With no room for files, the first write fails, or kills the process if its signal is not ignored.
    let limited = |prelude| feed(&mut node.command(prelude, &machine, "--total-mhz 9000"), b"");
    limited("trap '' XFSZ; ulimit -f 0").fails(1, "File too large");
    assert_eq!(node.files(), "nomad.d nomad.d/zz-truehz.json");
    assert_eq!(limited("ulimit -c 0; ulimit -f 0").code, None);
    assert!(node.files().contains(".tmp ") && node.total() == Some(6000));
    node.apply(&machine, "--assume-mhz 3000").exits(0);
    assert_eq!(node.files(), "nomad.d nomad.d/zz-truehz.json");

    fs::remove_dir_all(node.path("nomad.d")).unwrap();
    node.apply(&machine, "").fails(1, "No such file or directory. Create the folder");
    node.apply(&machine, "--remove").exits(0);
}

#[test]
fn of_many_runs_at_once_exactly_one_writes() {
    let (node, machine) = (Node::new(), Machine::qemu(2));
    let children: Vec<_> = (0..8)
        .map(|step| {
            node.command("", &machine, &format!("--assume-mhz {} --format json", 3000 + 50 * step)).spawn().unwrap()
        })
        .collect();
    assert_eq!(
        children
            .into_iter()
            .map(|child| finish(child).exits(0).json())
            .filter(|found| found["changed"] == true)
            .count(),
        1
    );
}

#[test]
fn the_stand_in_answers_one_call_and_hands_on_the_rest() {
    let (node, machine) = (Node::new(), Machine::qemu(2));
    node.apply(&machine, "--assume-mhz 1100").exits(0);
    node.apply(&machine, "--assume-mhz 1200 --per-core").exits(0).shows("Updated").shows("daemon-reload");
    let (bin, real) = (node.path("nomad.service.d/truehz-bin"), Machine::empty());
    assert!(
        fs::read_to_string(node.path("nomad.service.d/truehz.conf"))
            .unwrap()
            .contains(&format!("Environment=\"PATH={}:", bin.display()))
    );
    fs::set_permissions(
        real.file("dmidecode", "#!/bin/sh\necho real \"$@\"").path("dmidecode"),
        fs::Permissions::from_mode(0o755),
    )
    .unwrap();

    let call = |arguments| {
        feed(
            program("sh", &["-c", &format!("dmidecode {arguments}")])
                .env("PATH", format!("{0}:{0}/.:{1}:/usr/bin:/bin", bin.display(), real.root())),
            b"",
        )
    };
    call("-t 4").shows("This is truehz").shows("Current Speed: 1100 MHz");
    assert_eq!([call("-t 1").stdout, call("-t 4 -q").stdout], ["real -t 1\n", "real -t 4 -q\n"]);
    node.apply(&machine, "--assume-mhz 1200 --per-core").exits(0).shows("Unchanged");
    node.apply(&machine, "--remove").exits(0);
    assert_eq!(node.files(), "nomad.d");
}

#[test]
fn where_per_core_can_do_nothing_the_total_is_written_with_a_note() {
    let noted = |machine: &Machine, config: &str, arguments: &str, why| {
        let node = Node::new();
        node.write("nomad.d/a.hcl", config);
        node.apply(machine, &format!("--per-core --assume-mhz 3000 {arguments}")).exits(0).shows(why);
        assert_eq!((node.total(), node.files()), (Some(3000), "nomad.d nomad.d/a.hcl nomad.d/zz-truehz.json".into()));
    };
    noted(Machine::qemu(1).file(&format!("{CPU}/cpu0/cpufreq/cpuinfo_max_freq"), 3_000_000), "", "", "from cpufreq");
    noted(Machine::qemu(1).remove("sys/devices/system/node/online"), "", "", "no NUMA nodes");
    noted(&Machine::qemu(1), "", "--nomad-version 1.6", "Nomad 1.6");
    noted(&Machine::qemu(1), "client { cpu_disable_dmidecode = true }", "", "cpu_disable_dmidecode");
}

#[test]
fn per_core_is_refused_where_nomad_would_not_find_the_shim() {
    let node = Node::new();
    node.write("nomad.d/nomad.env", "PATH=/opt/bin");
    node.apply(&Machine::qemu(1), "--per-core").fails(1, "sets the unit's PATH");
    assert_eq!(node.total(), None);
}

#[test]
fn the_change_is_shown_from_what_nomad_had_and_a_lower_total_is_warned_of() {
    let (node, machine) = (Node::new(), Machine::qemu(2));
    let lowers = |arguments| warns(&node.apply(&machine, &format!("{arguments} -f json")).json(), "lowers-total");
    node.apply(&machine, "--assume-mhz 1100 --check").shows("4000 -> 2200 MHz (-45%)").shows("lowers-total");
    assert!(!lowers("--assume-mhz 3000"));
    node.apply(&machine, "--remove --check").shows("6000 -> 4000 MHz (-33%)").shows("systemctl disable truehz");
    assert!(lowers("--remove"));

    node.write("nomad.d/client.hcl", "client { cpu_total_compute = 8000 }");
    node.apply(&machine, "--assume-mhz 3000").shows("8000 -> 6000 MHz (-25%)").shows("lowers-total");
    node.apply(&machine, "--remove").shows("6000 -> 8000 MHz (+33%)");
}

#[test]
fn the_shim_gets_its_execute_bit_back_and_is_removed_through_a_link() {
    let (node, machine) = (Node::new(), Machine::sure(3000.0));
    node.apply(&machine, "--per-core").exits(0);
    let script = node.path("nomad.service.d/truehz-bin/dmidecode");
    fs::set_permissions(&script, fs::Permissions::from_mode(0o644)).unwrap();
    assert_eq!(node.apply(&machine, "--per-core --format json").json()["restart_required"], true);
    assert_eq!(fs::metadata(&script).unwrap().permissions().mode() & 0o777, 0o755);

    let elsewhere = Machine::empty();
    std::os::unix::fs::symlink(node.path(""), elsewhere.path("link")).unwrap();
    let [config, unit] = ["nomad.d", "nomad.service.d"].map(|name| format!("{}/link/{name}", elsewhere.root()));
    crate::support::truehz(&["apply", "--remove", "--config-dir", &config, "--unit-dir", &unit]).exits(0);
    assert_eq!(node.files(), "nomad.d");
}

#[test]
fn a_failed_run_undoes_the_shims_migration() {
    let (node, machine) = (Node::new(), Machine::sure(3000.0));
    node.apply(&machine, "--per-core").exits(0);
    fs::rename(node.path("nomad.service.d/truehz-bin"), node.path("nomad.d/truehz-bin")).unwrap();
    let unit = node.read("nomad.service.d/truehz.conf").replace("nomad.service.d/truehz-bin", "nomad.d/truehz-bin");
    node.write("nomad.service.d/truehz.conf", &unit);
    let files = node.files();
    node.apply(&machine, "--per-core >/dev/full").exits(1);
    assert_eq!((node.files(), node.read("nomad.service.d/truehz.conf")), (files, unit));
}

#[test]
fn the_units_path_is_read_as_systemd_reads_it() {
    let (node, machine) = (Node::new(), Machine::sure(3000.0));
    node.write("service.d/10-all.conf", "[Service]\n# a comment \\\nEnvironment=PATH=/opt/all\n");
    node.apply(&machine, "--per-core").exits(0);
    assert!(node.read("nomad.service.d/truehz.conf").contains("truehz-bin:/opt/all\""));
    node.write("nomad.service.d/10-all.conf", "[Service]\nEnvironment=A=1 \\\n; a comment\n PATH=/opt/own\n");
    node.apply(&machine, "--per-core").exits(0);
    assert!(node.read("nomad.service.d/truehz.conf").contains("truehz-bin:/opt/own\""));
}

#[test]
fn a_second_damaged_drop_in_does_not_replace_the_first_copy() {
    let (node, machine) = (Node::new(), Machine::sure(3000.0));
    for edit in ["\"first edit\"", "\"second edit\""] {
        node.apply(&machine, "").exits(0);
        node.write("nomad.d/zz-truehz.json", node.read("nomad.d/zz-truehz.json").replace("6000", edit));
    }
    node.apply(&machine, "").exits(0);
    assert!(node.read("nomad.d/zz-truehz.json.damaged").contains("first edit"));
    assert!(node.read("nomad.d/zz-truehz.json.damaged.2").contains("second edit"));
}

#[test]
fn moving_the_boot_unit_out_of_system_slice_changes_no_stored_total() {
    let in_cgroup = |path: &str| {
        let machine = Machine::sure(3000.0);
        machine
            .file("proc/self/cgroup", format!("0::{path}"))
            .file("sys/fs/cgroup/system.slice/cpu.max", "50000 100000");
        machine
    };
    let total_after = |release_0_2: bool| {
        let node = Node::new();
        assert_eq!(node.apply(&in_cgroup("/system.slice/truehz.service"), "").code, Some(0));
        if release_0_2 {
            node.write("nomad.d/zz-truehz.json", node.read("nomad.d/zz-truehz.json").replace("; limits=own", ""));
        }
        node.step(&in_cgroup("/truehz.service"), "")
    };
    assert_eq!([total_after(true), total_after(false)], ["1500 other-limits", "6000 other-hardware"]);
}
