//! `truehz versus`.

mod track;

use std::time::Duration;

use clap::builder::{NonEmptyStringValueParser, TypedValueParser};
use clap::{Args, ValueEnum};
use track::Track;
use truehz_core::machine::Machine;
use truehz_core::versus::{Both, Doubt, Failure, Method, Mishap, Options, Verdict, race};

use super::output::{self, Destination};
use super::overlap::ShellLine;
use super::{Outcome, Stop, saved_run, values};
use crate::render;

const OVERDUE_AFTER: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    /// A report to read
    #[default]
    Table,
    /// Every detail, with each round's times
    Json,
    /// The report, for a CI job's page
    Markdown,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum MethodChoice {
    /// shared-cpu, unless a command waits or runs in parallel, or they fail together or are steadier alone
    #[default]
    Auto,
    /// Run both on one CPU at the same time, and compare their CPU times
    SharedCpu,
    /// Run one after the other, and compare their wall times
    Alternating,
}

#[derive(Args)]
#[command(
    after_help = "Each command runs many times, also at the same time as the other, so give each its own output files. Its input is empty, and its \
                        output is shown only if it fails. truehz exits 0 for same or faster, 3 for slower, and 1 for inconclusive."
)]
pub(super) struct Arguments {
    /// The command to compare with, as one string for the shell
    #[arg(value_parser = NonEmptyStringValueParser::new().map(ShellLine))]
    old: ShellLine,
    /// The command to judge, also in quotes
    #[arg(value_parser = NonEmptyStringValueParser::new().map(ShellLine))]
    new: ShellLine,
    /// The smallest change that matters
    #[arg(long, value_name = "PERCENT", default_value = "2%", value_parser = margin)]
    margin: f64,
    /// Give up after this long, but not before six rounds
    #[arg(long, value_name = "TIME", default_value = "1m", value_parser = values::duration)]
    duration: Duration,
    /// How to compare them
    #[arg(long, value_enum, default_value_t)]
    method: MethodChoice,
    /// How to show the result
    #[arg(long, short, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    destination: Destination,
}

fn margin(text: &str) -> Result<f64, String> {
    Some(values::percent(text)?).filter(|margin| *margin > 0.0).ok_or_else(|| "give more than 0%".into())
}

impl Arguments {
    fn options(&self) -> Result<Options, Stop> {
        // Only on Linux does a command stay on the CPU that it was started on.
        let cpus = if cfg!(target_os = "linux") {
            Machine::local(None, false)?.fastest_cpus().iter().collect()
        } else {
            Vec::new()
        };
        let method = match self.method {
            MethodChoice::Auto => None,
            MethodChoice::SharedCpu => Some(Method::SharedCpu),
            MethodChoice::Alternating => Some(Method::Alternating),
        };
        Ok(Options { method, margin: self.margin, most_seconds: self.duration.as_secs_f64(), cpus })
    }
}

fn stop_for(mishap: Mishap) -> Stop {
    match mishap {
        Mishap::Interrupted => Stop::Interrupted,
        Mishap::LeftRunning => Stop::Failed("a command left processes running".into()),
        Mishap::Broken(error) => Stop::Failed(format!("cannot run a command: {error}")),
        Mishap::Failed(Failure { side, status, output }) => {
            output.lines().for_each(|line| output::tell(&format!("{side}: {line}")));
            Stop::Failed(format!("the {side} command failed ({status}), so nothing was compared"))
        }
    }
}

/// A slow command cannot be told from a stuck one, so the run goes on, and says why.
fn tell_when_overdue(duration: Duration) {
    let tell = move || {
        std::thread::sleep(duration + OVERDUE_AFTER);
        output::tell(
            "--duration has passed, and truehz still waits for the commands, since it needs six rounds. If one is stuck, press Ctrl-C",
        );
    };
    std::thread::Builder::new().spawn(tell).ok();
}

pub(super) fn run(arguments: &Arguments) -> Outcome {
    arguments.destination.check()?;
    let options = arguments.options()?;
    let commands = Both { old: arguments.old.0.clone(), new: arguments.new.0.clone() };
    tell_when_overdue(arguments.duration);
    let raced = race(&mut Track::new(commands.clone())?, commands, &options);
    let report = raced.map_err(stop_for)?;
    let result = match arguments.format {
        Format::Table => render::versus::table(&report),
        Format::Json => render::json(&report),
        Format::Markdown => render::versus::markdown(&report),
    };
    if arguments.destination.file().is_some() {
        output::tell(&render::versus::headline(&report));
    }
    let outcome = match report.verdict {
        Verdict::Same | Verdict::Faster => Ok(()),
        Verdict::Slower => Err(Stop::Difference),
        Verdict::Inconclusive if report.doubt == Some(Doubt::Interrupted) => Err(Stop::Interrupted),
        Verdict::Inconclusive => Err(Stop::Exit(1, None)),
    };
    saved_run::conclude(outcome, saved_run::deliver(&arguments.destination, &result, Some("this is no such run")))
}
