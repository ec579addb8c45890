//! `truehz sheet`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use truehz_core::input::readings;
use truehz_core::rating::Basis;
use truehz_core::sheet::rebuild::{Edited, Rebuild};
use truehz_core::sheet::{Ratings, Store, edit};
use truehz_core::words::counted;

use super::cluster::Cluster;
use super::options::{SettingsArgs, ToleranceArgs};
use super::output::{Destination, TableOrJson};
use super::sheet_place::SheetPlace;
use super::{Outcome, Settings, Stop};
use crate::cli::values;
use crate::render;
use crate::report::sheet::SheetReport;

#[derive(Subcommand)]
pub(super) enum Command {
    /// Make or update a sheet from the nodes' reports or captures
    Build {
        /// Reports from `truehz --format json`, captures, or folders of them; - is standard input
        #[arg(required = true, value_name = "INPUT")]
        inputs: Vec<PathBuf>,
        /// The sheet to make or update
        #[arg(long, short, value_name = "FILE|nomad:PATH")]
        output: SheetPlace,
        /// What the ratings are based on [default: the sheet's own, or measured]
        #[arg(long, env = "TRUEHZ_BASIS", value_parser = values::basis())]
        basis: Option<Basis>,
        #[command(flatten)]
        tolerance: ToleranceArgs,
        /// Replace established and chosen entries too
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        common: Common,
    },
    /// Show the MHz per CPU of each kind of machine, and the readings behind it
    Show {
        /// A file, or nomad:PATH
        sheet: SheetPlace,
        #[command(flatten)]
        destination: Destination,
        #[command(flatten)]
        common: Common,
    },
    /// Choose the MHz per CPU of one kind of machine yourself
    Set {
        /// A file, or nomad:PATH
        sheet: SheetPlace,
        /// The kind's key, or a unique start of it. A whole key that the sheet lacks is added
        kind: String,
        /// The MHz of one CPU. For a hybrid, LABEL=MHZ,LABEL=MHZ
        mhz: Ratings,
        /// What the rating is based on [default: the sheet's own, or measured]
        #[arg(long, env = "TRUEHZ_BASIS", value_parser = values::basis())]
        basis: Option<Basis>,
        #[command(flatten)]
        tolerance: ToleranceArgs,
        /// Take the value even if it is beyond the tolerance from the entry's readings
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        common: Common,
    },
    /// Remove one kind's entry, so that its nodes can publish it anew
    Remove {
        /// A file, or nomad:PATH
        sheet: SheetPlace,
        /// The kind's key, or a unique start of it
        kind: String,
        /// Succeed even if the sheet has no such kind
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        common: Common,
    },
}

#[derive(Args)]
pub(super) struct Common {
    /// How to show the result
    #[arg(long, short, value_enum, default_value_t)]
    format: TableOrJson,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    cluster: Cluster,
}

impl Common {
    fn text_of(&self, store: &dyn Store, edited: Edited) -> String {
        self.format.of(&SheetReport::new(store, edited), render::sheet::table)
    }

    /// Opens a sheet, changes it, and prints the result.
    fn edit(
        &self,
        place: &SheetPlace,
        settings: &Settings,
        change: impl FnOnce(&dyn Store) -> Result<Edited, Stop>,
    ) -> Outcome {
        let store = place.open(self.cluster.settings(settings));
        Destination::default().deliver(&self.text_of(&*store, change(&*store)?))
    }
}

pub(super) fn run(command: &Command, settings: &Settings) -> Outcome {
    match command {
        Command::Build { inputs, output, basis, tolerance, force, common } => common.edit(output, settings, |store| {
            let basis = store.prepare_to_write(*basis)?;
            let mut rebuild = Rebuild::new(basis, tolerance.get().on(basis), *force);
            readings::add_all(inputs, &mut rebuild)?;
            Ok(rebuild.save(store)?)
        }),
        Command::Set { sheet, kind, mhz, basis, tolerance, force, common } => common
            .edit(sheet, settings, |store| Ok(edit::set(store, *basis, kind, mhz.clone(), tolerance.get(), *force)?)),
        Command::Remove { sheet, kind, force, common } => {
            common.edit(sheet, settings, |store| Ok(edit::remove(store, kind, *force)?))
        }
        Command::Show { sheet, destination, common } => {
            let store = sheet.open(common.cluster.settings(settings));
            let sheet = store.read(None, false)?;
            let faults = sheet.faults.len();
            destination.deliver(&common.text_of(&*store, sheet.into()))?;
            if faults > 0 {
                Err(Stop::Failed(format!("{store} has {} that cannot be read", counted(faults, "kind"))))
            } else {
                Ok(())
            }
        }
    }
}
