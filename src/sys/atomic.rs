//! Writes that a crash cannot leave half done.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

#[derive(Clone, Copy)]
pub(crate) enum Access {
    /// What the umask allows.
    Usual,
    /// Everyone may read it, whatever the umask.
    Readable,
    /// Everyone may run it, whatever the umask.
    Executable,
}

#[cfg(unix)]
pub(crate) fn set_access(file: &File, access: Access) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    match access {
        Access::Usual => Ok(()),
        Access::Readable => file.set_permissions(fs::Permissions::from_mode(0o644)),
        Access::Executable => file.set_permissions(fs::Permissions::from_mode(0o755)),
    }
}

#[cfg(not(unix))]
pub(crate) fn set_access(_: &File, _: Access) -> io::Result<()> {
    Ok(())
}

const TEMPORARY_PREFIX: &str = ".truehz-";
/// Neither Nomad, systemd nor node_exporter loads a name that ends so.
const TEMPORARY_SUFFIX: &str = ".tmp";

pub(crate) fn is_temporary(name: &str) -> bool {
    name.starts_with(TEMPORARY_PREFIX) && name.ends_with(TEMPORARY_SUFFIX)
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Makes a rename or removal in the folder durable.
pub(crate) fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

pub(crate) fn temporary_beside(path: &Path) -> io::Result<tempfile::NamedTempFile> {
    let mut names = tempfile::Builder::new();
    names.prefix(TEMPORARY_PREFIX).suffix(TEMPORARY_SUFFIX).make_in(folder_of(path), |path| File::create_new(path))
}

/// Readers see the whole old file or the whole new one, also after a power cut.
pub(crate) fn replace(path: &Path, bytes: &[u8], access: Access) -> io::Result<()> {
    let mut temporary = temporary_beside(path)?;
    temporary.write_all(bytes)?;
    set_access(temporary.as_file(), access)?;
    temporary.as_file().sync_all()?;
    temporary.persist(path)?;
    sync_folder(folder_of(path))
}

/// Whether there was a file to remove.
pub(crate) fn remove(path: &Path) -> io::Result<bool> {
    if fs::symlink_metadata(path).is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
        return Ok(false);
    }
    fs::remove_file(path)?;
    sync_folder(folder_of(path)).map(|()| true)
}

/// Writes a result where the user asked. A link is followed, and a device or pipe is written to, not replaced.
pub(crate) fn write_named(path: &Path, bytes: &[u8]) -> io::Result<()> {
    match fs::metadata(path) {
        Ok(existing) if existing.is_file() => {
            let path = fs::canonicalize(path)?;
            replace(&path, bytes, Access::Usual)?;
            fs::set_permissions(path, existing.permissions())
        }
        Ok(_) => fs::write(path, bytes),
        Err(_) => replace(path, bytes, Access::Usual),
    }
}
