//! `--scale`.

use crate::support::machine::Machine;
use crate::support::node::Node;
use crate::support::{report, truehz};

#[test]
fn it_multiplies_every_basis_but_no_reading_and_no_override() {
    let machine = Machine::reading(&[3000.0], r#""work": 4000"#);
    let total =
        |more: &[&str]| report(machine.root(), &[&["--scale", "0.6"], more].concat())["total_compute_mhz"].clone();
    let unscaled = |basis| report(machine.root(), &["--basis", basis])["total_compute_mhz"].as_f64().unwrap();
    for basis in ["measured", "nominal", "delivered", "work"] {
        assert_eq!(total(&["--basis", basis]).as_f64(), Some((unscaled(basis) * 0.6).round()), "{basis}");
    }
    for (flag, expected) in [("--mhz-per-cpu", "2000\n"), ("--total-mhz", "1000\n")] {
        let mut command = crate::support::command(&["--root", machine.root(), "--format", "mhz", flag, "1000"]);
        assert_eq!(crate::support::feed(command.env("TRUEHZ_SCALE", "0.6"), b"").stdout, expected);
    }
    let found = report(machine.root(), &["--scale", "0.6"]);
    assert_eq!([&found["totals"]["measured_mhz"], &found["kinds"][0]["sure"]["measured_mhz"]], [6000, 3000]);
    for wrong in ["0", "0.09", "11", "NaN", "60%"] {
        truehz(&["--root", machine.root(), "--scale", wrong]).fails(2, "from 0.1 to 10");
    }
}

#[test]
fn it_comes_after_the_sheet_and_reaches_the_meta_the_shim_and_status() {
    let (node, machine) = (Node::new(), Machine::sure(3000.0));
    let options = "--sheet sheet.toml --publish --per-core --scale 0.5";
    assert_eq!(node.step(&machine, options), "3000 first-run");
    assert!(node.read("sheet.toml").contains("mhz_per_cpu = 3000"));
    assert_eq!(node.stored().unwrap()["meta"]["truehz.scale"], "0.5");
    node.shim().shows("Current Speed: 1500 MHz");
    // A stored rating of half the entry would count as one that has left it.
    assert_eq!(node.step(&Machine::sure(2650.0), options), "3000 sheet");
    let folder = node.path("nomad.d").display().to_string();
    truehz(&["status", "--offline", "--config-dir", &folder, "--root", machine.root()]).exits(0);
    assert_eq!(node.step(&machine, "--sheet sheet.toml --scale 2"), "12000 policy-changed");
}
