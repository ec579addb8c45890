//! `truehz samples`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand};
use truehz_core::SCHEMA;
use truehz_core::machine::Machine;
use truehz_core::stored::samples;
use truehz_probe::measurement::Load;
use truehz_probe::{Recording, Request, Span};

use super::interrupt::Interrupt;
use super::output::{Destination, OutputFile};
use super::{Outcome, Stop, input, values};
use crate::render;

const LONGEST: Duration = Duration::from_secs(10);

#[derive(Subcommand)]
pub(super) enum Command {
    /// Save every timed slice of a run on up to 16 CPUs, and print the estimate as JSON
    Record(RecordArguments),
    /// Put saved slices through the estimator again, and print the estimate as JSON
    Replay {
        /// A file from `truehz samples record`; - is standard input
        file: PathBuf,
    },
}

#[derive(Args)]
pub(super) struct RecordArguments {
    /// The .json.gz to write
    file: OutputFile,
    /// How long to measure, up to 10s
    #[arg(long, value_name = "TIME", default_value = "250ms", value_parser = values::duration)]
    duration: Duration,
    /// Make each slice at least this long
    #[arg(long, value_name = "MICROSECONDS", default_value_t = 10, value_parser = clap::value_parser!(u64).range(10..=1000))]
    slice: u64,
    /// What the CPUs do between timed slices
    #[arg(long, value_parser = values::load(), default_value_t)]
    load: Load,
}

fn record(arguments: &RecordArguments) -> Result<Recording, Stop> {
    if arguments.duration > LONGEST {
        return Err(Stop::Usage("--duration: a recording lasts at most 10s".into()));
    }
    arguments.file.check_writable()?;
    let cpus = Machine::local(None, false)?.cpus.iter().take(Recording::MOST_CPUS).collect();
    let kept_slice = Some(Duration::from_micros(arguments.slice));
    let request =
        Request { span: Span::exactly(arguments.duration), load: arguments.load, kept_slice, ..Request::default() };
    let recording = Interrupt::during(|on_progress| Recording::make(cpus, request, on_progress))??;
    arguments.file.save(&samples::pack(&recording)?)?;
    Ok(recording)
}

pub(super) fn run(command: &Command) -> Outcome {
    let recording = match command {
        Command::Record(arguments) => record(arguments)?,
        Command::Replay { file } => input::read(file, samples::SIZE_LIMIT, "a recording", samples::parse)?,
    };
    let mut cpus = recording.replay()?;
    cpus.iter_mut().for_each(truehz_probe::CpuClock::doubt_if_unsteady);
    Destination::default().deliver(&render::json(&serde_json::json!({ "schema": SCHEMA, "cpus": cpus })))
}
