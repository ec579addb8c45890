//! `truehz status`.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use truehz_nomad::provision::status::{Options, State};
use truehz_nomad::provision::{Reviewer, SheetOptions, status};
use truehz_probe::Span;

use super::interrupt::Interrupt;
use super::metrics::Textfile;
use super::options::{Measuring, PolicyArgs, ReplayArgs, SettingsArgs, SheetArgs};
use super::output::{Destination, MonitorFormat};
use super::{Outcome, Settings, Stop, places};
use crate::cli::options::WorkFlag;
use crate::render;

/// Even with a second measurement, a run every quarter of an hour takes under 0.1% of the CPUs' time.
const SPAN: Span = Span { least: Duration::ZERO, most: Duration::from_millis(400) };

#[derive(Args)]
#[group(skip)]
#[command(after_help = "It exits 0 for in-force, 1 for agent-unreachable, and 3 for any other state. The stored \
                        total is judged by the options that it was made with.")]
// A boot's duration would make the timer's runs cost more than they may.
#[command(mut_arg("duration", |arg| arg.env(None).help("How long to measure [default: up to 400ms]")))]
pub(super) struct Arguments {
    /// Nomad's configuration folder
    #[arg(long, env = "TRUEHZ_CONFIG_DIR", value_name = "DIR", default_value_os_t = places::config_dir())]
    config_dir: PathBuf,
    /// Do not ask the running agent
    #[arg(long, env = "TRUEHZ_OFFLINE")]
    offline: bool,
    /// How to show the result
    #[arg(long, short, value_enum, default_value_t)]
    format: MonitorFormat,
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
    policy: PolicyArgs,
    #[command(flatten)]
    replay: ReplayArgs,
    #[command(flatten)]
    sheet: SheetArgs,
}

pub(super) fn run(arguments: &Arguments, settings: &Settings) -> Outcome {
    let Arguments { measuring, policy, sheet, .. } = arguments;
    policy.check(settings)?;
    arguments.textfile.check(&arguments.destination, settings)?;
    arguments.destination.check()?;
    arguments.destination.check_outside_config(&arguments.config_dir)?;
    let options = Options {
        config_dir: arguments.config_dir.clone(),
        reviewer: Reviewer {
            policy: policy.resolve(measuring),
            thresholds: measuring.thresholds(),
            span: measuring.duration.time.map_or(SPAN, Span::exactly),
            with_work: arguments.work.is_set,
            version: policy.version(),
            is_strict: false,
            sheet: sheet.open_for_node(settings).map(|store| SheetOptions { store, publish: false }),
            tolerance: sheet.tolerance.get(),
            force: false,
            is_boot: false,
            is_dry_run: true,
        },
        has_settings_file: settings.file().is_some(),
        nomad: (!arguments.offline).then(|| sheet.cluster.settings(settings)),
    };
    let machine = measuring.machine(&arguments.replay, false)?;
    let mut report = Interrupt::during(|on_progress| status::status(machine, options, on_progress))??;
    render::advice::spell_out_with(&mut report.warnings, report.report.as_mut());
    arguments.textfile.save("truehz.prom", || render::status::prometheus(&report))?;
    arguments.destination.deliver(&match arguments.format {
        MonitorFormat::Table => render::status::table(&report),
        MonitorFormat::Json => render::json(&report),
        MonitorFormat::Prometheus => render::status::prometheus(&report),
    })?;
    match report.state {
        State::InForce => Ok(()),
        State::AgentUnreachable => Err(Stop::Failed(report.why)),
        _ => Err(Stop::Difference),
    }
}
