//! `truehz fleet` and `truehz fleet survey`.

use std::io::Write;
use std::num::NonZeroUsize;
use std::time::Duration;

use clap::{Args, Subcommand};

use super::cluster::variables_help;
use super::interrupt::Interrupt;
use super::options::{SettingsArgs, SheetArgs};
use super::output::{Destination, StatusLine, Watched, tell};
use super::sheet_place::SheetPlace;
use super::{Outcome, Settings, Stop, values};
use crate::model::measurement::Load;
use crate::model::text::counted;
use crate::nomad::api::{self, Client};
use crate::nomad::fleet::survey::{Ending, Program, Survey, conclusion};
use crate::nomad::fleet::{self, FleetReport, Node, Selection};
use crate::rating::Basis;
use crate::render;
use crate::report::sheet::SheetReport;
use crate::sheet::Sheet;
use crate::sheet::rebuild::Rebuild;

#[derive(Args)]
#[group(skip)]
#[command(args_conflicts_with_subcommands = true, after_help = variables_help())]
pub(super) struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
struct Common {
    /// How to show the result
    #[arg(long, short, value_enum, default_value_t)]
    format: Watched,
    #[command(flatten)]
    destination: Destination,
    /// List every node, also in a large fleet
    #[arg(long)]
    all: bool,
    /// Exit 3 if any node is flagged
    #[arg(long)]
    check: bool,
    /// Only the nodes of these node pools
    #[arg(long, value_name = "NAME", value_delimiter = ',', visible_alias = "node-pool")]
    pool: Vec<String>,
    /// Only the nodes of these node classes
    #[arg(long, value_name = "NAME", value_delimiter = ',', visible_alias = "node-class")]
    class: Vec<String>,
    /// Only these nodes, by name or id. A name may hold *
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    node: Vec<String>,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    sheet: SheetArgs,
}

#[derive(Subcommand)]
enum Command {
    /// Measure the nodes, by running truehz there as sysbatch jobs that are removed afterwards
    #[command(after_help = variables_help())]
    Survey(SurveyArguments),
}

#[derive(Args)]
struct SurveyArguments {
    /// Where truehz is on the nodes
    #[arg(long, value_name = "PATH", default_value = "truehz")]
    path: String,
    /// Have the nodes download truehz instead. The URL may hold ${attr.cpu.arch} and ?checksum=sha256:...
    #[arg(long, value_name = "URL", conflicts_with = "path")]
    artifact: Option<String>,
    /// The task driver
    #[arg(long, default_value = "raw_exec", value_parser = ["raw_exec", "exec"])]
    driver: String,
    /// The job's namespace [default: NOMAD_NAMESPACE, or default]
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
    /// How long each node measures
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = values::duration)]
    duration: Duration,
    /// What the nodes' CPUs do between timed slices
    #[arg(long, value_enum, default_value_t)]
    load: Load,
    /// The MHz that the task reserves. A busy node gives it a share to match
    #[arg(long, value_name = "MHZ", default_value_t = 100, value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    task_mhz: u64,
    /// How long to wait for each batch, beyond --duration
    #[arg(long, value_name = "TIME", default_value = "2m", value_parser = values::duration)]
    wait: Duration,
    /// How many nodes measure at once
    #[arg(long, value_name = "N", default_value = "50")]
    batch: NonZeroUsize,
    /// Measure only this many nodes of each kind
    #[arg(long, value_name = "N")]
    sample: Option<NonZeroUsize>,
    /// Make or update a sheet from the readings
    #[arg(long, value_name = "FILE|nomad:PATH")]
    save_sheet: Option<SheetPlace>,
    /// What the saved sheet's ratings rest on [default: the sheet's own, or measured]
    #[arg(long, env = "TRUEHZ_BASIS", value_enum)]
    basis: Option<Basis>,
    /// Replace an entry of that sheet even with too few readings or answers, or one that a person chose
    #[arg(long, requires = "save_sheet")]
    force: bool,
    /// Do not ask before running the job
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    common: Common,
}

impl Common {
    fn nodes(&self, client: &Client) -> Result<Vec<Node>, Stop> {
        let selection = Selection { pools: self.pool.clone(), classes: self.class.clone(), nodes: self.node.clone() };
        Ok(fleet::detail(client, selection.of(fleet::list(client)?)?))
    }

    fn sheet(&self, nomad: &api::Settings, may_be_new: bool) -> Result<Option<Sheet>, Stop> {
        let Some(place) = &self.sheet.sheet else { return Ok(None) };
        Ok(Some(place.open(nomad.clone()).read(None, may_be_new)?))
    }

    fn deliver(&self, report: &FleetReport) -> Outcome {
        self.destination.deliver(&match self.format {
            Watched::Table => render::fleet::table(report, self.all),
            Watched::Json => render::json(report),
            Watched::Prometheus => render::fleet::prometheus(report),
        })
    }

    fn verdict(&self, report: &FleetReport) -> Outcome {
        match report.why_all_unread() {
            Some(cause) => Err(Stop::Failed(format!("no node could be read: {cause}"))),
            None if self.check && report.flagged() > 0 => Err(Stop::Difference),
            None => Ok(()),
        }
    }
}

fn confirm(survey: &Survey, nodes: &[Node], batches: &[Vec<usize>]) -> Outcome {
    let Some(first) = batches.first() else { return Ok(()) };
    write!(
        std::io::stderr(),
        "{}This job loads every CPU of {} for {}, up to {} at a time. Run it? [y/N] ",
        render::json(&survey.job_json(nodes, first)),
        counted(batches.iter().map(Vec::len).sum(), "node"),
        humantime::format_duration(survey.duration),
        first.len()
    )
    .ok();
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    if ["y", "yes"].contains(&&*answer.trim().to_ascii_lowercase()) {
        return Ok(());
    }
    Err(Stop::Failed("the job was not run. --yes runs it without asking".into()))
}

impl SurveyArguments {
    fn survey(&self, nomad: &api::Settings) -> Survey {
        Survey {
            namespace: self
                .namespace
                .clone()
                .filter(|name| name != "*")
                .unwrap_or_else(|| nomad.own_namespace().into()),
            program: self.artifact.clone().map_or_else(|| Program::Path(self.path.clone()), Program::Artifact),
            driver: self.driver.clone(),
            duration: self.duration,
            load: self.load,
            task_mhz: self.task_mhz,
            wait: self.wait,
            batch: self.batch.get(),
            sample: self.sample.map(NonZeroUsize::get),
        }
    }

    fn measure(&self, survey: &Survey, client: &Client, nodes: &mut [Node]) -> Result<Ending, Stop> {
        if nodes.is_empty() {
            return Err(Stop::Failed("the cluster has no node to survey".into()));
        }
        let batches = survey.batches(nodes);
        if !self.yes {
            confirm(survey, nodes, &batches)?;
        }
        let (interrupt, mut status) = (Interrupt::catch()?.and_hangup()?, StatusLine::default());
        let all: usize = batches.iter().map(Vec::len).sum();
        Ok(survey.run(client, nodes, interrupt.flag(), &mut |done| {
            status.show(format!("{done} of {all} nodes have reported"))
        }))
    }
}

fn survey(arguments: &SurveyArguments, settings: &Settings) -> Outcome {
    let common = &arguments.common;
    common.destination.check()?;
    let nomad = common.sheet.cluster.settings(settings);
    let client = Client::new(&nomad)?;
    let store = arguments.save_sheet.as_ref().map(|place| place.open(nomad.clone()));
    let basis = store.as_deref().map(|store| store.prepare_to_write(arguments.basis)).transpose()?.unwrap_or_default();
    let mut sheet = common.sheet(&nomad, store.is_some())?;
    let mut nodes = common.nodes(&client)?;
    let ending = arguments.measure(&arguments.survey(&nomad), &client, &mut nodes)?;

    let tolerance = common.sheet.tolerance.get();
    let rebuild = Rebuild::new(basis, tolerance.on(basis), arguments.force);
    let conclusion = conclusion::conclude(&mut nodes, &ending, store.as_deref().zip(Some(rebuild)));
    if let Some((store, saved)) = store.as_deref().zip(conclusion.saved) {
        sheet = common.sheet(&nomad, true).unwrap_or(sheet);
        write!(anstream::stderr(), "{}", render::sheet::table(&SheetReport::new(store, saved))).ok();
    }
    let report = FleetReport::new(nodes, sheet.as_ref(), tolerance);
    let delivered = common.deliver(&report);
    if let Some(left_behind) = &ending.left_behind {
        tell(&left_behind.to_string());
    }
    conclusion.failure.map_or(delivered, |failure| Err(failure.into()))?;
    common.verdict(&report)
}

pub(super) fn run(arguments: &Arguments, settings: &Settings) -> Outcome {
    if let Some(Command::Survey(arguments)) = &arguments.command {
        return survey(arguments, settings);
    }
    let common = &arguments.common;
    common.destination.check()?;
    let nomad = common.sheet.cluster.settings(settings);
    let sheet = common.sheet(&nomad, false)?;
    let report = FleetReport::new(common.nodes(&Client::new(&nomad)?)?, sheet.as_ref(), common.sheet.tolerance.get());
    common.deliver(&report)?;
    common.verdict(&report)
}
