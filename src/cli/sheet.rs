//! `truehz sheet`.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::cluster::{Cluster, VARIABLES};
use super::options::SettingsArgs;
use super::output::{self, Plain, TableOrJson};
use super::{Outcome, Settings, values};
use crate::nomad::fleet::sheets::{Readings, SheetReport};
use crate::rating::Basis;
use crate::render;
use crate::sheet::{Place, Store};

#[derive(Subcommand)]
pub(super) enum Command {
    /// Make or update a sheet from the nodes' reports or captures
    #[command(after_help = VARIABLES)]
    Build(BuildArguments),
    /// Show every kind side by side: agreed figure, clock, work, range and readings
    #[command(after_help = VARIABLES)]
    Show(ShowArguments),
}

#[derive(Args)]
pub(super) struct BuildArguments {
    /// Reports from `truehz --format json`, captures, or folders of them; - is standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The sheet to make or update
    #[arg(long, short, value_name = "FILE|nomad:PATH")]
    output: Place,
    /// What the figures rest on [default: the sheet's own, or measured]
    #[arg(long, env = "TRUEHZ_BASIS", value_enum)]
    basis: Option<Basis>,
    /// How far new readings may be from an entry and leave it standing
    #[arg(long, env = "TRUEHZ_TOLERANCE", value_name = "PERCENT", default_value = "15%", value_parser = values::percent)]
    tolerance: f64,
    /// How to show the result
    #[arg(long, short, value_enum, default_value_t)]
    format: TableOrJson,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    cluster: Cluster,
}

#[derive(Args)]
pub(super) struct ShowArguments {
    /// A file, or nomad:PATH
    sheet: Place,
    #[command(flatten)]
    output: Plain,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    cluster: Cluster,
}

/// Opens a sheet for writing, and finds what is wrong with it before any work is done.
pub(super) fn open_to_write(
    place: &Place,
    nomad: &crate::nomad::api::Settings,
    basis: Option<Basis>,
) -> Result<(Store, Basis), super::Stop> {
    if let Place::File(path) = place {
        if path.as_os_str() == "-" {
            return Err(super::Stop::Usage("a sheet is updated in place, so it needs a file or nomad:PATH".into()));
        }
        output::check_writable(path)?;
    }
    let store = Store::open(place, nomad, None)?;
    let basis = store.basis_to_write(basis)?;
    Ok((store, basis))
}

pub(super) fn run(command: &Command, settings: &Settings) -> Outcome {
    match command {
        Command::Build(arguments) => {
            let (store, basis) =
                open_to_write(&arguments.output, &arguments.cluster.settings(settings), arguments.basis)?;
            let report = Readings::of_files(&arguments.inputs, basis)?.save(&store, basis, arguments.tolerance)?;
            output::Destination::default().deliver(&arguments.format.of(&report, render::sheet::table))
        }
        Command::Show(arguments) => {
            let sheet = Store::open(&arguments.sheet, &arguments.cluster.settings(settings), None)?.load(false)?;
            arguments.output.deliver(&SheetReport::new(arguments.sheet.to_string(), sheet), render::sheet::table)
        }
    }
}
