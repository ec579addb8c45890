//! The library's public face.

mod figure;
mod options;
mod watch;

use std::path::Path;
use std::time::Duration;

pub use figure::{CoreGroup, CpuFigure, Figure};
pub use options::{Cancel, Options};
pub use watch::watch;

use crate::error::Error;

/// Measures every CPU in the calling thread's affinity mask, all at once.
///
/// With no `duration` it stops when the estimate has converged, usually after a quarter of a second. It starts one
/// thread for each CPU, and changes neither the caller's affinity nor its signal handlers.
///
/// # Errors
/// If `duration` is not between 10 ms and 24 hours, or if a thread cannot be started or kept on its CPU.
pub fn measure(duration: Option<Duration>) -> Result<Figure, Error> {
    match duration {
        Some(duration) => Options::new().duration(duration).measure(),
        None => Options::new().measure(),
    }
}

/// Rates another machine, from a file made by `truehz capture` or from a copy of its `/proc` and `/sys`.
///
/// # Errors
/// If `root` is neither, or is beyond the limits on size.
pub fn replay(root: &Path) -> Result<Figure, Error> {
    Options::new().replay(root)
}
