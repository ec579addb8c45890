//! When `apply` holds its figure, and that it does all of its plan or none.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::machine::Machine;
use crate::support::node::Node;
use crate::support::{feed, fixture, warns};

#[test]
fn one_reading_replaces_a_figure_only_if_it_is_sure_and_confirmed() {
    let node = Node::new();
    assert_eq!(node.step(&Machine::sure(3000.0), ""), "6000 first-run");
    assert_eq!(node.step(&Machine::disturbed(2000.0), ""), "6000 untrusted");
    assert_eq!(node.step(&Machine::reading(&[2000.0, 3000.0], ""), ""), "6000 unconfirmed");
    assert_eq!(node.step(&Machine::reading(&[2000.0, 4000.0], ""), ""), "6000 unconfirmed");
    assert_eq!(node.step(&Machine::reading(&[2100.0, 2050.0], ""), ""), "4100 beyond-tolerance");
}

#[test]
fn a_change_of_confidence_alone_is_no_difference() {
    let node = Node::new();
    node.apply(&Machine::disturbed(2500.0), "").exits(0);
    node.apply(&Machine::sure(2500.0), "--check").exits(0);
    let found = node.apply(&Machine::sure(2500.0), "--format json").exits(0).json();
    assert_eq!([&found["restart_required"], &found["refreshed"]], [false, true]);
    assert_eq!(node.stored().unwrap()["meta"]["truehz.confidence"], "high");

    let other = Node::new();
    other.apply(&Machine::disturbed(2500.0), "").exits(0);
    other.apply(&Machine::sure(2500.0), "").shows("Refreshed the meta in");
}

#[test]
fn a_shell_with_a_quota_is_not_other_hardware() {
    let (node, machine) = (Node::new(), Machine::sure(3000.0));
    node.apply(&machine, "").exits(0);
    machine.file("proc/self/cgroup", "0::/user.slice").file("sys/fs/cgroup/user.slice/cpu.max", "100000 100000");
    let found = node.apply(&machine, "--format json").exits(0).json();
    assert_eq!((node.total(), &found["reason"]), (Some(6000), &json!("other-limits")));
    assert!(found["differences"][0].as_str().unwrap().contains("quota"), "{found}");
    assert_eq!(node.step(&machine, "--force"), "3000 forced");
}

#[test]
fn a_run_that_is_refused_or_cannot_report_changes_nothing() {
    let (node, machine) = (Node::new(), Machine::sure(3000.0));
    node.apply(&machine, "--per-core").exits(0);
    let state = || (node.files(), node.read("nomad.d/zz-truehz.json"));
    let before = state();
    node.apply(&machine, "--cpus 7").exits(2);
    node.apply(&machine, "--total-mhz 9000 --output absent/report").exits(1);
    node.apply(&machine, "--total-mhz 9000 >/dev/full").exits(1);
    node.apply(&machine, "--remove >/dev/full").exits(1);
    node.apply(Machine::qemu(2).file("proc/self/status", "Cpus_allowed_list:\t1"), "").exits(1);
    assert_eq!(state(), before);
}

#[test]
fn what_someone_added_and_nomad_accepts_is_no_damage_and_is_not_lost() {
    let (node, machine) = (Node::new(), Machine::sure(3000.0));
    node.apply(&machine, "").exits(0);
    let edited = node.read("nomad.d/zz-truehz.json").replace("\"meta\": {", "\"meta\": { \"rack\": 12,");
    node.write("nomad.d/zz-truehz.json", &edited);
    for arguments in ["--total-mhz 9000", "--remove"] {
        node.apply(&machine, arguments).fails(1, "rack");
    }
    assert_eq!(node.read("nomad.d/zz-truehz.json"), edited);
}

#[test]
fn an_upgrade_keeps_the_figure_moves_the_stand_in_and_asks_for_no_restart() {
    let (node, machine) = (Node::new(), Machine::sure(3100.0));
    // As release 0.1 wrote them.
    let meta = json!({"truehz.format": "1", "truehz.basis": "measured", "truehz.confidence": "high", "truehz.mhz_per_cpu": "3000",
        "truehz.nominal_mhz": "5000", "truehz.fingerprint": "957c815756e7c053", "truehz.policy": "basis=measured"});
    node.write("nomad.d/zz-truehz.json", json!({"client": {"cpu_total_compute": 6000, "meta": meta}}).to_string());
    node.apply(&machine, "--check").exits(0);
    let found = node.apply(&machine, "--format json").exits(0).json();
    assert_eq!((node.total(), &found["restart_required"]), (Some(6000), &json!(false)));

    node.apply(&machine, "--per-core").exits(0);
    let (new, old) = (node.path("nomad.service.d/truehz-bin"), node.path("nomad.d/truehz-bin"));
    fs::rename(&new, &old).unwrap();
    let unit = node.read("nomad.service.d/truehz.conf").replace(new.to_str().unwrap(), old.to_str().unwrap());
    node.write("nomad.service.d/truehz.conf", unit);
    let found = node.apply(&machine, "--per-core --format json").exits(0).json();
    assert_eq!((&found["restart_required"], new.join("dmidecode").exists()), (&json!(false), true));
    assert!(node.read("nomad.service.d/truehz.conf").contains(new.to_str().unwrap()));
}

#[test]
fn a_drop_in_of_format_1_is_read_whole() {
    let node = Node::new();
    fs::copy(fixture("stored/drop-in-1.json"), node.drop_in()).unwrap();
    let total = node.total();
    let found = node.apply(&Machine::sure(3000.0), "--check --format json").json();
    assert_eq!((found["previous_mhz"].as_u64(), &found["damage"]), (total, &json!(null)));
}

#[test]
fn an_override_wins_with_nothing_measured_and_a_far_one_is_said_to_be() {
    let node = Node::new();
    assert_eq!(node.step(&Machine::arm(&["0xd0c"; 2]), "--total-mhz 4321"), "4321 first-run");
    let is_far = |total| {
        warns(&node.apply(&Machine::sure(3000.0), &format!("--total-mhz {total} --format json")).json(), "override-far")
    };
    assert_eq!([5500, 60_000].map(is_far), [false, true]);
}

#[test]
fn a_total_one_mhz_short_of_all_cores_is_warned_of() {
    let severity = |total| {
        let found = Node::new().apply(&Machine::qemu(2), &format!("--total-mhz {total} --format json")).json();
        let mut warnings = found["warnings"].as_array().unwrap().iter();
        warnings.find(|warning| warning["code"] == "cores-jobs").map(|warning| warning["severity"].clone())
    };
    assert_eq!([3999, 4000, 6000].map(severity), [Some(json!("warning")), None, Some(json!("note"))]);
}

#[test]
fn the_work_basis_is_stored_with_its_version() {
    let (node, machine) = (Node::new(), Machine::reading(&[3000.0], r#""work": 4200"#));
    node.apply(&machine, "--basis work --per-core").exits(0);
    let meta = &node.stored().unwrap()["meta"];
    assert_eq!(
        (node.total(), [&meta["truehz.basis"], &meta["truehz.work_version"]]),
        (Some(8400), [&json!("work"), &json!("1")])
    );
    node.shim().shows("Current Speed: 4200 MHz");
    let other = fs::read_to_string(machine.path("truehz-capture.json")).unwrap().replace("version\":1", "version\":2");
    assert_eq!(Node::new().step(machine.file("truehz-capture.json", other), "--basis work"), "0 first-run");
}

#[test]
fn the_units_own_path_is_kept() {
    let (node, machine) = (Node::new(), Machine::sure(3000.0));
    node.write("nomad.service.d/10-snap.conf", "[Service]\nEnvironment=PATH=/snap/bin:/usr/bin\n");
    node.apply(&machine, "--per-core").exits(0);
    assert!(node.read("nomad.service.d/truehz.conf").contains("truehz-bin:/snap/bin:/usr/bin\""));
    let mode = fs::metadata(node.path("nomad.service.d/truehz-bin/dmidecode")).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o755);

    node.write("more.env", "PATH=/opt/bin\n");
    node.write(
        "nomad.service.d/20-env.conf",
        format!("[Service]\nEnvironmentFile=-{}\n", node.path("more.env").display()),
    );
    feed(&mut node.command("", &machine, "--per-core"), b"").fails(1, "more.env");
}

#[test]
fn a_total_from_another_workload_stays_until_it_is_forced_and_the_reason_says_so() {
    let (node, machine) = (Node::new(), Machine::reading(&[3000.0], r#""work": 4200"#));
    node.apply(&machine, "--basis work").exits(0);
    let stored = node
        .read("nomad.d/zz-truehz.json")
        .replace("8400", "5000")
        .replace("work_version\": \"1", "work_version\": \"2");
    node.write("nomad.d/zz-truehz.json", stored);
    node.apply(&machine, "--basis work").exits(0).shows("another version of the workload");
    assert_eq!(node.step(&machine, "--basis work"), "5000 other-workload");
    assert_eq!(node.step(&machine, "--basis work --force"), "8400 forced");
}

#[test]
fn when_nothing_can_be_written_only_a_total_that_must_not_stay_is_removed() {
    let node = Node::new();
    let with_no_room =
        |machine: &Machine, more| feed(&mut node.command("trap '' XFSZ; ulimit -f 0", machine, more), b"");
    node.apply(&Machine::sure(3000.0), "").exits(0);
    with_no_room(&Machine::sure(2000.0), "--force").fails(1, "cannot write");
    assert_eq!(node.total(), Some(6000));
    with_no_room(&Machine::qemu(4), "--assume-mhz 3000").fails(1, "The stored total was removed");
    assert_eq!(node.total(), None);
}

#[test]
fn a_stored_total_has_one_rating_whether_it_was_written_or_kept() {
    let node = Node::new();
    let lines = |mhz| {
        let machine = Machine::sure(mhz);
        machine.file("proc/self/cgroup", "0::/").file("sys/fs/cgroup/cpu.max", "100000 100000");
        node.apply(&machine, "--format env").exits(0).stdout
    };
    let written = lines(3000.0);
    assert!(written.starts_with("truehz_total_mhz=3000\ntruehz_mhz_per_cpu=3000\ntruehz_cpus=2\n"), "{written}");
    assert_eq!(lines(3100.0), written);
}
