//! `compare` of pasted text, and of several machines.

use serde_json::json;

use crate::support::machine::Machine;
use crate::support::{Ran, command, feed, truehz};

const QEMU: &str = "$ sudo dmidecode -t 4\nProcessor Information\n\tManufacturer: QEMU\n\tCurrent Speed: 2000 MHz\n";
const LSCPU: &str = "CPU(s): 4\nModel name: Intel Example 6136 @ 3.00GHz\nCPU max MHz: 3700.0\n";

fn pasted(text: &str, flags: &[&str]) -> Ran {
    feed(&mut command(&[&["compare", "-"], flags].concat()), text.as_bytes())
}

#[test]
fn the_first_lines_say_whether_dmidecode_is_right() {
    let with_speed = |mhz: u32| format!("{LSCPU}Current Speed: {mhz} MHz\n");
    for (text, answer) in [
        (with_speed(3000), "They agree"),
        (with_speed(2600), "13% below the 3.00 GHz"),
        (with_speed(3700), "the highest clock"),
        (with_speed(800), "an idle clock"),
        ("Current Speed: 2450 MHz\ncpu MHz : 1500\ncpu MHz : 1500\n".into(), "No other fixed clock"),
        ("Current Speed: 2600 MHz\ncpu MHz : 900\ncpu MHz : 3100\n".into(), "No other fixed clock"),
    ] {
        pasted(&text, &[]).exits(0).shows(answer);
    }
    let ran = pasted(&format!("{QEMU}$ grep MHz /proc/cpuinfo\n{}", "cpu MHz : 1097.506\n".repeat(2)), &[]).exits(0);
    insta::assert_snapshot!(ran.stdout);
}

#[test]
fn a_total_needs_a_certain_count() {
    pasted(LSCPU, &["--format", "mhz"]).exits(0).shows("12000");
    pasted(&format!("{LSCPU}Off-line CPU(s) list: 2,3"), &["--format", "mhz"]).exits(0).shows("6000");
    pasted(&LSCPU.replace("CPU(s): 4", ""), &["--format", "mhz"]).fails(1, "how many CPUs");
}

#[test]
fn dmidecode_of_another_processor_is_named() {
    let with_version = |name: &str| {
        pasted(&format!("{LSCPU}Version: {name}\nCurrent Speed: 3000 MHz\n"), &[]).stdout.contains("other-processor")
    };
    assert_eq!(
        ["Intel Example 6244", "Example @ 2.20GHz", "Intel(R) Example 6136 CPU", "pc-i440fx-8.1"].map(with_version),
        [true, true, false, false]
    );
}

fn compared(machines: &[&Machine], format: &str) -> Ran {
    let roots = machines.iter().map(|machine| machine.root());
    truehz(&["compare", "--format", format].into_iter().chain(roots).collect::<Vec<_>>())
}

fn working(mhz: f64, work: u32) -> Machine {
    Machine::reading(&[mhz], &format!(r#""work": {work}"#))
}

#[test]
fn a_machine_without_work_does_not_reorder_the_others() {
    let machines = [&working(4000.0, 4000), &working(3300.0, 6600), &Machine::sure(2400.0)];
    assert_eq!(compared(&machines, "json").json()["fastest"], json!(machines[1].root()));
    compared(&machines, "table").shows("Not ranked");
    truehz(&["compare", machines[2].root(), "--basis", "work"]).exits(1).shows("but work was not");
}

#[test]
fn the_slow_one_among_its_like_leads() {
    let machines = [&working(3600.0, 4800), &working(2200.0, 2900), &working(3600.0, 4700)];
    let said = compared(&machines, "table").shows("is slow: 38% below the 2 other").shows("one VM can differ").stdout;
    assert!(said.starts_with(machines[1].root()), "{said}");
}

#[test]
fn a_run_whose_cpu_time_fell_is_ranked_by_what_it_held() {
    let folder = Machine::empty();
    let sound = crate::support::fixture("stored/bench-1.json");
    let mut run: serde_json::Value = serde_json::from_slice(&std::fs::read(&sound).unwrap()).unwrap();
    run["bench"]["cpu_time_collapse"] = json!({"began_seconds": 1, "from_share": 0.99, "to_share": 0.1});
    let [fallen, plot] = ["fallen.json", "runs.svg"].map(|name| folder.beside(name));
    std::fs::write(&fallen, run.to_string()).unwrap();
    truehz(&["compare", &fallen]).shows("the CPU time fell from 99% to 10%");
    truehz(&["compare", &fallen, &sound, "--plot", &plot]).shows("fallen slowed down").shows("bench-1 is fastest");
    assert!(std::fs::read_to_string(plot).unwrap().contains("2 runs of truehz bench over time"));
}

#[test]
fn a_name_that_does_not_fit_its_use_is_explained() {
    let machine = Machine::sure(3000.0);
    truehz(&["bench", "--baseline", &machine.beside("")]).fails(1, "folder of baselines");
    let ran = truehz(&["--root", machine.root(), "--output", &machine.beside("r.json")]).exits(0);
    assert!(ran.stderr.contains("--format json"));
}
