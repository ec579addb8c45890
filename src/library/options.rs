//! What a program may choose.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use truehz_core::assess::assess;
use truehz_core::judge::Thresholds;
use truehz_core::machine::Machine;
use truehz_core::rating::{Basis, Policy};
use truehz_nomad::{Report, Version};
use truehz_probe::cpuset::{CpuId, CpuSet, MAX_CPUS};
use truehz_probe::measurement::Load;
use truehz_probe::{DURATIONS, Flow, ProbeError, Span};

use super::Figure;
use crate::error::{Error, ErrorKind};

/// Ends a run from another thread, within about 20 ms. Its clones share one switch.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// One that has not been used.
    pub fn new() -> Self {
        Self::default()
    }

    /// Ends every run that was given this, now or later, with [`ErrorKind::Cancelled`].
    pub fn cancel(&self) {
        self.0.store(true, Relaxed);
    }
}

/// How to measure and rate. The defaults are those of the `truehz` command.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    cpus: Option<Vec<usize>>,
    load: Load,
    duration: Option<Duration>,
    basis: Basis,
    work: bool,
    cancel: Cancel,
}

fn cpu_set(ids: &[usize]) -> Result<CpuSet, Error> {
    let in_range = |id: &usize| CpuId::try_from(*id).ok().filter(|id| *id < MAX_CPUS);
    let set: Option<CpuSet> = ids.iter().map(in_range).collect();
    set.and_then(CpuSet::non_empty).ok_or_else(|| Error::invalid(format!("choose one or more CPUs, below {MAX_CPUS}")))
}

impl Options {
    /// The CPUs of the affinity mask, under light load, until the estimate converges, on the measured basis.
    pub fn new() -> Self {
        Self::default()
    }

    /// The CPUs to measure and count, by the kernel's numbers. They may lie outside the affinity mask.
    pub fn cpus(self, cpus: impl IntoIterator<Item = usize>) -> Self {
        Self { cpus: Some(cpus.into_iter().collect()), ..self }
    }

    /// What the CPUs do between timed slices.
    pub fn load(self, load: Load) -> Self {
        Self { load, ..self }
    }

    /// A fixed time to measure for, from 10 ms to 24 hours.
    pub fn duration(self, duration: Duration) -> Self {
        Self { duration: Some(duration), ..self }
    }

    /// What the total rests on.
    pub fn basis(self, basis: Basis) -> Self {
        Self { basis, ..self }
    }

    /// Whether to measure work too, whatever the basis. The run then takes about half a second.
    pub fn work(self, work: bool) -> Self {
        Self { work, ..self }
    }

    /// Lets another thread end the run.
    pub fn cancelled_by(self, cancel: &Cancel) -> Self {
        Self { cancel: cancel.clone(), ..self }
    }

    /// Measures and rates this machine, as [`measure`](crate::measure) does.
    ///
    /// # Errors
    /// See [`ErrorKind`].
    pub fn measure(&self) -> Result<Figure, Error> {
        self.rate(Machine::local(None, false).map_err(|error| Error::new(ErrorKind::Unreadable, error))?)
    }

    /// Rates a capture or a copied tree, as [`replay`](crate::replay) does. The load and the duration are the capture's.
    ///
    /// # Errors
    /// See [`ErrorKind`].
    pub fn replay(&self, root: &Path) -> Result<Figure, Error> {
        self.rate(
            truehz_core::input::machine_at(root, None, false)
                .map_err(|error| Error::new(ErrorKind::Unreadable, error))?,
        )
    }

    fn rate(&self, mut machine: Machine) -> Result<Figure, Error> {
        if self.duration.is_some_and(|duration| !DURATIONS.contains(&duration)) {
            return Err(Error::invalid("the duration must be between 10 ms and 24 hours"));
        }
        if self.basis == Basis::Override {
            return Err(Error::invalid("an override is an operator's own value, and cannot be measured"));
        }
        if let Some(ids) = &self.cpus {
            machine.select(cpu_set(ids)?).map_err(Error::invalid)?;
        }
        let span = self.duration.map_or(Span::ADAPTIVE, Span::exactly);
        let policy = Policy { basis: self.basis, load: self.load, ..Policy::default() };
        let request = policy.request(span, self.work);
        let measured = match machine.measure(request, &mut |_| Flow::stop_if(self.cancel.0.load(Relaxed))) {
            Ok(measured) => measured,
            Err(error @ ProbeError::Cancelled) => return Err(Error::new(ErrorKind::Cancelled, error)),
            Err(error) => return Err(Error::new(ErrorKind::Probe, error)),
        };
        let assessment = assess(machine.with(&measured), &policy, &Thresholds::DEFAULT, None).assessment;
        Ok(Figure::new(Report::new(assessment, &machine.host, Version::CURRENT, None)))
    }
}
