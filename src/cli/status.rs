//! `truehz status`.

use std::path::PathBuf;

use clap::Args;

use super::cluster::VARIABLES;
use super::interrupt::Interrupt;
use super::options::{Measuring, PolicyArgs, ReplayArgs, SettingsArgs, SheetArgs};
use super::output::{Destination, Watched};
use super::{Outcome, Settings, Stop, places};
use crate::consult::Publish;
use crate::nomad::provision::Shape;
use crate::nomad::provision::status::{self, Options, State};
use crate::render;

#[derive(Args)]
#[group(skip)]
#[command(after_help = format!("It exits 0 for in-force; 3 for not-applied, overridden, restart-pending and drifted; and 1 for \
    agent-unreachable. The stored figure is judged by the options that it was made with.\n\n{VARIABLES}"))]
// A boot's duration would make the timer's runs cost more than they may.
#[command(mut_arg("duration", |arg| arg.env(None).help("How long to measure [default: up to 400ms]")))]
pub(super) struct Arguments {
    /// Nomad's configuration folder
    #[arg(long, env = "TRUEHZ_CONFIG_DIR", value_name = "DIR", default_value_os_t = places::config_dir())]
    config_dir: PathBuf,
    /// Taken so that the flags of apply can be passed on
    #[arg(long, value_name = "DIR", hide = true)]
    unit_dir: Option<PathBuf>,
    /// Do not ask the running agent
    #[arg(long, env = "TRUEHZ_OFFLINE")]
    offline: bool,
    /// How to show the result
    #[arg(long, short, value_enum, default_value_t)]
    format: Watched,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    measuring: Measuring,
    #[command(flatten)]
    rating: PolicyArgs,
    #[command(flatten)]
    replay: ReplayArgs,
    #[command(flatten)]
    sheet: SheetArgs,
}

pub(super) fn run(arguments: &Arguments, settings: &Settings) -> Outcome {
    let Arguments { measuring, rating, sheet, .. } = arguments;
    arguments.destination.check()?;
    let shape = measuring.shape(rating);
    let options = Options {
        config_dir: arguments.config_dir.clone(),
        shape: (settings.has_file() || shape.key() != Shape::default().key()).then_some(shape),
        duration: measuring.duration,
        with_work: measuring.work,
        version: rating.nomad_version,
        sheet: sheet.options(settings, Publish::No),
        tolerance: sheet.tolerance,
        nomad: (!arguments.offline).then(|| sheet.cluster.settings(settings)),
    };
    let machine = measuring.machine(&arguments.replay, false)?;
    let report = Interrupt::during(|watch| status::status(machine, &options, watch))??;
    arguments.destination.deliver(&match arguments.format {
        Watched::Table => render::status::table(&report),
        Watched::Json => render::json(&report),
        Watched::Prometheus => render::status::prometheus(&report),
    })?;
    match report.state {
        State::InForce => Ok(()),
        State::AgentUnreachable => Err(Stop::Failed(report.why)),
        _ => Err(Stop::Difference),
    }
}
