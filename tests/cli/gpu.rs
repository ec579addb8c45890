//! GPUs on made-up buses, and the real NVML calls against a test library.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::support::machine::Machine;
use crate::support::{Ran, column, command, feed, fixture, report, truehz};

static LIBRARY: LazyLock<String> = LazyLock::new(|| library("CURRENT"));

fn library(age: &str) -> String {
    let path = format!("{}/libnvml-{age}-{}.so", env!("CARGO_TARGET_TMPDIR"), std::process::id());
    assert!(
        std::process::Command::new("cc")
            .args(["-D", age, "-w", "-shared", "-fPIC", "-o", &path, &fixture("nvml.c")])
            .status()
            .unwrap()
            .success()
    );
    path
}

fn with_library(mode: &str, arguments: &[&str]) -> Ran {
    feed(
        command(arguments)
            .env("TRUEHZ_NVML_LIBRARY", &*LIBRARY)
            .env("NVML_TEST", mode)
            .env("TRUEHZ_GPU_TIMEOUT", "24h"),
        b"",
    )
    .exits(0)
}

/// The machine that runs the tests may have cards of its own.
fn described(found: &Value) -> Value {
    found["gpus"].as_array().unwrap().iter().filter(|gpu| gpu["uuid"].is_string()).cloned().collect()
}

#[test]
fn only_cards_are_gpus() {
    let machine = Machine::empty();
    machine.pci("0000:01:00.0", "0x1a03", "0x030000", "ast").pci("0000:02:00.0", "0x1234", "0x030000", "bochs");
    machine.pci("0000:3b:00.0", "0x10de", "0x030200", "nvidia").pci("0000:3b:00.1", "0x10de", "0x040300", "snd").pci(
        "0000:40:00.0",
        "0x10de",
        "0x068000",
        "nvswitch",
    );
    machine
        .pci("0000:3b:01.0", "0x10de", "0x030200", "nvidia")
        .file("sys/bus/pci/devices/0000:3b:01.0/physfn/vendor", "0x10de");
    machine
        .pci("0001:00:00.0", "0x1002", "0x120000", "vfio-pci")
        .pci("0002:00:02.0", "0x8086", "0x030000", "i915")
        .pci("0002:00:02.1", "0x8086", "0x038000", "");
    let found = report(machine.root(), &["gpu"]);
    assert_eq!(column(&found["gpus"], "vendor"), json!(["nvidia", "amd", "intel"]));
    assert_eq!(
        json!(["on_bus", "seen_by_driver", "schedulable"].map(|key| &found["totals"][key])),
        json!([3, 2, null])
    );
}

#[test]
fn no_gpu_is_a_normal_answer_but_a_wrong_root_is_not() {
    assert_eq!(truehz(&["gpu", "--root", Machine::qemu(1).root()]).exits(0).stdout, "No GPU.\n");
    truehz(&["gpu", "--root", Machine::empty().root()]).fails(1, "neither sys nor proc");
}

#[test]
fn rated_values_are_reported_and_an_unsupported_query_costs_one_field() {
    let gpus = described(&with_library("", &["gpu", "--format", "json"]).json());
    let keys = [
        "cuda_cores",
        "cores_clock",
        "compute_mhz",
        "memory",
        "memory_clock",
        "power",
        "bar1",
        "pci_bandwidth",
        "schedulable",
    ];
    let values = |index: usize| json!(keys.map(|key| &gpus[index][key]));
    assert_eq!(values(0), json!([2048, 1500, 3_072_000, 16_000, 5000, 70, 256, 32_768, 1]));
    assert_eq!(values(1), json!([null, 1500, null, 40_000, 5000, 70, 256, 32_768, 2]));
    assert_eq!(values(2), json!([6000, 1500, 9_000_000, null, 5000, 70, 256, null, 1]));
    assert_eq!(column(&gpus[1]["mig_instances"], "multiprocessors"), json!([42, 14]));
    assert_eq!(column(&gpus, "pci_address"), json!(["0000:3b:00.0", "0000:5e:00.0", "0000:86:00.0"]));
    with_library("", &["gpu"]).shows("has lost its card 3").shows("Example U3\u{fffd}[2J").shows("1g.5gb: 5000 MiB");
}

#[test]
fn a_driver_that_hangs_or_dies_costs_only_what_it_had_not_yet_said() {
    for (mode, timeout, cards, cause) in [
        ("hang", "3s", 1, "did not answer within 3s"),
        ("crash", "1h", 1, "crashed"),
        ("driver", "1h", 0, "not loaded"),
    ] {
        let found = with_library(mode, &["gpu", "--format", "json", "--gpu-timeout", timeout]).shows(cause).json();
        assert_eq!(
            (described(&found).as_array().unwrap().len(), &found["totals"]["schedulable"]),
            (cards, &json!(null))
        );
    }
    truehz(&["gpu", "--nvml-library", "/absent.so"]).exits(0).shows("cannot be loaded");
}

#[test]
fn apply_asks_the_driver_only_with_gpus_and_keeps_its_answer_through_an_outage() {
    let folder = Machine::empty();
    let apply = |mode, more: &[&str]| {
        with_library(
            mode,
            &[
                &["apply", "--config-dir", folder.root(), "--total-mhz", "5000", "--cpus", "all", "--duration", "10ms"],
                more,
            ]
            .concat(),
        );
        serde_json::from_slice::<Value>(&std::fs::read(folder.path("zz-truehz.json")).unwrap()).unwrap()["client"]
            ["meta"]
            .clone()
    };
    assert_eq!(apply("hang", &[])["truehz.gpu.schedulable"], json!(null));
    let meta = apply("", &["--gpus"]);
    assert_eq!([&meta["truehz.gpu.schedulable"], &meta["truehz.gpu.cores_per_example_t1"]], ["4", "2048"]);
    assert_eq!(apply("driver", &["--gpus"])["truehz.gpu.cores_per_example_t1"], "2048");
}

#[test]
fn a_driver_from_before_510_still_tells_its_memory() {
    let found = truehz(&["gpu", "--format", "json", "--nvml-library", &library("BEFORE_510")]).exits(0).json();
    let gpus = described(&found);
    assert_eq!(json!([column(&gpus, "memory"), gpus[0]["cuda_cores"]]), json!([[16_000, 40_000, null], null]));
}

#[test]
fn an_old_ati_management_display_is_no_gpu() {
    let machine = Machine::empty();
    for (address, device) in [("0000:01:00.0", "0x515e"), ("0000:02:00.0", "0x4752"), ("0000:03:00.0", "0x73bf")] {
        machine.pci(address, "0x1002", "0x030000", "").file(&format!("sys/bus/pci/devices/{address}/device"), device);
    }
    assert_eq!(column(&report(machine.root(), &["gpu"])["gpus"], "pci_address"), json!(["0000:03:00.0"]));
}

#[test]
fn a_card_whose_driver_cannot_be_asked_is_warned_of() {
    let machine = Machine::empty();
    machine.pci("0000:3b:00.0", "0x10de", "0x030200", "nvidia");
    assert!(crate::support::warns(&truehz(&["gpu", "--root", machine.root(), "-f", "json"]).json(), "gpu-driver"));
}

#[test]
fn a_card_that_may_not_be_opened_is_not_lost_and_the_power_is_the_rated_one() {
    let ran = with_library("denied", &["gpu", "--format", "json"]).shows("may not open");
    assert!(!ran.stdout.contains("has lost"));
    assert_eq!(described(&ran.json())[0]["power"], 70);
}
