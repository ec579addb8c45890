//! No import goes upward, so there are no cycles; and only the command line knows clap.

use std::fs;
use std::path::{Path, PathBuf};

/// From the top down. A module may use those after it, so nothing after `nomad` can use Nomad's rules.
const LAYERS: &str =
    "fuzz cli render library error nomad report health sheet bench watch rating machine gpu probe host sys model";

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.into()],
    }
}

/// Those that a path begins with: `model::units`, or `{bench, fleet}`.
fn modules(path: &str) -> Vec<&str> {
    match path.strip_prefix('{') {
        Some(list) => list.split('}').next().unwrap().split(',').flat_map(modules).collect(),
        None => path.trim().split(|c: char| !c.is_ascii_lowercase()).take(1).collect(),
    }
}

#[test]
fn imports_go_down() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let depth = |module: &str| LAYERS.split(' ').position(|layer| layer == module);
    let mut upward = Vec::new();
    for file in sources(&root).iter().filter(|file| !file.ends_with("lib.rs") && !file.ends_with("main.rs")) {
        let top = file.strip_prefix(&root).unwrap().iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
        let own = depth(top).unwrap_or_else(|| panic!("{top} has no layer"));
        let source = fs::read_to_string(file).unwrap();
        let code = source.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<String>();
        assert!(top == "cli" || !code.contains("clap"), "{file:?}");
        for used in code.split("crate::").skip(1).flat_map(modules) {
            if depth(used).is_none_or(|used| used < own) {
                upward.push(format!("{file:?} uses {used}"));
            }
        }
    }
    assert_eq!(upward, [""; 0]);
}
