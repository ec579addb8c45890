//! `truehz fleet`, and the flags that its subcommands share.

mod plan;
mod survey;

use std::time::SystemTime;

use clap::{Args, Subcommand};
use truehz_core::sheet::Sheet;
use truehz_nomad::api::Client;
use truehz_nomad::fleet::plan::Jobs;
use truehz_nomad::fleet::{Criteria, Flag, FleetReport, Node, Selection};
use truehz_nomad::scheduler::Allocations;
use truehz_nomad::{api, fleet};

use super::options::{SettingsArgs, SheetArgs};
use super::output::{Destination, MonitorFormat};
use super::{Outcome, Settings, Stop, saved_run};
use crate::cli::values;
use crate::render;

#[derive(Args)]
#[group(skip)]
#[command(args_conflicts_with_subcommands = true)]
pub(super) struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    common: Common,
}

#[derive(Subcommand)]
enum Command {
    /// Measure the nodes, by running truehz there as a temporary Nomad job
    Survey(survey::Arguments),
    /// Show what new CPU totals would do to running jobs. It only reads
    #[command(after_help = "Its verdict is safe (exit 0), harm (exit 3), or review (exit 3) where truehz cannot \
                            prove either.")]
    Plan(plan::Arguments),
}

#[derive(Args)]
struct NodeArgs {
    /// List every node, also in a large cluster
    #[arg(long)]
    all: bool,
    /// Only the nodes of these node pools
    #[arg(long, value_name = "NAME", value_delimiter = ',', visible_alias = "node-pool")]
    pool: Vec<String>,
    /// Only the nodes of these node classes
    #[arg(long, value_name = "NAME", value_delimiter = ',', visible_alias = "node-class")]
    class: Vec<String>,
    /// Only these nodes, by name or id. A name may hold *
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    node: Vec<String>,
}

impl NodeArgs {
    fn selection(&self) -> Selection {
        Selection { pools: self.pool.clone(), classes: self.class.clone(), nodes: self.node.clone() }
    }
}

/// The flags of `fleet` and of `fleet survey`.
#[derive(Args)]
struct Common {
    /// How to show the result
    #[arg(long, short, value_enum, default_value_t)]
    format: MonitorFormat,
    #[command(flatten)]
    destination: Destination,
    /// Exit 3 if any problem is found
    #[arg(long)]
    check: bool,
    /// Accept these problems, named as in the Flags column
    #[arg(long, value_name = "FLAG", value_parser = values::flag(), value_delimiter = ',')]
    ignore: Vec<Flag>,
    #[command(flatten)]
    nodes: NodeArgs,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    sheet: SheetArgs,
}

impl Common {
    fn nodes(&self, client: &Client) -> Result<Vec<Node>, Stop> {
        Ok(fleet::detail(client, self.nodes.selection().of(fleet::list(client)?)?))
    }

    fn sheet(&self, nomad: &api::Settings, may_be_new: bool) -> Result<Option<Sheet>, Stop> {
        let Some(place) = &self.sheet.sheet else { return Ok(None) };
        Ok(Some(place.open(nomad.clone()).read(None, may_be_new)?))
    }

    fn report(&self, client: &Client, nodes: Vec<Node>, sheet: Option<&Sheet>) -> FleetReport {
        let allocations = Allocations::of_cluster(client);
        let cores_jobs = Jobs::reserving_cores(client, &allocations);
        FleetReport::new(
            nodes,
            &allocations,
            &Criteria { sheet, tolerance: self.sheet.tolerance.get(), ignored: &self.ignore, cores_jobs: &cores_jobs },
        )
    }

    fn read_cluster(&self, settings: &Settings) -> Result<FleetReport, Stop> {
        let nomad = self.sheet.cluster.settings(settings);
        let sheet = self.sheet(&nomad, false)?;
        let client = Client::new(&nomad)?;
        Ok(self.report(&client, self.nodes(&client)?, sheet.as_ref()))
    }

    /// `flaw` says why the report must not replace a good survey.
    fn deliver(&self, report: &FleetReport, flaw: Option<&str>) -> Outcome {
        let result = match self.format {
            MonitorFormat::Table => render::fleet::table(report, self.nodes.all),
            MonitorFormat::Json => render::json(report),
            MonitorFormat::Prometheus => render::fleet::prometheus(report, SystemTime::now()),
        };
        saved_run::deliver(&self.destination, &result, flaw)
    }

    /// The last run's metrics must not stay in their file, looking healthy, after a run that has no report.
    fn deliver_failure(&self) {
        if matches!(self.format, MonitorFormat::Prometheus) {
            let metrics = render::fleet::prometheus_of_failure(SystemTime::now());
            saved_run::deliver_or(&self.destination, &metrics, Some("this one failed"), || ()).ok();
        }
    }

    fn verdict(&self, report: &FleetReport) -> Outcome {
        match report.failure() {
            Some(cause) => Err(Stop::Failed(cause)),
            None if self.check && !report.passes_check() => Err(Stop::Difference),
            None => Ok(()),
        }
    }
}

pub(super) fn run(arguments: &Arguments, settings: &Settings) -> Outcome {
    let common = match &arguments.command {
        Some(Command::Survey(arguments)) => return survey::run(arguments, settings),
        Some(Command::Plan(arguments)) => return plan::run(arguments, settings),
        None => &arguments.common,
    };
    common.destination.check()?;
    let report = common.read_cluster(settings).inspect_err(|_| common.deliver_failure())?;
    common.deliver(&report, report.failure().as_deref())?;
    common.verdict(&report)
}
