//! `truehz compare`: one machine against its own claims, or saved machines against each other.

use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::Args;
use serde::Serialize;
use truehz_core::assess::judge_promise;
use truehz_core::bench::Bench;
use truehz_core::input::Input;
use truehz_core::machine::Machine;
use truehz_core::stored::report::Saved;
use truehz_core::sys::files;
use truehz_core::watch::WatchReport;
use truehz_nomad::Report;

use super::options::{ExpectFlag, LabelFlag, PerCpuFlag, SettingsArgs};
use super::output::OutputFile;
use super::rate::{Format, Page, Rated};
use super::settings::OTHER_MACHINE;
use super::typed_flags::TypedFlags;
use super::watch::SUMMARY_LIMIT;
use super::{Outcome, Settings, Stop, output, rate};
use crate::render;
use crate::report::bench::BenchReport;
use crate::report::comparison::{Comparison, Contender};

/// A table of more machines could not be read, and each file may be large.
const MOST_MACHINES: usize = 200;

#[derive(Args)]
#[group(skip)]
pub(super) struct Arguments {
    /// Machines to set side by side: captures, copied trees, saved JSON of truehz, bench or watch, or pasted output of dmidecode, lscpu and /proc/cpuinfo. With one file, show its report; - is standard input
    #[arg(value_name = "FILE", group = OTHER_MACHINE)]
    files: Vec<PathBuf>,
    /// Also draw the files, as an SVG picture
    #[arg(long, value_name = "FILE.svg", requires = "files")]
    plot: Option<OutputFile>,
    #[command(flatten)]
    rate: rate::Arguments,
}

/// What the files ask for.
enum Request<'a> {
    ThisMachine,
    One(&'a Path),
    Summaries(Vec<WatchReport>),
    Several,
}

/// The flags that would change a result, and not only how it is shown.
fn changing_flags(settings: &Settings) -> TypedFlags {
    settings.typed.among::<rate::Arguments>().except::<rate::Output>().except::<SettingsArgs>()
}

/// What one file holds.
struct Opened {
    rated: Rated,
    bench: Option<Bench>,
}

impl Arguments {
    fn request(&self, settings: &Settings) -> Result<Request<'_>, Stop> {
        if self.files.is_empty() {
            return Ok(Request::ThisMachine);
        }
        if self.files.len() > MOST_MACHINES {
            return Err(Stop::Usage(format!("compare takes at most {MOST_MACHINES} files")));
        }
        self.rate.common.check(settings)?;
        output::check_plot(self.plot.as_ref())?;
        Ok(match (self.summaries(), &self.files[..]) {
            (Some(summaries), _) => Request::Summaries(summaries),
            (None, [file]) => Request::One(file),
            (None, _) => Request::Several,
        })
    }

    fn open(&self, file: &Path, settings: &Settings) -> Result<Opened, Stop> {
        let measuring = &self.rate.common.measuring;
        let unusable = || format!("cannot use {}", file.display());
        let bytes = match Input::open(file).with_context(unusable)? {
            Input::Report(bytes) => bytes,
            Input::Machine(replay) => {
                let machine = Machine::of_replay(replay, measuring.smbios()?, false).with_context(unusable)?;
                let machine = measuring.prepare(machine, &self.rate.common.replay)?;
                return Ok(Opened {
                    rated: self.rate.common.measure_and_rate(&machine, self.rate.work.is_set, settings)?,
                    bench: None,
                });
            }
        };
        if WatchReport::parse(&bytes).is_ok() {
            return Err(Stop::Usage(format!(
                "{} is a summary of truehz watch. Give one or two of those as files, and no other kind",
                file.display()
            )));
        }
        let Saved { mut assessment, bench } = Saved::parse(&bytes).with_context(unusable)?;
        judge_promise(&mut assessment, measuring.expect.clock);
        changing_flags(settings).except::<PerCpuFlag>().except::<ExpectFlag>().except::<LabelFlag>().refuse(
            &format!(
                "cannot change {}, which is a finished report. Give a capture of that machine instead",
                file.display()
            ),
        )?;
        assessment.label = measuring.label.name().or(assessment.label);
        let report = Report::of_saved(assessment, &bytes).with_context(unusable)?;
        Ok(Opened { rated: Rated { report, sheet_fault: None, is_local: false }, bench })
    }

    fn deliver(&self, table: impl FnOnce() -> String, document: &impl Serialize) -> Outcome {
        let rate::Output { format, destination } = &self.rate.common.output;
        match format {
            Format::Table => destination.deliver(&table()),
            Format::Json => destination.deliver(&render::json(document)),
            _ => Err(Stop::Usage(
                "with several files, or a run of bench or watch, --format must be table or json".into(),
            )),
        }
    }

    fn draw(&self, picture: impl FnOnce() -> String) -> Outcome {
        output::save_plot(self.plot.as_ref(), picture)
    }

    fn show_one(&self, file: &Path, settings: &Settings) -> Outcome {
        let Opened { rated, bench } = self.open(file, settings)?;
        if let Some(bench) = bench {
            if self.rate.per_cpu.is_set {
                return Err(Stop::Usage(
                    "--per-cpu has no table for a run of bench. --format json has each CPU".into(),
                ));
            }
            let whole = BenchReport { report: rated.report, bench };
            self.deliver(|| render::bench::table(&whole), &whole)?;
            return self.draw(|| render::bench::svg(&whole));
        }
        self.rate.common.deliver(&rated, Page::Claims, self.rate.per_cpu.is_set)?;
        self.draw(|| {
            render::comparison::svg(&Comparison::of(&[Contender {
                file,
                assessment: &rated.report.assessment,
                bench: None,
            }]))
        })?;
        let is_for_reading =
            matches!(self.rate.common.output.format, Format::Table | Format::Json) && !self.rate.common.strict.is_set;
        if is_for_reading && rated.report.assessment.machine.pasted.is_some() && rated.sheet_fault.is_none() {
            return Ok(());
        }
        self.rate.common.usable_total(&rated).map(drop)
    }

    /// The files as summaries of `truehz watch`, if all of them are.
    fn summaries(&self) -> Option<Vec<WatchReport>> {
        let read = |file: &PathBuf| {
            if file.is_file() { WatchReport::parse(&files::read_named(file, SUMMARY_LIMIT).ok()?).ok() } else { None }
        };
        self.files.iter().map(read).collect()
    }

    /// Shows one summary, or the second against the first as its baseline.
    fn show_summaries(&self, summaries: &[WatchReport], settings: &Settings) -> Outcome {
        changing_flags(settings).refuse("cannot change a summary of truehz watch")?;
        let report = match summaries {
            [only] => only.clone(),
            [earlier, later] => {
                let unusable = || format!("cannot use {} as a baseline", self.files[0].display());
                earlier.check_baseline_for(later.command.is_some()).with_context(unusable)?;
                later.clone().compared_with(earlier, None)
            }
            _ => return Err(Stop::Usage("compare takes one or two summaries of truehz watch".into())),
        };
        self.deliver(|| render::watch::table(&report), &report)?;
        self.draw(|| render::watch::svg(&report))
    }

    fn show_several(&self, settings: &Settings) -> Outcome {
        let why = format!("is for one machine, and {} files were given", self.files.len());
        settings.typed.among::<PerCpuFlag>().refuse(&why)?;
        settings.typed.among::<LabelFlag>().refuse(&why)?;
        if self.rate.common.measuring.dmidecode.is_some() {
            return Err(Stop::Usage(format!("--dmidecode {why}")));
        }
        let all: Vec<Opened> = self.files.iter().map(|file| self.open(file, settings)).collect::<Result<_, _>>()?;
        let named = self.files.iter().zip(&all).map(|(file, opened)| Contender {
            file,
            assessment: &opened.rated.report.assessment,
            bench: opened.bench.as_ref(),
        });
        let comparison = Comparison::of(&named.collect::<Vec<_>>());
        let runs: Option<Vec<(&str, &Bench)>> = comparison
            .machines
            .iter()
            .zip(&all)
            .map(|(machine, opened)| Some((&*machine.name, opened.bench.as_ref()?)))
            .collect();
        self.deliver(|| render::comparison::table(&comparison), &comparison)?;
        self.draw(|| {
            runs.map_or_else(|| render::comparison::svg(&comparison), |runs| render::runs_over_time::svg(&runs))
        })?;
        for Opened { rated, .. } in &all {
            // A machine without a total can still be compared.
            if self.rate.common.strict.is_set || rated.sheet_fault.is_some() {
                self.rate.common.usable_total(rated)?;
            }
        }
        Ok(())
    }
}

pub(super) fn run(mut arguments: Arguments, settings: &Settings) -> Outcome {
    if arguments.files.len() > 1 {
        // TRUEHZ_LABEL names this machine, and would give all the others one name.
        arguments.rate.common.measuring.label.text = None;
    }
    match arguments.request(settings)? {
        Request::ThisMachine => rate::run(&arguments.rate, settings, Page::Claims),
        Request::One(file) => arguments.show_one(file, settings),
        Request::Summaries(summaries) => arguments.show_summaries(&summaries, settings),
        Request::Several => arguments.show_several(settings),
    }
}
