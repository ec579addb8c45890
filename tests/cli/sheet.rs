//! The sheet, in files and in a mock of Nomad's Variables.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Mutex;

use serde_json::{Value, json};

use crate::fleet::{TOKEN, against};
use crate::support::machine::{CPU, KIND, Machine};
use crate::support::mock::{Mock, ok, refusal};
use crate::support::node::Node;
use crate::support::{Ran, column, feed, finish, fixture, report, truehz, warns};

pub fn stored_sheet() -> String {
    fs::read_to_string(fixture("stored/sheet-1.toml")).unwrap()
}

pub fn node_with_sheet() -> Node {
    let node = Node::new();
    node.write("sheet.toml", stored_sheet());
    node
}

pub fn build(sheet: &str, machines: &[Machine]) -> Ran {
    let roots: Vec<&str> = machines.iter().map(Machine::root).collect();
    truehz(&[&["sheet", "build", "--output", sheet], &roots[..]].concat())
}

pub fn variables() -> Mock {
    let kept = Mutex::new(BTreeMap::<String, Value>::new());
    Mock::start(move |request| {
        let mut kept = kept.lock().unwrap();
        let index = kept.get(&request.path).map_or(0, |variable| variable["ModifyIndex"].as_u64().unwrap());
        if request.path == "/v1/vars" {
            return ok(&kept.keys().map(|path| json!({"Path": path.strip_prefix("/v1/var/")})).collect());
        }
        if request.method == "GET" {
            return kept.get(&request.path).map_or(refusal(404, "variable not found"), ok);
        }
        if request.parameter("cas") != Some(&index.to_string()) {
            return refusal(409, "{}");
        }
        if request.method == "DELETE" {
            kept.remove(&request.path);
            return (204, "Content-Encoding: gzip\r\n".into(), String::new());
        }
        let mut variable: Value = serde_json::from_str(&request.body).unwrap();
        variable["ModifyIndex"] = (index + 1).into();
        kept.insert(request.path.clone(), variable);
        ok(&json!({}))
    })
}

#[test]
fn a_sheet_of_format_1_opens_whole() {
    let shown = truehz(&["sheet", "show", &fixture("stored/sheet-1.toml"), "--format", "json"]).exits(0).json();
    let figures = json!([{"cortex-a55-1800": 1800, "cortex-a76-2400": 2250}, {"all": 2900}]);
    assert_eq!(column(&shown["kinds"], "mhz_per_cpu"), figures);
    let remarks = ["clock_mhz", "work_mhz", "lowest_mhz", "highest_mhz", "readings"].map(|key| &shown["kinds"][1][key]);
    assert_eq!(remarks, [3010, 4100, 2900, 3200, 12]);
}

#[test]
fn a_kind_survives_jitter_and_size_but_not_another_clock_or_smt() {
    let kind = |machine: &Machine| report(machine.root(), &[])["machine"]["kind"].clone();
    let guest = |count, mhz: f64| {
        let machine = Machine::x86(count, "Example Processor", "hypervisor", |_| mhz);
        machine.smbios("QEMU", 2000, 2000);
        machine
    };
    assert_eq!([guest(2, 2499.996), guest(16, 2500.012), Machine::sure(3333.0)].each_ref().map(kind), [KIND; 3]);
    assert_ne!(kind(&guest(2, 2700.0)), KIND);
    let threads = guest(2, 2500.0);
    threads.cpu(0, "topology/thread_siblings_list", "0-1").cpu(1, "topology/thread_siblings_list", "0-1");
    assert_ne!(kind(&threads), KIND);
}

#[test]
fn sound_and_disturbed_nodes_get_the_entry_and_a_slow_one_keeps_its_own() {
    let rated = |machine: Machine| {
        let found = report(machine.root(), &["--sheet", &fixture("stored/sheet-1.toml")]);
        json!([found["total_compute_mhz"], found["confidence"], warns(&found, "off-sheet")])
    };
    assert_eq!(rated(Machine::sure(2700.0)), json!([5800, "high", false]));
    assert_eq!(rated(Machine::sure(3200.0)), json!([5800, "high", false]));
    assert_eq!(rated(Machine::disturbed(1500.0)), json!([5800, "high", false]));
    assert_eq!(rated(Machine::disturbed(900.0)), json!([1800, "low", true]));
    assert_eq!(rated(Machine::sure(4000.0)), json!([5800, "high", true]));
    assert_eq!(rated(Machine::sure(1500.0)), json!([3000, "high", true]));
}

#[test]
fn a_node_that_was_slow_gets_the_entry_only_when_it_surely_is_not() {
    let node = node_with_sheet();
    let step = |machine: Machine| node.step(&machine, "--sheet sheet.toml");
    assert_eq!(step(Machine::sure(1500.0)), "3000 first-run");
    assert_eq!(step(Machine::disturbed(3000.0)), "3000 untrusted");
    assert_eq!(step(Machine::sure(3000.0)), "5800 sheet");
    assert_eq!(step(Machine::reading(&[1500.0, 3000.0], "")), "5800 unconfirmed");
    assert_eq!(step(Machine::reading(&[1500.0, 1500.0], "")), "3000 beyond-tolerance");
}

#[test]
fn the_stand_in_and_a_quota_follow_the_entry() {
    let (node, machine) = (node_with_sheet(), Machine::sure(3100.0));
    node.apply(&machine, "--sheet sheet.toml --per-core").exits(0);
    node.shim().shows("Current Speed: 2900 MHz");
    assert_eq!(
        node.step(machine.file("sys/fs/cgroup/cpu.max", "150000 100000"), "--sheet sheet.toml"),
        "4350 other-hardware"
    );
}

#[test]
fn build_takes_a_figure_that_most_reach_and_keeps_peoples_comments() {
    let node = node_with_sheet();
    let (new, old) = (node.path("new.toml"), node.path("sheet.toml"));
    let mut machines: Vec<Machine> = [3100.0, 3000.0, 3200.0, 1400.0, 3300.0, 3050.0].map(Machine::sure).into();
    machines.push(Machine::disturbed(2000.0));
    build(new.to_str().unwrap(), &machines).exits(0);
    assert!(node.read("new.toml").contains("mhz_per_cpu = 3050\n"), "{}", node.read("new.toml"));

    build(old.to_str().unwrap(), &machines).exits(0);
    assert_eq!(node.read("sheet.toml"), stored_sheet());
    node.write("sheet.toml", stored_sheet().replace('\n', "\r\n"));
    truehz(&["sheet", "build", "--force", "--output", old.to_str().unwrap(), Machine::sure(4000.0).root()]).exits(0);
    let rewritten = node.read("sheet.toml");
    assert!(
        rewritten.starts_with("# Ours") && rewritten.contains("= 4000 # lowered for the summer\r\n"),
        "{rewritten}"
    );
}

#[test]
fn a_hybrid_has_a_figure_for_each_type_of_core() {
    let board = |little: f64, big: f64| {
        let machine = Machine::arm(&["0xd05", "0xd05", "0xd0b"]);
        machine.measured(&[&[little, little, big]], "");
        machine
    };
    let first = board(1800.0, 2250.0);
    let sheet = first.beside("sheet.toml");
    truehz(&["sheet", "build", "--output", &sheet, first.root()]).exits(0);
    let found = report(board(1850.0, 2400.0).root(), &["--sheet", &sheet]);
    assert_eq!(column(&found["cpus"], "rated_mhz"), json!([1800, 1800, 2250]));
}

#[test]
fn a_sheet_as_editors_save_it_reads_the_same() {
    let (node, machine, clean) = (Node::new(), Machine::sure(3000.0), stored_sheet());
    let wide: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let reordered = format!("kinds.{KIND}.mhz_per_cpu = 2_900\nbasis = 'measured'\nformat = 1");
    for content in [format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes(), wide, reordered.into_bytes()] {
        node.write("sheet.toml", content);
        node.apply(&machine, "--sheet sheet.toml --force").exits(0);
        assert_eq!(node.total(), Some(5800));
    }
}

#[test]
fn a_bad_sheet_is_named_with_its_key_and_costs_neither_the_figure_nor_the_file() {
    let (node, machine, clean) = (node_with_sheet(), Machine::sure(3100.0), stored_sheet());
    node.apply(&machine, "--sheet sheet.toml").exits(0);
    for (content, message) in [
        (clean.replace("mhz_per_cpu = 2900", "mhz_per_cup = 2900"), "fc12b578.mhz_per_cup is not a key"),
        (clean.replace("cpu = 2900", "cpu = 2900000"), "mhz_per_cpu is 2900000"),
        (clean.replace("cpu = 2900", "cpu = 2.9"), "mhz_per_cpu is 2.9"),
        (format!("{clean}[kinds.{KIND}]\nmhz_per_cpu = 3000"), "duplicate"),
        (clean.replace("\"measured", "\"nominal"), "basis is nominal"),
        (clean.replace("format = 1", "format = 3"), "Upgrade truehz"),
        ("#".repeat(2 << 20), "1 MiB"),
    ] {
        node.write("sheet.toml", &content);
        node.apply(&machine, "--sheet sheet.toml --publish").fails(1, message).fails(1, "sheet.toml");
        assert_eq!((node.total(), node.read("sheet.toml") == content), (Some(5800), true));
    }
}

#[test]
fn twenty_nodes_that_start_at_once_end_with_one_figure() {
    let (mock, shared) = (variables(), Machine::empty());
    for sheet in ["nomad:truehz/sheet".into(), shared.beside("sheet.toml")] {
        let nodes: Vec<_> = (0..20).map(|index| (Node::new(), Machine::sure(f64::from(3000 + 20 * index)))).collect();
        let arguments = format!("--sheet {sheet} --publish");
        let start = |(node, machine): &(Node, Machine)| {
            node.command("", machine, &arguments).env("NOMAD_ADDR", &mock.address).spawn().unwrap()
        };
        for child in nodes.iter().map(start).collect::<Vec<_>>() {
            finish(child).exits(0);
        }
        let totals: BTreeSet<u64> = nodes.iter().map(|(node, _)| node.total().unwrap()).collect();
        assert_eq!(totals.len(), 1, "{totals:?}");
    }
}

#[test]
fn an_unsure_assumed_or_throttled_node_publishes_nothing_and_nor_does_a_check() {
    let throttled = Machine::sure(800.0);
    throttled.file(&format!("{CPU}/cpu0/cpufreq/scaling_max_freq"), 800_000);
    for (machine, more) in [
        (Machine::disturbed(3000.0), ""),
        (Machine::qemu(2), "--assume-mhz 3000"),
        (throttled, ""),
        (Machine::sure(3000.0), "--check"),
    ] {
        let node = Node::new();
        node.apply(&machine, &format!("--sheet sheet.toml --publish {more}"));
        assert!(!node.path("sheet.toml").exists(), "{more}");
    }
}

#[test]
fn a_nomad_that_refuses_costs_no_figure_and_the_token_stays_in_its_file() {
    let (node, good) = (Node::new(), variables());
    node.write("token", format!("{TOKEN}\r\n"));
    let apply = |mock: &Mock, mhz| {
        let machine = Machine::sure(mhz);
        let mut command = node.command("", &machine, "--sheet nomad:s --publish --token-file token");
        feed(command.env("NOMAD_ADDR", &mock.address), b"").exits(0)
    };
    apply(&good, 3000.0);
    assert!(good.requests.lock().unwrap().iter().all(|request| request.headers.contains(TOKEN)));
    let ran = apply(&Mock::start(|request| refusal(500, &request.headers)), 3900.0).shows("sheet-unreachable");
    assert_eq!(node.total(), Some(6000));
    assert!(!(ran.stdout + &ran.stderr + &node.read("nomad.d/zz-truehz.json")).contains(TOKEN));
}

fn kinds_in(mock: &Mock, sheet: &str) -> Value {
    against(mock, &["sheet", "show", sheet, "--format", "json"], "").exits(0).json()["kinds"].clone()
}

#[test]
fn a_sheet_of_format_2_opens_whole() {
    let kinds = kinds_in(&variables(), &fixture("stored/sheet-2.toml"));
    assert_eq!(column(&kinds, "mhz_per_cpu"), json!([{"cortex-a55": 1800, "cortex-a76": 2250}, {"all": 2800}]));
    assert_eq!(column(&kinds, "authority"), json!(["provisional", "chosen"]));
    assert_eq!(column(&kinds, "readings"), json!([2, 12]));
    assert_eq!(kinds[1]["readings_mhz"], json!([2900, 2950, 3000, 3000, 3000, 3050, 3100, 3150, 3200]));
}

#[test]
fn the_migration_from_format_1_changes_no_entry_in_a_file_or_in_nomad() {
    let (mock, node) = (variables(), Node::new());
    let entries = [
        ("chosen", "mhz_per_cpu = 2000"),
        ("edited", "mhz_per_cpu = 2000\nlowest_mhz = 2900\nhighest_mhz = 3000\nreadings = 12"),
        ("many", "mhz_per_cpu = 2950\nlowest_mhz = 2900\nhighest_mhz = 3000\nreadings = 12"),
        ("one", "mhz_per_cpu = 2900\nlowest_mhz = 2900\nhighest_mhz = 2900\nreadings = 1"),
    ];
    let mut source = "format = 1\nbasis = 'measured'\n".to_owned();
    for (kind, lines) in entries {
        source += &format!("[kinds.{kind}]\n{lines}\n");
        let mut items: BTreeMap<&str, &str> = lines.lines().filter_map(|line| line.split_once(" = ")).collect();
        items.extend([("format", "1"), ("basis", "measured")]);
        let body = json!({"Items": items}).to_string();
        let mut stream = TcpStream::connect(mock.address.trim_start_matches("http://")).unwrap();
        write!(stream, "PUT /v1/var/s/{kind}?cas=0 HTTP/1.1\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
        stream.read_exact(&mut [0]).unwrap();
    }
    node.write("sheet.toml", source);

    for sheet in ["nomad:s", node.path("sheet.toml").to_str().unwrap()] {
        let before = kinds_in(&mock, sheet);
        assert_eq!(column(&before, "authority"), json!(["chosen", "chosen", "established", "provisional"]));
        assert_eq!(column(&before, "readings"), json!([null, 12, 12, 1]));
        against(&mock, &["sheet", "set", sheet, KIND, "2900"], "").exits(0);
        against(&mock, &["sheet", "remove", sheet, KIND], "").exits(0);
        assert_eq!(kinds_in(&mock, sheet), before);
    }
    assert!(node.read("sheet.toml").starts_with("format = 2"));
}
