//! Finds the inputs of `sheet build`: every file, and every copied machine tree, in some folders and their subfolders.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::machine::capture::MANIFEST;
use crate::sys::files;

/// A path to read, or one that cannot be an input, with the reason.
pub struct Input {
    pub path: PathBuf,
    pub problem: Option<String>,
}

fn is_machine_tree(folder: &Path) -> bool {
    ["proc/cpuinfo", "sys/devices", MANIFEST].iter().any(|name| folder.join(name).exists())
}

#[derive(Default)]
struct Walk {
    found: Vec<Input>,
    /// Real paths, so that no report counts twice and no loop of links is followed.
    seen: BTreeSet<PathBuf>,
}

impl Walk {
    fn visit(&mut self, path: PathBuf) {
        if let Err(error) = self.try_visit(&path) {
            self.found.push(Input { path, problem: Some(files::cause(&error)) });
        }
    }

    fn try_visit(&mut self, path: &Path) -> io::Result<()> {
        if !self.seen.insert(fs::canonicalize(path)?) {
            return Err(io::Error::other("it was already read under another name"));
        }
        if path.is_file() || is_machine_tree(path) {
            self.found.push(Input { path: path.into(), problem: None });
        } else if path.is_dir() {
            let entries: BTreeSet<PathBuf> =
                fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
            entries.into_iter().for_each(|entry| self.visit(entry));
        } else {
            return Err(io::Error::other("it is not a regular file"));
        }
        Ok(())
    }
}

/// Fails only if a path that was named does not exist. A named pipe and `-` are read as they are.
pub fn find(named: &[PathBuf]) -> io::Result<Vec<Input>> {
    let mut walk = Walk::default();
    for path in named {
        match path.metadata() {
            Ok(found) if found.is_file() || found.is_dir() => walk.visit(path.clone()),
            Err(error) if path != Path::new("-") => {
                return Err(io::Error::other(format!("cannot read {}: {}", path.display(), files::cause(&error))));
            }
            _ => walk.found.push(Input { path: path.clone(), problem: None }),
        }
    }
    Ok(walk.found)
}
