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

/// Each finding's verdict, cause, job and node.
fn findings(plan: &Value) -> Vec<String> {
    let line = |finding: &Value| {
        let parts = [&finding["verdict"], &finding["cause"], &finding["group"]["job"], &finding["node"]];
        parts.map(|part| part.as_str().unwrap_or("-")).join(" ")
    };
    plan["findings"].as_array().unwrap().iter().map(line).collect()
}

/// A copy with some keys added or replaced, each named by a JSON pointer.
fn with(mut whole: Value, changes: Value) -> Value {
    for (pointer, value) in changes.as_object().unwrap() {
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        whole.pointer_mut(parent).unwrap()[key] = value.clone();
    }
    whole
}

/// The findings of lowering `a` from 6000 to 3600 MHz. `b` stays, and is of the same class.
fn lowering_a(b: Value, jobs: Vec<Value>, allocations: Vec<Value>) -> Vec<String> {
    let nodes = [rated("a", 3000, &[]), with(rated("b", 3000, &[]), b)];
    let nodes = nodes
        .map(|node| if node["ComputedClass"].is_null() { with(node, json!({"/ComputedClass": "v1:1"})) } else { node });
    findings(&plan(&cluster(nodes.into(), jobs, allocations), &["--scale", "0.6", "--node", "a"], ""))
}

pub fn survey(readings: &[(&str, u64)]) -> String {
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
fn a_first_rollout_needs_a_survey_and_names_all_the_harm() {
    let (mock, scratch) = (first_rollout(), Machine::empty());
    let sheet = sheet_with(&scratch, "measured", "guest-1", "2500");
    assert_eq!(steps(&plan(&mock, &["--sheet", &sheet], "")), ["high null investigate", "low null investigate"]);
    let plan = |mock, more: &[&str], _| {
        plan(mock, &[more, &["--survey", "-"]].concat(), &survey(&[("high", 2600), ("low", 2550)]))
    };
    let found = plan(&mock, &["--sheet", &sheet], "");
    assert_eq!(steps(&found), ["low 5000 restart-first", "high 5000 wait"]);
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
        "plain 4000 wait",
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
    assert_eq!(lost(&[]), json!([["all-cores"], [true]]));
    assert_eq!(lost(&["--per-core"]), json!([[], []]));
    let wanted = [
        "harm over-allocated - a",
        "review lost-place crowded a",
        "review lost-place moves a",
        "review constraint fast a",
    ];
    assert_eq!(findings(&plan(&mock, &["--scale", "0.5", "--per-core"], "")), wanted);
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
    assert_eq!(plan(&mock, &[], "")["verdict"], "review");
}

#[test]
fn a_canary_needs_a_place_that_is_known_to_take_it() {
    let web = |more: Value| {
        with(
            with(job("web", json!({"CPU": 2500, "MemoryMB": 100})), json!({"/TaskGroups/0/Update": {"Canary": 1}})),
            more,
        )
    };
    let found = |b: Value, more: Value| lowering_a(b, vec![web(more)], vec![allocation("web", "a", 2500)]);
    let review = ["review lost-place web a"];

    assert!(found(json!({}), json!({})).is_empty());
    for b in
        [json!({"/ComputedClass": "v1:2"}), json!({"/SchedulingEligibility": "ineligible"}), json!({"/Drivers": {}})]
    {
        assert_eq!(found(b, json!({})), review);
    }
    for more in [
        json!({"/TaskGroups/0/Volumes": {"v": {"Type": "host"}}}),
        json!({"/TaskGroups/0/Networks": [{"ReservedPorts": [{"Value": 80}]}]}),
        json!({"/TaskGroups/0/Tasks/0/Resources/Devices": [{"Name": "gpu"}]}),
        json!({"/Constraints": [{"LTarget": "${attr.unique.hostname}", "Operand": "=", "RTarget": "a"}]}),
    ] {
        assert_eq!(found(json!({}), more), review);
    }
    for b in [json!({"/NodePool": "other"}), json!({"/NodeResources/Memory/MemoryMB": 99})] {
        assert_eq!(found(b, json!({})), ["harm unplaceable web a"]);
    }
}

#[test]
fn a_job_that_does_not_run_needs_a_node_that_is_large_enough() {
    let nightly = |mhz: u64| {
        vec![with(job("nightly", json!({"CPU": mhz})), json!({"/Type": "batch"})), job("web", json!({"CPU": 3000}))]
    };
    let found = |b: Value, mhz| lowering_a(b, nightly(mhz), vec![allocation("web", "a", 3000)]);
    assert!(found(json!({}), 3600).is_empty());
    assert_eq!(found(json!({}), 3601), ["review lost-place nightly a"]);
    assert_eq!(found(json!({"/Datacenter": "x", "/NodePool": "x"}), 3601), ["harm unplaceable nightly a"]);
}

#[test]
fn a_system_job_needs_each_node_that_it_may_match() {
    let found = |b: Value| {
        let shipper = with(job("shipper", json!({"CPU": 3700})), json!({"/Type": "system"}));
        lowering_a(
            b,
            vec![shipper, job("web", json!({"CPU": 3000}))],
            vec![allocation("shipper", "b", 3700), allocation("web", "a", 3000)],
        )
    };
    assert_eq!(found(json!({})), ["harm unplaceable shipper a"]);
    assert_eq!(found(json!({"/ComputedClass": "v1:2"})), ["review lost-place shipper a"]);
}

#[test]
fn only_a_constraint_on_what_the_change_alters_needs_review() {
    let verdict = |scale: &str, target: &str, operator: &str| {
        let web = with(
            job("web", json!({"CPU": 500})),
            json!({"/Constraints": [{"LTarget": target, "Operand": operator, "RTarget": "5000"}]}),
        );
        let mock = cluster(vec![rated("a", 3000, &[])], vec![web], vec![allocation("web", "a", 500)]);
        plan(&mock, &["--scale", scale], "")["verdict"].clone()
    };
    for target in ["${attr.cpu.usablecompute}", "${attr.cpu.totalcompute}", "${meta.truehz.mhz_per_cpu}"] {
        assert_eq!(
            [verdict("0.6", target, ">="), verdict("1.2", target, "<"), verdict("1.2", target, ">=")],
            ["review", "review", "safe"]
        );
    }
    assert_eq!(verdict("0.9", "${attr.cpu.totalcompute}", ">="), "safe", "5400 MHz still meet the bound");
    for target in ["${attr.consul.version}", "${meta.truehz.gpu.on_bus}", "${attr.cpu.frequency}"] {
        assert_eq!(verdict("0.6", target, "="), "safe", "{target}");
    }
}

#[test]
fn hard_limits_follow_nomads_divisor_for_every_kind_of_task() {
    let capped = |name: &str, resources: Value| {
        with(job(name, resources), json!({"/TaskGroups/0/Tasks/0/Config/cpu_hard_limit": true}))
    };
    let reserving = with(
        node("a", "Guest", 2, [0, 0, 2000], 4000),
        json!({"/ReservedResources/Cpu/CpuShares": 1000, "/Attributes/cpu.usablecompute": "3000"}),
    );
    let jobs = vec![
        capped("cores", json!({"Cores": 1})),
        capped("periodic", json!({"CPU": 600})),
        capped("store", json!({"CPU": 900})),
    ];
    let mock = cluster(vec![reserving], jobs, vec![allocation("store", "a", 900)]);
    let found = plan(&mock, &["--survey", "-"], &survey(&[("a", 2000)]));
    assert_eq!(json!([found["verdict"], found["planned_mhz"]]), json!(["harm", 4000]));
    assert_eq!(column(&found["hard_limits"], "planned_cores"), json!([1.0, 0.3, 0.45]));
}

#[test]
fn a_node_is_planned_within_its_cpuset_and_quota_or_not_at_all() {
    let planned = |found: Value, allocations: Vec<Value>| {
        let mock = cluster(vec![node("a", "Guest", 16, [0, 0, 2000], 32_000)], vec![], allocations);
        let found = with(json!({"sure": {"measured_mhz": 2400}, "warnings": [], "cpus_by_label": {"all": 4}}), found);
        let survey = json!({"schema": 1, "nodes": [{"id": "id-a", "cpus": 16, "survey": found}]}).to_string();
        plan(&mock, &["--survey", "-"], &survey)["planned_mhz"].clone()
    };
    assert_eq!(planned(json!({}), vec![]), 9600);
    assert_eq!(planned(json!({"/quota_cpus": 1.5}), vec![]), 3600);
    assert_eq!(planned(json!({"/warnings": ["cpu-quota"]}), vec![]), json!(null));
    let with_cores =
        with(allocation("db", "a", 4000), json!({"/AllocatedResources/Tasks/t/Cpu/ReservedCores": [4, 5]}));
    assert_eq!(planned(json!({}), vec![with_cores]), 14_400);
}

#[test]
fn a_survey_of_other_nodes_and_an_empty_sheet_are_refused() {
    let (mock, scratch) = (cluster(vec![rated("a", 3000, &[])], vec![], vec![]), Machine::empty());
    against(&mock, &["fleet", "plan", "--survey", "-"], &survey(&[("other", 3000)]))
        .fails(1, "none of this cluster's nodes");
    let sheet = scratch.file("sheet.toml", "").path("sheet.toml");
    against(&mock, &["fleet", "plan", "--sheet", sheet.to_str().unwrap()], "").fails(1, "sheet.toml is empty");
}

#[test]
fn a_sheet_reaches_nodes_outside_the_selection_and_disconnected_ones() {
    let on_entry = |name| rated(name, 3000, &[("sheet", "3000")]);
    let nodes = vec![on_entry("a"), with(on_entry("b"), json!({"/Status": "disconnected"})), rated("own", 3000, &[])];
    let (mock, scratch) = (cluster(nodes, vec![], vec![allocation("web", "b", 5800)]), Machine::empty());
    let sheet = sheet_with(&scratch, "measured", "guest-1", "2800");
    let found = plan(&mock, &["--sheet", &sheet, "--node", "a"], "");
    assert_eq!(column(&found["lowered_at_boot"], "name"), json!(["b"]));
    assert_eq!(findings(&found), ["harm over-allocated - b"]);
}

#[test]
fn a_removal_does_not_count_on_a_total_that_was_set_by_hand() {
    let mut by_hand = rated("a", 3000, &[("overrides_mhz", "7000")]);
    by_hand["NodeResources"]["Processors"] = node("", "", 2, [0, 0, 2000], 0)["NodeResources"]["Processors"].clone();
    let found = |mhz| {
        findings(&plan(&cluster(vec![by_hand.clone()], vec![], vec![allocation("web", "a", mhz)]), &["--remove"], ""))
    };
    assert!(found(4000).is_empty());
    assert_eq!(found(4001), ["review over-allocated - a"]);
}

#[test]
fn the_remedy_is_the_least_scale_that_fits() {
    let mock = cluster(
        vec![rated("a", 3000, &[])],
        vec![job("web", json!({"CPU": 4500}))],
        vec![allocation("web", "a", 4500)],
    );
    assert_eq!(plan(&mock, &["--scale", "0.6"], "")["least_fitting_scale"], 0.75);
    assert_eq!(["0.74", "0.75"].map(|scale| plan(&mock, &["--scale", scale], "")["verdict"].clone()), ["harm", "safe"]);
    assert!(!against(&mock, &["fleet", "plan", "--scale", "0.6"], "").shows("--scale 0.75").stdout.contains("drain"));
}

#[test]
fn fleet_flags_a_core_speed_only_where_a_job_reserves_cores() {
    let flags = |jobs: Vec<Value>| {
        let nodes =
            vec![with(node("a", "Guest", 2, [0, 0, 4000], 6000), json!({"/Meta": rated("", 3000, &[])["Meta"]}))];
        against(&cluster(nodes, jobs, vec![]), &["fleet", "--format", "json"], "").json()["nodes"][0]["flags"].clone()
    };
    let cores = job("db", json!({"Cores": 2}));
    assert_eq!(
        flags(vec![job("web", json!({"CPU": 100})), with(cores.clone(), json!({"/NodePool": "other"}))]),
        json!([])
    );
    assert_eq!(flags(vec![cores]), json!(["per-core"]));
}

#[test]
fn room_is_needed_for_all_of_a_jobs_canaries_and_beside_system_jobs() {
    let verdict = |scale: &str, jobs, allocations| {
        plan(&cluster(vec![rated("a", 3000, &[])], jobs, allocations), &["--scale", scale], "")["verdict"].clone()
    };

    let mut web = with(job("web", json!({"CPU": 1400})), json!({"/TaskGroups/0/Update": {"Canary": 1}}));
    let second = with(web["TaskGroups"][0].clone(), json!({"/Name": "second"}));
    web["TaskGroups"].as_array_mut().unwrap().push(second);
    let both = vec![
        allocation("web", "a", 1400),
        with(allocation("web", "a", 1400), json!({"/ID": "other", "/TaskGroup": "second"})),
    ];
    assert_eq!(["0.75", "0.95"].map(|scale| verdict(scale, vec![web.clone()], both.clone())), ["review", "safe"]);

    let shipper = with(job("shipper", json!({"CPU": 2000})), json!({"/Type": "system"}));
    let nightly = with(job("nightly", json!({"CPU": 3500})), json!({"/Type": "batch"}));
    assert_eq!(verdict("0.7", vec![shipper, nightly], vec![allocation("shipper", "a", 2000)]), "harm");
    assert_eq!(
        verdict("0.5", vec![with(job("new", json!({"CPU": 2500})), json!({"/TaskGroups/0/Count": 2}))], vec![]),
        "harm"
    );
}

#[test]
fn a_node_without_a_reading_is_planned_from_its_kind_and_is_never_safe_unseen() {
    let with_held = |mhz| {
        let nodes = vec![node("full", "Guest", 2, [0, 0, 4000], 8000), node("idle", "Guest", 2, [0, 0, 4000], 8000)];
        let mock = cluster(nodes, vec![job("web", json!({"CPU": mhz}))], vec![allocation("web", "full", mhz)]);
        plan(&mock, &["--survey", "-"], &survey(&[("idle", 2500)]))
    };
    assert_eq!(findings(&with_held(7950))[0], "harm over-allocated - full");
    let fitting = with_held(100);
    assert_eq!(findings(&fitting), ["review unknown-node - full"]);
    assert_eq!(column(&fitting["nodes"], "planned_mhz"), json!([5000, 5000]));
}

#[test]
fn a_node_at_its_most_allocations_has_no_room() {
    let with_limit = |most: u64| {
        let web = with(job("web", json!({"CPU": 2900})), json!({"/TaskGroups/0/Update": {"Canary": 1}}));
        let allocations = vec![allocation("web", "a", 2900), allocation("small", "b", 100)];
        lowering_a(json!({"/NodeMaxAllocs": most}), vec![web, job("small", json!({"CPU": 100}))], allocations)
    };
    assert_eq!([with_limit(0), with_limit(2), with_limit(1)].map(|found| found.len()), [0, 0, 1]);
}
