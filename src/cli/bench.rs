//! `truehz bench`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};

use super::interrupt::Interrupt;
use super::options::{Choices, Elsewhere, Measuring};
use super::output::{self, Destination, StatusLine};
use super::{Outcome, Stop, input};
use crate::files::MIB;
use crate::probe::{Flow, Progress};
use crate::rating::trend;
use crate::report;
use crate::report::bench::{self, BenchReport, Saved};
use crate::units::nearest_index;

const DURATION: Duration = Duration::from_secs(30);
/// The run of one core alone takes a tenth of the time, within these bounds.
const ALONE: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(1));
/// A report of 8192 CPUs takes about 80 MiB.
const BASELINE_LIMIT: u64 = 128 * MIB;
const BAR_WIDTH: usize = 40;

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    /// For people, with a chart
    #[default]
    Table,
    /// Everything; what --baseline reads
    Json,
    /// Each CPU's clock over time
    Csv,
    /// The bare total, from the steady clock
    Mhz,
}

#[derive(Args)]
#[group(skip)]
pub(super) struct Arguments {
    /// How to show the result
    #[arg(long, short, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    destination: Destination,
    /// Also draw the clock over time, with the machine's claims as lines
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    /// Compare with the JSON report of an earlier run or another host
    #[arg(long, value_name = "FILE.json")]
    baseline: Option<PathBuf>,
    #[command(flatten)]
    measuring: Measuring,
    #[command(flatten)]
    choices: Choices,
}

/// It changes once a second, so drawing it costs the probe a few slices of thousands.
fn progress_bar(elapsed: Duration, duration: Duration) -> String {
    let seconds = Duration::from_secs(elapsed.as_secs());
    let filled = nearest_index(seconds.div_duration_f64(duration) * BAR_WIDTH as f64).min(BAR_WIDTH);
    format!(
        "[{:-<BAR_WIDTH$}] {} s of {:.0} s; Ctrl-C ends it",
        "#".repeat(filled),
        seconds.as_secs(),
        duration.as_secs_f64()
    )
}

pub(super) fn run(arguments: &Arguments) -> Outcome {
    let Arguments { measuring, choices, .. } = arguments;
    arguments.destination.check()?;
    arguments.plot.as_deref().map_or(Ok(()), output::check_writable)?;
    let saved = arguments
        .baseline
        .as_deref()
        .map(|path| input::read(path, BASELINE_LIMIT, "a baseline", Saved::parse))
        .transpose()?;
    let subject = measuring.subject(&Elsewhere::default(), false)?;
    let duration = measuring.duration.unwrap_or(DURATION);

    let interrupt = Interrupt::catch()?;
    let flow = || if interrupt.has_come() { Flow::Stop } else { Flow::Continue };
    // Alone comes first, before any heat. A core that cannot be pinned cannot be measured alone.
    let first = subject.cpus.iter().take(1).collect();
    let alone = (subject.cpus.len() > 1 && subject.host.is_linux).then(|| {
        subject.run(first, Some((duration / 10).clamp(ALONE.0, ALONE.1)), measuring.load, false, &mut |_| flow())
    });
    let alone = alone.transpose()?;
    let mut status = StatusLine::default();
    let mut watch = |Progress { elapsed }| {
        status.show(progress_bar(elapsed, duration));
        flow()
    };
    let run = subject.run(subject.cpus.clone(), Some(duration), measuring.load, true, &mut watch)?;
    drop(status);
    if run.interrupted && run.measurement.cpus.iter().all(|cpu| cpu.sustained.is_none()) {
        return Err(Stop::Interrupted);
    }

    // What the machine holds is its steady clock, not its median over a run that began cold.
    let mut measurement = run.measurement.clone();
    if subject.host.is_linux {
        measurement
            .cpus
            .iter_mut()
            .zip(&run.histories)
            .for_each(|(cpu, history)| cpu.sustained = trend::steady(&history.clocks).or(cpu.sustained));
    }
    let (_, report) = choices.rate(&subject.with(Ok(measurement)));
    let whole = BenchReport::new(report, &run, alone.as_ref(), saved.as_ref());
    let accepted = choices.accept(&whole.report);
    if matches!(arguments.format, Format::Csv | Format::Mhz) {
        output::tell_warnings(&whole.report.warnings);
    }
    let result = match arguments.format {
        Format::Table => Some(bench::table(&whole)),
        Format::Json => Some(report::json(&whole)),
        Format::Csv => Some(bench::csv(&whole.bench.timeline)),
        Format::Mhz => whole.report.total_compute_mhz.filter(|_| accepted.is_ok()).map(|total| format!("{total}\n")),
    };
    // Each is tried even if the other fails: the run may have taken hours.
    let delivered = result.map_or(Ok(()), |result| arguments.destination.deliver(&result));
    let plotted = arguments.plot.as_ref().map_or(Ok(()), |path| output::save(path, bench::svg(&whole).as_bytes()));
    delivered.and(plotted).and(accepted)
}
