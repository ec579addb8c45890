//! The flags that every measuring command shares.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use clap::builder::BoolishValueParser;

use super::interrupt::Interrupt;
use super::values::{self, Cpus};
use super::{Stop, input};
use crate::host::smbios::{FILE_LIMIT, Smbios, SmbiosError};
use crate::machine::{Evidence, GivenSmbios, Machine};
use crate::model::cpuset::CpuSet;
use crate::model::measurement::{Load, Measured};
use crate::model::units::Mhz;
use crate::nomad::Version;
use crate::probe::{Flow, Request, Span};
use crate::rating::{self, Basis, Override, Policy, Rating, Source};
use crate::report::{Report, Unusable};

#[derive(Args)]
#[command(next_help_heading = "Measuring")]
pub(super) struct Measuring {
    /// How long to measure [default: until the estimate converges; 2s for apply, 30s for bench]
    #[arg(long, env = "TRUEHZ_DURATION", value_name = "TIME", value_parser = values::duration)]
    pub duration: Option<Duration>,
    /// The CPUs to measure and count, such as 0-3,8, or all [default: the affinity mask]
    #[arg(long, env = "TRUEHZ_CPUS", value_name = "LIST", value_parser = values::cpus)]
    pub cpus: Option<Cpus>,
    /// What the CPUs do between timed slices
    #[arg(long, env = "TRUEHZ_LOAD", value_enum, default_value_t)]
    pub load: Load,
    /// Take SMBIOS from dmidecode's text, a --dump-bin file or a raw table; - is standard input
    #[arg(long, value_name = "FILE")]
    dmidecode: Option<PathBuf>,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Another machine")]
pub(super) struct ReplayArgs {
    /// Describe another machine, from a capture or a copy of its /proc and /sys
    #[arg(long, value_name = "DIR|CAPTURE")]
    root: Option<PathBuf>,
    /// With --root: take this as that machine's measured clock
    #[arg(long, value_name = "MHZ", requires = "root", value_parser = values::clock)]
    assume_mhz: Option<Mhz>,
}

#[derive(Args)]
#[command(next_help_heading = "Rating")]
pub(super) struct PolicyArgs {
    /// What the figure rests on
    #[arg(long, env = "TRUEHZ_BASIS", value_enum, default_value_t)]
    basis: Basis,
    /// The claims that the nominal figure may use, in order [default: all but smbios-max]
    #[arg(long, env = "TRUEHZ_SOURCES", value_name = "A,B,C", value_enum, value_delimiter = ',')]
    sources: Vec<Source>,
    /// Your own rating for each CPU, which always wins
    #[arg(long, env = "TRUEHZ_MHZ_PER_CPU", value_name = "MHZ", value_parser = values::mhz_per_cpu, conflicts_with = "total_mhz")]
    mhz_per_cpu: Option<Mhz>,
    /// Your own total, which always wins
    #[arg(long, env = "TRUEHZ_TOTAL_MHZ", value_name = "MHZ", value_parser = values::total_mhz)]
    total_mhz: Option<Mhz>,
    /// The Nomad whose detection to predict, such as 1.6 or 1.9.7
    #[arg(long, env = "TRUEHZ_NOMAD_VERSION", value_name = "VERSION", default_value = "current")]
    pub nomad_version: Version,
    /// Treat low confidence as a failure
    #[arg(long, env = "TRUEHZ_STRICT", value_parser = BoolishValueParser::new())]
    strict: bool,
}

impl Measuring {
    fn smbios(&self) -> Result<GivenSmbios, String> {
        // That the machine has no table is an answer, not a fault of the file.
        let parse = |bytes: &[u8]| match Smbios::parse(bytes) {
            Err(error) if error != SmbiosError::Absent => Err(error.to_string()),
            table => Ok(table),
        };
        self.dmidecode.as_deref().map(|path| input::read(path, FILE_LIMIT, "SMBIOS", parse)).transpose()
    }

    pub(super) fn listed_cpus(&self) -> Option<&CpuSet> {
        if let Some(Cpus::Listed(cpus)) = &self.cpus { Some(cpus) } else { None }
    }

    /// Reads the machine, counting the CPUs of its affinity mask.
    pub(super) fn open(&self, elsewhere: &ReplayArgs, records: bool) -> Result<Machine, Stop> {
        let Some(root) = &elsewhere.root else { return Ok(Machine::local(self.smbios()?, records)?) };
        let mut machine = Machine::replay(root, self.smbios()?, records)?;
        elsewhere.assume_mhz.inspect(|clock| machine.assume(*clock));
        Ok(machine)
    }

    /// Applies `--cpus`.
    pub(super) fn select(&self, machine: &mut Machine) -> Result<(), Stop> {
        let cpus = self.cpus.as_ref().map(|_| self.listed_cpus().unwrap_or(&machine.host.topology.allowed).clone());
        cpus.map_or(Ok(()), |cpus| machine.select(cpus).map_err(|cause| Stop::Usage(format!("--cpus: {cause}"))))
    }

    pub(super) fn machine(&self, elsewhere: &ReplayArgs, records: bool) -> Result<Machine, Stop> {
        let mut machine = self.open(elsewhere, records)?;
        self.select(&mut machine).map(|()| machine)
    }

    pub(super) fn measure(&self, machine: &Machine, default: Option<Duration>) -> Result<Measured, Stop> {
        let interrupt = Interrupt::catch()?;
        let span = self.duration.or(default).map_or(Span::ADAPTIVE, Span::exactly);
        let request = Request { span, load: self.load, ..Request::default() };
        let measured = machine.measure(request, &mut |_| Flow::stop_if(interrupt.has_come()));
        if interrupt.has_come() { Err(Stop::Interrupted) } else { Ok(measured?) }
    }
}

impl PolicyArgs {
    pub(super) fn policy(&self) -> Policy {
        Policy {
            basis: self.basis,
            sources: if self.sources.is_empty() { Source::default_order() } else { self.sources.clone() },
            fixed: self.total_mhz.map(Override::Total).or(self.mhz_per_cpu.map(Override::PerCpu)),
        }
    }

    pub(super) fn rate(&self, evidence: Evidence) -> (Rating, Report) {
        let rating = rating::rate(evidence, &self.policy());
        let report = Report::new(evidence, &rating, self.nomad_version);
        (rating, report)
    }

    /// Fails if the report has no figure that may be used.
    pub(super) fn accept(&self, report: &Report) -> Result<(), Stop> {
        match report.accepted(self.strict) {
            Ok(_) => Ok(()),
            Err(error @ Unusable::NoFigure) => Err(format!("{error}. Give --mhz-per-cpu or --total-mhz").into()),
            Err(error @ Unusable::Unsure) => Err(format!("{error}, and --strict was given").into()),
        }
    }
}
