//! What people read, kept as snapshots so that a change of wording shows in review.
//!
//! `INSTA_UPDATE=always cargo test snapshots` takes them again.

use std::fs;
use std::path::Path;

use crate::fleet::{against, sheet_with};
use crate::plan::first_rollout;
use crate::support::machine::Machine;
use crate::support::node::Node;
use crate::support::{Ran, command, feed, fixture, truehz};

const SHARES: &str = r#""shares": {"delivered": 0.99, "other_processes": 0.01, "quota": 0, "steal": 0}"#;

/// Both streams, with the tests' folders under a fixed name.
fn text(ran: &Ran) -> String {
    let whole = format!("{}{}", ran.stdout, ran.stderr);
    let temporary = std::env::temp_dir().join(".tmp");
    let mut parts = whole.split(temporary.to_str().unwrap());
    parts.next().into_iter().chain(parts.map(|part| &part[6..])).collect::<Vec<_>>().join("/work")
}

fn in_folder(folder: &Path, arguments: &[&str]) -> String {
    text(&feed(command(arguments).current_dir(folder), b""))
}

fn server() -> Machine {
    let machine = Machine::x86(192, "Example Server 9000 @ 2.40GHz", "", |id| 1500.0 + id as f64);
    for id in 0..192 {
        let (core, socket) = (id % 96, id % 96 / 48);
        machine.cpu(id, "topology/thread_siblings_list", format!("{core},{}", core + 96));
        machine.cpu(id, "topology/core_siblings_list", ["0-47,96-143", "48-95,144-191"][socket]);
        machine.cpu(id, "topology/physical_package_id", socket);
    }
    machine.cpufreq(
        0..192,
        &[("cpuinfo_max_freq", "3700000"), ("base_frequency", "2400000"), ("scaling_driver", "intel_pstate")],
    );
    let clock = |id: usize| {
        if id == 17 {
            800.0
        } else if id % 96 < 48 {
            3650.0
        } else {
            3350.0
        }
    };
    machine.smbios("Example", 4400, 2400).measured(&[&(0..192).map(clock).collect::<Vec<_>>()], SHARES);
    machine
}

fn hybrid() -> Machine {
    let machine = Machine::x86(8, "Example Laptop", "", |id| 400.0 + id as f64);
    machine.file("sys/devices/cpu_core/cpus", "0-3").file("sys/devices/cpu_atom/cpus", "4-7");
    machine.cpufreq(0..4, &[("cpuinfo_max_freq", "4600000"), ("base_frequency", "1900000")]);
    machine.cpufreq(4..8, &[("cpuinfo_max_freq", "3400000"), ("base_frequency", "1400000")]);
    machine.measured(&[&[[4100.0; 4], [3100.0; 4]].concat()], SHARES);
    machine
}

fn board() -> Machine {
    let machine = Machine::arm(&["0xd08"; 4]);
    machine.cpufreq(0..4, &[("cpuinfo_max_freq", "1800000"), ("scaling_governor", "ondemand")]);
    machine.measured(&[&[1798.0; 4]], SHARES);
    machine
}

#[test]
fn machines() {
    let qemu = Machine::reading(&[3410.0], SHARES);
    let capped = crate::causes::intel(799.0);
    capped.cpufreq(0..4, &[("scaling_max_freq", "800000")]);
    for (name, machine) in
        [("capped", capped), ("qemu", qemu), ("server", server()), ("hybrid", hybrid()), ("board", board())]
    {
        let folder = machine.path("..");
        let pages =
            [&[][..], &["compare"], &["check"]].map(|words| in_folder(&folder, &[words, &["--root", "root"]].concat()));
        insta::assert_snapshot!(name, pages.join("\n----\n"));
    }
}

#[test]
fn a_burstable_vm_beside_a_dedicated_one() {
    let scratch = Machine::empty();
    for (name, mhz, work, steal) in [("dedicated", 3000.0, 4100, 0.0), ("burstable", 3100.0, 4200, 0.8)] {
        let shares = serde_json::json!({"delivered": 1.0 - steal, "other_processes": 0, "quota": 0, "steal": steal});
        let machine = Machine::reading(&[mhz], &format!(r#""work": {work}, "shares": {shares}"#));
        truehz(&["--root", machine.root(), "--label", name, "--format", "json", "--output", &scratch.beside(name)])
            .exits(0);
    }
    insta::assert_snapshot!("burstable", in_folder(&scratch.path(".."), &["compare", "dedicated", "burstable"]));
}

/// `guest.tar.gz` and `capture-1.tar.gz` are captures of real VMs.
#[test]
fn real_guests() {
    let fixtures = fixture("");
    let run = |arguments: &[&str]| in_folder(Path::new(&fixtures), arguments);
    insta::assert_snapshot!("guest", run(&["--root", "guest.tar.gz"]));
    insta::assert_snapshot!("guest_claims", run(&["compare", "--root", "guest.tar.gz", "--expect", "3GHz"]));
    insta::assert_snapshot!("two_guests", run(&["compare", "guest.tar.gz", "stored/capture-1.tar.gz"]));
    insta::assert_snapshot!("bench", run(&["compare", "stored/bench-1.json"]));
}

#[test]
fn a_node_that_loses_mhz() {
    let (node, machine) = (Node::new(), Machine::sure(1097.0));
    let status =
        || in_folder(&node.path(""), &["status", "--offline", "--config-dir", "nomad.d", "--root", machine.root()]);
    let apply = |flags| text(&node.apply(&machine, flags));
    let pages = [status(), apply("--check"), apply(""), apply(""), status(), apply("--remove")];
    insta::assert_snapshot!("node", pages.join("\n----\n"));
}

#[test]
fn a_cluster() {
    let (mock, scratch) = (first_rollout(), Machine::empty());
    let sheet = sheet_with(&scratch, "measured", "guest-1", "2500");
    let survey = crate::plan::survey(&[("high", 2600), ("low", 2550)]);
    let commands = [
        &["fleet"][..],
        &["fleet", "plan", "--sheet", &sheet, "--survey", "-"],
        &["sheet", "show", &sheet],
        &["quota", "usage"],
    ];
    insta::assert_snapshot!("cluster", commands.map(|words| text(&against(&mock, words, &survey))).join("\n----\n"));
}

#[test]
fn help() {
    let commands = [
        "",
        "compare",
        "check",
        "versus",
        "bench",
        "watch",
        "capture",
        "gpu",
        "apply",
        "status",
        "fleet",
        "fleet survey",
        "fleet plan",
        "sheet",
        "quota",
    ];
    let page = |name: &str, flag| truehz(&name.split_whitespace().chain([flag]).collect::<Vec<_>>()).exits(0).stdout;
    let pages = commands.map(|name| page(name, "-h"));
    assert!(pages.iter().all(|page| page.lines().count() <= 24), "{}", pages.join("\n"));
    insta::assert_snapshot!("help", pages.join("\n----\n"));
    insta::assert_snapshot!("full_help", ["", "apply", "watch"].map(|name| page(name, "--help")).join("\n----\n"));
    assert!(!page("status", "--help").contains("--strict") && !page("", "--help").contains("samples"));
}

fn files_in(folder: &Path, extension: &str) -> Vec<String> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .filter(|path| path.extension().is_some_and(|own| own == extension))
        .map(|path| fs::read_to_string(path).unwrap())
        .collect()
}

#[test]
fn each_sample_in_the_docs_is_from_a_snapshot() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let snapshots = ["tests/cli/snapshots", "src/render/snapshots", "src/render/watch/snapshots"]
        .map(|folder| files_in(&root.join(folder), "snap").concat())
        .concat();
    let pages = [files_in(root, "md"), files_in(&root.join("docs"), "md")].concat();
    let samples: Vec<&str> = pages
        .iter()
        .flat_map(|page| page.split("```text\n").skip(1))
        .map(|rest| rest.split("```").next().unwrap())
        .collect();
    assert!(samples.len() >= 4);
    for sample in samples {
        assert!(snapshots.contains(sample), "no snapshot holds:\n{sample}");
    }
}
