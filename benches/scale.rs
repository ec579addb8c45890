//! Time and memory of a run, and at large sizes: replaying machines of thousands of CPUs, and a fleet of thousands of nodes.

#[path = "../tests/cli/support/machine.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod machine;
#[path = "../tests/cli/support/mock.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod mock;
mod support;

use machine::Machine;
use mock::{Mock, allocation, job, node, ok, page, refusal, stub};
use serde_json::json;
use support::{TRUEHZ, conclude, median, run, run_with_peak};

const RUNS: usize = 5;

/// The medians of some runs.
struct Cost {
    seconds: f64,
    cpu_seconds: f64,
    mib: f64,
}

/// `list` is the key of the report's list, which must have `count` entries.
fn show(name: &str, command: &[&str], list: &str, count: usize) -> Cost {
    let runs: Vec<_> =
        (0..RUNS).map(|_| run_with_peak(&[&[TRUEHZ], command, &["--format", "json"]].concat())).collect();
    assert_eq!(runs[0].0.json()[list].as_array().unwrap().len(), count);
    let cost = Cost {
        seconds: median(runs.iter().map(|(run, _)| run.seconds)),
        cpu_seconds: median(runs.iter().map(|(_, usage)| usage.cpu_seconds)),
        mib: median(runs.iter().map(|(_, usage)| usage.kib)) / 1024.0,
    };
    println!("| {name} | {:.2} s | {:.2} s | {:.1} MiB |", cost.seconds, cost.cpu_seconds, cost.mib);
    cost
}

/// A cluster with 10 allocations of each job, and 20 on each node. Each job has constraints and a size of its own.
fn cluster(nodes: usize) -> Mock {
    let make_node = |index: usize| {
        let mut node = node(&format!("n{index}"), &format!("Model {}", index % 20), 64, [2500, 3500, 0], 160_000);
        node["ComputedClass"] = format!("v1:{}", index % 20).into();
        node["Meta"] = json!({"truehz.mhz_per_cpu": "2500", "truehz.confidence": "high"});
        (0..80).for_each(|key| {
            node["Attributes"][format!("some.attribute.{key}")] = "of the length that real ones have".into()
        });
        node
    };
    let make_job = |index: usize| {
        let mut job = job(&format!("j{index}"), json!({"CPU": 7000 - index % 500, "MemoryMB": 100}));
        job["TaskGroups"][0]["Count"] = 10.into();
        job["TaskGroups"][0]["Update"] = json!({"Canary": index % 2});
        job["Constraints"] = json!([
            {"LTarget": "${attr.cpu.modelname}", "Operand": "regexp", "RTarget": format!("Model ({index}|[0-9]+)$")},
            {"LTarget": format!("${{meta.excludes_j{index}}}"), "Operand": "is_not_set"},
        ]);
        job
    };
    // Made beforehand, so that the mock takes little of the CPUs from truehz.
    let details: Vec<_> = (0..nodes).map(|index| ok(&make_node(index))).collect();
    let stubs: Vec<_> = (0..nodes).map(|index| stub(&make_node(index))).collect();
    let jobs: Vec<_> = (0..2 * nodes).map(make_job).collect();
    let make_allocation =
        move |index: usize| allocation(&format!("j{}", index / 10), &format!("n{}", index % nodes), 7000);
    Mock::start(move |request| {
        let index_after = |prefix| request.path.strip_prefix(prefix).map(|index: &str| index.parse::<usize>().unwrap());
        match (request.path.as_str(), index_after("/v1/node/id-n"), index_after("/v1/job/j")) {
            (_, Some(index), _) => details[index].clone(),
            (_, _, Some(index)) => ok(&jobs[index]),
            ("/v1/nodes", ..) => page(request, nodes, usize::MAX, |index| stubs[index].clone()),
            ("/v1/jobs", ..) => page(request, jobs.len(), usize::MAX, |index| jobs[index].clone()),
            ("/v1/allocations", ..) => page(request, 20 * nodes, usize::MAX, make_allocation),
            _ => refusal(404, "not found"),
        }
    })
}

fn main() {
    println!("| Work | Median time | CPU time | Peak memory |\n|---|---|---|---|");
    let own = core_affinity::get_core_ids().unwrap().len();
    show(&format!("Measure this machine's {own} CPUs"), &[], "cpus", own);
    show("The same, with --basis work", &["--basis", "work"], "cpus", own);
    let mut targets = Vec::new();
    for cpus in [1024, 4096, 8192] {
        // A real kernel lists about 3 KiB for each CPU, most of it flags.
        let machine = Machine::x86(cpus, "Example CPU @ 2.00GHz", &"some_flag ".repeat(300), |_| 2000.0);
        machine.cpufreq(
            0..cpus,
            &[
                ("base_frequency", "2000000"),
                ("cpuinfo_max_freq", "3500000"),
                ("scaling_driver", "intel_pstate"),
                ("scaling_governor", "performance"),
            ],
        );
        let capture = machine.beside("capture.tar.gz");
        run(&[TRUEHZ, "capture", &capture, "--root", machine.root()]);
        show(&format!("Replay a folder of {cpus} CPUs"), &["compare", "--root", machine.root()], "cpus", cpus);
        show(&format!("Replay a capture of {cpus} CPUs"), &["compare", "--root", &capture], "cpus", cpus);
        let paste = machine.beside("paste.txt");
        let cpuinfo = std::fs::read_to_string(machine.path("proc/cpuinfo")).unwrap();
        std::fs::write(
            &paste,
            format!("$ lscpu\nCPU(s): {cpus}\nCPU max MHz: 3500\n```{cpuinfo}```\nCurrent Speed: 2000 MHz\n"),
        )
        .unwrap();
        let cost = show(&format!("Read a paste of {cpus} CPUs"), &["compare", &paste], "cpus", cpus);
        targets.push((format!("a paste of {cpus} CPUs takes under 1 s"), cost.seconds < 1.0));
    }

    let mock = cluster(5000);
    show("`fleet`: 5,000 nodes of 64 CPUs, 100,000 allocations", &["fleet", "--address", &mock.address], "nodes", 5000);
    let small = cluster(500);
    // At 0.85 every node is over-allocated. At 0.88 the jobs fit but no node has room for a canary.
    for scale in ["0.85", "0.88"] {
        let command = |mock: &Mock| ["fleet", "plan", "--scale", scale, "--address", &mock.address].map(String::from);
        let cost_of = |mock: &Mock, nodes: usize| {
            show(
                &format!("`fleet plan --scale {scale}`: {nodes} nodes, {} jobs", 2 * nodes),
                &command(mock).each_ref().map(String::as_str),
                "nodes",
                nodes,
            )
        };
        let base = cost_of(&small, 500);
        let plan = cost_of(&mock, 5000);
        let ratio = plan.cpu_seconds / base.cpu_seconds;
        targets.push((
            format!("at {scale}, the large plan takes under 30 s and 300 MB"),
            plan.seconds < 30.0 && plan.mib < 286.0,
        ));
        targets.push((format!("and at most 15 times the small one's CPU time ({ratio:.1})"), ratio <= 15.0));
    }
    conclude(&targets);
}
