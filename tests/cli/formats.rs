//! What each format prints, and where.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::machine::Machine;
use crate::support::{command, feed, truehz};

#[test]
fn the_table_says_what_to_set_what_nomad_would_say_and_why() {
    truehz(&["--root", Machine::qemu(2).root(), "--assume-mhz", "3010", "--nomad-version", "current"])
        .shows("cpu_total_compute = 6000 (2 x 3000 MHz, assumed, high confidence)")
        .shows("Nomad detects 4000 MHz from dmidecode")
        .shows("a placeholder, since QEMU writes 2000 whatever the host");
}

#[test]
fn colour_needs_a_terminal_and_no_no_color() {
    let machine = Machine::qemu(1);
    let is_coloured = |variables: &[&str]| {
        feed(command(&["--root", machine.root()]).envs(variables.iter().map(|name| (name, "1"))), b"")
            .stdout
            .contains('\x1b')
    };
    assert_eq!([&[][..], &["CLICOLOR_FORCE"], &["CLICOLOR_FORCE", "NO_COLOR"]].map(is_coloured), [false, true, false]);
}

#[test]
fn firmware_strings_stay_text_in_every_format() {
    let nasty = format!("\x1b]0;x\x07\"}}\\ ${{a}} \u{202e}{}", "wide\u{ff37}".repeat(60));
    let machine = Machine::x86(1, &format!("{nasty} @ 2.00GHz"), "hypervisor", |_| 2000.0);
    machine.smbios(&format!("QEMU\n{nasty}"), 2000, 2000).file("sys/class/dmi/id/product_name", &nasty);
    for format in ["table", "json", "hcl", "prometheus"] {
        let ran =
            feed(command(&["compare", "--root", machine.root(), "--format", format]).env("CLICOLOR_FORCE", "1"), b"")
                .exits(0);
        assert!(
            !(ran.stdout.clone() + &ran.stderr).contains(['\x07', '\u{202e}']) && !ran.stdout.contains("\x1b]"),
            "{ran:?}"
        );
    }
    assert!(truehz(&["compare", "--root", machine.root()]).stdout.lines().all(|line| line.chars().count() <= 80));
    truehz(&["--root", machine.root(), "--format", "prometheus"])
        .shows(r#"\"}\\ ${a}"#)
        .shows("truehz_compute_hertz 2000000000");
    let hcl = truehz(&["--root", machine.root(), "--format", "hcl"]).stdout;
    assert_eq!(hcl, "# truehz: 1 CPU, nominal, low confidence\nclient {\n  cpu_total_compute = 2000\n}\n");
}

#[test]
fn with_no_figure_only_the_reports_are_printed() {
    let machine = Machine::arm(&["0xd0c"]);
    let run = |format| truehz(&["--root", machine.root(), "--format", format]).fails(1, "no CPU total");
    assert_eq!(run("json").json()["total_compute_mhz"], json!(null));
    assert_eq!([run("mhz").stdout, run("hcl").stdout], ["", ""]);
    assert!(!run("prometheus").stdout.contains("truehz_compute_hertz"));
    assert_eq!(
        truehz(&["--root", Machine::qemu(1).root(), "--strict", "--format", "mhz"]).fails(1, "--strict").stdout,
        ""
    );
}

#[test]
fn output_replaces_a_file_through_its_link_and_only_with_a_figure() {
    let machine = Machine::qemu(2);
    let (file, link) = (machine.beside("figure"), machine.beside("link"));
    fs::write(&file, "old").unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    std::os::unix::fs::symlink(&file, &link).unwrap();
    let write =
        |more: &[&str]| truehz(&[&["--root", machine.root(), "--format", "mhz", "--output", &link], more].concat());

    write(&["--strict"]).exits(1);
    assert_eq!(fs::read_to_string(&file).unwrap(), "old");
    assert_eq!(write(&[]).exits(0).stdout, "");
    assert_eq!(
        (fs::read_to_string(&file).unwrap(), fs::metadata(&file).unwrap().permissions().mode() & 0o777),
        ("5000\n".into(), 0o640)
    );
    truehz(&["bench", "--duration", "24h", "--plot", &machine.beside("absent/plot.svg")]).fails(1, "cannot write");
}

#[test]
fn a_reports_keys_are_those_of_its_schema() {
    let keys = |object: &serde_json::Value| object.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    let machine = Machine::sure(3000.0);
    for (name, words) in [("report", &[][..]), ("check", &["check"])] {
        let schema = truehz(&["generate", "schema", name]).json();
        let printed = truehz(&[words, &["--root", machine.root(), "--format", "json"]].concat()).json();
        assert_eq!(keys(&schema["properties"]), keys(&printed));
    }
}
