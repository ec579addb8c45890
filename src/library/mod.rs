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

/// A message without its advice for the command line. Such advice always stands in a sentence of its own, after the cause.
pub(crate) fn without_flags(message: &str) -> String {
    let is_for_program = |sentence: &&str| !sentence.split(' ').any(|word| word.starts_with("--") || word == "`truehz");
    let (cause, advice) = message.split_at(message.find(". ").map_or(message.len(), |end| end + 2));
    let advice: String = advice.split_inclusive(". ").filter(is_for_program).collect();
    format!("{cause}{advice}").trim_end().to_owned()
}
