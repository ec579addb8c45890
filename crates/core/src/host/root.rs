//! All reads of a machine's files go through here, whether from this machine, a copied file tree or a capture.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::io::{Read, Seek};
use std::path::Path;

use cap_std::fs::{Dir, OpenOptions};
use serde::{Deserialize, Serialize};
use truehz_probe::cpuset::CpuId;

use super::live::Live;
use crate::sys::files;
use crate::sys::files::{KIB, MIB};
use crate::text;

/// The size limit for files that grow with the machine: 8192 CPUs make a `/proc/cpuinfo` of about 28 MiB.
const LISTING_LIMIT: u64 = 32 * MIB;
/// The size limit for files that hold one value.
const VALUE_LIMIT: u64 = 64 * KIB;
const MAX_FOLDER_ENTRIES: usize = 65_536;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "kebab-case")]
pub enum ReadError {
    #[error("absent")]
    Missing,
    #[error("needs root")]
    Denied,
    #[error("{}", text::printable(.0))]
    Other(String),
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Self::Missing,
            // cap-std also reports a path that escapes the root as `PermissionDenied`, but without an errno.
            io::ErrorKind::PermissionDenied if error.raw_os_error().is_some() => Self::Denied,
            io::ErrorKind::PermissionDenied => Self::Other("a link that leads outside the root".into()),
            _ => Self::Other(files::cause(&error)),
        }
    }
}

/// Files in memory, by their paths from the root.
#[derive(Clone, Debug, Default)]
pub struct Tree {
    pub files: BTreeMap<String, Result<Vec<u8>, ReadError>>,
    /// Paths seen in folder listings. They may have no entry in `files`.
    pub folders: BTreeSet<String>,
}

impl Tree {
    fn list(&self, folder: &str) -> BTreeSet<String> {
        let prefix = format!("{folder}/");
        let below = |path: &String| Some(path.strip_prefix(&prefix)?.split('/').next()?.to_owned());
        let files = self.files.range(prefix.clone()..).map_while(|(path, _)| below(path));
        files.chain(self.folders.range(prefix.clone()..).map_while(below)).collect()
    }
}

enum Store {
    #[cfg_attr(windows, allow(dead_code))]
    Local,
    Folder(Dir),
    Memory(Tree),
}

pub struct Root {
    store: Store,
    /// Facts that are not in files, and that only a process on the machine can query.
    pub live: Live,
    record: Option<RefCell<Tree>>,
}

impl Root {
    pub fn local() -> Self {
        let store = cfg_select! {
            all(windows, target_arch = "x86_64") => Store::Memory(super::windows::tree(&super::native::facts())),
            _ => Store::Local,
        };
        Self { store, live: Live::ask(), record: None }
    }

    /// Uses a folder as the root. No path can escape it, through a link or otherwise.
    pub fn folder(path: &Path) -> io::Result<Self> {
        let folder = Dir::open_ambient_dir(path, cap_std::ambient_authority())?;
        Ok(Self { store: Store::Folder(folder), live: Live::default(), record: None })
    }

    pub fn memory(tree: Tree) -> Self {
        Self { store: Store::Memory(tree), live: Live::default(), record: None }
    }

    /// Keeps a copy of all that is read from here on.
    pub(crate) fn start_recording(&mut self) {
        self.record = Some(RefCell::default());
    }
    pub(crate) fn recorded(&self) -> Tree {
        self.record.as_ref().map(|record| record.borrow().clone()).unwrap_or_default()
    }

    fn fetch(&self, path: &str, limit: u64) -> Result<Vec<u8>, ReadError> {
        match &self.store {
            Store::Local => Ok(files::read_limited(std::fs::File::open(Path::new("/").join(path))?, limit)?),
            Store::Folder(folder) => {
                // Opening a pipe would block, and a device is outside the root.
                if !folder.metadata(path)?.is_file() {
                    return Err(ReadError::Other("not a regular file".into()));
                }
                Ok(files::read_limited(folder.open_with(path, OpenOptions::new().read(true))?, limit)?)
            }
            Store::Memory(tree) => match tree.files.get(path) {
                Some(Ok(bytes)) if bytes.len() as u64 > limit => Err(files::too_large(limit).into()),
                found => found.cloned().unwrap_or(Err(ReadError::Missing)),
            },
        }
    }

    fn read(&self, path: &str, limit: u64) -> Result<Vec<u8>, ReadError> {
        let result = self.fetch(path, limit);
        if result != Err(ReadError::Missing)
            && let Some(record) = &self.record
        {
            record.borrow_mut().files.insert(path.to_owned(), result.clone());
        }
        result
    }

    pub fn bytes(&self, path: &str) -> Result<Vec<u8>, ReadError> {
        self.read(path, LISTING_LIMIT)
    }

    pub fn text(&self, path: &str) -> Result<String, ReadError> {
        Ok(text::decode(&self.bytes(path)?).into_owned())
    }

    /// Reads a one-value file, without its newline or the NUL that some sysfs files end in.
    pub fn value(&self, path: &str) -> Result<String, ReadError> {
        let bytes = self.read(path, VALUE_LIMIT)?;
        Ok(text::decode(&bytes).trim_matches(|c: char| c.is_whitespace() || c == '\0').to_owned())
    }

    pub fn parsed<T: std::str::FromStr>(&self, path: &str) -> Option<T> {
        self.value(path).ok()?.parse().ok()
    }

    /// Reads a file that holds a name, and makes the name safe to print.
    pub fn name(&self, path: &str) -> Option<String> {
        text::name(&self.value(path).ok()?)
    }

    /// Reads one of a CPU's model-specific registers. That needs root and the `msr` module, and no copy has it.
    pub(crate) fn register(&self, cpu: CpuId, address: u64) -> Option<u64> {
        if !matches!(self.store, Store::Local) {
            return None;
        }
        let mut device = std::fs::File::open(format!("/dev/cpu/{cpu}/msr")).ok()?;
        let mut bytes = [0; 8];
        device.seek(io::SeekFrom::Start(address)).ok()?;
        device.read_exact(&mut bytes).ok()?;
        Some(u64::from_le_bytes(bytes))
    }

    /// The names in a folder that `wanted` accepts, sorted. An unreadable folder counts as empty.
    pub fn list(&self, folder: &str, wanted: impl Fn(&str) -> bool) -> BTreeSet<String> {
        let names: Box<dyn Iterator<Item = String>> = match &self.store {
            Store::Local => {
                let entries = std::fs::read_dir(Path::new("/").join(folder)).into_iter().flatten();
                Box::new(entries.map_while(Result::ok).filter_map(|entry| entry.file_name().into_string().ok()))
            }
            Store::Folder(root) => {
                let entries = root.read_dir(folder).into_iter().flatten();
                Box::new(entries.map_while(Result::ok).filter_map(|entry| entry.file_name().into_string().ok()))
            }
            Store::Memory(tree) => Box::new(tree.list(folder).into_iter()),
        };
        let names: BTreeSet<String> = names.take(MAX_FOLDER_ENTRIES).filter(|name| wanted(name)).collect();
        if let Some(record) = &self.record {
            record.borrow_mut().folders.extend(names.iter().map(|name| format!("{folder}/{name}")));
        }
        names
    }
}
impl Root {
    /// A machine that has only these files.
    pub fn of<T: AsRef<[u8]>>(files: &[(&str, T)]) -> Self {
        let files = files.iter().map(|(path, content)| ((*path).to_owned(), Ok(content.as_ref().to_vec()))).collect();
        Self::memory(Tree { files, ..Tree::default() })
    }
}
