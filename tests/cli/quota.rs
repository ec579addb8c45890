//! `quota`, against a mock cluster with GPUs.

use serde_json::{Value, json};

use crate::fleet::{against, nodes_api};
use crate::support::machine::Machine;
use crate::support::mock::{Mock, node, ok, page, refusal};
use crate::support::{column, truehz};

fn gpu_node(name: &str, model: &str, count: usize, mib: u64) -> Value {
    let mut node = node(name, "Metal", 4, [2500, 3000, 0], 10_000);
    let attributes = json!({"memory": {"Int": mib, "Float": null, "Unit": "MiB"}, "driver_version": {"String": "1", "Int": null, "Unit": ""}});
    node["NodeResources"]["Devices"] = json!([{"Vendor": "nvidia", "Type": "gpu", "Name": model, "Instances": vec![json!({"Healthy": true}); count], "Attributes": attributes}]);
    node
}

fn allocation(
    id: u8,
    (namespace, job, status): (&str, &str, &str),
    mhz: u64,
    (node, model, ids): (&str, &str, &[&str]),
) -> Value {
    let devices = json!([{"Vendor": "nvidia", "Type": "gpu", "Name": model, "DeviceIDs": ids}]);
    let task = json!({"Cpu": {"CpuShares": mhz / 2, "ReservedCores": null}, "Memory": {"MemoryMB": 100, "MemoryMaxMB": 0}, "Devices": devices});
    json!({"ID": id.to_string(), "Namespace": namespace, "JobID": job, "NodeID": format!("id-{node}"), "ClientStatus": status, "AllocatedResources": {"Tasks": {"a": task, "b": task}}})
}

fn cluster() -> Mock {
    let mut nodes =
        vec![gpu_node("t", "Tesla T4", 8, 15_000), gpu_node("a", "A2", 2, 40_000), gpu_node("down", "A2", 8, 40_000)];
    nodes[0]["Meta"] = json!({"truehz.gpu.cores_per_tesla_t4": "2560"});
    nodes[0]["ReservedResources"]["Cpu"]["CpuShares"] = 400.into();
    nodes[2]["Status"] = "down".into();
    let allocations = [
        allocation(1, ("ml", "train", "running"), 1000, ("t", "Tesla T4", &["g0", "g1"])),
        allocation(2, ("ml", "serve", "pending"), 500, ("t", "Tesla T4", &["g2"])),
        allocation(3, ("ml", "train", "complete"), 9000, ("t", "Tesla T4", &["g3"])),
        allocation(4, ("web", "site", "running"), 200, ("a", "A2", &["g0"])),
    ];
    Mock::start(move |request| match request.path.as_str() {
        "/v1/allocations" => {
            let namespace = request.parameter("namespace").unwrap();
            let rows: Vec<&Value> =
                allocations.iter().filter(|row| namespace == "*" || row["Namespace"] == namespace).collect();
            page(request, rows.len(), 2, |index| rows[index].clone())
        }
        "/v1/namespace/ml" | "/v1/namespace/default" => ok(&json!({})),
        "/v1/regions" => ok(&json!(["eu"])),
        path if path.starts_with("/v1/namespace/") => refusal(404, "Namespace not found"),
        _ => nodes_api(request, &nodes),
    })
}

#[test]
fn usage_counts_live_allocations_and_each_device_once() {
    let found = against(&cluster(), &["quota", "usage", "--format", "json"], "").exits(0).json();
    let columns = ["namespace", "cpu_mhz", "memory_mb", "gpus", "gpu_memory_mib", "cuda_cores"]
        .map(|key| column(&found["namespaces"], key));
    assert_eq!(json!(columns), json!([["ml", "web"], [1500, 200], [400, 200], [3, 1], [45_000, 40_000], [7680, null]]));
}

#[test]
fn check_exits_3_when_over_and_an_update_replaces_the_jobs_use() {
    let (mock, scratch) = (cluster(), Machine::empty());
    let spec = scratch.beside("quota.hcl");
    let check = |limits: &[&str], job: Option<Value>| {
        truehz(&[&["quota", "spec", "q", "--output", &spec], limits].concat()).exits(0);
        let with_job: &[&str] = if job.is_some() { &["--job", "-"] } else { &[] };
        against(
            &mock,
            &[&["quota", "check", &spec, "--namespace", "ml"], with_job].concat(),
            &json!({"Job": job}).to_string(),
        )
        .shows("advises and does not enforce")
        .code
        .unwrap()
    };
    let job = |id: &str, kind: &str, resources: Value| {
        Some(json!({"ID": id, "Type": kind, "TaskGroups": [{"Tasks": [{"Resources": resources}]}]}))
    };
    let gpus = |id, count: u8| job(id, "service", json!({"Devices": [{"Name": "nvidia/gpu", "Count": count}]}));
    let three = ["--device", "nvidia/gpu/Tesla T4=3"];

    assert_eq!(
        [["--cpu", "1500"], ["--cpu", "1499"], ["--cpu", "0"], three, ["--device", "gpu=2"]]
            .map(|limit| check(&limit, None)),
        [0, 3, 0, 0, 3]
    );
    assert_eq!([gpus("new", 1), gpus("train", 2), gpus("train", 3)].map(|job| check(&three, job)), [3, 0, 3]);
    // A system job runs on both open nodes, and a reserved core costs its detected speed.
    assert_eq!(["1700", "1699"].map(|cpu| check(&["--cpu", cpu], job("new", "system", json!({})))), [0, 3]);
    assert_eq!(["4000", "3999"].map(|cpu| check(&["--cpu", cpu], job("new", "batch", json!({"Cores": 1})))), [0, 3]);

    against(&mock, &["quota", "check", &spec, "--namespace", "typo"], "").fails(1, "no namespace typo");
    against(&mock, &["quota", "check", &spec, "--namespace", "ml", "--job", "-"], "job \"a\" {}")
        .fails(1, "nomad job run -output");
}

#[test]
fn a_spec_is_sized_from_the_open_nodes_and_never_unlimited_by_accident() {
    let mock = cluster();
    let spec =
        |arguments: &[&str]| against(&mock, &[&["quota", "spec", "q", "--format", "json"], arguments].concat(), "");
    let devices = json!([{"Name": "nvidia/gpu/A2", "Count": 0}, {"Name": "nvidia/gpu/Tesla T4", "Count": 2}]);
    let quarter = spec(&["--share", "25%"]).fails(0, "a count of 0 forbids nvidia/gpu/A2").json();
    assert_eq!(
        quarter["Limits"][0],
        json!({"Region": "eu", "RegionLimit": {"CPU": 4900, "MemoryMB": 4000, "Devices": devices}})
    );
    spec(&["--share", "0.001%"]).fails(1, "would read as unlimited");

    let count = |budget: &[&str]| {
        spec(&[&["--gpu-model", "Tesla T4"], budget].concat()).exits(0).json()["Limits"][0]["RegionLimit"]["Devices"][0]
            ["Count"]
            .clone()
    };
    assert_eq!(count(&["--gpu-cores", "10000"]), 3);
    assert_eq!(count(&["--gpu-cores", "10000", "--gpu-memory", "44999"]), 2);
    spec(&["--gpu-model", "Tesla T4", "--gpu-cores", "100"]).fails(1, "would forbid it");
    spec(&["--gpu-model", "A2", "--gpu-cores", "9000"]).fails(1, "--cores-per-gpu");
    spec(&["--device", "gpu=-1"]).fails(2, "leave the device out");
    spec(&[]).exits(2);
}

#[test]
fn a_gate_passes_nothing_that_it_did_not_understand_and_takes_the_jobs_namespace() {
    let (mock, scratch) = (cluster(), Machine::empty());
    let spec = scratch.beside("quota.hcl");
    truehz(&["quota", "spec", "q", "--output", &spec, "--cpu", "1600"]).exits(0);
    let check = |resources: Value| {
        let job =
            json!({"Job": {"ID": "new", "Namespace": "ml", "TaskGroups": [{"Tasks": [{"Resources": resources}]}]}});
        against(&mock, &["quota", "check", &spec, "--job", "-"], &job.to_string()).code.unwrap()
    };
    assert_eq!([json!({"CPU": 100}), json!({"Cpu": 101}), json!({"CPUs": 9000})].map(check), [0, 3, 1]);

    let without_namespace = json!({"Job": {"ID": "new", "TaskGroups": [{"Tasks": [{"Resources": {"CPU": 1600}}]}]}});
    against(&mock, &["quota", "check", &spec, "--job", "-"], &without_namespace.to_string()).exits(0).shows("default");
}

#[test]
fn an_old_nomads_pages_lose_and_repeat_nothing() {
    // Nomad 1.3 to 1.10.1 list by a number, and skip rows while their token, as text, sorts before the one asked for.
    let token = |index: usize| format!("{index}.id");
    let mock = Mock::start(move |request| {
        if request.path != "/v1/allocations" {
            return nodes_api(request, &[]);
        }
        let wanted = request.parameter("next_token").unwrap_or_default().replace("%2E", ".");
        let size = request.parameter("per_page").map_or(usize::MAX, |size| size.parse().unwrap());
        let mut rows = (1..=1200).skip_while(|index| token(*index) < wanted);
        let row = |index: usize| {
            let mut row = allocation(0, ("ml", "train", "running"), 2, ("t", "", &[]));
            row["ID"] = index.to_string().into();
            row
        };
        let page: Value = rows.by_ref().take(size).map(row).collect();
        let next = rows.next().map(|index| format!("X-Nomad-NextToken: {}\r\n", token(index)));
        (200, next.unwrap_or_default(), page.to_string())
    });
    let found = against(&mock, &["quota", "usage", "--format", "json"], "").exits(0).json();
    assert_eq!(found["namespaces"][0]["cpu_mhz"], 2400);
}

#[test]
fn a_node_pools_limit_counts_what_runs_there_and_a_job_that_may() {
    let mut nodes = [node("g", "Metal", 4, [2500, 3000, 0], 10_000), node("d", "Metal", 4, [2500, 3000, 0], 10_000)];
    nodes[0]["NodePool"] = "gpu".into();
    let allocations = [
        allocation(1, ("default", "train", "running"), 200, ("g", "A2", &[])),
        allocation(2, ("default", "site", "running"), 1000, ("d", "A2", &[])),
    ];
    let mock = Mock::start(move |request| match request.path.as_str() {
        "/v1/allocations" => page(request, 2, 2, |index| allocations[index].clone()),
        "/v1/namespace/default" => ok(&json!({})),
        _ => nodes_api(request, &nodes),
    });
    let scratch = Machine::empty();
    scratch.file(
        "q.hcl",
        "limit {\n region = \"global\"\n region_limit {\n cpu = 9000\n node_pool \"gpu\" {\n cpu = 500\n }\n }\n}",
    );
    let in_json = json!({"CPU": 9000, "NodePools": [{"NodePool": "gpu", "CPU": 500, "Cores": null, "Devices": null}]});
    scratch.file("q.json", json!({"Limits": [{"Region": "global", "RegionLimit": in_json}]}));
    let by_label = json!({"node_pool": {"default": {"cpu": 9000}, "gpu": {"cpu": 500}}});
    scratch.file("labels.json", json!({"limit": {"region": "global", "region_limit": by_label}}));
    for spec in ["q.hcl", "q.json", "labels.json"] {
        for (pool, mhz, code) in [("gpu", 300, 0), ("gpu", 301, 3), ("all", 301, 3), ("", 2000, 0)] {
            let job = json!({"ID": "web", "NodePool": pool, "TaskGroups": [{"Tasks": [{"Resources": {"CPU": mhz}}]}]});
            against(&mock, &["quota", "check", scratch.path(spec).to_str().unwrap(), "--job", "-"], &job.to_string())
                .exits(code)
                .shows("pool gpu");
        }
    }
}
