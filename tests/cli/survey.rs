//! `fleet survey`, against a mock of Nomad's API.

use serde_json::{Value, json};

use crate::fleet::{against, nodes_api};
use crate::support::machine::Machine;
use crate::support::mock::{Mock, node, ok, refusal};
use crate::support::{column, command, finish, report, signal, wait_until};

/// The task on the first node has this status.
fn cluster(status: &'static str) -> Mock {
    let mut nodes: Vec<Value> = ["a", "b", "c", "d"].map(|name| node(name, "Guest", 2, [0, 0, 2000], 4000)).into();
    nodes[2]["Drivers"] = json!({});
    nodes[3] = node("d", "Guest", 2, [0, 0, 0], 0);
    let events = json!({"truehz": {"Events": [{"Type": "Driver Failure", "DisplayMessage": "no such binary"}, {"Type": "Not Restarting"}]}});
    let allocations = json!([{"ID": "1", "NodeID": "id-a", "ClientStatus": status}, {"ID": "2", "NodeID": "id-b", "ClientStatus": "failed", "TaskStates": events}]);
    let output = report(Machine::sure(2400.0).root(), &[]).to_string();
    Mock::start(move |request| match request.path.as_str() {
        _ if request.method != "GET" => ok(&json!({})),
        path if path.ends_with("/evaluations") => ok(&json!([{"Status": "complete", "FailedTGAllocs": null}])),
        path if path.starts_with("/v1/job/") && path.ends_with("/allocations") => ok(&allocations),
        "/v1/client/fs/logs/1" => refusal(200, &output),
        _ => nodes_api(request, &nodes),
    })
}

/// The methods of the requests that changed something. The job removed must be the one registered.
fn changes(mock: &Mock) -> Vec<String> {
    let changes: Vec<_> =
        mock.requests.lock().unwrap().iter().filter(|request| request.method != "GET").cloned().collect();
    if let [registered, removed] = &changes[..] {
        let job = &serde_json::from_str::<Value>(&registered.body).unwrap()["Job"];
        assert_eq!(
            (removed.path.strip_prefix("/v1/job/"), removed.parameter("purge")),
            (job["ID"].as_str(), Some("true"))
        );
    }
    changes.into_iter().map(|request| request.method).collect()
}

#[test]
fn it_shows_the_job_and_runs_it_only_on_a_yes() {
    let mock = cluster("complete");
    for answer in ["", "n\n"] {
        against(&mock, &["fleet", "survey"], answer).fails(1, "\"Type\": \"sysbatch\"");
    }
    assert!(changes(&mock).is_empty());

    let found = against(&mock, &["fleet", "survey", "--format", "json"], "y\r\n").exits(0).json();
    assert_eq!(changes(&mock), ["PUT", "DELETE"]);
    let surveys = column(&found["nodes"], "survey");
    assert_eq!([&surveys[0]["total_compute_mhz"], &found["kinds"][0]["mhz_per_cpu"]], [4800, 2400]);
    assert_eq!(found["nodes"][0]["flags"], json!(["placeholder", "mismeasured"]));
    assert_eq!(found["nodes"][1]["flags"], json!(["placeholder", "unmeasured"]));
    for (index, reason) in [(1, "no such binary"), (2, "no healthy raw_exec driver"), (3, "has 0 MHz")] {
        assert!(surveys[index]["error"].as_str().unwrap().contains(reason), "{surveys}");
    }
}

#[test]
fn the_job_is_removed_after_ctrl_c_and_after_the_wait() {
    let mock = cluster("running");
    let child = command(&["fleet", "survey", "--yes", "--wait", "24h", "--address", &mock.address]).spawn().unwrap();
    wait_until(|| !changes(&mock).is_empty());
    signal(&child, "INT");
    finish(child).fails(130, "interrupted");
    assert_eq!(changes(&mock), ["PUT", "DELETE"]);

    let mock = cluster("running");
    against(&mock, &["fleet", "survey", "--yes", "--wait", "10ms", "--duration", "10ms"], "")
        .fails(1, "no node could be measured")
        .shows("still running");
    assert_eq!(changes(&mock), ["PUT", "DELETE"]);
}

#[test]
fn a_survey_goes_in_batches_over_a_selection_or_a_sample() {
    let jobs = |more: &[&str]| {
        let mock = cluster("complete");
        let ran = against(&mock, &[&["fleet", "survey", "--yes"], more].concat(), "");
        assert!(!ran.stderr.contains("sysbatch"), "the job is shown only when asking");
        let requests = mock.requests.lock().unwrap();
        let named =
            |body: &str| ["id-a", "id-b"].into_iter().filter(|id| body.contains(id)).collect::<Vec<_>>().join(" ");
        requests
            .iter()
            .filter(|request| request.method == "PUT")
            .map(|request| named(&request.body))
            .collect::<Vec<_>>()
    };
    assert_eq!(jobs(&[]), ["id-a id-b"]);
    assert_eq!(jobs(&["--batch", "1"]), ["id-a", "id-b"]);
    assert_eq!(jobs(&["--sample", "1"]), ["id-a"]);
    assert_eq!(jobs(&["--node", "b"]), ["id-b"]);
    assert_eq!(jobs(&["--pool", "gpu"]), [""; 0]);
}

#[test]
fn a_survey_replaces_an_established_entry_only_if_it_is_forced() {
    let entry_after = |answers: usize, more: &[&str]| {
        let nodes: Vec<Value> = (0..8).map(|index| node(&index.to_string(), "Guest", 2, [0, 0, 2000], 4000)).collect();
        let report = report(Machine::sure(2100.0).root(), &[]);
        let mock = Mock::start(move |request| match request.path.as_str() {
            _ if request.method != "GET" => ok(&json!({})),
            path if path.ends_with("/evaluations") => ok(&json!([{"Status": "complete"}])),
            path if path.ends_with("/allocations") => ok(&(0..answers)
                .map(|id| json!({"ID": "1", "NodeID": format!("id-{id}"), "ClientStatus": "complete"}))
                .collect()),
            "/v1/client/fs/logs/1" => ok(&report),
            _ => nodes_api(request, &nodes),
        });
        let scratch = Machine::empty();
        let sheet = &scratch.beside("sheet.toml");
        crate::sheet::build(sheet, &[2900.0; 3].map(Machine::sure)).exits(0);
        against(&mock, &[&["fleet", "survey", "--yes", "--save-sheet", sheet], more].concat(), "").exits(0);
        crate::sheet_voting::summary(sheet)
    };
    assert_eq!(entry_after(3, &[]), "2900 3 established");
    assert_eq!(entry_after(3, &["--force"]), "2100 3 established");
    assert_eq!(entry_after(8, &[]), "2900 3 established");
}

#[test]
fn a_survey_that_keeps_an_entry_flags_none_of_its_nodes() {
    // 2500 is 14% below the entry, and the entry is 16% above 2500.
    let nodes = ["0", "1", "2"].map(|name| crate::fleet::rated(name, 2900, &[("sheet", "2900")]));
    let report = report(Machine::sure(2500.0).root(), &[]);
    let mock = Mock::start(move |request| match request.path.as_str() {
        _ if request.method != "GET" => ok(&json!({})),
        path if path.ends_with("/evaluations") => ok(&json!([{"Status": "complete"}])),
        path if path.ends_with("/allocations") => {
            ok(&(0..3).map(|id| json!({"ID": "1", "NodeID": format!("id-{id}"), "ClientStatus": "complete"})).collect())
        }
        "/v1/client/fs/logs/1" => ok(&report),
        _ => nodes_api(request, &nodes),
    });
    let scratch = Machine::empty();
    let sheet = &scratch.beside("sheet.toml");
    crate::sheet::build(sheet, &[2900.0; 3].map(Machine::sure)).exits(0);
    against(&mock, &["fleet", "survey", "--yes", "--check", "--save-sheet", sheet], "").exits(0);
    assert_eq!(crate::sheet_voting::summary(sheet), "2900 3 established");
}
