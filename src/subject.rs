//! The machine being looked at, this one or another: joins what `host` reads to what `probe` measures.

use std::path::Path;
use std::time::Duration;

use crate::cpuset::CpuSet;
use crate::host::smbios::{Smbios, SmbiosError};
use crate::host::{Host, Root, capture};
use crate::probe::{self, Flow, Load, Measurement, Plan, ProbeError, Progress, Run};
use crate::rating::Evidence;
use crate::units::Mhz;

pub(crate) type GivenSmbios = Option<Result<Smbios, SmbiosError>>;

/// A measurement, or why there is none.
pub(crate) type Measured = Result<Measurement, String>;

enum Clock {
    Live,
    Stored(Measured),
    Assumed(Mhz),
}

pub(crate) struct Subject {
    pub root: Root,
    pub host: Host,
    /// The CPUs to count.
    pub cpus: CpuSet,
    clock: Clock,
}

impl Subject {
    fn new(mut root: Root, smbios: GivenSmbios, records: bool, clock: Clock) -> Result<Self, String> {
        if records {
            root.start_recording();
        }
        let host = Host::read(&root, smbios).map_err(|error| error.to_string())?;
        Ok(Self { cpus: host.topology.affinity.clone(), root, host, clock })
    }

    /// With `records`, the root keeps what is read, for a capture.
    pub(crate) fn local(smbios: GivenSmbios, records: bool) -> Result<Self, String> {
        Self::new(Root::local(), smbios, records, Clock::Live)
    }

    pub(crate) fn replay(path: &Path, smbios: GivenSmbios, records: bool) -> Result<Self, String> {
        let unusable = |cause: String| format!("cannot use {} as a root: {cause}", path.display());
        let replay = capture::open(path).map_err(|error| unusable(error.to_string()))?;
        let mut subject = Self::new(replay.root, smbios.or(replay.smbios), records, Clock::Stored(replay.measurement))
            .map_err(unusable)?;
        subject.cpus = replay.cpus.unwrap_or(subject.cpus);
        Ok(subject)
    }

    pub(crate) fn assume(&mut self, clock: Mhz) {
        self.clock = Clock::Assumed(clock);
    }

    pub(crate) fn is_local(&self) -> bool {
        matches!(self.clock, Clock::Live)
    }

    /// Counts these CPUs instead. They may lie outside the affinity mask, but not outside the cpuset.
    pub(crate) fn select(&mut self, cpus: CpuSet) -> Result<(), String> {
        let topology = &self.host.topology;
        if let Some(refused) = cpus.outside(&topology.allowed) {
            return Err(match refused.outside(&topology.online) {
                Some(unknown) => {
                    format!("CPU {unknown} is offline or does not exist. Choose from {}", topology.allowed)
                }
                None => format!("CPU {refused} is outside this process's cpuset. Choose from {}", topology.allowed),
            });
        }
        self.cpus = cpus;
        Ok(())
    }

    /// Runs the probe on this machine.
    pub(crate) fn run(
        &self,
        cpus: CpuSet,
        duration: Option<Duration>,
        load: Load,
        witness: bool,
        watch: &mut dyn FnMut(Progress) -> Flow,
    ) -> Result<Run, ProbeError> {
        let core_types = self.host.sysctl.levels.iter().map(|(_, count)| *count).collect();
        let throttled = &|| self.host.cgroup.throttled(&self.root);
        probe::run(&Plan { cpus, duration, load, witness, core_types, throttled }, watch)
    }

    /// Fails if the probe could not do its work. That a machine cannot be measured at all is not a failure.
    pub(crate) fn measure(
        &self,
        duration: Option<Duration>,
        load: Load,
        watch: &mut dyn FnMut(Progress) -> Flow,
    ) -> Result<Measured, ProbeError> {
        Ok(match &self.clock {
            Clock::Assumed(clock) => Ok(Measurement::assumed(*clock, self.cpus.iter())),
            Clock::Stored(Ok(stored)) => Ok(Measurement {
                cpus: self.cpus.iter().filter_map(|cpu| stored.of(cpu).cloned()).collect(),
                ..stored.clone()
            }),
            Clock::Stored(Err(reason)) => Err(reason.clone()),
            Clock::Live => match self.run(self.cpus.clone(), duration, load, false, watch) {
                Err(ProbeError::Unsupported) => Err(ProbeError::Unsupported.to_string()),
                Err(ProbeError::Counter) => Err(ProbeError::Counter.to_string()),
                run => Ok(run?.measurement),
            },
        })
    }

    pub(crate) fn with(self, measurement: Measured) -> Evidence {
        Evidence { host: self.host, cpus: self.cpus, measurement }
    }
}
