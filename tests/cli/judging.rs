//! How `fleet` judges nodes that truehz has rated, and how it reaches Nomad.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixListener;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::{Value, json};

use crate::fleet::{against, nodes_api};
use crate::support::machine::{KIND, Machine};
use crate::support::mock::{Mock, node, ok, refusal};
use crate::support::{column, fixture, truehz};
use crate::support::{report, warns};

/// Its cores have the speed that its total implies.
fn rated(name: &str, basis: &str, mhz: u64) -> Value {
    let mut node = node(name, "Guest", 2, [0, 0, mhz], 2 * mhz);
    node["Meta"] = json!({"truehz.basis": basis, "truehz.mhz_per_cpu": mhz.to_string(), "truehz.confidence": "high", "truehz.kind": KIND});
    node
}

fn cluster(nodes: Vec<Value>) -> Mock {
    Mock::start(move |request| nodes_api(request, &nodes))
}

fn judged(nodes: Vec<Value>, more: &[&str]) -> Value {
    against(&cluster(nodes), &[&["fleet", "--format", "json"], more].concat(), "").json()
}

#[test]
fn each_node_is_held_against_the_best_evidence_on_its_own_basis() {
    let untouched = node("a", "Guest", 2, [0, 0, 2200], 4400);
    let nodes = vec![untouched, rated("b", "measured", 3500), rated("c", "nominal", 2200), rated("d", "override", 900)];
    let found = judged(nodes, &[]);
    assert_eq!(column(&found["nodes"], "flags"), json!([["outlier"], [], [], []]));
    assert_eq!(column(&found["kinds"], "mhz_per_cpu"), json!([3500]));
    assert_eq!(judged(vec![rated("a", "override", 900)], &[])["kinds"][0]["mhz_per_cpu"], json!(null));
}

#[test]
fn a_sheet_shows_who_is_not_on_its_figure() {
    let mut stranger = rated("c", "measured", 2900);
    stranger["Meta"]["truehz.kind"] = "other-00000000".into();
    let nodes = vec![rated("a", "measured", 2900), rated("b", "measured", 3000), stranger];
    let found = judged(nodes, &["--sheet", &fixture("stored/sheet-1.toml")]);
    assert_eq!(column(&found["nodes"], "flags"), json!([[], ["off-sheet"], ["not-on-sheet"]]));
}

#[test]
fn work_beside_a_clock_and_a_burstable_type_are_told_of() {
    let mut small = rated("b", "measured", 3000);
    small["Attributes"]["platform.aws.instance-type"] = "t3.small".into();
    let found = judged(vec![rated("a", "work", 4000), small], &[]);
    assert_eq!(json!([found["mixes_bases"], column(&found["nodes"], "flags")]), json!([true, [[], ["burstable"]]]));
}

#[test]
fn a_check_never_passes_a_node_that_it_could_not_read() {
    let check = |nodes| against(&cluster(nodes), &["fleet", "--check", "--format", "prometheus"], "");
    check(vec![rated("a", "measured", 3000)]).exits(0);
    check(vec![rated("a", "measured", 3000), node("b", "", 2, [0; 3], 0)]).exits(3).shows("flag=\"zero\"");
    assert_ne!(check(vec![rated("a", "measured", 3000), rated("broken", "measured", 3000)]).code, Some(0));
    against(&cluster(vec![rated("broken", "measured", 3000)]), &["fleet"], "").exits(1).shows("unread");
}

#[test]
fn a_rate_limit_and_an_election_are_waited_out() {
    let calls = AtomicU32::new(0);
    let mock = Mock::start(move |_| match calls.fetch_add(1, SeqCst) {
        0 => refusal(429, "too many"),
        1 => refusal(500, "No cluster leader"),
        _ => ok(&json!([])),
    });
    truehz(&["fleet", "--address", &format!("{}/ui/jobs", mock.address)]).exits(0);
    assert!(mock.requests.lock().unwrap().iter().all(|request| request.path.starts_with("/v1/")));
}

#[test]
fn the_address_may_be_a_unix_socket() {
    let scratch = Machine::empty();
    let path = scratch.beside("api.sock");
    let listener = UnixListener::bind(&path).unwrap();
    let server = std::thread::spawn(move || {
        let (stream, _) = listener.accept().unwrap();
        let head: Vec<String> =
            BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        (&stream).write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n[]").unwrap();
        head
    });
    truehz(&["fleet", "--address", &format!("unix://{path}")]).exits(0);
    assert!(server.join().unwrap()[0].starts_with("GET /v1/nodes"));
}

#[test]
fn a_table_that_breaks_off_is_warned_of() {
    let machine = Machine::sure(3000.0);
    assert!(!warns(&report(machine.root(), &[]), "smbios-truncated"));
    let table = std::fs::read(machine.path("sys/firmware/dmi/tables/DMI")).unwrap();
    machine.bytes("sys/firmware/dmi/tables/DMI", &table[..table.len() - 4]);
    assert!(warns(&report(machine.root(), &[]), "smbios-truncated"));
}

#[test]
fn work_that_varies_at_one_clock_points_to_a_shared_core() {
    let is_shared = |spread: f64| {
        let machine = Machine::reading(&[3000.0], &format!(r#""work": 3000, "work_spread": {spread}"#));
        warns(&report(machine.root(), &["--work"]), "shared-core")
    };
    assert_eq!([0.01, 0.3].map(is_shared), [false, true]);
}
