//! `truehz bench`.

use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use clap::{Args, ValueEnum};
use truehz_core::bench::{Bench, Earlier, Runs};
use truehz_core::input;
use truehz_core::stored::report::Saved;
use truehz_nomad::Report;
use truehz_probe::{Flow, Progress, Request, Span};

use super::interrupt::Interrupt;
use super::options::{DurationFlag, Measuring, PolicyArgs, ReplayArgs, SettingsArgs};
use super::output::{Destination, StatusLine};
use super::series::SeriesArgs;
use super::{Outcome, Settings, Stop, output, saved_run, series};
use crate::cli::options::StrictFlag;
use crate::render;
use crate::report::bench::BenchReport;

const DURATION: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    /// A report to read, with a chart
    #[default]
    Table,
    /// Every detail, for --baseline and truehz compare
    Json,
    /// The clocks, work, CPU time and steal over time
    Csv,
    /// Only the CPU total, from the steady clock
    Mhz,
}

#[derive(Args)]
#[group(skip)]
#[command(mut_arg("duration", |arg| arg.help("How long to keep the CPUs loaded [default: 30s]")))]
#[command(mut_arg("baseline", |arg| arg.help("Compare with the JSON report or the capture of an earlier run or another host")))]
#[command(mut_arg("max_drop", |arg| arg.help("Exit 3 if the clock or the CPU time received is this much below the baseline. With --basis work: the work done")))]
pub(super) struct Arguments {
    /// How to show the result
    #[arg(long, short, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    series: SeriesArgs,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    measuring: Measuring,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    strict: StrictFlag,
}

/// The line to show while the run lasts. It changes once a second, so drawing it costs the probe few samples.
fn progress_line(progress: &Progress, duration: Duration) -> String {
    let clock = progress.clock.map(|clock| format!(", {clock} MHz")).unwrap_or_default();
    format!("{} of {:.0} s{clock}. Ctrl-C ends the run.", progress.elapsed.as_secs(), duration.as_secs_f64())
}

fn load_baseline(path: &Path) -> Result<Saved, Stop> {
    let is_machine = input::TREE_PARTS.iter().any(|part| path.join(part).exists());
    if (path.is_dir() && !is_machine) || (!path.exists() && path.to_string_lossy().ends_with(std::path::is_separator)) {
        return Err(Stop::Failed(format!(
            "{} is a folder, and only `truehz watch` keeps a folder of baselines. Give one file from `truehz bench --format json`",
            path.display()
        )));
    }
    Ok(input::load(path).with_context(|| format!("cannot use {}", path.display()))?)
}

pub(super) fn run(arguments: &Arguments, settings: &Settings) -> Outcome {
    let Arguments { measuring, policy, .. } = arguments;
    policy.check(settings)?;
    arguments.destination.check()?;
    arguments.series.check(&arguments.destination, matches!(arguments.format, Format::Json))?;
    let saved = arguments.series.baseline().map(load_baseline).transpose()?;
    let earlier = saved.map(|saved| Earlier::of(&saved.assessment, saved.bench.as_ref(), policy.basis)).transpose()?;
    if arguments.series.max_drop.is_some() && earlier.as_ref().is_some_and(|earlier| !earlier.is_confident) {
        return Err(Stop::Failed(
            "the baseline has low confidence, so --max-drop cannot be judged against it. Make it again".into(),
        ));
    }
    let machine = measuring.machine(&ReplayArgs::default(), false)?;
    // The file's duration is a boot's, and would cut a long run short.
    let is_for_boot = settings.is_from_file("TRUEHZ_DURATION") && settings.typed.among::<DurationFlag>().is_empty();
    let duration = measuring.duration.time.filter(|_| !is_for_boot).unwrap_or(DURATION);

    let interrupt = Interrupt::catch()?.and_hangup()?;
    interrupt.defer()?;
    let mut status = StatusLine::default();
    let mut shown_second = None;
    let request = Request { span: Span::exactly(duration), load: measuring.load, ..Request::default() };
    let ran = Runs::make(&machine, request, &mut |progress| {
        if shown_second.replace(progress.elapsed.as_secs()) != Some(progress.elapsed.as_secs()) {
            status.show(progress_line(&progress, duration));
        }
        Flow::stop_if(interrupt.has_come())
    });
    drop(status);
    let runs = ran.map_err(|error| if interrupt.has_come() { Stop::Interrupted } else { error.into() })?;
    let bench = Bench::new(&runs, earlier.as_ref());
    let mut assessment = runs.assess(&machine, &policy.resolve(measuring), &measuring.thresholds(), &bench);
    render::advice::spell_out(&mut assessment.warnings);
    let total = assessment.usable_total(arguments.strict.is_set);
    let whole = BenchReport { report: Report::new(assessment, &machine.host, policy.version(), None), bench };
    if matches!(arguments.format, Format::Csv | Format::Mhz) {
        output::tell_warnings(&whole.report.assessment.warnings);
    }
    let result = match arguments.format {
        Format::Table => Some(render::bench::table(&whole)),
        Format::Json => Some(render::json(&whole)),
        Format::Csv => Some(render::csv::render(&whole.bench.timeline.series())),
        Format::Mhz => total.as_ref().ok().map(|total| format!("{total}\n")),
    };
    let gate = arguments.series.gate(|max_drop| whole.bench.gate(&whole.report.assessment, policy.basis, max_drop));
    let flaw = if whole.bench.is_cut_short() {
        Some("this one was cut short")
    } else if total.is_err() {
        Some("this one failed")
    } else {
        series::flaw_of(&gate)
    };
    let delivered = result.map_or(Ok(()), |result| saved_run::deliver(&arguments.destination, &result, flaw));
    let delivered = arguments.series.draw_after(delivered, || render::bench::svg(&whole));
    saved_run::conclude(total.map_err(Stop::from).and_then(|_| series::pass(gate)), delivered)
}
