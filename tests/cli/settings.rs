//! One set of options, from flags, variables and the settings file.

use crate::support::machine::Machine;
use crate::support::node::Node;
use crate::support::{Ran, feed};

fn apply(node: &Node, file: &str, variables: &str, flags: &str) -> Ran {
    let machine = Machine::sure(3000.0);
    node.write("settings", file);
    feed(&mut node.command(&format!("export A= {variables}"), &machine, &format!("--settings settings {flags}")), b"")
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_file_and_empty_is_unset() {
    let total = |file, variables, flags| {
        let node = Node::new();
        apply(&node, file, variables, flags).exits(0);
        node.total().unwrap()
    };
    assert_eq!(total("\u{feff}# ours\r\n TRUEHZ_BASIS=\"nominal\"\r\n", "", ""), 5000);
    assert_eq!(total("TRUEHZ_BASIS=nominal", "TRUEHZ_BASIS=", ""), 5000);
    assert_eq!(total("TRUEHZ_BASIS=nominal", "TRUEHZ_BASIS=measured", ""), 6000);
    assert_eq!(total("TRUEHZ_BASIS=\nTRUEHZ_PER_CORE=", "TRUEHZ_TOTAL_MHZ=", ""), 6000);
    assert_eq!(total("TRUEHZ_MHZ_PER_CPU=1000", "TRUEHZ_TOTAL_MHZ=7000", ""), 7000);
    assert_eq!(total("", "TRUEHZ_TOTAL_MHZ=7000", "--mhz-per-cpu 2000"), 4000);
}

#[test]
fn an_error_names_the_variable_or_the_line() {
    let node = Node::new();
    apply(&node, "\nTRUEHZ_BASIS=nomnal", "", "").fails(2, "settings, line 2: TRUEHZ_BASIS is 'nomnal'");
    apply(&node, "", "TRUEHZ_PER_CORE=maybe", "").fails(2, "the variable TRUEHZ_PER_CORE");
    apply(&node, "TRUEHZ_TOTAL_MHZ=1\nTRUEHZ_MHZ_PER_CPU=1", "", "").fails(2, "cannot be used with settings, line");
    assert_eq!(node.total(), None);
    apply(&node, "TRUEHZ_BASSIS=nominal", "", "").fails(0, "line 1: TRUEHZ_BASSIS is passed over");
}

#[test]
fn a_run_by_hand_that_the_next_boot_will_undo_says_so() {
    let node = Node::new();
    apply(&node, "TRUEHZ_BASIS=nominal", "", "--basis measured").shows("in --basis, so the next boot will undo that");
    assert!(!apply(&node, "TRUEHZ_BASIS=nominal", "", "--basis nominal --force").stdout.contains("next boot"));
}
