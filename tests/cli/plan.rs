//! `fleet plan`, against a mock of Nomad's API.

use serde_json::{Value, json};

use crate::fleet::{against, nodes_api, rated, sheet_with};
use crate::support::column;
use crate::support::machine::Machine;
use crate::support::mock::{Mock, allocation, job, node, ok, page, refusal};

pub fn cluster(nodes: Vec<Value>, jobs: Vec<Value>, allocations: Vec<Value>) -> Mock {
    Mock::start(move |request| {
        assert_eq!(request.method, "GET");
        match (request.path.as_str(), request.path.strip_prefix("/v1/job/")) {
            ("/v1/allocations", _) => page(request, allocations.len(), 2, |index| allocations[index].clone()),
            ("/v1/jobs", _) => page(request, jobs.len(), 2, |index| jobs[index].clone()),
            (_, Some(id)) => ok(jobs.iter().find(|job| job["ID"] == id).unwrap()),
            _ => nodes_api(request, &nodes),
        }
    })
}

/// The exit code must agree with the document.
fn plan(mock: &Mock, arguments: &[&str], input: &str) -> Value {
    let ran = against(mock, &[&["fleet", "plan", "--format", "json"], arguments].concat(), input);
    let found = ran.json();
    ran.exits(if found["is_safe"] == true { 0 } else { 3 });
    found
}

/// Each node's name, planned total and step, in the plan's order.
fn steps(plan: &Value) -> Vec<String> {
    let step = |node: &Value| format!("{} {} {}", node["name"], node["planned_mhz"], node["step"]).replace('"', "");
    plan["nodes"].as_array().unwrap().iter().map(step).collect()
}

fn survey(readings: &[(&str, u64)]) -> String {
    let node = |(name, mhz): &(&str, u64)| {
        let found = json!({"sure": {"measured_mhz": mhz, "work_mhz": mhz * 2}, "kind_key": "guest-1", "warnings": []});
        json!({"id": format!("id-{name}"), "cpus": 2, "survey": found})
    };
    json!({"schema": 1, "nodes": readings.iter().map(node).collect::<Value>()}).to_string()
}

/// Nomad has underrated `low`, and overrated `high`, which runs 7000 MHz of jobs.
pub fn first_rollout() -> Mock {
    let mut nodes = vec![node("high", "Guest", 2, [0, 0, 4000], 8000), node("low", "Guest", 2, [0, 0, 2000], 4000)];
    nodes[0]["ReservedResources"]["Cpu"]["CpuShares"] = 200.into();
    let mut capped = job("capped", json!({"CPU": 800}));
    capped["TaskGroups"][0]["Tasks"][0]["Config"]["cpu_hard_limit"] = true.into();
    let jobs = vec![job("big", json!({"CPU": 6500})), capped, job("small", json!({"CPU": 500}))];
    cluster(
        nodes,
        jobs,
        vec![allocation("big", "high", 6500), allocation("small", "high", 500), allocation("capped", "low", 800)],
    )
}

#[test]
fn a_first_rollout_from_a_sheet_alone_names_all_the_harm() {
    let (mock, scratch) = (first_rollout(), Machine::empty());
    let sheet = sheet_with(&scratch, "measured", "guest-2000-0123abcd", "2500");
    let found = plan(&mock, &["--sheet", &sheet], "");
    assert_eq!(steps(&found), ["low 5000 restart-first", "high 5000 drain"]);
    let sums =
        ["total_mhz", "planned_mhz", "planned_usable_mhz", "allocated_mhz", "keep_total_scale"].map(|key| &found[key]);
    assert_eq!(json!(sums), json!([12_000, 10_000, 9800, 7800, 1.2]));
    assert_eq!(column(&found["nodes"][1]["jobs"], "job"), json!(["big", "small"]));
    assert_eq!(
        found["unplaceable"],
        json!([{"namespace": "default", "job": "big", "group": "g", "fits_no_empty_node": true}])
    );
    let limit = &found["hard_limits"][0];
    assert_eq!(json!([limit["job"], limit["cores"], limit["planned_cores"]]), json!(["capped", 0.4, 0.32]));
    assert_eq!(
        json!([found["kinds"][0]["cores_per_1000_mhz"], found["kinds"][0]["planned_cores_per_1000_mhz"]]),
        json!([0.3333, 0.4])
    );

    assert_eq!(plan(&mock, &["--sheet", &sheet, "--scale", "1.2"], "")["planned_mhz"], 12_000);
    assert_eq!(steps(&plan(&mock, &["--sheet", &sheet, "--node", "low"], "")), ["low 5000 restart-first"]);
}

#[test]
fn the_forecast_follows_the_rules_of_apply() {
    let mut confined = rated("confined", 3000, &[("hardware", "cpuset=0-1; quota=1.5")]);
    confined["NodeResources"]["Cpu"]["CpuShares"] = 4500.into();
    let mut overridden = rated("overridden", 3000, &[]);
    overridden["NodeResources"]["Cpu"]["CpuShares"] = 9000.into();
    let nodes = vec![
        confined,
        rated("fixed", 1000, &[("basis", "override")]),
        rated("old-entry", 2000, &[("sheet", "2000")]),
        overridden,
        rated("scaled", 1500, &[("scale", "0.5")]),
        rated("slow", 2000, &[]),
    ];
    let (mock, scratch) = (cluster(nodes, vec![], vec![]), Machine::empty());
    let sheet = sheet_with(&scratch, "measured", "guest-1", "3100");
    let found = plan(&mock, &["--sheet", &sheet], "");
    let wanted = [
        "old-entry null investigate",
        "overridden null investigate",
        "confined 4650 restart-first",
        "scaled 3100 restart-first",
        "fixed 2000 nothing",
        "slow 4000 nothing",
    ];
    assert_eq!(
        (steps(&found), &found["planned_mhz"], &found["is_safe"]),
        (wanted.map(String::from).into(), &json!(null), &json!(false))
    );

    let one = |name: &str, more: &[&str], reading| {
        steps(&plan(&mock, &[&["--node", name, "--survey", "-"], more].concat(), &survey(&[(name, reading)]))).remove(0)
    };
    assert_eq!(one("old-entry", &["--sheet", &sheet], 3000), "old-entry 6200 restart-first");
    assert_eq!(one("slow", &[], 2100), "slow 4000 nothing");
    assert_eq!(one("slow", &[], 1500), "slow 3000 restart");
    assert_eq!(one("slow", &["--basis", "work", "--scale", "0.5"], 2100), "slow 4200 restart-first");
    assert_eq!(steps(&plan(&mock, &["--node", "slow", "--basis", "work"], "")), ["slow null investigate"]);
    against(&mock, &["fleet", "plan", "--sheet", &sheet, "--basis", "work"], "").fails(1, "basis");
    against(&mock, &["fleet", "plan", "--survey", "-"], r#"{"schema":1,"nodes":[]}"#).fails(1, "holds no readings");
}

#[test]
fn a_hybrids_total_needs_its_survey() {
    let (mock, scratch) = (cluster(vec![node("h", "Guest", 3, [0, 0, 2000], 6000)], vec![], vec![]), Machine::empty());
    let sheet = sheet_with(&scratch, "measured", "guest-1", "{ big = 3000, little = 2000 }");
    assert_eq!(steps(&plan(&mock, &["--sheet", &sheet], "")), ["h null investigate"]);
    let found = json!({"sure": {"measured_mhz": 2300}, "kind_key": "guest-1", "cpus_by_label": {"big": 1, "little": 2}, "warnings": []});
    let survey = json!({"schema": 1, "nodes": [{"id": "id-h", "cpus": 3, "survey": found}]}).to_string();
    assert_eq!(steps(&plan(&mock, &["--sheet", &sheet, "--survey", "-"], &survey)), ["h 7000 restart-first"]);
}

#[test]
fn removal_goes_back_to_what_nomad_had() {
    let mut plain = rated("plain", 3000, &[]);
    plain["NodeResources"]["Processors"] = node("", "", 2, [0, 0, 2000], 0)["NodeResources"]["Processors"].clone();
    let nodes = vec![
        rated("by-hand", 3000, &[("overrides_mhz", "7000")]),
        plain,
        rated("shim", 3000, &[("per_core", "true"), ("detected_mhz", "4000")]),
        rated("shim-of-0.2", 3000, &[("per_core", "true")]),
        node("untouched", "Guest", 2, [0, 0, 2000], 4000),
    ];
    let found = plan(&cluster(nodes, vec![], vec![allocation("web", "plain", 5600)]), &["--remove"], "");
    let wanted = [
        "shim-of-0.2 null investigate",
        "by-hand 7000 restart-first",
        "shim 4000 restart",
        "plain 4000 drain",
        "untouched 4000 nothing",
    ];
    assert_eq!(steps(&found), wanted);
}

#[test]
fn cores_constraints_and_room_decide_which_groups_lose_their_place() {
    let constrained = |name, mhz: u64, [left, operator, right]: [&str; 3]| {
        let mut job = job(name, json!({"CPU": mhz}));
        job["Constraints"] = json!([{"LTarget": left, "Operand": operator, "RTarget": right}]);
        job
    };
    let mut stopped = job("stopped", json!({"CPU": 5900}));
    stopped["Stop"] = true.into();
    let jobs = vec![
        job("all-cores", json!({"Cores": 2})),
        constrained("crowded", 1500, ["${node.unique.name}", "=", "a"]),
        constrained("fast", 100, ["${meta.truehz.mhz_per_cpu}", ">=", "2500"]),
        job("moves", json!({"CPU": 2500})),
        job("never", json!({"CPU": 9000})),
        stopped,
    ];
    let allocations = vec![allocation("crowded", "a", 1500), allocation("moves", "a", 2500)];
    let mock = cluster(vec![rated("a", 3000, &[]), rated("b", 3000, &[])], jobs, allocations);
    let lost = |more: &[&str]| {
        let found = plan(&mock, &[&["--scale", "0.5"], more].concat(), "");
        json!([column(&found["unplaceable"], "job"), column(&found["unplaceable"], "fits_no_empty_node")])
    };
    assert_eq!(lost(&[]), json!([["all-cores", "crowded", "fast"], [true, false, true]]));
    assert_eq!(lost(&["--per-core"]), json!([["crowded", "fast"], [false, true]]));
    assert_eq!(plan(&mock, &["--scale", "1.1"], "")["is_safe"], true);
}

#[test]
fn a_token_that_hides_a_namespace_makes_no_change_safe() {
    let nodes = [rated("a", 3000, &[])];
    let mock = Mock::start(move |request| match request.parameter("namespace") {
        Some(name) if name != "*" => refusal(403, "Permission denied"),
        _ => nodes_api(request, &nodes),
    });
    against(&mock, &["fleet", "plan", "--scale", "0.9"], "").exits(3).shows("may be too low: the token lacks read-job");
    against(&mock, &["fleet", "plan"], "").exits(0);
}
