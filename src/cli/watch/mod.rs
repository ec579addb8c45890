//! `truehz watch`.

mod baseline;
mod stream;

use std::ffi::OsString;
use std::io;
use std::io::ErrorKind;
use std::time::{Duration, Instant};

use baseline::Baselines;
pub(super) use baseline::SUMMARY_LIMIT;
use clap::{Args, ValueEnum};
use stream::Stream;
use terminal_size::terminal_size_of;
use truehz_core::machine::Machine;
use truehz_core::series::Gate;
use truehz_core::sys::{atomic, files};
use truehz_core::text;
use truehz_core::watch::{CommandRun, WatchReport};
use truehz_core::watch::{Observer, Subject};
use truehz_probe::units::tidy;

use super::output::Destination;
use super::series::SeriesArgs;
use super::values::Cpus;
use super::{Outcome, Stop, output, overlap, saved_run, series, values};
use crate::cli::sys::child;
use crate::render;
use crate::render::layout;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// A live view on a terminal, and a summary to read
    Table,
    /// A row for each interval and CPU. With a command or --output: only the rows for all CPUs
    Csv,
    /// A line for each interval. With --duration, a command or --output: the summary, for --baseline
    Json,
    /// The summary, for a CI job's page
    Markdown,
}

#[derive(Args)]
#[group(skip)]
#[command(mut_arg("baseline", |arg| arg.value_name("FILE|FOLDER/").help("Say whether the machine was as fast as in this earlier JSON summary. A folder keeps the last five runs on each kind of machine, and uses the middle one")))]
#[command(mut_arg("max_drop", |arg| arg.help("Exit 3 if the machine was more than this much slower than in the baseline")))]
pub(super) struct Arguments {
    /// How to show the result [default: table; csv into a pipe]
    #[arg(long, short, value_enum)]
    format: Option<Format>,
    #[command(flatten)]
    destination: Destination,
    /// How often to show a reading
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = values::interval, conflicts_with = "command")]
    interval: Duration,
    /// Stop after this long [default: at Ctrl-C, or at q in the live view]
    #[arg(long, value_name = "TIME", value_parser = values::duration, conflicts_with = "command")]
    duration: Option<Duration>,
    /// The CPUs to sample, such as 0-3,8, or all [default: the affinity mask]
    #[arg(long, value_name = "LIST", value_parser = values::cpus)]
    cpus: Option<Cpus>,
    #[command(flatten)]
    series: SeriesArgs,
    /// A name for this machine or run in the summary and the plot
    #[arg(long, env = "TRUEHZ_LABEL", value_name = "TEXT")]
    label: Option<String>,
    /// Run this command, and report on standard error what the machine gave it
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Arguments {
    fn machine(&self) -> Result<Machine, Stop> {
        let mut machine = Machine::local(None, false)?;
        machine.label = self.label.as_deref().and_then(text::name);
        if let Some(cpus) = &self.cpus {
            cpus.select_on(&mut machine)?;
        }
        Ok(machine)
    }
}

fn watch_command(
    machine: Machine,
    program: &OsString,
    arguments: &[OsString],
) -> Result<(WatchReport, child::Ended), Stop> {
    let runner = child::Runner::new()?;
    let (mut observer, mut watcher) = Observer::start(machine, Subject::Command)?;
    let run = || {
        let began = Instant::now();
        runner.run(program, arguments).map(|ended| (ended, began.elapsed()))
    };
    let (ended, took) =
        watcher.around(run, |watcher| observer.follow(watcher))?.map_err(|error| match error.kind() {
            ErrorKind::NotFound => {
                Stop::Exit(127, Some(format!("cannot run {}: command not found", program.display())))
            }
            _ => Stop::Exit(126, Some(format!("cannot run {}: {}", program.display(), files::cause(&error)))),
        })?;
    let command = CommandRun {
        exit_code: ended.exit_code,
        wall_seconds: tidy(took.as_secs_f64()),
        cpu_seconds: ended.cpu_seconds.map(tidy),
    };
    Ok((WatchReport::new(observer.finish(watcher), Some(command), ended.was_signalled), ended))
}

fn rendered(report: &WatchReport, format: Format) -> String {
    match format {
        Format::Table => render::watch::table(report),
        Format::Csv => render::csv::render(&report.observed.series()),
        Format::Json => render::json(report),
        Format::Markdown => render::watch::markdown(report),
    }
}

/// Writes to standard error. If that is closed, there is nowhere to say so.
fn show(report: &WatchReport, format: Format) {
    layout::set_width(output::columns_of(terminal_size_of(io::stderr())));
    output::write_all(anstream::stderr(), rendered(report, format).as_bytes()).ok();
}

fn deliver(arguments: &Arguments, report: &WatchReport, gate: &Gate) -> Outcome {
    let format = arguments.format.unwrap_or(Format::Table);
    if Stream::of(arguments).is_log() {
        show(report, Format::Table);
        return Ok(());
    }
    if arguments.destination.is_unset() && report.command.is_some() {
        show(report, format);
        return Ok(());
    }
    let unusable = report.check_usable().err().map(|why| format!("this one is no baseline: {why}"));
    let flaw = unusable.as_deref().or(series::flaw_of(gate));
    let result = rendered(report, format);
    match saved_run::deliver_or(&arguments.destination, &result, flaw, || show(report, Format::Table)) {
        Err(Stop::ClosedPipe) => Ok(()),
        Err(stop) if arguments.destination.file().is_none() => {
            show(report, Format::Table);
            Err(stop)
        }
        delivered => delivered,
    }
}

pub(super) fn run(arguments: &Arguments) -> Outcome {
    arguments.destination.check()?;
    arguments.series.check(&arguments.destination, arguments.format == Some(Format::Json))?;
    if let Some(file) = arguments.destination.file()
        && Stream::of(arguments).is_log()
        && saved_run::is_good(file)
    {
        return Err(Stop::Usage(format!(
            "{} holds a baseline, which the log would overwrite. Name another file",
            file.display()
        )));
    }
    let machine = arguments.machine()?;
    let baselines = Baselines::open(arguments.series.baseline(), &machine, !arguments.command.is_empty())?;
    if let Some((file, slot)) = arguments.destination.file().zip(baselines.slot())
        && atomic::is_same_file(file, slot)
    {
        return Err(overlap::refusal(file));
    }
    let (own, ended) = match arguments.command.split_first() {
        Some((program, rest)) => watch_command(machine, program, rest).map(|(report, ended)| (report, Some(ended)))?,
        None => (stream::watch_machine(arguments, machine)?, None),
    };
    let report = baselines.compare(&own, arguments.series.max_drop);
    let gate =
        arguments.series.gate(|max_drop| if baselines.is_first(&own) { Gate::Passed } else { report.gate(max_drop) });
    let delivered = arguments.series.draw_after(deliver(arguments, &report, &gate), || render::watch::svg(&report));
    let finished = delivered.and(baselines.keep(&own));
    if let Some(ended) = ended.filter(|ended| ended.exit_code != 0) {
        if let Err(Stop::Failed(message)) = finished {
            output::tell(&message);
        }
        ended.repeat();
    }
    saved_run::conclude(series::pass(gate), finished)
}
