//! Carries out a plan's steps: all of them, or none.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Result;
use truehz_core::sys::atomic::Access;
use truehz_core::sys::files::MIB;
use truehz_core::sys::{atomic, files};

use super::failed_to;
use super::plan::Step;

/// What was there before each step that has been taken.
#[derive(Default)]
pub(super) struct Journal(Vec<Before>);

struct Before {
    path: PathBuf,
    file: Option<(Vec<u8>, fs::Permissions)>,
    /// The folders above it that did not exist, nearest first.
    missing_folders: Vec<PathBuf>,
}

/// Removes the temporary files of runs that were killed. They do no harm, so neither does failing to.
pub(super) fn sweep(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_str().is_some_and(atomic::is_temporary) {
            fs::remove_file(entry.path()).ok();
        }
    }
}

impl Before {
    fn of(path: &Path) -> io::Result<Self> {
        let file = match fs::metadata(path) {
            Ok(metadata) => Some((files::read_named(path, MIB)?, metadata.permissions())),
            Err(_) => None,
        };
        let missing = atomic::folder_of(path).ancestors().take_while(|folder| !folder.exists());
        Ok(Self { path: path.into(), file, missing_folders: missing.map(Path::to_owned).collect() })
    }

    fn restore(&self) -> io::Result<()> {
        if let Some((content, permissions)) = &self.file {
            if files::read_named(&self.path, MIB).ok().as_ref() != Some(content) {
                write(&self.path, content, Access::Readable)?;
            }
            let has_them = fs::metadata(&self.path)?.permissions() == *permissions;
            return if has_them { Ok(()) } else { fs::set_permissions(&self.path, permissions.clone()) };
        }
        atomic::remove(&self.path)?;
        self.missing_folders.iter().try_for_each(fs::remove_dir)
    }
}

fn make_folder(folder: &Path) -> io::Result<()> {
    if folder.is_dir() {
        return Ok(());
    }
    make_folder(atomic::folder_of(folder))?;
    fs::create_dir(folder)?;
    if cfg!(unix) { atomic::set_access(&File::open(folder)?, Access::Executable) } else { Ok(()) }
}

fn write(path: &Path, content: &[u8], access: Access) -> io::Result<()> {
    make_folder(atomic::folder_of(path))?;
    atomic::replace(path, content, access)
}

impl Journal {
    fn take(&mut self, step: &Step) -> Result<()> {
        let (Step::Write { path, .. } | Step::Remove { path, .. }) = step;
        self.0.push(Before::of(path).map_err(failed_to("read", path))?);
        sweep(atomic::folder_of(path));
        log::debug!("{} {}", if matches!(step, Step::Write { .. }) { "writing" } else { "removing" }, path.display());
        match step {
            Step::Write { content, access, .. } => write(path, content, *access).map_err(failed_to("write", path)),
            Step::Remove { tidies, .. } => {
                atomic::remove(path).map_err(failed_to("remove", path))?;
                if *tidies {
                    // This fails, as it should, if the folder holds anyone else's files.
                    fs::remove_dir(atomic::folder_of(path)).ok();
                }
                Ok(())
            }
        }
    }

    /// Puts back all that it can, and tells whether that was everything.
    pub(super) fn undo(self) -> bool {
        self.0.iter().rev().filter(|before| before.restore().is_err()).count() == 0
    }
}

pub(super) fn execute(steps: &[Step]) -> Result<Journal> {
    let mut journal = Journal::default();
    for step in steps {
        if let Err(error) = journal.take(step) {
            journal.undo();
            return Err(error);
        }
    }
    Ok(journal)
}
