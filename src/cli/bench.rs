//! `truehz bench`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};

use super::interrupt::Interrupt;
use super::options::{Measuring, PolicyArgs, ReplayArgs, SettingsArgs};
use super::output::{self, Destination, StatusLine};
use super::{Outcome, Stop, values};
use crate::bench::{self, BenchReport, Earlier};
use crate::model::units::{nearest_index, signed_percent};
use crate::model::warning::Code;
use crate::probe::{Flow, Progress, Request, Span};
use crate::render;
use crate::report::Report;

const DURATION: Duration = Duration::from_secs(30);
const BAR_WIDTH: usize = 40;

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    /// For people, with a chart
    #[default]
    Table,
    /// Everything; what --baseline reads
    Json,
    /// The clocks, work, CPU time and steal over time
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
    /// Also draw the run over time, with the machine's claims as lines
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    /// Compare with the JSON report or the capture of an earlier run or another host
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Exit 3 if the clock, or with --basis work the work, is further below the baseline than this
    #[arg(long, value_name = "PERCENT", requires = "baseline", value_parser = values::percent)]
    max_drop: Option<f64>,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    measuring: Measuring,
    #[command(flatten)]
    rating: PolicyArgs,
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
    let Arguments { measuring, rating, .. } = arguments;
    arguments.destination.check()?;
    arguments.plot.as_deref().map_or(Ok(()), output::check_writable)?;
    let earlier = arguments.baseline.as_deref().map(|path| Earlier::load(path, rating.basis)).transpose()?;
    let machine = measuring.machine(&ReplayArgs::default(), false)?;
    let duration = measuring.duration.unwrap_or(DURATION);

    let interrupt = Interrupt::catch()?;
    let mut status = StatusLine::default();
    let request = Request { span: Span::exactly(duration), load: measuring.load, ..Request::default() };
    let ran = bench::run(&machine, request, &mut |Progress { elapsed }| {
        status.show(progress_bar(elapsed, duration));
        Flow::stop_if(interrupt.has_come())
    });
    drop(status);
    let (run, alone) = ran.map_err(|error| if interrupt.has_come() { Stop::Interrupted } else { error.into() })?;
    let report = Report::new(machine.with(&Ok(bench::steady(&run))), &rating.policy(), rating.nomad_version, None);
    let whole = BenchReport::new(report, &run, alone.as_ref(), earlier.as_ref());
    let accepted = whole.report.accepted(rating.strict).map(drop).map_err(Stop::from);
    if matches!(arguments.format, Format::Csv | Format::Mhz) {
        output::tell_warnings(&whole.report.warnings);
    }
    let result = match arguments.format {
        Format::Table => Some(render::bench::table(&whole)),
        Format::Json => Some(render::json(&whole)),
        Format::Csv => Some(render::bench::csv(&whole.bench.timeline)),
        Format::Mhz => whole.report.total_compute_mhz.filter(|_| accepted.is_ok()).map(|total| format!("{total}\n")),
    };
    // Each is tried even if the other fails: the run may have taken hours.
    let delivered = result.map_or(Ok(()), |result| arguments.destination.deliver(&result));
    let plotted =
        arguments.plot.as_ref().map_or(Ok(()), |path| output::save(path, render::bench::svg(&whole).as_bytes()));
    delivered.and(plotted).and(accepted)?;
    if whole.report.warns(Code::CpuLost) {
        return Err(Stop::Failed("a CPU was lost, so the run ended early".into()));
    }
    let Some(most) = arguments.max_drop else { return Ok(()) };
    match whole.bench.baseline.and_then(|baseline| baseline.fall(rating.basis)) {
        Some(fall) if fall > most => {
            output::tell(&format!(
                "this run is {} from the baseline, which is beyond --max-drop",
                signed_percent(-fall)
            ));
            Err(Stop::Difference)
        }
        Some(_) => Ok(()),
        None => Err(Stop::Failed("this run has no reading to compare with the baseline".into())),
    }
}
