//! The command line: one file for each command.

mod apply;
mod bench;
mod capture;
mod check;
mod cluster;
mod compare;
mod fleet;
mod generate;
mod gpu;
mod help;
mod input;
mod interrupt;
mod logger;
mod metrics;
mod options;
mod output;
mod overlap;
mod places;
mod quota;
mod rate;
mod samples;
mod saved_run;
mod series;
mod settings;
mod sheet;
mod sheet_place;
mod status;
mod stop;
mod sys;
mod typed_flags;
mod unit;
mod unit_files;
mod values;
mod versus;
mod watch;

use std::process::ExitCode;

use clap::{FromArgMatches, Parser, Subcommand};
use settings::Settings;
use stop::{Outcome, Stop};

use crate::render;

/// Without a command, truehz measures the clock that each CPU really sustains.
#[derive(Parser)]
#[command(name = "truehz", version, args_conflicts_with_subcommands = true, max_term_width = 100)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// Log each setting, reading and decision, with its reason, to standard error
    #[arg(long, short, global = true, env = "TRUEHZ_VERBOSE")]
    verbose: bool,
    #[command(flatten)]
    rate: rate::Arguments,
}

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "a run has one")]
enum Command {
    /// Check the clocks that this machine reports, or compare machines
    Compare(compare::Arguments),
    /// Say in one line whether this machine is as fast as it should be
    Check(check::Arguments),
    /// Save this machine's facts and a measurement, to view elsewhere
    Capture(capture::Arguments),
    /// Write the measured CPU total into this node's Nomad configuration
    Apply(apply::Arguments),
    /// Say whether Nomad uses truehz's total, and if that is still right
    Status(status::Arguments),
    /// Edit the table that gives identical nodes the same MHz per CPU
    #[command(subcommand)]
    Sheet(sheet::Command),
    /// Load the CPUs for minutes, and show the clock over time
    Bench(bench::Arguments),
    /// Say whether a new command is slower than an old one, despite noise
    Versus(versus::Arguments),
    /// Sample the CPUs lightly: live, or while your own command runs
    Watch(watch::Arguments),
    /// List the GPUs, with their cores, clocks and memory
    Gpu(gpu::Arguments),
    /// Find a cluster's wrong CPU totals, and plan a change to them
    Fleet(fleet::Arguments),
    /// Write quota specifications, and check namespaces against them
    #[command(subcommand)]
    Quota(quota::Command),
    /// Record the probe's raw samples, and replay them
    #[command(subcommand, hide = true)]
    Samples(samples::Command),
    /// Make the JSON schemas, shell completions, man pages or systemd units
    #[command(subcommand)]
    Generate(generate::Command),
    /// For systemd's generator: make the boot unit wait for the network, if the settings need that
    #[command(hide = true)]
    SystemdGenerator(unit::Arguments),
    #[command(name = truehz_core::gpu::CHILD_COMMAND, hide = true)]
    NvmlQuery { library: Option<std::ffi::OsString> },
}

/// Gives an error in the flags or the settings the exit code for "unknown", where a monitor's codes were asked for.
fn as_monitor_expects(stop: Stop) -> Stop {
    let words: Vec<String> = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    match (check::code_for_bad_usage(&words), stop) {
        (Some(code), Stop::Failed(message) | Stop::Usage(message)) => Stop::Exit(code, Some(message)),
        (Some(code), Stop::Arguments(error)) if error.use_stderr() => {
            error.print().ok();
            Stop::Exit(code, None)
        }
        (_, stop) => stop,
    }
}

fn run() -> Outcome {
    let (matches, settings) = settings::parse().map_err(as_monitor_expects)?;
    render::layout::set_width(output::columns_of(terminal_size::terminal_size_of(std::io::stdout())));
    let arguments = Arguments::from_arg_matches(&matches).map_err(Stop::Arguments)?;
    logger::start(arguments.verbose);
    settings.log();
    match (&arguments.command, &settings.fault) {
        // `check` gives the fault as its verdict.
        (_, None) | (Some(Command::Check(_)), _) => {}
        // Anyone may measure. Only `apply` could do harm without the file.
        (command, Some(fault)) if fault.is_private && !matches!(command, Some(Command::Apply(_))) => {
            output::tell(&format!("{}; going on without", fault.message));
        }
        (_, Some(fault)) => return Err(Stop::Failed(fault.message.clone())),
    }
    overlap::check(&matches, &settings)?;
    match arguments.command {
        None => rate::run(&arguments.rate, &settings, rate::Page::Total),
        Some(Command::Compare(arguments)) => compare::run(arguments, &settings),
        Some(Command::Check(arguments)) => check::run(&arguments, &settings),
        Some(Command::Capture(arguments)) => capture::run(&arguments, &settings),
        Some(Command::Apply(arguments)) => apply::run(&arguments, &settings),
        Some(Command::Status(arguments)) => status::run(&arguments, &settings),
        Some(Command::Sheet(command)) => sheet::run(&command, &settings),
        Some(Command::Bench(arguments)) => bench::run(&arguments, &settings),
        Some(Command::Versus(arguments)) => versus::run(&arguments),
        Some(Command::Watch(arguments)) => watch::run(&arguments),
        Some(Command::Gpu(arguments)) => gpu::run(&arguments, &settings),
        Some(Command::Fleet(arguments)) => fleet::run(&arguments, &settings),
        Some(Command::Quota(command)) => quota::run(&command, &settings),
        Some(Command::Samples(command)) => samples::run(&command),
        Some(Command::Generate(command)) => generate::run(&command),
        Some(Command::SystemdGenerator(arguments)) => unit::run(&arguments, &settings),
        Some(Command::NvmlQuery { library }) => gpu::answer_query(library.as_deref()),
    }
}

/// The whole of the `truehz` binary. It is no part of the library's interface.
pub fn command_line() -> ExitCode {
    let (code, message) = match run() {
        Ok(()) => (0, None),
        Err(Stop::Failed(message)) => (1, Some(message)),
        Err(Stop::Usage(message)) => (2, Some(message)),
        Err(Stop::Exit(code, message)) => (code, message),
        Err(Stop::Arguments(error)) => error.exit(),
        Err(Stop::ClosedPipe) => (1, Some("cannot write to standard output: Broken pipe".into())),
        Err(Stop::Difference) => (3, None),
        Err(Stop::Interrupted) => (130, Some("interrupted".into())),
    };
    message.inspect(|message| output::tell(message));
    ExitCode::from(code)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_argument_definitions_are_consistent() {
        <super::Arguments as clap::CommandFactory>::command().debug_assert();
    }
}
