//! Watches the machine around a closure.

use truehz_core::machine::Machine;
use truehz_core::watch::Subject;
use truehz_probe::Watched;

use crate::error::{Error, ErrorKind};

/// Runs `work` on the calling thread, and samples the machine lightly until it returns, as `truehz watch -- COMMAND` does.
///
/// All threads of this process, and the processes that it starts, count as the workload. It starts one sleeping thread
/// for each CPU, and changes neither the caller's affinity nor its signal handlers.
///
/// ```
/// # fn benchmark() {}
/// let (_, before) = truehz::watch(benchmark)?;
/// let (_, after) = truehz::watch(benchmark)?;
/// if let Some(change) = after.speed_change_since(&before) {
///     println!("the machine itself changed by {:+.0}%", change * 100.0);
/// }
/// # Ok::<(), truehz::Error>(())
/// ```
///
/// # Errors
/// If a thread cannot be started or kept on its CPU, or the target has no probe. `work` has then not run.
pub fn watch<T>(work: impl FnOnce() -> T) -> Result<(T, Watched), Error> {
    let machine = Machine::local(None, false).map_err(|error| Error::new(ErrorKind::Unreadable, error))?;
    Watched::of(truehz_core::watch::setup(&machine, Subject::Command), work)
        .map_err(|error| Error::new(ErrorKind::Probe, error))
}
