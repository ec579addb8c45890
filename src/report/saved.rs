//! Reads saved reports, captures and trees back into typed results.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{GroupRow, Report};
use crate::bench::Bench;
use crate::machine::{Machine, capture};
use crate::model::SCHEMA;
use crate::model::advice::advice_in_message;
use crate::model::measurement::WORK_VERSION;
use crate::model::text::{self, printable};
use crate::model::units::Mhz;
use crate::model::warning::Code;
use crate::probe::{Flow, Request};
use crate::rating::{self, Policy, Totals};
use crate::sheet::inputs::Input;
use crate::sheet::{self, GroupReading, Reading, Unfit};
use crate::sys::files::{self, MIB};

/// A report of 8192 CPUs takes about 80 MiB.
const SIZE_LIMIT: u64 = 128 * MIB;

#[derive(Debug, thiserror::Error)]
pub(crate) enum SavedError {
    #[error("it is not a report in JSON from truehz: {}", printable(.0))]
    NotReport(String),
    #[error("it has schema {0}, and this truehz reads up to {SCHEMA}. Upgrade truehz")]
    Newer(u64),
}

#[derive(Debug, thiserror::Error)]
#[error("cannot use {}: {cause}", .path.display())]
pub(crate) struct LoadError {
    path: PathBuf,
    cause: String,
}

advice_in_message!(LoadError);

/// Any document that has a schema number.
pub(crate) fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, SavedError> {
    #[derive(Deserialize)]
    struct Versioned {
        schema: u64,
    }
    let content = text::decode(bytes);
    let not_report = |error: serde_json::Error| SavedError::NotReport(error.to_string());
    let Versioned { schema } = serde_json::from_str(&content).map_err(not_report)?;
    if schema > SCHEMA.into() {
        return Err(SavedError::Newer(schema));
    }
    serde_json::from_str(&content).map_err(not_report)
}

impl Report {
    /// From `truehz`, `compare`, `capture` or `bench`, or from within the output of `apply` or `status`.
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, SavedError> {
        #[derive(Deserialize)]
        struct Wrapped {
            report: Report,
        }
        parse(bytes).or_else(|error| parse(bytes).map(|Wrapped { report }| report).map_err(|_| error))
    }
}

/// A report, and the long run behind it if there was one.
pub(crate) struct Saved {
    pub report: Report,
    pub bench: Option<Bench>,
}

impl Saved {
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, SavedError> {
        #[derive(Deserialize)]
        struct Long {
            bench: Option<Bench>,
        }
        let (mut report, mut bench) = (Report::parse(bytes)?, parse::<Long>(bytes)?.bench);
        if report
            .cpus
            .iter()
            .map(|cpu| cpu.group)
            .chain(report.claims.iter().map(|claim| claim.kind))
            .any(|group| group >= report.groups.len())
        {
            return Err(SavedError::NotReport("it names a group of cores that it does not list".into()));
        }
        if bench.as_mut().is_some_and(|bench| !bench.timeline.fill_gaps()) {
            return Err(SavedError::NotReport("its timeline is damaged".into()));
        }
        // Release 0.2 dated only its long runs.
        report.date = report.date.or(bench.as_ref().and_then(|bench| bench.date.clone()));
        Ok(Self { report, bench })
    }

    fn of_machine(machine: &Machine) -> Self {
        let measured =
            machine.measure(Request::default(), &mut |_| Flow::Continue).unwrap_or_else(|error| Err(error.to_string()));
        let evidence = machine.with(&measured);
        Self { report: Report::new(evidence, &rating::rate(evidence, &Policy::default())), bench: None }
    }

    /// Reads a report in JSON, or rates a capture or a copied tree by the default policy. `-` is standard input.
    pub(crate) fn load(path: &Path) -> Result<Self, LoadError> {
        let failed = |cause: String| LoadError { path: path.into(), cause };
        let replay = if path.is_dir() {
            capture::open(path)
        } else {
            let bytes = files::read_named(path, SIZE_LIMIT).map_err(|error| failed(files::cause(&error)))?;
            if !capture::is_archive(&bytes) {
                return Self::parse(&bytes).map_err(|error| failed(error.to_string()));
            }
            capture::from_archive(&bytes[..])
        };
        let replay = replay.map_err(|error| failed(error.to_string()))?;
        Ok(Self::of_machine(&Machine::of_replay(replay, None, false).map_err(|error| failed(error.to_string()))?))
    }
}

impl Report {
    /// The names of its processors, each once.
    pub(crate) fn processor(&self) -> String {
        let mut names: Vec<&str> = Vec::new();
        for group in &self.groups {
            // A hybrid's groups have one processor's name, and then their type of core.
            let name = group
                .name
                .rsplit_once(", ")
                .filter(|(_, class)| class.ends_with(" cores"))
                .map_or(&*group.name, |(name, _)| name);
            if !names.contains(&name) {
                names.push(name);
            }
        }
        printable(&names.join(" + "))
    }

    pub(crate) fn is_assumed(&self) -> bool {
        self.measurement.as_ref().is_some_and(|method| method.assumed)
    }

    /// The mean over the CPUs of a value that each group has, in whole MHz.
    pub(crate) fn mean_per_cpu(&self, value: impl Fn(&GroupRow) -> Option<Mhz>) -> Option<Mhz> {
        Mhz::mean_over_cpus(self.groups.iter().map(|group| (value(group), group.count)))
    }

    /// Reads the machine's own measurement back out of a saved report.
    pub(crate) fn reading(&self) -> Result<Reading, Unfit> {
        let kind = self.machine.kind.as_deref().filter(|kind| sheet::toml::is_key(kind)).ok_or(Unfit::NoKind)?;
        let former_kind = self.machine.former_kind.as_deref().filter(|kind| sheet::toml::is_key(kind));
        let method = self.measurement.as_ref().ok_or(Unfit::NotMeasured)?;
        let group = |row: &GroupRow| {
            let work_mhz = row.confident.work_mhz.filter(|_| self.work_version == Some(WORK_VERSION));
            let confident = Totals { work_mhz, ..row.confident };
            Some(GroupReading { label: row.label.clone()?, cpus: row.count, clock: row.measured_mhz, confident })
        };
        Ok(Reading {
            keys: sheet::entry_keys(kind, former_kind, method.load.unwrap_or_default()),
            name: self.machine.kind_name.clone(),
            groups: self.groups.iter().map(group).collect::<Option<_>>().ok_or(Unfit::NoKind)?,
            online_cpus: self.machine.online_cpus,
            is_assumed: method.assumed,
            // The codes are a report's only record of this.
            is_throttled: self.warnings.iter().any(|warning| matches!(warning.code, Code::BelowBase | Code::Powersave)),
        })
    }
}

/// The reading in one input of `sheet build`, or why it has none.
pub(crate) fn reading_in(input: &Input) -> Result<Reading, String> {
    if let Some(problem) = &input.problem {
        return Err(problem.clone());
    }
    Saved::load(&input.path).map_err(|error| error.cause)?.report.reading().map_err(|why| why.to_string())
}
