//! File locks between runs of truehz. They are released when the process exits.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use procfs_core::process::Stat;
use procfs_core::{FromRead, Locks, Uptime};
use truehz_probe::sys::SECONDS_PER_TICK;

const POLL: Duration = Duration::from_millis(10);

pub struct Lock {
    _file: File,
}

/// Locks the file. Fails with `TimedOut` if another run holds it for longer than `wait`.
fn take(file: File, wait: Duration) -> io::Result<Lock> {
    let began = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(Lock { _file: file }),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if began.elapsed() > wait => {
                return Err(io::Error::new(io::ErrorKind::TimedOut, "another run of truehz holds it"));
            }
            Err(TryLockError::WouldBlock) => std::thread::sleep(POLL),
        }
    }
}

fn lock_file(path: &Path) -> io::Result<File> {
    // Windows refuses to lock a file that is open only for appending.
    match File::options().read(true).write(true).create(true).truncate(false).open(path) {
        // Another user created the file. Read access is enough to lock it, except over NFS.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied && path.exists() => File::open(path),
        opened => opened,
    }
}

impl Lock {
    /// Locks a folder. On Unix the lock is on the folder itself, and leaves no file behind.
    pub fn on_folder(folder: &Path, wait: Duration) -> io::Result<Self> {
        take(if cfg!(unix) { File::open(folder)? } else { lock_file(&folder.join(".truehz.lock"))? }, wait)
    }

    /// Locks a hidden file next to `file`, since `file` is replaced by renaming and may be on NFS, which locks
    /// only files that are open for writing.
    pub fn beside(file: &Path, wait: Duration) -> io::Result<Self> {
        let mut name = PathBuf::from(".").into_os_string();
        name.extend([file.file_name().unwrap_or_default(), ".lock".as_ref()]);
        take(lock_file(&file.with_file_name(name))?, wait)
    }
}

/// When the process started that holds a lock on a file. Only Linux tells.
pub fn holder_started_at(file: &Path) -> Option<SystemTime> {
    let inode = cfg_select! {
        unix => std::os::unix::fs::MetadataExt::ino(&file.metadata().ok()?),
        _ => file.metadata().ok().and(None::<u64>)?,
    };
    let Locks(locks) = Locks::from_file("/proc/locks").ok()?;
    let holder = locks.iter().find(|lock| lock.inode == inode)?.pid?;
    let since_boot = Stat::from_file(format!("/proc/{holder}/stat")).ok()?.starttime as f64 * SECONDS_PER_TICK;
    let age = Uptime::from_file("/proc/uptime").ok()?.uptime - since_boot;
    SystemTime::now().checked_sub(Duration::try_from_secs_f64(age).ok()?)
}
