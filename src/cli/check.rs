//! `truehz check`.

use clap::{Args, ValueEnum};
use truehz_core::check::{Check, Checked, SHEET_TIME_LIMIT};
use truehz_core::judge::{Health, HealthFinding};
use truehz_core::rating::{Basis, Policy};
use truehz_nomad::api::Connection;
use truehz_nomad::{Report, Version};

use super::interrupt::Interrupt;
use super::metrics::Textfile;
use super::options::{Measuring, ReplayArgs, SettingsArgs, SheetArgs};
use super::output::Destination;
use super::{Outcome, Settings, Stop};
use crate::cli::options::WorkFlag;
use crate::cli::values;
use crate::render;
use crate::report::check::CheckReport;

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    /// One line of at most 80 bytes
    #[default]
    Line,
    /// The verdict and the whole report
    Json,
    /// Metrics for node_exporter's textfile collector
    Prometheus,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum ExitCodes {
    /// 0 healthy, 3 slow, 1 unknown
    #[default]
    Truehz,
    /// 0 healthy, 2 slow, 3 unknown; the line also gets performance data
    Nagios,
    /// For node-problem-detector: 0 healthy, 1 slow, 2 unknown
    Npd,
}

impl ExitCodes {
    fn of(self, health: Health) -> u8 {
        let [slow, unknown] = match self {
            Self::Truehz => [3, 1],
            Self::Nagios => [2, 3],
            Self::Npd => [1, 2],
        };
        match health {
            Health::Healthy => 0,
            Health::Slow => slow,
            Health::Unknown => unknown,
        }
    }
}

#[derive(Args)]
#[group(skip)]
// The settings have a boot's duration and load, which would take longer than a monitor waits. Only the flags count.
#[command(mut_arg("duration", |arg| arg.env(None).help("How long each of up to two readings takes [default: at most 1s]")))]
#[command(mut_arg("load", |arg| arg.env(None)))]
pub(super) struct Arguments {
    /// How to show the result
    #[arg(long, short, value_enum, default_value_t)]
    format: Format,
    /// Whose exit codes to use
    #[arg(long, value_enum, value_name = "STYLE", default_value_t)]
    exit_codes: ExitCodes,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    textfile: Textfile,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    measuring: Measuring,
    #[command(flatten)]
    work: WorkFlag,
    #[command(flatten)]
    replay: ReplayArgs,
    #[command(flatten)]
    sheet: SheetArgs,
    /// The basis that the sheet is on
    #[arg(long, env = "TRUEHZ_BASIS", value_parser = values::basis(), default_value_t, help_heading = "The sheet")]
    basis: Basis,
}

fn check(arguments: &Arguments, settings: &Settings) -> Result<CheckReport, Stop> {
    let Arguments { measuring, sheet, basis, .. } = arguments;
    if let Some(fault) = &settings.fault {
        return Err(Stop::Failed(fault.message.clone()));
    }
    sheet.check(settings)?;
    arguments.textfile.check(&arguments.destination, settings)?;
    let machine = measuring.machine(&arguments.replay, false)?;
    let store = sheet
        .sheet
        .as_ref()
        .map(|place| place.open_on(Connection::new(sheet.cluster.settings(settings), Some(SHEET_TIME_LIMIT))));
    let check = Check {
        policy: Policy { basis: *basis, load: measuring.load, ..Policy::default() },
        thresholds: measuring.thresholds(),
        duration: measuring.duration.time,
        with_work: arguments.work.is_set,
        sheet: store.as_deref(),
        tolerance: sheet.tolerance.get(),
    };
    let Checked { finding, mut assessment } = Interrupt::during(|on_progress| check.run(&machine, on_progress))??;
    render::advice::spell_out(&mut assessment.warnings);
    let report = Report::new(assessment, &machine.host, Version::CURRENT, None);
    let remedy = finding.advice.as_ref().map(render::advice::in_words);
    Ok(CheckReport::new(finding, remedy, Some(report)))
}

/// A monitor must never read a failure of the check itself as a slow machine, so every failure is "unknown".
pub(super) fn run(arguments: &Arguments, settings: &Settings) -> Outcome {
    let codes = arguments.exit_codes;
    let report = match check(arguments, settings) {
        Ok(report) => report,
        Err(Stop::Failed(why)) => CheckReport::new(HealthFinding::unknown(why), None, None),
        Err(Stop::Usage(why)) if codes != ExitCodes::Truehz => {
            CheckReport::new(HealthFinding::unknown(why), None, None)
        }
        Err(stop) => return Err(stop),
    };
    if matches!(arguments.format, Format::Line) && render::check::is_cut(&report) {
        super::output::tell(&report.why);
    }
    let delivered = arguments.destination.deliver(&match arguments.format {
        Format::Line => render::check::line(&report, codes == ExitCodes::Nagios),
        Format::Json => render::json(&report),
        Format::Prometheus => render::check::prometheus(&report),
    });
    match arguments.textfile.save("truehz-check.prom", || render::check::prometheus(&report)).and(delivered) {
        Err(Stop::ClosedPipe) => Err(Stop::Exit(codes.of(Health::Unknown), None)),
        Err(Stop::Failed(why)) => Err(Stop::Exit(codes.of(Health::Unknown), Some(why))),
        _ => Err(Stop::Exit(codes.of(report.verdict), None)),
    }
}

/// The exit code for a command line or a setting that `check` cannot use, where a monitor's codes were asked for.
pub(super) fn code_for_bad_usage(words: &[String]) -> Option<u8> {
    let styles = words.windows(2).filter(|pair| pair[0] == "--exit-codes").map(|pair| pair[1].as_str());
    let style = styles.chain(words.iter().filter_map(|word| word.strip_prefix("--exit-codes="))).next()?;
    let codes = ExitCodes::from_str(style, false).ok().filter(|codes| *codes != ExitCodes::Truehz)?;
    Some(codes.of(Health::Unknown))
}
