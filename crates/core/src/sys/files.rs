//! File reads with a size limit.

use std::fs::File;
use std::io;
use std::io::Read;
use std::path::Path;

pub(crate) const KIB: u64 = 1 << 10;
pub const MIB: u64 = 1 << 20;

pub(crate) fn too_large(limit: u64) -> io::Error {
    let size = if limit >= MIB { format!("{} MiB", limit / MIB) } else { format!("{} KiB", limit / KIB) };
    io::Error::new(io::ErrorKind::FileTooLarge, format!("larger than the limit of {size}"))
}

pub fn read_limited(source: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit { Err(too_large(limit)) } else { Ok(bytes) }
}

/// Reads a file that the user named; `-` is standard input.
pub fn read_named(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    if path == Path::new("-") {
        read_limited(io::stdin().lock(), limit)
    } else {
        read_limited(File::open(path)?, limit)
    }
}

/// An error's message without the errno or path: "No space left on device".
pub fn cause(error: &io::Error) -> String {
    let text = error.to_string();
    let end = [" (os error", " at path "].iter().filter_map(|tail| text.find(tail)).min();
    text[..end.unwrap_or(text.len())].to_owned()
}

/// The same as an error, for `?`.
pub fn plain(error: io::Error) -> anyhow::Error {
    anyhow::Error::msg(cause(&error))
}
