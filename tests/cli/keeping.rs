//! No command loses a file, shows a secret, or outlasts a signal.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::fleet::TOKEN;
use crate::support::machine::Machine;
use crate::support::mock::{self, Mock, ok, refusal};
use crate::support::node::Node;
use crate::support::{Ran, TRUEHZ, feed, finish, fixture, program, signal, wait_until};

/// A folder with one of each kind of input. `m` is a machine's tree.
fn inputs() -> Node {
    let node = Node::new();
    let machine = Machine::sure(3000.0);
    run(&node, &format!("; cp -r {} m; \"$0\" capture c.tar.gz --root m -f json -o r.json", machine.root())).exits(0);
    run(&node, "sheet build r.json -o s.toml").exits(0);
    fs::copy(fixture("stored/watch-1.json"), node.path("w.json")).unwrap();
    for name in ["token", "settings", "nomad.d/nomad.hcl", "q.hcl", "job.json", "survey.json", "dmi.txt", "ca.pem"] {
        node.write(name, "\n");
    }
    node.write("p.svg", "<svg/>");
    std::os::unix::fs::symlink("s.toml", node.path("link")).unwrap();
    node
}

/// A line of the shell that starts with truehz's arguments, or with `;`.
fn shell(node: &Node, line: &str) -> Command {
    let script = line.strip_prefix(';').map_or(format!("exec \"$0\" {line}"), str::to_owned);
    let mut command = program("sh", &["-c", &script, TRUEHZ]);
    command.current_dir(node.path(""));
    command
}

fn run(node: &Node, line: &str) -> Ran {
    feed(&mut shell(node, line), b"")
}

#[test]
fn no_command_writes_over_its_own_input_but_a_rolling_baseline_and_a_rebuild() {
    let node = inputs();
    let contents = || run(&node, "; find . -type f | sort | xargs cksum").stdout;
    let before = contents();
    for line in [
        "--root c.tar.gz -o c.tar.gz",
        "--root m -o m/proc/cpuinfo",
        "--root m --sheet s.toml -o link",
        "--root m --dmidecode dmi.txt -o ./dmi.txt",
        "--root m --settings settings -o settings",
        "compare r.json -f json -o r.json",
        "compare r.json c.tar.gz --plot c.tar.gz",
        "compare --plot c.tar.gz r.json r.json",
        "compare r.json -o p.svg --plot p.svg",
        "compare - -o r.json < r.json",
        "check --root c.tar.gz -o c.tar.gz",
        "capture c.tar.gz --root c.tar.gz",
        "capture new.tar.gz --root m -o new.tar.gz",
        "gpu --root c.tar.gz -o c.tar.gz",
        "apply --root m --config-dir nomad.d -o nomad.d/zz-truehz.json",
        "apply --root m --config-dir nomad.d --sheet new.toml --publish -o new.toml",
        "status --root m --config-dir nomad.d -o nomad.d/nomad.hcl",
        "bench --baseline r.json -o r.json",
        "bench --baseline r.json --plot r.json",
        "watch --baseline w.json -o w.json -- true",
        "watch -o token -- cat token",
        "sheet show s.toml -o s.toml",
        "fleet --token-file token -o token",
        "; NOMAD_CACERT=ca.pem \"$0\" fleet -o ca.pem",
        "fleet survey --save-sheet s.toml -o s.toml",
        "fleet plan --survey survey.json -o survey.json",
        "quota spec a --cpu 1 --token-file token -o token",
        "quota usage --token-file token -o token",
        "quota check q.hcl --job job.json -o job.json",
    ] {
        let ran = run(&node, line);
        assert!(ran.code == Some(2) && !ran.stderr.contains("Usage:"), "{line}: {ran:?}");
        assert_eq!(contents(), before, "{line}");
    }
    run(&node, "sheet build r.json s.toml -o s.toml").exits(0);
    run(&node, "bench --duration 300ms --baseline r.json -f json -o r.json").exits(0);
    assert!(node.read("r.json").contains("\"bench\""));
}

#[test]
fn no_error_quotes_a_file_that_is_something_else() {
    let node = inputs();
    let digits = format!("87654321{}", &TOKEN[8..]);
    for content in
        [TOKEN.into(), digits, format!("\"{TOKEN}\""), format!("{TOKEN} = 1"), format!("{{\"schema\": \"{TOKEN}\"}}")]
    {
        node.write("token", &content);
        for line in [
            "sheet show token",
            "sheet build token -o new.toml",
            "--root m --sheet token",
            "--root m --dmidecode token",
            "--root m --settings token",
            "--root token",
            "compare token",
            "bench --baseline token",
            "watch --baseline token",
            "fleet plan --survey token",
            "quota check token --namespace a",
            "quota check q.hcl --job token",
            "samples replay token",
        ] {
            let Ran { stdout, stderr, .. } = run(&node, line);
            let said = stdout + &stderr;
            assert!(!said.contains(&TOKEN[9..]) && !said.contains("87654321"), "{line}: {said}");
        }
    }
}

#[test]
fn a_flawed_run_leaves_a_good_baseline_and_is_printed_instead() {
    let node = inputs();
    node.write("fast.json", node.read("r.json").replace("3000", "19000"));
    let before = node.read("r.json");
    let gated = run(&node, "bench --duration 300ms --baseline fast.json --max-drop 1% -f json -o r.json");
    assert!(
        gated.code != Some(0) && gated.stderr.contains("keeps its earlier run") && gated.json()["bench"].is_object()
    );
    let doubted = Machine::disturbed(3000.0);
    run(&node, &format!("--root {} --strict -f json -o r.json", doubted.root())).fails(1, "keeps its earlier run");
    assert_eq!(node.read("r.json"), before);

    let survey = crate::plan::survey(&[("a", 3000)]);
    node.write("survey.json", &survey);
    let nomad = Mock::start(|request| match request.method.as_str() {
        "GET" if request.path == "/v1/allocations" => ok(&json!([])),
        "GET" => crate::fleet::nodes_api(request, &[mock::node("a", "Guest", 2, [0, 0, 2000], 4000)]),
        _ => refusal(403, "Permission denied"),
    });
    feed(shell(&node, "fleet survey --yes -f json -o survey.json").env("NOMAD_ADDR", &nomad.address), b"")
        .fails(1, "403");
    assert_eq!(node.read("survey.json"), survey);
}

#[test]
fn a_log_to_standard_output_is_appended() {
    let node = Node::new();
    run(&node, "; echo earlier > log; \"$0\" watch -f csv --duration 200ms -o /dev/stdout >> log").exits(0);
    assert!(node.read("log").starts_with("earlier\nseconds"), "{}", node.read("log"));
}

#[test]
fn a_signal_while_apply_waits_for_nomad_ends_it_with_no_change() {
    let machine = Machine::sure(1500.0);
    for (options, name) in [("--sheet nomad:s", "INT"), ("", "INT"), ("--sheet s.toml --publish", "TERM")] {
        let node = Node::new();
        node.write("nomad.d/nomad.hcl", format!("data_dir = {:?}", node.path("data")));
        let nomad = Mock::start(|_| refusal(500, "No cluster leader"));
        let child = node.command("", &machine, options).env("NOMAD_ADDR", &nomad.address).spawn().unwrap();
        wait_until(|| !nomad.requests.lock().unwrap().is_empty());
        signal(&child, name);
        finish(child).fails(130, "interrupted");
        let sheet = fs::read_to_string(node.path("s.toml")).unwrap_or_default();
        assert!(node.total().is_none() && !sheet.contains("readings"), "{options}");
    }
}

#[test]
fn sigterm_ends_a_command_whose_file_never_answers() {
    let node = inputs();
    run(&node, "; mkfifo pipe").exits(0);
    for line in ["check", "status --offline", "apply --config-dir nomad.d --publish"] {
        let child = shell(&node, &format!("{line} --root m --sheet pipe")).spawn().unwrap();
        // This returns once truehz has opened the other end.
        let _silent = fs::File::options().write(true).open(node.path("pipe")).unwrap();
        signal(&child, "TERM");
        finish(child).exits(130);
    }
}

#[test]
fn a_check_that_cannot_use_its_settings_says_unknown_in_its_metrics_too() {
    let node = inputs();
    run(&node, "check --root m --settings absent --textfile --metrics-dir a/b")
        .exits(1)
        .shows("unknown: cannot use absent");
    assert!(node.read("a/b/truehz-check.prom").contains("verdict=\"unknown\"} 1"));
}

#[test]
fn the_boot_unit_waits_for_the_network_only_to_reach_a_server() {
    let waits = |settings: &str| {
        let node = Node::new();
        node.write("settings", settings);
        feed(shell(&node, "systemd-generator . --settings settings").env_remove("NOMAD_ADDR"), b"").exits(0);
        node.path("truehz.service.d/network.conf").exists()
    };
    let settings =
        ["export TRUEHZ_SHEET=nomad:s # ours", "NOMAD_ADDR=https://a:1", "NOMAD_ADDR=https://127.0.0.1:1", ""];
    assert_eq!(settings.map(waits), [true, true, false, false]);
}

#[test]
fn generated_units_name_this_binary_and_replace_only_their_own_files() {
    let node = Node::new();
    for _ in 0..2 {
        run(&node, "generate systemd units").exits(0);
    }
    assert!(node.read("units/truehz-check.service").contains(&format!("ExecStart=\"{TRUEHZ}\" check --textfile")));
    node.write("units/truehz.service", "[Unit]");
    run(&node, "generate systemd units").fails(1, "was not written by this command");
    assert_eq!(node.read("units/truehz.service"), "[Unit]");
}
