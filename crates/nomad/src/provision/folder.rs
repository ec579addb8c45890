//! What truehz has stored in Nomad's configuration folder.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use anyhow::{Result, anyhow, bail};
use truehz_core::sys::files;
use truehz_core::sys::files::MIB;
use truehz_core::sys::lock::Lock;

use super::{failed_to, foreign};
use crate::stored::drop_in;
use crate::stored::drop_in::{Found, NotOurs};

/// Nomad merges files in byte order of name, and the last one wins.
pub(super) const NAME: &str = "zz-truehz.json";
const DAMAGED_COPY: &str = "zz-truehz.json.damaged";
const LOCK_WAIT: Duration = Duration::from_secs(30);

pub(super) struct DropInFile {
    pub path: PathBuf,
    pub found: Found,
    pub content: Vec<u8>,
    /// A setting that someone has added, which makes the file theirs to change.
    pub addition: Option<String>,
    pub copy_path: PathBuf,
    /// Whether a damaged file was once kept that was only cut short.
    pub has_worthless_copy: bool,
}

/// Waits for any other run, whose load would also disturb this one's measurement.
pub(super) fn lock(folder: &Path) -> Result<Lock> {
    fs::read_dir(folder).map_err(failed_to("open", folder))?;
    Lock::on_folder(folder, LOCK_WAIT).map_err(|error| match error.kind() {
        io::ErrorKind::TimedOut => {
            anyhow!("another `truehz apply` is at work in {}. Try again when it has ended", folder.display())
        }
        _ => failed_to("lock", folder)(error),
    })
}

impl DropInFile {
    /// Where to keep this file if it is damaged. An earlier copy stays, unless it is the same or was only cut short.
    pub(super) fn place_for_copy(&self) -> PathBuf {
        let is_free = |path: &PathBuf| match files::read_named(path, MIB) {
            Ok(copy) => copy == self.content || drop_in::is_cut_short(&copy),
            Err(_) => !path.exists(),
        };
        let numbered = (2..1000).map(|number| self.path.with_file_name(format!("{DAMAGED_COPY}.{number}")));
        [self.copy_path.clone()].into_iter().chain(numbered).find(is_free).unwrap_or(self.copy_path.clone())
    }

    /// Fails if the file is there and is not truehz's.
    pub(super) fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(NAME);
        let copy_path = folder.join(DAMAGED_COPY);
        let has_worthless_copy =
            copy_path.is_file() && files::read_named(&copy_path, MIB).is_ok_and(|copy| drop_in::is_cut_short(&copy));
        let mut file = Self {
            path: path.clone(),
            found: Found::Absent,
            content: Vec::new(),
            addition: None,
            copy_path,
            has_worthless_copy,
        };
        match fs::symlink_metadata(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(file),
            Ok(metadata) if !metadata.is_file() => {
                return Err(foreign(&path, "it is not a regular file"));
            }
            _ => {}
        }
        file.content = files::read_named(&path, MIB).map_err(failed_to("read", &path))?;
        file.found = match Found::parse(&file.content) {
            Ok(found) => found,
            Err(NotOurs::Added(key, rest)) => {
                file.addition = Some(key);
                rest.map_or(Found::Damaged("a value is missing or wrong".into()), |rest| Found::Whole(*rest))
            }
            Err(NotOurs::Foreign) => {
                return Err(foreign(&path, "it has no truehz.format key"));
            }
            Err(NotOurs::Newer(format)) => bail!(
                "{} has format {format}, from a newer truehz, and is left alone. Upgrade truehz, or remove the file",
                path.display()
            ),
        };
        Ok(file)
    }

    pub(super) fn check_replaceable(&self) -> Result<()> {
        match &self.addition {
            Some(key) => Err(foreign(&self.path, &format!("someone has added {key} to it"))),
            None => Ok(()),
        }
    }

    pub(super) fn is_cut_short(&self) -> bool {
        drop_in::is_cut_short(&self.content)
    }
}
