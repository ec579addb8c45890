//! Finds the inputs of `sheet build`: every file, and every copied machine tree, in some folders and their subfolders.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use walkdir::WalkDir;

use crate::sheet::Reading;
use crate::sheet::rebuild::Rebuild;
use crate::stored::capture::MANIFEST;
use crate::sys::files;

const READ_TWICE: &str = "it was already read under another name";

fn is_machine_tree(folder: &Path) -> bool {
    ["proc/cpuinfo", "sys/devices", MANIFEST].iter().any(|name| folder.join(name).exists())
}

fn reading_in(path: &Path) -> Result<Reading, String> {
    super::load(path).and_then(|saved| Reading::of(&saved.assessment)).map_err(|why| format!("{why:#}"))
}

/// `seen` has real paths, so that no report counts twice.
fn add_all_below(top: &Path, seen: &mut BTreeSet<PathBuf>, rebuild: &mut Rebuild) {
    let mut walk = WalkDir::new(top).follow_links(true).sort_by_file_name().into_iter();
    while let Some(entry) = walk.next() {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) => {
                let cause = error.io_error().map_or(READ_TWICE.into(), files::cause);
                rebuild.add(error.path().unwrap_or(top).display().to_string(), Err(cause));
                continue;
            }
        };
        let path = entry.path();
        let is_folder = entry.file_type().is_dir();
        let reading = if !seen.insert(path.canonicalize().unwrap_or_else(|_| path.into())) {
            Err(READ_TWICE.into())
        } else if entry.file_type().is_file() || is_machine_tree(path) {
            reading_in(path)
        } else if is_folder {
            continue;
        } else {
            Err("it is not a regular file".into())
        };
        rebuild.add(path.display().to_string(), reading);
        if is_folder {
            walk.skip_current_dir();
        }
    }
}

/// Gives `rebuild` each input's reading. Fails only if a named path does not exist. A named pipe and `-` are read as they are.
pub fn add_all(named: &[PathBuf], rebuild: &mut Rebuild) -> Result<()> {
    let mut seen = BTreeSet::new();
    for path in named {
        match path.metadata() {
            Ok(found) if found.is_file() || found.is_dir() => add_all_below(path, &mut seen, rebuild),
            Err(error) if path != Path::new("-") => bail!("cannot read {}: {}", path.display(), files::cause(&error)),
            _ => rebuild.add(path.display().to_string(), reading_in(path)),
        }
    }
    Ok(())
}
