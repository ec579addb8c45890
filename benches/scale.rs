//! Time and memory of a run, and at large sizes: replaying machines of thousands of CPUs, and a fleet of thousands of nodes.

#[path = "../tests/cli/support/machine.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod machine;
#[path = "../tests/cli/support/mock.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod mock;
mod support;

use machine::Machine;
use mock::{Mock, node, ok, page, stub};
use support::{TRUEHZ, median, run, run_with_peak};

const RUNS: usize = 5;

/// `list` is the key of the report's list, which must have `count` entries.
fn show(name: &str, command: &[&str], list: &str, count: usize) {
    let runs: Vec<_> =
        (0..RUNS).map(|_| run_with_peak(&[&[TRUEHZ], command, &["--format", "json"]].concat())).collect();
    assert_eq!(runs[0].0.json()[list].as_array().unwrap().len(), count);
    println!(
        "| {name} | {:.2} s | {:.1} MiB |",
        median(runs.iter().map(|(run, _)| run.seconds)),
        median(runs.iter().map(|(_, kib)| *kib)) / 1024.0
    );
}

fn main() {
    println!("| Work | Median time | Peak memory |\n|---|---|---|");
    let own = core_affinity::get_core_ids().unwrap().len();
    show(&format!("Measure this machine's {own} CPUs"), &[], "cpus", own);
    show("The same, with --basis work", &["--basis", "work"], "cpus", own);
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
    }

    let nodes = 5000;
    let make = |index: usize| {
        let mut node = node(&format!("n{index}"), &format!("Model {}", index % 20), 64, [2500, 3500, 0], 160_000);
        (0..80).for_each(|key| {
            node["Attributes"][format!("some.attribute.{key}")] = "of the length that real ones have".into()
        });
        node
    };
    // Made beforehand, so that the mock takes little of the CPUs from truehz.
    let details: Vec<_> = (0..nodes).map(|index| ok(&make(index))).collect();
    let stubs: Vec<_> = (0..nodes).map(|index| stub(&make(index))).collect();
    let mock = Mock::start(move |request| match request.path.strip_prefix("/v1/node/id-n") {
        Some(index) => details[index.parse::<usize>().unwrap()].clone(),
        None => page(request, nodes, usize::MAX, |index| stubs[index].clone()),
    });
    show(&format!("Fleet of {nodes} nodes of 64 CPUs"), &["fleet", "--address", &mock.address], "nodes", nodes);
}
