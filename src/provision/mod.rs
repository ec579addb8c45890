//! Provisioning a node: the drop-in, when it changes, and what stands around it.

mod decide;
mod dmidecode_shim;
mod drop_in;
mod folder;
mod other_configs;

use std::io;
use std::path::{Path, PathBuf};

pub(crate) use decide::{Decision, Reason, Rules, decide};
pub(crate) use dmidecode_shim::Shim;
pub(crate) use drop_in::{DropIn, Extras, Found, HeldFigure, fingerprint, policy_key};
pub(crate) use folder::Folder;
pub(crate) use other_configs::OtherConfigs;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ApplyError {
    #[error("cannot {action} {}: {}{}", .path.display(), crate::sys::files::cause(.error), hint(.error))]
    Io { action: &'static str, path: PathBuf, error: io::Error },
    #[error("{} was not written by truehz ({why}), and is left alone. Rename it, or move its settings to another file", .path.display())]
    Foreign { path: PathBuf, why: String },
    #[error("{} has format {format}, from a newer truehz, and is left alone. Upgrade truehz, or remove the file", .path.display())]
    Newer { path: PathBuf, format: u64 },
    #[error("another `truehz apply` is at work in {}. Try again when it has ended", .0.display())]
    Busy(PathBuf),
    #[error("--per-core would have no effect: {0}")]
    NoEffect(String),
}

fn hint(error: &io::Error) -> &'static str {
    match error.kind() {
        io::ErrorKind::PermissionDenied => ". Run it as root",
        io::ErrorKind::NotFound => ". Create the folder, or name another",
        _ => "",
    }
}

fn failed_to(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> ApplyError {
    let path = path.to_owned();
    move |error| ApplyError::Io { action, path, error }
}
