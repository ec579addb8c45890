//! `status`, against a mock agent.

use serde_json::{Value, json};

use crate::fleet::against;
use crate::support::machine::Machine;
use crate::support::mock::{self, Mock, ok, refusal};
use crate::support::node::Node;
use crate::support::{Ran, truehz, warns};

/// What a mock agent answers.
struct Answers {
    node: Value,
    itself: Value,
    /// `None` for a token that may not read jobs.
    allocations: Option<Vec<Value>>,
}

impl Answers {
    /// Those of an idle agent that has this total, and the node's meta.
    fn new(node: &Node, total: u64) -> Self {
        let mut record = mock::node("a", "Guest", 2, [0, 0, 2000], total);
        record["Meta"] = node.stored().unwrap_or_default()["meta"].clone();
        let itself = json!({"stats": {"client": {"node_id": "id-a"}}, "config": {"Files": [node.drop_in()]}});
        Self { node: record, itself, allocations: Some(Vec::new()) }
    }

    fn serve(self) -> Mock {
        Mock::start(move |request| match request.path.as_str() {
            "/v1/node/id-a" => ok(&self.node),
            "/v1/agent/self" => ok(&self.itself),
            "/v1/node/id-a/allocations" => ok(&json!(self.allocations)),
            "/v1/allocations" | "/v1/namespaces" if self.allocations.is_some() => ok(&json!([])),
            "/v1/acl/token/self" => refusal(400, "ACL support disabled"),
            _ => refusal(403, "Permission denied"),
        })
    }
}

fn agent(node: &Node, total: u64) -> Mock {
    Answers::new(node, total).serve()
}

fn status(node: &Node, machine: &Machine, agent: &Mock, format: &str) -> Ran {
    let folder = node.path("nomad.d");
    against(
        agent,
        &["status", "--config-dir", folder.to_str().unwrap(), "--root", machine.root(), "--format", format],
        "",
    )
}

#[test]
fn each_state_has_its_exit_code_and_nothing_is_changed() {
    let (node, same) = (Node::new(), Machine::sure(3000.0));
    let state = |machine: &Machine, agent: Mock| {
        let ran = status(&node, machine, &agent, "json");
        let found = ran.json();
        format!("{} {} {}", ran.code.unwrap(), found["state"].as_str().unwrap(), found["applied_mhz"])
    };
    assert_eq!(state(&same, agent(&node, 4000)), "3 not-applied null");
    node.apply(&same, "").exits(0);
    let before = node.read("nomad.d/zz-truehz.json");
    assert_eq!(state(&same, agent(&node, 4000)), "3 restart-pending null");
    assert_eq!(state(&same, agent(&node, 6000)), "0 in-force 6000");
    assert_eq!(state(&Machine::disturbed(1500.0), agent(&node, 6000)), "3 unconfirmed 6000");
    assert_eq!(state(&Machine::disturbed(2900.0), agent(&node, 6000)), "0 in-force 6000");
    assert_eq!(state(&Machine::reading(&[2000.0, 3000.0], ""), agent(&node, 6000)), "0 in-force 6000");
    assert_eq!(state(&Machine::sure(2000.0), agent(&node, 6000)), "3 drifted 6000");
    assert_eq!(state(&same, Mock::start(|_| refusal(403, "Permission denied"))), "1 agent-unreachable null");
    node.write("nomad.d/zzz.json", r#"{"client": {"enabled": true}, "client": {"cpu_total_compute": 9}}"#);
    assert_eq!(state(&same, agent(&node, 9)), "3 overridden null");
    assert_eq!(node.read("nomad.d/zz-truehz.json"), before);
}

#[test]
fn the_metrics_have_a_time_and_every_code_and_no_figure_that_is_not_in_force() {
    let (node, machine) = (Node::new(), Machine::sure(3000.0));
    node.apply(&machine, "").exits(0);
    let metrics = |total| status(&node, &machine, &agent(&node, total), "prometheus");
    let in_force = metrics(6000).shows("truehz_applied_compute_hertz 6000000000").shows("timestamp_seconds").stdout;
    assert!(!metrics(4000).stdout.contains("truehz_applied_compute_hertz"));

    let schema = truehz(&["generate", "schema", "status"]).json();
    for code in schema["$defs"]["Code"]["oneOf"].as_array().unwrap() {
        assert!(in_force.contains(&format!("code={}", code["const"])), "{code}");
    }
}

#[test]
fn a_changed_or_mistyped_entry_is_drift_and_a_lost_sheet_hides_none() {
    let (node, machine) = (crate::sheet::node_with_sheet(), Machine::sure(2900.0));
    let (folder, sheet) = (node.path("nomad.d").display().to_string(), node.path("sheet.toml").display().to_string());
    let offline =
        || truehz(&["status", "--offline", "--config-dir", &folder, "--root", machine.root(), "--sheet", &sheet]);
    let set = |mhz| truehz(&["sheet", "set", &sheet, "example", mhz, "--force"]).exits(0);
    node.apply(&machine, "--sheet sheet.toml").exits(0);
    assert!(!offline().exits(0).stdout.contains("whether the sheet"));
    truehz(&["status", "--offline", "--config-dir", &folder, "--root", machine.root()]).shows("no --sheet was given");
    set("2800");
    offline().exits(3).shows("drifted: the sheet now gives 5600 MHz");

    set("290");
    node.apply(&Machine::sure(300.0), "--sheet sheet.toml").exits(0);
    offline().exits(3).shows("drifted").shows("mistyped");
    node.apply(&Machine::sure(1700.0), "").exits(0);
    std::fs::remove_file(&sheet).unwrap();
    offline().exits(3).shows("drifted");
}

#[test]
fn jobs_that_will_not_fit_are_warned_of_before_the_restart_and_are_the_state_after_it() {
    let (node, machine) = (Node::new(), Machine::sure(1100.0));
    node.apply(&machine, "").exits(0);
    let summary = |total, held: Option<u64>| {
        let mut answers = Answers::new(&node, total);
        answers.node["ReservedResources"]["Cpu"]["CpuShares"] = json!(200);
        answers.allocations = held.map(|mhz| vec![mock::allocation("web", "a", mhz)]);
        let found = status(&node, &machine, &answers.serve(), "json").json();
        let unchecked = found["unchecked"].as_array().unwrap().len();
        json!([found["state"], found["fits_after_restart"], warns(&found, "over-allocated"), unchecked])
    };
    assert_eq!(summary(4000, Some(3600)), json!(["restart-pending", false, true, 0]));
    assert_eq!(summary(4000, None), json!(["restart-pending", null, false, 1]));
    assert_eq!(summary(2200, Some(2001)), json!(["over-allocated", false, true, 0]));
    assert_eq!(summary(2200, Some(2000)), json!(["in-force", true, false, 0]));
    assert_eq!(summary(2200, None), json!(["in-force", true, false, 1]));
}

#[test]
fn no_restart_is_asked_for_where_none_would_help() {
    let (node, machine) = (Node::new(), Machine::sure(3000.0));
    node.write("nomad.d/client.hcl", "");
    node.apply(&machine, "").exits(0);
    let state = |change: &dyn Fn(&mut Answers)| {
        let mut answers = Answers::new(&node, 4000);
        change(&mut answers);
        status(&node, &machine, &answers.serve(), "json").json()["state"].clone()
    };
    let started_with = |argument: &str| {
        state(&|answers| {
            answers.node["Meta"] = json!(null);
            answers.itself["config"] =
                json!({"Files": [node.path("nomad.d/client.hcl")], "ConfigPaths": [node.path(argument)]});
        })
    };
    assert_eq!([started_with("nomad.d"), started_with("nomad.d/client.hcl")], ["restart-pending", "not-loaded"]);
    assert_eq!(state(&|answers| answers.itself["config"]["Files"] = json!([node.drop_in(), "late.hcl"])), "overridden");
}

#[test]
fn another_nodes_agent_is_not_taken_for_this_one() {
    let (node, machine) = (Node::new(), Machine::sure(3000.0));
    node.apply(&machine, "").exits(0);
    let mut answers = Answers::new(&node, 6000);
    answers.node["Attributes"]["unique.hostname"] = json!("a server that is also a client");
    status(&node, &machine, &answers.serve(), "table").fails(1, "that of another node");
}

#[test]
fn a_node_that_is_registering_is_not_asked_for_another_restart() {
    let (node, machine) = (Node::new(), Machine::sure(3000.0));
    node.write("nomad.d/nomad.hcl", format!("data_dir = {:?}", node.path("data")));
    node.apply(&machine, "").exits(0);
    node.write("data/client/client-id", "id-a");
    let table = |loaded: u64| {
        let mut answers = Answers::new(&node, 4000);
        answers.node["Drivers"]["raw_exec"]["UpdateTime"] = json!("2020-01-01T00:00:00Z");
        answers.itself["config"]["Client"] = json!({"CpuCompute": loaded});
        status(&node, &machine, &answers.serve(), "table").exits(3)
    };
    table(0).shows("restart-pending").shows("systemctl restart");
    assert!(!table(6000).shows("registering:").stdout.contains("systemctl"));

    // A server does not know what the agent has loaded. The agent's lock on its database shows when it started.
    let an_hour_ago = std::time::SystemTime::now() - std::time::Duration::from_secs(3600);
    std::fs::File::open(node.drop_in()).unwrap().set_modified(an_hour_ago).unwrap();
    let database = std::fs::File::create(node.path("data/client/state.db")).unwrap();
    database.lock().unwrap();
    table(0).shows("registering:");
}

#[test]
fn it_says_what_it_did_not_check_and_advises_no_drain() {
    let (node, machine) = (Node::new(), Machine::sure(3000.0));
    node.apply(&machine, "").exits(0);
    let folder = node.path("nomad.d").display().to_string();
    truehz(&["status", "--offline", "--config-dir", &folder, "--root", machine.root()])
        .exits(0)
        .shows("Not checked whether Nomad uses the stored total");
    let refusing = Mock::start(|_| refusal(403, "Permission denied"));
    status(&node, &machine, &refusing, "table").exits(1).shows("lacks the right").shows("node-policy.hcl");

    for total in [6000, 9000] {
        let mut answers = Answers::new(&node, total);
        answers.node["SchedulingEligibility"] = json!("ineligible");
        answers.allocations = Some(vec![mock::allocation("web", "a", 7000)]);
        let said = status(&node, &machine, &answers.serve(), "table").shows("[ineligible]").shows("fleet plan").stdout;
        assert!(!said.contains("drain") && !said.contains("systemctl"), "{said}");
    }
}
