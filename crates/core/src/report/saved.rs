//! Reads saved reports, captures and trees back into typed results.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use truehz_probe::measurement::WORK_VERSION;
use truehz_probe::units::{Mhz, Share};
use truehz_probe::{Flow, Request};

use super::{GroupRow, Report};
use crate::bench::{Bench, Earlier, mean};
use crate::machine::{Machine, capture};
use crate::rating::{Policy, Totals};
use crate::report::{Basis, Confidence, SheetRow};
use crate::sheet::inputs::Input;
use crate::sheet::{GroupReading, Publication, Reading, Standing};
use crate::sys::files;
use crate::sys::files::MIB;
use crate::text::printable;
use crate::warning::Code;
use crate::{SCHEMA, rating, sheet, text};

/// A report of 8192 CPUs takes about 80 MiB.
const SIZE_LIMIT: u64 = 128 * MIB;

const NO_KIND: &str =
    "it is from a truehz that did not record the kind of machine. Make the report again, or give a capture";

/// The error for a file that truehz did not write.
fn not_report(cause: impl ToString) -> anyhow::Error {
    anyhow!("it is not a report in JSON from truehz: {}", printable(&cause.to_string()))
}

/// Any document that has a schema number.
pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        schema: u64,
    }
    let content = text::decode(bytes);
    let Versioned { schema } = serde_json::from_str(&content).map_err(not_report)?;
    ensure!(schema <= SCHEMA.into(), "it has schema {schema}, and this truehz reads up to {SCHEMA}. Upgrade truehz");
    serde_json::from_str(&content).map_err(not_report)
}

impl Report {
    /// From `truehz`, `compare`, `capture` or `bench`, or from within the output of `apply` or `status`.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Wrapped {
            report: Report,
        }
        parse(bytes).or_else(|error| parse(bytes).map(|Wrapped { report }| report).map_err(|_| error))
    }
}

/// A report, and the long run behind it if there was one.
pub struct Saved {
    pub report: Report,
    pub bench: Option<Bench>,
}

impl Saved {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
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
            return Err(not_report("it names a group of cores that it does not list"));
        }
        if bench.as_mut().is_some_and(|bench| !bench.timeline.fill_gaps()) {
            return Err(not_report("its timeline is damaged"));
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
    pub fn load(path: &Path) -> Result<Self> {
        Self::read(path).with_context(|| format!("cannot use {}", path.display()))
    }

    fn read(path: &Path) -> Result<Self> {
        let replay = if path.is_dir() {
            capture::open(path)?
        } else {
            let bytes = files::read_named(path, SIZE_LIMIT).map_err(files::plain)?;
            if !capture::is_archive(&bytes) {
                return Self::parse(&bytes);
            }
            capture::from_archive(&bytes[..])?
        };
        Ok(Self::of_machine(&Machine::of_replay(replay, None, false)?))
    }
}

impl Report {
    /// The names of its processors, each once.
    pub fn processor(&self) -> String {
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

    pub fn is_assumed(&self) -> bool {
        self.measurement.as_ref().is_some_and(|method| method.assumed)
    }

    /// The mean over the CPUs of a value that each group has, in whole MHz.
    pub fn mean_per_cpu(&self, value: impl Fn(&GroupRow) -> Option<Mhz>) -> Option<Mhz> {
        Mhz::mean_over_cpus(self.groups.iter().map(|group| (value(group), group.count)))
    }

    /// Reads the machine's own measurement back out of a saved report.
    pub fn reading(&self) -> Result<Reading> {
        let kind = self.machine.kind.as_deref().filter(|kind| sheet::toml::is_key(kind)).context(NO_KIND)?;
        let former_kind = self.machine.former_kind.as_deref().filter(|kind| sheet::toml::is_key(kind));
        let method = self.measurement.as_ref().context("it has no measurement")?;
        let group = |row: &GroupRow| {
            let work_mhz = row.confident.work_mhz.filter(|_| self.work_version == Some(WORK_VERSION));
            let confident = Totals { work_mhz, ..row.confident };
            Some(GroupReading { label: row.label.clone()?, cpus: row.count, clock: row.measured_mhz, confident })
        };
        Ok(Reading {
            keys: sheet::entry_keys(kind, former_kind, method.load.unwrap_or_default()),
            name: self.machine.kind_name.clone(),
            groups: self.groups.iter().map(group).collect::<Option<_>>().context(NO_KIND)?,
            online_cpus: self.machine.online_cpus,
            is_assumed: method.assumed,
            // The codes are a report's only record of this.
            is_throttled: self.warnings.iter().any(|warning| matches!(warning.code, Code::BelowBase | Code::Powersave)),
        })
    }
}

/// The reading in one input of `sheet build`, or why it has none.
pub fn reading_in(input: &Input) -> Result<Reading, String> {
    if let Some(problem) = &input.problem {
        return Err(problem.clone());
    }
    Saved::read(&input.path).and_then(|saved| saved.report.reading()).map_err(|why| format!("{why:#}"))
}

impl Saved {
    /// This run as the baseline of one on `basis`.
    pub fn as_baseline(&self, basis: Basis) -> Result<Earlier> {
        let (report, bench) = (&self.report, self.bench.as_ref());
        let spread = Share::mean(report.cpus.iter().filter_map(|cpu| cpu.spread)).unwrap_or_default();
        let clock =
            bench.and_then(|bench| bench.steady_mhz).or(mean(report.cpus.iter().filter_map(|cpu| cpu.measured_mhz)));
        let work = mean(report.cpus.iter().filter_map(|cpu| cpu.work_mhz))
            .filter(|_| report.work_version == Some(WORK_VERSION));
        ensure!(
            basis != Basis::Work || work.is_some(),
            "the baseline has no measurement of work that this release can use. Make it again with `truehz bench`"
        );
        Ok(Earlier {
            processor: report.processor(),
            is_confident: report.confidence == Confidence::High,
            work_noise: bench.and_then(|bench| bench.work_noise),
            cpu_time: bench
                .and_then(Bench::lasting_cpu_time)
                .or(Share::mean(report.cpus.iter().filter_map(|cpu| cpu.delivered_share))),
            clock: clock.context("the baseline has no measured clock")?,
            noise: bench.and_then(|bench| bench.noise).unwrap_or((spread.get() / 2.0).into()),
            work,
            load: report.measurement.as_ref().and_then(|method| method.load),
            cpus: report.cpus.len(),
            total: report.total_compute_mhz,
            date: report.date.clone().or(bench.and_then(|bench| bench.date.clone())),
        })
    }
}

impl Report {
    pub fn with_sheet(mut self, standing: Option<&Standing>) -> Self {
        let Some(standing) = standing else { return self };
        self.warnings.extend(standing.warnings());
        self.sheet = Some(SheetRow {
            source: standing.source.clone(),
            mhz_per_cpu: standing.mhz_per_cpu,
            authority: standing.entry.as_ref().map(|entry| entry.authority().to_string()),
            deviation: standing.deviation,
            adopted: standing.outcome.is_adopted(),
            published: matches!(standing.publication, Publication::Added(_)),
        });
        self
    }

    pub fn is_on_sheet(&self) -> bool {
        self.sheet.as_ref().is_some_and(|sheet| sheet.adopted)
    }
}
