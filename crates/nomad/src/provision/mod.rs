//! Provisioning a node: a pure plan from what is stored and what was measured, and the few effects that carry it out.

mod agent;
pub mod apply;
mod dmidecode_shim;
mod execute;
mod folder;
mod guard;
mod occupancy;
mod other_configs;
mod plan;
mod review;
pub mod status;
mod systemd;
pub mod unit_path;

use std::io;
use std::path::Path;

pub use crate::decide::Reason;
use anyhow::anyhow;
pub use occupancy::Guard;
pub use plan::Action;
pub use review::{Reviewer, SheetOptions};
use truehz_core::sys::files;

fn failed_to(action: &str, path: &Path) -> impl FnOnce(io::Error) -> anyhow::Error {
    move |error| {
        let hint = match error.kind() {
            io::ErrorKind::PermissionDenied => ". Run it as root",
            io::ErrorKind::NotFound => ". Create the folder, or name another",
            _ => "",
        };
        anyhow!("cannot {action} {}: {}{hint}", path.display(), files::cause(&error))
    }
}

/// The error for a file that is in truehz's way, and is someone else's.
fn foreign(path: &Path, why: &str) -> anyhow::Error {
    anyhow!(
        "{} was not written by truehz ({why}), and is left alone. Rename it, or move its settings to another file",
        path.display()
    )
}
