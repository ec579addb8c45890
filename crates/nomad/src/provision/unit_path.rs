//! The PATH that systemd gives Nomad's unit, and the file that has the last word on it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use truehz_core::sys::files::MIB;
use truehz_core::sys::{env_file, files};
use truehz_core::text;

use crate::provision::systemd;

pub(super) const DROP_IN: &str = "truehz.conf";
const SYSTEMD_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// The first comes before the others.
const UNIT_FOLDERS: [&str; 5] = [
    "/etc/systemd/system",
    "/run/systemd/system",
    "/usr/local/lib/systemd/system",
    "/lib/systemd/system",
    "/usr/lib/systemd/system",
];

pub(super) struct UnitPath {
    /// As a unit file would write it: what holds where truehz's drop-in is read.
    pub inherited: String,
    /// A file that sets it after that, and to what.
    pub later: Option<(PathBuf, String)>,
}

#[derive(Debug, PartialEq)]
pub enum Directive {
    /// `None` for an empty `Environment=`, which drops all earlier ones.
    Path(Option<String>),
    /// `None` likewise.
    File(Option<String>),
}

pub(super) fn content_of(path: &Path) -> Option<String> {
    let bytes = path.is_file().then(|| files::read_named(path, MIB).ok())??;
    Some(text::decode(&bytes).into_owned())
}

/// Splits at blanks outside quotes, and drops the quotes.
fn words(list: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut quote = None;
    for c in list.chars() {
        match (c, quote) {
            ('"' | '\'', None) => quote = Some(c),
            (c, Some(open)) if c == open => quote = None,
            (' ' | '\t', None) => words.push(String::new()),
            _ => words.last_mut().expect("there is always one").push(c),
        }
    }
    words
}

pub fn directives(unit: &str) -> Vec<Directive> {
    // systemd drops comments first, so a backslash at the end of one continues nothing.
    let lines: Vec<&str> = unit.lines().filter(|line| !line.trim_start().starts_with(['#', ';'])).collect();
    let joined = lines.join("\n").replace("\\\n", " ");
    let mut found = Vec::new();
    for (key, value) in joined.lines().filter_map(|line| line.split_once('=')) {
        match (key.trim(), value.trim()) {
            ("Environment", "") => found.push(Directive::Path(None)),
            ("Environment", list) => {
                found.extend(
                    words(list)
                        .iter()
                        .filter_map(|word| word.strip_prefix("PATH="))
                        .map(|path| Directive::Path(Some(path.into()))),
                );
            }
            ("EnvironmentFile", "") => found.push(Directive::File(None)),
            ("EnvironmentFile", file) => found.push(Directive::File(Some(file.trim_start_matches('-').into()))),
            _ => {}
        }
    }
    found
}

pub(super) fn names_in(folder: &Path) -> impl Iterator<Item = String> {
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| entry.file_name().into_string().ok())
}

/// The unit's own file, then its drop-ins by name. Only a folder of the system's has the system's others beside it.
fn unit_files(unit_dir: &Path) -> (Option<PathBuf>, BTreeMap<String, PathBuf>) {
    let mut folders = vec![unit_dir.to_owned()];
    if unit_dir.parent() == Some(Path::new(UNIT_FOLDERS[0])) {
        folders.extend(
            UNIT_FOLDERS[1..].iter().map(|folder| Path::new(folder).join(unit_dir.file_name().unwrap_or_default())),
        );
    }
    // Drop-ins for all services apply too, unless the unit has its own of the same name.
    let for_all_services = folders.iter().map(|folder| folder.with_file_name("service.d"));
    let mut drop_ins = BTreeMap::new();
    for folder in folders.iter().cloned().chain(for_all_services) {
        for name in names_in(&folder).filter(|name| name.ends_with(".conf") && name != DROP_IN) {
            let path = folder.join(&name);
            drop_ins.entry(name).or_insert(path);
        }
    }
    (folders.iter().map(|folder| folder.with_extension("")).find(|unit| unit.is_file()), drop_ins)
}

fn path_in(file: &Path) -> Option<String> {
    let assignments = env_file::parse(&content_of(file)?, env_file::Dialect::Systemd).ok()?;
    assignments.into_iter().rfind(|assignment| assignment.name == "PATH").map(|assignment| assignment.value)
}

impl UnitPath {
    pub(super) fn read(config_dir: &Path, unit_dir: &Path) -> Self {
        let (unit, drop_ins) = unit_files(unit_dir);
        let files = unit
            .map(|unit| (false, unit))
            .into_iter()
            .chain(drop_ins.into_iter().map(|(name, path)| (name.as_str() > DROP_IN, path)));
        // Nomad's package names this file, and may be installed later.
        let mut environment_files = vec![config_dir.join("nomad.env")];
        let mut inherited = None;
        let mut later = None;
        for (is_later, file) in files {
            for directive in directives(&content_of(&file).unwrap_or_default()) {
                match directive {
                    Directive::Path(path) if is_later => later = Some((file.clone(), path.unwrap_or_default())),
                    Directive::Path(path) => inherited = path,
                    Directive::File(Some(pattern)) => {
                        environment_files.extend(glob::glob(&pattern).into_iter().flatten().flatten())
                    }
                    Directive::File(None) => environment_files.clear(),
                }
            }
        }
        // A file of variables beats every `Environment=`, wherever it is named.
        let by_file = environment_files.into_iter().rev().find_map(|file| path_in(&file).map(|path| (file, path)));
        let by_manager = || systemd::is_live(unit_dir).then(systemd::default_path)?;
        Self {
            inherited: inherited.or_else(by_manager).unwrap_or_else(|| SYSTEMD_PATH.into()),
            later: by_file.or(later),
        }
    }
}
