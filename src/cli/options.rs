//! The flags that every measuring command shares.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use truehz_core::host::smbios::{FILE_LIMIT, Smbios, SmbiosError};
use truehz_core::judge::Thresholds;
use truehz_core::machine::{GivenSmbios, Machine};
use truehz_core::rating::{Basis, Override, Policy, Scale, Source, Tolerance};
use truehz_core::sheet::Store;
use truehz_core::text;
use truehz_nomad::Version;
use truehz_probe::cpuset::CpuSet;
use truehz_probe::measurement::Load;
use truehz_probe::units::Mhz;

use super::cluster::Cluster;
use super::settings::OTHER_MACHINE;
use super::sheet_place::SheetPlace;
use super::values::Cpus;
use super::{Outcome, Settings, Stop, input, values};

/// `settings` reads this before the other flags are parsed.
#[derive(Args)]
pub(super) struct SettingsArgs {
    /// A file of TRUEHZ_* and NOMAD_* settings, or none [default: /etc/default/truehz, except for another machine]
    #[arg(long, env = "TRUEHZ_SETTINGS", value_name = "FILE|none")]
    settings: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct ToleranceArgs {
    /// How far a reading may be from a stored or sheet value, and still agree with it [default: 15%; 28% for work]
    #[arg(long, env = "TRUEHZ_TOLERANCE", value_name = "PERCENT", value_parser = values::percent)]
    tolerance: Option<f64>,
}

impl ToleranceArgs {
    pub(super) fn get(&self) -> Tolerance {
        Tolerance(self.tolerance)
    }
}

#[derive(Args)]
#[command(next_help_heading = "The sheet")]
pub(super) struct SheetArgs {
    /// MHz per CPU for identical machines: a file or a Nomad Variable
    #[arg(long, env = "TRUEHZ_SHEET", value_name = "FILE|nomad:PATH")]
    pub sheet: Option<SheetPlace>,
    #[command(flatten)]
    pub tolerance: ToleranceArgs,
    #[command(flatten)]
    pub cluster: Cluster,
}

impl SheetArgs {
    /// For a command that uses these flags for the sheet alone.
    pub(super) fn check(&self, settings: &Settings) -> Outcome {
        match self.sheet {
            None => settings.typed.among::<Self>().refuse("needs a --sheet"),
            Some(SheetPlace::Nomad(_)) => Ok(()),
            Some(_) => settings.typed.among::<Cluster>().refuse("is for a sheet in Nomad, and this one is a file"),
        }
    }

    pub(super) fn open_for_node(&self, settings: &Settings) -> Option<Box<dyn Store>> {
        Some(self.sheet.as_ref()?.open_on(self.cluster.for_node(settings)))
    }
}

#[derive(Args)]
#[command(next_help_heading = "Measuring")]
pub(super) struct Measuring {
    #[command(flatten)]
    pub duration: DurationFlag,
    /// The CPUs to measure and count, such as 0-3,8, or all [default: the affinity mask]
    #[arg(long, env = "TRUEHZ_CPUS", value_name = "LIST", value_parser = values::cpus)]
    pub cpus: Option<Cpus>,
    /// The load to measure under
    #[arg(long, env = "TRUEHZ_LOAD", value_parser = values::load(), default_value_t)]
    pub load: Load,
    /// Take SMBIOS from dmidecode's text, a --dump-bin file or a raw table; - is standard input
    #[arg(long, value_name = "FILE")]
    pub dmidecode: Option<PathBuf>,
    #[command(flatten)]
    pub expect: ExpectFlag,
    /// The steal above which the machine is slow [default: 25%]
    #[arg(long, env = "TRUEHZ_MAX_STEAL", value_name = "PERCENT", value_parser = values::percent)]
    max_steal: Option<f64>,
    #[command(flatten)]
    pub label: LabelFlag,
}

#[derive(Args)]
pub(super) struct DurationFlag {
    /// How long to measure [default: until the reading is stable, at most 2s]
    #[arg(id = "duration", long = "duration", env = "TRUEHZ_DURATION", value_name = "TIME", value_parser = values::duration)]
    pub time: Option<Duration>,
}

#[derive(Args)]
pub(super) struct ExpectFlag {
    /// A promised clock, such as 3.7GHz. Over 5% below it warns, and fails `truehz check`
    #[arg(id = "expect", long = "expect", env = "TRUEHZ_EXPECT", value_name = "CLOCK", value_parser = values::clock_with_unit)]
    pub clock: Option<Mhz>,
}

#[derive(Args)]
pub(super) struct LabelFlag {
    /// A name for this machine in the report
    #[arg(id = "label", long = "label", env = "TRUEHZ_LABEL", value_name = "TEXT")]
    pub text: Option<String>,
}

impl LabelFlag {
    pub(super) fn name(&self) -> Option<String> {
        self.text.as_deref().and_then(text::name)
    }
}

#[derive(Args, Default)]
#[command(next_help_heading = "Another machine")]
pub(super) struct ReplayArgs {
    /// Show another machine: a capture, or a copy of its /proc and /sys
    #[arg(long, value_name = "DIR|CAPTURE", group = OTHER_MACHINE)]
    pub root: Option<PathBuf>,
    /// For another machine: take this as that machine's measured clock
    #[arg(long, value_name = "MHZ", requires = "root", value_parser = values::clock)]
    assume_mhz: Option<Mhz>,
}

#[derive(Args)]
#[command(next_help_heading = "The CPU total")]
pub(super) struct PolicyArgs {
    /// What the CPU total is based on
    #[arg(long, env = "TRUEHZ_BASIS", value_parser = values::basis(), default_value_t)]
    pub basis: Basis,
    /// The reported clocks that --basis nominal may use, in order [default: all but smbios-max]
    #[arg(long, env = "TRUEHZ_SOURCES", value_name = "A,B,C", value_parser = values::source(), value_delimiter = ',')]
    sources: Vec<Source>,
    #[command(flatten)]
    scale: ScaleFlag,
    /// Use this MHz per CPU, whatever is measured
    #[arg(long, env = "TRUEHZ_MHZ_PER_CPU", value_name = "MHZ", value_parser = values::mhz_per_cpu, conflicts_with = "total_mhz")]
    mhz_per_cpu: Option<Mhz>,
    /// Use this CPU total, whatever is measured
    #[arg(long, env = "TRUEHZ_TOTAL_MHZ", value_name = "MHZ", value_parser = values::total_mhz)]
    total_mhz: Option<Mhz>,
    #[command(flatten)]
    pub nomad: VersionFlag,
}

#[derive(Args)]
struct ScaleFlag {
    /// Multiply the CPU total by this. `truehz fleet plan` suggests a factor
    #[arg(id = "scale", long = "scale", env = "TRUEHZ_SCALE", value_name = "FACTOR", default_value = "1")]
    factor: Scale,
}

#[derive(Args)]
pub(super) struct VersionFlag {
    /// The Nomad whose detection to predict, such as 1.6, 1.9.7 or current
    #[arg(id = "nomad_version", long = "nomad-version", env = "TRUEHZ_NOMAD_VERSION", value_name = "VERSION")]
    pub version: Option<Version>,
}

#[derive(Args)]
pub(super) struct WorkFlag {
    /// Also measure work: how fast the CPUs run a small fixed benchmark
    #[arg(id = "work", long = "work", env = "TRUEHZ_WORK", help_heading = "Measuring")]
    pub is_set: bool,
}

#[derive(Args)]
pub(super) struct StrictFlag {
    /// Treat low confidence as a failure
    #[arg(id = "strict", long = "strict", env = "TRUEHZ_STRICT", help_heading = "The CPU total")]
    pub is_set: bool,
}

#[derive(Args)]
pub(super) struct PerCpuFlag {
    /// Show one row for each CPU
    #[arg(id = "per_cpu", long = "per-cpu", help_heading = None)]
    pub is_set: bool,
}

impl Measuring {
    pub(super) fn smbios(&self) -> Result<GivenSmbios, Stop> {
        // That the machine has no table is an answer, not a fault of the file.
        let parse = |bytes: &[u8]| match Smbios::parse(bytes) {
            Err(error) if error != SmbiosError::Absent => Err(error),
            table => Ok(table),
        };
        self.dmidecode.as_deref().map(|path| input::read(path, FILE_LIMIT, "SMBIOS", parse)).transpose()
    }

    pub(super) fn listed_cpus(&self) -> Option<&CpuSet> {
        if let Some(Cpus::Listed(cpus)) = &self.cpus { Some(cpus) } else { None }
    }

    /// Reads the machine, and counts the CPUs of `--cpus`, or else those of the affinity mask.
    pub(super) fn machine(&self, replay: &ReplayArgs, records: bool) -> Result<Machine, Stop> {
        let machine = match &replay.root {
            Some(root) => truehz_core::input::machine_at(root, self.smbios()?, records)?,
            None => Machine::local(self.smbios()?, records)?,
        };
        self.prepare(machine, replay)
    }

    pub(super) fn thresholds(&self) -> Thresholds {
        Thresholds { expected: self.expect.clock, max_steal: self.max_steal.unwrap_or(Thresholds::DEFAULT.max_steal) }
    }

    /// Tells a machine that has been read what the flags say of it.
    pub(super) fn prepare(&self, mut machine: Machine, replay: &ReplayArgs) -> Result<Machine, Stop> {
        machine.label = self.label.name().or(machine.label);
        if let Some(clock) = replay.assume_mhz {
            machine.assume(clock);
        }
        if let Some(cpus) = &self.cpus {
            cpus.select_on(&mut machine)?;
        }
        Ok(machine)
    }
}

impl PolicyArgs {
    pub(super) fn check(&self, settings: &Settings) -> Outcome {
        if self.total_mhz.is_some() || self.mhz_per_cpu.is_some() {
            settings.typed.among::<ScaleFlag>().refuse("does not apply to your own --total-mhz or --mhz-per-cpu")?;
        }
        Ok(())
    }

    pub(super) fn version(&self) -> Version {
        self.nomad.version.unwrap_or(Version::CURRENT)
    }

    pub(super) fn resolve(&self, measuring: &Measuring) -> Policy {
        let fixed = self.total_mhz.map(Override::Total).or(self.mhz_per_cpu.map(Override::PerCpu));
        Policy {
            basis: self.basis,
            sources: if self.sources.is_empty() { Source::default_order() } else { self.sources.clone() },
            fixed,
            scale: if fixed.is_some() { Scale::ONE } else { self.scale.factor },
            load: measuring.load,
            cpus: measuring.listed_cpus().cloned(),
        }
    }
}
