//! The library's public face.

use std::path::Path;
use std::time::Duration;

use crate::nomad::Version;
use crate::probe::{DURATIONS, Flow, Load};
use crate::rating::{self, Confidence, Policy};
use crate::report::{self, Report};
use crate::subject::Subject;
use crate::units::Mhz;

/// Why a machine could not be rated. Its text gives the cause, then the remedy.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

/// A machine's rating under the default policy.
#[derive(Debug)]
pub struct Figure(Report);

/// One logical CPU of a [`Figure`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct CpuFigure {
    /// The kernel's number for it.
    pub id: usize,
    /// The clock that it sustained; `None` if it was not measured.
    pub measured: Option<Mhz>,
    /// What it counts for in the total, before any cgroup quota.
    pub rated: Option<Mhz>,
}

fn rate(subject: Subject, duration: Option<Duration>) -> Result<Figure, Error> {
    let measurement =
        subject.measure(duration, Load::Light, &mut |_| Flow::Continue).map_err(|error| Error(error.to_string()))?;
    let evidence = subject.with(measurement);
    Ok(Figure(Report::new(&evidence, &rating::rate(&evidence, &Policy::default()), Version::CURRENT)))
}

/// Measures every CPU in the calling thread's affinity mask, all at once.
///
/// With no `duration` it stops when the estimate has converged, usually after a quarter of a second. It starts one
/// thread for each CPU, and changes neither the caller's affinity nor its signal handlers.
///
/// # Errors
/// If `duration` is not between 10 ms and 24 hours, or if a thread cannot be started or kept on its CPU.
pub fn measure(duration: Option<Duration>) -> Result<Figure, Error> {
    if duration.is_some_and(|duration| !DURATIONS.contains(&duration)) {
        return Err(Error("the duration must be between 10 ms and 24 hours".into()));
    }
    rate(Subject::local(None, false).map_err(Error)?, duration)
}

/// Rates another machine, from a file made by `truehz capture` or from a copy of its `/proc` and `/sys`.
///
/// # Errors
/// If `root` is neither, or is beyond the limits on size.
pub fn replay(root: &Path) -> Result<Figure, Error> {
    rate(Subject::replay(root, None, false).map_err(Error)?, None)
}

impl Figure {
    /// The figure for Nomad's `cpu_total_compute`; `None` with no measurement and no credible claim.
    pub fn total(&self) -> Option<Mhz> {
        self.0.total_compute_mhz
    }

    /// Whether the total rests on a measurement that truehz trusts. If not, [`Self::warnings`] says why.
    pub fn is_confident(&self) -> bool {
        self.0.confidence == Confidence::High
    }

    /// The CPUs that are counted, in order of id.
    pub fn cpus(&self) -> impl Iterator<Item = CpuFigure> + '_ {
        self.0.cpus.iter().map(|cpu| CpuFigure { id: cpu.id.into(), measured: cpu.measured_mhz, rated: cpu.rated_mhz })
    }

    /// Each gives a cause, then the remedy.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.0.warnings.iter().map(|warning| warning.message.as_str())
    }

    /// The whole report, as `truehz --format json` prints it.
    pub fn to_json(&self) -> String {
        report::json(&self.0)
    }
}
