//! The machine being looked at, this one or another: joins what `host` reads to what a meter measures.

mod one_core;

use std::cell::Cell;

use anyhow::Result;
pub use one_core::Alone;
use truehz_probe::cpuset::CpuSet;
use truehz_probe::measurement::{Measurement, Run};
use truehz_probe::units::Mhz;
use truehz_probe::{OnProgress, Plan, ProbeError, Request};

use crate::BadUsage;
use crate::causes::{Controls, Events, Monitor};
use crate::host::smbios::{Smbios, SmbiosError};
use crate::host::{Host, Root};

pub type GivenSmbios = Option<Result<Smbios, SmbiosError>>;

pub(crate) const ONLY_CLAIMS: &str =
    "these files hold only what the machine states. Run `truehz capture` on that machine";

/// Another machine, loaded from a folder or a capture: its files, and the data in the manifest.
pub struct Replay {
    pub root: Root,
    pub label: Option<String>,
    pub cpus: Option<CpuSet>,
    /// In the order in which they were taken. There is at least one.
    pub measurements: Vec<Result<Measurement, String>>,
    pub events: Option<Events>,
    pub smbios: Option<Result<Smbios, SmbiosError>>,
}

impl Replay {
    /// A machine of which only files are known.
    pub fn of_claims(root: Root) -> Self {
        Self { root, label: None, cpus: None, measurements: vec![Err(ONLY_CLAIMS.into())], events: None, smbios: None }
    }
}

/// What one run gave.
#[derive(Clone, Debug)]
pub struct Measured {
    /// The measurement, or why there is none.
    pub measurement: Result<Measurement, String>,
    pub events: Events,
}

impl From<Result<Measurement, String>> for Measured {
    fn from(measurement: Result<Measurement, String>) -> Self {
        Self { measurement, events: Events::default() }
    }
}

/// Where measurements come from. Whole commands run on any of these, so they can be tested without timing anything.
enum Meter {
    Probe,
    /// A capture's measurements, in order. The last one is repeated.
    Script {
        measurements: Vec<Result<Measurement, String>>,
        /// `None` for a copied tree, and for a capture from before 0.4.
        events: Box<Option<Events>>,
        taken: Cell<usize>,
    },
    Assumed(Mhz),
}

pub struct Machine {
    pub root: Root,
    pub host: Host,
    /// Its settings when it was read.
    pub controls: Controls,
    /// The operator's name for it.
    pub label: Option<String>,
    /// The CPUs to count.
    pub cpus: CpuSet,
    meter: Meter,
}

/// All that is known of one machine.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub host: &'a Host,
    pub controls: &'a Controls,
    pub label: Option<&'a str>,
    /// The CPUs to count.
    pub cpus: &'a CpuSet,
    /// The measurement, or why there is none.
    pub measurement: &'a Result<Measurement, String>,
    pub events: &'a Events,
    /// Whether the measurement took long enough to show what a workload would get.
    pub is_long_run: bool,
}

impl Evidence<'_> {
    /// The quota in CPUs, if it is less than the CPUs counted.
    pub fn binding_quota(&self) -> Option<f64> {
        self.host.cgroup.quota.filter(|quota| *quota < self.cpus.len() as f64)
    }
}

impl Machine {
    fn new(mut root: Root, smbios: GivenSmbios, records: bool, meter: Meter) -> Result<Self> {
        if records {
            root.start_recording();
        }
        let host = Host::read(&root, smbios)?;
        let topology = &host.topology;
        let quota = host.cgroup.quota.map_or("none".into(), |cpus| format!("{cpus} CPUs"));
        log::debug!(
            "CPUs: online {}, cpuset {}, affinity {}; quota {quota}",
            topology.online,
            topology.allowed,
            topology.affinity
        );
        Ok(Self {
            cpus: host.topology.affinity.clone(),
            controls: Controls::read(&root, &host),
            label: None,
            root,
            host,
            meter,
        })
    }

    /// With `records`, the root keeps what is read, for a capture.
    pub fn local(smbios: GivenSmbios, records: bool) -> Result<Self> {
        Self::new(Root::local(), smbios, records, Meter::Probe)
    }

    /// A machine of which only these files are known.
    pub fn of_files(root: Root) -> Result<Self> {
        Self::of_replay(Replay::of_claims(root), None, false)
    }

    pub fn of_replay(replay: Replay, smbios: GivenSmbios, records: bool) -> Result<Self> {
        let meter =
            Meter::Script { measurements: replay.measurements, events: Box::new(replay.events), taken: Cell::new(0) };
        let mut machine = Self::new(replay.root, smbios.or(replay.smbios), records, meter)?;
        machine.label = replay.label;
        machine.cpus = replay.cpus.unwrap_or(machine.cpus);
        Ok(machine)
    }
    pub fn assume(&mut self, clock: Mhz) {
        self.meter = Meter::Assumed(clock);
    }
    pub fn is_local(&self) -> bool {
        matches!(self.meter, Meter::Probe)
    }

    /// Counts these CPUs instead. They may lie outside the affinity mask, but not outside the cpuset.
    pub fn select(&mut self, cpus: CpuSet) -> Result<(), BadUsage> {
        let topology = &self.host.topology;
        if let Some(refused) = cpus.outside(&topology.allowed) {
            let problem = match refused.outside(&topology.online) {
                Some(absent) => format!("CPU {absent} is offline or does not exist"),
                None => format!("CPU {refused} is outside this process's cpuset"),
            };
            return Err(BadUsage(format!("{problem}. Choose from {}", topology.allowed)));
        }
        self.cpus = cpus;
        Ok(())
    }

    /// The counted CPUs of the fastest type. Favoured cores of one type differ by up to 12%.
    pub fn fastest_cpus(&self) -> CpuSet {
        let top = self.cpus.iter().filter_map(|cpu| self.host.maximum(cpu)).max();
        let is_fast = |cpu: &_| self.host.maximum(*cpu).zip(top).is_none_or(|(own, top)| own.is_within(0.12, top));
        self.cpus.iter().filter(is_fast).collect()
    }

    pub fn monitor(&self) -> Monitor {
        Monitor::start(&self.root, &self.host, &self.cpus, self.is_local())
    }

    /// Runs the probe on this machine.
    pub fn run(&self, cpus: CpuSet, request: Request, on_progress: OnProgress) -> Result<Run, ProbeError> {
        let core_types = self.host.sysctl.levels.iter().map(|(_, count)| *count).collect();

        truehz_probe::run(&Plan { cpus, request, core_types }, on_progress)
    }

    /// Fails if the probe could not do its work. That a machine cannot be measured at all is not a failure.
    pub fn measure(&self, request: Request, on_progress: OnProgress) -> Result<Measured, ProbeError> {
        log::debug!(
            "measuring CPU {} under {} load, for {:?} to {:?}",
            self.cpus,
            request.load,
            request.span.least,
            request.span.most
        );
        if let Meter::Script { events, .. } = &self.meter
            && let Some(events) = &**events
        {
            return Ok(Measured { measurement: self.measurement(request, on_progress)?, events: events.clone() });
        }
        let monitor = self.monitor();
        let measurement = self.measurement(request, on_progress)?;
        Ok(Measured { measurement, events: monitor.finish(&self.root, None) })
    }

    fn measurement(
        &self,
        request: Request,
        on_progress: OnProgress,
    ) -> Result<Result<Measurement, String>, ProbeError> {
        match &self.meter {
            Meter::Assumed(clock) => Ok(Ok(Measurement::assumed(*clock, self.cpus.iter()))),
            Meter::Script { measurements, taken, .. } => {
                let index = taken.replace(taken.get() + 1).min(measurements.len() - 1);
                Ok(measurements[index].as_ref().map(|stored| stored.only(&self.cpus)).map_err(String::clone))
            }
            Meter::Probe => match self.run(self.cpus.clone(), request, on_progress) {
                Ok(run) if run.interrupted => Err(ProbeError::Cancelled),
                Ok(run) => Ok(Ok(run.measurement)),
                Err(error @ (ProbeError::Unsupported | ProbeError::Counter)) => Ok(Err(error.to_string())),
                Err(error) if request.is_optional => Ok(Err(format!("{:#}", anyhow::Error::from(error)))),
                Err(error) => Err(error),
            },
        }
    }

    pub fn with<'a>(&'a self, measured: &'a Measured) -> Evidence<'a> {
        Evidence {
            host: &self.host,
            controls: &self.controls,
            label: self.label.as_deref(),
            cpus: &self.cpus,
            measurement: &measured.measurement,
            events: &measured.events,
            is_long_run: false,
        }
    }
}
