//! Captures: what they keep, what they leave out, and that old ones still open.

use std::fs;
use std::io::{Read, Write};

use serde_json::Value;

use crate::support::machine::Machine;
use crate::support::{fixture, program, report, truehz};

fn unzipped(path: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    flate2::read::GzDecoder::new(fs::File::open(path).unwrap()).read_to_end(&mut bytes).unwrap();
    bytes
}

fn zipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn this_machine_replays_to_the_same_report_packed_or_unpacked() {
    let scratch = Machine::empty();
    let file = scratch.beside("capture.tar.gz");
    let live = truehz(&["capture", &file, "--duration", "200ms", "--format", "json"]).exits(0).json();
    assert_eq!(report(&file, &[]), live);
    assert!(program("tar", &["-xzf", &file, "-C", scratch.root()]).status().unwrap().success());
    assert_eq!(report(scratch.root(), &[]), live);
}

#[test]
fn nothing_that_identifies_a_machine_is_kept_and_the_report_is_the_same() {
    let machine = Machine::with_cpuinfo(4, |id| {
        format!(
            "CPU part : 0xd08\nprocessor {id}: identification = SECRET1,  machine = 1\nidentification : \
             SECRET2\nSerial\t: SECRET3"
        )
    });
    machine.smbios("QEMU", 2000, 2000).pci("0000:3b:00.0", "0x10de", "0x030200", "nvidia");
    machine.file("proc/self/status", "Name:\tSECRET\nCpus_allowed_list:\t0-2").file(
        "proc/sysinfo",
        "Sequence Code: SECRET\nVM00 Name: SECRET\nVM00 UUID: SECRET\nVM00 Control Program: z/VM",
    );
    machine.file("proc/self/cgroup", "1:name=SECRET:/SECRET\n0::/pod-SECRET/SECRET.scope");
    machine.file(
        "proc/self/mountinfo",
        "1 0 0:1 / /mnt rw - nfs SECRET:/home rw\n2 0 0:2 /pod-SECRET /run/SECRET rw - cgroup2 SECRET rw",
    );
    machine.file(
        "run/cloud-init/instance-data.json",
        r#"{"ds": {"meta_data": {"instance-type": "t2.micro", "key": "SECRET"}}}"#,
    );
    machine.file("run/SECRET/SECRET.scope/cpu.max", "150000 100000");

    let file = machine.beside("capture.tar.gz");
    let before = report(machine.root(), &["capture", &file, "--assume-mhz", "1800"]);
    assert_eq!(before["total_compute_mhz"], 2700);
    assert_eq!(report(&file, &[]), before);
    assert!(!String::from_utf8_lossy(&unzipped(&file)).contains("SECRET"));
    assert_eq!(report(&file, &["gpu"])["totals"]["on_bus"], 1);
}

/// Later releases may add keys.
fn holds(found: &Value, stored: &Value) -> bool {
    match (found, stored) {
        (Value::Object(found), Value::Object(stored)) => {
            stored.iter().all(|(key, value)| found.get(key).is_some_and(|found| holds(found, value)))
        }
        (Value::Array(found), Value::Array(stored)) => {
            found.len() == stored.len() && found.iter().zip(stored).all(|(found, stored)| holds(found, stored))
        }
        _ => found == stored,
    }
}

#[test]
fn a_capture_that_a_browser_unzipped_opens() {
    let (packed, scratch) = (fixture("stored/capture-1.tar.gz"), Machine::empty());
    let plain = scratch.bytes("capture.tar", &unzipped(&packed)).path("capture.tar");
    assert_eq!(report(plain.to_str().unwrap(), &[]), report(&packed, &[]));
}

#[test]
fn a_capture_of_format_1_opens_whole() {
    let stored: Value = serde_json::from_slice(&fs::read(fixture("stored/report-1.json")).unwrap()).unwrap();
    let found = report(&fixture("stored/capture-1.tar.gz"), &[]);
    for key in ["total_compute_mhz", "totals", "measurement", "cpus"] {
        assert!(holds(&found[key], &stored[key]), "{key}: {}", found[key]);
    }
    assert_eq!([&found["machine"]["hypervisor"], &found["nomad"]["source"]], ["KVM", "cpuinfo"]);
    assert_eq!(truehz::replay(fixture("stored/capture-1.tar.gz").as_ref()).unwrap().total().unwrap().whole(), 4800);
}

#[test]
fn saved_reports_of_schema_1_are_baselines() {
    for name in ["stored/report-1.json", "stored/bench-1.json"] {
        let found = truehz(&["bench", "--duration", "300ms", "--format", "json", "--baseline", &fixture(name)]).json();
        assert_eq!(found["bench"]["baseline"]["cpus"], 2);
    }
}

#[test]
fn a_bad_archive_is_named_for_what_it_is() {
    let whole = fs::read(fixture("stored/capture-1.tar.gz")).unwrap();
    let tar = unzipped(&fixture("stored/capture-1.tar.gz"));
    let edited = |from: &str, to: &str| zipped(String::from_utf8(tar.clone()).unwrap().replace(from, to).as_bytes());
    let mut huge = tar::Header::new_gnu();
    huge.set_size(1 << 40);
    huge.set_cksum();

    let scratch = Machine::empty();
    for (bytes, message) in [
        (whole[..whole.len() / 2].to_vec(), "truncated or damaged"),
        (whole[..whole.len() - 4].to_vec(), "truncated or damaged"),
        (zipped(&[0; 1024]), "has no truehz-capture.json"),
        (edited("\"format\": 1", "\"format\": 2"), "Upgrade truehz"),
        (edited("\"live\"", "\"dead\""), "is damaged"),
        (zipped(huge.as_bytes()), "beyond the limits"),
    ] {
        truehz(&["--root", scratch.bytes("capture", &bytes).path("capture").to_str().unwrap()]).fails(1, message);
    }
}

#[test]
fn a_capture_of_a_pasted_cpuinfo_holds_no_prompt() {
    let machine = Machine::sure(3000.0);
    let cpuinfo = std::fs::read_to_string(machine.path("proc/cpuinfo")).unwrap();
    machine.file("proc/cpuinfo", format!("root@db-7:~# cat /proc/cpuinfo\n{cpuinfo}[admin@db-7 ~]$ exit"));
    let capture = machine.beside("c.tar.gz");
    truehz(&["capture", &capture, "--root", machine.root()]).exits(0);
    let mut unpacked = Vec::new();
    std::io::copy(&mut flate2::read::GzDecoder::new(std::fs::File::open(capture).unwrap()), &mut unpacked).unwrap();
    let unpacked = String::from_utf8_lossy(&unpacked);
    assert!(unpacked.contains("Example Processor") && !unpacked.contains("db-7"));
}
