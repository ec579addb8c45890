//! Provisioning a node: a pure plan from what is stored and what was measured, and the few effects that carry it out.

pub mod apply;
mod assess;
mod decide;
mod dmidecode_shim;
mod drop_in;
mod execute;
mod folder;
pub mod hardware;
mod other_configs;
mod plan;
pub mod status;
mod systemd;
pub mod unit_path;

use std::io;
use std::path::{Path, PathBuf};

pub use assess::{Assessor, SheetOptions};
pub use decide::Reason;
pub(crate) use dmidecode_shim::PathError;
pub use drop_in::Found;
pub use plan::Action;
use truehz_core::advice::{Advice, Advise};
use truehz_core::machine::SelectError;
use truehz_core::rating::Unusable;
use truehz_core::sheet::SheetError;
use truehz_probe::ProbeError;
use truehz_probe::cpuset::CpuSet;

#[derive(Debug, thiserror::Error)]
pub enum ApplyError {
    #[error("cannot {action} {}: {}{}", .path.display(), truehz_core::sys::files::cause(.error), hint(.error))]
    Io { action: &'static str, path: PathBuf, error: io::Error },
    #[error("{} was not written by truehz ({why}), and is left alone. Rename it, or move its settings to another file", .path.display())]
    Foreign { path: PathBuf, why: String },
    #[error("{} has format {format}, from a newer truehz, and is left alone. Upgrade truehz, or remove the file", .path.display())]
    Newer { path: PathBuf, format: u64 },
    #[error("another `truehz apply` is at work in {}. Try again when it has ended", .0.display())]
    Busy(PathBuf),
    #[error("--per-core would have no effect: {0}")]
    Path(#[from] PathError),
    #[error("this process may run only on CPU {mask} of {allowed}, so the CPU total would be too low")]
    NarrowMask { mask: CpuSet, allowed: CpuSet },
    #[error("the confidence is low, so the stored total was not replaced")]
    NotReplaced,
    #[error("this process has other limits than the stored total was made under, so that was not replaced")]
    OtherLimits,
    #[error("{0}. The stored total was removed, since it was not for this machine")]
    RemovedInstead(Box<ApplyError>),
    #[error("{0}")]
    Select(#[from] SelectError),
    #[error("{0}")]
    Probe(#[from] ProbeError),
    #[error("{0}")]
    Unusable(#[from] Unusable),
    #[error("{0}")]
    Sheet(#[from] SheetError),
}

impl Advise for ApplyError {
    fn advice(&self) -> Advice {
        match self {
            Self::NarrowMask { .. } => Advice::to_try("Give --cpus all, or the CPUs that you mean"),
            Self::NotReplaced => Advice::to_try("Run again, or give --total-mhz"),
            Self::OtherLimits => Advice::to_try("Run it outside this cgroup, or give --force"),
            Self::Select(error) => error.advice(),
            Self::Probe(error) => error.advice(),
            Self::Unusable(error) => error.advice(),
            Self::Sheet(error) => error.advice(),
            Self::Io { .. }
            | Self::Foreign { .. }
            | Self::Newer { .. }
            | Self::Busy(_)
            | Self::Path(_)
            | Self::RemovedInstead(_) => Advice::InMessage,
        }
    }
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
