//! Watches the machine around a closure.

use truehz_core::machine::Machine;
use truehz_core::watch::verdict::Change;
use truehz_core::watch::{Subject, WatchVerdict, Watcher};
use truehz_probe::units::{Mhz, Share};

use crate::error::{Error, ErrorKind};

/// What the machine gave while a closure ran, on the CPUs that this process used.
pub struct Watched(truehz_probe::watch::Summary);

/// Runs `work` on the calling thread, and samples the machine lightly until it returns, as `truehz watch -- COMMAND` does.
///
/// All threads of this process, and the processes that it starts, count as the workload. It starts one sleeping thread
/// for each CPU, and changes neither the caller's affinity nor its signal handlers.
///
/// ```no_run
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
    let machine = Machine::local(None, false).map_err(|error| Error::unreadable(&error))?;
    let watched = || {
        let mut watcher = Watcher::start(truehz_core::watch::setup(&machine, Subject::Command))?;
        Ok((watcher.around(work, |_| ())?, Watched(watcher.finish())))
    };
    watched().map_err(|error: truehz_probe::ProbeError| Error::new(ErrorKind::Probe, error))
}

impl Watched {
    /// Steady or disturbed. `None` if the closure took under 0.2 s, or the timings show no real clock.
    pub fn verdict(&self) -> Option<WatchVerdict> {
        self.0.verdict
    }

    /// The clock, the sharing of the core and the lost time as one number. It is comparable only on identical machines.
    pub fn speed(&self) -> Option<f64> {
        self.0.whole.conditions.speed
    }

    /// The mean clock.
    pub fn clock(&self) -> Option<Mhz> {
        self.0.whole.conditions.clock_mhz
    }

    /// The part of the core that its other hardware thread took.
    pub fn shared_core(&self) -> Option<Share> {
        self.0.whole.conditions.shared_core_share
    }

    /// The time lost to steal, a CPU quota and other processes. Only Linux tells it.
    pub fn lost(&self) -> Option<Share> {
        self.0.whole.conditions.lost_share
    }

    /// How the machine's speed changed: -0.1 is 10% slower. `None` if either run has no verdict.
    pub fn speed_change_since(&self, earlier: &Self) -> Option<f64> {
        self.verdict().and(earlier.verdict())?;
        Change::between(&earlier.0.whole.conditions, &self.0.whole.conditions).map(|change| change.speed)
    }
}
