//! `sheet build`, `sheet set` and `sheet remove`.

use std::fs;

use serde_json::json;

use crate::fleet::against;
use crate::sheet::{build, node_with_sheet, stored_sheet, variables};
use crate::sheet_voting::summary;
use crate::support::machine::{KIND, Machine};
use crate::support::mock::{Mock, ok, refusal};
use crate::support::{column, command, feed, report, truehz};

#[test]
fn a_rebuild_replaces_only_a_provisional_entry_unless_it_is_forced() {
    let scratch = Machine::empty();
    let sheet = &scratch.beside("sheet.toml");
    let after = |clocks: &[f64]| {
        build(sheet, &clocks.iter().copied().map(Machine::sure).collect::<Vec<_>>()).exits(0);
        summary(sheet)
    };
    assert_eq!(after(&[2900.0]), "2900 1 provisional");
    assert_eq!(after(&[3000.0; 3]), "3000 3 established");
    assert_eq!(after(&[2100.0; 12]), "3000 3 established");
    build(sheet, &[2100.0; 3].map(Machine::sure))
        .shows("kept; the new readings give 2100")
        .shows("--force replaces it");
    truehz(&["sheet", "set", sheet, "example", "2200"])
        .fails(1, "27% below the 3000 MHz that nodes of this kind measured");
    truehz(&["sheet", "set", sheet, "example", "2700"]).exits(0).shows("Next: truehz fleet plan");
    truehz(&["sheet", "set", sheet, "example", "2400"]).fails(1, "--force");
    truehz(&["sheet", "set", sheet, "example", "2200", "--force"]).exits(0);
    assert_eq!(after(&[3000.0; 3]), "2200 3 chosen");
    truehz(&["sheet", "build", "--force", "-o", sheet, Machine::sure(3000.0).root()]).exits(0);
    assert_eq!(summary(sheet), "3000 1 provisional");
}

#[test]
fn every_file_in_every_folder_is_used_or_listed() {
    let (folder, node) = (Machine::empty(), node_with_sheet());
    let on_sheet = report(Machine::sure(3000.0).root(), &["--sheet", node.path("sheet.toml").to_str().unwrap()]);
    let mut later = report(Machine::sure(3050.0).root(), &[]);
    later["new_key"] = json!(1);
    later["warnings"].as_array_mut().unwrap().push(json!({"code": "later", "severity": "note", "message": ""}));
    later["cpus"][0]["doubts"] = json!(["later"]);
    (later["claims"][0]["source"], later["nomad"]["source"]) = (json!("later"), json!("later"));
    folder.file("A.JSON", &on_sheet).file("rack/b", &on_sheet).file("rack/deep/c.json", later);
    folder.file("notes.json", "{}").file("throttled.json", report(Machine::sure(800.0).root(), &[]));
    std::os::unix::fs::symlink("..", folder.path("rack/up")).unwrap();

    let sheet = &folder.beside("sheet.toml");
    let found = truehz(&["sheet", "build", folder.root(), "-o", sheet, "--format", "json"]).exits(0).json();
    assert_eq!(
        (summary(sheet), found["skipped"].as_array().unwrap().len()),
        ("3000 3 established".into(), 3),
        "{found}"
    );
    truehz(&["sheet", "build", "absent", "-o", sheet]).fails(1, "absent");
}

#[test]
fn set_and_remove_change_one_entry_in_a_file_or_in_nomad() {
    let (mock, scratch) = (variables(), Machine::empty());
    for sheet in ["nomad:s", &scratch.beside("sheet.toml")] {
        let run = |verb: &str, more: &[&str]| against(&mock, &[&["sheet", verb, sheet], more].concat(), "");
        run("set", &["example", "2900"]).fails(1, "no kind that begins with example");
        run("set", &[KIND, "2900"]).exits(0);
        run("set", &["example-2700-00000000", "big=2400,little=1800"]).exits(0);
        run("set", &["example", "2800"]).fails(1, "several kinds");
        run("set", &["example-25", "290"]).fails(1, "mistyped");
        run("set", &["example-27", "2400"]).fails(1, "each of those labels");
        run("set", &["example-25", "2800"]).exits(0).shows("2900 -> 2800");
        run("remove", &["example-27"]).exits(0).shows("which had big=2400");
        assert_eq!(column(&run("show", &["-f", "json"]).json()["kinds"], "mhz_per_cpu"), json!([{"all": 2800}]));
    }
}

#[test]
fn one_bad_entry_hides_no_other_and_can_be_mended() {
    let node = node_with_sheet();
    node.write("sheet.toml", stored_sheet() + "[kinds.other]\nmhz_per_cup = 2000 # why\n");
    let sheet = node.path("sheet.toml").display().to_string();
    truehz(&["sheet", "show", &sheet]).fails(1, "1 kind that cannot be read").shows(KIND).shows("mhz_per_cup");
    truehz(&["sheet", "set", &sheet, "example", "2800"]).exits(0).shows("mhz_per_cup");
    truehz(&["sheet", "set", &sheet, "other", "2000"]).exits(0);
    truehz(&["sheet", "show", &sheet]).exits(0);
    assert!(node.read("sheet.toml").contains("# why"));
}

#[test]
fn a_rewrite_keeps_every_comment_in_place_and_alters_no_byte_that_it_could_not_read() {
    let node = node_with_sheet();
    let sheet = node.path("sheet.toml").display().to_string();
    let source = "format = 2\nbasis = 'measured'\n[kinds.a]\nchosen = true\n[kinds.a.mhz_per_cpu] # 1\n# 2\nbig = \
                  2400 # 3\n[kinds.b]\n# 4\nmhz_per_cpu.big = 2400 # 5\nchosen = true\n";
    node.write("sheet.toml", source);
    for kind in ["a", "b"] {
        truehz(&["sheet", "set", &sheet, kind, "big=2000"]).exits(0);
    }
    assert_eq!(node.read("sheet.toml"), source.replace("2400", "2000"));

    let latin1 = [b"# caf\xe9\n", source.as_bytes()].concat();
    node.write("sheet.toml", &latin1);
    truehz(&["sheet", "set", &sheet, "a", "big=2000"]).fails(1, "Save it as UTF-8");
    assert_eq!(fs::read(&sheet).unwrap(), latin1);
}

#[test]
fn a_sheet_in_nomad_needs_its_rights_and_its_namespace() {
    let no_rights =
        Mock::start(
            |request| if request.path == "/v1/vars" { ok(&json!([])) } else { refusal(403, "Permission denied") },
        );
    against(&no_rights, &["sheet", "show", "nomad:s"], "").fails(1, "403");
    against(&no_rights, &["fleet", "survey", "--yes", "--save-sheet", "nomad:s"], "").fails(1, "403");
    assert!(no_rights.requests.lock().unwrap().iter().all(|request| request.path.starts_with("/v1/var")));

    let mock = variables();
    let mut set = command(&["sheet", "set", "nomad:s", KIND, "2900", "--address", &mock.address]);
    feed(set.env("NOMAD_NAMESPACE", "typo"), b"").fails(1, "no namespace typo");
    against(&mock, &["sheet", "show", "nomad:s"], "").exits(0).shows("in namespace default has 0 kinds");
}
