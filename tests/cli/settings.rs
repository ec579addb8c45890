//! One set of options, from flags, variables and the settings file.

use crate::fleet::TOKEN;
use crate::support::machine::Machine;
use crate::support::node::Node;
use crate::support::{Ran, feed, truehz};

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
    apply(&node, "\nTRUEHZ_BASIS=nomnal", "", "").fails(2, "settings, line 2: TRUEHZ_BASIS is");
    apply(&node, "", "TRUEHZ_PER_CORE=maybe", "").fails(2, "the variable TRUEHZ_PER_CORE");
    apply(&node, "TRUEHZ_TOTAL_MHZ=1\nTRUEHZ_MHZ_PER_CPU=1", "", "").fails(2, "cannot be used with settings, line");
    assert_eq!(node.total(), None);
    apply(&node, "TRUEHZ_BASSIS=nominal", "", "").fails(0, "line 1: TRUEHZ_BASSIS is passed over");
}

#[test]
fn a_run_by_hand_that_the_next_boot_will_undo_says_so() {
    let node = Node::new();
    apply(&node, "TRUEHZ_BASIS=nominal", "", "--basis measured")
        .shows("in --basis, so a later run or boot will undo that");
    assert!(
        !apply(&node, "TRUEHZ_BASIS=nominal", "", "--basis nominal --force").stdout.contains("differs-from-settings")
    );
}

#[test]
fn one_value_spelt_in_two_ways_is_one_setting() {
    let file = "TRUEHZ_CPUS=0,1\nTRUEHZ_MHZ_PER_CPU=2400.0\nTRUEHZ_SHEET=./s.toml\nTRUEHZ_GPUS=no";
    let ran = apply(&Node::new(), file, "", "--cpus 0-1 --mhz-per-cpu 2400 --sheet s.toml").exits(0);
    assert!(!ran.stdout.contains("differs-from-settings"), "{ran:?}");
}

#[test]
fn no_slip_in_the_settings_shows_the_token() {
    for slip in [
        "TRUEHZ_PUBLISH=true NOMAD_TOKEN=@",
        "TRUEHZ_SHEET=s.toml NOMAD_TOKEN=@",
        "NOMAD_ADDR=\"http://127.0.0.1:1\nNOMAD_TOKEN=\"@",
        "TRUEHZ_CONFIG_DIR=/etc\\\nNOMAD_TOKEN=@",
        "NOMAD_NAMESPACE=a\\\nNOMAD_TOKEN=@",
        "TRUEHZ_TOKEN_FILE=@",
        "TRUEHZ_TOKEN_FILE=/absent/@",
        "TRUEHZ_BASIS=x@",
        "NOMAD_CACERT=@",
        "NOMAD_TOKEN @",
        "TRUEHZ_TOKEN_FILE@",
        "NOMAD_TOKEN=@",
    ] {
        let file = format!("NOMAD_ADDR=http://127.0.0.1:1\nTRUEHZ_SHEET=nomad:s\n{}\n", slip.replace('@', TOKEN));
        let ran = apply(&Node::new(), &file, "", "--verbose");
        assert!(!ran.stdout.contains(&TOKEN[9..]) && !ran.stderr.contains(&TOKEN[9..]), "{ran:?}");
    }
}

#[test]
fn verbose_logs_the_settings_the_readings_and_the_decision() {
    let node = Node::new();
    let ran = apply(&node, "TRUEHZ_BASIS=nominal\nTRUEHZ_VERBOSE=true", "", "--sheet s.toml --publish --format json")
        .exits(0);
    for line in [
        "--basis nominal, from settings, line 1",
        "CPU 1: clock 3000 MHz",
        "has 2500 MHz (provisional)",
        "decision: 5000 MHz, because",
    ] {
        assert!(ran.stderr.contains(line), "{line}: {ran:?}");
    }
    assert_eq!(
        (ran.json()["total_compute_mhz"].as_u64(), apply(&node, "", "", "").stderr),
        (Some(5000), String::new())
    );
}

#[test]
fn a_flag_that_a_command_has_no_use_for_is_refused_and_its_setting_is_not() {
    for words in ["apply --per-cpu", "status --strict", "status --unit-dir u", "bench --work", "capture c --work"] {
        truehz(&words.split(' ').collect::<Vec<_>>()).fails(2, "unexpected argument");
    }
    let machine = Machine::sure(3000.0);
    machine.file("settings", "TRUEHZ_WORK=true\nTRUEHZ_STRICT=true");
    let settings = machine.path("settings");
    let ran = truehz(&[
        "capture",
        &machine.beside("c.tar.gz"),
        "--root",
        machine.root(),
        "--settings",
        settings.to_str().unwrap(),
    ]);
    assert!(!ran.exits(0).stderr.contains("passed over"));
}

#[test]
fn a_uuid_is_a_valid_label_and_no_rejected_value_is_shown() {
    let node = Node::new();
    let ran = apply(&node, &format!("TRUEHZ_LABEL={TOKEN}"), "", "--format json").exits(0);
    assert_eq!(ran.json()["report"]["label"], TOKEN);
    assert!(!apply(&node, "TRUEHZ_BASIS=hunter2", "", "").exits(2).stderr.contains("hunter2"));
}

#[test]
fn a_typed_flag_that_would_not_act_is_refused() {
    let machine = crate::support::machine::Machine::sure(3000.0);
    for line in [
        "--format mhz --per-cpu",
        "--total-mhz 900 --scale 0.5",
        "--tolerance 5%",
        "check --sheet s.toml --region eu",
        "check --metrics-dir m",
        "apply --check --gpu-timeout 1s",
        "apply --check --remove --basis nominal",
        "gpu --gpu-timeout 1s",
    ] {
        let words: Vec<&str> = line.split(' ').chain(["--root", machine.root()]).collect();
        let flag = line.split(' ').rfind(|word| word.starts_with("--")).unwrap();
        crate::support::truehz(&words).fails(2, flag);
    }
}
