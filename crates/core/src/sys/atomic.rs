//! Writes that a crash cannot leave half done.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

#[derive(Clone, Copy, Debug)]
pub enum Access {
    /// What the umask allows.
    Usual,
    /// Only its owner may read it.
    Private,
    /// Everyone may read it, whatever the umask.
    Readable,
    /// Everyone may run it, whatever the umask.
    Executable,
}

#[cfg(unix)]
pub fn set_access(file: &File, access: Access) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    match access {
        Access::Usual => Ok(()),
        Access::Private => file.set_permissions(fs::Permissions::from_mode(0o600)),
        Access::Readable => file.set_permissions(fs::Permissions::from_mode(0o644)),
        Access::Executable => file.set_permissions(fs::Permissions::from_mode(0o755)),
    }
}

/// Whether everyone may run the file.
#[cfg(unix)]
pub fn is_executable(path: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    fs::metadata(path).is_ok_and(|found| found.permissions().mode() & 0o555 == 0o555)
}

#[cfg(not(unix))]
pub fn is_executable(path: &Path) -> bool {
    path.is_file()
}

#[cfg(not(unix))]
pub fn set_access(_: &File, _: Access) -> io::Result<()> {
    Ok(())
}

const TEMPORARY_PREFIX: &str = ".truehz-";
/// The suffix of temporary files. The programs that load whole folders, such as systemd and node_exporter, ignore files that end in it.
const TEMPORARY_SUFFIX: &str = ".tmp";

pub fn is_temporary(name: &str) -> bool {
    name.starts_with(TEMPORARY_PREFIX) && name.ends_with(TEMPORARY_SUFFIX)
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Makes a rename or removal in the folder durable.
fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

fn temporary_beside(path: &Path, bytes: &[u8]) -> io::Result<tempfile::NamedTempFile> {
    let mut temporary = tempfile::Builder::new()
        .prefix(TEMPORARY_PREFIX)
        .suffix(TEMPORARY_SUFFIX)
        .make_in(folder_of(path), |path| File::create_new(path))?;
    temporary.write_all(bytes)?;
    Ok(temporary)
}

/// Replaces a file atomically: readers see the whole old file or the whole new one, even after a power cut.
pub fn replace(path: &Path, bytes: &[u8], access: Access) -> io::Result<()> {
    let temporary = temporary_beside(path, bytes)?;
    set_access(temporary.as_file(), access)?;
    commit(temporary, path)
}

fn commit(temporary: tempfile::NamedTempFile, path: &Path) -> io::Result<()> {
    temporary.as_file().sync_all()?;
    let mut temporary = temporary.into_temp_path();
    // On Windows a file cannot be replaced while a reader or a virus scanner has it open.
    let mut retries = if cfg!(windows) { 40 } else { 0 };
    while let Err(failure) = temporary.persist(path) {
        if retries == 0 {
            return Err(failure.error);
        }
        (temporary, retries) = (failure.path, retries - 1);
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    sync_folder(folder_of(path))
}

/// Removes a file durably, and returns whether it existed.
pub fn remove(path: &Path) -> io::Result<bool> {
    if fs::symlink_metadata(path).is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
        return Ok(false);
    }
    fs::remove_file(path)?;
    sync_folder(folder_of(path)).map(|()| true)
}

/// Whether the path names one of this process's file descriptors, which may have been opened for appending.
fn is_descriptor(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"].iter().any(|name| path.starts_with(name))
}

/// Where a path leads after any symbolic links, even if nothing is there yet.
pub(crate) fn link_target(path: &Path) -> io::Result<PathBuf> {
    const MOST_LINKS: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        let Ok(target) = fs::read_link(&path) else { return Ok(path) };
        path = folder_of(&path).join(target);
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

/// A path without links or dots, even if nothing is there yet.
pub fn real_path(path: &Path) -> PathBuf {
    let target = link_target(path).unwrap_or_else(|_| path.into());
    let in_real_folder = || Some(folder_of(&target).canonicalize().ok()?.join(target.file_name()?));
    target.canonicalize().ok().or_else(in_real_folder).unwrap_or(target.clone())
}

/// Whether writing to `output` would replace the file at `other`, under any name. A device or a stream is never replaced.
pub fn is_same_file(output: &Path, other: &Path) -> bool {
    if !output.exists() {
        return real_path(output) == real_path(other);
    }
    is_replaced(output) && other.is_file() && same_file::is_same_file(output, other).unwrap_or(false)
}

/// Whether a write to this path would take the place of an existing file's content.
pub fn is_replaced(path: &Path) -> bool {
    !is_descriptor(path) && path.is_file()
}

/// Opens a file that is written as a run goes on. A stream such as `/dev/stdout` is appended to.
pub fn create_log(path: &Path) -> io::Result<File> {
    if is_descriptor(path) { File::options().append(true).open(path) } else { File::create(path) }
}

/// Replaces a file that several users may write. It keeps its mode, and its group and owner as far as this user may set
/// them. Unlike [`write_named`], this never writes in place.
pub(crate) fn replace_shared(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let temporary = temporary_beside(path, bytes)?;
    match fs::metadata(path) {
        Ok(existing) => {
            #[cfg(unix)]
            {
                use std::os::unix::fs::{MetadataExt, fchown};
                fchown(temporary.as_file(), None, Some(existing.gid())).ok();
                fchown(temporary.as_file(), Some(existing.uid()), None).ok();
            }
            temporary.as_file().set_permissions(existing.permissions())?;
        }
        Err(_) => set_access(temporary.as_file(), Access::Readable)?,
    }
    commit(temporary, path)
}

/// Fails if a small file cannot be written in the folder of `path`, for want of rights or of space.
pub fn check_room_beside(path: &Path) -> io::Result<()> {
    temporary_beside(path, &[b' '; 4096]).map(drop)
}

fn replace_keeping(path: &Path, bytes: &[u8], existing: &fs::Metadata) -> io::Result<()> {
    let temporary = temporary_beside(path, bytes)?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        fchown(temporary.as_file(), Some(existing.uid()), Some(existing.gid()))?;
    }
    temporary.as_file().set_permissions(existing.permissions())?;
    commit(temporary, path)
}

/// Whether the error means that the file cannot be replaced: it is a mount point, or keeping its owner needs root.
fn is_irreplaceable(error: &io::Error) -> bool {
    use io::ErrorKind::{CrossesDevices, PermissionDenied, ReadOnlyFilesystem, ResourceBusy};
    cfg!(unix) && matches!(error.kind(), ResourceBusy | CrossesDevices | PermissionDenied | ReadOnlyFilesystem)
}

/// Writes output to a path that the user gave. A link is followed, and a file keeps its owner and mode. A file that
/// cannot be replaced atomically is written in place.
pub fn write_named(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if path == Path::new("/dev/stdout") {
        return io::stdout().write_all(bytes).and_then(|()| io::stdout().flush());
    }
    match fs::metadata(path) {
        Ok(existing) if is_descriptor(path) || !existing.is_file() => {
            File::options().append(true).open(path)?.write_all(bytes)
        }
        Ok(existing) => match replace_keeping(&fs::canonicalize(path)?, bytes, &existing) {
            Err(error) if is_irreplaceable(&error) => fs::write(path, bytes),
            replaced => replaced,
        },
        Err(_) => replace(&link_target(path)?, bytes, Access::Usual),
    }
}

/// Checks that the path is writable, so that a wrong one fails before a long run or a change, not after it.
pub fn check_writable(path: &Path) -> io::Result<()> {
    match fs::metadata(path) {
        Ok(existing) if existing.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        Ok(existing) if is_descriptor(path) || !existing.is_file() => Ok(()),
        Ok(_) if File::options().append(true).open(path).is_ok() => Ok(()),
        _ => temporary_beside(&link_target(path)?, &[]).map(drop),
    }
}
