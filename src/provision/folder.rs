//! Nomad's configuration folder, held against other runs of truehz.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::drop_in::NotOurs;
use super::{ApplyError, DropIn, Found, failed_to};
use crate::sys::atomic::{self, Access};
use crate::sys::files::{self, MIB};

/// Nomad merges files in byte order of name, and the last one wins.
pub(super) const NAME: &str = "zz-truehz.json";
const DAMAGED_COPY: &str = "zz-truehz.json.damaged";
const LOCK_WAIT: Duration = Duration::from_secs(30);

pub(crate) struct Folder {
    path: PathBuf,
    /// The lock is on the folder itself, so it leaves no file behind, and dies with the process.
    _lock: File,
}

impl Folder {
    /// Waits for any other run, whose load would also disturb this one's measurement.
    pub(crate) fn lock(path: &Path) -> Result<Self, ApplyError> {
        let path = std::path::absolute(path).map_err(failed_to("open", path))?;
        fs::read_dir(&path).map_err(failed_to("open", &path))?;
        let lock = File::open(&path).map_err(failed_to("open", &path))?;
        let began = Instant::now();
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Self { path, _lock: lock }),
                Err(TryLockError::Error(error)) => return Err(failed_to("lock", &path)(error)),
                Err(TryLockError::WouldBlock) if began.elapsed() > LOCK_WAIT => return Err(ApplyError::Busy(path)),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(20)),
            }
        }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn drop_in_path(&self) -> PathBuf {
        self.path.join(NAME)
    }

    /// Fails if the file is there and is not truehz's to replace.
    pub(crate) fn read(&self) -> Result<Found, ApplyError> {
        let path = self.drop_in_path();
        match fs::symlink_metadata(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Found::Absent),
            Ok(metadata) if !metadata.is_file() => {
                return Err(ApplyError::Foreign { path, why: "it is not a regular file".into() });
            }
            _ => {}
        }
        match Found::parse(&files::read_named(&path, MIB).map_err(failed_to("read", &path))?) {
            Ok(found) => Ok(found),
            Err(NotOurs::Foreign(why)) => Err(ApplyError::Foreign { path, why }),
            Err(NotOurs::Newer(format)) => Err(ApplyError::Newer { path, format }),
        }
    }

    pub(crate) fn write(&self, drop_in: &DropIn) -> Result<(), ApplyError> {
        let path = self.drop_in_path();
        atomic::replace(&path, drop_in.to_json().as_bytes(), Access::Readable).map_err(failed_to("write", &path))
    }

    pub(crate) fn remove(&self) -> Result<bool, ApplyError> {
        atomic::remove(&self.drop_in_path()).map_err(failed_to("remove", &self.drop_in_path()))
    }

    /// The damage may be someone's edit, so it is kept under a name that Nomad does not load. A link needs no space.
    pub(crate) fn keep_damaged_copy(&self) -> Result<PathBuf, ApplyError> {
        let copy = self.path.join(DAMAGED_COPY);
        self.remove_damaged_copy()?;
        fs::hard_link(self.drop_in_path(), &copy).map_err(failed_to("write", &copy)).map(|()| copy)
    }

    pub(crate) fn remove_damaged_copy(&self) -> Result<bool, ApplyError> {
        let copy = self.path.join(DAMAGED_COPY);
        atomic::remove(&copy).map_err(failed_to("remove", &copy))
    }

    pub(crate) fn sweep(&self) {
        sweep(&self.path);
    }
}

/// Removes the temporary files of runs that were killed. They do no harm, so neither does failing to.
pub(super) fn sweep(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_str().is_some_and(atomic::is_temporary) {
            fs::remove_file(entry.path()).ok();
        }
    }
}
