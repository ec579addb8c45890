//! What a node gets from an entry, and how the first nodes of a kind settle it.

use std::fs;
use std::os::unix::net::UnixListener;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::sheet::{node_with_sheet, stored_sheet};
use crate::support::machine::{KIND, Machine};
use crate::support::mock::{Mock, hang_up, ok, refusal};
use crate::support::node::Node;
use crate::support::{feed, report, truehz};

pub fn entry(sheet: &str) -> Value {
    truehz(&["sheet", "show", sheet, "--format", "json"]).json()["kinds"][0].clone()
}

/// Its value, its readings and its authority.
pub fn summary(sheet: &str) -> String {
    let entry = entry(sheet);
    format!("{} {} {}", entry["mhz_per_cpu"]["all"], entry["readings"], entry["authority"].as_str().unwrap())
}

fn sheet_with(lines: &str) -> String {
    format!("format = 1\nbasis = 'measured'\n[kinds.{KIND}]\n{lines}\n")
}

#[test]
fn a_node_takes_its_entry_by_the_entrys_authority() {
    let scratch = Machine::empty();
    let evidence =
        |readings| format!("mhz_per_cpu = 2000\nlowest_mhz = 2000\nhighest_mhz = 2000\nreadings = {readings}");
    for (lines, mhz, total, severity) in [
        (evidence(3), 2900.0, 4000, "warning"),
        (evidence(2), 2900.0, 5800, "warning"),
        ("mhz_per_cpu = 2000".into(), 2900.0, 4000, "note"),
        ("mhz_per_cpu = 290".into(), 2900.0, 5800, "warning"),
        ("mhz_per_cpu = 2900".into(), 1600.0, 3200, "warning"),
    ] {
        fs::write(scratch.path("s.toml"), sheet_with(&lines)).unwrap();
        let found = report(Machine::sure(mhz).root(), &["--sheet", scratch.path("s.toml").to_str().unwrap()]);
        let warning =
            found["warnings"].as_array().unwrap().iter().find(|warning| warning["code"] == "off-sheet").unwrap();
        assert_eq!(json!([found["total_compute_mhz"], warning["severity"]]), json!([total, severity]), "{lines}");
    }
}

#[test]
fn a_slow_first_publisher_is_outvoted_and_each_node_votes_once() {
    let scratch = Machine::empty();
    let sheet = &scratch.beside("sheet.toml");
    let boot = |node: &Node, mhz| node.apply(&Machine::sure(mhz), &format!("--sheet {sheet} --publish")).exits(0);
    let nodes: [Node; 4] = std::array::from_fn(|_| Node::new());
    boot(&nodes[0], 2050.0).shows("Published");
    assert!(!boot(&nodes[0], 2100.0).stdout.contains("Published"));
    boot(&nodes[1], 2900.0);
    boot(&nodes[1], 2950.0);
    assert_eq!(summary(sheet), "2050 2 provisional");
    boot(&nodes[2], 2950.0);
    boot(&nodes[3], 3100.0);
    assert_eq!(summary(sheet), "2900 4 established");
    assert_eq!(nodes.each_ref().map(|node| node.total().unwrap()), [4100, 5800, 5800, 5800]);
}

#[test]
fn a_node_at_the_edge_of_the_tolerance_does_not_flap() {
    let node = node_with_sheet();
    let boot = |mhz: f64| node.step(&Machine::sure(mhz), "--sheet sheet.toml")[..4].to_owned();
    assert_eq!(
        [2480.0, 2460.0, 2480.0, 2420.0, 2650.0, 2700.0].map(boot),
        ["5800", "4900", "4900", "4900", "4900", "5800"]
    );
}

#[test]
fn moving_on_to_an_entry_takes_two_readings_and_low_confidence_lifts_no_slow_node() {
    let node = node_with_sheet();
    assert_eq!(node.step(&Machine::sure(1700.0), "--sheet sheet.toml"), "3400 first-run");
    assert_eq!(node.step(&Machine::reading(&[2900.0, 1700.0], ""), "--sheet sheet.toml"), "3400 unconfirmed");
    assert_eq!(node.step(&Machine::disturbed(1700.0), "--sheet sheet.toml --force"), "3400 untrusted");
}

#[test]
fn a_node_that_holds_an_entry_from_the_last_release_keeps_it_and_does_not_vote() {
    let (node, entry) =
        (Node::new(), sheet_with("mhz_per_cpu = 1650\nlowest_mhz = 1650\nhighest_mhz = 1650\nreadings = 1"));
    node.write("sheet.toml", &entry);
    node.apply(&Machine::sure(1700.0), "--sheet sheet.toml").exits(0);
    let old: Vec<String> = node
        .read("nomad.d/zz-truehz.json")
        .lines()
        .filter(|line| !line.contains("truehz.vote"))
        .map(String::from)
        .collect();
    node.write("nomad.d/zz-truehz.json", old.join("\n"));
    for _ in 0..2 {
        let found = node.apply(&Machine::sure(2400.0), "--sheet sheet.toml --publish --format json").exits(0).json();
        assert_eq!(
            (node.total(), &found["restart_required"], node.read("sheet.toml")),
            (Some(3300), &json!(false), entry.clone())
        );
    }
}

#[test]
fn a_partial_governed_or_failed_run_publishes_nothing() {
    let governed = Machine::sure(2400.0);
    governed.cpufreq(
        0..2,
        &[("scaling_governor", "powersave"), ("cpuinfo_min_freq", "2400000"), ("cpuinfo_max_freq", "2900000")],
    );
    for (machine, more) in [(Machine::sure(3000.0), "--cpus 0"), (governed, ""), (Machine::sure(3000.0), ">/dev/full")]
    {
        let node = Node::new();
        node.apply(&machine, &format!("--sheet sheet.toml --publish {more}"));
        assert!(!fs::read_to_string(node.path("sheet.toml")).unwrap_or_default().contains(KIND), "{more}");
    }
}

#[test]
fn heavy_load_has_an_entry_of_its_own() {
    let scratch = Machine::empty();
    let options = format!("--sheet {} --publish", scratch.beside("sheet.toml"));
    let heavy = |mhz| {
        let machine = Machine::sure(mhz);
        let manifest = fs::read_to_string(machine.path("truehz-capture.json")).unwrap();
        machine.file("truehz-capture.json", manifest.replace("light", "heavy"));
        Node::new().step(&machine, &format!("{options} --load heavy"))
    };
    assert_eq!(heavy(2700.0), "5400 first-run");
    assert_eq!(Node::new().step(&Machine::sure(3000.0), &options), "6000 first-run");
    assert_eq!(heavy(2800.0), "5400 first-run");
}

#[test]
fn a_run_that_fails_on_its_sheet_keeps_its_total_and_another_kinds_fault_is_no_failure() {
    let (node, machine) = (node_with_sheet(), Machine::sure(2950.0));
    node.write("sheet.toml", stored_sheet() + "[kinds.other]\nmhz_per_cpu = 'fast'\n");
    node.apply(&machine, "--sheet sheet.toml").exits(0);
    node.apply(&machine, "--sheet sheet.toml --basis nominal").fails(1, "basis is measured");
    assert_eq!(node.total(), Some(5800));
}

#[test]
fn publishing_follows_a_dangling_link() {
    let node = Node::new();
    node.write("shared/keep", "");
    std::os::unix::fs::symlink("shared/sheet.toml", node.path("sheet.toml")).unwrap();
    node.apply(&Machine::sure(2400.0), "--sheet sheet.toml --publish").exits(0);
    assert!(node.path("sheet.toml").is_symlink() && node.read("shared/sheet.toml").contains(KIND));
}

#[test]
fn a_404_that_is_not_nomads_and_a_socket_that_never_answers_are_unreachable() {
    let (node, machine) = (Node::new(), Machine::sure(2400.0));
    let (proxy, _silent) =
        (Mock::start(|_| refusal(404, "no route")), UnixListener::bind(node.path("api.sock")).unwrap());
    for address in [proxy.address.clone(), format!("unix://{}", node.path("api.sock").display())] {
        feed(node.command("", &machine, "--sheet nomad:s --timeout 200ms").env("NOMAD_ADDR", address), b"")
            .exits(0)
            .shows("sheet-unreachable");
    }
}

#[test]
fn two_slow_first_voters_are_outvoted_and_the_vote_ends_at_nine() {
    let scratch = Machine::empty();
    let sheet = &scratch.beside("sheet.toml");
    let after = |clocks: &[f64]| {
        for mhz in clocks {
            Node::new().apply(&Machine::sure(*mhz), &format!("--sheet {sheet} --publish")).exits(0);
        }
        summary(sheet)
    };
    assert_eq!(after(&[2050.0, 2100.0, 2900.0, 2900.0]), "2050 4 established");
    assert_eq!(after(&[2900.0]), "2900 5 established");
    assert_eq!(after(&[2900.0; 4]), "2900 9 established");
    assert_eq!(after(&[2050.0; 12]), "2900 9 established");
}

#[test]
fn health_is_judged_by_an_entrys_readings_and_not_by_its_value() {
    let (scratch, machine) = (Machine::empty(), Machine::sure(2450.0));
    let is_slow = |lines: &str| {
        let sheet = scratch.beside("sheet.toml");
        fs::write(&sheet, sheet_with(lines).replace("format = 1", "format = 2")).unwrap();
        truehz(&["check", "--root", machine.root(), "--sheet", &sheet]).code == Some(3)
    };
    assert!(is_slow("mhz_per_cpu = 2400\nchosen = true\nreadings = [3000, 3000, 3000]"));
    assert!(!is_slow("mhz_per_cpu = 3400\nchosen = true\nreadings = [2500, 2500, 2500]"));
    assert!(!is_slow("mhz_per_cpu = 3400\nreadings = [3400]"));
}

#[test]
fn a_write_whose_answer_is_lost_is_one_vote() {
    for lost_answer in [refusal(500, "leadership lost while committing log"), hang_up()] {
        let stored = Arc::new(Mutex::new(Vec::<Value>::new()));
        let versions = Arc::clone(&stored);
        let nomad = Mock::start(move |request| {
            let mut versions = versions.lock().unwrap();
            if request.method == "GET" {
                let latest = versions.last().map(|items| json!({"ModifyIndex": versions.len(), "Items": items}));
                return latest.as_ref().map_or(refusal(404, "variable not found"), ok);
            }
            if request.parameter("cas") != Some(&versions.len().to_string()) {
                return refusal(409, "{}");
            }
            versions.push(serde_json::from_str::<Value>(&request.body).unwrap()["Items"].clone());
            lost_answer.clone()
        });
        for node in [Node::new(), Node::new()] {
            for _ in 0..2 {
                let machine = Machine::sure(2900.0);
                let mut apply = node.command("", &machine, "--sheet nomad:s --publish");
                feed(apply.env("NOMAD_ADDR", &nomad.address), b"").exits(0);
            }
        }
        assert_eq!(stored.lock().unwrap().last().unwrap()["readings"], "[2900, 2900]");
    }
}
