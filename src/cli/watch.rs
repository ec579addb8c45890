//! `truehz watch`.

use std::ffi::OsString;
use std::io;
use std::io::{ErrorKind, IsTerminal};
use std::process::Command;
use std::time::{Duration, Instant};

use clap::{Args, ValueEnum};
use terminal_size::{Height, terminal_size_of};
use truehz_core::machine::Machine;
use truehz_core::stored::summary::{CommandRun, WatchReport};
use truehz_core::sys::files;
use truehz_core::sys::files::MIB;
use truehz_core::watch::{Observed, Reading, Subject, Watcher};
use truehz_core::{text, watch};
use truehz_probe::units::tidy;

use super::interrupt::Interrupt;
use super::output::Destination;
use super::series::SeriesArgs;
use super::values::Cpus;
use super::{Outcome, Stop, input, output, values};
use crate::cli::sys::child;
use crate::render;
use crate::render::layout;

/// A report of 8192 CPUs takes 3 MiB.
const BASELINE_LIMIT: u64 = 16 * MIB;
/// The longest wait before Ctrl-C is noticed.
const LONGEST_SLEEP: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// A live view on a terminal, and a summary to read
    Table,
    /// A row for each interval and CPU. With a command or --output: the whole run over time
    Csv,
    /// A line for each interval. With --duration, a command or --output: the summary, for --baseline
    Json,
    /// The summary, for a CI job's page
    Markdown,
}

#[derive(Args)]
#[group(skip)]
#[command(mut_arg("baseline", |arg| arg.help("Say whether the machine was as fast as in this earlier JSON summary")))]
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
    /// Stop after this long [default: at Ctrl-C]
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

/// What is shown while a run without a command lasts.
#[derive(Clone, Copy, PartialEq)]
enum Stream {
    Nothing,
    Live,
    Csv,
    JsonLines,
}

impl Arguments {
    fn stream(&self) -> Stream {
        let is_terminal = io::stdout().is_terminal();
        let is_to_file = self.destination.file().is_some();
        match self.format {
            _ if !self.command.is_empty() => Stream::Nothing,
            None | Some(Format::Csv) if !is_to_file && (self.format.is_some() || !is_terminal) => Stream::Csv,
            Some(Format::Json) if !is_to_file && self.duration.is_none() => Stream::JsonLines,
            None | Some(Format::Table) if is_terminal => Stream::Live,
            _ => Stream::Nothing,
        }
    }

    fn machine(&self) -> Result<Machine, Stop> {
        let mut machine = Machine::local(None, false)?;
        machine.host.given.label = self.label.as_deref().and_then(text::name);
        match &self.cpus {
            Some(Cpus::Listed(cpus)) => machine.select(cpus.clone())?,
            Some(Cpus::All) => machine.select(machine.host.topology.allowed.clone())?,
            None => {}
        }
        Ok(machine)
    }
}

/// Writes readings to standard output as they come.
struct Screen {
    stream: Stream,
    /// How many lines the last reading took.
    lines: usize,
}

impl Screen {
    /// The escape sequences that put `text` in the place of the last live view.
    fn redrawn(&self, text: &str) -> String {
        // Each line is cleared by itself. Clearing the screen from its top would make tmux add the old view to its history.
        let lines: String = text.lines().map(|line| format!("\x1b[2K{line}\n")).collect();
        format!("\r\x1b[{}A{lines}\x1b[J", self.lines)
    }

    fn write(&mut self, text: &str) -> io::Result<()> {
        use io::Write;
        let mut stdout = anstream::AutoStream::always(io::stdout());
        if self.stream == Stream::Live && self.lines > 0 {
            stdout.write_all(self.redrawn(text).as_bytes())?;
        } else {
            stdout.write_all(text.as_bytes())?;
        }
        self.lines = text.lines().count();
        stdout.flush()
    }

    fn show(&mut self, reading: &Reading) -> io::Result<()> {
        let text = match self.stream {
            Stream::Nothing => return Ok(()),
            Stream::Live => {
                let size = terminal_size_of(io::stdout());
                layout::set_width(output::columns_of(size));
                render::watch::live(reading, size.map_or(24, |(_, Height(rows))| rows.into()))
            }
            Stream::Csv if self.lines == 0 => render::csv::render(&reading.series()),
            Stream::Csv => render::csv::rows(&reading.series()),
            Stream::JsonLines => render::watch::json_line(reading),
        };
        self.write(&text)
    }
}

/// Watches until the duration is over, Ctrl-C comes, or the reader of the stream has had enough.
fn watch_machine(arguments: &Arguments, machine: Machine) -> Result<Observed, Stop> {
    let interrupt = Interrupt::catch()?;
    let mut watcher = Watcher::start(machine, Subject::Machine)?;
    let mut screen = Screen { stream: arguments.stream(), lines: 0 };
    let end = arguments.duration.unwrap_or(Duration::MAX);
    // The live view should not be blank for a whole interval.
    let mut due = if screen.stream == Stream::Live { LONGEST_SLEEP } else { arguments.interval };
    loop {
        std::thread::sleep(watcher.pause().min(LONGEST_SLEEP).min(due.min(end).saturating_sub(watcher.elapsed())));
        let is_over = watcher.elapsed() >= end || interrupt.has_come();
        let is_due = watcher.elapsed() >= due || (is_over && screen.lines == 0);
        if is_over || is_due || watcher.pause().is_zero() {
            watcher.poll();
        }
        if is_due {
            // After a stop, the readings that were missed are not made up.
            while due <= watcher.elapsed() {
                due += arguments.interval;
            }
            match screen.show(&watcher.take_reading()) {
                Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
                Err(error) => {
                    return Err(Stop::Failed(format!("cannot write to standard output: {}", files::cause(&error))));
                }
                Ok(()) => {}
            }
        }
        if is_over {
            break;
        }
    }
    screen.write("").ok();
    Ok(watcher.finish())
}

fn run_command(program: &OsString, arguments: &[OsString]) -> Result<CommandRun, Stop> {
    let began = Instant::now();
    let cpu_before = child::cpu_seconds();
    let exit_code = child::run(Command::new(program).args(arguments)).map_err(|error| {
        let (code, cause) = if error.kind() == ErrorKind::NotFound {
            (127, "command not found".into())
        } else {
            (126, files::cause(&error))
        };
        Stop::Exit(code, Some(format!("cannot run {}: {cause}", program.display())))
    })?;
    let cpu_seconds = child::cpu_seconds().zip(cpu_before).map(|(now, before)| tidy(now - before));
    Ok(CommandRun { exit_code, wall_seconds: tidy(began.elapsed().as_secs_f64()), cpu_seconds })
}

fn deliver(arguments: &Arguments, report: &WatchReport) -> Outcome {
    let has_streamed = matches!(arguments.stream(), Stream::Csv | Stream::JsonLines);
    let is_for_stderr = arguments.destination.is_unset() && (has_streamed || report.command.is_some());
    if is_for_stderr {
        layout::set_width(output::columns_of(terminal_size_of(io::stderr())));
    }
    let format = if has_streamed { Format::Table } else { arguments.format.unwrap_or(Format::Table) };
    let result = match format {
        Format::Table => render::watch::table(report),
        Format::Csv => render::csv::render(&report.observed.series()),
        Format::Json => render::json(report),
        Format::Markdown => render::watch::markdown(report),
    };
    let delivered = if is_for_stderr || has_streamed {
        output::write_all(anstream::stderr(), result.as_bytes())
    } else {
        arguments.destination.deliver(&result)
    };
    arguments.series.draw_after(delivered, || render::watch::svg(report))
}

pub(super) fn run(arguments: &Arguments) -> Outcome {
    arguments.destination.check()?;
    output::check_plot(arguments.series.plot.as_deref())?;
    let parse = |bytes: &[u8]| WatchReport::parse_baseline(bytes, !arguments.command.is_empty());
    let baseline = arguments
        .series
        .baseline
        .as_deref()
        .map(|path| input::read(path, BASELINE_LIMIT, "a baseline", parse))
        .transpose()?;
    let machine = arguments.machine()?;
    let mut report = match arguments.command.split_first() {
        Some((program, rest)) => {
            let (ran, observed) = watch::around(machine, || run_command(program, rest))?;
            WatchReport::new(observed, Some(ran?))
        }
        None => WatchReport::new(watch_machine(arguments, machine)?, None),
    };
    if let Some(baseline) = baseline {
        report = report.compared_with(baseline, arguments.series.max_drop);
    }
    let delivered = deliver(arguments, &report);
    if let Some(code) = report.command.map(|command| command.exit_code).filter(|code| *code != 0) {
        let message = if let Err(Stop::Failed(message)) = delivered { Some(message) } else { None };
        // Only Windows has exit codes above 255.
        return Err(Stop::Exit(u8::try_from(code).unwrap_or_else(|_| std::process::exit(code)), message));
    }
    delivered?;
    arguments.series.pass(|max_drop| report.gate(max_drop))
}
