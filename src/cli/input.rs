//! Files that the user names.

use std::path::Path;

use truehz_core::sys::files;

use super::Stop;

/// Reads and parses one, or says what it was wanted as and why it will not do. `-` is standard input.
pub(super) fn read<T, E: Into<anyhow::Error>>(
    path: &Path,
    limit: u64,
    what: &str,
    parse: impl FnOnce(&[u8]) -> Result<T, E>,
) -> Result<T, Stop> {
    let bytes = files::read_named(path, limit).map_err(|error| files::cause(&error));
    bytes
        .and_then(|bytes| parse(&bytes).map_err(|error| super::stop::explain(&error.into())))
        .map_err(|cause| Stop::Failed(format!("cannot use {} as {what}: {cause}", path.display())))
}
