//! `fleet`, against a mock of Nomad's API.

use serde_json::{Value, json};

use crate::support::machine::Machine;
use crate::support::mock::{Mock, Reply, Request, allocation, node, ok, page, refusal, stub};
use crate::support::{Ran, column, command, feed};

pub const TOKEN: &str = "7e57ed00-0000-4000-8000-5ec2e75ec2e7";

pub fn nodes_api(request: &Request, nodes: &[Value]) -> Reply {
    match request.path.strip_prefix("/v1/node/") {
        Some(id) => nodes
            .iter()
            .find(|node| node["ID"] == id && node["Name"] != "broken")
            .map_or(refusal(500, "no path to node"), ok),
        None if request.path == "/v1/nodes" => page(request, nodes.len(), 3, |index| stub(&nodes[index])),
        None if ["/v1/allocations", "/v1/jobs"].contains(&request.path.as_str()) => ok(&json!([])),
        None => refusal(404, "not found"),
    }
}

pub fn against(mock: &Mock, arguments: &[&str], input: &str) -> Ran {
    let ran = feed(command(arguments).env("NOMAD_ADDR", &mock.address).env("NOMAD_TOKEN", TOKEN), input.as_bytes());
    assert!(!ran.stdout.contains(TOKEN) && !ran.stderr.contains(TOKEN), "{ran:?}");
    ran
}

fn cluster() -> Mock {
    let with = |mut node: Value, key: &str, value: Value| {
        node[key] = value;
        node
    };
    let meta = |mhz: &str| json!({"truehz.mhz_per_cpu": mhz, "truehz.confidence": "high", "rack": "r1"});
    let nodes = vec![
        node("a-zero", "", 4, [0, 0, 0], 0),
        // A new server makes up a topology for an old client.
        with(
            node("b-old", "", 2, [0, 0, 500], 1000),
            "Attributes",
            json!({"nomad.version": "1.6.3", "cpu.numcores": "2"}),
        ),
        node("c-qemu", "Guest", 2, [0, 0, 2000], 4000),
        with(node("d-fixed", "Guest", 2, [0, 0, 2000], 6000), "Meta", meta("3000")),
        with(node("e-fixed", "Guest", 4, [0, 0, 2000], 12_400), "Meta", meta("3100")),
        node("f-real", "Real @ 2.00GHz", 2, [0, 0, 2000], 4000),
        node("g-metal", "Metal\x1b[2J", 8, [2400, 3900, 0], 19_200),
        node("h-metal", "Metal\x1b[2J", 16, [2400, 3900, 0], 38_400),
        node("i-boost", "Metal\x1b[2J", 8, [0, 3900, 0], 31_200),
        node("broken", "Metal\x1b[2J", 8, [2400, 0, 0], 19_200),
    ];
    Mock::start(move |request| nodes_api(request, &nodes))
}

#[test]
fn wrong_nodes_are_flagged_and_each_kind_gets_one_figure() {
    let mock = cluster();
    let found = against(&mock, &["fleet", "--format", "json", "--region", "eu"], "").exits(0).json();
    let rows: Vec<String> = found["nodes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|node| {
            json!(["name", "total_compute_mhz", "detected_mhz", "detected_source", "flags"].map(|key| &node[key]))
                .to_string()
                .replace('"', "")
        })
        .collect();
    let expected = [
        "[a-zero,0,0,nothing,[zero]]",
        "[b-old,1000,1000,fallback,[fallback]]",
        "[broken,19200,19200,cpuinfo,[unread]]",
        "[c-qemu,4000,4000,smbios-current,[placeholder]]",
        "[d-fixed,6000,4000,smbios-current,[]]",
        "[e-fixed,12400,8000,smbios-current,[]]",
        "[f-real,4000,4000,smbios-current,[]]",
        "[g-metal,19200,19200,cpufreq-base,[]]",
        "[h-metal,38400,38400,cpufreq-base,[]]",
        "[i-boost,31200,31200,cpufreq-max,[outlier]]",
    ];
    assert_eq!(rows, expected);
    assert!(found["nodes"][2]["error"].as_str().unwrap().contains("no path to node"));
    assert_eq!(column(&found["kinds"], "mhz_per_cpu"), json!([null, 3000, 2400, 2000]));
    assert_eq!(column(&found["kinds"], "ground"), json!([null, "meta", "scheduled", "scheduled"]));
    assert!(mock.requests.lock().unwrap().iter().all(|request| request.method == "GET"
        && request.parameter("region") == Some("eu")
        && request.headers.contains(TOKEN)));

    let table = against(&mock, &["fleet"], "")
        .shows("5 of 10 nodes flagged. The ready nodes have a CPU total of 135400 MHz")
        .shows("Metal\u{fffd}[2J");
    assert!(table.stdout.lines().all(|line| line.chars().count() <= 80), "{}", table.stdout);
}

#[test]
fn nodes_that_name_no_model_share_a_figure_only_if_they_measured_alike() {
    let proposal = |ratings: [&str; 2]| {
        let mut nodes = ["a", "b"].map(|name| node(name, "", 2, [0, 0, 0], 3000));
        nodes
            .iter_mut()
            .zip(ratings)
            .for_each(|(node, mhz)| node["Meta"] = json!({"truehz.mhz_per_cpu": mhz, "truehz.confidence": "high"}));
        against(&Mock::start(move |request| nodes_api(request, &nodes)), &["fleet", "--format", "json"], "").json()
            ["kinds"][0]["mhz_per_cpu"]
            .clone()
    };
    assert_eq!([proposal(["3000", "2950"]), proposal(["3000", "1500"])], [json!(2950), json!(null)]);
}

#[test]
fn each_fault_of_the_server_gets_a_plain_message() {
    let fails = |reply: fn(&Request) -> Reply, message| against(&Mock::start(reply), &["fleet"], "").fails(1, message);
    fails(|_| refusal(403, "Permission denied"), "NOMAD_TOKEN is unknown, expired, or lacks the right");
    fails(|request| refusal(500, &request.headers), "x-nomad-token: [hidden]");
    fails(|_| refusal(200, "<html>"), "not what Nomad gives");
    fails(|_| (200, "X-Nomad-NextToken: again\r\n".into(), "[]".into()), "pages never end");

    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", silent.local_addr().unwrap());
    feed(&mut command(&["fleet", "--timeout", "100ms", "--address", &address]), b"").fails(1, "did not answer in time");
    feed(&mut command(&["fleet", "--address", "nomad:4646"]), b"").fails(1, "must be like http://");
    feed(command(&["fleet", "--address", &address]).env("NOMAD_CACERT", "/dev/null"), b"")
        .fails(1, "holds no PEM certificate");
}

#[test]
fn the_token_goes_through_no_redirect_and_no_proxy() {
    let other = Mock::start(|_| ok(&json!([])));
    let location = format!("Location: {}/v1/nodes\r\n", other.address);
    let mock = Mock::start(move |_| (307, location.clone(), String::new()));
    let variables = ["http_proxy", "HTTP_PROXY", "ALL_PROXY"].map(|name| (name, &other.address));
    feed(command(&["fleet", "--address", &mock.address]).env("NOMAD_TOKEN", TOKEN).envs(variables), b"")
        .fails(1, "redirect");
    assert_eq!((mock.requests.lock().unwrap().len(), other.requests.lock().unwrap().len()), (1, 0));
    assert!(!feed(command(&["fleet", "--help"]).env("NOMAD_TOKEN", TOKEN), b"").stdout.contains(TOKEN));
}

/// A node of two CPUs on which `apply` has stored this per-CPU rating.
pub fn rated(name: &str, mhz: u64, more_meta: &[(&str, &str)]) -> Value {
    let mut node = node(name, "Guest", 2, [0, 0, mhz], 2 * mhz);
    node["Meta"] =
        json!({"truehz.mhz_per_cpu": mhz.to_string(), "truehz.confidence": "high", "truehz.kind": "guest-1"});
    more_meta.iter().for_each(|(key, value)| node["Meta"][format!("truehz.{key}")] = (*value).into());
    node
}

/// A sheet with one entry that a person chose.
pub fn sheet_with(scratch: &Machine, basis: &str, key: &str, mhz: &str) -> String {
    let path = scratch.beside("sheet.toml");
    let version = if basis == "work" { "work_version = 1" } else { "" };
    std::fs::write(&path, format!("format = 1\nbasis = '{basis}'\n{version}\n[kinds.{key}]\nmhz_per_cpu = {mhz}\n"))
        .unwrap();
    path
}

fn serving(nodes: Vec<Value>) -> Mock {
    Mock::start(move |request| nodes_api(request, &nodes))
}

#[test]
fn a_slow_node_is_told_from_one_that_has_not_applied_the_sheet() {
    let mock = serving(vec![
        rated("a-on", 3000, &[("sheet", "3000")]),
        rated("b-slow", 2000, &[]),
        rated("c-own", 2900, &[]),
        node("d-new", "Guest", 2, [0, 0, 2900], 5800),
    ]);
    let scratch = Machine::empty();
    let sheet = sheet_with(&scratch, "measured", "guest-1", "3000");
    let found = against(&mock, &["fleet", "--sheet", &sheet, "--format", "json"], "").json();
    assert_eq!(column(&found["nodes"], "flags"), json!([[], ["slow"], ["off-sheet"], ["off-sheet"]]));
}

#[test]
fn mixed_bases_and_scales_fail_the_check_unless_ignored() {
    for (meta, flag) in [(("basis", "work"), "mixed-bases"), (("scale", "0.9"), "mixed-scales")] {
        let mock = serving(vec![rated("a", 3000, &[]), rated("b", 2700, &[meta])]);
        against(&mock, &["fleet", "--check"], "").exits(3).shows(flag);
        against(&mock, &["fleet", "-f", "prometheus"], "").shows(&format!("cluster_flag{{flag=\"{flag}\"}} 1"));
        against(&mock, &["fleet", "--check", "--ignore", flag], "").exits(0);
    }
}

#[test]
fn over_allocation_is_flagged_or_said_to_be_unchecked() {
    let with =
        |allocations: Reply| {
            let nodes = [rated("a", 1000, &[]), rated("b", 1000, &[])];
            Mock::start(move |request| {
                if request.path == "/v1/allocations" { allocations.clone() } else { nodes_api(request, &nodes) }
            })
        };
    let mock = with(ok(&json!([allocation("web", "a", 2001), allocation("web", "b", 2000)])));
    let found = against(&mock, &["fleet", "--check", "--format", "json"], "").exits(3).json();
    assert_eq!(column(&found["nodes"], "flags"), json!([["over-allocated"], []]));
    against(&with(refusal(403, "denied")), &["fleet", "--check"], "")
        .exits(0)
        .shows("Not checked: whether all running jobs fit");
}

#[test]
fn a_failed_run_says_so_in_its_metrics() {
    let metrics = ["fleet", "--format", "prometheus"];
    against(&serving(vec![rated("a", 3000, &[])]), &metrics, "").exits(0).shows("truehz_fleet_up 1");
    against(&Mock::start(|_| refusal(403, "denied")), &metrics, "").exits(1).shows("truehz_fleet_up 0");
    let mut nodes = ["a", "b", "c"].map(|name| rated(name, 3000, &[]));
    nodes[..2].iter_mut().for_each(|node| node["Name"] = "broken".into());
    against(&serving(nodes.into()), &metrics, "").fails(1, "2 of 3 nodes could not be read").shows("truehz_fleet_up 0");
}
