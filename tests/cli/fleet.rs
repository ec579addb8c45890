//! `fleet`, against a mock of Nomad's API.

use serde_json::{Value, json};

use crate::support::mock::{Mock, Reply, Request, node, ok, page, refusal, stub};
use crate::support::{Ran, column, command, feed};

pub const TOKEN: &str = "7e57ed00-0000-4000-8000-5ec2e75ec2e7";

pub fn nodes_api(request: &Request, nodes: &[Value]) -> Reply {
    match request.path.strip_prefix("/v1/node/") {
        Some(id) => nodes
            .iter()
            .find(|node| node["ID"] == id && node["Name"] != "broken")
            .map_or(refusal(500, "no path to node"), ok),
        None if request.path == "/v1/nodes" => page(request, nodes.len(), 3, |index| stub(&nodes[index])),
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
        "[d-fixed,6000,4000,smbios-current,[per-core]]",
        "[e-fixed,12400,8000,smbios-current,[per-core]]",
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

    let table = against(&mock, &["fleet"], "").shows("10 nodes, 135400 MHz ready, 7 flagged").shows("Metal\u{fffd}[2J");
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
        against(&Mock::start(move |request| nodes_api(request, &nodes)), &["fleet", "--format", "json"], "").json()["kinds"][0]["mhz_per_cpu"].clone()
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
