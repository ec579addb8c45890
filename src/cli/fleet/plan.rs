//! `truehz fleet plan`.

use std::path::PathBuf;

use clap::Args;
use truehz_core::rating::{Basis, Scale};
use truehz_core::sheet::{Sheet, SheetError};
use truehz_core::sys::files::MIB;
use truehz_nomad::api::Client;
use truehz_nomad::fleet::plan::{Cluster, PlannedChange, Rerating};
use truehz_nomad::stored::survey::SavedSurvey;
use truehz_nomad::{api, fleet};

use super::NodeArgs;
use crate::cli::options::{SettingsArgs, SheetArgs};
use crate::cli::output::Plain;
use crate::cli::{Outcome, Settings, Stop, input, values};
use crate::render;

/// A survey of 5,000 nodes takes about 10 MiB.
const SURVEY_LIMIT: u64 = 128 * MIB;

#[derive(Args)]
pub(super) struct Arguments {
    /// The nodes' readings, saved by `truehz fleet survey --format json`; - is standard input
    #[arg(long, value_name = "FILE")]
    survey: Option<PathBuf>,
    /// Plan `truehz apply --basis` with this basis [default: as each node has it]
    #[arg(long, value_parser = values::basis())]
    basis: Option<Basis>,
    /// Plan `truehz apply --scale` with this factor [default: as each node has it]
    #[arg(long, value_name = "FACTOR")]
    scale: Option<Scale>,
    /// Plan `truehz apply --per-core`
    #[arg(long)]
    per_core: bool,
    /// Plan `truehz apply --remove`
    #[arg(long, conflicts_with_all = ["survey", "basis", "scale", "per_core", "sheet"])]
    remove: bool,
    #[command(flatten)]
    output: Plain,
    #[command(flatten)]
    nodes: NodeArgs,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    sheet: SheetArgs,
}

impl Arguments {
    fn sheet(&self, nomad: &api::Settings) -> Result<Option<Sheet>, Stop> {
        let Some(place) = &self.sheet.sheet else { return Ok(None) };
        let store = place.open(nomad.clone());
        let sheet = store.read(None, false)?;
        if sheet.is_empty() {
            return Err(Stop::Failed(format!(
                "the sheet {place} is empty or does not exist. `truehz fleet survey --save-sheet` makes one"
            )));
        }
        self.basis
            .map_or(Ok(()), |basis| sheet.check_basis(basis))
            .map_err(|error| SheetError::in_content(&*store, error))?;
        Ok(Some(sheet))
    }

    fn change<'a>(&self, sheet: Option<&'a Sheet>) -> PlannedChange<'a> {
        if self.remove {
            return PlannedChange::Remove;
        }
        let Self { basis, scale, per_core, .. } = *self;
        PlannedChange::Apply(Rerating { sheet, basis, scale, per_core, tolerance: self.sheet.tolerance.get() })
    }
}

pub(super) fn run(arguments: &Arguments, settings: &Settings) -> Outcome {
    arguments.output.destination.check()?;
    let read_survey = |path| input::read(path, SURVEY_LIMIT, "a survey", SavedSurvey::parse);
    let survey = arguments.survey.as_deref().map(read_survey).transpose()?;
    let nomad = arguments.sheet.cluster.settings(settings);
    let sheet = arguments.sheet(&nomad)?;
    let client = Client::new(&nomad)?;
    let listed = fleet::list(&client)?;
    let selection = arguments.nodes.selection();
    selection.check(&listed)?;
    let plan = Cluster::read(&client, listed, survey)?.plan(&arguments.change(sheet.as_ref()), &selection);
    if plan.nodes.is_empty() {
        return Err(Stop::Failed("every selected node is down, so there is nothing to plan".into()));
    }
    arguments.output.deliver(&plan, |plan| render::plan::table(plan, arguments.nodes.all))?;
    if plan.is_safe { Ok(()) } else { Err(Stop::Difference) }
}
